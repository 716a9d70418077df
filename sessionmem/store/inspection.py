"""Questions about the store as a whole: its totals, its damage, and the events that repeat others."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import msgspec
import zstandard

from sessionmem.log.entries import Entry, StreamKey
from sessionmem.model import Note, Origin, Problem, Scope, StoredEvent
from sessionmem.store import rows
from sessionmem.store.database import LISTED, Database, listed
from sessionmem.store.event_query import COPY
from sessionmem.store.reader import Store

_Record = tuple[StreamKey, int | None]  # a stream, and a number in it
_STREAM = "(SELECT id FROM streams WHERE (tenant, user, agent, key, version) = (?1, ?2, ?3, ?4, ?5))"


class Totals(NamedTuple):
    """How much one owner has. `latest` is when their last session ended."""

    sessions: int
    events: int
    latest: str | None
    episodes: int
    sources: int
    source_bytes: int


def totals(store: Store) -> Totals:
    sql = """SELECT * FROM
        (SELECT count(*), coalesce(sum(events), 0), max(ended) FROM sessions WHERE owner = ?1 AND producer IS NOT NULL),
        (SELECT count(*) FROM episodes JOIN sessions s ON s.id = session WHERE owner = ?1),
        (SELECT count(DISTINCT key), coalesce(sum(size), 0) FROM streams
         WHERE tenant = ?2 AND user = ?3 AND importer != 'notes')"""
    return Totals(*store.database.execute(sql, (store.owner, store.scope.tenant, store.scope.user)).fetchone())


def users(store: Store) -> list[str]:
    """Those of the store's tenant who have sessions or notes, by name. What is the tenant's own has the user ""."""
    sql = """SELECT user FROM owners o WHERE tenant = ? AND (EXISTS (SELECT 1 FROM sessions WHERE owner = o.id)
             OR EXISTS (SELECT 1 FROM notes WHERE owner = o.id)) ORDER BY user"""
    return [user for (user,) in store.database.execute(sql, (store.scope.tenant,))]


def faults(store: Store, limit: int) -> tuple[Problem, ...]:
    """The owner's records that their importer could not read."""
    sql = "SELECT path, line, message FROM faults JOIN streams ON id = stream WHERE tenant = ? AND user = ? LIMIT ?"
    return tuple(Problem(*row) for row in store.database.execute(sql, (store.scope.tenant, store.scope.user, limit)))


def event_count(database: Database, *, copies: bool = True) -> int:
    """The number of events of all owners."""
    return database.number(f"SELECT count(*) FROM events e WHERE ? OR NOT {COPY}", copies)


def entries(database: Database) -> list[Entry]:
    """The log's entries as the store remembers them: without their times, and without moves that others outdid."""
    found = {}
    sql = """SELECT seq, tenant, user, agent, version, f.origin, 0, 0, 0, f.size, 0, '', 0
             FROM files f JOIN streams ON id = stream UNION ALL
             SELECT seq, tenant, user, agent, version, origin, record, line, s.lines, offset, s.size, digest, redacted
             FROM spans s JOIN streams ON id = stream"""
    for seq, tenant, user, agent, version, origin, *place, digest, redacted in database.execute(sql):
        found[seq] = Entry(
            **dict(zip(("record", "line", "lines", "offset", "size"), place, strict=True)),
            seq=seq,
            time="",
            scope=Scope(tenant, user, agent),
            origin=msgspec.json.decode(origin, type=Origin),
            version=version,
            digest=digest,
            redacted=bool(redacted),
        )
    return list(found.values())


def sessions_in(database: Database, entry: Entry) -> list[str]:
    """The sessions that the entry's stream speaks of."""
    sql = f"SELECT name FROM holdings JOIN sessions ON id = session WHERE stream = {_STREAM} ORDER BY name"
    return [name for (name,) in database.execute(sql, entry.stream)]


def holds_lost(database: Database, entry: Entry) -> bool:
    """Whether the store has an event or a note from records that the entry has lost."""
    lost = {entry.record + number for start, stop in entry.lost for number in range(start, stop)}
    notes = database.execute(f"SELECT record FROM notes WHERE stream = {_STREAM}", entry.stream)
    sql = f"SELECT extra FROM events WHERE session IN (SELECT session FROM holdings WHERE stream = {_STREAM})"
    events = database.execute(f"{sql} AND stream = {_STREAM}", entry.stream)
    sql = f"SELECT count(*) FROM spills JOIN holdings USING (session) WHERE stream = {_STREAM} AND name = ?6"
    return (
        any(record in lost for (record,) in notes)
        or any(not lost.isdisjoint(rows.unpack_extra(extra).records) for (extra,) in events)
        or bool(database.number(sql, *entry.stream, entry.origin.attrs.get("spill")))
    )


