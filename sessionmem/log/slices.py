"""How a commit's entries lie in the file: as slices that say what they are, check themselves, and mend each other.

DuckDB refuses a whole block for one wrong bit, and the whole file for one in its own bookkeeping. It stores slices as
they are, so `Scan` finds them in the file's bytes without it.
"""

import os
import re
import struct
import zlib
from array import array
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import starmap
from pathlib import Path
from typing import IO, NamedTuple

BLOCK = 16384
ROW_GROUP = 2048

_MARK, _ENTRY_MARK = b"\xf5\xa7", b"\xf5\xa7\xe1\x9c"
_START = struct.Struct("<2sBHIHB")  # mark, stride of a parity slice or else 0, length, commit, index in 16 + 8 bits
_ENTRY = struct.Struct("<4sIII")  # mark, place among all entries, the lengths of header and frame
_CHECK = 4
_AROUND = _START.size + _CHECK
_FEWEST_IN_BLOCK, _MOST_IN_BLOCK = 8, 80
_SLICES_PER_LOG = 100_000
_PARITY_SHARE = 16
_AT_ONCE = 256
_SECTOR, _WINDOW = 4096, 4 << 20

Row = tuple[int | None, list[bytes]]
"""An entry's `seq` and some of its slices. Parity and padding belong to no entry."""


def cut(entries: Sequence[tuple[int, bytes, bytes]], before: int, log_size: int) -> Iterator[Row]:
    """One commit's rows. An entry is given by its `seq`, header and frame, and `before` others are in the log."""
    starts = []
    for place, (_, header, frame) in enumerate(entries, before + 1):
        packed = zlib.compress(header)
        starts.append(_ENTRY.pack(_ENTRY_MARK, place, len(packed), len(frame)) + packed)
    sizes = [len(start) + len(frame) for start, (_, _, frame) in zip(starts, entries, strict=True)]
    step, stride, padding = _layout(sizes, log_size)
    commit = (entries[0][0] << 8 | os.urandom(1)[0]) & 0xFFFFFFFF  # One that failed may have left slices behind.

    def sealed(index: int, data: bytes, stride: int = 0) -> bytes:
        data = _START.pack(_MARK, stride, len(data), commit, index & 0xFFFF, index >> 16) + data
        return data + zlib.crc32(data).to_bytes(_CHECK)

    parity, count = [0] * stride, 0
    for start, (seq, _, frame), size in zip(starts, entries, sizes, strict=True):
        for run in range(0, size, step * _AT_ONCE):  # A frame can be huge, and is not copied whole.
            stop = run + step * _AT_ONCE
            data = start[run:stop] + frame[max(run - len(start), 0) : max(stop - len(start), 0)]
            parts = list(enumerate((data[at : at + step] for at in range(0, len(data), step)), count))
            for index, part in parts:
                parity[index % stride] ^= int.from_bytes(part, "little")
            count += len(parts)
            yield seq, list(starmap(sealed, parts))
    last = [sealed(i, parity[i % stride].to_bytes(step, "little"), stride) for i in range(count, count + stride)]
    yield None, last + [b""] * padding


