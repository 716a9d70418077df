"""What the log is made of."""

from collections.abc import Iterable, Sequence

import xxhash
from msgspec import Struct

from sessionmem.model import Origin, Scope

ERASED_RECORD = b'{"forgotten":true}'
"""Stands where `forget` took a whole record, so that the others keep their numbers and lines."""
ERASED_TEXT = "[forgotten]"

StreamKey = tuple[str, str, str, str, int]


class Entry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A run of one stream's records. A stream is one version of one source, and only grows.

    An entry also says that the file at `origin.path` held the stream's first `offset + size` bytes. One without
    records says only that: it notes a copy or a move.
    """

    seq: int = 0
    time: str
    scope: Scope
    origin: Origin
    version: int
    record: int  # how many records come before these
    line: int  # how many line ends come before these
    lines: int = 0  # how many they hold
    offset: int
    size: int  # of the records in the source, which erasure does not change
    digest: str = ""  # of the same bytes, to recognise the source again
    moved_from: str | None = None
    redacted: bool = False  # `forget` took something out of these records
    lost: tuple[tuple[int, int], ...] = ()  # ranges of these records of which damage left only the line ends

    @property
    def stream(self) -> StreamKey:
        return self.scope.tenant, self.scope.user, self.scope.agent, self.origin.key, self.version

    @property
    def end(self) -> int:
        return self.offset + self.size


class Chunk(Struct, frozen=True):
    """An entry with its records."""

    entry: Entry
    records: Sequence[bytes]

    @property
    def readable(self) -> Sequence[bytes]:
        """The records that are not lost."""
        lost = {number for start, stop in self.entry.lost for number in range(start, stop)}
        return [record for number, record in enumerate(self.records) if number not in lost] if lost else self.records


def by_stream(entries: Iterable[Entry]) -> dict[StreamKey, list[Entry]]:
    streams: dict[StreamKey, list[Entry]] = {}
    for entry in entries:
        streams.setdefault(entry.stream, []).append(entry)
    return streams


def line_ends(record: bytes) -> int:
    """Nearly every record is one line, and `find` is many times faster than `count`."""
    first = record.find(b"\n")
    return 0 if first < 0 else 1 if first == len(record) - 1 else record.count(b"\n", first)


def source_digest(parts: Sequence[bytes]) -> str:
    digest = xxhash.xxh3_128()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()
