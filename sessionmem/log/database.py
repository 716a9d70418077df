"""Reading and appending to the log's DuckDB file. The caller holds the archive's lock while it is open."""

import errno
import hashlib
import os
import struct
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import starmap
from pathlib import Path
from typing import Any, Self

import duckdb
import msgspec

from sessionmem.errors import ArchiveBusyError, ArchiveDamagedError
from sessionmem.log import frames, head, migrations
from sessionmem.log.entries import Chunk, Entry

# DuckDB rewrites a table's last row group at every checkpoint, and the old copy stays in the file as free space. With
# a BLOB for each frame, that doubled the file and took 200 ms for every append. So frames are cut into slices, whose
# size grows with the log: a row group is about a fiftieth of it, up to 4 MB.
_SMALLEST_SLICE, _LARGEST_SLICE, _SLICES_PER_LOG = 128, 2048, 100_000
_ATTACH = "ROW_GROUP_SIZE 2048, BLOCK_SIZE 16384, STORAGE_VERSION 'v1.4.0'"
_SETTINGS: dict[str, Any] = {
    "threads": 1,
    "async_threads": 0,  # An engine with threads crashes a forked child, which tries to join them.
    "memory_limit": "100MB",
    "temp_directory": "",
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
_CACHED_BYTES = 48 << 20
_BATCH_BYTES = 1 << 20
_PAGE = 2000
_READ_AHEAD = 8 << 20
_HALVES = struct.Struct(">qq")
_decode_entry = msgspec.json.Decoder(Entry).decode

# Engines with no file attached. Starting one takes longer than a small append does.
_idle: list[duckdb.DuckDBPyConnection] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


class Log:
    """An open log. Opening for writing creates it, or brings it to the current format."""

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        self.path = path
        self._frames: OrderedDict[int, frames.Frame] = OrderedDict()
        self._cached = 0
        try:
            self._connection = _idle.pop()
        except IndexError:
            self._connection = duckdb.connect(config=_SETTINGS)
        try:
            literal = str(path).replace("'", "''")
            self._run(f"ATTACH '{literal}' AS log (TYPE duckdb, {'READ_ONLY' if read_only else _ATTACH}); USE log")
            self.format, self.generation = self._read_meta()
            head.refuse_newer(self.format, path.parent)
            if not read_only:
                self._migrate()
        except BaseException:
            self._connection.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        """Let go of the file. What is committed is durable already, so a checkpoint that fails loses nothing."""
        if failure is None:
            with suppress(duckdb.Error):
                self._connection.execute("USE memory; DETACH log")
                _idle.append(self._connection)
                return
        self._connection.close()

    @cached_property
    def head(self) -> head.Head:
        """Nobody else writes while the log is open, so it is read again only after an insert."""
        return head.Head(self.format, self.generation, self._run("SELECT coalesce(max(seq), 0) FROM entries")[0][0])

    # Writing

    def append(self, chunks: Sequence[Chunk]) -> None:
        """Add the chunks, whose `seq` the caller has set, in one commit."""
        cuts = [frames.Cut(chunk.records) for chunk in chunks]
        places = self._places({piece[3] for cut in cuts for piece in cut.pieces})
        known = len(places)
        packed = [(chunk.entry, cut.pack(chunk.entry.seq, places)) for chunk, cut in zip(chunks, cuts, strict=True)]
        self._insert(packed, [(*_HALVES.unpack(key), *place) for key, place in list(places.items())[known:]])

    def adopt(self, packed: Sequence[tuple[Entry, bytes]], source: "Log") -> None:
        """Add another log's frames as they are. The entries that they point at must be here unchanged."""
        sql = "SELECT high, low, seq, n FROM pieces WHERE seq BETWEEN ? AND ?"
        seqs = {entry.seq for entry, _ in packed}
        pieces = source._run(sql, min(seqs), max(seqs))
        self._insert(packed, [piece for piece in pieces if piece[2] in seqs])

    def checkpoint(self) -> None:
        """Move everything from the write-ahead file into the main one."""
        self._run("CHECKPOINT log")

    def _insert(self, packed: Sequence[tuple[Entry, bytes]], pieces: Sequence[tuple[int, ...]]) -> None:
        vars(self).pop("head", None)
        entries = []
        for entry, frame in packed:
            header = msgspec.json.encode(entry)
            entries.append((str(entry.seq), header.decode(), _checksum(header, frame)))
        total = self.path.stat().st_size + sum(len(frame) for _, frame in packed)
        step = max(_SMALLEST_SLICE, min(total // _SLICES_PER_LOG, _LARGEST_SLICE))
        with self._transaction():
            self._run(f"INSERT INTO entries SELECT r[1], r[2], r[3] FROM {_rows('VARCHAR')}", _json(entries))
            sql = f"""INSERT INTO slices SELECT seq, n + generate_subscripts(hex, 1) - 1, unhex(unnest(hex)) FROM (
                      SELECT r[1] AS seq, r[2]::INT AS n, string_split(r[3], ' ') AS hex FROM {_rows("VARCHAR")})"""
            for some in _sliced(packed, step):
                self._run(sql, _json(some))
            if pieces:
                self._run(f"INSERT INTO pieces SELECT r[1], r[2], r[3], r[4] FROM {_rows('BIGINT')}", _json(pieces))

    def _places(self, keys: set[bytes]) -> dict[bytes, frames.Place]:
        if not keys:
            return {}
        sql = f"SELECT high, low, seq, n FROM pieces WHERE high IN (SELECT r[1] FROM {_rows('BIGINT')})"
        found = self._run(sql, _json([_HALVES.unpack(key)[:1] for key in keys]))
        return {_HALVES.pack(high, low): (seq, number) for high, low, seq, number in found}

    # Reading

    def entries(self, after: int = 0) -> Iterator[Entry]:
        """The entries in order, unverified and without their records."""
        for _, header, _ in self._headers(after):
            yield self._entry(header)

    def packed(self, after: int = 0, *, singly: bool = False) -> Iterator[tuple[Entry, bytes]]:
        """The entries in order, each with its verified frame. Unless `singly`, a fault stops a group of them."""
        group: list[tuple[int, str, str]] = []
        weight = 0
        for row in self._headers(after):
            group.append(row)
            weight += self._entry(row[1]).size
            if singly or weight > _READ_AHEAD or len(group) == _PAGE:
                yield from self._verified(group)
                group, weight = [], 0
        yield from self._verified(group)

    def chunks(self, after: int = 0) -> Iterator[Chunk]:
        return starmap(self.unpack, self.packed(after))

    def chunk(self, seq: int) -> Chunk:
        return self.unpack(*self._one(seq))

    def unpack(self, entry: Entry, data: bytes | frames.Frame) -> Chunk:
        """An entry with the records in its frame."""
        frame = frames.unpack(data) if isinstance(data, bytes) else data
        self._remember(entry.seq, frame)
        return Chunk(entry, frames.expand(entry.seq, frame, self._frame))

    def verify_tables(self) -> None:
        """Read what reading the entries does not, so that DuckDB verifies those blocks' checksums too."""
        self._run("SELECT bit_xor(hash(high, low, seq, n)) FROM pieces")

    def _headers(self, after: int) -> Iterator[tuple[int, str, str]]:
        last = self.head.seq
        for low in range(after, last, _PAGE):
            sql = "SELECT seq, header, checksum FROM entries WHERE seq > ? AND seq <= ? ORDER BY seq"
            yield from self._run(sql, low, low + _PAGE)

    def _verified(self, headers: Sequence[tuple[int, str, str]]) -> Iterator[tuple[Entry, bytes]]:
        if not headers:
            return
        sql = "SELECT seq, n, data FROM slices WHERE seq BETWEEN ? AND ?"  # DuckDB sorts only what fits its memory.
        slices: dict[int, list[bytes]] = {}
        for seq, _, data in sorted(self._run(sql, headers[0][0], headers[-1][0])):
            slices.setdefault(seq, []).append(data)
        for seq, header, checksum in headers:
            frame = b"".join(slices.pop(seq, ()))
            if _checksum(header.encode(), frame) != checksum:
                raise self._damaged(f"entry {seq} does not match its checksum")
            yield self._entry(header), frame

    def _one(self, seq: int) -> tuple[Entry, bytes]:
        for found in self._verified(self._run("SELECT seq, header, checksum FROM entries WHERE seq = ?", seq)):
            return found
        raise self._damaged(f"entry {seq} is missing")

    def _entry(self, header: str) -> Entry:
        try:
            return _decode_entry(header)
        except msgspec.MsgspecError as error:
            raise self._damaged(f"an entry's header cannot be read ({error})") from error

    def _frame(self, seq: int) -> frames.Frame:
        frame = self._frames.get(seq) or frames.unpack(self._one(seq)[1])
        self._remember(seq, frame)
        return frame

    def _remember(self, seq: int, frame: frames.Frame) -> None:
        if seq not in self._frames:
            self._frames[seq] = frame
            self._cached += len(frame.body) + 1000
        self._frames.move_to_end(seq)
        while self._cached > _CACHED_BYTES:
            self._cached -= len(self._frames.popitem(last=False)[1].body) + 1000

    # The connection

    def _read_meta(self) -> tuple[int, str]:
        try:
            version, generation = self._run("SELECT format, generation FROM meta")[0]
        except duckdb.CatalogException:
            return 0, ""
        return version, generation

    def _migrate(self) -> None:
        for version, step in enumerate(migrations.STEPS[self.format :], self.format + 1):
            with self._transaction():
                step(self._connection)
                self._run("UPDATE meta SET format = ?", version)
            self.format, self.generation = self._read_meta()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._run("BEGIN")
        try:
            yield
            self._run("COMMIT")
        except BaseException:
            with suppress(duckdb.Error):
                self._connection.execute("ROLLBACK")
            raise

    def _run(self, sql: str, *parameters: object) -> list[Any]:
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except duckdb.CatalogException:
            raise
        except duckdb.Error as error:
            raise self._translate(error) from error
        except RuntimeError as error:
            if "interrupted" in str(error).lower():
                raise KeyboardInterrupt from None
            raise

    def _translate(self, error: duckdb.Error) -> BaseException:
        message = str(error).partition("\n")[0]
        if isinstance(error, duckdb.InterruptException):
            return KeyboardInterrupt()
        if isinstance(error, duckdb.OutOfMemoryException):
            return OSError(errno.ENOMEM, message)
        if any(sign in message for sign in ("No space left", "File too large", "quota exceeded", "not enough space")):
            return OSError(errno.ENOSPC, "The disk is full. Free some space and run the command again", str(self.path))
        if "Permission denied" in message or "Read-only file system" in message:
            return OSError(errno.EACCES, "The log cannot be written", str(self.path))
        if "lock on file" in message or "being used by another process" in message:
            return ArchiveBusyError(f"Another program has {self.path} open. Close it and try again.")
        return self._damaged(message)

    def _damaged(self, what: str) -> ArchiveDamagedError:
        return ArchiveDamagedError(f"{self.path} is damaged: {what}. `sessionmem check` names what that touches.")


def _checksum(header: bytes, frame: bytes) -> str:
    digest = hashlib.sha256(header)
    digest.update(frame)
    return digest.hexdigest()[:32]


def _sliced(packed: Sequence[tuple[Entry, bytes]], step: int) -> Iterator[list[tuple[str, str, str]]]:
    """Batches of rows that each hold an entry's `seq`, a slice's `n`, and the slices from that one on, in hex."""
    rows: list[tuple[str, str, str]] = []
    size, run = 0, _BATCH_BYTES // step * step
    for entry, frame in packed:
        for start in range(0, len(frame), run):
            part = frame[start : start + run]
            rows.append((str(entry.seq), str(start // step), part.hex(" ", -step)))
            size += len(part)
            if size >= run:
                yield rows
                rows, size = [], 0
    if rows:
        yield rows


def _rows(element: str) -> str:
    """SQL for the rows in parameter 1. DuckDB takes one JSON text a hundred times faster than Python lists."""
    return f"""(SELECT unnest(from_json($1, '[["{element}"]]')) AS r)"""


def _json(rows: Iterable[Sequence[object]]) -> str:
    return msgspec.json.encode(rows).decode()
