"""Ingesting another archive: its records, notes and erasures. Into an empty folder, that is a backup."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sessionmem.errors import ArchiveBusyError
from sessionmem.log.database import Log
from sessionmem.log.entries import ERASED_RECORD, Chunk, Entry, source_digest
from sessionmem.log.head import LOG_FILE, read_head
from sessionmem.model import Note
from sessionmem.pipeline import tombstones
from sessionmem.pipeline.eraser import Eraser
from sessionmem.pipeline.erasure import erase
from sessionmem.pipeline.intake import Intake
from sessionmem.pipeline.raw import stored_records
from sessionmem.pipeline.runner import lock
from sessionmem.pipeline.tombstones import Tombstone
from sessionmem.pipeline.workspace import Workspace
from sessionmem.sources.framing import after
from sessionmem.store.streams import Catalogue, Stream

_READ_AT_ONCE = 32 << 20


class _Other:
    """The other archive's log as it was at the start. It is only read, and locked for moments at a time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        read_head(folder)  # Refuses a newer format before anything is opened.
        self.streams: dict[tuple[str, str, str, str, int], list[Entry]] = {}
        with self._open() as log:
            self._generation = log.generation
            for entry in log.entries():
                self.streams.setdefault(entry.stream, []).append(entry)
        self._order = [entry for entries in self.streams.values() for entry in entries]
        self._place = {entry.seq: place for place, entry in enumerate(self._order)}
        self._ahead: dict[int, Chunk] = {}

    def chunks(self, entries: Iterable[Entry]) -> Iterator[Chunk]:
        for entry in entries:
            if entry.seq not in self._ahead:
                self._read_from(self._place[entry.seq])
            yield self._ahead[entry.seq]

    def _read_from(self, place: int) -> None:
        self._ahead, size = {}, 0
        with self._open() as log:
            if log.generation != self._generation:
                raise ArchiveBusyError(f"Something was erased from {self._folder} meanwhile. Run the ingest again.")
            while place < len(self._order) and size < _READ_AT_ONCE:
                entry = self._order[place]
                self._ahead[entry.seq] = log.chunk(entry.seq)
                size, place = size + entry.size + 10_000, place + 1

    @contextmanager
    def _open(self) -> Iterator[Log]:
        writable = os.access(self._folder, os.W_OK)  # On a read-only disk nobody else writes either.
        held = lock(self._folder, "write") if writable else nullcontext()
        with held, Log(self._folder / LOG_FILE, read_only=True) as log:
            yield log


def merge(workspace: Workspace, folder: Path, intake: Intake) -> Iterator[int]:
    """Add what the other archive has and this one lacks, yielding sizes. The caller holds the ingest lock."""
    other = _Other(folder)
    streams = list(other.streams.values())
    known = tombstones.load(workspace.store.database)
    notes = [
        msgspec.json.decode(record, type=Note)
        for entries in streams
        if entries[0].origin == tombstones.ORIGIN
        for chunk in other.chunks(entries)
        for record in chunk.records
    ]
    if new := {note.id: msgspec.convert(note.body, Tombstone) for note in notes if note.id not in known}:
        erase(workspace, new)
    eraser = Eraser.load(workspace)
    for entries in streams:  # A side file may stand before its session.
        eraser.lineage.meet_source(entries[0].scope, entries[0].origin)
    for entries in streams:
        if not entries[0].origin.appended:
            yield from _merge_source(workspace, other, entries, eraser, intake)
        elif entries[0].origin != tombstones.ORIGIN:
            _merge_lines(workspace, eraser.filter(other.chunks(entries)), intake)


def _merge_lines(workspace: Workspace, chunks: Iterable[Chunk], intake: Intake) -> None:
    """Notes and an application's messages stand alone, so the lines that this archive lacks are simply added."""
    theirs = list(chunks)
    if not theirs:
        return
    scope, origin = theirs[0].entry.scope, theirs[0].entry.origin
    catalogue = Catalogue(workspace.store.database)
    spans = [span for stream in catalogue.versions(scope, origin.key) for span in catalogue.spans(stream.id)]
    have = Counter(stored_records(workspace, spans))
    for chunk in theirs:
        lines = []
        for line in chunk.records:
            have[line] -= 1
            if have[line] < 0 and not line.startswith(ERASED_RECORD):
                lines.append(line)
        if lines:
            intake.add(Chunk(chunk.entry, lines))


def _merge_source(
    workspace: Workspace, other: _Other, entries: Sequence[Entry], eraser: Eraser, intake: Intake
) -> Iterator[int]:
    first = entries[0]
    intake.settle(first.origin.key)
    catalogue = Catalogue(workspace.store.database)
    versions = catalogue.versions(first.scope, first.origin.key)
    stream, held = Stream(0, first.scope, versions[0].version + 1 if versions else 1, first.origin), 0
    for version in versions:
        spans = catalogue.spans(version.id)
        if {(e.offset, e.digest) for e in entries if e.size} <= {(s.offset, s.digest) for s in spans}:
            return
        theirs = (record for chunk in eraser.filter(other.chunks(entries)) for record in chunk.records)
        if (length := _common_length(stored_records(workspace, spans), theirs)) is not None:
            stream, held = version, length
            break
    places = catalogue.places(stream.id)
    for chunk in eraser.filter(other.chunks(entries)):
        entry, records = chunk.entry, list(chunk.records)
        stored = sum(map(len, records))
        if records and held >= stored:
            held -= stored
            continue
        if not records and entry.origin.path in places:
            continue
        if records:
            if held:
                records, held = list(after(held, records)), 0
                entry = replace(entry, size=entry.offset + entry.size - stream.size, digest=source_digest(records))
            lines = sum(record.count(b"\n") for record in records)
            entry = replace(entry, record=stream.records, line=stream.lines, lines=lines, offset=stream.size)
            stream = stream.after(entry, len(records))
        intake.add(Chunk(replace(entry, version=stream.version), records))
        yield entry.size


def _common_length(ours: Iterator[bytes], theirs: Iterator[bytes]) -> int | None:
    """The length of the shorter of two byte streams if it is the beginning of the other, however they are cut."""
    length, left, right = 0, b"", b""
    while (left := left or next(ours, b"")) and (right := right or next(theirs, b"")):
        size = min(len(left), len(right))
        if left[:size] != right[:size]:
            return None
        length, left, right = length + size, left[size:], right[size:]
    return length
