"""Fits `scoring.WEIGHTS`: `python -m tests.benchmarks.search_fit DATA [--archives DIR]`. Needs scipy.

It maximises the softmax probability of a labelled answer among each question's candidates, and prints the weights.
Then it prints the figures of search_quality.py, cross-validated: each question is searched for with weights that were
fitted without any question about the same owner's repositories.
"""

from collections import Counter
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from scipy.optimize import minimize

from sessionmem.answers.search import scoring
from tests.benchmarks.search_quality import Question, arguments, collections, report

NAMES = [name for part in scoring.WEIGHTS.values() for name in part]
LOGITS_IN_A_SCORE = 10
SHRINKAGE = 2e-4
FOLDS = 5
MODES = ("auto", "lexical")  # the columns of the weights
SUITE_WEIGHTS = {"Codex": 4, "Codex 2": 4, "Claude, ChatGPT": 3, "stories": 2, "LoCoMo": 1, "decisions": 0.6}
"""What one question counts for. The large suites each have one sort of question, and must not drown the others."""
PENALTIES = {"call", "lookup", "reasoning or plan", "very short", "very long"}
FLOORS = {"words": 1, "meaning": 1.2, "verbatim": 3, "order": 2}  # These must count, however few questions need them.


class Case(NamedTuple):
    question: Question
    signals: np.ndarray  # a row for each candidate; the last column is what it loses for not being an original
    right: np.ndarray


def measured(archive, question, mode):
    """The question's case, unless signals do not rank it (a pasted error) or no candidate answers it."""
    seen, measure = [], scoring.measure

    def listening(query, candidates, surroundings):
        seen.append((candidates, measure(query, candidates, surroundings)))
        return seen[-1][1]

    with patch.object(scoring, "measure", listening):
        archive.search(question.ask, 1, mode)
    for candidates, rows in seen[-1:]:
        demotions = [(candidate, {}) for candidate in candidates]
        scoring.demote_copies(demotions)
        table = [[*map(row.get, NAMES), sum(parts.values())] for row, (_, parts) in zip(rows, demotions, strict=True)]
        right = np.array([candidate.event.ref in question.answers for candidate in candidates])
        if right.any():
            yield Case(question, np.array(table, float), right)


def fit(cases, mode):
    table, right = np.concatenate([c.signals for c in cases]), np.concatenate([c.right for c in cases])
    sizes = [len(case.right) for case in cases]
    starts, case_of = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(cases)), sizes)
    found, needs_all = np.add.reduceat(right * 1.0, starts), np.array([case.question.needs_all for case in cases])
    counts = np.array([SUITE_WEIGHTS[case.question.suite] for case in cases], float)
    counts *= np.where(needs_all, found / [len(case.question.answers) for case in cases], 1) / counts.sum()
    table, demotions = np.ascontiguousarray(table[:, :-1]), LOGITS_IN_A_SCORE * table[:, -1]

    def loss(weights):
        logits = table @ weights + demotions
        logits -= np.maximum.reduceat(logits, starts)[case_of]
        odds = np.exp(logits)
        total, of_right = np.add.reduceat(odds, starts), np.add.reduceat(odds * right, starts) + 1e-30
        losses = np.log(total) - np.where(needs_all, np.add.reduceat(logits * right, starts) / found, np.log(of_right))
        target = np.where(needs_all[case_of], right / found[case_of], odds * right / of_right[case_of])
        slope = table.T @ ((odds / total[case_of] - target) * counts[case_of])
        return counts @ losses + SHRINKAGE * weights @ weights, slope + 2 * SHRINKAGE * weights

    floors = FLOORS | ({"meaning": 0} if mode == "lexical" else {})
    bounds = [(None, 0) if name in PENALTIES else (floors.get(name, 0), None) for name in NAMES]
    return minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x


def fitted(cases, without=()):
    """A table like `scoring.WEIGHTS`, from the questions of all owners but these."""
    columns = [fit([case for case in cases[mode] if case.question.owner not in without], mode) for mode in MODES]
    pairs = dict(zip(NAMES, map(tuple, (np.transpose(columns) / LOGITS_IN_A_SCORE).round(2).tolist()), strict=True))
    return {part: {name: pairs[name] for name in names} for part, names in scoring.WEIGHTS.items()}


def main():
    args, cases, asked = arguments(__doc__), {mode: [] for mode in MODES}, Counter()
    for archive, _, questions in collections(args):
        asked.update(question.owner for question in questions)
        for mode, own in cases.items():
            own += [case for question in questions for case in measured(archive, question, mode)]
    print(fitted(cases), flush=True)
    owners, unseen = [owner for owner, _ in asked.most_common()], {}
    for fold in range(FOLDS):
        unseen |= dict.fromkeys(owners[fold::FOLDS], fitted(cases, without=owners[fold::FOLDS]))
    report(args, lambda question: patch.dict(scoring.WEIGHTS, unseen[question.owner]))


if __name__ == "__main__":
    main()
