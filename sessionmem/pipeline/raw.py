"""The original bytes: reading them out of the log, comparing a file on disk with them, and exporting them."""

import codecs
import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import IO

from sessionmem.errors import UsageError
from sessionmem.log.entries import source_digest
from sessionmem.model import StoredEvent
from sessionmem.pipeline.projector import NOTES
from sessionmem.pipeline.workspace import Workspace
from sessionmem.sources import Feed, value_in
from sessionmem.store.streams import Catalogue, File, Span, Stream

_READ_AT_ONCE = 32 << 20

_SAMPLED_FROM = 16 << 20
_SAMPLED_TAIL = 1 << 20


def stored_records(workspace: Workspace, spans: Sequence[Span]) -> Iterator[bytes]:
    """The records of these spans. The log is held for a few of them at a time, and never while the caller works."""
    start = 0
    while start < len(spans):
        records: list[bytes] = []
        size = 0
        with workspace.reading() as log:
            while start < len(spans) and size < _READ_AT_ONCE:
                records += log.chunk(spans[start].seq).records
                size, start = size + spans[start].size, start + 1
        yield from records


def records_of(workspace: Workspace, events: Sequence[StoredEvent]) -> list[bytes]:
    """The records that the events were made from, each once and in their source's order."""
    catalogue = Catalogue(workspace.store.database)
    wanted: dict[int, set[int]] = {}
    for event in events:
        stream, records = catalogue.records_of(event.id)
        wanted.setdefault(stream, set()).update(records)
    found = []
    with workspace.reading() as log:
        for stream, numbers in wanted.items():
            spans = catalogue.spans(stream)
            for span, end in zip(spans, [*(s.record for s in spans[1:]), max(numbers, default=0) + 1], strict=True):
                if inside := sorted(number for number in numbers if span.record <= number < end):
                    chunk = log.chunk(span.seq)
                    found += [value_in(chunk.entry.origin.framing, chunk.records[n - span.record]) for n in inside]
    return [value for value in found if value is not None]


def export_raw(
    workspace: Workspace,
    folder: str | os.PathLike[str],
    versions: bool = False,
    sessions: Collection[str] | None = None,
) -> list[Path]:
    """Write the sources again under their own names. Earlier versions, if asked for, go under `earlier-versions/`.

    With `sessions`, only their files are written, and those of the sessions that they were forked from.
    A file that is already there is left alone if it is the same, and is an error if it is not.
    """
    catalogue = Catalogue(workspace.store.database)
    files = [file for file in catalogue.files(workspace.scope) if file.origin.importer != NOTES]
    if sessions is not None:
        held = _streams_of(workspace, sessions)
        files = [file for file in files if file.stream.id in held]
    written = []
    for name, file in _name_files(files, versions).items():
        target = Path(folder, name)
        _write(target, _content(workspace, catalogue.spans(file.stream.id), file))
        written.append(target)
    return sorted(written)


def _streams_of(workspace: Workspace, sessions: Collection[str]) -> set[int]:
    store, names = workspace.store, list(sessions)
    for name in names:
        if (fork := store.fork_point(name)) and fork[0] not in names:
            names.append(fork[0])
    return Catalogue(store.database).holding(store.scope, names)


def _name_files(files: Sequence[File], versions: bool) -> dict[str, File]:
    """A path for each file. Unrelated sources of one name, such as two exports, go into numbered folders."""
    newest_at = {(file.origin.path, file.origin.key): file for file in files}
    latest: dict[tuple[str, str], File] = {}
    for file in newest_at.values():
        rival = latest.get((file.origin.name, file.origin.key))
        if rival is None or (rival.stream.version, rival.size) < (file.stream.version, file.size):
            latest[file.origin.name, file.origin.key] = file
    named: dict[str, File] = {}
    taken: set[str] = set()

    def give(name: str, file: File) -> None:
        free, number = name, 1
        while free.casefold() in taken:
            number += 1
            free = f"{number}/{name}"
        taken.add(free.casefold())
        named[free] = file

    for file in latest.values():
        give(_inside(file.origin.name), file)
    if versions:
        whole = {file.stream.id for file in latest.values() if file.size == file.stream.size}
        for file in files:
            if file.stream.id not in whole and file.size == file.stream.size:
                whole.add(file.stream.id)
                give(f"earlier-versions/{file.stream.version}/{_inside(file.origin.name)}", file)
    return named


def _inside(name: str) -> str:
    """The name as a path that cannot leave the folder it is written to."""
    parts = [part for part in PurePosixPath(name.replace("\\", "/")).parts if part.strip("/. ")]
    return "/".join(part.replace(":", "_") if os.name == "nt" else part for part in parts) or "unnamed"


def _content(workspace: Workspace, spans: Sequence[Span], file: File) -> Iterator[bytes]:
    spans = [span for span in spans if span.offset < file.size]
    cut = bool(spans) and spans[-1].offset + spans[-1].size > file.size
    decoder = codecs.getincrementaldecoder("utf-8")("surrogatepass")

    def encoded(data: bytes) -> bytes:
        encoding = file.origin.encoding
        return data if encoding == "utf-8" else decoder.decode(data).encode(encoding, "surrogatepass")

    yield from map(encoded, stored_records(workspace, spans[:-1] if cut else spans))
    if cut:
        yield encoded(b"".join(stored_records(workspace, spans[-1:]))[: file.size - spans[-1].offset])


def _write(target: Path, content: Iterator[bytes]) -> None:
    if target.exists():
        with target.open("rb") as existing:
            if all(existing.read(len(data)) == data for data in content) and not existing.read(1):
                return
        raise UsageError(f"{target} exists with other content, and was left as it is. Export into an empty folder.")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(target.name + ".partial")
    try:
        with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
            output.writelines(content)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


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