def _layout(sizes: Sequence[int], log_size: int) -> tuple[int, int, int]:
    """How many bytes go into a slice, how many parity slices there are, and how many empty rows follow.

    DuckDB rewrites a table's last row group at every checkpoint unless it is full, and the old copy stays in the file
    as free space. So a large commit fills its row groups. A small one's slices grow with the log, so that a row group
    is about a fiftieth of it. Either way they fill a block exactly, and parity is worth up to two blocks.
    """

    def fitting(in_block: int) -> tuple[int, int, int]:
        step = (BLOCK - 16) // in_block - 4 - _AROUND  # DuckDB takes 16 bytes of a block, and 4 for each row.
        count = sum(-(-size // step) for size in sizes)
        stride = min(count, 2 * in_block, -(-count * len(sizes) // _PARITY_SHARE))
        return step, stride, count + stride

    choices = [fitting(in_block) for in_block in range(_MOST_IN_BLOCK, _FEWEST_IN_BLOCK - 1, -1)]
    if choices[0][2] >= ROW_GROUP:
        room = choices[-1][2] + -choices[-1][2] % ROW_GROUP
        step, stride, rows = next(choice for choice in choices if choice[2] <= room)
        return step, stride, room - rows
    wanted = min(log_size // _SLICES_PER_LOG, sum(sizes) // _PARITY_SHARE)
    return *next((choice for choice in choices if choice[0] >= wanted), choices[-1])[:2], 0


def _xor(parts: Sequence[bytes]) -> bytes:
    total = 0
    for part in parts:
        total ^= int.from_bytes(part, "little")
    return total.to_bytes(max(map(len, parts)), "little")


def frame_of(slices: Sequence[bytes]) -> bytes:
    """The frame in an entry's slices, unverified."""
    blob = b"".join([data[_START.size : -_CHECK] for data in slices])
    return blob[_ENTRY.size + _ENTRY.unpack_from(blob)[2] :] if len(blob) >= _ENTRY.size else b""


class _Commit:
    """Where the sound slices of one commit lie, and what the others were before their damage."""

    def __init__(self) -> None:
        self.places = array("q")  # for each index: position << 12 | length, or 0
        self.parity: dict[int, int] = {}  # the stride, by index
        self.starts: set[int] = set()  # the indexes at which an entry seems to begin
        self.mended: dict[int, bytes] = {}

    def has(self, index: int) -> bool:
        return index in self.mended or (index < len(self.places) and bool(self.places[index]))

    def slice(self, file: IO[bytes], index: int) -> bytes:
        return self.mended.get(index) or _read(file, self.places[index] >> 12, self.places[index] & 0xFFF)

    def mend(self, file: IO[bytes]) -> None:
        for last, stride in self.parity.items():
            members = range(last % stride, last + 1, stride)
            missing = [index for index in members if not self.has(index)]
            if len(missing) == 1:
                data = self.mended[missing[0]] = _xor([self.slice(file, i) for i in members if i != missing[0]])
                if data.startswith(_ENTRY_MARK):
                    self.starts.add(missing[0])

    def read(self, file: IO[bytes], index: int, size: int) -> bytes:
        """`size` bytes from that slice on, or as many as come before a lost one."""
        data = bytearray()
        while len(data) < size and self.has(index):
            data += self.slice(file, index)
            index += 1
        return bytes(data[:size])


class Found(NamedTuple):
    """An entry in the file's bytes. `place` counts from 1 among all entries, whatever their `seq`."""

    header: bytes
    place: int
    commit: _Commit
    first: int
    frame: slice


class Scan:
    """Every entry whose header is left in a file, however little else of the file is."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.found: list[Found] = []
        with path.open("rb", buffering=0) as file:
            for commit in _commits(file).values():
                commit.mend(file)
                self.found += filter(None, (_entry(file, commit, index) for index in sorted(commit.starts)))

    def frame(self, found: Found) -> bytes:
        """The entry's frame, or as much of its beginning as is left."""
        with self._path.open("rb", buffering=0) as file:
            return found.commit.read(file, found.first, found.frame.stop)[found.frame]


def _commits(file: IO[bytes]) -> dict[int, _Commit]:
    commits: dict[int, _Commit] = {}
    for base in range(0, file.seek(0, os.SEEK_END), _WINDOW):
        window = _read(file, base, _WINDOW + _SECTOR)
        for match in re.finditer(_MARK, window[: len(window) - _AROUND]):
            start = match.start()
            end = start + _AROUND + _START.unpack_from(window, start)[2]
            if end - start >= _SECTOR or not (sound := _corrected(window[start:end])):
                continue
            _, stride, length, number, low, high = _START.unpack_from(sound)
            commit, index = commits.get(number) or commits.setdefault(number, _Commit()), high << 16 | low
            if window.startswith(sound, start):
                commit.places.extend([0] * (index + 1 - len(commit.places)))
                commit.places[index] = (base + start + _START.size) << 12 | length
            else:
                commit.mended[index] = sound[_START.size :]
            if stride:
                commit.parity[index] = stride
            elif sound.startswith(_ENTRY_MARK, _START.size):
                commit.starts.add(index)
    return commits


def _corrected(sealed: bytes) -> bytes | None:
    """A slice without its checksum, if at most one of its bits was wrong. The checksum's error tells which."""
    data = sealed[:-_CHECK]
    error = zlib.crc32(data) ^ int.from_bytes(sealed[-_CHECK:])
    if error.bit_count() <= 1:
        return data
    distance, bit = _single_errors().get(error, (len(data), 0))
    if (place := len(data) - 1 - distance) < 0:
        return None
    return data[:place] + bytes([data[place] ^ bit]) + data[place + 1 :]


@cache
def _single_errors() -> dict[int, tuple[int, int]]:
    """For the error that one wrong bit leaves in a CRC: how many bytes follow that bit's, and the bit."""
    errors = {}
    for bit in (1 << shift for shift in range(8)):
        wrong, right = zlib.crc32(bytes([bit])), zlib.crc32(b"\0")
        for distance in range(BLOCK // _FEWEST_IN_BLOCK):
            errors[wrong ^ right] = distance, bit
            wrong, right = zlib.crc32(b"\0", wrong), zlib.crc32(b"\0", right)
    return errors


def _entry(file: IO[bytes], commit: _Commit, index: int) -> Found | None:
    try:
        _, place, header, frame = _ENTRY.unpack(commit.read(file, index, _ENTRY.size))
        start = _ENTRY.size + header
        text = zlib.decompress(commit.read(file, index, start)[_ENTRY.size :])
    except (struct.error, zlib.error):
        return None
    return Found(text, place, commit, index, slice(start, start + frame))


def _read(file: IO[bytes], position: int, size: int) -> bytes:
    """A sector that the disk cannot read is given as zeros."""
    try:
        file.seek(position)
        return file.read(size)
    except OSError:
        if size <= _SECTOR:
            return bytes(size)
        return b"".join(_read(file, at, _SECTOR) for at in range(position, position + size, _SECTOR))
