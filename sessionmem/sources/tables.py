"""The tables of an Agents SDK session database, known by their columns since their names are the application's."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from sessionmem.importers.agents_sdk.rows import DEFAULT_TABLE, MAIN_BRANCH, RowChange
from sessionmem.importers.content import as_int, digest
from sessionmem.sources.connections import View

_MESSAGES = {"id", "session_id", "message_data"}
_SESSIONS = {"session_id", "created_at"}
_STRUCTURE = {"id", "session_id", "message_id", "branch_id", "sequence_number"}
_USAGE = {"id", "session_id", "branch_id", "user_turn_number", "input_tokens", "output_tokens", "created_at"}


def message_tables(view: View) -> list["MessageTable"]:
    columns = view.columns
    return [MessageTable(view.connection, table, columns) for table in columns if columns[table] >= _MESSAGES]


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
