"""Reading the tables of an Agents SDK session database, known by their columns since their names are the application's.

They are read from a copy: even a read-only connection creates files beside a database in WAL mode.
"""

import os
import shutil
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from time import sleep
from typing import Any

from sessionmem.errors import InputError
from sessionmem.importers.agents_sdk.rows import DEFAULT_TABLE, MAIN_BRANCH, RowChange
from sessionmem.importers.content import as_int, digest
from sessionmem.sources import descriptors

MAGIC = descriptors.SQLITE_MAGIC
SIDECARS = ("-wal", "-journal")
ERRORS = (sqlite3.Error, UnicodeError)  # the latter when a damaged schema gets into a name or a message

_WAL_HEADER = 32  # holds the salts, which change when the log starts over
_ATTEMPTS = 20
_PAUSE_SECONDS = 0.05

_MESSAGES = {"id", "session_id", "message_data"}
_SESSIONS = {"session_id", "created_at"}
_STRUCTURE = {"id", "session_id", "message_id", "branch_id", "sequence_number"}
_USAGE = {"id", "session_id", "branch_id", "user_turn_number", "input_tokens", "output_tokens", "created_at"}


@contextmanager
def snapshot(file: Path) -> Iterator[sqlite3.Connection]:
    """A connection to a private copy of a database and its log. Raises `InputError` if it is damaged."""
    file = file.resolve()
    with tempfile.TemporaryDirectory(prefix="sessionmem-") as folder:
        copy = Path(folder, "copy.db")
        _copy_consistently(file, copy)
        try:
            with closing(sqlite3.connect(copy)) as connection:
                connection.text_factory = lambda data: data.decode(errors="surrogateescape")
                connection.execute("PRAGMA trusted_schema = OFF")
                yield connection
        except ERRORS as error:
            raise damaged(error) from error


def damaged(error: Exception) -> InputError:
    return InputError(f"the database cannot be read ({error}). Restore it, or try the sqlite3 shell's .recover.")


def may_hold_messages(file: Path) -> bool:
    """False if a database certainly has no table of items, which spares copying it."""
    file = file.resolve()
    if any(os.path.exists(f"{file}{suffix}") for suffix in SIDECARS) or descriptors.is_open(file):
        return True
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as connection:
            return bool(connection.execute("SELECT 1 FROM sqlite_master WHERE instr(sql, 'message_data')").fetchone())
    except ERRORS:
        return True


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


def _version(file: Path) -> tuple[int, int, bytes]:
    status = file.stat()
    try:
        with open(f"{file}-wal", "rb") as log:
            header = log.read(_WAL_HEADER)
    except FileNotFoundError:
        header = b""
    return status.st_size, status.st_mtime_ns, header


def message_tables(connection: sqlite3.Connection) -> list["MessageTable"]:
    sql = """SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
             WHERE t.type = 'table' AND t.rootpage > 0 ORDER BY t.name"""
    columns: dict[str, set[str]] = defaultdict(set)
    for table, column in connection.execute(sql):
        columns[table].add(column)
    return [MessageTable(connection, table, columns) for table in columns if columns[table] >= _MESSAGES]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class MessageTable:
    """A table of items, with the tables of sessions, branches and usage that belong to it."""

    def __init__(self, connection: sqlite3.Connection, name: str, columns: dict[str, set[str]]) -> None:
        self.name = name
        self._db = connection
        time = "CAST(created_at AS TEXT)" if "created_at" in columns[name] else "NULL"
        self._select = f"""SELECT id, coalesce(CAST(session_id AS TEXT), ''), {time},
            coalesce(CAST(message_data AS TEXT), '') FROM {_quoted(name)} WHERE typeof(id) = 'integer'"""
        self._sessions = next((t for t in self._parents(name) if columns.get(t, set()) >= _SESSIONS), None)
        structures = (t for t in columns if columns[t] >= _STRUCTURE and name in (self._parents(t) or [DEFAULT_TABLE]))
        self._structure = next(structures, None)
        self._usage = next((t for t in columns if columns[t] >= _USAGE), None) if self._structure else None

    def rows(self, tail: str = "ORDER BY id", *parameters: object) -> Iterator[RowChange]:
        """Each row as if it had just been added to the main branch."""
        for number, session, time, data in self._db.execute(f"{self._select} {tail}", parameters):
            yield RowChange(
                change="added",
                table=self.name,
                session_id=session,
                id=number,
                digest=digest(session, time, data)[:8],
                created_at=time,
                message_data=data,
            )

    def row(self, number: int) -> RowChange:
        return next(self.rows("AND id = ?", number))

    def branches(self) -> dict[int, dict[str, int]]:
        """For each row that has structure: its place in each branch, the branch that it was written on first."""
        places: dict[int, dict[str, int]] = defaultdict(dict)
        if self._structure:
            sql = f"SELECT message_id, CAST(branch_id AS TEXT), sequence_number FROM {_quoted(self._structure)}"
            for number, branch, place in self._db.execute(f"{sql} ORDER BY id"):
                places[number][branch or MAIN_BRANCH] = as_int(place) or 0
        return dict(places)

    def started(self) -> dict[str, str | None]:
        """When each session's own row was made."""
        if not self._sessions:
            return {}
        sql = f"SELECT CAST(session_id AS TEXT), CAST(created_at AS TEXT) FROM {_quoted(self._sessions)}"
        return dict(self._db.execute(sql))

    def usage(self) -> Iterator[RowChange]:
        if not self._usage:
            return
        cursor = self._db.execute(f"SELECT * FROM {_quoted(self._usage)} ORDER BY id")
        names = [column[0] for column in cursor.description]
        for values in cursor:
            fields: dict[str, Any] = {n: v for n, v in zip(names, values, strict=True) if not isinstance(v, bytes)}
            yield RowChange(
                change="usage",
                table=self.name,
                id=as_int(fields.pop("id", None)) or 0,
                session_id=str(fields.pop("session_id", "")),
                branch=str(fields.pop("branch_id", None) or MAIN_BRANCH),
                created_at=str(fields.pop("created_at", "")),
                usage=fields,
            )

    def _parents(self, table: str) -> list[str]:
        return [name for (name,) in self._db.execute('SELECT "table" FROM pragma_foreign_key_list(?)', (table,))]
