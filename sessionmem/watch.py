"""Archiving transcripts as they are written."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from msgspec.structs import replace
from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver, ObservedWatch
from watchdog.observers.polling import PollingObserver

from sessionmem import sources
from sessionmem.errors import ArchiveBusyError, InputError, SessionmemError
from sessionmem.model import Problem
from sessionmem.pipeline.ingest import Ingested, ingest
from sessionmem.pipeline.runner import lock
from sessionmem.pipeline.workspace import Workspace, update_slow_projections
from sessionmem.pipeline.writing import create

_QUIET_SECONDS = 0.25  # a batch starts when the files have been still for this long,
_LONGEST_DELAY = 1.0  # or at the latest this long after the first change
_LOCK_SECONDS = 1.0
_RETRY_SECONDS = 5.0
_EMBED_AFTER_SECONDS = 10.0
_POLL_SECONDS = 1.0
_OPEN_FILE_SECONDS = 24 * 3600  # an agent may still hold open a file that it wrote this recently
_CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
]


class _Stopped(BaseException):
    """Ends a batch between two commits."""


class Watcher(events.FileSystemEventHandler):
    """Ingests under `paths` whenever something changes there. `run` blocks until `stop` is called.

    `report` gets each batch that added something or met a new problem. Between batches only the watcher's own lock
    is held. With `poll`, changes are found by looking, for file systems that give no notice of them.
    """

    def __init__(
        self,
        workspace: Workspace,
        paths: Sequence[Path],
        report: Callable[[Ingested], None],
        warn: Callable[[str], None],
        *,
        embed: bool = True,
        poll: bool = False,
    ) -> None:
        self.roots = list(dict.fromkeys(path.expanduser().resolve() for path in paths or sources.default_paths()))
        if not self.roots:
            raise InputError("Found no coding agent's folder. Name what to follow: `sessionmem watch PATH`.")
        if missing := next((root for root in self.roots if not root.exists()), None):
            raise InputError(f"{missing} does not exist. Give a transcript, an SQLite store or a folder of them.")
        self._workspace, self._report, self._warn = workspace, report, warn
        self._embed, self._poll = embed, poll
        self._changed, self._recreated = set(self.roots), set[Path]()
        self._wake = threading.Condition()
        self._stopping = False
        self._reported: set[Problem | str] = set()
        self._watches: dict[Path, ObservedWatch] = {}
        self._open_files: dict[Path, str] = {}
        self._embedding: subprocess.Popen[bytes] | None = None

    def run(self, ready: Callable[[], None]) -> None:
        """Catch up, call `ready`, then follow."""
        create(self._workspace)
        with ExitStack() as stack, suppress(_Stopped):
            try:
                stack.enter_context(lock(self._workspace.root, "watch", 0))
            except ArchiveBusyError:
                raise ArchiveBusyError(f"`sessionmem watch` is already running on {self._workspace.root}.") from None
            observer = self._observe()  # first, so that nothing written during the catch-up is missed
            stack.callback(observer.join)
            stack.callback(observer.stop)
            stack.callback(self._end_embedding)
            self._batch(observer)
            ready()
            self._follow(observer)

    def stop(self) -> None:
        with self._wake:
            self._stopping = True
            self._wake.notify()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        name = os.fsdecode(event.dest_path or event.src_path)
        path = Path(name.removesuffix("-wal").removesuffix("-journal"))
        if name.endswith("-shm") or path.is_relative_to(self._workspace.root):
            return
        if roots := [root for root in self.roots if path.is_relative_to(root)]:
            with self._wake:
                self._changed.update(roots)
                self._recreated.update(root for root in roots if root == path and event.is_directory)
                self._wake.notify()

    def _follow(self, observer: BaseObserver) -> None:
        embed_at = time.monotonic() if self._embed else None
        while not self._stopping:
            if self._wait(embed_at):
                self._settle()
                if self._batch(observer) and self._embed and embed_at is None:
                    embed_at = time.monotonic() + _EMBED_AFTER_SECONDS
            if embed_at is not None and time.monotonic() >= embed_at and not self._stopping:
                embed_at = None if self._start_embedding() else time.monotonic() + _EMBED_AFTER_SECONDS

    def _wait(self, until: float | None) -> bool:
        """Sleep until something changes, and say whether it did. With nothing due, there is no timer at all."""
        timers = [max(until - time.monotonic(), 0)] if until is not None else []
        timers += [_POLL_SECONDS] if self._open_files or sys.platform == "win32" else []  # or Ctrl-C would not arrive
        with self._wake:
            if not self._changed and not self._stopping:
                self._wake.wait(min(timers, default=None))
            if any(_stamp(path) != stamp for path, stamp in self._open_files.items()):
                self._changed.update(self.roots)
            return bool(self._changed) and not self._stopping

    def _settle(self) -> None:
        end = time.monotonic() + _LONGEST_DELAY
        with self._wake:
            while not self._stopping and (left := end - time.monotonic()) > 0:
                if not self._wake.wait(min(left, _QUIET_SECONDS)):
                    return

    def _batch(self, observer: BaseObserver) -> bool:
        """Ingest the roots that changed, and say whether that added anything. What fails is tried again."""
        with self._wake:
            roots, recreated = [root for root in self.roots if root in self._changed], self._recreated
            self._changed, self._recreated = set(), set()
        try:
            for root in recreated:
                self._schedule(observer, root)
            self._note_open_files()
            if not (roots := [root for root in roots if root.exists()]):
                return False
            result = ingest(
                self._workspace, roots, embed=False, recall=False, timeout=_LOCK_SECONDS, progress=self._check
            )
        except (SessionmemError, OSError) as error:
            self._retry(roots, error)
            return False
        problems = [problem for problem in result.problems if problem not in self._reported]
        self._reported.update(problems)
        if result.events or problems:
            self._report(replace(result, problems=problems, skipped=[], warnings=()))
        return result.events > 0

    def _retry(self, roots: list[Path], error: Exception) -> None:
        busy = isinstance(error, ArchiveBusyError)
        if not busy and str(error) not in self._reported:
            self._reported.add(str(error))
            self._warn(f"{error} Trying again every {_RETRY_SECONDS:.0f} seconds.")
        with self._wake:
            self._changed.update(roots)
            self._wake.wait_for(lambda: self._stopping, 0 if busy else _RETRY_SECONDS)

    def _check(self, stage: str, done: int, total: int) -> None:
        if self._stopping:
            raise _Stopped

    def _observe(self) -> BaseObserver:
        observer = PollingObserver(timeout=_POLL_SECONDS) if self._poll else Observer()
        observer.start()
        try:
            for root in self.roots:
                # The parent tells of a file, of its write-ahead log, and of a folder that is created again.
                with suppress(PermissionError):
                    observer.schedule(self, str(root.parent), event_filter=_CHANGES)
                self._schedule(observer, root)
        except OSError as error:
            observer.stop()
            if self._poll:
                raise
            self._warn(f"The system gives no notice of changes ({error}), so files are looked at every second.")
            self._poll, self._watches = True, {}
            return self._observe()
        return observer

    def _schedule(self, observer: BaseObserver, root: Path) -> None:
        if root in self._watches:
            with suppress(KeyError):
                observer.unschedule(self._watches.pop(root))
        if root.is_dir():
            self._watches[root] = observer.schedule(self, str(root), recursive=True, event_filter=_CHANGES)

    def _note_open_files(self) -> None:
        """macOS and Windows may say nothing of a file until its writer closes it, so recent files are looked at."""
        if sys.platform != "linux" and not self._poll:
            since = time.time() - _OPEN_FILE_SECONDS
            found = sources.discover([root for root in self.roots if root.exists()])
            paths = [file.path for file in found if not file.path.is_relative_to(self._workspace.root)]
            self._open_files = {path: _stamp(path) for path in paths if path.stat().st_mtime > since}

    def _start_embedding(self) -> bool:
        """Embed in another process, which never delays a batch and gives the model's memory back when it ends."""
        if self._embedding and self._embedding.poll() is None:
            return False
        command = [sys.executable, "-P", "-m", "sessionmem.watch", str(self._workspace.root)]
        self._embedding = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        threading.Thread(target=self._embedding.wait, daemon=True).start()
        return True

    def _end_embedding(self) -> None:
        if self._embedding:
            self._embedding.terminate()
            self._embedding.wait()


def _stamp(path: Path) -> str:
    return next((file.stamp for file in sources.discover([path])), "") if path.exists() else ""


def _embed(root: str) -> None:
    """Catch up the projections that a batch leaves behind."""
    if sys.platform != "win32":
        os.nice(10)
    with closing(Workspace(root)) as workspace:
        if warnings := update_slow_projections(workspace):
            raise SessionmemError(warnings[0])


if __name__ == "__main__":
    try:
        _embed(sys.argv[1])
    except (SessionmemError, OSError) as failure:
        sys.exit(f"sessionmem: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
