"""Writing the archive out: its source files, datasets, tables or readable sessions."""

import os
from pathlib import Path
from typing import cast, get_args

from sessionmem.answers.export.types import TIMEOUT, EvalOptions, Exported, ExportedFile, Format
from sessionmem.answers.filters import Filters
from sessionmem.errors import UsageError
from sessionmem.pipeline.workspace import Workspace

FORMATS: tuple[str, ...] = get_args(Format)
VALIDATION = 0.1


def export(
    workspace: Workspace,
    format: str,
    folder: str | os.PathLike[str],
    filters: Filters,
    *,
    state: str | None = None,
    label: str | None = None,
    validation: float = VALIDATION,
    versions: bool = False,
    evals: EvalOptions,
) -> Exported:
    """Fill a folder. Apart from `raw`, an export replaces an earlier one of its format there, and no other file."""
    target = Path(folder)
    if format not in FORMATS:
        raise UsageError(f"{format!r} is no format. Choose from {', '.join(FORMATS)}.")
    if not 0 <= validation <= 1:
        raise UsageError(f"The validation share must lie between 0 and 1, not {validation}.")
    if target.exists() and not target.is_dir():
        raise UsageError(f"{target} is a file. Give a folder.")
    _check(evals, format)
    if format == "raw":
        if state or label or filters.kind or filters.failed or filters.as_of:
            raise UsageError("`raw` writes whole files. Narrow it by project, session, producer, since or until.")
        return _raw(workspace, target, filters, versions)
    if versions:
        raise UsageError("Only `raw` has earlier versions to write.")

    from sessionmem.answers.episodes import check_state
    from sessionmem.answers.export import examples, markdown
    from sessionmem.answers.export.job import Job, staged

    check_state(state)
    job = Job(workspace, cast(Format, format), filters, state, label)
    with staged(target, job.format) as staging:
        if format == "parquet":
            from sessionmem.answers.export import parquet

            parquet.write(job, staging)
        elif format == "markdown":
            markdown.write(job, staging)
        elif format == "evals":
            from sessionmem.answers.export.evals import write

            write(job, staging, validation, evals)
        else:
            examples.write_dataset(job, staging, validation)
        return job.finish(staging, target)


def _check(evals: EvalOptions, format: str) -> None:
    if format != "evals" and (evals.repo is not None or evals.prove):
        raise UsageError("Only `evals` takes --repo and --prove.")
    if not evals.prove and (evals.setup or evals.timeout != TIMEOUT):
        raise UsageError("--setup and --timeout say how to prove cases. Add --prove.")
    if evals.prove and evals.repo is None:
        raise UsageError("Proving runs the checks in clones of a repository. Name it with --repo.")
    if evals.prove and not callable(evals.approve):
        raise UsageError("Proving runs commands from transcripts. Give `approve`, a function that is shown them first.")
    if not evals.timeout > 0:
        raise UsageError(f"The time limit must be more than 0 seconds, not {evals.timeout:g}.")


def _raw(workspace: Workspace, folder: Path, filters: Filters, versions: bool) -> Exported:
    from sessionmem.pipeline.originals import export_raw

    sessions = None if filters == Filters() else [session.id for session in filters.sessions(workspace.store)]
    paths, gaps, warnings = export_raw(workspace, folder, versions, sessions)
    files = tuple(ExportedFile(path.relative_to(folder).as_posix()) for path in paths)
    return Exported(
        format="raw",
        folder=str(folder),
        selected=len(files),
        files=files,
        left_out={},
        gaps=tuple(gaps),
        warnings=tuple(warnings),
    )
