"""`forget`: the one way out of the log. What a person names becomes a tombstone, which says which records go.

Deleted bytes outlive DELETE and VACUUM in a DuckDB file, so the log is copied without them into a new file, which
then takes its place. That rename is the commit point. What is derived is made anew afterwards, by whoever comes next
if this process dies.
"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from sessionmem.log import frames, open_log
from sessionmem.log.entries import Chunk, Entry, StreamKey
from sessionmem.log.head import LOG_FILE
from sessionmem.log.rewriting import replacement
from sessionmem.model import Result, Scope
from sessionmem.pipeline import projector, tombstones
from sessionmem.pipeline.eraser import Eraser, StreamEraser
from sessionmem.pipeline.privacy import annotations
from sessionmem.pipeline.privacy.remnants import Remnant, Remnants
from sessionmem.pipeline.privacy.selection import Selection, plan
from sessionmem.pipeline.runner import lock
from sessionmem.pipeline.tombstones import Tombstone
from sessionmem.pipeline.workspace import Workspace, prepare_recall, update_projections
from sessionmem.pipeline.writing import NOTES_ORIGIN, extend, new_note
from sessionmem.progress import Progress, quiet
from sessionmem.store.streams import Catalogue
from sessionmem.store.writer import remove_owner
from sessionmem.times import now

if TYPE_CHECKING:
    from sessionmem.log.database import Log

_BATCH_BYTES = 32 << 20
_BATCH_ENTRIES = 5000
_Named = Iterable[tuple[str | None, Tombstone]]  # each with the id of its note, if it has one already


class Forgotten(Result, frozen=True, kw_only=True):
    """What was erased, or with `erased` false, what would be.

    `records` counts the source records that were removed or changed. `sources` are the files that they came from,
    which sessionmem never changes. `remnants` are the first places where a text survives in another form, and
    `warnings` count them all.
    """

    erased: bool
    sessions: list[str]
    events: int
    notes: int
    records: int
    sources: list[str]
    remnants: tuple[Remnant, ...] = ()


def forget(
    workspace: Workspace, selection: Selection, *, dry_run: bool = False, progress: Progress = quiet
) -> Forgotten:
    workspace.refresh(wait=True)
    in_application = tombstones.owner_of(workspace.scope) != tombstones.owner_of(Scope())
    with lock(workspace.root, "ingest"):
        chosen = plan(workspace, selection)
        erasure = chosen.erasure
        anywhere = erasure.texts or erasure.everything
        candidates = None if anywhere else Catalogue(workspace.store.database).may_hold(workspace.scope, chosen.touched)
        remnants = Remnants(selection.sought) if selection.sought else None
        filtering = _Filtering(Eraser([erasure], database=workspace.store.database), candidates, progress, remnants)
        named = erasure.sessions or erasure.events or erasure.notes or erasure.texts
        wanted = named or (erasure.everything and workspace.store.owner)
        if wanted and dry_run:
            with workspace.reading() as log:
                for _ in filtering.of(log):
                    pass
        elif wanted:
            _rewrite(workspace, filtering, [(None, erasure)], progress, confined=in_application)
    if wanted and not dry_run and not in_application:  # An application may never ask the word index.
        update_projections(workspace, False, progress)
    elif wanted and not dry_run:
        prepare_recall(workspace.scoped(Scope()), progress)
    return Forgotten(
        erased=not dry_run,
        sessions=chosen.sessions,
        events=chosen.events,
        notes=chosen.notes,
        records=filtering.records,
        sources=sorted(filtering.sources),
        remnants=remnants.listed(workspace.store.database) if remnants else (),
        warnings=remnants.warnings() if remnants else (),
    )


def forget_owners(workspace: Workspace, scopes: Iterable[Scope]) -> None:
    """Erase all that each of several tenants and users has, in one copy of the log."""
    with lock(workspace.root, "ingest"):
        erasures = [Tombstone(owner=tombstones.owner_of(scope), time=now(), everything=True) for scope in scopes]
        filtering = _Filtering(Eraser(erasures, database=workspace.store.database), None, quiet)
        _rewrite(workspace, filtering, [(None, erasure) for erasure in erasures], quiet)
    prepare_recall(workspace.scoped(Scope()))


def erase(workspace: Workspace, erasures: dict[str, Tombstone]) -> None:
    """Carry out another archive's erasures here, and keep their tombstones. The caller holds the ingest lock."""
    texts = [text for erasure in erasures.values() for text in erasure.texts]
    gone = frozenset(map(tombstones.hash_of, annotations.showing_texts(workspace.store, texts)))
    own = Tombstone(owner=tombstones.owner_of(workspace.scope), time=now(), notes=gone)
    eraser = Eraser([*erasures.values(), own], database=workspace.store.database)
    _rewrite(workspace, _Filtering(eraser, None, quiet), erasures.items(), quiet)


