"""One archive folder, seen from one scope: its store, its projections and the way to its log."""

import copy
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import msgspec

from sessionmem import config
from sessionmem.errors import ArchiveBusyError, ArchiveDamagedError, NotFoundError
from sessionmem.indexes import projection as base
from sessionmem.indexes.protocol import Projection
from sessionmem.log import open_log
from sessionmem.log.head import FORMAT, LOG_FILE, read_head
from sessionmem.model import Note, Origin, Scope, StoredEvent
from sessionmem.pipeline.locks import lock
from sessionmem.progress import Progress, quiet
from sessionmem.store import Database, Store, schema
from sessionmem.store.database import is_damage

if TYPE_CHECKING:
    from sessionmem.log.database import Log

P = TypeVar("P", bound=Projection)


class Workspace:
    """Safe to share between threads. It holds no lock and keeps the log closed between calls."""

    def __init__(self, path: str | os.PathLike[str] | None = None, scope: Scope | None = None) -> None:
        self.root = config.archive_folder(path)
        self.scope = scope or Scope()
        self.store = Store(
            Database(self.root / "derived" / "events" / "events.db", schema.SCHEMA, schema.VERSION), self.scope
        )
        self._projections: dict[type[Projection], Projection] = {}
        self._local = threading.local()

    @property
    def exists(self) -> bool:
        return (self.root / LOG_FILE).is_file()

    @cached_property
    def config(self) -> config.Config:
        return config.load(self.root)

    @property
    def stale(self) -> bool:
        """Whether something was busy, and so not caught up, since this thread's last `refresh`."""
        return bool(getattr(self._local, "stale", False))

    def scoped(self, scope: Scope) -> Self:
        """The same archive and connections, seen from another scope."""
        other = copy.copy(self)
        other.scope, other.store = scope, Store(self.store.database, scope)
        return other

    def close(self) -> None:
        for projection in self._projections.values():
            projection.close()
        self._projections.clear()
        self.store.database.close()

    # Reading

    def require(self) -> None:
        """Raise unless there is an archive here, of a format that this release reads."""
        if (head := read_head(self.root)) and head.seq and not self.exists:
            raise ArchiveDamagedError(f"{self.root / LOG_FILE} is missing. Put it back from a backup.")
        if not self.exists:
            raise NotFoundError(f"There is no archive in {self.root} yet. Run `sessionmem ingest` to make one.")

    def behind(self) -> bool:
        """Whether the store may lack something that the log holds."""
        head, get = read_head(self.root), self.store.database.get
        if head is None or head.format != FORMAT:
            return True
        try:
            return bool(get("seq", 0) != head.seq or get("settled") != head.settled)
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
            self.discard(None)
            return True

    def refresh(self, *, wait: bool = False, progress: Progress = quiet) -> None:
        """Catch the store up with the log. Unless `wait` is set, a busy archive is left as it is and marked stale."""
        self._local.stale = False
        self.require()
        if self.behind():
            from sessionmem.pipeline.writing import writing

            try:
                with writing(self, None if wait else 0, progress):
                    pass
            except ArchiveBusyError:
                self._local.stale = True

    def projection(self, cls: type[P]) -> P:
        if cls not in self._projections:
            folder = self.root / "derived" / cls.name
            if issubclass(cls, base.Projection):
                source = self.projection(cls.follows) if cls.follows else None
                self._projections.setdefault(cls, cls(folder, lambda: self.config, source))
            else:
                self._projections.setdefault(cls, cast(Any, cls)(folder))
        return cast(P, self._projections[cls])

    def follow(self, cls: type[P], progress: Progress = quiet, *, wait: bool = False) -> P:
        """The projection, caught up with the store. Unless `wait` is set, a busy one is left and marked stale."""
        try:
            self._follow(cls, progress, wait)
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
            self.discard(cls)
            self._follow(cls, progress, wait)
        return self.projection(cls)

    def _follow(self, cls: type[Projection], progress: Progress, wait: bool) -> None:
        projection = self.projection(cls)
        if source := getattr(cls, "follows", None):
            self.follow(source, progress, wait=wait)
        if projection.behind(self.store):
            try:
                with lock(self.root, cls.name, None if wait else 0):
                    projection.catch_up(self.store, progress)
            except ArchiveBusyError:
                self._local.stale = True

    def discard(self, cls: type[Projection] | None) -> None:
        """Delete a damaged projection, or with None the store, so that it is made anew."""
        import shutil

        if cls is None:
            self.store.database.close()
        elif projection := self._projections.pop(cls, None):
            projection.close()
        shutil.rmtree(self.root / "derived" / (cls.name if cls else "events"), ignore_errors=True)

    @contextmanager
    def reading(self) -> Iterator["Log"]:
        """The log, open for reading. Writers wait meanwhile."""
        with lock(self.root, "write"), open_log(self.root / LOG_FILE, read_only=True) as log:
            yield log

    def raw(self, event: StoredEvent) -> list[bytes]:
        """The event's original records, unmasked."""
        from sessionmem.pipeline.raw import records_of

        return records_of(self, [event])

    def records(self, origin: Origin, *, agent: str = "") -> list[bytes]:
        """The lines that `append` has added to a stream, unmasked and without those that were erased."""
        from sessionmem.pipeline.raw import lines_of

        return lines_of(self, Scope(self.scope.tenant, self.scope.user, agent), origin)

    # Writing

    def append(
        self, origin: Origin, records: Sequence[bytes], *, agent: str = "", timeout: float | None = None
    ) -> None:
        """Add JSON lines to a stream of this scope, creating the archive if need be. They are durable on return."""
        self.append_many([(Scope(self.scope.tenant, self.scope.user, agent), origin, records)], timeout=timeout)

    def append_many(
        self, additions: Iterable[tuple[Scope, Origin, Sequence[bytes]]], *, timeout: float | None = None
    ) -> None:
        """Add lines to several streams in one commit."""
        from sessionmem.pipeline.writing import writing

        with writing(self, timeout) as current:
            current.append(current.continuations(additions))

    def note(
        self, kind: str, subject: str, body: object, *, author: str = "", agent: str = "", id: str | None = None
    ) -> Note:
        """Put a note into the log. `body` is a dict or a Struct. Of notes with one kind and `id`, the first counts."""
        return self.notes([(kind, subject, body, id)], author=author, agent=agent)[0]

    def notes(
        self,
        notes: Iterable[tuple[str, str, object, str | None]],
        *,
        author: str = "",
        agent: str = "",
    ) -> list[Note]:
        """Put several notes, each a kind, subject, body and id or None, into the log in one commit."""
        from sessionmem.pipeline.writing import NOTES_ORIGIN, new_note

        scope = Scope(self.scope.tenant, self.scope.user, agent)
        made = [new_note(scope, kind, subject, body, author, name) for kind, subject, body, name in notes]
        self.append(NOTES_ORIGIN, [msgspec.json.encode(note) for note in made], agent=agent)
        return made
