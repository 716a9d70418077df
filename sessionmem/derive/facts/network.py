"""Running the trained networks. `python -m training.facts` writes their weights."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Literal

import numpy as np

from sessionmem.derive.facts.statements import KINDS, SUBJECTS
from sessionmem.derive.facts.vocabulary import RUNS, WIDTH, word
from sessionmem.derive.reader.network import Array, quietly

WEIGHTS = Path(__file__).with_name("weights.npz")
LAYERS = 2
OWN, QUOTED, ASSISTANT = VOICES = range(3)
"""Whose a token is. The assistant's question comes before the message."""

MARKS = ("always", "corrects", "adds", "repeats", "answers", "single")
_SIZES = {"place": 3, "kind": len(KINDS), "subject": len(SUBJECTS), "marks": len(MARKS)}
OUTPUTS = {name: slice(end - _SIZES[name], end) for name, end in zip(_SIZES, accumulate(_SIZES.values()), strict=True)}
"""The columns of a token's log odds. Its place is outside any statement, at the start of one, or further in."""


class Network:
    """A few two-way LSTMs that vote, two linear models of a bag of words, and the judge of pairs.

    They compute in double precision, so that the order in which a machine adds does not show in any result.
    """

    def __init__(self, stored: Mapping[str, Array]) -> None:
        self.arrays = {name: stored[name] * stored[f"{name} step"] for name in stored if f"{name} step" in stored}

    @quietly
    def odds(self, tokens: Sequence[str], voices: Sequence[int]) -> Array:
        """A row of `OUTPUTS` for each token."""
        vectors, grams, shapes = map(np.array, zip(*(word(token)[:3] for token in tokens), strict=True))
        known = np.hstack([vectors, shapes, np.eye(len(VOICES))[list(voices)]])
        letters = self.arrays["grams"][:, grams].sum(axis=2)
        values = first = np.tanh(self._linear("known", known) + self._linear("letters", letters))
        for layer in range(LAYERS):
            values = self._lstm(layer, values)
        return np.asarray(self._linear("output", np.concatenate([values, first], axis=2)).mean(axis=0))

    @quietly
    def subjects(self, model: Literal["stated", "asked"], tokens: Sequence[str]) -> Array:
        """The log odds of each subject that the words state or call for, and last of none."""
        columns, values = bag(tokens, self.arrays["rarity"][0])
        return np.asarray(values @ self.arrays[model][columns] + self.arrays[f"{model} bias"][0])

    @quietly
    def judge(self, signals: list[tuple[float, ...]]) -> list[list[float]]:
        """A `Judge`: a few perceptrons with one hidden layer, which vote."""
        odds = self._linear("pairs 1", np.maximum(self._linear("pairs 0", np.array(signals, np.float64)), 0))
        return list(shares(odds.mean(axis=0)).tolist())

    def _linear(self, name: str, values: Array) -> Array:
        return np.asarray(values @ self.arrays[name] + self.arrays[f"{name} bias"])

    def _lstm(self, layer: int, values: Array) -> Array:
        """Both directions take their steps together. The gates are input, forget, output and the new value."""
        given = self._linear(f"inputs {layer}", np.stack([values, values[:, ::-1]], axis=1))
        again = self.arrays[f"states {layer}"]
        size = again.shape[2]
        states = np.empty((*given.shape[:3], size))
        state = cell = np.zeros_like(states[:, :, :1])
        for at in range(given.shape[2]):
            gates = np.tanh(given[:, :, at : at + 1] + state @ again)
            opened = gates[..., : 3 * size] * 0.5 + 0.5  # With their weights halved, that is the logistic function.
            cell = opened[..., size : 2 * size] * cell + opened[..., :size] * gates[..., 3 * size :]
            states[:, :, at : at + 1] = state = opened[..., 2 * size :] * np.tanh(cell)
        return np.concatenate([states[:, 0], states[:, 1, ::-1]], axis=2)


@cache
def shipped() -> Network:
    with np.load(WEIGHTS) as stored:
        return Network(stored)


def bag(tokens: Sequence[str], rarity: Array) -> tuple[Array, Array]:
    """Columns and their values: the words' runs of letters, then their mean vector. What is rare counts for more."""
    words = [word(token) for token in tokens]
    runs = np.array(sorted({run for one in words for run in one.runs}))
    vector = rarity[[one.runs[0] for one in words]] ** 2 @ np.array([one.vector for one in words])
    values = [part / (np.linalg.norm(part) + 1e-9) for part in (rarity[runs], vector)]
    return np.concatenate([runs, RUNS + np.arange(WIDTH)]), np.concatenate(values)


def shares(odds: Array) -> Array:
    """The chances of outputs that exclude each other."""
    raised = np.exp(odds - odds.max(axis=-1, keepdims=True))
    return np.asarray(raised / raised.sum(axis=-1, keepdims=True))
