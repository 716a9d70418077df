"""The provenance index as a projection. The code that derives is loaded only when something has changed."""

import msgspec

from sessionmem.derive.decisions.types import SettledDecision
from sessionmem.derive.entities import KINDS, Lifecycle
from sessionmem.derive.session import DerivedEpisode, Reading
from sessionmem.indexes.projection import OwnerProjection
from sessionmem.indexes.provenance import tables
from sessionmem.indexes.provenance.episodes import corrected_sessions
from sessionmem.store import Store
from sessionmem.store.owners import OwnerChanges

_RULES = 2
"""Raise it when anything in `derive` gives other results, except for a kind of entity, which has its own version."""


class ProvenanceIndex(OwnerProjection):
    name = "provenance"
    version = 1 + tables.number(repr([_RULES, *((kind.name, kind.version) for kind in KINDS.values())])) % 2**30
    schema = tables.SCHEMA
    activity = "Deriving provenance"
    parts = {  # noqa: RUF012
        "temporal": ("episodes", "keys", "decisions", "concerns", "entities", "transitions"),
        "graph": ("edges",),
    }

    def apply(self, store: Store, changes: OwnerChanges) -> None:
        from sessionmem.indexes.provenance.writer import Writer

        writer = Writer(self.database, store)
        for session in changed_sessions(store, changes):
            writer.derive(session)

    def finish(self, store: Store) -> None:
        from sessionmem.indexes.provenance.writer import Writer

        Writer(self.database, store).settle()

    def verify(self, store: Store) -> list[str]:
        execute = self.database.execute
        packed = (
            ("episodes", "body", DerivedEpisode),
            ("episodes", "reading", Reading),
            ("decisions", "body", SettledDecision),
        )
        for table, column, record in packed:
            for (body,) in execute(f"SELECT {column} FROM {table} WHERE {column} IS NOT NULL"):
                tables.unpack(body, record)
        for (body,) in execute("SELECT body FROM entities"):
            msgspec.msgpack.decode(body, type=Lifecycle)
        for (body,) in execute("SELECT body FROM edges"):
            tables.unpack_link(body)
        return []


def changed_sessions(store: Store, changes: OwnerChanges) -> list[str]:
    """The sessions that changed, and those that a new correction is about."""
    return list(dict.fromkeys([*changes.sessions, *corrected_sessions(store, changes.notes)]))
