"""Reading a file that the calling program may hold locks on, such as its own live SQLite store.

Closing any descriptor of a file drops all of the process's POSIX locks on it. Another process then takes itself for a
database's last user, and deletes the log with this one's later commits. So a descriptor is set aside, and used again,
until no other in this process leads to its file.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

SQLITE_MAGIC = b"SQLite format 3\0"

_BUFFER = 1 << 16
_NEVER_LOCKED = (b"{", b"[", b"\x28\xb5\x2f\xfd", b"\x1f\x8b", b"PK\x03\x04")  # JSON, zstd, gzip, zip
_LINGERING = 32  # databases, which another thread could open and lock between a look and the closing

_Identity = tuple[int, int]


class _Aside(NamedTuple):
    file: _Identity
    is_database: bool


_aside: dict[int, _Aside] = {}
_guard = threading.RLock()  # The collector may end a reader at any time.


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    if os.name != "posix":  # Locks belong to their handle.
        with path.open("rb", buffering=_BUFFER) as file:
            yield file
        return
    descriptor = _take(path)
    try:
        os.lseek(descriptor, 0, os.SEEK_SET)
        with open(descriptor, "rb", buffering=_BUFFER, closefd=False) as file:
            yield file
    finally:
        _give_back(descriptor, path)


def is_open(path: Path) -> bool:
    """Whether the calling program may have the file open."""
    if os.name != "posix":
        return False
    with _guard:
        others = _open_elsewhere()
    return others is None or _identity(path) in others


def _take(path: Path) -> int:
    wanted = _identity(path)
    with _guard:
        for descriptor, (identity, _) in list(_aside.items()):
            if identity == wanted and descriptor in _aside:
                del _aside[descriptor]
                return descriptor
    return os.open(path, os.O_RDONLY)


def _give_back(descriptor: int, path: Path) -> None:
    try:
        start = os.pread(descriptor, len(SQLITE_MAGIC), 0)
    except OSError:
        start = None
    if start is None or start.startswith(_NEVER_LOCKED):
        os.close(descriptor)
        return
    with _guard:
        may_be_database = start in (SQLITE_MAGIC, b"") or path.name.endswith("-shm")
        _aside[descriptor] = _Aside(_identity(descriptor), may_be_database)
        others = _open_elsewhere()
        databases = [each for each, (_, is_database) in _aside.items() if is_database and os.fstat(each).st_nlink]
        lingering = databases[-_LINGERING:] if threading.active_count() > 1 else []
        for each, (identity, is_database) in list(_aside.items()):
            needed = each in lingering or (is_database if others is None else identity in others)
            if not needed and each in _aside:
                del _aside[each]
                os.close(each)


def _open_elsewhere() -> set[_Identity] | None:
    """The files of this process's other descriptors, or None where the system does not list them."""
    try:
        numbers = set(map(int, os.listdir("/dev/fd")))
    except OSError:
        return None
    found = set()
    for number in numbers - _aside.keys():
        with suppress(OSError):
            found.add(_identity(number))
    return found if numbers >= _aside.keys() else None


def _identity(file: Path | int) -> _Identity:
    status = os.stat(file)
    return status.st_dev, status.st_ino


def _in_child() -> None:
    """A child has no locks to lose, and would share its parent's position in each file."""
    global _guard
    _guard = threading.RLock()
    while _aside:
        os.close(_aside.popitem()[0])


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
