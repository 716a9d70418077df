"""Cases under the names of SWE-bench's `SWEbenchInstance`."""

import json
from collections.abc import Sequence
from pathlib import Path

import msgspec

from sessionmem.answers.export.job import Job
from sessionmem.answers.export.types import EvalCase, ExportedFile, SweBenchInstance
from sessionmem.store import projects

FILE = "swebench/test.jsonl"


def write(job: Job, cases: Sequence[EvalCase], folder: Path) -> None:
    if cases:
        (folder / FILE).parent.mkdir()
        (folder / FILE).write_bytes(b"".join(map(_line, cases)))
        job.files.append(ExportedFile(FILE, len(cases)))


def _line(case: EvalCase) -> bytes:
    """In ASCII, since SWE-bench reads with the system's encoding and takes U+2028 for a line's end."""
    project = (case.project or "unknown").replace("\\", "/")
    repo = "/".join(project.split("/")[1:] if projects.is_remote(project) else ["local", project.rpartition("/")[2]])
    interface = "\n".join(["\n\nThe tests expect these definitions:", *case.interface]) if case.interface else ""
    instance = SweBenchInstance(
        instance_id=f"{repo.replace('/', '__')}-{case.id.removeprefix('exp-')}",
        repo=repo,
        base_commit=case.base_commit,
        problem_statement=case.task + interface,
        hints_text="\n\n".join(case.hints),
        patch=case.solution_patch,
        test_patch=case.test_patch or "",
        created_at=case.time or "",
        version="",
        FAIL_TO_PASS=json.dumps(case.fail_to_pass),
        PASS_TO_PASS=json.dumps(case.pass_to_pass),
        environment_setup_commit=case.base_commit,
        check_command=case.check_command,
        check_folder=case.check_folder,
    )
    return f"{json.dumps(msgspec.to_builtins(instance))}\n".encode()
