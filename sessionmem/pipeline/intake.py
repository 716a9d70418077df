"""Finding what is new in a source: to gather it into commits to the log, or only to read it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from sessionmem import sources
from sessionmem.derive.echoes import is_echo
from sessionmem.errors import ArchiveBusyError, InputError, out_of_memory
from sessionmem.importers.protocol import Draft, Drop
from sessionmem.importers.registry import importers
from sessionmem.log.entries import Chunk
from sessionmem.model import Origin, Source, StoredEvent
from sessionmem.pipeline import projector, reading
from sessionmem.pipeline.eraser import Eraser
from sessionmem.pipeline.journals import Remembered
from sessionmem.pipeline.raw import longer, shared_length
from sessionmem.pipeline.workers import Workers
from sessionmem.pipeline.workspace import Workspace
from sessionmem.pipeline.writing import extend, writing
from sessionmem.sources import Feed, Journal, Origins
from sessionmem.store import rows
from sessionmem.store.streams import Catalogue, Stream

_CHUNK_BYTES = 4 << 20
_COMMIT_BYTES = 24 << 20
_BULKY_RECORD = 1 << 20  # Such records are mostly copied images, which cost little, so they count a quarter.
_LARGEST_COMMIT_CHUNKS = 2000
_HUGE_CHUNK = 16 << 20

_COPIED = ("session", "kind", "name", "speaker", "cwd", "time", "ended")
_OUTCOME = ("ok", "exit_code", "pending", "inherited", "undone")


class Intake:
    """The caller holds the ingest lock, so nothing else changes the streams that files feed."""

    def __init__(self, workspace: Workspace, timeout: float | None = None, workers: Workers | None = None) -> None:
        self.tally = projector.Tally()
        self.archived = 0
        self._workspace, self._timeout, self._workers = workspace, timeout, workers
        self._catalogue = Catalogue(workspace.store.database)
        self._chunks: list[Chunk] = []
        self._keys: set[str] = set()
        self._known: dict[str, Origins] = {}
        self._seen: list[tuple[bytes, str]] = []
        self._size = 0

    def known(self, importer: str) -> Origins:
        """The origins of an importer's sources, those waiting for a commit too."""
        if importer not in self._known:
            waiting = [chunk.entry.origin for chunk in self._chunks if chunk.entry.origin.importer == importer]
            self._known[importer] = Origins([*self._catalogue.origins(self._workspace.scope, importer), *waiting])
        return self._known[importer]

    def take(self, feed: Feed | Journal, origin: Origin, eraser: Eraser, *, thorough: bool) -> Iterator[int]:
        """Queue what is new in the source, yielding the size of each chunk."""
        self.settle(origin.key)
        versions = self._catalogue.versions(self._workspace.scope, origin.key)
        new = Stream(0, self._workspace.scope, versions[0].version + 1 if versions else 1, origin)
        past = None
        if isinstance(feed, Journal):
            stream, length = versions[0] if versions else new, None
            past = Remembered(self._workspace, stream, eraser.exclusions.names, thorough=thorough)
            records = feed.news(past)
        else:
            stream, length = self._match(feed, versions, thorough) or (new, 0)
            records = feed.records(stream.size) if length == stream.size else iter(())
        places = self._catalogue.places(stream.id)
        moved_from = None
        if origin.path not in places:
            moved_from = next((path for path in reversed(places) if not sources.on_disk(path)), None)
        if stream.id:  # Facts such as the repository may be unknowable by now, and the reader goes by the first ones.
            origin = replace(origin, attrs=stream.origin.attrs | origin.attrs)
        chunks = eraser.filter(
            _chunks(stream, origin, records), self._catalogue.state(stream.id) if stream.id else None
        )
        grew, end = False, stream.size
        for chunk in chunks:
            add = self._add_alone if chunk.entry.size > _HUGE_CHUNK else self.add
            add(Chunk(replace(chunk.entry, moved_from=None if grew else moved_from), chunk.records))
            grew, end = True, chunk.entry.end
            yield chunk.entry.size
        self._seen += past.marks(end) if past else []
        length = stream.size if length is None else length
        if stream.id and not grew and places.get(origin.path) != length:
            self.add(Chunk(replace(extend(stream, origin, [])[0].entry, offset=length, moved_from=moved_from), []))

    def add(self, chunk: Chunk) -> None:
        self._chunks.append(chunk)
        self._keys.add(chunk.entry.origin.key)
        if known := self._known.get(chunk.entry.origin.importer):
            known.add(chunk.entry.origin)
        self._size += sum(size // 4 if size > _BULKY_RECORD else size for size in map(len, chunk.records))
        self.archived += chunk.entry.size
        if self._size >= _COMMIT_BYTES or len(self._chunks) >= _LARGEST_COMMIT_CHUNKS:
            self.commit()

    def _add_alone(self, chunk: Chunk) -> None:
        """Commit a chunk by itself, so that no other source is lost with it if memory runs out."""
        self.commit()
        try:
            self.add(chunk)
            self.commit()
        except MemoryError:
            self.archived -= chunk.entry.size
            raise _at_line(out_of_memory(), chunk.entry.line) from None

    def settle(self, key: str) -> None:
        """Commit what is queued for a source, so that the catalogue tells the truth about it."""
        if key in self._keys:
            self.commit()

    def mark_seen(self, name: bytes, stamp: str) -> None:
        """Once all that is queued is committed, the file need not be opened while it has this stamp."""
        self._seen.append((name, stamp))

    def commit(self) -> None:
        chunks, seen = self._chunks, self._seen
        self._chunks, self._seen, self._keys, self._known, self._size = [], [], set(), {}, 0
        if chunks or seen:
            with writing(self._workspace, self._timeout) as current:
                self._require_fit(chunks)
                current.append(current.placed(chunks), self.tally, self._workers)
                self._catalogue.mark_seen(seen)

    def _require_fit(self, chunks: Sequence[Chunk]) -> None:
        """Another release empties the store on opening it. Chunks made meanwhile would archive records twice."""
        firsts = {chunk.entry.stream: chunk.entry for chunk in reversed(chunks) if not chunk.entry.origin.appended}
        for entry in firsts.values():
            held = {one.version: one.records for one in self._catalogue.versions(entry.scope, entry.origin.key)}
            if entry.record < held.get(entry.version, 0):
                raise ArchiveBusyError(
                    f"The archive's tables were made anew while {entry.origin.path} was being read. Nothing is lost. "
                    "Stop any `watch` or MCP server of another sessionmem release, and ingest again."
                )

    def _match(self, feed: Feed, versions: Sequence[Stream], thorough: bool) -> tuple[Stream, int] | None:
        """The version that the feed continues or is a copy of, and how much they share.

        A path that has held a version can only continue that one. Anything else there is a rewrite.
        """
        path, form = feed.origin.path, (feed.origin.framing, feed.origin.encoding)
        versions = [stream for stream in versions if (stream.origin.framing, stream.origin.encoding) == form]
        held = next(((s, size) for s in versions if (size := self._catalogue.places(s.id).get(path)) is not None), None)
        if held:
            stream, size = held
            # Only a file that grew is sampled. One that changed without growing was rewritten somewhere.
            length = shared_length(self._workspace, feed, stream, sample=not thorough and longer(feed, size))
            return (stream, length) if length is not None and length >= size else None
        for stream in versions:
            if length := shared_length(self._workspace, feed, stream):
                return stream, length
        return None


def _chunks(stream: Stream, origin: Origin, records: Iterable[bytes]) -> Iterator[Chunk]:
    batch: list[bytes] = []
    size = 0
    failure = None
    try:
        for record in records:
            if batch and len(record) > _HUGE_CHUNK:
                chunk, stream = extend(stream, origin, batch)
                yield chunk
                batch, size = [], 0
            batch.append(record)
            size += len(record)
            if size >= _CHUNK_BYTES:
                chunk, stream = extend(stream, origin, batch)
                yield chunk
                batch, size = [], 0
    except InputError as error:
        failure = error
    except MemoryError:
        failure = out_of_memory()
    if batch:
        chunk, stream = extend(stream, origin, batch)
        yield chunk
    if failure:
        raise _at_line(failure, stream.lines)


def _at_line(error: InputError, lines_before: int) -> InputError:
    error._line = lines_before + 1
    return error


def unarchived(workspace: Workspace, path: str | os.PathLike[str]) -> list[StoredEvent]:
    """The events that ingesting the file would add or change, in order. They have no row numbers or episodes.

    It takes no lock, and writes nothing.
    """
    catalogue = Catalogue(workspace.store.database)
    return [
        event
        for file in sources.discover([Path(path)])
        for feed in sources.feeds(file, lambda importer: Origins(catalogue.origins(workspace.scope, importer)), None)
        if isinstance(feed, Feed)
        for event in _tail(workspace, catalogue, feed)
    ]


def _tail(workspace: Workspace, catalogue: Catalogue, feed: Feed) -> list[StoredEvent]:
    origin, scope = feed.origin, workspace.scope
    stream, state = Stream(0, scope, 1, origin), None
    with workspace.store.database.snapshot():
        for known in catalogue.versions(scope, origin.key)[:1]:
            if shared_length(workspace, feed, known, sample=True, shorter=False) == known.size:
                stream, state = known, catalogue.state(known.id)
    reader = importers()[origin.importer].reader(origin, state)
    drafts: dict[tuple[str, str], Draft] = {}
    for chunk in Eraser.load(workspace).filter([extend(stream, origin, list(feed.records(stream.size)))[0]], state):
        for record in reading.numbered(origin, chunk.records, stream.records, stream.lines):
            for item in reading.read(reader, record):
                if isinstance(item, Draft):
                    drafts[item.session, item.key] = item
                elif isinstance(item, Drop):
                    drafts.pop((item.session, item.key), None)
    return [_event(workspace, origin.path, draft) for draft in drafts.values()]


def _event(workspace: Workspace, path: str, draft: Draft) -> StoredEvent:
    text, call_length = rows.readable(draft.text, draft.output)
    return StoredEvent(
        ref=rows.ref_text(rows.ref_number(workspace.scope.tenant, workspace.scope.user, draft.session, draft.key)),
        text=text,
        call_length=call_length,
        source=Source(path, tuple(draft.lines), draft.locator),
        files=tuple(draft.files),
        echo=is_echo(draft.kind, draft.name, draft.text, draft.output),
        **{name: getattr(draft, name) for name in (*_COPIED, *_OUTCOME)},
    )
