"""Packing vectors and comparing them with a query. Importing this loads numpy."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from sessionmem.indexes.projection import IndexDamagedError
from sessionmem.model import Kind, StoredEvent
from sessionmem.store.event_query import EventFilter, IndexHit, milliseconds

Vectors = NDArray[np.float32]
"""One vector, or a vector in each row."""
_KINDS: tuple[str, ...] = get_args(Kind)
_NO_TIME = -(2**62)
_FIELDS = [("event", "<i8"), ("digest", "<i8"), ("key", "<i8"), ("time", "<i8"), ("session", "<i4"), ("kind", "u1")]
_ROW = np.dtype([*_FIELDS, ("is_episode", "?")])
_RESCORED_FOR_EACH_WANTED = 10
_SAMPLE = 1000
_CENTRE_SHARE, _CENTRE_PRIOR = 0.7, 20


def quantized(vector: Vectors) -> bytes:
    """The direction of a vector, in 8 bits a dimension."""
    return np.round(vector * (127 / (np.abs(vector).max() or 1))).astype(np.int8).tobytes()


def signs(vector: bytes) -> bytes:
    """One bit a dimension of a quantized vector, filled up to whole 64-bit words."""
    bits = np.packbits(np.frombuffer(vector, np.int8) > 0).tobytes()
    return bits + bytes(-len(bits) % 8)


def unpacked(vectors: Collection[bytes]) -> Vectors:
    """One or more quantized vectors, as rows of unit length."""
    if len(set(map(len, vectors))) > 1:
        raise IndexDamagedError("the stored vectors differ in length")
    return unit(np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1).astype(np.float32))


def blended(vectors: Collection[bytes]) -> bytes:
    """The mean direction of quantized vectors."""
    return quantized(unpacked(vectors).sum(axis=0))


def unit(vectors: Vectors) -> Vectors:
    units: Vectors = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-6)
    return units


def centre(vectors: Vectors, share: float, prior: int) -> Vectors:
    """A share of the rows' mean. A few rows say little, so `prior` rows of zeros are counted with them.

    What all of an owner's texts have in common tells none of them apart, and is worth subtracting before a comparison.
    """
    mean: Vectors = vectors.sum(axis=0) * (share / (len(vectors) + prior))
    return mean


def cosines(vectors: Vectors, query: Vectors, without: Vectors | float = 0.0) -> list[float]:
    """The cosine of each row with the query, once `without` is subtracted from both."""
    found: list[float] = np.einsum("ij,j->i", unit(vectors - without), unit(query - without)).tolist()
    return found


def sort_time(event: StoredEvent) -> int:
    """The event's time in milliseconds, and a very early one if it has none."""
    return milliseconds(event.time) if event.time else _NO_TIME


def packed_fields(event: StoredEvent, key: int, *, is_episode: bool) -> bytes:
    """What a query filters a chunk by."""
    fields = (event.id, event.digest, key, sort_time(event), event.session_id, _KINDS.index(event.kind), is_episode)
    return np.array(fields, _ROW).tobytes()


class Closeness(NamedTuple):
    """`contrast` is the cosine once most of what all the archive's texts share is taken from both vectors."""

    cosine: float
    contrast: float


class Neighbours:
    """Finds the nearest chunks: all are compared as bits in memory, then the closest few in full.

    `rows` are each a chunk's fields and signs; `fetch` gives the quantized vectors of keys.
    """

    def __init__(self, rows: Sequence[bytes], fetch: Callable[[Collection[int]], dict[int, bytes]]) -> None:
        if len(set(map(len, rows))) > 1:
            raise IndexDamagedError("the rows of the semantic index differ in length")
        words = (len(rows[0]) - _ROW.itemsize) // 8 if rows else 1
        table = np.frombuffer(b"".join(rows), np.dtype([("fields", _ROW), ("signs", "<u8", (words,))]))
        self._fields, self._signs = table["fields"], np.ascontiguousarray(table["signs"].T)
        self._episodes = np.flatnonzero(self._fields["is_episode"])
        self._fetch = fetch

    def __len__(self) -> int:
        return len(self._fields)

    def nearest(
        self, query: Vectors, event_filter: EventFilter, copied: Sequence[int] | None, limit: int
    ) -> list[IndexHit]:
        """The events that pass and have the closest chunks, or open the closest episodes."""
        passing = np.flatnonzero(self._passing(event_filter, copied))
        if len(passing) > (rescored := limit * _RESCORED_FOR_EACH_WANTED):
            distances = np.zeros(len(self), np.uint16)
            for column, word in zip(self._signs, np.frombuffer(signs(quantized(query)), "<u8"), strict=True):
                distances += np.bitwise_count(column ^ word)
            distances = distances[passing]
            passing = passing[distances <= np.partition(distances, rescored)[rescored]]
        chunks = self._fields[passing][["event", "digest", "key", "time"]].tolist()
        closeness = self.similarities(query, {key for _, _, key, _ in chunks})
        chunks.sort(key=lambda chunk: (-closeness.get(chunk[2], (0, -1.0))[1], chunk[3], chunk[1]))
        return list(dict.fromkeys(IndexHit(event, digest) for event, digest, _, _ in chunks))[:limit]

    def similarities(self, query: Vectors, keys: Collection[int]) -> dict[int, Closeness]:
        """How close each key's vector is to the query, where there is one."""
        found = self._fetch(keys)
        if not found:
            return {}
        vectors = unpacked(found.values())
        closeness = map(Closeness, cosines(vectors, query), cosines(vectors, query, self._common))
        return dict(zip(found, closeness, strict=True))

    def episode_similarities(self, query: Vectors, episodes: Collection[int]) -> dict[int, float]:
        rows = self._fields[self._episodes[np.isin(self._fields["event"][self._episodes], list(episodes))]]
        closeness = self.similarities(query, rows["key"].tolist())
        return {event: closeness[key].contrast for event, key in rows[["event", "key"]].tolist() if key in closeness}

    @cached_property
    def _common(self) -> Vectors | float:
        """What the archive's texts share, from a sample that is the same in every build."""
        keys = self._fields["key"]
        sample = self._fetch(
            set(np.partition(keys, _SAMPLE)[:_SAMPLE].tolist() if len(keys) > _SAMPLE else keys.tolist())
        )
        return centre(unpacked(sample.values()), _CENTRE_SHARE, _CENTRE_PRIOR) if sample else 0.0

    def _passing(self, event_filter: EventFilter, copied: Sequence[int] | None) -> NDArray[np.bool_]:
        fields = self._fields
        passing = np.full(len(self), not event_filter.failed)  # Only calls fail, and they are not embedded.
        if event_filter.sessions is not None:
            passing &= np.isin(fields["session"], list(event_filter.sessions))
        if event_filter.kinds is not None:
            passing &= np.isin(fields["kind"], [_KINDS.index(kind) for kind in event_filter.kinds])
        if event_filter.since:
            passing &= (fields["time"] >= milliseconds(event_filter.since)) | (fields["time"] == _NO_TIME)
        if event_filter.until:
            passing &= fields["time"] <= milliseconds(event_filter.until)
        if copied:
            passing |= np.isin(fields["digest"], copied)
        if event_filter.as_of:  # An episode's vector tells how it ended.
            passing[self._episodes] = False
        return passing
