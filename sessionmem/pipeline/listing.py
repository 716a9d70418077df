"""What a log holds, told by the log alone: its streams, their files and their records."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple

from sessionmem.errors import ArchiveBusyError
from sessionmem.log.entries import Chunk, Entry, StreamKey, by_stream
from sessionmem.log.head import LOG_FILE, read_head
from sessionmem.log.salvage import Salvage
from sessionmem.model import Origin, Scope
from sessionmem.pipeline.runner import lock
from sessionmem.sources import Origins

_READ_AT_ONCE = 32 << 20
_ENTRY_WEIGHT = 10_000


class File(NamedTuple):
    """A place where a stream's first `size` bytes were found. `entries` are all of the stream's that have records."""

    origin: Origin
    size: int
    stream: StreamKey
    entries: list[Entry]

    @property
    def is_whole(self) -> bool:
        return self.size == self.entries[-1].end


class Listing:
    """A log as it was at the start, read past any damage. `opened` locks it, and is used for moments at a time."""

    def __init__(self, opened: Callable[[], AbstractContextManager[Salvage]]) -> None:
        self._opened = opened
        with opened() as log:
            self.entries, self._generation, self.faults = log.entries(), log.generation, log.faults
        self.streams = by_stream(self.entries)
        self._order = [entry for entries in self.streams.values() for entry in entries]
        self._place = {entry.seq: place for place, entry in enumerate(self._order)}
        self._origins: dict[str, Origins] = {}
        self._ahead: dict[int, Chunk] = {}
        self._next = self._reach = 0

    def files(self, scope: Scope) -> list[File]:
        """Of a tenant and user, oldest first."""
        held = by_stream(entry for entry in self.entries if entry.size)
        files: dict[tuple[StreamKey, str | None], File] = {}
        for entry in self.entries:
            if entry.stream[:2] == (scope.tenant, scope.user) and entry.stream in held:
                files.pop((entry.stream, entry.moved_from), None)
                files.pop((entry.stream, entry.origin.path), None)
                files[entry.stream, entry.origin.path] = File(entry.origin, entry.end, entry.stream, held[entry.stream])
        return list(files.values())

    def origins(self, importer: str) -> Origins:
        if importer not in self._origins:
            found = (entries[-1].origin for entries in self.streams.values())
            self._origins[importer] = Origins(origin for origin in found if origin.importer == importer)
        return self._origins[importer]

    def chunks(self, entries: Iterable[Entry]) -> Iterator[Chunk]:
        for entry in entries:
            if entry.seq not in self._ahead:
                self._read_from(self._place[entry.seq])
            yield self._ahead[entry.seq]

    def _read_from(self, place: int) -> None:
        """It reads further ahead while the entries are asked for in their order."""
        self._reach = min(4 * self._reach + _ENTRY_WEIGHT, _READ_AT_ONCE) if 0 <= place - self._next < 8 else 0
        self._ahead, size = {}, 0
        with self._opened() as log:
            if log.generation != self._generation:
                raise ArchiveBusyError(f"{log.path} was rewritten meanwhile. Run the command again.")
            while place < len(self._order) and size <= self._reach:
                entry = self._order[place]
                self._ahead[entry.seq] = log.chunk(entry.seq)
                size, place = size + entry.size + _ENTRY_WEIGHT, place + 1
            self._next, self.faults = place, log.faults or self.faults


def of_other(folder: Path, timeout: float | None = None) -> Listing:
    """Another archive's. Nothing but its log is opened, and nothing in it is changed."""
    read_head(folder)  # Refuses a newer format before anything is opened.
    last: Salvage | None = None

    @contextmanager
    def opened() -> Iterator[Salvage]:
        nonlocal last
        with lock(folder, "write", timeout, to_read=True):
            last = last if last and last.is_worth_keeping else Salvage(folder / LOG_FILE)
            with last:
                yield last

    return Listing(opened)
