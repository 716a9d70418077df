"""What an export holds. The files in schemas/ that describe datasets are generated from these types."""

import os
from collections.abc import Callable
from typing import Literal, NamedTuple

from msgspec import Struct

from sessionmem.model import Result
from sessionmem.pipeline.gaps import Damage
from sessionmem.progress import Progress, quiet

Format = Literal["raw", "sft", "preference", "evals", "parquet", "markdown"]
TIMEOUT = 300.0  # seconds for one run of a check


class EvalOptions(NamedTuple):
    """The arguments of `Archive.export` that only `evals` takes."""

    repo: str | os.PathLike[str] | None = None
    prove: bool = False
    approve: Callable[[tuple[str, ...]], bool] | None = None
    setup: str | None = None
    timeout: float = TIMEOUT
    progress: Progress = quiet


class EvalCase(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A task to set an agent on `base_commit`. After `test_patch`, `check_command` in `check_folder` must pass."""

    id: str
    task: str  # the request, with the messages that it needs
    hints: tuple[str, ...]  # what the user said later, which may give the solution away
    interface: tuple[str, ...]  # the definitions that the tests call by a name that the task does not give
    project: str | None
    base_commit: str
    uncommitted_files: tuple[str, ...]  # changed before the task began, and not in `base_commit`
    test_patch: str | None
    solution_patch: str
    patches_from: Literal["repository", "transcript"]  # where the files before the task were read
    test_changes: tuple[str, ...]  # `test_patch`, file by file
    check_command: str
    check_folder: str
    expected_exit_code: int
    expected_output: str
    failed_before: bool  # the check was seen to fail before the fix
    proved: bool = False
    fail_to_pass: tuple[str, ...] = ()
    pass_to_pass: tuple[str, ...] = ()
    solution_files: tuple[str, ...]
    session: str
    time: str | None
    refs: tuple[str, ...]


class SweBenchInstance(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A case in SWE-bench's fields, and its check. The two lists of tests are JSON, and empty unless it is proved."""

    instance_id: str
    repo: str
    base_commit: str
    problem_statement: str
    hints_text: str
    patch: str
    test_patch: str
    created_at: str
    version: str
    FAIL_TO_PASS: str
    PASS_TO_PASS: str
    environment_setup_commit: str
    check_command: str
    check_folder: str


class ExampleRefs(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where the example on `line` of the split's file came from."""

    line: int
    id: str
    session: str
    family: str
    refs: tuple[str, ...]


class Omission(Struct, frozen=True, omit_defaults=True):
    """The episodes or experiences that were left out for one reason."""

    reason: str
    count: int
    ids: tuple[str, ...]
    outputs: dict[str, str] = {}  # by id, the end of the run that proving rejected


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