class _Filtering:
    """The log's entries after an erasure. One that needs no change keeps its frame, and is not even unpacked.

    `candidates` are the streams that may hold something of what is erased. None means that any may.
    """

    def __init__(
        self, eraser: Eraser, candidates: set[StreamKey] | None, progress: Progress, remnants: Remnants | None = None
    ) -> None:
        self.records = 0
        self.sources: set[str] = set()
        self.owners: set[tuple[str, str]] = set()  # the tenants and users whose records changed
        self._eraser, self._candidates, self._progress, self._remnants = eraser, candidates, progress, remnants

    def of(self, log: "Log") -> Iterator[Chunk | tuple[Entry, bytes]]:
        streams: dict[StreamKey, StreamEraser] = {}
        repacked: set[int] = set()
        last = log.head.seq
        for entry, data in log.packed():
            self._progress("Erasing", entry.seq, last)
            is_reached = self._eraser.erasures(entry) or entry.origin == NOTES_ORIGIN  # A later annotation goes too.
            suspect = is_reached and (self._candidates is None or entry.stream in self._candidates)
            suspect = suspect or self._eraser.may_be_recalled_in(entry)
            frame = frames.unpack(data) if suspect or repacked else None
            links_changed = frame is not None and not repacked.isdisjoint(frame.holders)
            if frame is None or not (suspect or links_changed):
                yield entry, data
                continue
            chunk = log.unpack(entry, frame)
            kept = self._redact(streams, chunk) if suspect else [chunk]
            if len(kept) == 1 and kept[0] is chunk and not links_changed:
                yield entry, data
            else:
                repacked.add(entry.seq)
                yield from kept

    def _redact(self, streams: dict[StreamKey, StreamEraser], chunk: Chunk) -> list[Chunk]:
        entry = chunk.entry
        stream = streams.setdefault(entry.stream, StreamEraser(self._eraser))
        before = stream.changed
        kept = stream.take(chunk)
        if stream.changed > before:
            self.records += stream.changed - before
            self.owners.add(entry.stream[:2])
            if not entry.origin.appended:
                self.sources.add(entry.origin.path)
        if self._remnants:
            for each in kept:
                self._remnants.search(each)
        return kept


def _rewrite(
    workspace: Workspace, filtering: _Filtering, erasures: _Named, progress: Progress, *, confined: bool = False
) -> None:
    """A `confined` erasure that changes only the workspace's tenant and user leaves the others' events as they are."""
    path = workspace.root / LOG_FILE
    with lock(workspace.root, "write"):
        with replacement(workspace.root) as new, open_log(path) as old:
            workspace.runner.catch_up_with(old, progress)
            old.checkpoint()  # No write-ahead file of the old log may outlive it.
            _copy(filtering.of(old), old, new)
            new.append([_tombstone_chunk(workspace, erasures, old.head.seq + 1)])
        with open_log(path) as log:
            if confined and filtering.owners <= {(workspace.scope.tenant, workspace.scope.user)}:
                _derive_owner(workspace, log)
            workspace.runner.catch_up_with(log, progress)


def _derive_owner(workspace: Workspace, log: "Log") -> None:
    owner, head = (workspace.scope.tenant, workspace.scope.user), log.head
    remove_owner(workspace.store)
    chunks = (
        log.unpack(entry, data)
        for entry, data in log.packed()
        if entry.stream[:2] == owner or entry.seq == head.seq  # The last one is the tombstone.
    )
    projector.project(workspace.store.database, chunks, projector.Tally())
    workspace.store.database.set("generation", head.generation)


def _copy(entries: Iterable[Chunk | tuple[Entry, bytes]], old: "Log", new: "Log") -> None:
    """Entries keep their numbers, so the frames that are kept still point at the right ones."""
    kept: list[tuple[Entry, bytes]] = []
    changed: list[Chunk] = []
    size = 0

    def flush() -> None:
        if kept:
            new.adopt(kept, old)
        if changed:
            new.append(changed)
        kept.clear()
        changed.clear()

    for item in entries:
        if isinstance(item, Chunk):
            changed.append(item)
            size += item.entry.size
        else:
            kept.append(item)
            size += len(item[1])
        if size > _BATCH_BYTES or len(kept) + len(changed) >= _BATCH_ENTRIES:
            flush()
            size = 0
    flush()


def _tombstone_chunk(workspace: Workspace, erasures: _Named, seq: int) -> Chunk:
    scope, origin = Scope(), tombstones.ORIGIN
    stream = Catalogue(workspace.store.database).latest(scope, origin)
    notes = [new_note(scope, tombstones.KIND, "", erasure, "", name) for name, erasure in erasures]
    chunk = extend(stream, origin, [msgspec.json.encode(note) + b"\n" for note in notes])[0]
    return Chunk(replace(chunk.entry, seq=seq), chunk.records)
