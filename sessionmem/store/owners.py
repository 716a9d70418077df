"""The one question that looks across tenants and users. It gives back nothing that the asker does not hold."""

from collections.abc import Collection

from sessionmem.store.database import LISTED, listed
from sessionmem.store.reader import Store


def said_by_others(store: Store, sessions: Collection[str], digests: Collection[int]) -> set[int]:
    """Those of the texts that another user has in a conversation with one of these ids."""
    sql = f"""SELECT digest FROM texts t WHERE digest {LISTED} AND EXISTS (
                SELECT 1 FROM events e CROSS JOIN sessions s ON s.id = e.session CROSS JOIN owners o ON o.id = s.owner
                WHERE e.text = t.id AND s.name {LISTED} AND o.id != ? AND o.user != '')"""
    return {digest for (digest,) in store.database.execute(sql, (listed(digests), listed(sessions), store.owner))}
