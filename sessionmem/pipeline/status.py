"""How large the archive is, and how fresh."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from sessionmem.indexes.projection import Projection
from sessionmem.indexes.semantic.models import is_off
from sessionmem.log.head import FORMAT, LOG_FILE, read_head
from sessionmem.model import Problem, Result
from sessionmem.pipeline import hooklog, projections
from sessionmem.pipeline.hooklog import HookStatus
from sessionmem.pipeline.workspace import Workspace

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
    root, store = workspace.root, workspace.store
    head, hooks = read_head(root), hooklog.read(root)
    if not workspace.exists:
        return Status(path=str(root), exists=False, format=FORMAT, hooks=hooks)
    stale = workspace.behind()
    execute, owner = store.database.execute, (store.scope.tenant, store.scope.user)
    sessions, events, latest = execute(
        "SELECT count(*), total(events), max(ended) FROM sessions WHERE owner = ? AND producer IS NOT NULL",
        (store.owner,),
    ).fetchone()
    sql = "SELECT count(*) FROM episodes JOIN sessions s ON s.id = session WHERE owner = ?"
    (episodes,) = execute(sql, (store.owner,)).fetchone()
    sql = "SELECT count(DISTINCT key), total(size) FROM streams WHERE tenant = ? AND user = ? AND importer != 'notes'"
    sources, source_bytes = execute(sql, owner).fetchone()
    sql = "SELECT path, line, message FROM faults JOIN streams ON id = stream WHERE tenant = ? AND user = ? LIMIT ?"
    faults = tuple(Problem(*row) for row in execute(sql, (*owner, _FAULTS_SHOWN)))
    behind = max(head.seq - store.database.get("seq", 0), 1) if head and stale else int(stale)
    listed = [ProjectionStatus("events", behind, _size(root / "derived" / "events"))]
    for cls in projections.classes("always", "embed"):
        if cls.name != "semantic" or not is_off(workspace.config):
            projection = workspace.projection(cls)
            parts = isinstance(projection, Projection) and {
                name: projection.database.size(tables) for name, tables in projection.parts.items()
            }
            sizes = parts or {cls.name: _size(root / "derived" / cls.name)}
            listed += [ProjectionStatus(name, projection.behind(store), size) for name, size in sizes.items()]
    return Status(
        path=str(root),
        exists=True,
        format=head.format if head else FORMAT,
        sessions=sessions,
        episodes=episodes,
        events=int(events),
        sources=sources,
        source_bytes=int(source_bytes),
        log_bytes=(root / LOG_FILE).stat().st_size,
        bytes=_size(root),
        latest=latest,
        projections=tuple(listed),
        faults=faults,
        hooks=hooks,
    )


def _size(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # Another process may be merging the index.
            total += path.stat().st_size if path.is_file() else 0
    return total
