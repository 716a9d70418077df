"""Ingest: find the files, archive what is new in them, and bring the projections up to date."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from sessionmem import sources
from sessionmem.errors import InputError, LogDamagedError
from sessionmem.log.head import LOG_FILE, read_head
from sessionmem.model import Origin, Problem, Result
from sessionmem.pipeline.eraser import Eraser
from sessionmem.pipeline.intake import Intake
from sessionmem.pipeline.projector import importers_changed
from sessionmem.pipeline.runner import DAMAGED, lock
from sessionmem.pipeline.workers import Workers
from sessionmem.pipeline.workspace import Workspace, update_projections
from sessionmem.pipeline.writing import create
from sessionmem.progress import Progress, quiet
from sessionmem.sources import Found, Skipped
from sessionmem.store.projects import repository_at
from sessionmem.store.streams import Catalogue
from sessionmem.text.decoding import well_formed

_SHARED_FROM = 8 << 20  # Workers do not pay for less.


class Ingested(Result, frozen=True, kw_only=True):
    """`sessions` and `events` count what is new or grew. `problems` is input that was refused or not understood."""

    sessions: int
    events: int
    problems: list[Problem]
    skipped: list[Skipped]
    files: int
    bytes: int


def ingest(
    workspace: Workspace,
    paths: Iterable[str | os.PathLike[str]] | None = None,
    *,
    embed: bool = True,
    index: bool = True,
    recall: bool = True,
    source: str | None = None,
    thorough: bool = False,
    timeout: float | None = None,
    progress: Progress = quiet,
) -> Ingested:
    """Archive what is new under `paths`, or in the agents' own folders.

    Without `index`, only events are derived. `thorough` compares every file in full, whatever its size and time say,
    and verifies the log. A damaged log is healed.
    Without `recall`, what recall reads is not caught up unless `embed` does so.
    Raises `ArchiveBusyError` when a lock is not had within `timeout` seconds.
    """
    roots = sources.default_paths() if paths is None else [Path(path) for path in paths]
    if paths is None and not roots:
        raise InputError("Found no coding agent's folder. Name the files: `sessionmem ingest PATH`.")
    found = [file for file in sources.discover(roots) if not file.path.is_relative_to(workspace.root)]

    def archive() -> "_Run":
        if workspace.runner.behind() or importers_changed(workspace.store.database):
            workspace.runner.catch_up(timeout, progress)
            if (workspace.root / DAMAGED).exists():  # The store may lack a tombstone.
                raise LogDamagedError(workspace.root / LOG_FILE, "not all of it can be read")
        run = _Run(workspace, source, thorough, timeout, progress, workers)
        with workers:
            run.read(found)
        return run

    verify = thorough or any(file.path.name == LOG_FILE for file in found)
    if verify and not workspace.exists and (head := read_head(workspace.root)) and head.seq:
        (workspace.root / LOG_FILE).touch(0o600)  # A log that is missing is healed as one that has lost everything.
    with Workers(index=index) as workers:
        if not workspace.exists and sum(file.size for file in found) > _SHARED_FROM:
            workers.start_parser()
        create(workspace)
        with lock(workspace.root, "ingest", timeout):
            run, healed = _healing(workspace, found, archive, verify, timeout, progress)
            workspace.runner.group_projects(timeout)
    warnings = healed + (update_projections(workspace, embed, progress, recall=recall) if index else [])
    if roots and not found:
        warnings.append(f"No files were found in {', '.join(well_formed(str(root)) for root in roots)}.")
    problems = [*run.problems, *run.intake.tally.problems]
    if not run.recognised and not problems and not run.excluded:
        message = "no transcript was found here. docs/sources.md lists what sessionmem reads"
        problems = [Problem(well_formed(str(root)), None, message) for root in roots if run.skipped]
    tally = run.intake.tally
    return Ingested(
        sessions=len(tally.sessions),
        events=tally.events,
        problems=problems,
        skipped=run.skipped,
        files=len(found),
        bytes=run.intake.archived,
        warnings=tuple(warnings),
    )


def _healing(
    workspace: Workspace,
    found: Sequence[Found],
    archive: Callable[[], "_Run"],
    verify: bool,
    timeout: float | None,
    progress: Progress,
) -> tuple["_Run", list[str]]:
    """Run `archive`. The log is healed before that if it may be damaged, and afterwards if that shows it to be."""
    report: list[str] = []

    def heal(wanted: bool) -> None:
        if wanted or (workspace.root / DAMAGED).exists():
            from sessionmem.pipeline import healing

            report.extend(healing.heal(workspace, found, timeout, progress))
            workspace.runner.catch_up(timeout, progress)

    heal(verify)
    try:
        run = workspace.runner.recovering(archive)
    except LogDamagedError:
        heal(True)
        run = workspace.runner.recovering(archive)
    heal(False)
    return run, list(dict.fromkeys(report))


class _Run:
    def __init__(
        self,
        workspace: Workspace,
        source: str | None,
        thorough: bool,
        timeout: float | None,
        progress: Progress,
        workers: Workers,
    ) -> None:
        self.intake, self._workers = Intake(workspace, timeout, workers), workers
        self.problems: list[Problem] = []
        self.skipped: list[Skipped] = []
        self.recognised = self.excluded = False
        self._workspace, self._source, self._thorough, self._progress = workspace, source, thorough, progress
        self._repository_at = cache(repository_at)
        self._eraser = Eraser.load(workspace)

    def read(self, found: Sequence[Found]) -> None:
        changed = list(self._changed(found))
        total, done = sum(file.size for file in changed), 0
        for file in changed:
            read = 0
            for size in self._read_file(file):
                read += size
                self._progress("Archiving", done + min(read, file.size), total)
                if total > _SHARED_FROM and self.intake.archived > 1 << 20:  # A huge file may have little that is new.
                    self._workers.start_parser()
                    self._workers.start_follower(self._workspace.root)
            done += file.size
            self._progress("Archiving", done, total)
        self.intake.commit()

    def _changed(self, found: Sequence[Found]) -> Iterator[Found]:
        catalogue = Catalogue(self._workspace.store.database)
        for file in found:
            if self._eraser.exclusions.has_path(str(file.path)):
                self.excluded = True
                self.skipped.append(Skipped(well_formed(str(file.path)), "excluded by config.toml"))
                continue
            if self._thorough or catalogue.seen(self._name(file)) != self._stamp(file):
                yield file
            else:
                self.recognised = True

    def _read_file(self, file: Found) -> Iterator[int]:
        if file.path.name == LOG_FILE:
            from sessionmem.pipeline.merge import merge

            self.intake.commit()
            yield from merge(self._workspace, file.path.parent, self.intake)
            self._eraser, self.recognised = Eraser.load(self._workspace), True
            return
        refusals, fed = len(self.problems), False
        for feed in sources.feeds(file, self.intake.known, self._source):
            if isinstance(feed, Problem):
                self.problems.append(replace(feed, path=well_formed(feed.path), message=well_formed(feed.message)))
            elif isinstance(feed, Skipped):
                self.skipped.append(replace(feed, path=well_formed(feed.path)))
            else:
                self.recognised = fed = True
                origin = self._complete(feed.origin)
                try:
                    yield from self.intake.take(feed, origin, self._eraser, thorough=self._thorough)
                except InputError as error:
                    line = error._line if isinstance(feed, sources.Feed) else None
                    self.problems.append(Problem(origin.path, line, well_formed(str(error))))
        for mark in self._eraser.lineage.news():
            self.intake.mark_seen(*mark)
        if fed and len(self.problems) == refusals:
            self.intake.mark_seen(self._name(file), self._stamp(file))

    def _complete(self, origin: Origin) -> Origin:
        attrs = {name: well_formed(value) for name, value in origin.attrs.items()}
        if "cwd" in attrs and "repository" not in attrs and (repository := self._repository_at(attrs["cwd"])):
            attrs["repository"] = well_formed(repository)
        key, path, name = map(well_formed, (origin.key, origin.path, origin.name))
        return replace(origin, key=key, path=path, name=name, attrs=attrs)

    def _name(self, file: Found) -> bytes:
        scope = self._workspace.scope
        return f"{scope.tenant}\0{scope.user}\0{file.path}".encode(errors="surrogatepass")

    def _stamp(self, file: Found) -> str:
        return f"{file.stamp} {self._source or ''} {','.join(self._eraser.exclusions.names)}"
