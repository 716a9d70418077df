"""Running an archive's derived data: its locks, catching it up, erasing it, and making it anew when damaged."""

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar, cast

import msgspec
import zstandard
from msgspec.structs import replace

from sessionmem import config, forks
from sessionmem.errors import ArchiveBusyError, ArchiveDamagedError, LogDamagedError, SessionmemError, is_unwritable
from sessionmem.indexes.projection import IndexDamagedError, Projection, remove_others
from sessionmem.log import open_log
from sessionmem.log.head import FORMAT, LOG_FILE, Head, read_head, remove_drafts, write_head
from sessionmem.model import Scope
from sessionmem.progress import Progress, quiet
from sessionmem.store import Database, Store, inspection, schema

if TYPE_CHECKING:
    from tempfile import TemporaryDirectory

    from sessionmem.log.database import Log
    from sessionmem.log.salvage import Salvage

P = TypeVar("P", bound=Projection)
T = TypeVar("T")

EVENTS = "events"
"""The name of the event store among the derived data."""

DAMAGED = "damaged"
"""A file of this name says that the log was found damaged, so that the next ingest heals it."""

_REPAIR_WAIT_SECONDS = 1
_SIGNS_OF_DAMAGE = (sqlite3.DatabaseError, zstandard.ZstdError, msgspec.DecodeError, IndexDamagedError)
_NOT_DAMAGE = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL, sqlite3.SQLITE_READONLY)
When = Literal["always", "embed", "demand"]
"""Who keeps a projection fresh: every ingest, an ingest that embeds, or only its own queries."""

PROJECTIONS: list[tuple[str, When]] = [
    ("sessionmem.indexes.exact.ExactIndex", "always"),
    ("sessionmem.indexes.provenance.ProvenanceIndex", "embed"),
    ("sessionmem.indexes.semantic.SemanticIndex", "embed"),
    ("sessionmem.indexes.experience.ExperienceIndex", "embed"),
    ("sessionmem.indexes.memory.MemoryIndex", "demand"),
]
"""They are named here so that none is imported before it is needed. One comes after that which it follows."""


@contextmanager
def lock(root: Path, name: str, timeout: float | None = None, *, to_read: bool = False) -> Iterator[None]:
    """Hold one of the archive's locks against other processes and threads. The system releases it if its holder dies.

    Waits for `timeout` seconds, or for as long as it takes. Not re-entrant. One that is only wanted `to_read` is done
    without where the disk cannot be written.
    """
    from filelock import FileLock, Timeout

    held = FileLock(root / "locks" / name)
    try:
        (root / "locks").mkdir(mode=0o700, exist_ok=True)
        held.acquire(timeout=-1 if timeout is None else timeout, poll_interval=0.005)
    except Timeout:
        raise ArchiveBusyError(f"Another process is writing to {root}. Try again when it has finished.") from None
    except OSError as error:
        if not (to_read and is_unwritable(error)):
            raise
    try:
        with forks.call():
            yield
    finally:
        held.release()


