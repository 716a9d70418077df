"""The one loop that keeps derived data in step with the event store.

A projection is a SQLite file in a folder of its own. Each step commits its rows together with a cursor into the
store, so catching up, resuming and rebuilding are the same loop, and staleness is a subtraction. Locking and recovery
from damage are in `pipeline.runner`.
"""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Generator, Mapping
from contextlib import closing
from pathlib import Path
from typing import ClassVar

from sessionmem.config import Config
from sessionmem.errors import ArchiveDamagedError
from sessionmem.progress import Progress, quiet
from sessionmem.store import Database, OwnerChanges, Store

_SCHEMA = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE cursors (owner INTEGER PRIMARY KEY, cursor INT NOT NULL);
"""


class IndexDamagedError(ArchiveDamagedError):
    """A projection met data of its own that makes no sense. The runner checks it, and makes it anew."""


class Projection(ABC):
    """Derived data that follows the store's events. A subclass gives the class variables and `steps`.

    It starts again from nothing when its `version` or the store's epoch changes. Making one touches no file.
    """

    name: ClassVar[str]
    version: ClassVar[int]
    schema: ClassVar[str] = ""
    file: ClassVar[str] = "rows.db"
    kept: ClassVar[tuple[str, ...]] = ()
    """The tables and the keys of `meta` that outlast starting again."""
    activity: ClassVar[str] = "Indexing"
    """What a progress bar calls catching up."""
    parts: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """The tables of each part, if `status` is to show several rows for this projection."""
    follows: ClassVar["type[Projection] | None"] = None
    """Another projection that this one reads, as `source`. It is caught up first, and the two start again together."""

    def __init__(self, folder: Path, config: Callable[[], Config], source: "Projection | None" = None) -> None:
        self.folder, self.config, self.source = folder, config, source
        self.database = Database(folder / self.file, _SCHEMA + self.schema, self.version, self.kept)

    # What a subclass supplies

    @abstractmethod
    def steps(self, store: Store, after: int) -> Generator[int, None, None]:
        """Apply the changes after a cursor, and yield each cursor reached. What precedes a yield commits with it."""

    def verify(self, store: Store) -> list[str]:
        """Damage in any owner's rows that SQLite cannot see, such as a blob that does not decode. Raising counts."""
        return []

    def clear(self, store: Store) -> None:
        """Remove the cursors, and the rows that cannot be trusted in a new epoch. By default that is all of them."""
        self.database.clear()

    def embed_ahead(self, store: Store, progress: Progress) -> None:
        """Work with the model that an ingest does after catching up, and that a query must not wait for."""
        return

    def left_to_do(self, store: Store) -> int:
        """What `status` shows: the changes to apply, and what `embed_ahead` would do."""
        return self.behind(store)

    def head(self, store: Store) -> int:
        """The cursor at which nothing is left to do."""
        return store.cursor

    def owner(self, store: Store) -> int:
        """Whose cursor a call with this store uses. 0 is one cursor for all."""
        return 0

    # The loop

    def cursor(self, store: Store) -> int:
        """How far the rows go. At 0 they must not be read: there are none, or they are of another epoch."""
        if not self._is_of_epoch(store):
            return 0
        return self.database.number("SELECT cursor FROM cursors WHERE owner = ?", self.owner(store))

    def behind(self, store: Store) -> int:
        """How many changes are left to apply. It takes constant time, since every query asks."""
        return abs(self.head(store) - self.cursor(store))

    def catch_up(self, store: Store, progress: Progress = quiet) -> None:
        """Apply what is new. A kill loses only the current step. It stops if the store is made anew meanwhile."""
        if not self._is_of_epoch(store) or self.cursor(store) > self.head(store):
            self.start_again(store)
        first, owner = self.cursor(store), self.owner(store)
        with closing(self.steps(store, first)) as steps:
            while True:
                with self.database.transaction() as connection:
                    cursor = next(steps, None)
                    if cursor is None or not self._is_of_epoch(store):
                        connection.rollback()  # After an erasure, these rows may hold what it removed.
                        return
                    connection.execute("INSERT OR REPLACE INTO cursors VALUES (?, ?)", (owner, cursor))
                progress(self.activity, cursor - first, max(self.head(store), cursor) - first)

    def start_again(self, store: Store) -> None:
        """Remove the rows and every other file in the folder, and begin the store's epoch."""
        remove_others(self.folder, {self.file + suffix for suffix in ("", "-wal", "-shm", ".lock")})
        self.clear(store)
        self.database.set("follows", self._epoch(store))

    def erase(self, store: Store) -> None:
        """Leave no byte of the records that the store, which was just made anew, does not hold."""
        self.start_again(store)

    def check(self, store: Store) -> list[str]:
        """What is damaged, if anything."""
        return (self.database.check() or self.verify(store)) if self.database.exists() else []

    def close(self) -> None:
        self.database.close()

    def _epoch(self, store: Store) -> str:
        return f"{store.epoch} {self.source.database.get('epoch')}" if self.source else store.epoch

    def _is_of_epoch(self, store: Store) -> bool:
        return self.database.exists() and self.database.get("follows") == self._epoch(store)


class OwnerProjection(Projection):
    """A projection of whole sessions and notes, caught up for one tenant and user at a time.

    A subclass gives `apply`, and keeps owners apart by `store.owner`.
    """

    batch: ClassVar[int] = 8
    """How many sessions and notes commit together."""

    @abstractmethod
    def apply(self, store: Store, changes: OwnerChanges) -> None:
        """Replace the rows of the sessions that changed, and add those of the new notes. The store stands still."""

    def finish(self, store: Store) -> None:
        """Work that spans sessions. It commits with the last batch, so a fresh projection has had it done."""
        return

    def covers(self, store: Store, session: str) -> bool:
        """Whether the rows show the session as it is, for a reader that does not catch up."""
        return 0 < store.session_change(session) <= self.cursor(store)

    def head(self, store: Store) -> int:
        return store.latest_change()

    def owner(self, store: Store) -> int:
        return store.owner

    def steps(self, store: Store, after: int) -> Generator[int, None, None]:
        last = False
        while not last:
            with store.database.snapshot():
                until = self.source.cursor(store) if self.source else self.head(store)
                if after >= until:
                    return
                changes = store.owner_changes(after, until, self.batch)
                self.apply(store, changes)
                after, last = changes.cursor, changes.cursor == until
                if last:
                    self.finish(store)
            yield after


def remove_others(folder: Path, names: Container[str]) -> None:
    """Delete everything in a folder that has none of these names."""
    for path in folder.glob("*"):
        if path.name not in names:
            shutil.rmtree(path, ignore_errors=True)  # A thread of tantivy may make its lock file meanwhile.
            if os.path.lexists(path):
                (shutil.rmtree if path.is_dir() and not path.is_symlink() else Path.unlink)(path)
