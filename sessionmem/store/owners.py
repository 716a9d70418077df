"""One tenant and user's part of the store: following its sessions and notes, and taking it out."""

import os

import msgspec

from sessionmem.model import Note
from sessionmem.store.event_filter import OWN
from sessionmem.store.reader import Store

_OF_STREAMS = ("spans", "files", "holdings", "faults")
_OF_SESSIONS = ("events", "episodes", "cuts", "spills", "usage")


class OwnerChanges(msgspec.Struct, frozen=True):
    """The sessions and notes that changed up to a cursor, in the order of their latest change.

    A session is named when its events, its description or its project changed. It may have no events left, and
    `Store.session` may not know it. Sessions and notes leave the store only when a new epoch begins.
    """

    sessions: list[str]
    notes: list[Note]
    cursor: int


def latest_change(store: Store) -> int:
    return store.database.number("SELECT change FROM owners WHERE id = ?", store.owner)


def session_change(store: Store, session: str) -> int:
    """The number of the session's latest change, or 0 if there is no such session."""
    return store.database.number("SELECT change FROM sessions WHERE owner = ? AND name = ?", store.owner, session)


def owner_changes(store: Store, after: int, until: int, limit: int) -> OwnerChanges:
    """The first `limit` sessions and notes whose latest change lies after one cursor and not after another."""
    execute, owner = store.database.execute, store.owner
    between = "WHERE owner = ?1 AND change > ?2 AND change <= ?3"
    sql = f"SELECT change FROM sessions {between} UNION ALL SELECT change FROM notes {between} ORDER BY 1 LIMIT ?4"
    found = execute(sql, (owner, after, until, limit + 1)).fetchall()
    cursor = found[-2][0] if len(found) > limit else until
    sessions = execute(f"SELECT name FROM sessions {between} ORDER BY change", (owner, after, cursor))
    return OwnerChanges([name for (name,) in sessions], store.new_notes(after, cursor), cursor)


def note_subjects(store: Store) -> list[tuple[str, str, str]]:
    """The kind, id and subject of each of the owner's notes."""
    return store.database.execute("SELECT kind, id, subject FROM notes WHERE owner = ?", (store.owner,)).fetchall()


def own_events(store: Store, session: str) -> list[tuple[int, int, int, str]]:
    """The id, ref number, text digest and kind of each of a session's own events, in order. No text is read."""
    sql = f"""SELECT e.id, e.ref, t.digest, e.kind FROM sessions s JOIN events e ON e.session = s.id
              JOIN texts t ON t.id = e.text WHERE s.owner = ? AND s.name = ? AND {OWN} ORDER BY e.part, e.id"""
    return store.database.execute(sql, (store.owner, session)).fetchall()


def remove(store: Store) -> None:
    """Delete the owner's rows, and what only they used. Row numbers may come again, so a new epoch begins.

    Until the caller sets the generation again, the store counts as another log's, and a crash has it made anew.
    """
    scope, owner = (store.scope.tenant, store.scope.user), store.owner
    with store.database.transaction() as db:
        for table in _OF_STREAMS:
            db.execute(
                f"DELETE FROM {table} WHERE stream IN (SELECT id FROM streams WHERE (tenant, user) = (?, ?))", scope
            )
        for table in _OF_SESSIONS:
            db.execute(f"DELETE FROM {table} WHERE session IN (SELECT id FROM sessions WHERE owner = ?)", (owner,))
        db.execute("DELETE FROM streams WHERE (tenant, user) = (?, ?)", scope)
        db.execute("DELETE FROM sessions WHERE owner = ?", (owner,))
        db.execute("DELETE FROM notes WHERE owner = ?", (owner,))
        db.execute("DELETE FROM owners WHERE id = ?", (owner,))
        db.execute("DELETE FROM texts WHERE id NOT IN (SELECT text FROM events UNION ALL SELECT text FROM spills)")
        db.execute("DELETE FROM folders WHERE id NOT IN (SELECT cwd FROM events WHERE cwd IS NOT NULL)")
        db.execute("DELETE FROM seen")
        db.execute("DELETE FROM removed")
        db.execute("DELETE FROM meta WHERE key = 'settled'")
        store.database.set("generation", "")
        store.database.set("epoch", os.urandom(8).hex())
    store.database.scrub()