class Runner:
    """The event store, which follows the log, and the projections, which follow the event store.

    A `timeout` is how many seconds to wait for a lock before raising `ArchiveBusyError`. None waits without end.
    """

    def __init__(self, root: Path) -> None:
        self.root, self.folder = root, root / "derived"
        path = self.folder / EVENTS / "events.db"
        self.database = Database(path, schema.SCHEMA, schema.VERSION, fence=partial(_fence, root))
        self.database.page_bytes = 8192  # Packed texts fill such pages better.
        self._store = Store(self.database, Scope())
        self._open: dict[type[Projection], Projection] = {}
        self._salvage: Salvage | None = None
        self._aside: set[str] = set()
        self._scratch: TemporaryDirectory[str] | None = None

    def close(self) -> None:
        self._move(set())

    # The log

    @contextmanager
    def salvage(self) -> Iterator["Salvage"]:
        """The log, open for reading past damage, for a caller that holds the write lock."""
        from sessionmem.log.salvage import Salvage

        log = self._salvage
        if not (log and log.is_worth_keeping):
            remembered = partial(self.if_sound, partial(inspection.entries, self.database))
            log = Salvage(self.root / LOG_FILE, self._derived(), remembered)
        try:
            with log:
                yield log
        finally:
            self._salvage = log if log.faults else None
            if log.faults:
                self.note_damage()

    def note_damage(self) -> None:
        with suppress(OSError):
            (self.root / DAMAGED).touch()

    def _derived(self) -> Head | None:
        """Which log the store is of, and how far it has got."""
        get = self.database.get
        found = self.if_sound(lambda: [Head(FORMAT, get("generation", ""), int(get("seq", 0)))], checked=False)
        return found[0] if found else None

    def if_sound(self, read: Callable[[], list[T]], *, checked: bool = True) -> list[T]:
        """What is read from the store, or nothing if that is missing or damaged."""
        with suppress(Exception):
            if self.database.exists() and not (checked and self.database.check()):
                return read()
        return []

    # The event store

    def behind(self) -> int:
        """How many log entries the store lacks. It is at least 1 if the store is not known to be whole."""
        head, get = read_head(self.root), self.database.get
        if head is None or (head.format != FORMAT and EVENTS not in self._aside) or not self.database.exists():
            return max(head.seq, 1) if head else 1
        return int(abs(head.seq - get("seq", 0)) or get("settled") != head.settled)

    def is_settled(self) -> bool:
        """Whether the store can be read and is of this log, although it may lack the latest entries."""
        head = read_head(self.root)
        return bool(head and self.if_sound(lambda: [self.database.get("settled")], checked=False) == [head.settled])

    def catch_up(self, timeout: float | None, progress: Progress = quiet, *, anew: bool = False) -> None:
        """Bring the store to the log's end, past any damage. With `anew`, replay the whole log."""
        aside = EVENTS in self._aside
        with self._lock(EVENTS, timeout), lock(self.root, "write", timeout, to_read=True) if aside else nullcontext():
            with self.salvage() as log:
                if log.format == FORMAT or aside or log.faults or (self.root / DAMAGED).exists():
                    return self._catch_up(log, progress, anew=anew, whole=not log.faults)
            try:
                with open_log(self.root / LOG_FILE):  # That migrates it.
                    pass
            except LogDamagedError:
                self.note_damage()
            with self.salvage() as log:
                return self._catch_up(log, progress, anew=anew, whole=not log.faults)

    def catch_up_with(self, log: "Log", progress: Progress = quiet) -> None:
        """The same, for a caller that holds the write lock and is going to write. Damage raises."""
        if self._aside:
            self._move(set())
        if (derived := self._derived()) and derived.generation == log.generation and derived.seq > log.head.seq:
            raise LogDamagedError(log.path, "it ends earlier than it did")
        self._catch_up(log, progress, anew=False, whole=True)

    def _catch_up(self, log: "Log | Salvage", progress: Progress, *, anew: bool, whole: bool) -> None:
        """A store that was made anew is `settled` only once the projections are erased, so a crash cannot skip that."""
        from sessionmem.pipeline import projector, tombstones  # They load the importers, which a query does not need.

        def work() -> None:
            head, noted, at_home = replace(log.head, format=FORMAT), read_head(self.root), EVENTS not in self._aside
            if noted != head and at_home and (whole or noted is None):  # It may be all that tells of a lost end.
                remove_drafts(self.root)
                write_head(self.root, head)
            projector.catch_up(self.database, log, progress, anew=anew or not self.database.exists())
            if self.database.get("settled") != head.settled:
                if at_home:
                    tombstones.keep_copy(self.root, self.database)
                    self._erase_projections()
                self.database.set("settled", head.settled)

        self.recovering(work, has_write_lock=True)

    def group_projects(self, timeout: float | None) -> None:
        """Give each session its project, if the store's news or the aliases in config.toml can have changed any."""
        aliases = config.load(self.root).projects

        def work() -> None:
            if self.database.get(schema.GROUPED, "{}") != (stamp := msgspec.json.encode(aliases).decode()):
                from sessionmem.store.grouping import regroup

                with self._lock(EVENTS, timeout), self.database.transaction():
                    regroup(self.database, aliases)
                    self.database.set(schema.GROUPED, stamp)

        self.recovering(work)

    # Where the archive cannot be written

    def set_aside(self, name: str) -> bool:
        """Derive the store or a projection in a temporary folder until `close`. False if that is so already."""
        if self._home(name) != self.root:
            return False
        self._move(self._aside | {name})
        return True

    def first_empty(self, cls: type[Projection], store: Store) -> str | None:
        """The name of the projection, or of one that it follows, which has nothing that can be read."""
        if cls.follows and (name := self.first_empty(cls.follows, store)):
            return name
        with suppress(OSError):
            if self.projection(cls).cursor(store):
                return None
        return cls.name

    def _move(self, aside: set[str]) -> None:
        for projection in self._open.values():
            projection.close()
        self.database.close()
        if aside != self._aside:
            from tempfile import TemporaryDirectory

            if self._scratch and not aside:
                self._scratch.cleanup()
            self._scratch = (self._scratch or TemporaryDirectory(prefix="sessionmem-")) if aside else None
            self._aside, self._open = aside, {}
            self.database.path = self._folder(EVENTS) / self.database.path.name

    def _home(self, name: str) -> Path:
        return Path(self._scratch.name) if self._scratch and self._aside & {name, EVENTS} else self.root

    def _folder(self, name: str) -> Path:
        return self._home(name) / self.folder.name / name

    def _lock(self, name: str, timeout: float | None, *, to_read: bool = False) -> AbstractContextManager[None]:
        return lock(self._home(name), "write" if name == EVENTS else name, timeout, to_read=to_read)

    # The projections

    def projection(self, cls: type[P]) -> P:
        if cls not in self._open:
            source = self.projection(cls.follows) if cls.follows else None
            self._open.setdefault(cls, cls(self._folder(cls.name), partial(config.load, self.root), source))
        return cast(P, self._open[cls])

    def present(self) -> list[type[Projection]]:
        """The projections that have data in this archive. For a new one, none is even imported."""
        folders = {folder.name for folder in self.folder.glob("*")} - {EVENTS}
        return [cls for cls in registered() if cls.name in folders] if folders else []

    def follow(self, cls: type[Projection], store: Store, timeout: float | None, progress: Progress) -> bool:
        """Catch a projection up, after the one that it follows. Returns false while the store is being made anew."""

        def work() -> bool:
            projection = self.projection(cls)
            if cls.follows and not self.follow(cls.follows, store, timeout, progress):
                return False
            if projection.behind(store):
                with self._lock(cls.name, timeout):
                    if self.database.get("settled") is None:
                        return False
                    projection.catch_up(store, progress)
            return True

        return self.recovering(work)

    def _erase_projections(self) -> None:
        """What no projection owns was left by another release, and may hold erased text too."""
        present = self.present()
        for cls in present:
            with self._lock(cls.name, None):
                self.projection(cls).erase(self._store)
        remove_others(self.folder, {EVENTS, *(cls.name for cls in present)})

    # Damage

    def recovering(self, work: Callable[[], T], *, has_write_lock: bool = False) -> T:
        """Run `work`. If it meets damaged derived data, repair that and run it once more.

        Damage can raise anything, so every error that was not raised on purpose has the derived data checked.
        """
        try:
            return work()
        except Exception as error:
            if isinstance(error, SessionmemError | OSError | MemoryError) and not is_damage(error):
                raise
            if not (
                self.repair(list(self._open), _REPAIR_WAIT_SECONDS, has_write_lock=has_write_lock) or is_damage(error)
            ):
                raise
        try:
            return work()
        except _SIGNS_OF_DAMAGE as error:
            if not is_damage(error):
                raise
            message = f"The derived data in {self.folder} cannot be read ({error}). Run `sessionmem rebuild`."
            raise ArchiveDamagedError(message) from error

    def repair(
        self,
        classes: Iterable[type[Projection]],
        timeout: float | None,
        progress: Progress = quiet,
        *,
        has_write_lock: bool = False,
    ) -> list[str]:
        """Check the store and these projections, delete what is damaged, and say what that was.

        The store is made anew at once, unless the caller is writing. Whatever is busy is passed over.
        """
        repaired = []
        with suppress(ArchiveBusyError):
            if self.database.exists() and (damage := _damage(partial(inspection.damage, self.database))):
                with nullcontext() if has_write_lock else self._lock(EVENTS, timeout, to_read=True):
                    self._delete(EVENTS, self.database)
                repaired.append(f"{EVENTS}: {damage}")
                if not has_write_lock:
                    self.catch_up(timeout, progress)
        for cls in classes:
            with suppress(ArchiveBusyError), self._lock(cls.name, timeout, to_read=True):
                if damage := _damage(partial(self.projection(cls).check, self._store)):
                    self._delete(cls.name, self.projection(cls))
                    repaired.append(f"{cls.name}: {damage}")
        return repaired

    def _delete(self, name: str, holder: Database | Projection) -> None:
        holder.close()
        shutil.rmtree(self._folder(name), ignore_errors=True)
        if self._folder(name).exists() and not os.access(self._folder(name), os.W_OK):
            self.set_aside(name)


def _fence(root: Path) -> None:
    """Have a running earlier release refuse the archive. With its store emptied, it would archive records twice."""
    if (head := read_head(root)) and head.format < FORMAT:
        with suppress(OSError):
            write_head(root, replace(head, format=FORMAT))


def is_damage(error: BaseException) -> bool:
    """Whether derived data may be at fault, rather than the disk, a lock or the query."""
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    return isinstance(error, _SIGNS_OF_DAMAGE)


def _damage(check: Callable[[], list[str]]) -> str | None:
    try:
        return next(iter(check()), None)
    except MemoryError:
        raise
    except Exception as error:
        if is_unwritable(error) or getattr(error, "sqlite_errorcode", 0) & 0xFF in _NOT_DAMAGE:
            return None
        return str(error) or type(error).__name__


def registered(*when: When) -> Iterator[type[Projection]]:
    """The projections that are kept fresh in one of these ways, or all of them."""
    for path, kept in PROJECTIONS:
        if not when or kept in when:
            module, _, name = path.rpartition(".")
            yield getattr(import_module(module), name)
