"""Questions about the store as a whole: its totals, its damage, and the events that repeat others."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import zstandard

from sessionmem.model import Problem, StoredEvent
from sessionmem.store import rows
from sessionmem.store.database import LISTED, Database, listed
from sessionmem.store.event_query import COPY
from sessionmem.store.reader import Store

_Record = tuple[tuple[str, str, str, str, int], int | None]  # a stream, as `Entry.stream` names it, and a number in it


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


def faults(store: Store, limit: int) -> tuple[Problem, ...]:
    """The owner's records that their importer could not read."""
    sql = "SELECT path, line, message FROM faults JOIN streams ON id = stream WHERE tenant = ? AND user = ? LIMIT ?"
    return tuple(Problem(*row) for row in store.database.execute(sql, (store.scope.tenant, store.scope.user, limit)))


def event_count(database: Database, *, copies: bool = True) -> int:
    """The number of events of all owners."""
    return database.number(f"SELECT count(*) FROM events e WHERE ? OR NOT {COPY}", copies)


def entry_source(database: Database, seq: int) -> tuple[str, tuple[int, int], tuple[str, ...]] | None:
    """The file and the lines that a log entry holds, and the sessions in that file."""
    sql = "SELECT stream, path, line, spans.lines FROM spans JOIN streams ON id = stream WHERE seq = ?"
    for stream, path, line, lines in database.execute(sql, (seq,)):
        names = database.execute("SELECT name FROM holdings JOIN sessions ON id = session WHERE stream = ?", (stream,))
        return path, (line + 1, line + max(lines, 1)), tuple(sorted(name for (name,) in names))
    return None


def damage(database: Database) -> list[str]:
    """What is wrong with the store. Every ref must lead to records that the log holds. An unreadable text raises."""
    if found := database.check():
        return found
    sql = """SELECT e.ref, e.extra, t.body, f.records FROM events e
             LEFT JOIN texts t ON t.id = e.text LEFT JOIN streams f ON f.id = e.stream"""
    for ref, extra, body, records in database.execute(sql):
        if body is None or records is None or max(rows.unpack_extra(extra).records, default=0) >= records:
            return [f"the ref {rows.ref_text(ref)} does not resolve"]
        rows.unpack_text(body)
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
