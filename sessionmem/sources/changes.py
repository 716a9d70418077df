"""The rows that an importer names in a database, as a journal: JSON Lines that tell which were set or deleted.

What the archive holds is remembered as hashes, which name nothing that was forgotten: a stamp for each conversation,
and a digest for each of its rows. Only one conversation's digests are in memory at a time, unless they were lost with
the derived data and are read from the log again.
"""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Literal

import msgspec
import xxhash

from sessionmem.errors import InputError
from sessionmem.importers.protocol import ReadsDatabases
from sessionmem.sources.connections import ERRORS, View, damaged
from sessionmem.sources.protocol import Past

TRUSTED_FROM = 16 << 20
"""In a smaller database every row is compared, whatever its conversation's stamp says."""

_MARKS = 8
_STAMPS = "stamps"

_Hashes = dict[str, str]


class _Line(msgspec.Struct, omit_defaults=True):
    """`importers.Row`, with its content left as it is."""

    change: Literal["set", "deleted", "gone"]
    importer: str
    conversation_id: str
    id: str = ""
    digest: str = ""
    row: msgspec.Raw = msgspec.Raw()


_decode, _encode = msgspec.json.Decoder(_Line).decode, msgspec.json.encode


class Changes:
    """One importer's reading of one database. The connection then refuses all tables but `tables`."""

    def __init__(self, name: str, importer: ReadsDatabases, view: View, tables: Collection[str]) -> None:
        self._name, self._importer, self._view = name, importer, view
        self._columns = {table: view.columns[table] for table in tables if table in view.columns}
        sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        self._size: int = view.connection.execute(sql).fetchone()[0]
        view.connection.text_factory = lambda data: data.decode(errors="replace")
        view.connection.set_authorizer(self._authorize)
        with self._reading():
            found = importer.conversations(view.connection, self._columns)
            self._conversations = {_hash(each): (each, _hash(repr(stamp))) for each, stamp in found}

    def marks(self) -> list[str]:
        """Some conversations, by which the database is known after a move."""
        return sorted(self._conversations)[:_MARKS]

    def shares(self, marks: list[str]) -> bool:
        return not self._conversations.keys().isdisjoint(marks)

    def news(self, past: Past) -> Iterator[bytes]:
        """See `Journal.news`."""
        stamps, replayed = _recalled(past, _STAMPS), _replayed(past)
        is_trusted = self._size >= TRUSTED_FROM and not past.thorough
        repository_at = cache(past.repository_at)
        deleted: set[tuple[str, str]] = set()  # conversation and row; no row stands for all
        for name, (conversation, stamp) in self._conversations.items():
            if is_trusted and stamps.get(name) == stamp and name not in replayed:
                continue
            held, now = replayed[name] if name in replayed else _recalled(past, name), _Hashes()
            for row_id, row, data in self._rows(conversation):
                digest = now[_hash(row_id)] = _hash(data)
                if held.get(_hash(row_id)) != digest:
                    if isinstance(cwd := row.get("cwd"), str) and (repository := repository_at(cwd)):
                        data = _encode(row | {"repository": repository})
                    self._view.confirm()
                    yield _encode(_Line("set", self._name, conversation, row_id, digest, msgspec.Raw(data))) + b"\n"
            deleted.update((name, row) for row in held.keys() - now.keys())
            if replayed.pop(name, None) is not None or now != held:
                past.keep(name, _encode(now).decode())
        for name in {*stamps, *replayed} - self._conversations.keys():
            deleted.update([(name, "")] if replayed.get(name, True) else [])
            past.keep(name, "{}")
        self._view.confirm()
        yield from _deletions(past, deleted)
        past.keep(_STAMPS, _encode({name: stamp for name, (_, stamp) in self._conversations.items()}).decode())

    def _rows(self, conversation: str) -> Iterator[tuple[str, dict[str, Any], bytes]]:
        with self._reading():
            for row_id, row in self._importer.rows(self._view.connection, self._columns, conversation):
                yield row_id, row, _encode(row)

    def _authorize(self, action: int, table: str | None, *_: str | None) -> int:
        is_barred = action == sqlite3.SQLITE_READ and table in self._view.columns and table not in self._columns
        return sqlite3.SQLITE_DENY if is_barred else sqlite3.SQLITE_OK

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:
            self._view.confirm()
            if isinstance(error, ERRORS) and getattr(error, "sqlite_errorname", "") != "SQLITE_AUTH":
                raise damaged(error) from error
            message = f"the importer {self._name} failed on it ({error!r}). Report this to its author."
            raise InputError(message) from error


def _recalled(past: Past, name: str) -> _Hashes:
    return msgspec.json.decode(past.recall(name) or "{}", type=_Hashes)


def _replayed(past: Past) -> dict[str, _Hashes]:
    """The digests of the conversations that have lines since they were last remembered."""
    found: dict[str, _Hashes] = {}
    for line in _lines(iter(past)):
        if (name := _hash(line.conversation_id)) not in found:
            found[name] = _recalled(past, name)
        if line.change == "set":
            found[name][_hash(line.id)] = line.digest
        elif line.change == "deleted":
            found[name].pop(_hash(line.id), None)
        else:
            found[name].clear()
    return found


def _deletions(past: Past, deleted: set[tuple[str, str]]) -> Iterator[bytes]:
    """Each deleted row as it last was, which is mostly near the journal's end. One that was forgotten gives nothing."""
    lines = _lines(past.backwards())
    while deleted and (line := next(lines, None)):
        name = _hash(line.conversation_id)
        if (name, "") in deleted:
            deleted.remove((name, ""))
            yield _encode(_Line("gone", line.importer, line.conversation_id)) + b"\n"
        elif (row := (name, _hash(line.id))) in deleted:
            deleted.remove(row)
            yield _encode(msgspec.structs.replace(line, change="deleted")) + b"\n"


def _lines(records: Iterator[bytes]) -> Iterator[_Line]:
    for record in records:
        try:
            yield _decode(record)
        except (ValueError, RecursionError):  # a line that `forget` blanked
            continue


def _hash(data: str | bytes) -> str:
    return xxhash.xxh3_64_hexdigest(data.encode(errors="surrogatepass") if isinstance(data, str) else data)
