"""One user's entries, held in the process and kept in step with the index, so that a request reads only what is new."""

import threading
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from sessionmem.derive.facts import Belief, Beliefs, Statement, gist
from sessionmem.indexes.memory import FACT, MESSAGES, VETO, Entry, MemoryIndex
from sessionmem.indexes.memory.topics import TOPIC
from sessionmem.indexes.projection import IndexDamagedError
from sessionmem.indexes.semantic.models import Embedder
from sessionmem.model import Kind, Scope

Rows = NDArray[np.intp]
"""Places in `History.entries`."""
Mask = NDArray[np.bool_]
Scores = NDArray[np.float32]

_KINDS = (FACT, VETO, *get_args(Kind))
_FIELDS = [(name, "i8") for name in ("id", "key", "place")] + [(name, "i4") for name in ("audience", "length")]
_FIELDS += [("session", "i4"), ("kind", "i1"), ("asks", "?"), ("is_present", "?"), ("scale", "f4")]
_COLUMNS = np.dtype(_FIELDS, align=True)
_NO_TOPIC = bytes(TOPIC.itemsize)
_MOST_HELD = 100_000  # entries, of all users together
_LEAST_COUNTED = 50  # entries that a history counts for, however short it is
_MOST_VIEWS = 4  # of one user, whose beliefs are kept
_REPLY_REACH = 8  # passages after a message that may still be the reply to it
_FIRST_FETCH = 64  # vectors


class _Resolved(NamedTuple):
    beliefs: Beliefs
    rows: list[int]  # of the statements that were added, in order


