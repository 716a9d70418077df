"""The catalogue of streams: what the log holds of each source, known without opening the log."""

from collections.abc import Collection, Iterable
from typing import Any

import msgspec
import zstandard

from sessionmem.log.entries import Chunk, Entry, StreamKey
from sessionmem.model import Origin, Scope
from sessionmem.store.database import LISTED, Database, listed
from sessionmem.store.rows import unpack_extra

_COLUMNS = "id, tenant, user, agent, version, origin, size, records, lines"
_HOLDING = f"""SELECT stream FROM holdings JOIN sessions s ON s.id = session JOIN owners o ON o.id = s.owner
              WHERE o.tenant = ? AND o.user = ? AND s.name {LISTED}"""
_decode_origin = msgspec.json.Decoder(Origin).decode


class Stream(msgspec.Struct, frozen=True):
    """One version of one source, as far as the log holds it."""

    id: int
    scope: Scope
    version: int
    origin: Origin
    size: int = 0
    records: int = 0
    lines: int = 0

    def after(self, entry: Entry, records: int) -> "Stream":
        """The stream once an entry of so many records is added to it."""
        return msgspec.structs.replace(
            self, size=self.size + entry.size, records=self.records + records, lines=self.lines + entry.lines
        )


class Span(msgspec.Struct, frozen=True):
    """The part of a stream that one log entry holds."""

    record: int
    seq: int
    offset: int
    size: int
    digest: str
    redacted: bool


class Catalogue:
    def __init__(self, database: Database) -> None:
        self._database = database

    def versions(self, scope: Scope, key: str) -> list[Stream]:
        """Newest first."""
        where = "tenant = ? AND user = ? AND agent = ? AND key = ? ORDER BY version DESC"
        return self._select(where, scope.tenant, scope.user, scope.agent, key)

    def latest(self, scope: Scope, origin: Origin) -> Stream:
        """The newest version, or an empty first one."""
        return next(iter(self.versions(scope, origin.key)), Stream(0, scope, 1, origin))

    def origins(self, scope: Scope, importer: str) -> list[Origin]:
        """The latest origin of each of an importer's sources."""
        found = self._select("tenant = ? AND user = ? AND importer = ? ORDER BY id", scope.tenant, scope.user, importer)
        return list({stream.origin.key: stream.origin for stream in found}.values())

    def spans(self, stream: int) -> list[Span]:
        sql = "SELECT record, seq, offset, size, digest, redacted FROM spans WHERE stream = ? ORDER BY record"
        return [Span(*row) for row in self._database.execute(sql, (stream,))]

    def places(self, stream: int) -> dict[str, int]:
        """How many of the stream's bytes each path held."""
        return dict(self._database.execute("SELECT path, size FROM files WHERE stream = ? ORDER BY seq", (stream,)))

    def holding(self, scope: Scope, sessions: Collection[str]) -> set[StreamKey]:
        """The streams that speak of any of these sessions."""
        sql = f"SELECT tenant, user, agent, key, version FROM streams WHERE id IN ({_HOLDING})"
        return set(self._database.execute(sql, (scope.tenant, scope.user, listed(sessions))))

    def may_hold(self, scope: Scope, sessions: Collection[str]) -> set[StreamKey]:
        """The streams, as `Entry.stream` names them, that speak of any of these sessions or of none at all."""
        sql = f"""SELECT tenant, user, agent, key, version FROM streams
                  WHERE id NOT IN (SELECT stream FROM holdings) OR id IN ({_HOLDING})"""
        return set(self._database.execute(sql, (scope.tenant, scope.user, listed(sessions))))

    def records_of(self, event: int) -> tuple[int, list[int]]:
        """The stream that an event came from, and the numbers of its records there."""
        stream, extra = self._database.execute("SELECT stream, extra FROM events WHERE id = ?", (event,)).fetchone()
        return stream, unpack_extra(extra).records

    def seen(self, file: bytes) -> str | None:
        """The stamp that the file had when ingest last dealt with it."""
        row = self._database.execute("SELECT stamp FROM seen WHERE path = ?", (file,)).fetchone()
        return str(row[0]) if row else None

    def mark_seen(self, stamps: Iterable[tuple[bytes, str]]) -> None:
        with self._database.transaction() as connection:
            connection.executemany("INSERT OR REPLACE INTO seen VALUES (?, ?)", stamps)

    def add_fault(self, stream: int, line: int, message: str) -> None:
        self._database.execute("INSERT INTO faults VALUES (?, ?, ?)", (stream, line, message))

    def state(self, stream: int) -> bytes | None:
        state: bytes | None = self._database.execute("SELECT state FROM streams WHERE id = ?", (stream,)).fetchone()[0]
        return state and zstandard.decompress(state)

    def state_of(self, stream: StreamKey) -> bytes | None:
        """The same for a stream as `Entry.stream` names it, which may be new."""
        sql = "SELECT id FROM streams WHERE (tenant, user, agent, key, version) = (?, ?, ?, ?, ?)"
        return self.state(number) if (number := self._database.number(sql, *stream)) else None

    def save_state(self, stream: int, state: bytes) -> None:
        packed = zstandard.ZstdCompressor(level=1, write_checksum=True).compress(state)
        self._database.execute("UPDATE streams SET state = ? WHERE id = ?", (packed, stream))

    def record(self, chunk: Chunk) -> int:
        """Take note of a log entry. Returns its stream's number."""
        entry, execute = chunk.entry, self._database.execute
        origin, path, end = msgspec.json.encode(entry.origin), entry.origin.path, entry.offset + entry.size
        found = execute(
            "SELECT id, path FROM streams WHERE tenant = ? AND user = ? AND agent = ? AND key = ? AND version = ?",
            entry.stream,
        ).fetchone()
        if found is None:
            sql = "INSERT INTO streams VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, 0, 0, 0, NULL) RETURNING id, path"
            found = execute(sql, (*entry.stream, entry.origin.importer, path, origin)).fetchall()[0]
        number: int = found[0]
        if chunk.records:
            lines = (entry.line, entry.lines)
            execute(
                "UPDATE streams SET path = ?, origin = ?, size = ?, records = ?, lines = ? WHERE id = ?",
                (path, origin, end, entry.record + len(chunk.records), sum(lines), number),
            )
            execute(
                "INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (number, entry.record, entry.seq, entry.offset, entry.size, entry.digest, entry.redacted, *lines),
            )
        elif entry.moved_from == found[1]:
            execute("UPDATE streams SET path = ?, origin = ? WHERE id = ?", (path, origin, number))
        if entry.moved_from:
            execute("DELETE FROM files WHERE stream = ? AND path = ?", (number, entry.moved_from))
        execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?)", (number, path, origin, end, entry.seq))
        return number

    def _select(self, where: str, *parameters: object) -> list[Stream]:
        rows: list[Any] = self._database.execute(f"SELECT {_COLUMNS} FROM streams WHERE {where}", parameters).fetchall()
        return [Stream(row[0], Scope(*row[1:4]), row[4], _decode_origin(row[5]), *row[6:]) for row in rows]
