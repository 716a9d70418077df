"""Reading and appending to the log's DuckDB file. The caller holds the archive's lock while it is open."""

import errno
import hashlib
import os
import struct
import tempfile
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property
from itertools import starmap
from pathlib import Path
from typing import Any, Self, cast

import duckdb
import msgspec

from sessionmem.errors import ArchiveBusyError, LogDamagedError, UsageError
from sessionmem.log import frames, head, slices
from sessionmem.log.entries import Chunk, Entry

_ATTACH = f"ROW_GROUP_SIZE {slices.ROW_GROUP}, BLOCK_SIZE {slices.BLOCK}, STORAGE_VERSION 'v1.4.0'"
_TABLES = """
    CREATE TABLE meta (format INTEGER NOT NULL, generation VARCHAR NOT NULL);
    CREATE TABLE entries (seq BIGINT NOT NULL, header VARCHAR USING COMPRESSION zstd, checksum VARCHAR NOT NULL);
    CREATE TABLE slices (seq BIGINT, data BLOB USING COMPRESSION uncompressed);
    CREATE TABLE pieces (high BIGINT NOT NULL, low BIGINT NOT NULL, seq BIGINT NOT NULL, n INTEGER NOT NULL);
"""
_SETTINGS: dict[str, Any] = {
    "threads": 1,
    "async_threads": 0,  # An engine with threads crashes a forked child, which tries to join them.
    "memory_limit": "100MB",
    "temp_directory": "",
    "wal_autocheckpoint": "1B",  # With the next: a commit goes straight into the file, and never to a write-ahead one.
    "auto_checkpoint_skip_wal_threshold": 0,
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
    """An open log, which raises `LogDamagedError` at the first fault. `Salvage` reads on past one.

    Giving a `generation` creates it. Only a log of the current format may be written to: see `open_log`.
    """

    def __init__(self, path: Path, *, read_only: bool = False, generation: str | None = None) -> None:
        self.path = path
        self._frames = FrameCache(lambda seq: frames.unpack(self.frame(seq)))
        try:
            self._connection = _idle.pop()
        except IndexError:
            self._connection = duckdb.connect(config=_SETTINGS)
        try:
            with nullcontext(path) if read_only else _writable_name(path) as name:
                literal = str(name).replace("'", "''")
                self._run(f"ATTACH '{literal}' AS log (TYPE duckdb, {'READ_ONLY' if read_only else _ATTACH}); USE log")
            if generation:
                with self._transaction():
                    self._run(_TABLES)
                    self._run("INSERT INTO meta VALUES (?, ?)", head.FORMAT, generation)
            self.format, self.generation = self._run("SELECT max(format), max(generation) FROM meta")[0]
            head.refuse_newer(self.format, path.parent)
        except BaseException:
            self._connection.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        """Let go of the file. What is committed is durable already."""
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
        known = dict(places)
        packed = [
            (entry, cut.pack(entry.seq, places, frames.OPENING - entry.offset))
            for entry, cut in zip((chunk.entry for chunk in chunks), cuts, strict=True)
        ]
        pieces = [
            (*_HALVES.unpack(key), *held[start : start + 2])
            for key, held in places.items()
            for start in range(len(known.get(key, ())), len(held), 2)
        ]
        self._insert(packed, pieces)

    def adopt(self, packed: Sequence[tuple[Entry, bytes]], source: "Log") -> None:
        """Add another log's frames as they are. The entries that they point at must be here unchanged."""
        sql = "SELECT high, low, seq, n FROM pieces WHERE seq BETWEEN ? AND ?"
        seqs = {entry.seq for entry, _ in packed}
        pieces = source._run(sql, min(seqs), max(seqs))
        self._insert(packed, [piece for piece in pieces if piece[2] in seqs])

    def begin_generation(self) -> None:
        """Have all derived data made anew from this log."""
        self.generation = os.urandom(8).hex()
        self._run("UPDATE meta SET generation = ?", self.generation)
        vars(self).pop("head", None)

    def checkpoint(self) -> None:
        """Move everything from the write-ahead file into the main one."""
        self._run("CHECKPOINT log")

    def _insert(self, packed: Sequence[tuple[Entry, bytes]], pieces: Sequence[tuple[int, ...]]) -> None:
        vars(self).pop("head", None)
        entries = [(entry.seq, msgspec.json.encode(entry), frame) for entry, frame in packed]
        listed = [(str(seq), header.decode(), _checksum(header, frame)) for seq, header, frame in entries]
        rows = slices.cut(entries, self._run("SELECT count(*) FROM entries")[0][0], self.path.stat().st_size)
        with self._transaction():
            self._run(f"INSERT INTO entries SELECT r[1], r[2], r[3] FROM {_rows('VARCHAR')}", _json(listed))
            sql = f"INSERT INTO slices SELECT r[1], unhex(unnest(string_split(r[2], ' '))) FROM {_rows('VARCHAR')}"
            for some in _batches(rows):
                self._run(sql, _json(some))
            if pieces:
                self._run(f"INSERT INTO pieces SELECT r[1], r[2], r[3], r[4] FROM {_rows('BIGINT')}", _json(pieces))

    def _places(self, keys: set[bytes]) -> dict[bytes, frames.Places]:
        places: dict[bytes, frames.Places] = {}
        if keys:
            sql = f"SELECT seq, n, high, low FROM pieces WHERE high IN (SELECT r[1] FROM {_rows('BIGINT')})"
            for seq, number, high, low in sorted(self._run(sql, _json([_HALVES.unpack(key)[:1] for key in keys]))):
                key = _HALVES.pack(high, low)
                places[key] = (*places.get(key, ()), seq, number)[:4]
        return places

    # Reading

    def entries(self, after: int = 0) -> Iterator[Entry]:
        """The entries in order, unverified and without their records."""
        for _, header, _ in self._headers(after):
            yield self._entry(header)

    def packed(self, after: int = 0) -> Iterator[tuple[Entry, bytes]]:
        """The entries in order, each with its verified frame."""
        group: list[tuple[int, str, str]] = []
        weight = 0
        for row in self._headers(after):
            group.append(row)
            weight += self._entry(row[1]).size
            if weight > _READ_AHEAD or len(group) == _PAGE:
                yield from self._verified(group)
                group, weight = [], 0
        yield from self._verified(group)

    def chunks(self, after: int = 0) -> Iterator[Chunk]:
        return starmap(self.unpack, self.packed(after))

    def chunk(self, seq: int) -> Chunk:
        return self.unpack(*self._one(seq))

    def frame(self, seq: int) -> bytes:
        return self._one(seq)[1]

    def unpack(self, entry: Entry, data: bytes | frames.Frame) -> Chunk:
        """An entry with the records in its frame."""
        frame = frames.unpack(data) if isinstance(data, bytes) else data
        self._frames.keep(entry.seq, frame)
        return Chunk(entry, cast(list[bytes], frames.expand(entry.seq, frame, self._frames.get)))

    def verify_tables(self) -> None:
        """Read what reading the entries does not, so that DuckDB verifies those blocks' checksums too."""
        self._run("SELECT bit_xor(hash(high, low, seq, n)) FROM pieces")
        self._run("SELECT bit_xor(hash(data)) FROM slices WHERE seq IS NULL")

    def _headers(self, after: int) -> Iterator[tuple[int, str, str]]:
        last = self.head.seq
        for low in range(after, last, _PAGE):
            sql = "SELECT seq, header, checksum FROM entries WHERE seq > ? AND seq <= ? ORDER BY seq"
            yield from self._run(sql, low, low + _PAGE)

    def _verified(self, headers: Sequence[tuple[int, str, str]]) -> Iterator[tuple[Entry, bytes]]:
        if not headers:
            return
        sql = "SELECT seq, data FROM slices WHERE seq BETWEEN ? AND ?"  # They come in the order of their insertion.
        parts: dict[int, list[bytes]] = {}
        for seq, data in self._run(sql, headers[0][0], headers[-1][0]):
            parts.setdefault(seq, []).append(data)
        for seq, header, checksum in headers:
            frame = b"".join(parts.pop(seq, ())) if self.format == 1 else slices.frame_of(parts.pop(seq, ()))
            if _checksum(header.encode(), frame) != checksum:
                raise LogDamagedError(self.path, f"entry {seq} does not match its checksum")
            yield self._entry(header), frame

    def _one(self, seq: int) -> tuple[Entry, bytes]:
        for found in self._verified(self._run("SELECT seq, header, checksum FROM entries WHERE seq = ?", seq)):
            return found
        raise LogDamagedError(self.path, f"entry {seq} is missing")

    def _entry(self, header: str) -> Entry:
        try:
            return _decode_entry(header)
        except msgspec.MsgspecError as error:
            raise LogDamagedError(self.path, f"an entry's header cannot be read ({error})") from error

    # The connection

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
        except duckdb.Error as error:
            raise self._translate(error) from error
        except UnicodeDecodeError as error:  # DuckDB's message quotes the damaged bytes.
            raise LogDamagedError(self.path, "DuckDB cannot read it") from error
        except RuntimeError as error:
            if "interrupted" in str(error).lower():
                raise KeyboardInterrupt from None
            raise

    def _translate(self, error: duckdb.Error) -> BaseException:
        message = str(error).partition("\n")[0]
        if isinstance(error, duckdb.InterruptException):
            return KeyboardInterrupt()
        if isinstance(error, duckdb.OutOfMemoryException):
            return MemoryError(f"{self.path}: {message}")
        if any(sign in message for sign in ("No space left", "File too large", "quota exceeded", "not enough space")):
            return OSError(errno.ENOSPC, "The disk is full. Free some space and run the command again", str(self.path))
        if "Permission denied" in message or "Read-only file system" in message:
            return OSError(errno.EACCES, "The log cannot be written", str(self.path))
        if "lock on file" in message or "being used by another process" in message:
            return ArchiveBusyError(f"Another program has {self.path} open. Close it and try again.")
        if "Too many open files" in message:
            return OSError(errno.EMFILE, "Too many open files", str(self.path))
        return LogDamagedError(self.path, message)


class FrameCache:
    """The frames that were used last, since the next entry is likely to point at them."""

    def __init__(self, load: Callable[[int], frames.Frame | None]) -> None:
        self._load, self._size = load, 0
        self._frames: OrderedDict[int, frames.Frame] = OrderedDict()

    def get(self, seq: int) -> frames.Frame | None:
        if frame := self._frames.get(seq) or self._load(seq):
            self.keep(seq, frame)
        return frame

    def keep(self, seq: int, frame: frames.Frame) -> None:
        if seq not in self._frames:
            self._frames[seq] = frame
            self._size += len(frame.body) + 1000
        self._frames.move_to_end(seq)
        while self._size > _CACHED_BYTES:
            self._size -= len(self._frames.popitem(last=False)[1].body) + 1000


@contextmanager
def _writable_name(path: Path) -> Iterator[Path]:
    """DuckDB takes what follows a `?` for a URL's query, and cannot write there. So it opens a second name of the file.

    That name lasts only for the block, and is in the nearest folder above whose path has no `?`, or the temporary one.
    """
    real = path.resolve()
    if "?" not in str(real).removeprefix("\\\\?\\"):
        yield path
        return
    above = next(folder for folder in real.parents if "?" not in str(folder))
    for folder in (above, Path(tempfile.gettempdir())):
        if os.access(folder, os.W_OK) and folder.stat().st_dev == real.parent.stat().st_dev:
            break
    else:
        raise UsageError(f"DuckDB cannot write to {path} because of the `?`. Rename that folder.")
    name, is_new = folder / f".sessionmem-{os.urandom(8).hex()}", not real.exists()
    try:
        if not is_new:
            os.link(real, name)
        yield name
        if is_new:
            os.link(name, real)
    finally:
        name.unlink(missing_ok=True)


def _checksum(header: bytes, frame: bytes) -> str:
    digest = hashlib.sha256(header)
    digest.update(frame)
    return digest.hexdigest()[:32]


def _batches(rows: Iterable[slices.Row]) -> Iterator[list[tuple[str | None, str]]]:
    """Rows that each hold an entry's `seq` and some of its slices in hex, about a megabyte of them at a time."""
    batch: list[tuple[str | None, str]] = []
    size = 0
    for seq, parts in rows:
        batch.append((str(seq) if seq else None, " ".join([part.hex() for part in parts])))
        size += len(batch[-1][1]) // 2
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _rows(element: str) -> str:
    """SQL for the rows in parameter 1. DuckDB takes one JSON text a hundred times faster than Python lists."""
    return f"""(SELECT unnest(from_json($1, '[["{element}"]]')) AS r)"""


def _json(rows: Iterable[Sequence[object]]) -> str:
    return msgspec.json.encode(rows).decode()
