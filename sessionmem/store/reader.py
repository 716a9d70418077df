"""Reading the event store, always within one tenant and user."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import msgspec

from sessionmem.errors import NotFoundError, UsageError
from sessionmem.model import Episode, Note, Scope, Session, StoredEvent
from sessionmem.store import rows
from sessionmem.store.database import LISTED, Database, listed
from sessionmem.store.event_query import EventFilter, EventQuery
from sessionmem.store.projects import ProjectName, matching

LAST = "last"
"""Stands for a session: the latest one of the current folder's project, else the latest of all."""

_SHORTEST_PREFIX = 4
_PAGE = 500
_SESSION_FIELDS = Session.__struct_fields__
_SELECT_SESSIONS = """
SELECT name, producer, parent, project, coalesce(title, opening), coalesce(started, first_time),
       coalesce(ended, started), relation, cwd, branch, "commit", model, events
FROM sessions WHERE owner = ? AND producer IS NOT NULL
"""
_SELECT_EPISODES = """
SELECT p.id, e.ref, s.name, p.started, p.ended, p.rev
FROM episodes p JOIN sessions s ON s.id = p.session JOIN events e ON e.id = p.id WHERE s.owner = ?
"""


class Changes(msgspec.Struct, frozen=True):
    """A stretch of what happened to events, for a projection to follow. Applying it twice must be harmless."""

    events: list[tuple[int, StoredEvent]]  # new or changed, each with its owner's number
    removed: list[int]  # event ids
    cursor: int


class OwnerChanges(msgspec.Struct, frozen=True):
    """The sessions and notes that changed up to a cursor, in the order of their latest change.

    A session is named when its events, its description or its project changed. It may have no events left, and
    `Store.session` may not know it. Sessions and notes leave the store only when a new epoch begins.
    """

    sessions: list[str]
    notes: list[Note]
    cursor: int


class TokenUsage(NamedTuple):
    """The tokens of one model response."""

    time: str | None
    model: str | None
    input: int
    cached: int
    output: int
    key: str
    shared: int | None  # the same in every session that holds a copy of the response


class SessionFacts(NamedTuple):
    episodes: int
    children: int
    titled: bool


