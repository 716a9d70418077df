"""What an export holds. The files in schemas/ that describe datasets are generated from these types."""

from typing import Literal

from msgspec import Struct

from sessionmem.model import Result
from sessionmem.pipeline.gaps import Damage

Format = Literal["raw", "sft", "preference", "evals", "parquet", "markdown"]


class EvalCase(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A task to set an agent on `base_commit`. After `test_changes`, `check_command` in `check_folder` must pass."""

    id: str
    task: str  # the request, or the whole exchange if several came before the first edit
    hints: tuple[str, ...]  # what the user said later, which may give the solution away
    project: str | None
    base_commit: str
    uncommitted_files: tuple[str, ...]  # changed before the task began, and not in `base_commit`
    test_changes: tuple[str, ...]  # the patches or commands that wrote the task's tests
    check_command: str
    check_folder: str
    expected_exit_code: int
    expected_output: str
    failed_before: bool  # the check was seen to fail before the fix
    solution_files: tuple[str, ...]
    session: str
    refs: tuple[str, ...]


class ExampleRefs(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where the example on `line` of the split's file came from."""

    line: int
    id: str
    session: str
    family: str
    refs: tuple[str, ...]


class Omission(Struct, frozen=True):
    """The episodes or experiences that were left out for one reason."""

    reason: str
    count: int
    ids: tuple[str, ...]


class ExportedFile(Struct, frozen=True):
    path: str  # relative to the folder
    rows: int | None = None


class Manifest(Struct, frozen=True, kw_only=True):
    """What an export selected, and why it left the rest out. `dropped_events` counts events within what it selected."""

    generator: str
    format: Format
    selection: dict[str, str]
    selected: tuple[str, ...]
    left_out: tuple[Omission, ...]
    dropped_events: dict[str, int]
    masked: tuple[str, ...]
    files: tuple[ExportedFile, ...]


class Exported(Result, frozen=True, kw_only=True):
    """What was written. `selected` counts examples, episodes, sessions or source files; manifest.json has the ids."""

    format: Format
    folder: str
    selected: int
    files: tuple[ExportedFile, ...]
    left_out: dict[str, int]
    gaps: tuple[Damage, ...] = ()  # the lines that damage has taken out of raw files