def notes_in(database: Database, entry: Entry) -> dict[int, Note]:
    """The notes of the entry's stream, with secrets masked, by the numbers of their records."""
    sql = f"SELECT record, body, id, kind, subject, time, author FROM notes WHERE stream = {_STREAM}"
    notes = {}
    for record, body, *plain in database.execute(sql, entry.stream):
        values: list[Any] = [*plain, msgspec.json.decode(body), entry.scope]
        notes[record] = Note(**dict(zip(Note.__struct_fields__, values, strict=True)))
    return notes


def damage(database: Database) -> list[str]:
    """What is wrong with the store. Every ref must lead to records that the log holds. An unreadable text raises."""
    from sessionmem.masking import MASK  # Queries use this module too, and need not compile its patterns.

    if found := database.check():
        return found
    sql = """SELECT e.ref, e.extra, t.body, f.records FROM events e
             LEFT JOIN texts t ON t.id = e.text LEFT JOIN streams f ON f.id = e.stream"""
    for ref, extra, body, records in database.execute(sql):
        if body is None or records is None or max(rows.unpack_extra(extra).records, default=0) >= records:
            return [f"the ref {rows.ref_text(ref)} does not resolve"]
        rows.unpack_text(body)
    sql = """SELECT digest, call_length, body FROM texts
             WHERE typeof(body) = 'text' AND NOT instr(body, ?) AND NOT instr(body, char(65533))"""
    for digest, length, body in database.execute(sql, (MASK,)):  # A short one has no checksum, but is as it was read.
        if rows.text_digest(body[:length], body[length + 1 :]) != digest:
            return ["a text differs from its hash"]
    for (state,) in database.execute("SELECT state FROM streams WHERE state IS NOT NULL"):
        zstandard.decompress(state)
    return []


def first_copies(store: Store, digest: int) -> list[tuple[int, StoredEvent]]:
    """Each owner that has a copy with this text, and their first such copy."""
    sql = f"""{rows.SELECT_EVENTS} WHERE e.id IN (
                  SELECT min(e.id) FROM events e JOIN sessions s ON s.id = e.session
                  WHERE e.text = (SELECT id FROM texts WHERE digest = ?) AND {COPY} GROUP BY s.owner)"""
    return [(row[21], rows.to_event(row)) for row in store.database.execute(sql, (digest,))]


def copying_sessions(store: Store, session: str) -> set[str]:
    """The sessions that copied events of this one, whether or not they name it as their parent."""
    sql = """SELECT DISTINCT t.name FROM sessions s JOIN events a ON a.session = s.id
             JOIN events b ON b.shared = a.shared AND b.inherited JOIN sessions t ON t.id = b.session
             WHERE s.owner = ? AND s.name = ? AND NOT a.inherited"""
    return {name for (name,) in store.database.execute(sql, (store.owner, session))}


def spills_of(store: Store, events: Iterable[int]) -> list[tuple[str, str]]:
    """The side files that hold these events' outputs, by session and name. A subagent's lie with its parent."""
    sql = f"""SELECT s.name, iif(s.relation = 'subagent', s.parent, NULL), spill
              FROM events e JOIN sessions s ON s.id = e.session WHERE e.id {LISTED} AND spill IS NOT NULL"""
    found = store.database.execute(sql, (listed(events),))
    return [(holder, name) for *holders, name in found for holder in holders if holder]


def sole_events(database: Database, records: Collection[_Record]) -> dict[_Record, str]:
    """The ref of the event of each of these records that has just one."""
    sql = f"""SELECT tenant, user, agent, key, version, ref, extra FROM events JOIN streams f ON f.id = stream
              WHERE key {LISTED}"""
    found: dict[_Record, list[int]] = {record: [] for record in records}
    for row in database.execute(sql, (listed({stream[3] for stream, _ in records}),)) if records else ():
        for number in rows.unpack_extra(row[6]).records:
            found.get((row[:5], number), []).append(row[5])
    return {record: rows.ref_text(refs[0]) for record, refs in found.items() if len(refs) == 1}
