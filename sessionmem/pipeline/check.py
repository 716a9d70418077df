"""`check` verifies the log's bytes, the refs into it, the derived data and the sources. `rebuild` derives it anew."""

from collections.abc import Sequence
from typing import NamedTuple

from sessionmem.errors import is_unwritable
from sessionmem.log.entries import Entry, StreamKey, source_digest
from sessionmem.log.head import KEPT_FILE
from sessionmem.model import Result
from sessionmem.pipeline.coverage import SourceFile, coverage
from sessionmem.pipeline.gaps import Damage, described, gaps_in, only_in_store
from sessionmem.pipeline.listing import Listing
from sessionmem.pipeline.runner import EVENTS, lock
from sessionmem.pipeline.workspace import Workspace, update_projections
from sessionmem.progress import Progress
from sessionmem.store import inspection

_ONLY_COPY = (
    "Without its sources, the archive is the only copy. "
    "Before deleting any, back it up to another disk: `sessionmem --archive BACKUP ingest {}`."
)
_SET_ASIDE = "{} is a log that was healed with something lost. Delete it once you miss nothing."
_KEPT = "The events were kept as they are, since they are the last readable copy of some lost records."


class Checked(Result, frozen=True, kw_only=True):
    """`ok` is about the log. `repaired` names derived data that was damaged, and has been made anew from it."""

    ok: bool
    entries: int
    events: int
    damage: list[Damage]
    repaired: list[str]
    sources: list[SourceFile] | None = None


class _Survey(NamedTuple):
    entries: list[Entry]
    faults: list[str]
    gaps: list[Damage]


def check(workspace: Workspace, sources: bool, progress: Progress) -> Checked:
    """While the log's file is damaged, derived data is left alone: it may hold what the log has lost."""
    workspace.require()
    repaired, warnings, files = [], [], None
    try:
        with lock(workspace.root, "ingest", to_read=True):
            entries, faults, gaps = _survey(workspace, progress)
            if not faults:
                repaired = _repair(workspace, entries, progress)
        if not faults:
            update_projections(workspace, False, progress)
    except OSError as error:
        if not is_unwritable(error):
            raise
        warnings.append("The archive cannot be written, so its derived data was not brought up to date.")
    if sources:
        gapped = {entry.stream for entry in entries if entry.lost}
        files = coverage(workspace, Listing(workspace.salvaging), gapped, not faults, progress)
        warnings += [_ONLY_COPY.format(workspace.root)] if any(file.only_copy for file in files) else []
    warnings += [_SET_ASIDE.format(path) for path in sorted(workspace.root.glob(f"{KEPT_FILE}*"))]
    damage = [*map(Damage, faults), *gaps]
    events = sum(workspace.runner.if_sound(lambda: [inspection.event_count(workspace.store.database)], checked=False))
    return Checked(
        ok=not damage,
        entries=len(entries),
        events=events,
        damage=damage,
        repaired=repaired,
        sources=files,
        warnings=tuple(warnings),
    )


def rebuild(workspace: Workspace, embed: bool, progress: Progress) -> list[str]:
    """Vectors are kept where their text and model are the same, since they would come out the same."""
    workspace.require()
    with lock(workspace.root, "ingest"):
        entries, faults, gaps = _survey(workspace, progress)
        if kept := only_in_store(workspace.runner, entries):
            workspace.store.database.execute("DELETE FROM meta WHERE key = 'settled'")  # The indexes start again.
        workspace.runner.catch_up(None, progress, anew=not kept)
    return [*described(faults, gaps), *([_KEPT] if kept else []), *update_projections(workspace, embed, progress)]


def _survey(workspace: Workspace, progress: Progress) -> _Survey:
    """Read every record, and prove it by its source's digest."""
    entries, wrong, gaps = [], [], []
    ends: dict[StreamKey, int] = {}
    with workspace.salvaging() as log:
        last = log.head.seq
        for chunk in log.chunks():
            entries.append(entry := chunk.entry)
            gaps += gaps_in(chunk, workspace.runner)
            if entry.size and not (entry.redacted or entry.lost) and source_digest(chunk.records) != entry.digest:
                wrong.append(f"entry {entry.seq} differs from its source, {entry.origin.path}")
            if entry.size and ends.get(entry.stream, 0) != entry.offset:
                wrong.append(f"what came before entry {entry.seq} in {entry.origin.path} is missing")
            ends[entry.stream] = entry.end if entry.size else ends.get(entry.stream, 0)
            progress("Checking the log", entry.seq, last)
        log.verify(entries=False)
    if gaps:
        workspace.runner.note_damage()
    return _Survey(entries, [*log.faults, *wrong], gaps)


def _repair(workspace: Workspace, entries: Sequence[Entry], progress: Progress) -> list[str]:
    """Ingest goes by the store's list of entries, so that is compared with the log's too."""
    runner = workspace.runner
    repaired = runner.repair(runner.present(), None, progress)
    runner.catch_up(None, progress)
    last = max((entry.seq for entry in entries), default=0)
    listed = runner.if_sound(lambda: inspection.entries(runner.database), checked=False)
    theirs, ours = (
        {(e.seq, e.stream, e.offset, e.size, e.digest) for e in some if e.size and e.seq <= last}
        for some in (listed, entries)
    )
    if theirs != ours and not only_in_store(runner, entries):
        runner.catch_up(None, progress, anew=True)
        repaired.append(f"{EVENTS}: its list of entries differs from the log's")
    return repaired
