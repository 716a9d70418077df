"""Connecting to another program's SQLite database, perhaps a live one, without changing it or creating files beside it.

| Beside it lie | It is read |
|---|---|
| `-wal` and `-shm` | in place, in one transaction |
| neither, nor `-journal` | in place as an immutable file, since SQLite would create them. A change ends the reading |
| any other set, or this process has it open | from a private copy |
"""

import os
import shutil
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from time import sleep
from typing import NamedTuple

from sessionmem.errors import InputError
from sessionmem.sources import descriptors

SIDECARS = ("-wal", "-journal")
ERRORS = (sqlite3.Error, UnicodeError)  # the latter when a damaged schema gets into a name or a message

_WAL_HEADER = 32  # holds the salts, which change when the log starts over
_ATTEMPTS = 20
_PAUSE_SECONDS = 0.05
_COLUMNS = """SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
              WHERE t.type = 'table' AND t.rootpage > 0 ORDER BY t.name"""


class View(NamedTuple):
    """A database as it was at one moment."""

    connection: sqlite3.Connection
    columns: dict[str, set[str]]  # of each table
    is_copy: bool = False
    unlocked: tuple[Path, tuple[int, int]] | None = None  # an immutable file, with its size and time

    def confirm(self) -> None:
        """Raises `InputError` if what was just read may be torn."""
        if self.unlocked and _stamp(self.unlocked[0]) != self.unlocked[1]:
            raise InputError("the database changed while it was read. What was read is kept. Ingest it again.")


@contextmanager
def view(file: Path) -> Iterator[View]:
    """In place where that is safe. Raises `InputError` if the database is damaged."""
    file = file.resolve()
    stamp, beside = _stamp(file), {suffix for suffix in (*SIDECARS, "-shm") if os.path.exists(f"{file}{suffix}")}
    with ExitStack() as stack:
        found = None
        if beside in (set(), {"-wal", "-shm"}) and not descriptors.is_open(file):
            options = "mode=ro&readonly_shm=1" if beside else "immutable=1"
            with suppress(InputError):  # Its writer may have locked it for itself.
                found = stack.enter_context(_connected(f"{file.as_uri()}?{options}"))
                found = found._replace(unlocked=None if beside else (file, stamp))
        yield found or stack.enter_context(snapshot(file))


@contextmanager
def snapshot(file: Path) -> Iterator[View]:
    """A private copy of the database and its log."""
    with tempfile.TemporaryDirectory(prefix="sessionmem-") as folder:
        copy = Path(folder, "copy.db")
        _copy_consistently(file.resolve(), copy)
        with of_copy(copy) as found:
            yield found


@contextmanager
def of_copy(copy: Path) -> Iterator[View]:
    """A temporary file. It may hold credentials, so it loses its name at once, and not even a crash leaves it."""
    with _connected(copy.as_uri()) as found:
        for suffix in ("", "-shm", *SIDECARS):
            with suppress(OSError):  # Windows keeps an open file.
                os.unlink(f"{copy}{suffix}")
        yield found._replace(is_copy=True)


def damaged(error: Exception) -> InputError:
    return InputError(f"the database cannot be read ({error}). Restore it, or try the sqlite3 shell's .recover.")


@contextmanager
def _connected(uri: str) -> Iterator[View]:
    try:
        with closing(sqlite3.connect(uri, uri=True, timeout=1, isolation_level=None)) as connection:
            connection.text_factory = lambda data: data.decode(errors="surrogateescape")
            connection.executescript("PRAGMA trusted_schema = OFF; PRAGMA query_only = ON; BEGIN")
            columns: dict[str, set[str]] = defaultdict(set)
            for table, column in connection.execute(_COLUMNS):
                columns[table].add(column)
            yield View(connection, dict(columns))
    except ERRORS as error:
        raise damaged(error) from error


def _copy_consistently(file: Path, copy: Path) -> None:
    """A log that only grew meanwhile is still valid up to its last commit; a checkpoint spoils the copy."""
    for _ in range(_ATTEMPTS):
        before = _version(file)
        with descriptors.opened(file) as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        for suffix in SIDECARS:
            Path(f"{copy}{suffix}").unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{file}{suffix}", f"{copy}{suffix}")  # SQLite locks neither of these.
        if _version(file) == before:
            return
        sleep(_PAUSE_SECONDS)
    raise InputError("the database kept changing while it was copied. Ingest it again when its writer is less busy.")


def _version(file: Path) -> tuple[tuple[int, int], bytes]:
    stamp = _stamp(file)
    try:
        with open(f"{file}-wal", "rb") as log:
            return stamp, log.read(_WAL_HEADER)
    except FileNotFoundError:
        return stamp, b""


def _stamp(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns
