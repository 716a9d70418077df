"""Healing: a new log with all that can be read of the damaged one, and what backups and sources have of the rest.

Entries keep their places, so refs and versions stay. What nothing can supply stays in the new log as a gap, which a
later healing can fill.
"""

import os
import shutil
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from functools import cached_property, partial
from itertools import chain, takewhile

import msgspec
from msgspec.structs import replace

from sessionmem import sources
from sessionmem.errors import InputError
from sessionmem.log.entries import Chunk, Entry, StreamKey, source_digest
from sessionmem.log.head import KEPT_FILE, LOG_FILE
from sessionmem.log.rewriting import fill, replacement
from sessionmem.log.salvage import UNTRACED, Salvage, with_gaps
from sessionmem.model import Scope
from sessionmem.pipeline import tombstones
from sessionmem.pipeline.eraser import Eraser
from sessionmem.pipeline.gaps import Damage, described, gaps_in, only_in_store
from sessionmem.pipeline.listing import Listing, of_other
from sessionmem.pipeline.privacy.exclusions import Exclusions
from sessionmem.pipeline.reading import NOTES
from sessionmem.pipeline.runner import DAMAGED, lock
from sessionmem.pipeline.workspace import Workspace
from sessionmem.pipeline.writing import extend
from sessionmem.progress import Progress
from sessionmem.sources import Feed, Found, Journal
from sessionmem.sources.framing import after
from sessionmem.sources.protocol import Past
from sessionmem.store import inspection
from sessionmem.store.projects import repository_at
from sessionmem.store.streams import Stream

_BACKUP_WAIT_SECONDS = 600  # Two archives that heal each other at once would wait for good.

Copy = Callable[[int], Iterator[bytes]]
"""Gives the records of what may be a stream's copy, from an offset on."""


def heal(workspace: Workspace, found: Sequence[Found], timeout: float | None, progress: Progress) -> list[str]:
    """Verify the log, and heal it if need be. Returns what the user should know. The caller holds the ingest lock.

    The store is left to catch up.
    """
    root, runner = workspace.root, workspace.runner
    report: list[str] = []
    with lock(root, "write", timeout):
        with runner.salvage() as log:
            log.verify()
            generation, faults = log.generation, log.faults
            gapped = [] if faults else [log.chunk(entry.seq) for entry in log.entries() if entry.lost]
            copies = _Copies(workspace, log, found) if faults or gapped else None
            wanted = faults or (copies and any(copies.healed(chunk).entry.lost != chunk.entry.lost for chunk in gapped))
        if wanted:
            with replacement(root, generation) as new, runner.salvage() as log:
                log.verify()
                healing = _Healing(workspace, log, _Copies(workspace, log, found), progress)
                fill(new, healing.chunks())
                if healing.changed and not only_in_store(runner, healing.gapped):
                    new.begin_generation()
                if log.faults and (healing.gaps or UNTRACED in log.faults):
                    _keep(workspace)
            report = [f"The log was damaged ({'; '.join(faults)}), and has been written anew."] if faults else []
            report += described([], healing.gaps) or ([] if UNTRACED in faults else ["Nothing is lost."])
        elif gapped:
            report = described([], [gap for chunk in gapped for gap in gaps_in(chunk)])
        (root / DAMAGED).unlink(missing_ok=True)
    return report


def _keep(workspace: Workspace) -> None:
    """What could not be read today may be readable by other means, so the damaged file gets a second name."""
    name = f"{KEPT_FILE}-{os.urandom(4).hex()}"
    for path in (path for path in workspace.root.glob(f"{LOG_FILE}*") if path.stat().st_size):
        kept = path.with_name(path.name.replace(LOG_FILE, name))
        try:
            os.link(path, kept)
        except OSError:
            shutil.copy(path, kept)


class _Healing:
    """The new log's chunks. `changed` says whether they hold other records than could be read of the old one."""

    def __init__(self, workspace: Workspace, log: Salvage, copies: "_Copies", progress: Progress) -> None:
        self.changed = False
        self.gapped: list[Entry] = []
        self.gaps: list[Damage] = []
        self._log, self._copies, self._progress = log, copies, progress

    def chunks(self) -> Iterator[Chunk]:
        counts: dict[StreamKey, int] = {}
        unlogged, last = dict(self._copies.tombstones), self._log.head.seq
        graves = Stream(0, Scope(), 1, tombstones.ORIGIN)
        for read in self._log.chunks():
            chunk = self._copies.healed(read) if read.entry.lost else read
            self.changed |= chunk.entry.lost != read.entry.lost
            entry = chunk.entry
            if chunk.records:  # A gap may have held more records than was assumed when the stream went on.
                entry = replace(entry, record=max(entry.record, counts.get(entry.stream, 0)))
                counts[entry.stream] = entry.record + len(chunk.records)
            if entry.origin == tombstones.ORIGIN:
                graves = replace(graves, size=entry.end, records=counts[entry.stream], lines=entry.line + entry.lines)
                for name in tombstones.held_in([chunk]):
                    unlogged.pop(name, None)
            self.gapped += [entry] if entry.lost else []
            self.gaps += gaps_in(chunk)
            yield Chunk(entry, chunk.records)
            self._progress("Healing", entry.seq, last)
        if unlogged:
            chunk = extend(graves, graves.origin, [msgspec.json.encode(note) + b"\n" for note in unlogged.values()])[0]
            yield Chunk(replace(chunk.entry, seq=last + 1), chunk.records)


class _Copies:
    """Where lost records may be had: other versions and archives, the sources, and for notes the store."""

    def __init__(self, workspace: Workspace, log: Salvage, found: Sequence[Found]) -> None:
        self._workspace, self._found, self._generation = workspace, found, log.generation
        self._own = Listing(lambda: nullcontext(log))
        graves = [entry for entry in self._own.entries if entry.origin == tombstones.ORIGIN]
        self._copied = tombstones.copied(workspace.root)
        self.tombstones = self._copied | tombstones.held_in(map(self._from_store, self._own.chunks(graves)))

    def healed(self, chunk: Chunk) -> Chunk:
        """The chunk with its lost records, as far as they can be had. What was forgotten stays out."""
        entry, whole = chunk.entry, self._whole(chunk.entry)
        if whole and (entry.redacted or not entry.digest):
            erasures = [msgspec.convert(note.body, tombstones.Tombstone) for note in self.tombstones.values()]
            eraser = Eraser(erasures, Exclusions(self._workspace.config.exclude.projects))
            earlier = self._own.chunks(other for other in self._own.streams[entry.stream] if other.seq < entry.seq)
            before = ((one.entry.lost and self._whole(one.entry)) or one for one in earlier)
            erased = deque(eraser.filter(chain(before, [whole])), maxlen=1)
            fits = erased and erased[0].entry.seq == entry.seq and erased[0].entry.redacted >= entry.redacted
            whole = erased[0] if fits else None
        chunk = whole or self._from_store(chunk)
        if chunk.entry.lost and entry.origin == tombstones.ORIGIN and self._copied:  # They are added at the end.
            return Chunk(replace(entry, lost=(), redacted=True), chunk.records)
        return chunk

    def _whole(self, entry: Entry) -> Chunk | None:
        """A copy of the entry, proved by its digest. One that has none is vouched for by the entry after it."""
        versions = self._versions.get(entry.stream[:4], [])
        for listing, stream in versions:
            for same in listing.chunks(one for one in stream if entry.digest and one.digest == entry.digest):
                if not same.entry.lost:
                    time = min(entry.time, same.entry.time) if entry.origin.appended else entry.time  # for the eraser
                    return Chunk(replace(entry, time=time, lost=(), redacted=same.entry.redacted), same.records)
        following = (one for one in self._own.streams[entry.stream] if one.offset >= entry.offset and one.digest)
        if not (witness := next((one for one in following if one.size), None)):
            return None
        archived: list[Copy] = [partial(_records_from, listing, stream) for listing, stream in versions]
        for copy in chain(archived, self._sources(entry)):
            with suppress(InputError, OSError):
                proof = _part(copy, witness)
                if source_digest(proof) == witness.digest:
                    records = proof if witness.seq == entry.seq else _part(copy, entry)
                    if sum(map(len, records)) == entry.size:
                        return Chunk(replace(entry, lost=(), redacted=False, digest=source_digest(records)), records)
        return None

    def _from_store(self, chunk: Chunk) -> Chunk:
        entry = chunk.entry
        if not entry.lost or entry.origin.importer != NOTES or not self._has_store:
            return chunk
        notes = inspection.notes_in(self._workspace.store.database, entry)
        records: list[bytes | None] = list(chunk.records)
        for number in (number for start, stop in entry.lost for number in range(start, stop)):
            note = notes.get(entry.record + number)
            records[number] = msgspec.json.encode(note) + b"\n" if note else None
        masked = source_digest([record or b"" for record in records]) != entry.digest
        return with_gaps(replace(entry, lost=(), redacted=masked), records) if notes else chunk

    @cached_property
    def _has_store(self) -> bool:
        """Whether the store is sound, and of this log."""
        runner = self._workspace.runner
        return runner.if_sound(lambda: [runner.database.get("generation")]) == [self._generation]

    @cached_property
    def _versions(self) -> dict[tuple[str, ...], list[tuple[Listing, list[Entry]]]]:
        """The versions of each source, in the archives of this ingest and in this one."""
        folders = [file.path.parent for file in self._found if file.path.name == LOG_FILE]
        versions: dict[tuple[str, ...], list[tuple[Listing, list[Entry]]]] = {}
        for listing in (*(of_other(folder, _BACKUP_WAIT_SECONDS) for folder in folders), self._own):
            for key, entries in listing.streams.items():
                versions.setdefault(key[:4], []).append((listing, entries))
        return versions

    def _sources(self, entry: Entry) -> Iterator[Copy]:
        """The files where the stream was found, and then those of this ingest that are the same source."""
        if entry.origin.appended:
            return
        paths = {one.origin.path for one in self._own.streams[entry.stream]}
        for feed in self._feeds(list(sources.discover(list(filter(None, map(sources.on_disk, paths)))))):
            if feed.origin.path in paths:
                yield _copy_in(feed)
        for feed in self._feeds(self._files.get(entry.origin.key, ())):
            if feed.origin.key == entry.origin.key:
                yield _copy_in(feed)

    @cached_property
    def _files(self) -> dict[str, list[Found]]:
        files: dict[str, list[Found]] = {}
        for file in self._found:
            for feed in self._feeds([file] if file.path.name != LOG_FILE else []):
                files.setdefault(feed.origin.key, []).append(file)
        return files

    def _feeds(self, files: Sequence[Found]) -> Iterator[Feed | Journal]:
        found = (feed for file in files for feed in sources.feeds(file, self._own.origins))
        return (feed for feed in found if isinstance(feed, Feed | Journal))


def _copy_in(feed: Feed | Journal) -> Copy:
    """A database that has not changed since its first ingest tells its rows in the same words again."""
    past = Past(repository_at=repository_at)
    return feed.records if isinstance(feed, Feed) else lambda offset: after(offset, feed.news(past))


def _records_from(listing: Listing, stream: Sequence[Entry], offset: int) -> Iterator[bytes]:
    chunks = listing.chunks(entry for entry in stream if entry.size and entry.end > offset)
    for chunk in takewhile(lambda chunk: not chunk.entry.lost and not chunk.entry.redacted, chunks):
        yield from after(max(offset - chunk.entry.offset, 0), chunk.records)


def _part(copy: Copy, entry: Entry) -> list[bytes]:
    """What a copy has in the entry's place."""
    records, left = [], entry.size
    for record in copy(entry.offset):
        records.append(record[:left])
        if (left := left - len(record)) <= 0:
            break
    return records
