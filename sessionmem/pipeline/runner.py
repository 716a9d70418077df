"""Running an archive's derived data: its locks, catching it up, erasing it, and making it anew when damaged."""

import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar, cast

import msgspec
import zstandard

from sessionmem import config, forks
from sessionmem.errors import ArchiveBusyError, ArchiveDamagedError
from sessionmem.indexes.projection import IndexDamagedError, Projection, remove_others
from sessionmem.log import open_log
from sessionmem.log.head import FORMAT, LOG_FILE, read_head, remove_drafts, write_head
from sessionmem.model import Scope
from sessionmem.progress import Progress, quiet
from sessionmem.store import Database, Store, inspection, schema

if TYPE_CHECKING:
    from sessionmem.log.database import Log

P = TypeVar("P", bound=Projection)
T = TypeVar("T")

EVENTS = "events"
"""The name of the event store among the derived data."""

_REPAIR_WAIT_SECONDS = 1
_SIGNS_OF_DAMAGE = (sqlite3.DatabaseError, zstandard.ZstdError, msgspec.DecodeError, IndexDamagedError)
_UNREADABLE = (*_SIGNS_OF_DAMAGE, ValueError, TypeError, LookupError, OSError)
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
def lock(root: Path, name: str, timeout: float | None = None) -> Iterator[None]:
    """Hold one of the archive's locks against other processes and threads. The system releases it if its holder dies.

    Waits for `timeout` seconds, or for as long as it takes. Not re-entrant.
    """
    from filelock import FileLock, Timeout

    (root / "locks").mkdir(mode=0o700, exist_ok=True)
    held = FileLock(root / "locks" / name)
    try:
        held.acquire(timeout=-1 if timeout is None else timeout, poll_interval=0.005)
    except Timeout:
        raise ArchiveBusyError(f"Another process is writing to {root}. Try again when it has finished.") from None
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
        self.database = Database(self.folder / EVENTS / "events.db", schema.SCHEMA, schema.VERSION)
        self._store = Store(self.database, Scope())
        self._open: dict[type[Projection], Projection] = {}

    def close(self) -> None:
        for projection in self._open.values():
            projection.close()
        self.database.close()

    # The event store

    def behind(self) -> int:
        """How many log entries the store lacks. It is at least 1 if the store is not known to be whole."""
        head, get = read_head(self.root), self.database.get
        if head is None or head.format != FORMAT or not self.database.exists():
            return max(head.seq, 1) if head else 1
        return int(abs(head.seq - get("seq", 0)) or get("settled") != head.settled)

    def catch_up(self, timeout: float | None, progress: Progress = quiet, *, anew: bool = False) -> None:
        """Bring the store to the log's end. With `anew`, replay the whole log."""
        with lock(self.root, "write", timeout), open_log(self.root / LOG_FILE) as log:
            self.catch_up_with(log, progress, anew=anew)

    def catch_up_with(self, log: "Log", progress: Progress = quiet, *, anew: bool = False) -> None:
        """The same, for a caller that holds the write lock.

        A store that was made anew is `settled` only once the projections are erased, so a crash cannot skip that.
        """
        from sessionmem.pipeline import projector  # It loads the importers, which a query does not need.

        def work() -> None:
            head = log.head
            if read_head(self.root) != head:
                remove_drafts(self.root)
                write_head(self.root, head)
            projector.catch_up(self.database, log, progress, anew=anew or not self.database.exists())
            if self.database.get("settled") != head.settled:
                self._erase_projections()
                self.database.set("settled", head.settled)

        self.recovering(work, has_write_lock=True)

    def group_projects(self, timeout: float | None) -> None:
        """Give each session its project, if the store's news or the aliases in config.toml can have changed any."""
        aliases = config.load(self.root).projects

        def work() -> None:
            if self.database.get(schema.GROUPED, "{}") != (stamp := msgspec.json.encode(aliases).decode()):
                from sessionmem.store.grouping import regroup

                with lock(self.root, "write", timeout), self.database.transaction():
                    regroup(self.database, aliases)
                    self.database.set(schema.GROUPED, stamp)

        self.recovering(work)

    # The projections

    def projection(self, cls: type[P]) -> P:
        if cls not in self._open:
            source = self.projection(cls.follows) if cls.follows else None
            self._open.setdefault(cls, cls(self.folder / cls.name, partial(config.load, self.root), source))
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
                with lock(self.root, cls.name, timeout):
                    if self.database.get("settled") is None:
                        return False
                    projection.catch_up(store, progress)
            return True

        return self.recovering(work)

    def _erase_projections(self) -> None:
        """What no projection owns was left by another release, and may hold erased text too."""
        present = self.present()
        for cls in present:
            with lock(self.root, cls.name):
                self.projection(cls).erase(self._store)
        remove_others(self.folder, {EVENTS, *(cls.name for cls in present)})

    # Damage

    def recovering(self, work: Callable[[], T], *, has_write_lock: bool = False) -> T:
        """Run `work`. If it meets damaged derived data, repair that and run it once more."""
        for may_repair in (True, False):
            try:
                return work()
            except _SIGNS_OF_DAMAGE as error:
                if not is_damage(error):
                    raise
                failure = error
            if may_repair:
                self.repair(list(self._open), _REPAIR_WAIT_SECONDS, has_write_lock=has_write_lock)
        message = f"The derived data in {self.folder} cannot be read ({failure}). Run `sessionmem check`."
        raise ArchiveDamagedError(message) from failure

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
                with nullcontext() if has_write_lock else lock(self.root, "write", timeout):
                    self._delete(EVENTS, self.database)
                repaired.append(f"{EVENTS}: {damage}")
                if not has_write_lock:
                    self.catch_up(timeout, progress)
        for cls in classes:
            with suppress(ArchiveBusyError), lock(self.root, cls.name, timeout):
                if damage := _damage(partial(self.projection(cls).check, self._store)):
                    self._delete(cls.name, self.projection(cls))
                    repaired.append(f"{cls.name}: {damage}")
        return repaired

    def _delete(self, name: str, holder: Database | Projection) -> None:
        holder.close()
        shutil.rmtree(self.folder / name, ignore_errors=True)


def is_damage(error: BaseException) -> bool:
    """Whether derived data may be at fault, rather than the disk, a lock or the query."""
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    return isinstance(error, _SIGNS_OF_DAMAGE)


def _damage(check: Callable[[], list[str]]) -> str | None:
    try:
        return next(iter(check()), None)
    except _UNREADABLE as error:
        return str(error) or type(error).__name__


def registered(*when: When) -> Iterator[type[Projection]]:
    """The projections that are kept fresh in one of these ways, or all of them."""
    for path, kept in PROJECTIONS:
        if not when or kept in when:
            module, _, name = path.rpartition(".")
            yield getattr(import_module(module), name)
