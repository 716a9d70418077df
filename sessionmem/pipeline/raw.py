"""The original bytes: reading them out of the log, comparing a file on disk with them, and writing one back."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from sessionmem.log.entries import source_digest
from sessionmem.model import Session, StoredEvent
from sessionmem.pipeline.workspace import Workspace
from sessionmem.sources import Feed, value_in
from sessionmem.store import Store
from sessionmem.store.streams import Catalogue, Span, Stream

_READ_AT_ONCE = 32 << 20

_SAMPLED_FROM = 16 << 20
_SAMPLED_TAIL = 1 << 20


def stored_records(workspace: Workspace, spans: Sequence[Span]) -> Iterator[bytes]:
    """Their records, but for lost ones. The log is held for a few spans at a time, and never while the caller works."""
    start = 0
    while start < len(spans):
        records: list[bytes] = []
        size = 0
        with workspace.salvaging() as log:
            while start < len(spans) and size < _READ_AT_ONCE:
                records += log.chunk(spans[start].seq).readable
                size, start = size + spans[start].size, start + 1
        yield from records


def is_whole(workspace: Workspace, stream: Stream) -> bool:
    """Whether nothing of it was forgotten, or lost to damage."""
    spans = Catalogue(workspace.store.database).spans(stream.id)
    return not any(span.redacted for span in spans) and sum(map(len, stored_records(workspace, spans))) == stream.size


def write_new(workspace: Workspace, stream: Stream, path: Path) -> None:
    """Write it whole or not at all, for the owner's eyes only. Raises `FileExistsError` if anything is at that path."""
    for folder in reversed(path.parents):
        if not folder.is_dir():
            folder.mkdir(mode=0o700, exist_ok=True)
    handle, draft = tempfile.mkstemp(".partial", ".", path.parent)
    try:
        with open(handle, "wb") as output:
            output.writelines(stored_records(workspace, Catalogue(workspace.store.database).spans(stream.id)))
            output.flush()
            os.fsync(handle)
        path.touch(mode=0o600, exist_ok=False)  # This claims the name. A hard link would too, but not on every disk.
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)


def records_of(workspace: Workspace, events: Sequence[StoredEvent]) -> list[bytes]:
    """The records that the events were made from, each once and in their source's order."""
    catalogue = Catalogue(workspace.store.database)
    wanted: dict[int, set[int]] = {}
    for event in events:
        stream, records = catalogue.records_of(event.id)
        wanted.setdefault(stream, set()).update(records)
    found = []
    with workspace.salvaging() as log:
        for stream, numbers in wanted.items():
            spans = catalogue.spans(stream)
            for span, end in zip(spans, [*(s.record for s in spans[1:]), max(numbers, default=0) + 1], strict=True):
                if inside := sorted(number for number in numbers if span.record <= number < end):
                    chunk = log.chunk(span.seq)
                    places = [n - span.record for n in inside if n - span.record < len(chunk.records)]  # But for a gap.
                    found += [value_in(chunk.entry.origin.framing, chunk.records[place]) for place in places]
    return [value for value in found if value is not None]


def shared_length(
    workspace: Workspace, feed: Feed, stream: Stream, *, sample: bool = False, shorter: bool = True
) -> int | None:
    """How many bytes the feed and the stream have in common, if one is the beginning of the other.

    With `sample`, a large stream is compared only at its start and its end, so that appending costs little.
    Without `shorter`, a feed that ends early is no match, and the log is never opened.
    """
    spans = Catalogue(workspace.store.database).spans(stream.id)
    if sample and stream.size > _SAMPLED_FROM:
        spans = [span for span in spans if not span.offset or span.offset + span.size > stream.size - _SAMPLED_TAIL]
    with feed.open() as source:
        position = 0
        for span in spans:
            if span.offset != position:
                source.seek(span.offset)
            data = _read(source, span.size)
            position = span.offset + len(data)
            if len(data) < span.size:
                return position if shorter and _begins(workspace, span, data) else None
            if source_digest([data]) != span.digest:
                return None
    return stream.size


def longer(feed: Feed, size: int) -> bool:
    """Whether the feed has more than `size` bytes."""
    with feed.open() as source:
        source.seek(size)
        return bool(source.read(1))


def _begins(workspace: Workspace, span: Span, data: bytes) -> bool:
    return not data or b"".join(stored_records(workspace, [span])).startswith(data)


def _read(source: IO[bytes], size: int) -> bytes:
    parts = []
    while size and (data := source.read(size)):
        parts.append(data)
        size -= len(data)
    return b"".join(parts)


def own_streams(store: Store, session: Session) -> Iterator[Stream]:
    """One version of each of the session's own sources: the one with its last event, or else the newest."""
    catalogue = Catalogue(store.database)
    last = next(store.events(session.id, reverse=True), None)
    current = catalogue.records_of(last.id)[0] if last else None
    for key in sorted({stream[3] for stream in catalogue.holding(store.scope, [session.id])}):
        versions = [each for each in catalogue.versions(store.scope, key) if each.size]
        if versions and versions[0].origin.attrs.get("session") == session.id:
            yield next((each for each in versions if each.id == current), versions[0])


def places_of(store: Store, session: Session) -> set[str]:
    """Every path at which one of the session's sources was met."""
    catalogue = Catalogue(store.database)
    keys = {stream[3] for stream in catalogue.holding(store.scope, [session.id])}
    return {path for key in keys for each in catalogue.versions(store.scope, key) for path in catalogue.places(each.id)}
