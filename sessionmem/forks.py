"""Letting the calling program fork, as multiprocessing and pre-fork servers do.

SQLite keeps account of its file locks in memory, and a child inherits the account without the locks. Its connections
would then go on writing to a log that the parent has deleted. So a fork waits for the calls that other threads are in,
and every connection is closed before it. Where that cannot be, the child leaves the open files alone.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from types import FunctionType
from typing import Protocol, TypeVar
from weakref import WeakSet

from sessionmem.errors import ArchiveBusyError

_CALL_SECONDS = 10.0  # A fork does not wait for a call that has run for longer, such as a large ingest.
_JOB_SECONDS = 120.0  # The program cannot see background jobs, and one of them may be loading a model.

C = TypeVar("C", bound=type)


class Holder(Protocol):
    path: Path

    def close(self) -> None: ...


_changed = threading.Condition()
_calls: dict[int, float] = {}  # for each thread that is in a call, until when a fork waits for it
_forking: set[int] = set()
_holders: WeakSet[Holder] = WeakSet()
_inherited: set[Path] = set()


@cache
def expect() -> None:
    """Be ready for forks from now on. The command line has none, and saves these imports."""
    if hasattr(os, "register_at_fork"):
        # Hooks run last first. Those of these modules take locks which a call needs in order to end.
        for name in ("logging", "concurrent.futures.thread", "filelock"):
            import_module(name)
        os.register_at_fork(before=_before, after_in_parent=_in_parent, after_in_child=_in_child)


def guarded(cls: C) -> C:
    """Make each of a class's public methods a `call`."""
    for name, member in list(vars(cls).items()):
        if isinstance(member, FunctionType) and not name.startswith("_"):
            setattr(cls, name, call()(member))
    return cls


@contextmanager
def call(*, background: bool = False) -> Iterator[None]:
    """Work with an archive's files, which a fork should not cut in two."""
    if (thread := threading.get_ident()) in _calls:
        yield
        return
    try:
        with _changed:
            _changed.wait_for(lambda: not _forking or (background and _calls))  # A call may be waiting for this job.
            _calls[thread] = time.monotonic() + (_JOB_SECONDS if background else _CALL_SECONDS)
        yield
    finally:
        with _changed:
            _calls.pop(thread, None)
            _changed.notify_all()


def opening(holder: Holder) -> None:
    """Note that `holder` opens its file. Raises if this process inherited that file open."""
    if holder.path in _inherited:
        raise ArchiveBusyError(
            f"This process was forked while its parent was in the middle of using {holder.path}, so it cannot use that "
            "safely. Fork between calls, or start the process with multiprocessing's spawn or forkserver."
        )
    with _changed:
        _holders.add(holder)


def closing(holder: Holder) -> bool:
    """Note that `holder` closes its file. False if it must not, since that would undo the parent's work."""
    with _changed:
        _holders.discard(holder)
    return holder.path not in _inherited


def _before() -> None:
    thread = threading.get_ident()
    _changed.acquire()
    _forking.add(thread)
    while _calls and thread not in _calls and (left := max(_calls.values()) - time.monotonic()) > 0:
        _changed.wait(left)
    if not _calls:
        for holder in list(_holders):
            holder.close()


def _in_parent() -> None:
    _forking.discard(threading.get_ident())
    _changed.notify_all()
    _changed.release()


def _in_child() -> None:
    global _changed
    _changed = threading.Condition()
    _forking.clear()
    for thread in _calls.keys() - {threading.get_ident()}:
        del _calls[thread]
    for holder in _holders:
        import ctypes

        _inherited.add(holder.path)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(holder))  # It must not be closed even at exit.
