"""How large the archive is, and how fresh."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from sessionmem.indexes.semantic.models import is_off
from sessionmem.log.head import FORMAT, LOG_FILE, read_head
from sessionmem.model import Problem, Result
from sessionmem.pipeline import hooklog
from sessionmem.pipeline.gaps import HEALING
from sessionmem.pipeline.hooklog import HookStatus
from sessionmem.pipeline.runner import DAMAGED, EVENTS, registered
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store import inspection

_FAULTS_SHOWN = 100


class ProjectionStatus(Struct, frozen=True):
    """`behind` counts what is left to do, in the projection's own units. 0 is fresh."""

    name: str
    behind: int
    bytes: int


class Status(Result, frozen=True, kw_only=True):
    """Counts are of the caller's scope, sizes on disk of the whole archive. `faults` are records that were not read."""

    path: str
    exists: bool
    format: int
    sessions: int = 0
    episodes: int = 0
    events: int = 0
    sources: int = 0
    source_bytes: int = 0
    log_bytes: int = 0
    bytes: int = 0
    latest: str | None = None
    projections: tuple[ProjectionStatus, ...] = ()
    faults: tuple[Problem, ...] = ()
    hooks: HookStatus = HookStatus()


def status(workspace: Workspace) -> Status:
    root = workspace.root
    head, hooks = read_head(root), hooklog.read(root)
    if not workspace.exists:
        return Status(path=str(root), exists=False, format=FORMAT, hooks=hooks)
    try:
        workspace.runner.recovering(lambda: workspace.store.owner)
    except OSError:  # The store is missing or outdated, and cannot be written.
        workspace.refresh()
    return workspace.runner.recovering(
        lambda: Status(
            path=str(root),
            exists=True,
            format=head.format if head else FORMAT,
            projections=tuple(_projections(workspace)),
            **inspection.totals(workspace.store)._asdict(),
            log_bytes=(root / LOG_FILE).stat().st_size,
            bytes=_size(root),
            faults=inspection.faults(workspace.store, _FAULTS_SHOWN),
            hooks=hooks,
            warnings=(f"The log is damaged. {HEALING}.",) if (root / DAMAGED).exists() else (),
        )
    )


def _projections(workspace: Workspace) -> Iterator[ProjectionStatus]:
    """While the store is behind the log, no index is fresh, although it may have all that the store has."""
    runner = workspace.runner
    yield ProjectionStatus(EVENTS, unread := runner.behind(), _size(runner.folder / EVENTS))
    for cls in registered("always", "embed"):
        if cls.name != "semantic" or not is_off(workspace.config):
            projection = workspace.projection(cls)
            try:
                behind = projection.left_to_do(workspace.store) or unread
            except OSError:  # It is of another version, and cannot be written.
                yield ProjectionStatus(cls.name, 1, _size(runner.folder / cls.name))
                continue
            if projection.parts:
                for name, tables in projection.parts.items():
                    yield ProjectionStatus(name, behind, projection.database.size(tables))
            else:
                yield ProjectionStatus(cls.name, behind, _size(runner.folder / cls.name))


def _size(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # Another process may be merging the index.
            total += path.stat().st_size if path.is_file() else 0
    return total
