"""Finding the nearest vectors: all are compared as bits in memory, then the closest few in full."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sessionmem.indexes.semantic.projection import KINDS, NO_TIME
from sessionmem.store.event_filter import EventFilter, Match, milliseconds

FACTS = [("event", "<i8"), ("digest", "<i8"), ("key", "<i8"), ("time", "<i8"), ("session", "<i4"), ("kind", "u1")]
_ROW = np.dtype([*FACTS, ("is_episode", "?")])
_RESCORED_FOR_EACH_WANTED = 10
_SAMPLE = 1000
_DISCOUNTED = 0.7

Vector = NDArray[np.float32]


class Closeness(NamedTuple):
    """`contrast` is the cosine once most of what all the archive's texts share is taken from both vectors."""

    cosine: float
    contrast: float


def quantized(vector: Vector) -> bytes:
    """The direction of a vector, in 8 bits a dimension."""
    return np.round(vector * (127 / (np.abs(vector).max() or 1))).astype(np.int8).tobytes()


def signs(vector: bytes) -> bytes:
    """One bit a dimension of a quantized vector, filled up to whole 64-bit words."""
    bits = np.packbits(np.frombuffer(vector, np.int8) > 0).tobytes()
    return bits + bytes(-len(bits) % 8)


def _units(vectors: Collection[bytes]) -> Vector:
    table = np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1).astype(np.float32)
    units: Vector = table / np.linalg.norm(table, axis=1, keepdims=True).clip(1)
    return units


def _cosines(vectors: Vector, query: Vector) -> list[float]:
    lengths = np.linalg.norm(vectors, axis=1) * np.linalg.norm(query)
    cosines: list[float] = (np.einsum("ij,j->i", vectors, query) / lengths.clip(1e-6)).tolist()
    return cosines


class Neighbours:
    """`rows` are each a piece's facts and signs; `fetch` gives the quantized vectors of keys."""

    def __init__(self, rows: Sequence[bytes], fetch: Callable[[Collection[int]], dict[int, bytes]]) -> None:
        words = (len(rows[0]) - _ROW.itemsize) // 8 if rows else 1
        table = np.frombuffer(b"".join(rows), np.dtype([("facts", _ROW), ("signs", "<u8", (words,))]))
        self._facts, self._signs = table["facts"], np.ascontiguousarray(table["signs"].T)
        self._episodes = np.flatnonzero(self._facts["is_episode"])
        self._fetch = fetch

    def __len__(self) -> int:
        return len(self._facts)

    def nearest(
        self, query: Vector, event_filter: EventFilter, copied: Sequence[int] | None, limit: int
    ) -> list[Match]:
        """The events that pass and have the closest pieces, or open the closest episodes."""
        passing = np.flatnonzero(self._passing(event_filter, copied))
        if len(passing) > (rescored := limit * _RESCORED_FOR_EACH_WANTED):
            distances = np.zeros(len(self), np.uint16)
            for column, word in zip(self._signs, np.frombuffer(signs(quantized(query)), "<u8"), strict=True):
                distances += np.bitwise_count(column ^ word)
            distances = distances[passing]
            passing = passing[distances <= np.partition(distances, rescored)[rescored]]
        pieces = self._facts[passing][["event", "digest", "key", "time"]].tolist()
        closeness = self.similarities(query, {key for _, _, key, _ in pieces})
        pieces.sort(key=lambda piece: (-closeness.get(piece[2], (0, -1.0))[1], piece[3], piece[1]))
        return list(dict.fromkeys(Match(event, digest) for event, digest, _, _ in pieces))[:limit]

    def similarities(self, query: Vector, keys: Collection[int]) -> dict[int, Closeness]:
        """How close each key's vector is to the query, where there is one."""
        found = self._fetch(keys)
        if not found:
            return {}
        vectors = _units(found.values())
        contrasts = _cosines(vectors - self._common, query - self._common)
        return dict(zip(found, map(Closeness, _cosines(vectors, query), contrasts), strict=True))

    def episode_similarities(self, query: Vector, episodes: Collection[int]) -> dict[int, float]:
        digests = self._facts[self._episodes[np.isin(self._facts["event"][self._episodes], list(episodes))]]
        closeness = self.similarities(query, digests["key"].tolist())
        return {event: closeness[key].contrast for event, key in digests[["event", "key"]].tolist() if key in closeness}

    @cached_property
    def _common(self) -> Vector | float:
        """What the archive's texts share, from a sample that is the same in every build. A few tell little."""
        keys = self._facts["key"]
        sample = self._fetch(
            set(np.partition(keys, _SAMPLE)[:_SAMPLE].tolist() if len(keys) > _SAMPLE else keys.tolist())
        )
        if not sample:
            return 0.0
        common: Vector = _units(sample.values()).mean(axis=0) * (_DISCOUNTED * len(sample) / (len(sample) + 20))
        return common

    def _passing(self, event_filter: EventFilter, copied: Sequence[int] | None) -> NDArray[np.bool_]:
        facts = self._facts
        passing = np.full(len(self), not event_filter.failed)  # Only calls fail, and they are not embedded.
        if event_filter.sessions is not None:
            passing &= np.isin(facts["session"], list(event_filter.sessions))
        if event_filter.kinds is not None:
            passing &= np.isin(facts["kind"], [KINDS.index(kind) for kind in event_filter.kinds])
        if event_filter.since:
            passing &= (facts["time"] >= milliseconds(event_filter.since)) | (facts["time"] == NO_TIME)
        if event_filter.until:
            passing &= facts["time"] <= milliseconds(event_filter.until)
        if copied:
            passing |= np.isin(facts["digest"], copied)
        if event_filter.as_of:  # A digest tells how its episode ended.
            passing[self._episodes] = False
        return passing
