"""Finding the events that repeat others: inherited history and injected context."""

from sessionmem.model import StoredEvent
from sessionmem.store import rows
from sessionmem.store.event_filter import COPY
from sessionmem.store.reader import Store


def count_originals(store: Store) -> int:
    """The number of events, of all owners, that are not copies."""
    return int(store.database.execute(f"SELECT count(*) FROM events e WHERE NOT {COPY}").fetchone()[0])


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
