"""Running a case's check before and after its solution, each time in a scratch clone of its own."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from sessionmem.answers.export.datasets import UnfitError
from sessionmem.answers.export.evals import checks, results
from sessionmem.answers.export.job import Job
from sessionmem.answers.export.types import EvalCase
from sessionmem.answers.repository import Repository
from sessionmem.derive.work import paths, summaries
from sessionmem.derive.work.shell import plain
from sessionmem.errors import UsageError
from sessionmem.llm import programs
from sessionmem.masking import anonymous
from sessionmem.progress import Progress

CANNOT_RUN = "its check cannot run in a fresh clone"

_NOT_FOUND = (126, 127)
_MISSING = re.compile(
    r"(?i)no module named|cannot find (?:module|package)|command not found|: not found$|could not resolve host"
    r"|no such file or directory|read-only file system|connection refused",
    re.MULTILINE,
)
_NO_CHECK = re.compile(
    r"Missing script:|can't open file '|No rule to make target '[\w-]+'\.|file or directory not found"
)
_READ_ONLY = 'mount --bind -o ro "$1" "$1" && shift && exec "$@"'
_LAST_LINES, _LAST_CHARACTERS = 30, 3000
_GIT_SECONDS = 600


@dataclass(frozen=True)
class Prover:
    repository: Repository
    setup: str | None
    timeout: float

    def fit(self, job: Job, cases: Sequence[EvalCase]) -> list[EvalCase]:
        """The cases whose check does not name the repository, in which nothing may run."""
        top = paths.normal(str(self.repository.top))
        if paths.holds(top, paths.normal(os.path.realpath(tempfile.gettempdir()))):
            raise UsageError(f"The folder for temporary files lies in {top}. Set TMPDIR to one outside it.")
        inside = [case for case in cases if checks.spellings(top).search(case.check_command)]
        for case in inside:
            job.leave(case.id, "its check names the repository's own folder")
        return [case for case in cases if case not in inside]

    def proved(self, job: Job, cases: Sequence[EvalCase], progress: Progress) -> Iterator[EvalCase]:
        for done, case in enumerate(cases):
            progress("Proving", done, len(cases))
            try:
                yield self._prove(case)
            except UnfitError as error:
                job.leave(case.id, *error.args)
        progress("Proving", len(cases), len(cases))

    def _prove(self, case: EvalCase) -> EvalCase:
        """The two clones differ only by the solution. So if the check passes with it, it fails for the lack of it."""
        after = self._run(case, case.test_patch, case.solution_patch)
        if after.stopped:
            raise _rejected("its check did not end in time", after)
        if _cannot_run(after) or (after.code and _MISSING.search(after.output)):
            raise _rejected(CANNOT_RUN, after)
        if after.code:
            raise _rejected("its check fails after the solution", after)
        before = self._run(case, case.test_patch)
        if before.stopped:
            raise _rejected("its check did not end in time", before)
        if _cannot_run(before):
            raise _rejected("its check cannot run without the solution", before)
        if not before.code:
            raise _rejected("its check passes without the solution", before)
        fixed, kept = (tuple(map(anonymous, names)) for names in results.compared(before.output, after.output))
        return replace(case, proved=True, failed_before=True, fail_to_pass=fixed, pass_to_pass=kept)

    def _run(self, case: EvalCase, *patches: str | None) -> programs.Ran:
        with tempfile.TemporaryDirectory(prefix="sessionmem-prove-", ignore_cleanup_errors=True) as scratch:
            clone = Path(scratch, self.repository.top.name)
            clone.mkdir()
            # Fetched, so that it shares no file with the repository and has no remote that leads back to it.
            fetch = (
                "-c",
                "protocol.version=2",
                "fetch",
                "-q",
                "--depth=1",
                self.repository.top.as_uri(),
                case.base_commit,
            )
            for arguments in (("init", "-q", "--template="), fetch, ("checkout", "-q", "--detach", "FETCH_HEAD")):
                self._git(clone, arguments, "", "its starting commit cannot be checked out")
            for patch in filter(None, patches):
                self._git(clone, ("apply", "--whitespace=nowarn"), patch, "its patches do not apply")
            if self.setup and ((ran := self._shell(self.setup, clone)).code or ran.stopped):
                raise _rejected("the setup command failed", ran)
            folder = (clone / case.check_folder).resolve()
            if not (folder.is_dir() and folder.is_relative_to(clone.resolve())):
                return programs.Ran(_NOT_FOUND[0], f"There is no folder {case.check_folder}.", "", "")
            return self._shell(case.check_command, folder)

    def _git(self, clone: Path, arguments: Sequence[str], given: str, failure: str) -> None:
        command = ["git", "-c", f"core.hooksPath={os.devnull}", "-c", "protocol.file.allow=always", *arguments]
        ran = programs.run(command, given, _GIT_SECONDS, clone, self._environment)
        if ran.code or ran.stopped:
            raise _rejected(failure, ran._replace(output=ran.errors))

    def _shell(self, line: str, folder: Path) -> programs.Ran:
        command = [*self._guard, shutil.which("bash") or "sh", "-c", f"exec 2>&1\n{line}"]
        ran = programs.run(command, "", self.timeout, folder, self._environment, apart=True)
        return ran._replace(output=ran.output + ran.errors)

    @cached_property
    def _environment(self) -> dict[str, str]:
        """Without what would lead git or a shell back to the repository, and with runners told to name each test."""
        kept = {name: value for name, value in os.environ.items() if name not in ("PWD", "OLDPWD", "CDPATH")}
        kept = {name: value for name, value in kept.items() if not name.startswith("GIT_") or "CONFIG" in name}
        naming = {"PYTEST_ADDOPTS": "-rA", "GOFLAGS": "-v"}
        added = {name: f"{kept.get(name, '')} {flag}".strip() for name, flag in naming.items()}
        return kept | added | {"PYTHONDONTWRITEBYTECODE": "1", "NO_COLOR": "1"}

    @cached_property
    def _guard(self) -> list[str]:
        """The words that run a program with the repository read-only, where the system lets any user do that."""
        if sys.platform != "linux" or not shutil.which("unshare"):
            return []
        words = ["unshare", "--map-root-user", "--mount"]
        for folder in dict.fromkeys((self.repository.top, self.repository.git_folder())):
            words += ["sh", "-c", _READ_ONLY, "sh", str(folder)]
        words += ["unshare", f"--map-user={os.getuid()}", f"--map-group={os.getgid()}"]
        return [] if programs.run([*words, "true"], "", _GIT_SECONDS).code else words


def _cannot_run(ran: programs.Ran) -> bool:
    """Whether its program or script was not found, or it ran no test."""
    said = summaries.summary("test", plain(ran.output))
    is_missing = ran.code in _NOT_FOUND or bool(ran.code and not said and _NO_CHECK.search(ran.output))
    return is_missing or (said is not None and said.says == "skipped")


def _rejected(reason: str, ran: programs.Ran) -> UnfitError:
    last = "\n".join(plain(anonymous(ran.output)).strip().split("\n")[-_LAST_LINES:])[-_LAST_CHARACTERS:]
    return UnfitError(reason, f"{last}\n({ran.stopped or f'exit code {ran.code}'})".strip())
