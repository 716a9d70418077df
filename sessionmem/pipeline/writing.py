"""The one way into the log: append, then project. Everything here runs under the archive's write lock."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from sessionmem.errors import UsageError
from sessionmem.log import open_log
from sessionmem.log.entries import Chunk, Entry, line_ends, source_digest
from sessionmem.log.head import LOG_FILE, read_head, write_head
from sessionmem.model import Note, Origin, Scope
from sessionmem.pipeline import projections, projector
from sessionmem.pipeline.locks import lock
from sessionmem.progress import Progress, quiet
from sessionmem.store.database import is_damage
from sessionmem.store.streams import Catalogue, Stream
from sessionmem.times import now

if TYPE_CHECKING:
    from sessionmem.log.database import Log
    from sessionmem.pipeline.workspace import Workspace

NOTES_ORIGIN = Origin(importer=projector.NOTES, key="notes", path="notes", name="notes.jsonl")


def extend(stream: Stream, origin: Origin, records: Sequence[bytes]) -> tuple[Chunk, Stream]:
    """The chunk that adds records to a stream, and the stream after it."""
    size, lines = sum(map(len, records)), sum(map(line_ends, records))
    entry = Entry(
        time=now(),
        scope=stream.scope,
        origin=origin,
        version=stream.version,
        record=stream.records,
        line=stream.lines,
        lines=lines,
        offset=stream.size,
        size=size,
        digest=source_digest(records),
    )
    return Chunk(entry, records), stream.after(entry, len(records))


def new_note(scope: Scope, kind: str, subject: str, body: object, author: str, name: str | None) -> Note:
    note = Note(
        id="", kind=kind, subject=subject, time=now(), author=author, body=msgspec.to_builtins(body), scope=scope
    )
    return replace(note, id=name or hashlib.sha256(msgspec.json.encode(note) + os.urandom(8)).hexdigest()[:16])


def create(workspace: "Workspace") -> None:
    """Make the archive's folder, private to its owner, and an empty log in it."""
    root = workspace.root
    head = read_head(root)
    if workspace.exists:
        return
    if head and head.seq:
        workspace.require()
    if root.is_file():
        raise UsageError(f"{root} is a file, and an archive is a folder. Name another with --archive.")
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    with lock(root, "write"):
        if workspace.exists:
            return
        root.chmod(0o700)
        with replacement(workspace):
            pass


@contextmanager
def replacement(workspace: "Workspace") -> Iterator["Log"]:
    """An empty log that takes the place of the archive's, in one step, if the block ends well."""
    root = workspace.root
    _remove_drafts(workspace)
    try:
        with open_log(root / "log.new") as log:
            yield log
            log.checkpoint()
            head = log.head
        (root / "log.new").chmod(0o600)
        write_head(root, head)
        os.replace(root / "log.new", root / LOG_FILE)
    finally:
        _remove_drafts(workspace)


def _remove_drafts(workspace: "Workspace") -> None:
    for draft in workspace.root.glob("log.new*"):
        draft.unlink()


@contextmanager
def writing(
    workspace: "Workspace", timeout: float | None = None, progress: Progress = quiet, *, anew: bool = False
) -> Iterator["Writing"]:
    """The open log, with the store caught up with it. Keep this short: every other writer waits."""
    create(workspace)
    with lock(workspace.root, "write", timeout), open_log(workspace.root / LOG_FILE) as log:
        current = Writing(workspace, log)
        current.catch_up(progress, anew=anew)
        yield current


class Writing:
    def __init__(self, workspace: "Workspace", log: "Log") -> None:
        self.log = log
        self._workspace, self._database = workspace, workspace.store.database
        self._head = log.head

    def catch_up(self, progress: Progress, *, anew: bool = False) -> None:
        """Bring the store to the log's end, from the start if the log was rewritten or an importer has changed."""
        database, head, root = self._database, self._head, self._workspace.root
        if read_head(root) != head:
            _remove_drafts(self._workspace)
            write_head(root, head)
        generation = database.get("generation")
        if (
            anew
            or generation != head.generation
            or database.get("seq", 0) > head.seq
            or importers_changed(self._workspace)
        ):
            if generation is not None:
                database.clear()
            with database.transaction():
                database.set("generation", head.generation)
        if (done := database.get("seq", 0)) < head.seq:
            projector.project(database, _reported(self.log.chunks(done), head.seq, progress), projector.Tally())
        if database.get("settled") != head.settled:
            self._erase_projections()
            database.set("settled", head.settled)

    def append(self, chunks: Sequence[Chunk], tally: projector.Tally | None = None) -> None:
        """Commit the chunks to the log, and then to the store. They are parsed while the log is being written."""
        if not chunks:
            return
        numbered = [Chunk(replace(c.entry, seq=seq), c.records) for seq, c in enumerate(chunks, self._head.seq + 1)]
        self._head = replace(self._head, seq=numbered[-1].entry.seq)
        write_head(self._workspace.root, self._head)
        with ThreadPoolExecutor(1) as pool:
            written = pool.submit(self.log.append, numbered)

            def durable(wait: bool) -> bool:
                if wait:
                    written.result()
                return written.done()

            projector.project(self._database, numbered, tally or projector.Tally(), durable)

    def continuations(self, additions: Iterable[tuple[Scope, Origin, Sequence[bytes]]]) -> list[Chunk]:
        """The chunks that add lines to the latest version of each named stream."""
        catalogue = Catalogue(self._database)
        streams: dict[tuple[Scope, str], Stream] = {}
        chunks = []
        for scope, origin, records in additions:
            name = (scope, origin.key)
            stream = streams.get(name) or catalogue.latest(scope, origin)
            lines = [record if record.endswith(b"\n") else record + b"\n" for record in records]
            if lines:
                chunk, streams[name] = extend(stream, origin, lines)
                chunks.append(chunk)
        return chunks

    def placed(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        """The chunks, with those that a program appended in another archive moved to the end of their stream here."""
        moved = [chunk for chunk in chunks if chunk.entry.origin.appended]
        ends = self.continuations((c.entry.scope, c.entry.origin, c.records) for c in moved)
        return [chunk for chunk in chunks if not chunk.entry.origin.appended] + [
            Chunk(replace(end.entry, time=old.entry.time, redacted=old.entry.redacted), end.records)
            for old, end in zip(moved, ends, strict=True)
        ]

    def _erase_projections(self) -> None:
        """The second half of an erasure. It is done whenever the store is made anew, so a crash cannot skip it."""
        for cls in projections.present(self._workspace.root):
            with lock(self._workspace.root, cls.name):
                try:
                    self._workspace.projection(cls).erase(self._workspace.store)
                except sqlite3.DatabaseError as error:
                    if not is_damage(error):
                        raise
                    self._workspace.discard(cls)


def importers_changed(workspace: "Workspace") -> bool:
    used: dict[str, int] = msgspec.json.decode(workspace.store.database.get("importers", "{}"))
    return used != projector.importer_versions(used)


def _reported(chunks: Iterable[Chunk], total: int, progress: Progress) -> Iterator[Chunk]:
    for chunk in chunks:
        yield chunk
        progress("Deriving events", chunk.entry.seq, total)
