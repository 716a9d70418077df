"""Fitting the two linear models that tell a subject from a bag of words."""

import warnings
from collections.abc import Iterator, Sequence
from random import Random

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from sessionmem.derive.facts.network import bag
from sessionmem.derive.facts.statements import SUBJECTS
from sessionmem.derive.facts.vocabulary import RUNS, WIDTH, word, written
from sessionmem.derive.reader.network import Array
from training.facts.examples import leans, questions
from training.facts.exchanges import Block
from training.facts.inventing import Inventor

_CLASSES = (*SUBJECTS, "none")
_INVENTED = 3  # people for each written one
_INVENTED_WEIGHT = 0.4
_STATED_WEIGHT = 0.15  # of a statement, among questions: it has the words of their subject too

_Case = tuple[str, str, float]  # words, their subject, and a weight


def fit(blocks: Sequence[Block], steps: int) -> dict[str, Array]:
    inventor = Inventor(Random(0))
    invented = [inventor.block() for _ in range(_INVENTED * len(blocks))]
    stated = [*_stated(blocks, 1), *dict.fromkeys(_stated(invented, _INVENTED_WEIGHT))]
    asked = [(text, name, len(names) ** -0.5) for text, names in questions(blocks) for name in sorted(names)]
    asked += [(text, name, weight * _STATED_WEIGHT) for text, name, weight in stated]
    texts = {text for text, _, _ in asked}
    runs = [run for text in texts for run in {run for token in written(text) for run in word(token).runs}]
    rarity = np.log(len(texts) / (1 + np.bincount(runs, minlength=RUNS))).round(1)
    return {
        "rarity": rarity[None],
        **_fit("stated", stated, rarity, 20, steps),
        **_fit("asked", asked, rarity, 10, steps),
    }


def _stated(blocks: Sequence[Block], weight: float) -> Iterator[_Case]:
    for turn in (turn for block in blocks for turn in block.turns):
        for mark in turn.marks:
            yield f"{mark.words} {turn.assistant}" if leans(mark.words) else mark.words, mark.subject, weight


def _fit(name: str, cases: Sequence[_Case], rarity: Array, freedom: float, steps: int) -> dict[str, Array]:
    texts, subjects, weights = zip(*cases, *(("?", subject, 0.01) for subject in _CLASSES), strict=True)
    columns, values = zip(*(bag(written(text), rarity) for text in texts), strict=True)
    starts = np.cumsum([0, *map(len, columns)])
    table = csr_matrix((np.concatenate(values), np.concatenate(columns), starts), (len(texts), RUNS + WIDTH), "f4")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(C=freedom, max_iter=steps).fit(table, list(map(_CLASSES.index, subjects)), weights)
    return {name: model.coef_.T, f"{name} bias": model.intercept_[None]}
