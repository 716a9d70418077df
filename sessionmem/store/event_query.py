"""Which events a query may see, and typed queries on them, so that the code which reads events needs no SQL."""

import sqlite3
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from typing import Literal, NamedTuple, Self

import msgspec
from msgspec import Struct

from sessionmem.model import StoredEvent
from sessionmem.store import rows
from sessionmem.store.database import LISTED, Database, listed

# SQL conditions on `events e`.
OWN = "NOT (e.inherited OR e.undone OR e.echo)"
"""The session's own work, not taken back. Less compaction summaries, this is `StoredEvent.is_evidence`."""
REQUEST = "(e.kind = 'user' OR (e.kind = 'context' AND e.name IS 'task'))"
"""A person's message, or one agent's task for another."""
COPY = "(e.inherited OR e.kind = 'context')"
"""The same as `is_copy`."""
_COURSE = """(e.kind IN ('user', 'assistant') OR (e.kind IN ('command', 'edit', 'tool') AND e.name IS NOT 'user_shell')
              OR (e.kind IN ('context', 'other') AND e.name IN ('interrupt', 'error')))"""
_PLACE = "(e.part, e.id) {} (SELECT part, id FROM events WHERE id = ?)"

Order = Literal["any", "session", "session reversed", "id", "id reversed", "newest first", "original first"]
"""`session` is the order of the conversation, and `id` the order in which the events were stored."""

_ORDERS: dict[Order, str] = {
    "any": "",
    "session": "ORDER BY e.part, e.id",
    "session reversed": "ORDER BY e.part DESC, e.id DESC",
    "id": "ORDER BY e.id",
    "id reversed": "ORDER BY e.id DESC",
    "newest first": "ORDER BY e.time DESC, e.ref",
    "original first": "ORDER BY e.inherited, e.undone, e.time IS NULL, e.time, e.ref",
}
_TWO_MESSAGES = """(SELECT json_group_array(id) FROM (
    SELECT n.id FROM events n WHERE n.session = e.session AND n.part = e.part AND n.id {0} e.id
    AND n.kind IN ('user', 'assistant') AND n.undone = e.undone ORDER BY n.id {1} LIMIT 2))"""


def is_copy(event: StoredEvent) -> bool:
    """Whether the indexes hold the event's text only once, however many such events have it."""
    return event.inherited or event.kind == "context"


def milliseconds(time: str) -> int:
    return round(datetime.fromisoformat(time).timestamp() * 1000)


class IndexHit(NamedTuple):
    """An event that an index found, and its text's digest. If `event` is 0, the index knows only the text."""

    event: int
    digest: int


class EventFilter(Struct, frozen=True, kw_only=True):
    """Conditions that the store and every index can apply before they cut to the best.

    None lets everything through. `since` and `until` are inclusive, and `until` is never after `as_of`.
    """

    owner: int
    sessions: frozenset[int] | None = None
    kinds: frozenset[str] | None = None
    failed: bool = False
    since: str | None = None
    until: str | None = None
    as_of: str | None = None

    @property
    def is_timed(self) -> bool:
        return bool(self.since or self.until)

    def overlaps(self, start: str | None, end: str | None = None) -> bool:
        """Whether an instant or a stretch touches the time asked for. An unknown time does."""
        first, last = start or end, end or start
        if first is None or last is None:
            return True
        return (not self.since or last >= self.since) and (not self.until or first <= self.until)

    def admits(self, event: StoredEvent) -> bool:
        return (
            (self.sessions is None or event.session_id in self.sessions)
            and (self.kinds is None or event.kind in self.kinds)
            and (not self.failed or event.ok is False)
            and self.overlaps(event.time)
        )


class EventHeader(NamedTuple):
    """An event without its text, which is much quicker to read."""

    id: int
    number: int  # the `ref_number` of its ref
    episode: int
    kind: str
    name: str | None
    inherited: bool
    undone: bool
    echo: bool
    is_request: bool
    part: str
    ordinal: int


class EventMark(NamedTuple):
    """What an outline needs of every event."""

    id: int
    number: int
    episode: int
    kind: str
    name: str | None
    time: str | None
    ok: int | None
    inherited: bool
    undone: bool
    is_request: bool
    shows_course: bool

    @property
    def ref(self) -> str:
        return rows.ref_text(self.number)


