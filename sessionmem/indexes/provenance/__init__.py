"""The temporal and graph indexes, as a projection. The code that derives is loaded only when something has changed."""

from functools import partial
from pathlib import Path
from zlib import crc32

import msgspec

from sessionmem import derive
from sessionmem.derive.records import DerivedEpisode, Reading, SettledDecision
from sessionmem.indexes.projection import OwnerProjection
from sessionmem.indexes.provenance import tables
from sessionmem.indexes.provenance.tables import StoredEpisodes, corrected_sessions
from sessionmem.indexes.semantic.vectors import VECTORS, VectorProjection
from sessionmem.store import OwnerChanges, Store

_RULES = 3
"""Raise it when anything in `derive` gives other results, except for a change to a kind of entity, which is noticed."""
_KINDS = sorted(Path(derive.__file__).with_name("entities").glob("kinds/*.py"))


class ProvenanceIndex(VectorProjection, OwnerProjection):
    name = "provenance"
    version = 1 + crc32(b"".join(map(Path.read_bytes, _KINDS)), _RULES) % 2**30
    schema = tables.SCHEMA + VECTORS
    rows = "decisions"
    activity = "Deriving provenance"
    parts = {  # noqa: RUF012
        "temporal": ("episodes", "keys", "decisions", "concerns", "entities", "transitions", "vectors"),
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

    def unembedded(self, store: Store) -> dict[int, list[str]]:
        sql = "SELECT key, episode, position FROM decisions WHERE owner = ? AND key NOT IN (SELECT key FROM vectors)"
        rows, stored = self.database.execute(sql, (store.owner,)), StoredEpisodes(self.database, store.owner)
        return {key: [found.decisions[nth].gist] for key, episode, nth in rows if (found := stored.get(episode))}

    def left_to_do(self, store: Store) -> int:
        """Missing vectors do not count, since `trace` makes the few that it needs."""
        return self.behind(store)

    def verify(self, store: Store) -> list[str]:
        from sessionmem.derive.entities import Lifecycle

        for table, column, decode in (
            ("episodes", "body", partial(tables.unpack, type=DerivedEpisode)),
            ("episodes", "reading", partial(tables.unpack, type=Reading)),
            ("decisions", "body", partial(tables.unpack, type=SettledDecision)),
            ("entities", "body", partial(msgspec.msgpack.decode, type=Lifecycle)),
            ("edges", "body", tables.unpack_link),
        ):
            for (body,) in self.database.execute(f"SELECT {column} FROM {table} WHERE {column} IS NOT NULL"):
                decode(body)
        return super().verify(store)


def changed_sessions(store: Store, changes: OwnerChanges) -> list[str]:
    """The sessions that changed, and those that a new correction is about."""
    return list(dict.fromkeys([*changes.sessions, *corrected_sessions(store, changes.notes)]))
