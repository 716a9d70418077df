"""The provenance index as a projection. The code that derives is loaded only when something has changed."""

from sessionmem.derive.corrections import NOTE_KIND
from sessionmem.derive.decisions.types import SettledDecision
from sessionmem.derive.entities import KINDS, Lifecycle
from sessionmem.derive.graph import Link
from sessionmem.derive.session import DerivedEpisode, Reading
from sessionmem.indexes.projection import OwnerProjection
from sessionmem.indexes.provenance import tables
from sessionmem.store import Store
from sessionmem.store.owners import OwnerChanges

_RULES = 1
"""Raise it when anything in `derive` gives other results, except for a kind of entity, which has its own version."""


class ProvenanceIndex(OwnerProjection):
    name = "provenance"
    version = 1 + tables.number(repr([_RULES, *((kind.name, kind.version) for kind in KINDS.values())])) % 2**30
    schema = tables.SCHEMA
    activity = "Deriving provenance"
    parts = {  # noqa: RUF012
        "temporal": ("readings", "episodes", "keys", "decisions", "concerns", "entities", "transitions"),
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
        for table, record in (("readings", Reading), ("episodes", DerivedEpisode), ("decisions", SettledDecision)):
            for (body,) in self.database.execute(f"SELECT body FROM {table} WHERE body IS NOT NULL"):
                tables.unpack(body, record)
        for table, plain in (("entities", Lifecycle), ("edges", Link)):
            for (body,) in self.database.execute(f"SELECT body FROM {table}"):
                tables.decoder(plain).decode(body)
        return []


def changed_sessions(store: Store, changes: OwnerChanges) -> list[str]:
    """The sessions that changed, and those that a new correction is about."""
    corrected = (store.event(note.subject.partition(".")[0]) for note in changes.notes if note.kind == NOTE_KIND)
    return list(dict.fromkeys([*changes.sessions, *(event.session for event in corrected if event)]))
