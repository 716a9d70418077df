"""Noticing that tantivy's files are damaged."""

import errno
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sessionmem.indexes.projection import IndexDamagedError

_SEGMENT_FILES = ("idx", "pos", "term", "store", "fast", "fieldnorm")
_UNWRITABLE = {
    "StorageFull": errno.ENOSPC,
    "No space left": errno.ENOSPC,
    "too large": errno.EFBIG,
    "PermissionDenied": errno.EACCES,
    "ReadOnlyFilesystem": errno.EROFS,
}


@contextmanager
def reported_as_damage() -> Iterator[None]:
    """tantivy raises ValueError for every failure, and panics on some damage. Tell a full disk from the rest."""
    try:
        yield
    except BaseException as error:
        if type(error) is not ValueError and type(error).__name__ != "PanicException":
            raise
        for sign, number in _UNWRITABLE.items():
            if sign in str(error):
                raise OSError(number, f"The exact index cannot be written: {error}") from error
        raise IndexDamagedError(f"the exact index failed: {error}") from error


def damaged_files(folder: Path) -> Iterator[str]:
    """The files in use whose bytes differ from their checksum."""
    for segment in json.loads((folder / "meta.json").read_bytes())["segments"]:
        suffixes = [*_SEGMENT_FILES, *([f"{segment['deletes']['opstamp']}.del"] if segment["deletes"] else [])]
        for suffix in suffixes:
            path = folder / f"{segment['segment_id'].replace('-', '')}.{suffix}"
            if not _is_intact(path):
                yield path.name


def _is_intact(path: Path) -> bool:
    """A tantivy file ends with a JSON footer that holds its CRC-32, the footer's length, and four magic bytes."""
    with path.open("rb") as file:
        left = file.seek(-8, os.SEEK_END)
        footer_length = int.from_bytes(file.read(4), "little")
        left -= footer_length
        file.seek(0)
        crc = 0
        while left > 0 and (block := file.read(min(left, 1 << 20))):
            crc, left = zlib.crc32(block, crc), left - len(block)
        return left == 0 and f'"crc":{crc}}}'.encode() in file.read(footer_length)
