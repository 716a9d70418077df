"""The exact index: which events hold which words, in tantivy. It finds candidates; their texts are in the store.

The cursor commits just after tantivy does, so it is never ahead of the index, and applying a change twice is harmless.
"""

import shutil
from collections.abc import Generator
from typing import TYPE_CHECKING

from sessionmem.indexes.exact.damage import damaged_files, reported_as_damage
from sessionmem.indexes.projection import Projection
from sessionmem.store import Store
from sessionmem.store.inspection import event_count

if TYPE_CHECKING:
    from sessionmem.indexes.exact.reader import Reader


_FILES = "index"
_COMMIT_CHARACTERS = 40_000_000  # This also bounds the texts that wait in tantivy's queue.


class ExactIndex(Projection):
    """The words of every owner's events. An erasure drops it all, as tantivy keeps deleted documents until a merge.

    Its methods import tantivy when called, because `status` and the hooks do without it.
    """

    name = "exact"
    version = 5

    _reader: "tuple[object, Reader] | None" = None

    def steps(self, store: Store, after: int) -> Generator[int, None, None]:
        from sessionmem.indexes.exact.schema import open_index
        from sessionmem.indexes.exact.writer import Writer

        if not after:
            shutil.rmtree(self.folder / _FILES, ignore_errors=True)
            (self.folder / _FILES).mkdir(mode=0o700, exist_ok=True)
        (self.folder / _FILES / ".tantivy-writer.lock").unlink(missing_ok=True)  # A forked child may still hold it.
        with reported_as_damage():
            writer = Writer(open_index(self.folder / _FILES, create=not after), store)
            try:
                for changes in store.changes(after):
                    writer.apply(changes)
                    after = changes.cursor
                    if writer.uncommitted > _COMMIT_CHARACTERS:
                        writer.commit()
                        yield after
                writer.commit()
                yield after
            finally:
                writer.close()

    def verify(self, store: Store) -> list[str]:
        self._reader = None
        if not self.cursor(store):
            return []
        if problems := [f"The exact index's {name} is damaged." for name in damaged_files(self.folder / _FILES)]:
            return problems
        reader, expected = self.reader(store), event_count(store.database, copies=False)
        if reader and reader.events() != expected and not self.behind(store):
            return [f"The exact index holds {reader.events():,} events, not {expected:,}."]
        return []

    @reported_as_damage()
    def reader(self, store: Store) -> "Reader | None":
        """What is committed, or None if nothing is."""
        from sessionmem.indexes.exact.reader import Reader
        from sessionmem.indexes.exact.schema import open_searcher

        if not (cursor := self.cursor(store)):
            return None
        state, known = (self.database.get("epoch"), cursor), self._reader
        if known is None or known[0] != state:
            known = self._reader = (state, Reader(open_searcher(self.folder / _FILES)))
        return known[1]

    def close(self) -> None:
        self._reader = None
        super().close()
