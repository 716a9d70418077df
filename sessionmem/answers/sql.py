"""Read-only SQL.

A query runs in a scratch database that holds a copy of the columns it reads, for one owner. The archive's own files
are never attached to it, so there is nothing else to find. An authorizer keeps it from opening or writing a file.
"""

import csv
import io
import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from operator import attrgetter

from sessionmem.answers.filters import Filters
from sessionmem.answers.tables import TABLES, Table
from sessionmem.errors import UsageError
from sessionmem.model import Result
from sessionmem.pipeline.workspace import Workspace
from sessionmem.terminal import harmless

Value = str | int | float | None
MOST_ROWS = 100_000
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_FORBIDDEN_FUNCTIONS = {"load_extension", "fts3_tokenizer"}
_STEPS_BETWEEN_SIGNALS = 100_000
_BATCH = 500  # rows
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")


class Rows(Result, frozen=True, kw_only=True):
    """A query's answer. Booleans are 0 and 1, lists are JSON text, and `truncated` means that the limit cut it."""

    columns: tuple[str, ...]
    rows: tuple[tuple[Value, ...], ...]
    truncated: bool = False


def query(workspace: Workspace, text: str, limit: int = MOST_ROWS) -> Rows:
    """The rows of one SELECT, in SQLite's dialect, over the tables of `TABLES`."""
    with closing(_scratch()) as connection:
        with _explained():
            wanted = _wanted(connection, text)
        for name, columns in wanted.items():
            _fill(connection, workspace, TABLES[name], columns)
        connection.set_authorizer(_authorize)
        connection.set_progress_handler(lambda: None, _STEPS_BETWEEN_SIGNALS)  # Lets Ctrl-C in.
        with _explained():
            cursor = connection.execute(text)
            found = cursor.fetchmany(limit + 1)
        columns_found = tuple(column[0] for column in cursor.description or ())
    if not columns_found:
        raise UsageError("Give one SELECT. `sessionmem sql` alone lists the views.")
    rows = tuple(tuple(value.hex() if isinstance(value, bytes) else value for value in row) for row in found[:limit])
    warnings = (f"Only the first {limit:,} rows are shown. Raise the limit for more.",) if len(found) > limit else ()
    return Rows(columns=columns_found, rows=rows, truncated=len(found) > limit, warnings=warnings)


def as_csv(result: Rows) -> str:
    """CSV in which no text can be taken for a formula: such a cell begins with an apostrophe."""

    def inert(value: Value) -> Value:
        if not isinstance(value, str):
            return value
        text = harmless(value)
        return f"'{text}" if _FORMULA.match(text) else text

    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(inert, row) for row in (result.columns, *result.rows))
    return out.getvalue()


def _scratch() -> sqlite3.Connection:
    """The empty tables, in memory until they outgrow it and then in a file that has no name."""
    connection = sqlite3.connect("", cached_statements=0)
    connection.execute("PRAGMA journal_mode = OFF")
    connection.execute("PRAGMA cache_size = -64000")
    connection.create_function("regexp", 2, _regexp, deterministic=True)
    for table in TABLES.values():
        kinds = {column.name: "INT" if column.type in ("integer", "boolean") else "TEXT" for column in table.columns}
        connection.execute(f"CREATE TABLE {table.name} ({', '.join(f'{name} {kind}' for name, kind in kinds.items())})")
    for function in ("json_each", "json_tree"):  # Their first use declares a table, which the authorizer would refuse.
        connection.execute(f"SELECT * FROM {function}('[]')")
    return connection


def _regexp(pattern: str, value: Value) -> bool | None:
    return None if value is None else re.search(pattern, str(value)) is not None


def _authorize(action: int, first: str | None, second: str | None, *_: str | None) -> int:
    forbidden = action == sqlite3.SQLITE_FUNCTION and second in _FORBIDDEN_FUNCTIONS
    return sqlite3.SQLITE_OK if action in _READING and not forbidden else sqlite3.SQLITE_DENY


def _wanted(connection: sqlite3.Connection, text: str) -> dict[str, set[str]]:
    """The columns that the query reads, by table. It is compiled, and not run."""
    if not re.match(r"(?is)(?:\s|--[^\n]*|/\*.*?\*/)*+(?:select|with|values)\b", text):
        raise UsageError("`sql` only reads: give one SELECT. `sessionmem sql` alone lists the views.")
    wanted: defaultdict[str, set[str]] = defaultdict(set)

    def note(action: int, table: str | None, column: str | None, *rest: str | None) -> int:
        if action == sqlite3.SQLITE_READ and table and table.lower() in TABLES:
            wanted[table.lower()].add(column or "")
        return _authorize(action, table, column, *rest)

    connection.set_authorizer(note)
    connection.execute(f"EXPLAIN {text}").close()
    connection.set_authorizer(None)
    words = set(re.findall(r"\w+", text.lower()))
    if words & {"using", "natural"}:  # The authorizer is not told of the columns that these compare.
        for name in words & TABLES.keys():
            wanted[name] |= {c.name for c in TABLES[name].columns if c.name in words or "natural" in words}
    return wanted


def _fill(connection: sqlite3.Connection, workspace: Workspace, table: Table, wanted: set[str]) -> None:
    columns = [column for column in table.columns if column.name in wanted] or table.columns[:1]
    names = [column.name for column in columns]
    getters = [(attrgetter(column.name), column.type == "list") for column in columns]
    values = (
        [json.dumps(get(row), ensure_ascii=False) if listed else get(row) for get, listed in getters]
        for row in table.read(workspace, Filters())
    )
    insert = f"INSERT INTO {table.name} ({', '.join(names)}) VALUES ({','.join('?' * len(names))})"
    while batch := list(islice(values, _BATCH)):  # Read outside `_explained`, so that damage reaches the recovery.
        with _explained():
            connection.executemany(insert, batch)
    connection.commit()


@contextmanager
def _explained() -> Iterator[None]:
    """Turn an error of the scratch database into a message about the query."""
    try:
        yield
    except UsageError:
        raise
    except (sqlite3.Error, ValueError) as error:
        said = str(error).rstrip(".")
        if said == "interrupted":
            raise KeyboardInterrupt from None
        if "not authorized" in said:
            message = "`sql` only reads the documented views. `sessionmem sql` alone lists them."
        elif "user-defined function" in said:
            message = "The query failed: the pattern after REGEXP is not a regular expression."
        else:
            message = f"The query failed: {said}. `sessionmem sql` alone lists the views and their columns."
        raise UsageError(message) from None
