"""Reading a log that may be damaged: all that is left of it, with what is lost marked in its entries."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from itertools import groupby, pairwise
from pathlib import Path
from typing import Self, TypeVar

import msgspec
from msgspec.structs import replace

from sessionmem.errors import LogDamagedError
from sessionmem.log import frames, slices
from sessionmem.log.database import FrameCache, Log
from sessionmem.log.entries import Chunk, Entry, by_stream, line_ends, source_digest
from sessionmem.log.head import FORMAT, Head, read_head
from sessionmem.times import now

T = TypeVar("T")

UNTRACED = "some entries are lost without trace, so not every gap can be named"


class Salvage:
    """Reads through DuckDB until that meets a fault, and from then on out of the file's own bytes.

    `derived` is how far a log of its generation is known to have gone, and `remembered` gives that log's entries. They
    name what this one has lost without trace. `faults` says what has been found wrong with the file so far.
    """

    def __init__(
        self, path: Path, derived: Head | None = None, remembered: Callable[[], Iterable[Entry]] = tuple
    ) -> None:
        self.path, self._stamp = path, _stamp(path)
        self.faults: list[str] = []
        self._stack = ExitStack()
        self._log: Log | None = None
        self._frames = FrameCache(self._frame)
        self._own = self._ask(lambda log: log.head)
        self._noted = self._own or read_head(path.parent) or derived or Head(FORMAT, "", 0)
        self.format, self.generation = self._noted.format, self._noted.generation
        self._remembered = remembered if derived and derived.generation == self.generation else tuple
        if derived and self._own and derived.generation == self.generation and derived.seq > self._own.seq:
            self.faults.append("it ends earlier than it did")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._stack.close()
        self._log = None

    @property
    def is_worth_keeping(self) -> bool:
        """Whether to enter it again in place of a new one, which would scan the same damaged file."""
        return bool(self.faults) and self._stamp == _stamp(self.path)

    @property
    def head(self) -> Head:
        seq = max(self._entries, default=0) if self.faults else self._noted.seq
        return Head(self.format, self.generation, seq)

    def verify(self, *, entries: bool = True) -> None:
        """Make `faults` complete, by reading all that is in use: without `entries`, what `chunks` does not."""
        if entries and not self.faults:
            self._ask(lambda log: sum(1 for _ in log.packed()))
        if not self.faults:
            self._ask(Log.verify_tables)
        if self.faults:
            self.entries()

    def entries(self) -> list[Entry]:
        """In order. Only its chunk tells whether an entry has lost records since it was written."""
        listed = None if self.faults else self._ask(lambda log: list(log.entries()))
        return list(self._entries.values()) if listed is None else listed

    def chunks(self, after: int = 0) -> Iterator[Chunk]:
        if self._log and not self.faults:
            try:
                for chunk in self._log.chunks(after):
                    after = chunk.entry.seq
                    yield chunk
                return
            except LogDamagedError as error:
                self._note(error)
        yield from (self._salvaged(entry) for seq, entry in self._entries.items() if seq > after)

    def chunk(self, seq: int) -> Chunk:
        if not self.faults and (chunk := self._ask(lambda log: log.chunk(seq))):
            return chunk
        if seq not in self._entries:
            raise LogDamagedError(self.path, f"entry {seq} is missing")
        return self._salvaged(self._entries[seq])

    def _ask(self, question: Callable[[Log], T]) -> T | None:
        """DuckDB's answer, or None. After a fault it may refuse the connection, so the next question gets a new one."""
        try:
            self._log = self._log or self._stack.enter_context(Log(self.path, read_only=True))
            return question(self._log)
        except LogDamagedError as error:
            self._note(error)
            return None

    def _note(self, error: LogDamagedError) -> None:
        self._stack.__exit__(type(error), error, None)
        self._log, self.faults = None, self.faults or [error.args[1]]

    # Past a fault

    @cached_property
    def _scan(self) -> slices.Scan:
        return slices.Scan(self.path)

    @cached_property
    def _found(self) -> dict[int, list[tuple[Entry, slices.Found]]]:
        """By `seq`, oldest first: a commit that failed can have left an entry whose `seq` was given again."""
        found: dict[int, list[tuple[Entry, slices.Found]]] = {}
        for one in self._scan.found:
            with suppress(msgspec.MsgspecError):
                entry = msgspec.json.decode(one.header, type=Entry)
                found.setdefault(entry.seq, []).append((entry, one))
        return {seq: sorted(some, key=lambda pair: pair[0].time) for seq, some in found.items()}

    @cached_property
    def _entries(self) -> dict[int, Entry]:
        listed = self._ask(lambda log: list(log.entries())) if self._own else None
        last = self._noted.seq or max(self._found, default=0)
        found = [some[-1] for seq, some in self._found.items() if seq <= last]
        entries = {entry.seq: entry for entry in ([entry for entry, _ in found] if listed is None else listed)}
        for seq, entry in ({entry.seq: entry for entry in self._remembered()} | entries).items():
            same = [pair for pair in self._found.get(seq, ()) if pair[0].digest == entry.digest]
            self._found[seq], entries[seq] = same, same[-1][0] if same else entry
        if listed is None:
            missing = max((one.place for _, one in found), default=0) - len(entries)
            if missing > 0:
                self._bridge(entries)
            if missing > 0 or last > max(entries, default=0) or not entries:
                self.faults.append(UNTRACED)
        time = now()
        for seq in sorted(entries, reverse=True):  # One that is only remembered gets the latest time that it can have.
            time = entries[seq].time or time
            entries[seq] = replace(entries[seq], time=time)
        return dict(sorted(entries.items()))

    def _bridge(self, entries: dict[int, Entry]) -> None:
        """Add an entry for each stretch that is missing from a stream which goes on after it. It has no digest."""
        for stream in by_stream(entries[seq] for seq in sorted(entries) if entries[seq].size).values():
            start = replace(stream[0], seq=0, record=0, line=0, lines=0, offset=0, size=0)
            for before, entry in pairwise([start, *stream]):
                free = (seq for seq in range(entry.seq, before.seq, -1) if seq not in entries)
                if before.end < entry.offset and (seq := next(free, 0)):
                    frame, line = self._frames.get(before.seq), before.line + before.lines
                    record = before.record + (len(frame.lengths) if frame else len(_blanks(before)) * bool(before.size))
                    entries[seq] = replace(
                        entry,
                        seq=seq,
                        record=record,
                        line=line,
                        lines=entry.line - line,
                        offset=before.end,
                        size=entry.offset - before.end,
                        digest="",
                        redacted=False,
                        lost=(),
                    )

    def _frame(self, seq: int) -> frames.Frame | None:
        if self.format == 1:
            data = self._ask(lambda log: log.frame(seq)) if self._own else None
        else:
            data = self._scan.frame(self._found[seq][-1][1]) if self._found.get(seq) else None
        return frames.unpack_beginning(data) if data else None

    def _salvaged(self, entry: Entry) -> Chunk:
        if not entry.size:
            return Chunk(entry, [])
        records: Sequence[bytes | None] = [None] * len(_blanks(entry))
        if frame := self._frames.get(entry.seq):
            with suppress(IndexError):  # It points into an entry that is not the one it was written after.
                read = frames.expand(entry.seq, frame, self._frames.get)
                whole = [record for record in read if record is not None]
                unknowable = len(whole) < len(read) or entry.redacted or entry.lost
                records = read if unknowable or source_digest(whole) == entry.digest else [None] * len(read)
        return with_gaps(entry, records)


def with_gaps(entry: Entry, records: Sequence[bytes | None]) -> Chunk:
    """The chunk in which each None is a lost record. It leaves line ends, so that the others keep their lines."""
    lost = [number for number, record in enumerate(records) if record is None]
    left = entry.lines - sum(line_ends(record) for record in records if record is not None)
    each = b"\n" if entry.origin.framing == "lines" else b""
    kept = [each if record is None else record for record in records]
    if lost and entry.origin.framing != "text":
        kept[lost[-1]] = b"\n" * max(left - len(each) * (len(lost) - 1), 0)
    numbers = sorted({*lost, *(number for start, stop in entry.lost for number in range(start, stop))})
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    return Chunk(replace(entry, lost=tuple((run[0], run[-1] + 1) for run in runs)), kept)


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _blanks(entry: Entry) -> range:
    """The likeliest numbers of an entry's records."""
    return range(max(entry.lines, 1) if entry.origin.framing == "lines" else 1)