class Store:
    """One owner's sessions, episodes, events and notes. Only `changes` sees across owners."""

    def __init__(self, database: Database, scope: Scope) -> None:
        self.database, self.scope = database, scope

    @property
    def owner(self) -> int:
        """The number of this tenant and user, or 0 while they have no records."""
        sql = "SELECT id FROM owners WHERE tenant = ? AND user = ?"
        return self.database.number(sql, self.scope.tenant, self.scope.user)

    @property
    def epoch(self) -> str:
        """Changes when the store is made anew. Row numbers and cursors of another epoch mean nothing."""
        return str(self.database.get("epoch"))

    @property
    def cursor(self) -> int:
        """The revision of the latest change to an event."""
        return int(self.database.get("rev", 0))

    def snapshot(self) -> AbstractContextManager[None]:
        """Reads inside the block see one moment."""
        return self.database.snapshot()

    def has_removed(self, after: int) -> bool:
        """Whether any event has left the store since the cursor `after`."""
        return bool(self.database.number("SELECT 1 FROM removed WHERE rev > ?", after))

    def changes(self, after: int) -> Iterator[Changes]:
        """Every change since the cursor `after`, oldest first."""
        while after < (head := self.cursor):
            sql = f"{rows.SELECT_EVENTS} WHERE e.rev > ? AND e.rev <= ? ORDER BY e.rev LIMIT ?"
            found = self.database.execute(sql, (after, head, _PAGE)).fetchall()
            cursor = found[-1][20] if len(found) == _PAGE else head
            gone = self.database.execute("SELECT event FROM removed WHERE rev > ? AND rev <= ?", (after, cursor))
            yield Changes([(row[21], rows.to_event(row)) for row in found], [row[0] for row in gone], cursor)
            after = cursor

    def latest_change(self) -> int:
        """The number of the latest change to the owner's sessions and notes."""
        return self.database.number("SELECT change FROM owners WHERE id = ?", self.owner)

    def session_change(self, session: str) -> int:
        """The number of the session's latest change, or 0 if there is no such session."""
        return self.database.number("SELECT change FROM sessions WHERE owner = ? AND name = ?", self.owner, session)

    def session_changes(self, names: Iterable[str]) -> list[tuple[str, int, int]]:
        """The name, the row number and the latest change of each."""
        sql = f"SELECT name, id, change FROM sessions WHERE owner = ? AND name {LISTED}"
        return self.database.execute(sql, (self.owner, listed(names))).fetchall()

    def owner_changes(self, after: int, until: int, limit: int) -> OwnerChanges:
        """The first `limit` sessions and notes whose latest change lies after one cursor and not after another."""
        execute, owner = self.database.execute, self.owner
        between = "WHERE owner = ?1 AND change > ?2 AND change <= ?3"
        sql = f"SELECT change FROM sessions {between} UNION ALL SELECT change FROM notes {between} ORDER BY 1 LIMIT ?4"
        found = execute(sql, (owner, after, until, limit + 1)).fetchall()
        cursor = found[-2][0] if len(found) > limit else until
        sessions = execute(f"SELECT name FROM sessions {between} ORDER BY change", (owner, after, cursor))
        notes = self._notes("change > ?2 AND change <= ?3 ORDER BY change", after, cursor)
        return OwnerChanges([name for (name,) in sessions], notes, cursor)

    # Sessions

    def sessions(self, projects: Collection[str] | None = None) -> list[Session]:
        """Newest first, by when they ended."""
        found = self._sessions("ORDER BY coalesce(ended, started) DESC, name")
        return found if projects is None else [session for session in found if session.project in projects]

    def sessions_passing(self, allowed: EventFilter) -> list[Session]:
        """Those that pass the filter and overlap its time, newest first."""
        ids, timely = self.session_ids(), (one for one in self.sessions() if allowed.overlaps(one.started, one.ended))
        return [session for session in timely if allowed.sessions is None or ids[session.id] in allowed.sessions]

    def session(self, name: str) -> Session | None:
        return next(iter(self._sessions("AND name = ?", name)), None)

    def subagents(self, name: str) -> dict[int, Session]:
        """Those that a session sent, by their row numbers."""
        sql = """SELECT id, name FROM sessions INDEXED BY sessions_parent
                 WHERE owner = ? AND parent = ? AND relation = 'subagent'"""
        rows = self.database.execute(sql, (self.owner, name)).fetchall()
        return {number: found for number, own in rows if (found := self.session(own))}

    def has_later_subagent(self, name: str, cursor: int) -> bool:
        """Whether one that the session sent has changed after the cursor."""
        sql = """SELECT 1 FROM sessions INDEXED BY sessions_parent
                 WHERE owner = ? AND parent = ? AND relation = 'subagent' AND change > ?"""
        return self.database.execute(sql, (self.owner, name, cursor)).fetchone() is not None

    def children(self, name: str) -> list[Session]:
        """Its forks and subagents, in the order in which they began."""
        return self._sessions("AND parent = ? ORDER BY coalesce(started, first_time), name", name)

    def session_facts(self, names: Iterable[str]) -> dict[str, SessionFacts]:
        sql = f"""SELECT name, (SELECT count(*) FROM episodes WHERE session = s.id), (
                      SELECT count(*) FROM sessions c INDEXED BY sessions_parent
                      WHERE c.owner = s.owner AND c.parent = s.name AND c.producer IS NOT NULL), title
                  FROM sessions s WHERE owner = ? AND name {LISTED}"""
        found = self.database.execute(sql, (self.owner, listed(names)))
        return {name: SessionFacts(episodes, children, bool(title)) for name, episodes, children, title in found}

    def sources(self, session: str) -> list[str]:
        """The paths of the sources that speak of a session."""
        sql = """SELECT DISTINCT f.path FROM sessions s JOIN holdings h ON h.session = s.id JOIN streams f
                 ON f.id = h.stream WHERE s.owner = ? AND s.name = ? ORDER BY 1"""
        return [path for (path,) in self.database.execute(sql, (self.owner, session))]

    def _last_session(self) -> Session | None:
        """One that has events, and that a person led unless there is none such."""
        here = matching(self.projects(), ".")
        found = (session for session in self.sessions() if session.events)
        return min(found, key=lambda one: (one.project not in here, one.relation == "subagent"), default=None)

    def find_session(self, text: str) -> Session:
        """The session whose id is `text`, or that `LAST` stands for, or else the only one to begin or end with it."""
        if session := self.session(text) or (self._last_session() if text == LAST else None):
            return session
        sql = "AND (substr(name, 1, ?) = ? OR substr(name, -?) = ?) ORDER BY name LIMIT 5"
        found = self._sessions(sql, len(text), text, len(text), text) if len(text) >= _SHORTEST_PREFIX else []
        if len(found) > 1:
            raise UsageError(f"{text!r} fits several sessions ({', '.join(s.id for s in found)}). Give more of the id.")
        if not found:
            raise NotFoundError(f"No session {text!r} is in the archive. `sessionmem sessions` lists them.")
        return found[0]

    def session_ids(
        self, name: str | None = None, projects: Collection[str] | None = None, producer: str | None = None
    ) -> dict[str, int]:
        """The row number, as in `StoredEvent.session_id`, of each session that fits all the arguments given."""
        sql = f"""SELECT name, id FROM sessions WHERE owner = ?1 AND {"?2 IS NULL" if name is None else "name = ?2"}
                 AND (?3 IS NULL OR project IN (SELECT value FROM json_each(?3))) AND (?4 IS NULL OR producer = ?4)"""
        wanted = None if projects is None else listed(projects)
        return dict(self.database.execute(sql, (self.owner, name, wanted, producer)))

    def producers(self) -> list[str]:
        sql = "SELECT DISTINCT producer FROM sessions WHERE owner = ? AND producer IS NOT NULL ORDER BY 1"
        return [name for (name,) in self.database.execute(sql, (self.owner,))]

    def shared_ids(self, session: str) -> dict[int, int]:
        """By an event's id, the number that its copies in other sessions have too, where the producer tells."""
        sql = """SELECT id, shared FROM events
                 WHERE session = (SELECT id FROM sessions WHERE owner = ? AND name = ?) AND shared IS NOT NULL"""
        return dict(self.database.execute(sql, (self.owner, session)).fetchall())

    def token_usage(self, session: str) -> list[TokenUsage]:
        """Oldest first."""
        sql = """SELECT time, model, input, cached, output, key, shared FROM usage
                 WHERE session = (SELECT id FROM sessions WHERE owner = ? AND name = ?) AND NOT inherited
                 ORDER BY time, key"""
        return list(map(TokenUsage._make, self.database.execute(sql, (self.owner, session))))

    def projects(self) -> list[ProjectName]:
        """Each project with each name that it goes by."""
        sql = """SELECT DISTINCT project, coalesce(own_project, project), cwd FROM sessions
                 WHERE owner = ? AND project IS NOT NULL ORDER BY 1, 2, 3"""
        return list(map(ProjectName._make, self.database.execute(sql, (self.owner,))))

    # Events

    def query(self, event_filter: EventFilter | None = None) -> EventQuery:
        """The owner's events, or those of them that pass a filter."""
        query = EventQuery(self.database, self.owner)
        return query.passing(event_filter) if event_filter else query

    def texts(self, ids: Iterable[int]) -> Iterator[tuple[int, str]]:
        """The texts that `EventQuery.text_ids` named, each with its id."""
        sql = f"SELECT id, body FROM texts WHERE id {LISTED}"
        return ((text, rows.unpack_text(body)) for text, body in self.database.execute(sql, (listed(ids),)))

    def next_event_id(self) -> int:
        """An id above that of every stored event."""
        return self.database.number("SELECT coalesce(max(id), 0) + 1 FROM events")

    def event(self, ref: str) -> StoredEvent | None:
        """The event whose ref is `ref`, or is the only one to begin with it."""
        bounds = rows.ref_range(ref) if len(ref) >= _SHORTEST_PREFIX else None
        found = list(self._select("e.ref BETWEEN ? AND ?", bounds, "LIMIT 2")) if bounds else []
        if len(found) > 1:
            raise UsageError(f"{ref!r} begins several refs ({found[0].ref}, {found[1].ref}). Give more of it.")
        return found[0] if found else None

    def events_by_id(self, ids: Iterable[int]) -> dict[int, StoredEvent]:
        return {event.id: event for event in self.query().with_ids(ids).events()}

    def events(
        self, session: str, kinds: Collection[str] | None = None, *, reverse: bool = False
    ) -> Iterator[StoredEvent]:
        """A session's events in order, read as they are consumed."""
        query = self.query().in_session(session)
        return (query if kinds is None else query.of_kind(*kinds)).events("session reversed" if reverse else "session")

    def around(self, event: StoredEvent, before: int, after: int) -> list[StoredEvent]:
        """The event between its neighbours in the session."""
        return [*reversed(self._beyond(event, "<", "DESC", before)), event, *self._beyond(event, ">", "ASC", after)]

    def _beyond(self, event: StoredEvent, side: str, order: str, count: int) -> list[StoredEvent]:
        """In two steps, because SQLite would read the whole session to compare `(part, id)` with a pair."""
        part, session = "(SELECT part FROM events WHERE id = ?)", event.session_id
        where, tail = f"e.session = ? AND e.part = {part} AND e.id {side} ?", f"ORDER BY e.id {order} LIMIT {count:d}"
        found = list(self._select(where, (session, event.id, event.id), tail))
        tail = f"ORDER BY e.part {order}, e.id {order} LIMIT {count - len(found):d}"
        return [*found, *self._select(f"e.session = ? AND e.part {side} {part}", (session, event.id), tail)]

    def _select(self, where: str, parameters: Sequence[object], tail: str) -> Iterator[StoredEvent]:
        """The owner's events that meet an SQL condition on `e` (events) and `s` (sessions)."""
        sql = f"{rows.SELECT_EVENTS} WHERE s.owner = ? AND ({where}) {tail}"
        return map(rows.to_event, self.database.execute(sql, (self.owner, *parameters)))

    def fork_point(self, session: str) -> tuple[str, str, int] | None:
        """For a fork that copied nothing: its parent, and the part and ordinal where what it inherits ends."""
        sql = """SELECT parent, coalesce(fork_part, ''), fork_ordinal FROM sessions
                 WHERE owner = ? AND name = ? AND parent IS NOT NULL AND fork_ordinal IS NOT NULL"""
        row: tuple[str, str, int] | None = self.database.execute(sql, (self.owner, session)).fetchone()
        return row

    # Episodes

    def episodes(self, session: str | None = None) -> list[Episode]:
        """One session's episodes in order, or every session's."""
        if session is None:
            return self._episodes("ORDER BY s.name, e.part, p.id")
        return self._episodes("AND s.name = ? ORDER BY e.part, p.id", session)

    def episode_ids(self, session: str) -> list[int]:
        """In order."""
        sql = """SELECT p.id FROM episodes p CROSS JOIN events e ON e.id = p.id
                 WHERE p.session = (SELECT id FROM sessions WHERE owner = ? AND name = ?) ORDER BY e.part, p.id"""
        return [episode for (episode,) in self.database.execute(sql, (self.owner, session))]

    def episode(self, episode: int) -> Episode | None:
        return next(iter(self._episodes("AND p.id = ?", episode)), None)

    def episode_events(self, episode: int) -> list[StoredEvent]:
        return list(self.query().in_episode(episode).events("session"))

    # Notes

    def notes(self, kind: str, subject: str | None = None) -> list[Note]:
        """Oldest first."""
        about = "?3 IS NULL" if subject is None else "subject = ?3"  # Joined by OR, they would use no index.
        return self._notes(f"kind = ?2 AND {about} ORDER BY time, rowid", kind, subject)

    def has_notes(self, kind: str) -> bool:
        return bool(self.database.number("SELECT 1 FROM notes WHERE owner = ? AND kind = ? LIMIT 1", self.owner, kind))

    def note_subjects(self) -> list[tuple[str, str, str]]:
        """The kind, id and subject of each note."""
        return self.database.execute("SELECT kind, id, subject FROM notes WHERE owner = ?", (self.owner,)).fetchall()

    def _notes(self, where: str, *parameters: object) -> list[Note]:
        sql = f"SELECT id, kind, subject, time, author, body, agent FROM notes WHERE owner = ?1 AND {where}"
        notes = []
        for *plain, body, agent in self.database.execute(sql, (self.owner, *parameters)):
            values: list[Any] = [*plain, msgspec.json.decode(body), Scope(self.scope.tenant, self.scope.user, agent)]
            notes.append(Note(**dict(zip(Note.__struct_fields__, values, strict=True))))
        return notes

    def _sessions(self, tail: str, *parameters: object) -> list[Session]:
        found: list[Any] = self.database.execute(f"{_SELECT_SESSIONS} {tail}", (self.owner, *parameters)).fetchall()
        return [Session(**dict(zip(_SESSION_FIELDS, row, strict=True))) for row in found]

    def _episodes(self, tail: str, *parameters: object) -> list[Episode]:
        found = self.database.execute(f"{_SELECT_EPISODES} {tail}", (self.owner, *parameters))
        return [
            Episode(id=first, ref=rows.ref_text(ref), session=session, started=started, ended=ended, revision=rev)
            for first, ref, session, started, ended, rev in found
        ]