@lru_cache(maxsize=16384)
def ref_number(ref: str) -> int:
    """The number under which the store keeps a whole ref, or -1 if the text is no ref."""
    bounds = rows.ref_range(ref)
    return bounds[0] if bounds else -1


class EventCount(NamedTuple):
    """How many events share the other fields. An event with no time counts for the day its session began."""

    session: str
    day: str | None
    kind: str
    name: str | None
    inherited: bool
    events: int


class EventQuery(Struct, frozen=True):
    """Some of one owner's events. Get one from `Store.query`, narrow it, and then read it:

    store.query().in_episode(7).of_kind("user").own().first("session")
    """

    _database: Database
    _owner: int
    _where: str = "s.owner = ?"
    _parameters: tuple[object, ...] = ()

    # Narrowing. Each method returns a new query.

    def passing(self, event_filter: EventFilter) -> Self:
        """The events that pass the filter. One with no time is judged by its session's times."""
        query = self if event_filter.kinds is None else self.of_kind(*event_filter.kinds)
        if event_filter.sessions is not None:
            query = query._and(f"e.session {LISTED}", listed(event_filter.sessions))
        if event_filter.since:
            query = query._and("coalesce(coalesce(e.time, s.ended) >= ?, 1)", event_filter.since)
        if event_filter.until:
            query = query._and("coalesce(coalesce(e.time, s.started) <= ?, 1)", event_filter.until)
        return query.failed() if event_filter.failed else query

    def with_ids(self, ids: Iterable[int]) -> Self:
        return self._and(f"e.id {LISTED}", listed(ids))

    def between(self, first_id: int, last_id: int) -> Self:
        """Both ends are included."""
        return self._and("e.id BETWEEN ? AND ?", first_id, last_id)

    def in_session(self, session: str) -> Self:
        return self._and("e.session = (SELECT id FROM sessions WHERE owner = ? AND name = ?)", self._owner, session)

    def in_episode(self, episode: int) -> Self:
        return self._and("e.episode = ?", episode)

    def starting_at(self, event: StoredEvent) -> Self:
        """Within its session: the event and those after it."""
        return self._and(_PLACE.format(">="), event.id)

    def before(self, event: StoredEvent) -> Self:
        """Within its session."""
        return self._and(_PLACE.format("<"), event.id)

    def changed_after(self, cursor: int) -> Self:
        """The events that are new or changed since `Store.cursor` had this value."""
        return self._and("e.id IN (SELECT id FROM events WHERE rev > ?)", cursor)

    def showing_course(self) -> Self:
        """What shows how a turn goes on or ends: messages, the agent's calls, and notices of an interrupt or error."""
        return self._and(_COURSE)

    def of_kind(self, *kinds: str) -> Self:
        return self._and(f"e.kind IN ({', '.join('?' * len(kinds))})", *kinds)

    def failed(self) -> Self:
        return self._and("e.ok = 0")

    def with_text(self, digest: int) -> Self:
        return self._and("e.text = (SELECT id FROM texts WHERE digest = ?)", digest)

    def with_any_text(self, digests: Collection[int]) -> Self:
        return self._and(f"e.text IN (SELECT id FROM texts WHERE digest {LISTED})", listed(digests))

    def may_touch(self, file_name: str) -> Self:
        """Every event with this text in one of its `files`, and perhaps a few more."""
        forms = (unicodedata.normalize(form, file_name).encode() for form in ("NFC", "NFD"))
        return self._and("(instr(e.extra, ?) OR instr(e.extra, ?))", *forms)

    def own(self) -> Self:
        """The events that are not inherited, not undone, and not sessionmem's own output."""
        return self._and(OWN)

    def split_by_originality(self) -> tuple[Self, Self]:
        """The events that are `own` and neither context nor a compaction summary, and all the others."""
        original = f"({OWN} AND e.kind NOT IN ('context', 'compaction'))"
        return self._and(original), self._and(f"NOT {original}")

    def split_by_time(self, time: str) -> tuple[Self, Self]:
        """The events that are later than `time`, and all the others."""
        return self._and("e.time > ?", time), self._and("coalesce(e.time <= ?, 1)", time)

    # Reading

    def events(self, order: Order = "any", limit: int = -1, offset: int = 0) -> Iterator[StoredEvent]:
        """The events, read as they are consumed."""
        return map(rows.to_event, self._run(rows.SELECT_EVENTS, f"{_ORDERS[order]} LIMIT {limit:d} OFFSET {offset:d}"))

    def first(self, order: Order) -> StoredEvent | None:
        return next(self.events(order, 1), None)

    def ids(self, order: Order = "any", limit: int = -1) -> list[int]:
        return [event for (event,) in self._columns("e.id", f"{_ORDERS[order]} LIMIT {limit:d}")]

    def text_ids(self, order: Order) -> list[tuple[int, int]]:
        """Each event's id, with the id under which `Store.texts` has its text."""
        return self._columns("e.id, e.text", _ORDERS[order]).fetchall()

    def digests(self) -> list[tuple[int, int, int, str]]:
        """Each event's id, ref number, text digest and kind, in session order."""
        columns = "e.id, e.ref, (SELECT digest FROM texts WHERE id = e.text), e.kind"
        return self._columns(columns, _ORDERS["session"]).fetchall()

    def headers(self) -> list[EventHeader]:
        """In session order."""
        columns = f"e.id, e.ref, e.episode, e.kind, e.name, e.inherited, e.undone, e.echo, {REQUEST}, e.part, e.ordinal"
        return list(map(EventHeader._make, self._columns(columns, _ORDERS["session"])))

    def marks(self, order: Order, limit: int = -1) -> list[EventMark]:
        columns = f"e.id, e.ref, e.episode, e.kind, e.name, e.time, e.ok, e.inherited, e.undone, {REQUEST}, {_COURSE}"
        return list(map(EventMark._make, self._columns(columns, f"{_ORDERS[order]} LIMIT {limit:d}")))

    def files(self) -> dict[int, list[str]]:
        """The `files` of each event, by its id."""
        return {event: rows.unpack_extra(extra).files for event, extra in self._columns("e.id, e.extra")}

    def count(self) -> int:
        return int(self._columns("count(*)").fetchone()[0])

    def counts(self) -> list[EventCount]:
        columns = "s.name, substr(coalesce(e.time, s.started), 1, 10), e.kind, e.name, e.inherited, count(*)"
        return list(map(EventCount._make, self._columns(columns, "GROUP BY 1, 2, 3, 4, 5", join="JOIN")))

    def first_id_of_each_episode(self) -> list[int]:
        """Oldest first, and those with no time last."""
        tail = "GROUP BY e.episode ORDER BY e.time IS NULL, e.time, s.name, e.id"
        return [event for (event,) in self._columns("min(e.id)", tail)]

    def adjacent_messages(self) -> dict[int, tuple[list[int], list[int]]]:
        """For each event's id, the ids of the two messages before it and of the two after it, nearest first."""
        found = self._columns(f"e.id, {_TWO_MESSAGES.format('<', 'DESC')}, {_TWO_MESSAGES.format('>', 'ASC')}")
        return {event: (msgspec.json.decode(before), msgspec.json.decode(after)) for event, before, after in found}

    def copy_digests(self) -> list[int]:
        """The digests of the texts of those events that are copies, as `is_copy` defines them."""
        texts = "SELECT digest FROM texts WHERE id IN (SELECT e.text FROM events e JOIN sessions s ON s.id = e.session"
        return [digest for (digest,) in self._and(COPY)._run(texts, ")")]

    def _and(self, condition: str, *parameters: object) -> Self:
        where = f"{self._where} AND {condition}"
        return type(self)(self._database, self._owner, where, (*self._parameters, *parameters))

    def _columns(self, columns: str, tail: str = "", join: str = "CROSS JOIN") -> sqlite3.Cursor:
        """CROSS JOIN makes SQLite start from the events, which is right wherever an index narrows them."""
        return self._run(f"SELECT {columns} FROM events e {join} sessions s ON s.id = e.session", tail)

    def _run(self, select: str, tail: str) -> sqlite3.Cursor:
        return self._database.execute(f"{select} WHERE {self._where} {tail}", (self._owner, *self._parameters))
