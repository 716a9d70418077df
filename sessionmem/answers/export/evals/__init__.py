"""Eval cases: past tasks that another agent can be set and scored on."""

import os
import shlex
from pathlib import Path

from sessionmem.answers.export import datasets
from sessionmem.answers.export.evals import swebench
from sessionmem.answers.export.evals.cases import Cases
from sessionmem.answers.export.evals.files import UNSEEN
from sessionmem.answers.export.evals.proving import CANNOT_RUN, Prover
from sessionmem.answers.export.evals.shell_edits import BY_SHELL
from sessionmem.answers.export.evals.start import NO_START
from sessionmem.answers.export.job import MANIFEST, Job
from sessionmem.answers.export.types import EvalCase, EvalOptions
from sessionmem.answers.repository import Repository
from sessionmem.errors import UsageError

_TEXTS = "id task project base_commit test_patch solution_patch patches_from check_command check_folder expected_output"
_LISTS = "hints interface uncommitted_files test_changes fail_to_pass pass_to_pass solution_files refs"
_FEATURES: datasets.Features = {
    **{name: {"dtype": "string"} for name in (*_TEXTS.split(), "session", "time")},
    **{name: {"list": "string"} for name in _LISTS.split()},
    **{name: {"dtype": "bool"} for name in ("failed_before", "proved")},
    "expected_exit_code": {"dtype": "int64"},
}


def write(job: Job, folder: Path, validation: float, options: EvalOptions) -> None:
    repository = None if options.repo is None else Repository(options.repo)
    cases = list(Cases(job, repository, proving=options.prove))
    if options.repo is None:
        job.advice |= dict.fromkeys((NO_START, UNSEEN, BY_SHELL), "More tasks may make cases with --repo DIR.")
    else:
        job.settings["repo"] = os.fspath(options.repo)
    if repository and options.prove and options.approve:
        job.settings |= {"prove": "yes", "timeout": f"{options.timeout:g}", "setup": options.setup or ""}
        job.advice[CANNOT_RUN] = (
            f"A check could not run; {MANIFEST} has its output. Install what it needs with --setup."
        )
        prover = Prover(repository, options.setup, options.timeout)
        cases = prover.fit(job, cases)
        commands = tuple(dict.fromkeys(map(_command, cases)))
        if commands and options.approve(commands) is not True:
            raise UsageError("The commands were not approved, so nothing was run or written.")
        cases = list(prover.proved(job, cases, options.progress))
    examples = (datasets.Example(c.id, c.session, c.refs, c, f"{c.task} {c.solution_patch}") for c in cases)
    datasets.write(job, examples, folder, validation, _FEATURES)
    selected = set(job.selected)
    swebench.write(job, [case for case in cases if case.id in selected], folder)


def _command(case: EvalCase) -> str:
    return (
        case.check_command
        if case.check_folder == "."
        else f"cd {shlex.quote(case.check_folder)} && {case.check_command}"
    )
