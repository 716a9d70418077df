"""`check` verifies the log's bytes, the refs into it, the derived data and the sources. `rebuild` derives it anew."""

import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
import zstandard
from msgspec import Struct

from sessionmem import sources
from sessionmem.errors import ArchiveDamagedError, InputError
from sessionmem.log.entries import source_digest
from sessionmem.log.head import LOG_FILE, read_head
from sessionmem.model import Result
from sessionmem.pipeline.raw import longer, shared_length
from sessionmem.pipeline.runner import lock
from sessionmem.pipeline.workspace import Workspace, update_projections
from sessionmem.progress import Progress
from sessionmem.store import Database, inspection
from sessionmem.store.streams import Catalogue, File

State = Literal["archived", "changed", "partial", "gone"]


class Damage(Struct, frozen=True):
    """A fault in the log, with the source, lines and sessions that it touches where those are known."""

    message: str
    path: str | None = None
    lines: tuple[int, int] | None = None
    sessions: tuple[str, ...] = ()


class SourceFile(Struct, frozen=True):
    """`archived`: every byte was just compared. `changed`: ingest it again. `gone`: only the archive has it now.

    `partial`: a zip or database that holds more than transcripts, or a file from which something was forgotten.
    """

    path: str
    state: State
    safe_to_delete: bool
    bytes: int


class Checked(Result, frozen=True, kw_only=True):
    """`ok` is about the log. `repaired` names derived data that was damaged, and has been made anew from it."""

    ok: bool
    entries: int
    events: int
    damage: list[Damage]
    repaired: list[str]
    sources: list[SourceFile] | None = None


def check(workspace: Workspace, sources: bool, progress: Progress) -> Checked:
    workspace.require()
    with lock(workspace.root, "ingest"):
        entries, damage = _check_log(workspace, progress)
        if damage:
            return Checked(ok=False, entries=entries, events=0, damage=damage, repaired=[])
        repaired = workspace.runner.repair(workspace.runner.present(), None, progress)
        workspace.runner.catch_up(None, progress)
    update_projections(workspace, False, progress)
    events = inspection.event_count(workspace.store.database)
    files = _coverage(workspace, progress) if sources else None
    return Checked(ok=True, entries=entries, events=events, damage=[], repaired=repaired, sources=files)


def rebuild(workspace: Workspace, embed: bool, progress: Progress) -> list[str]:
    """Vectors are kept where their text and model are the same, since they would come out the same."""
    workspace.require()
    with lock(workspace.root, "ingest"):
        workspace.runner.catch_up(None, progress, anew=True)
    return update_projections(workspace, embed, progress)


def _check_log(workspace: Workspace, progress: Progress) -> tuple[int, list[Damage]]:
    """After a fault DuckDB may refuse the connection, so the walk goes on, entry by entry, in a new one."""
    damage: list[Damage] = []
    done = checked = last = 0
    ends: dict[object, int] = {}
    while True:
        try:
            with workspace.reading() as log:
                last = log.head.seq
                for entry, data in log.packed(done, singly=bool(damage)):
                    records = log.unpack(entry, data).records
                    if not entry.redacted and source_digest(records) != entry.digest:
                        raise ArchiveDamagedError("the records differ from the source's")
                    if entry.size and not damage and ends.get(entry.stream, 0) != entry.offset:
                        raise ArchiveDamagedError("the entry before this one is missing")
                    ends[entry.stream] = max(ends.get(entry.stream, 0), entry.offset + entry.size)
                    done, checked = entry.seq, checked + 1
                    progress("Checking the log", done, last)
                log.verify_tables()
            break
        except (ArchiveDamagedError, zstandard.ZstdError, msgspec.MsgspecError, IndexError) as error:
            message = str(error).removeprefix(f"{workspace.root / LOG_FILE} is damaged: ").partition(". `")[0]
            if done >= last:
                damage.append(Damage(message))
                break
            if damage:
                done += 1
                damage.append(_touched(workspace.store.database, done, message))
            else:  # Entries are read in groups, so first find out which of them it was.
                damage.append(Damage(message))
    if not damage and _derived_beyond(workspace, last):
        damage.append(Damage("the log ends earlier than it did; if it was put back from a backup, run `rebuild`"))
    placed = [item for item in damage if item.path]
    return checked, placed or damage[:1]


def _derived_beyond(workspace: Workspace, last: int) -> bool:
    try:
        get, head = workspace.store.database.get, read_head(workspace.root)
        return bool(head and get("generation") == head.generation and get("seq", 0) > last)
    except sqlite3.DatabaseError:
        return False


def _touched(database: Database, seq: int, message: str) -> Damage:
    with suppress(sqlite3.DatabaseError):
        if source := inspection.entry_source(database, seq):
            return Damage(message, *source)
    return Damage(message)


def _coverage(workspace: Workspace, progress: Progress) -> list[SourceFile]:
    """Which source files the archive holds in full, so that their owner may delete them. sessionmem never does."""
    catalogue = Catalogue(workspace.store.database)
    latest = {
        sources.on_disk(f.origin.path) or Path(f.origin.path): f
        for f in catalogue.files(workspace.scope)
        if not f.origin.appended
    }
    found = []
    for done, (path, file) in enumerate(sorted(latest.items()), 1):
        state = _state(workspace, catalogue, path, file)
        found.append(SourceFile(str(path), state, state == "archived", 0 if state == "gone" else path.stat().st_size))
        progress("Comparing sources", done, len(latest))
    return found


def _state(workspace: Workspace, catalogue: Catalogue, path: Path, file: File) -> State:
    if not path.is_file():
        return "gone"
    if file.origin.partial or any(span.redacted for span in catalogue.spans(file.stream.id)):
        return "partial"
    state: State = "changed"
    try:
        found = next(sources.discover([path]))
        for feed in sources.feeds(found, lambda importer: catalogue.origins(workspace.scope, importer), None):
            if not isinstance(feed, sources.Feed):
                return "changed"
            length = shared_length(workspace, feed, file.stream)
            state = "archived" if length is not None and not longer(feed, length) else "changed"
    except (InputError, OSError, StopIteration):
        return "changed"
    return state
