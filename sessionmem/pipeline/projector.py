"""The event projection: log entries, through their importers, into the store."""

import errno
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import TYPE_CHECKING

import msgspec

from sessionmem.importers.registry import importers
from sessionmem.log.entries import Chunk
from sessionmem.masking import mask
from sessionmem.model import Note, Origin, Problem
from sessionmem.pipeline.reading import NOTES, Reading, numbered, read_chunk
from sessionmem.progress import Progress
from sessionmem.store import Database
from sessionmem.store.streams import Catalogue
from sessionmem.store.writer import Writer
from sessionmem.text.decoding import well_formed

if TYPE_CHECKING:
    from sessionmem.log.database import Log
    from sessionmem.log.salvage import Salvage

_COMMIT_BYTES = 4 << 20
_HARMLESS_RECORD = 1 << 20  # If memory runs out for no longer one, it is not the record's fault.


@dataclass
class Tally:
    """What projecting changed."""

    sessions: set[int] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)
    _events: dict[int, int] = field(default_factory=dict)  # a bit for each id; a set of millions takes gigabytes

    @property
    def events(self) -> int:
        return sum(bits.bit_count() for bits in self._events.values())

    def add(self, grown: dict[int, int]) -> None:
        self.sessions.update(grown.values())
        for event in grown:
            self._events[event >> 10] = self._events.get(event >> 10, 0) | 1 << (event & 1023)


def importers_changed(database: Database) -> bool:
    """Whether an importer that made some of the store's events has another version by now."""
    used: dict[str, int] = msgspec.json.decode(database.get("importers", "{}"))
    return used != importer_versions(used)


def importer_versions(names: Iterable[str]) -> dict[str, int]:
    """0 stands for an importer that is not installed."""
    return {name: importer.version if (importer := importers().get(name)) else 0 for name in names}


def catch_up(database: Database, log: "Log | Salvage", progress: Progress, *, anew: bool) -> None:
    """Bring the store to the log's end, from the start if the log was rewritten or an importer has changed."""
    head = log.head
    is_of_this_log = database.get("generation") == head.generation and database.get("seq", 0) <= head.seq
    if anew or not is_of_this_log or importers_changed(database):
        database.clear()  # Also an empty one: clearing it may have been cut short before its old bytes were gone.
        with database.transaction():
            database.set("generation", head.generation)

    def reported(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        try:
            for chunk in chunks:
                yield chunk
                progress("Deriving events", chunk.entry.seq, head.seq)
        except MemoryError:  # `project` must not try again, since nothing more would come.
            raise OSError(errno.ENOMEM, "Memory ran out. Free some and run the command again", str(log.path)) from None

    if (done := database.get("seq", 0)) < head.seq:
        project(database, reported(log.chunks(done)), Tally())


def project(
    database: Database,
    chunks: Iterable[Chunk],
    tally: Tally,
    durable: Callable[[bool], bool] = lambda wait: True,
    ahead: Iterable[Reading | None] = (),
) -> None:
    """Apply the chunks, committing rows, reader states and the cursor together every few megabytes.

    The chunks may still be on their way into the log. `durable(wait)` says whether they have arrived, and nothing
    is committed before that. `ahead` gives the readings of the first chunks, where another process makes them.
    If memory runs out, the step is taken again without its longest records, which would stop every later command too.
    """
    remaining, readings = iter(chunks), iter(ahead)
    longest = math.inf
    while taken := list(islice(remaining, 1)):
        try:
            with database.transaction():
                step, size = _Step(database, longest), 0
                for chunk in taken:
                    step.apply(chunk, next(readings, None))
                    size += chunk.entry.size
                    if size < _COMMIT_BYTES or not durable(False):
                        taken += islice(remaining, 1)
                step.finish()
                durable(True)
        except MemoryError:
            longest = max((len(r) for chunk in taken for r in chunk.records if len(r) <= longest), default=0) // 2
            if longest < _HARMLESS_RECORD:
                raise
            remaining, readings = chain(taken, remaining), iter(())
        else:
            tally.add(step.writer.grown)
            tally.problems += step.problems


class _Step:
    """One transaction's worth of projecting."""

    def __init__(self, database: Database, longest: float) -> None:
        self.writer, self._longest = Writer(database), longest
        self.problems: list[Problem] = []
        self._database, self._catalogue = database, Catalogue(database)
        self._states: dict[int, bytes] = {}
        self._importers: set[str] = set()
        self._seq = 0

    def apply(self, chunk: Chunk, reading: Reading | None) -> None:
        entry, origin = chunk.entry, chunk.entry.origin
        stream = self._catalogue.record(chunk)
        self._seq = entry.seq
        self.writer.use(entry.scope, stream)
        if origin.importer == NOTES:
            for record in numbered(origin, chunk.records, entry.record, entry.line):
                self.writer.add_note(msgspec.json.decode(record.data, type=Note), record.index)
            return
        self._importers.add(origin.importer)
        if (importer := importers().get(origin.importer)) is None:
            if not entry.record:
                self._fault(stream, origin, 1, f"the importer {origin.importer!r} is not installed")
            return
        if not reading:
            state = self._states.get(stream) or self._catalogue.state(stream)
            reading = read_chunk(importer, chunk, state, self._longest)
        self._states[stream] = reading.state
        self.writer.texts |= reading.texts
        for line, message in reading.faults:
            self._fault(stream, origin, line, message)
        for item in reading.items:
            self.writer.add(item)

    def finish(self) -> None:
        self.writer.finish()
        for stream, state in self._states.items():
            self._catalogue.save_state(stream, state)
        used = msgspec.json.decode(self._database.get("importers", "{}")) | importer_versions(self._importers)
        self._database.set("importers", msgspec.json.encode(used))
        self._database.set("seq", self._seq)

    def _fault(self, stream: int, origin: Origin, line: int, message: str) -> None:
        message = mask(well_formed(message))[:500]
        self._catalogue.add_fault(stream, line, message)
        self.problems.append(Problem(origin.path, line, message))
