"""The temporal and graph indexes, as a projection. The code that derives is loaded only when something has changed."""

from functools import partial
from pathlib import Path
from zlib import crc32

import msgspec

from sessionmem import derive
from sessionmem.derive.annotations import NOTE_KIND as ANNOTATION
from sessionmem.derive.reader import Stretch
from sessionmem.derive.records import DerivedEpisode, Reading, SettledDecision
from sessionmem.indexes.projection import OwnerProjection
from sessionmem.indexes.provenance import outcomes, tables
from sessionmem.indexes.provenance.tables import corrected_sessions
from sessionmem.store import OwnerChanges, Store

_RULES = 19
"""Raise it when anything in `derive` gives other results. New weights and kinds of entity are noticed without it."""
_DERIVE = Path(derive.__file__).parent
_NOTICED = sorted([*_DERIVE.glob("entities/kinds/*.py"), *_DERIVE.glob("reader/weights.npz")])


class ProvenanceIndex(OwnerProjection):
    name = "provenance"
    version = 1 + crc32(b"".join(map(Path.read_bytes, _NOTICED)), _RULES) % 2**30
    schema = tables.SCHEMA
    activity = "Deriving provenance"
    parts = {  # noqa: RUF012
        "temporal": (
            *("episodes", "keys", "decisions", "concerns", "entities", "transitions"),
            *("stretches", "outcomes", "titles", "ideas", "settled_ideas"),
        ),
        "graph": ("edges", "shared", "asked"),
    }

    def apply(self, store: Store, changes: OwnerChanges) -> None:
        from sessionmem.indexes.provenance.writer import Writer, one_core

        writer = Writer(self.database, store)
        with one_core():
            for session in changed_sessions(store, changes):
                writer.derive(session)

    def finish(self, store: Store) -> None:
        from sessionmem.indexes.provenance.writer import Writer, one_core

        with one_core():
            Writer(self.database, store).settle()

    def verify(self, store: Store) -> list[str]:
        from sessionmem.derive.entities import Lifecycle
        from sessionmem.derive.ideas import Deed, Mention

        for table, column, decode in (
            ("episodes", "body", partial(tables.unpack, type=DerivedEpisode)),
            ("episodes", "reading", partial(tables.unpack, type=Reading)),
            ("stretches", "body", partial(tables.unpack, type=Stretch)),
            ("decisions", "body", partial(tables.unpack, type=SettledDecision)),
            ("entities", "body", partial(msgspec.msgpack.decode, type=Lifecycle)),
            ("ideas", "mentions", partial(tables.unpack, type=list[Mention])),
            ("ideas", "deeds", partial(tables.unpack, type=list[Deed])),
            ("outcomes", "body", outcomes.decode),
            ("edges", "body", tables.unpack_link),
        ):
            for (body,) in self.database.execute(f"SELECT {column} FROM {table} WHERE {column} IS NOT NULL"):
                decode(body)
        return super().verify(store)


def changed_sessions(store: Store, changes: OwnerChanges) -> list[str]:
    """The sessions that changed or that a new note is about, and after them those that sent them as subagents.

    A sender waits for the last of its subagents that have changed, or it would be derived again with every batch.
    """
    annotated = (note.subject for note in changes.notes if note.kind == ANNOTATION and store.session(note.subject))
    depths: dict[str, int] = {}
    changed = dict.fromkeys([*changes.sessions, *corrected_sessions(store, changes.notes), *annotated])
    for name in changed:
        line, session = [name], store.session(name)
        while session and session.relation == "subagent" and session.parent and session.parent not in line:
            session = store.session(session.parent)
            line += [session.id] if session else []
        depths |= {own: depth for depth, own in enumerate(reversed(line))}
    due = (name for name in depths if name in changed or not store.has_later_subagent(name, changes.cursor))
    return sorted(due, key=lambda name: -depths[name])