def _extended(held: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
    """With room to spare behind it, so that not every addition copies all."""
    room, size = held.base, len(held) + len(new)
    if room is None or len(room) < size:
        room = np.empty(size * 5 // 4, held.dtype)
        room[: len(held)] = held
    room[len(held) : size] = new
    return room[:size]


class History:
    """An entry keeps its row, also when it has been removed. `columns` has what is compared for all rows at once."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self.lock = scope, threading.Lock()
        self._start(None)

    def _start(self, build: object) -> None:
        self.entries: list[Entry] = []
        self.columns = np.empty(0, _COLUMNS)
        self.topics = np.empty(0, TOPIC)
        self.ranks: Rows = np.empty(0, np.intp)
        """Each row's place in the order in which things were said."""
        self.by_ref: defaultdict[str, list[int]] = defaultdict(list)
        self.by_statement: dict[str, int] = {}
        self.by_value: defaultdict[str, dict[frozenset[str], list[int]]] = defaultdict(dict)
        """The statements of each value, under one of its stems."""
        self._build, self._removals = build, -1
        self._postings: defaultdict[str, array[int]] = defaultdict(lambda: array("i"))
        self._codes: dict[str, int] = {}  # of sessions and audiences
        self._ordered: list[int] = []  # all rows, oldest first
        self._audiences: set[str] = set()  # of the statements
        self._resolved: dict[frozenset[str], _Resolved] = {}
        self._model: str | None = None
        self._vectors = np.empty((0, 0), np.int8)

    def catch_up(self, index: MemoryIndex) -> None:
        """Within a snapshot of the index."""
        build, removals = index.build, index.removals(self.scope)
        if build != self._build:
            self._start(build)
        self._build = None  # Whatever stops this half way has it begin again.
        if self.entries and removals != self._removals:
            gone = self.columns["is_present"] & ~np.isin(self.columns["id"], index.ids(self.scope))
            self.columns["is_present"] &= ~gone
            self._unsettle(gone & self.of_kind(FACT, VETO))
        if new := index.entries(self.scope, self.entries[-1].id if self.entries else 0):
            self._extend(new)
        self._build, self._removals = build, removals

    def _extend(self, new: Sequence[Entry]) -> None:
        first, codes, fields = len(self.entries), self._codes, []
        for row, entry in enumerate(new, first):
            if entry.ref:
                self.by_ref[entry.ref].append(row)
            for term in entry.terms.split():
                self._postings[term].append(row)
            if entry.statement:
                self.by_statement[entry.statement.id] = row
                self._audiences.add(entry.audience)
                if value := gist(entry.statement.claim.value):
                    self.by_value[min(value)].setdefault(value, []).append(row)
            audience, session = (codes.setdefault(name, len(codes)) for name in (entry.audience, entry.session))
            place, kind = entry.position << 24 | entry.number, _KINDS.index(entry.kind)
            fields.append(
                (entry.id, entry.key, place, audience, entry.length, session, kind, entry.text.endswith("?"), True, 0)
            )
        self.entries += new
        self.columns = _extended(self.columns, np.array(fields, _COLUMNS))
        self.topics = _extended(self.topics, np.frombuffer(b"".join(entry.topic or _NO_TOPIC for entry in new), TOPIC))

        def order(row: int) -> tuple[object, ...]:
            return self.entries[row].order

        rows = range(first, len(self.entries))
        start = bisect_left(self._ordered, min(map(order, rows)), key=order)
        self._ordered[start:] = moved = sorted([*self._ordered[start:], *rows], key=order)
        self.ranks = _extended(self.ranks, np.array(rows))
        self.ranks[moved] = range(start, len(self.entries))
        self._unsettle(self.of_kind(FACT, VETO) & (np.arange(len(self.entries)) >= first))

    def _unsettle(self, changed: Mask) -> None:
        """Take back all statements from the first that came or went. They are added again when they are needed."""
        rank = self.ranks[changed].min(initial=len(self.entries))
        for beliefs, rows in self._resolved.values():
            while rows and self.ranks[rows[-1]] >= rank:
                rows.pop()
                beliefs.pop()

    # Reading

    def seen_by(self, audiences: Collection[str] | None) -> "Seen":
        """None stands for every audience."""
        allowed = np.full(len(self._codes), audiences is None)
        allowed[[self._codes[name] for name in audiences or () if name in self._codes]] = True
        visible = self.columns["is_present"] & allowed[self.columns["audience"]]
        key = frozenset(self._audiences if audiences is None else self._audiences.intersection(audiences))
        resolved = self._resolved.pop(key) if key in self._resolved else _Resolved(Beliefs(), [])
        for row in self._ordered[self.ranks[resolved.rows[-1]] + 1 if resolved.rows else 0 :]:
            if (statement := self.entries[row].statement) and visible[row]:
                resolved.beliefs.add(statement)
                resolved.rows.append(row)
        self._resolved = dict([*self._resolved.items(), (key, resolved)][-_MOST_VIEWS:])
        return Seen(self, visible, resolved.beliefs)

    def of_kind(self, *kinds: str) -> Mask:
        return np.array([kind in kinds for kind in _KINDS]).take(self.columns["kind"])

    def in_session(self, name: str) -> Mask:
        found: Mask = self.columns["session"] == self._codes.get(name, -1)
        return found

    def postings(self, term: str) -> Rows:
        """A row for each time that an entry has the term."""
        return np.array(self._postings.get(term, ()), np.intp)

    # Vectors

    def unembedded(self, index: MemoryIndex, model: Embedder, limit: int) -> dict[int, list[str]]:
        """Take in the vectors that were made meanwhile, and give the most urgent texts that have none, by their keys.

        Every process embeds in this order, so new vectors are sought only for as long as they are found.
        """
        size = _FIRST_FETCH
        if self._model != model.name:
            self._model, self._vectors, size = model.name, np.empty((0, 0), np.int8), len(self.entries)
            self.columns["scale"] = 0
        lacking = self.columns["is_present"] & (self.columns["scale"] == 0)
        waiting = np.concatenate([np.flatnonzero(lacking & self.of_kind(*kinds)) for kinds in (MESSAGES, [FACT])])[::-1]
        start = 0
        while len(some := waiting[start : start + size]) and 2 * self._fetch(index, model, some) > len(some):
            start, size = start + size, size * 8
        rows = waiting[self.columns["scale"][waiting] == 0][:limit]
        return {self.entries[row].key: [self.entries[row].text] for row in rows}

    def _fetch(self, index: MemoryIndex, model: Embedder, rows: Rows) -> int:
        keys = self.columns["key"][rows].tolist()
        if not (stored := index.vectors(model.name, set(keys))):
            return 0
        width, known = len(next(iter(stored.values()))), self._vectors
        if {*map(len, stored.values()), known.shape[1] or width} != {width}:
            raise IndexDamagedError("the stored vectors differ in length")
        if len(known) < len(self.entries):
            self._vectors = np.zeros((len(self.entries) * 5 // 4, width), np.int8)
            self._vectors[: len(known), : known.shape[1]] = known
        rows = rows[[key in stored for key in keys]]
        vectors = np.frombuffer(b"".join(stored[key] for key in keys if key in stored), np.int8).reshape(-1, width)
        self._vectors[rows] = vectors
        self.columns["scale"][rows] = np.einsum("ij,ij->i", vectors, vectors, dtype=np.float32).clip(1) ** -0.5
        return len(rows)

    def cosines_between(self, row: int, others: Rows) -> Scores:
        """It is 0 where a vector is lacking."""
        scale, found = self.columns["scale"], np.zeros(len(others), np.float32)
        if scale[row] and (known := scale[others] > 0).any():
            products = np.einsum("ij,j->i", self._vectors[others[known]], self._vectors[row] * scale[row])
            found[known] = products * scale[others[known]]
        return found

    def cosines(self, vector: NDArray[np.float32]) -> Scores:
        """Of every row with a unit vector. It is NaN for a row that has no vector."""
        scale, found = self.columns["scale"], np.zeros(len(self.entries), np.float32)
        if len(vectors := self._vectors[: len(found)]):
            found[: len(vectors)] = np.einsum("ij,j->i", vectors, vector)
        return np.where(scale > 0, found * scale, np.nan)


@dataclass
class Seen:
    """What one view may see of a history. Its beliefs are resolved from that, so a private correction stays private."""

    history: History
    visible: Mask
    beliefs: Beliefs
    scored: dict[str, Scores] = field(default_factory=dict)  # the words of each query

    @cached_property
    def turns(self) -> Rows:
        """The passages, by session and in the order of each."""
        rows = np.flatnonzero(self.visible & ~self.history.of_kind(FACT, VETO))
        return rows[np.lexsort([self.history.columns[name][rows] for name in ("place", "session")])]

    @cached_property
    def _places(self) -> Rows:
        places = np.zeros(len(self.visible), np.intp)
        places[self.turns] = np.arange(len(self.turns))
        return places

    def request(self, row: int) -> str:
        """The ref of the user's message that a passage responds to, or ""."""
        place = self._places[row]
        return self._by_user(row, self.turns[max(place - _REPLY_REACH, 0) : place][::-1])

    def answer(self, row: int) -> str:
        """The ref of the user's message that responds to a passage, or ""."""
        place = self._places[row] + 1
        return self._by_user(row, self.turns[place : place + _REPLY_REACH])

    def _by_user(self, row: int, among: Rows) -> str:
        entries = self.history.entries
        near = (entries[other] for other in among.tolist())
        return next((entry.ref for entry in near if entry.kind == "user" and entry.session == entries[row].session), "")

    def statements(self, ref: str) -> list[Statement]:
        """Those of one message."""
        entries = (self.history.entries[row] for row in self.history.by_ref.get(ref, ()) if self.visible[row])
        return [entry.statement for entry in entries if entry.statement and entry.kind == FACT]

    def belief(self, row: int) -> Belief | None:
        statement = self.history.entries[row].statement
        return self.beliefs.of(statement.id) if statement else None

    def is_outdated(self, statement: Statement) -> bool:
        return (belief := self.beliefs.of(statement.id)) is not None and belief.successor is not None


class Histories:
    """Those of the users who were last asked about."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: dict[str, History] = {}

    @contextmanager
    def open(self, index: MemoryIndex, scope: Scope) -> Iterator[History]:
        """The user's history as the index has it now. Other threads that want it wait."""
        with self._lock:
            history = self._held.pop(scope.user) if scope.user in self._held else History(scope)
            self._held[scope.user] = history
        with history.lock:
            was_empty = not history.entries
            with index.database.snapshot():
                history.catch_up(index)
            yield history
        if was_empty:
            self._trim()

    def clear(self) -> None:
        with self._lock:
            self._held.clear()

    def _trim(self) -> None:
        with self._lock:
            sizes = {user: max(len(history.entries), _LEAST_COUNTED) for user, history in self._held.items()}
            total = sum(sizes.values())
            for user in list(sizes)[:-1]:
                if total <= _MOST_HELD:
                    break
                total -= sizes[user]
                del self._held[user]
