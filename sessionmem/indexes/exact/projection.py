"""The exact index on disk: `state.json`, and the folder of tantivy files that it names.

`state.json` is replaced after each of tantivy's commits, so its cursor is never ahead of the index. Starting again
makes a new folder, which is how a reader in another process notices.
"""

import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import msgspec

from sessionmem.errors import ArchiveDamagedError
from sessionmem.indexes.exact.damage import damaged_files, reported_as_damage
from sessionmem.progress import Progress
from sessionmem.store import Store
from sessionmem.store.event_filter import COPY

if TYPE_CHECKING:
    from sessionmem.indexes.exact.reader import Reader

_VERSION = 3
_COMMIT_CHARACTERS = 40_000_000  # This also bounds the texts that wait in tantivy's queue.


class _State(msgspec.Struct, frozen=True):
    version: int
    epoch: str
    folder: str
    cursor: int


class ExactIndex:
    """A `Projection` over every owner's events."""

    name: ClassVar[str] = "exact"

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._state_file = folder / "state.json"
        self._open: tuple[_State, Reader] | None = None

    def behind(self, store: Store) -> int:
        state = self._state(store)
        return store.cursor - state.cursor if state else store.cursor

    def catch_up(self, store: Store, progress: Progress) -> None:
        if state := self._state(store):
            try:
                return self._follow(store, state, progress)
            except ArchiveDamagedError:
                pass
        return self._follow(store, self._start_again(store), progress)

    def erase(self, store: Store) -> None:
        """Drop it all, since tantivy keeps deleted documents until it happens to merge them."""
        self._start_again(store)

    def check(self, store: Store) -> list[str]:
        state = self._state(store)
        if state is None:
            return []
        try:
            with reported_as_damage():
                problems = [
                    f"The exact index's {name} is damaged." for name in damaged_files(self._folder / state.folder)
                ]
                reader = None if problems else self.reader(store)
                expected = store.database.execute(f"SELECT count(*) FROM events e WHERE NOT {COPY}").fetchone()[0]
                if reader and reader.events() != expected and state.cursor == store.cursor:
                    problems.append(f"The exact index holds {reader.events():,} events, not {expected:,}.")
        except (ArchiveDamagedError, OSError, ValueError, KeyError, TypeError) as error:
            return [f"The exact index cannot be read ({error.__cause__ or error})."]
        return problems

    @reported_as_damage()
    def reader(self, store: Store) -> "Reader | None":
        """What is committed, or None if nothing is. On `ArchiveDamagedError` from either, `discard` it."""
        from sessionmem.indexes.exact.reader import Reader
        from sessionmem.indexes.exact.schema import open_index

        state, known = self._state(store), self._open
        if state is None:
            return None
        if known is None or known[0] != state:
            known = self._open = (state, Reader(open_index(self._folder / state.folder).searcher()))
        return known[1]

    def discard(self) -> None:
        """Have the next `catch_up` start again."""
        self._open = None
        self._state_file.unlink(missing_ok=True)

    def close(self) -> None:
        self._open = None

    def _state(self, store: Store) -> _State | None:
        try:
            state = msgspec.json.decode(self._state_file.read_bytes(), type=_State)
        except (FileNotFoundError, ValueError):
            return None
        is_ours = (state.version, state.epoch) == (_VERSION, store.epoch) and state.cursor <= store.cursor
        return state if is_ours and (self._folder / state.folder / "meta.json").exists() else None

    def _save(self, state: _State) -> None:
        draft = self._state_file.with_suffix(".new")
        draft.write_bytes(msgspec.json.encode(state))
        draft.replace(self._state_file)

    def _start_again(self, store: Store) -> _State:
        from sessionmem.indexes.exact.schema import open_index

        self.discard()
        for old in self._folder.glob("index-*"):
            shutil.rmtree(old)
        state = _State(_VERSION, store.epoch, f"index-{os.urandom(4).hex()}", 0)
        (self._folder / state.folder).mkdir(mode=0o700, parents=True)
        with reported_as_damage():
            open_index(self._folder / state.folder, create=True)
        self._save(state)
        return state

    def _follow(self, store: Store, state: _State, progress: Progress) -> None:
        from sessionmem.indexes.exact.schema import open_index
        from sessionmem.indexes.exact.writer import Writer

        first = cursor = state.cursor
        if first == store.cursor:
            return
        with reported_as_damage():
            writer = Writer(open_index(self._folder / state.folder), store)
            try:
                for changes in store.changes(first):
                    writer.apply(changes)
                    cursor = changes.cursor
                    progress("Indexing", cursor - first, store.cursor - first)
                    if writer.uncommitted > _COMMIT_CHARACTERS:
                        writer.commit()
                        self._save(msgspec.structs.replace(state, cursor=cursor))
                writer.commit()
                self._save(msgspec.structs.replace(state, cursor=cursor))
            finally:
                writer.close()
