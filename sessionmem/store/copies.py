"""Which session is the original, where several hold the same records under the producer's ids.

It is the one that was archived first, unless a later one overtakes it: by being its parent, or by having stopped or
gone its own way before the first one did. Only what the first one held when they met is compared, so that going on
with an original never makes it a copy.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from itertools import groupby

from sessionmem.store.database import LISTED, listed

DECLARED, FOUND = 1, 2
"""The values of `inherited`: the importer said so, or another session has the same record."""


def meet(db: sqlite3.Connection, shared: int, session: int, before: int) -> int:
    """The `inherited` of an event with this id, as far as the order of archiving tells."""
    sql = f"SELECT session FROM events WHERE shared = ? AND session != ? AND id < ? AND inherited != {DECLARED}"
    holders = db.execute(sql, (shared, session, before)).fetchall()
    if holders:
        db.executemany("INSERT OR IGNORE INTO copies VALUES (?, ?, 0)", [(first, session) for (first,) in holders])
    return FOUND if holders else 0


def settle(db: sqlite3.Connection, changed: Iterable[int]) -> list[tuple[int, int]]:
    """Settle the usage around these sessions. Returns the id and the new `inherited` of each event that must change."""
    sql = f"SELECT first, later, overtakes FROM copies WHERE first {LISTED} OR later {LISTED}"
    unsettled = set()
    for first, later, overtook in db.execute(sql, (listed(changed),) * 2).fetchall():
        if (overtakes := _overtakes(db, first, later)) or overtook:
            db.execute("UPDATE copies SET overtakes = ? WHERE (first, later) = (?, ?)", (overtakes, first, later))
            unsettled.add(later)
    if not unsettled:
        return []
    db.executemany("UPDATE usage SET inherited = ?2 WHERE id = ?1", list(_changes(db, "usage", unsettled)))
    return list(_changes(db, "events", unsettled))


def _overtakes(db: sqlite3.Connection, first: int, later: int) -> bool:
    sql = "SELECT a.parent IS b.name, b.parent IS a.name FROM sessions a, sessions b WHERE a.id = ? AND b.id = ?"
    is_parent, is_child = db.execute(sql, (first, later)).fetchone()
    if is_parent or is_child:
        return bool(is_parent)
    (met,) = db.execute("SELECT min(id) FROM events WHERE session = ? AND part = ''", (later,)).fetchone()
    (row, time), (_, rival) = _parting(db, first, later), _parting(db, later, first)
    return bool(time and met and row < met and rival < time)


def _parting(db: sqlite3.Connection, session: int, other: int) -> tuple[int, str]:
    """The id and the time of the session's first message or call that the other one lacks."""
    sql = """SELECT id, time FROM events e WHERE session = ? AND time IS NOT NULL AND kind NOT IN ('context', 'other')
             AND NOT EXISTS (SELECT 1 FROM events INDEXED BY events_shared WHERE shared = e.shared AND session = ?)
             ORDER BY part, id LIMIT 1"""
    return db.execute(sql, (session, other)).fetchone() or (0, "")


def _changes(db: sqlite3.Connection, table: str, sessions: set[int]) -> Iterator[tuple[int, int]]:
    overtaking = set(db.execute("SELECT first, later FROM copies WHERE overtakes"))
    sql = f"""SELECT shared, id, session, inherited FROM {table} WHERE inherited != {DECLARED}
              AND shared IN (SELECT shared FROM {table} WHERE session {LISTED}) ORDER BY shared, id"""
    for _, group in groupby(db.execute(sql, (listed(sessions),)).fetchall(), lambda row: row[0]):
        holders = list(group)
        original = holders[0][2]
        for _, _, session, _ in holders:
            original = session if (original, session) in overtaking else original
        for _, number, session, inherited in holders:
            if inherited != (value := FOUND * (session != original)):
                yield number, value
