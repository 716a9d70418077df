"""Running the trained networks. `python -m training` writes their weights."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Signals = dict[str, Array]
"""Named columns with a row for each case. A column may be a block of several."""

WEIGHTS = Path(__file__).with_name("weights.npz")
BUCKETS = 2**17
WORDING_STEP = 1 / 48  # what one unit of a stored n-gram weight stands for

quietly = np.errstate(invalid="ignore")
"""A decorator. Now and then, OpenBLAS reports an invalid value in a product of finite numbers."""


class Model:
    """The reader's weights. Words occur in them only as hashes."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.arrays = arrays
        self._get = cache(arrays.__getitem__)

    def odds(self, network: str, signals: Signals) -> Array:
        """The log odds of each output for each row: the mean of a few perceptrons with two hidden layers."""
        values = table(signals)
        values -= self._get(f"{network} mean")
        values /= self._get(f"{network} scale")
        for layer in range(3):
            values = values @ self._get(f"{network} weights {layer}")
            values += self._get(f"{network} bias {layer}")
            values = np.maximum(values, 0, out=values) if layer < 2 else values.mean(axis=0)
        return np.asarray(values)

    def wording(self, grams: Sequence[Sequence[int]]) -> Array:
        """The log odds of each role, by the n-grams alone. Every passage has at least one."""
        sizes = np.array([len(own) for own in grams])
        weights = self._get("wording")[np.concatenate(grams)].astype(np.float32)
        sums = np.add.reduceat(weights, np.cumsum(sizes) - sizes) * WORDING_STEP
        return np.asarray(sums / sizes[:, None] ** 0.5 * 4 + self._get("wording bias"), np.float32)

    def telling(self, terms: Iterable[str]) -> Array:
        """For each of a question's terms, the chance that its answer has it too: low for "decide" or "instead"."""
        known = dict(zip(self._get("asked terms").tolist(), self._get("asked chances").tolist(), strict=True))
        return np.array([known.get(hashed(term), known[0]) for term in terms], np.float32)


@cache
def shipped() -> Model:
    return Model(np.load(WEIGHTS))


def hashed(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def table(signals: Signals) -> Array:
    return np.column_stack([np.asarray(column, np.float32) for column in signals.values()])


def chance(odds: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-np.clip(odds, -30, 30))))
