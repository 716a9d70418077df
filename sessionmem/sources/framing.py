"""Cutting a stream into records that join up to the same bytes, and finding the value in a record.

| framing | a record is |
|---|---|
| `lines` | a line with its newline |
| `values` | one of a run of pretty-printed values, with the blank space after it |
| `array` | an element with the comma after it; or all that comes before the first, or after the last |
| `text` | the whole file |
"""

import io
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO

from sessionmem.errors import InputError
from sessionmem.importers.content import try_decode
from sessionmem.sources.scanner import MIB, WRAPPER_KEYS, Scanner, too_large

RECORD_BYTES = 256 * MIB  # of one line, one element of an array, or one spilled tool result

_BLANK = b" \t\r\n\0"  # a crash can leave a run of zeros in a file
_BLOCK, _NEWLINE = 1 << 18, ord("\n")
_HEAD_RECORDS = 100_000  # blank lines included
_SEPARATORS = _BLANK + b","
_OPENING = re.compile(rf'(^|"({"|".join(WRAPPER_KEYS)})"[\s,:]*)\[$'.encode())


def value_in(framing: str, record: bytes) -> bytes | None:
    """The JSON value or the text in a stored record; None if it is only punctuation or blank."""
    if framing == "text":
        return record.removeprefix(BOM_UTF8) or None
    if len(record) > _BLOCK and record.startswith(b"{") and record.endswith(b"}\n"):
        return record  # Not worth a copy, since JSON allows the newline.
    data = record.strip(_SEPARATORS).removeprefix(BOM_UTF8).lstrip(_BLANK)
    if framing == "array" and (data.startswith(b"]") or (data.endswith(b"[") and _OPENING.search(data))):
        return None
    return data or None


def cut(stream: IO[bytes], framing: str, offset: int = 0, limit: int | None = None) -> Iterator[bytes]:
    """The records from `offset` on, as `Feed.records` describes them. None may be longer than `limit`."""
    limit = limit or RECORD_BYTES
    if framing == "array":  # what an offset is inside of shows only from the start
        return after(offset, Scanner(stream, limit).elements())
    stream.seek(offset)
    if framing == "values":
        return Scanner(stream, limit).values()
    return _whole(stream, limit) if framing == "text" else _lines(stream, limit)


def _lines(stream: IO[bytes], limit: int) -> Iterator[bytes]:
    """A file's own `readline` walks a long line byte by byte. `read1` gives up all that lies before any damage."""
    read = getattr(stream, "read1", stream.read)
    parts: list[bytes] = []  # of a line that began in an earlier block
    size = 0
    while block := read(_BLOCK):
        for part in io.BytesIO(block):
            size += len(part)
            if size > limit:
                raise too_large(limit)
            if part[-1] != _NEWLINE:
                parts.append(part)
                continue
            line, parts, size = b"".join([*parts, part]) if parts else part, [], 0
            yield line
    if line := b"".join(parts):
        data = value_in("lines", line)
        if isinstance(try_decode(data), dict | list) if data else b"\0" not in line:
            yield line


def _whole(stream: IO[bytes], limit: int) -> Iterator[bytes]:
    blocks: list[bytes] = []
    while block := stream.read(min(limit + 1, MIB)):
        blocks.append(block)
        if sum(map(len, blocks)) > limit:
            raise too_large(limit)
    if blocks:
        yield b"".join(blocks)


def after(offset: int, records: Iterable[bytes]) -> Iterator[bytes]:
    """The records without their first `offset` bytes."""
    for record in records:
        if offset < len(record):
            yield record[offset:]
        offset = max(0, offset - len(record))


def first_values(stream: IO[bytes], framing: str, count: int, limit: int | None = None) -> tuple[list[object], int]:
    """Up to `count` values from the start of a stream, and the number of broken records among them.

    Raises only if not one record can be read.
    """
    values: list[object] = []
    broken = size = 0
    try:
        for record in islice(cut(stream, framing, limit=limit), _HEAD_RECORDS):
            size += len(record)
            if data := value_in(framing, record):
                decoded = try_decode(data)
                if decoded is None:
                    broken += 1
                else:
                    values.append(decoded)
            if len(values) + broken >= count or size > (MIB if values else RECORD_BYTES):
                break
    except (InputError, MemoryError):
        if not values:
            raise
    return values, broken
