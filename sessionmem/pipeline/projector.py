"""The event projection: log entries, through their importers, into the store."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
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
        for chunk in chunks:
            yield chunk
            progress("Deriving events", chunk.entry.seq, head.seq)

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
    """
    remaining, readings = iter(chunks), iter(ahead)
    chunk = next(remaining, None)
    while chunk is not None:
        with database.transaction():
            step = _Step(database)
            size = 0
            while chunk is not None and (size < _COMMIT_BYTES or not durable(False)):
                step.apply(chunk, next(readings, None))
                size += chunk.entry.size
                chunk = next(remaining, None)
            step.finish()
            durable(True)
        tally.add(step.writer.grown)
        tally.problems += step.problems


class _Step:
    """One transaction's worth of projecting."""

    def __init__(self, database: Database) -> None:
        self.writer = Writer(database)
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
        reading = reading or read_chunk(importer, chunk, self._states.get(stream) or self._catalogue.state(stream))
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
