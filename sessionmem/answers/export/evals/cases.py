"""Solved tasks as cases: a task that stands alone, a starting commit, two patches and a check."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from itertools import chain, pairwise
from pathlib import Path

from sessionmem.answers.blame.sessions import projects_of
from sessionmem.answers.export.datasets import UnfitError
from sessionmem.answers.export.evals import checks
from sessionmem.answers.export.evals.files import UNSEEN, File
from sessionmem.answers.export.evals.history import Histories
from sessionmem.answers.export.evals.replay import HIDDEN, Replay
from sessionmem.answers.export.evals.span import Span
from sessionmem.answers.export.evals.start import (
    NO_START,
    Start,
    as_text,
    commits_of,
    matters,
    shown,
    starts,
    uncommitted,
)
from sessionmem.answers.export.job import Job
from sessionmem.answers.export.tasks import NOT_ALONE, SolvedTask, exchange, leans, solved_tasks, statement
from sessionmem.answers.export.types import EvalCase
from sessionmem.answers.repository import Repository
from sessionmem.derive.work import Check, between, is_prose, is_test
from sessionmem.errors import InputError
from sessionmem.importers.agent import is_folder
from sessionmem.masking import anonymous
from sessionmem.model import StoredEvent
from sessionmem.store import projects

_ELSEWHERE = "of another repository"
_CONTEXTS = (3, 1)  # lines around a change: fewer, if more would show something private
_DEFINITION = re.compile(
    r"(?:def|class|func(?: \([^()]*\))?|function|fn|type|struct|enum|interface|export const) +(\w+)"
)


class Cases:
    """With a `repository`, only its tasks make cases. Without, a session's folder is read if it is one.

    With `proving`, what a run settles leaves no case out: whether it needs uncommitted work, and whether it can fail.
    """

    def __init__(self, job: Job, repository: Repository | None, *, proving: bool) -> None:
        self._job, self._repository, self._proving = job, repository, proving
        self._repository_at = cache(_repository_at)
        self._histories = Histories(job)

    def __iter__(self) -> Iterator[EvalCase]:
        for task in solved_tasks(self._job):
            try:
                yield self._case(task)
            except UnfitError as error:
                self._job.leave(task.experience.id, str(error))
            except InputError:  # as in a partial clone
                self._job.leave(task.experience.id, "git cannot read its files from the repository")

    @cached_property
    def _ours(self) -> set[str]:
        return projects_of(self._job.store, self._repository, "HEAD") if self._repository else set()

    def _case(self, task: SolvedTask) -> EvalCase:
        project = task.session.project or ""
        is_stranger = self._repository is not None and project not in self._ours
        if is_stranger and projects.is_remote(project):
            raise UnfitError(_ELSEWHERE)
        span = Span(self._job, task, _check(task), self._histories)
        if not span.edits:
            raise UnfitError("no check verified it")
        said, hints = _words(span)
        try:
            start, files, earlier = self._work(span, self._repository or self._own_repository(span))
        except UnfitError:
            if is_stranger:
                raise UnfitError(_ELSEWHERE) from None
            raise
        if is_stranger and not any(file.existed and file.edited for file in files):
            raise UnfitError(_ELSEWHERE)
        command, folder = checks.portable(span, start)
        files = [file for file in files if start.repository or file.path not in earlier]  # Its base has other lines.
        diffs = {file.path: diff for file in files if (diff := _diff(file, start))}
        named = {os.path.basename(word) for word in command.split()}
        new = {file.path for file in files if not file.existed and os.path.basename(file.path) in named}
        tests = [path for path in diffs if is_test(path) or (path in new and span.check.kind == "test")]
        solution = [path for path in diffs if path not in tests]
        if all(map(is_prose, solution)):
            raise UnfitError("it changed only tests or documentation")
        failed = any(check.outcome == "failed" for check in span.within(span.work.checks))
        if not (tests or failed or span.check.failing_since or self._proving):
            raise UnfitError("it has no test of its own, and no check is seen to fail without it")
        test_patch, solution_patch = ("".join(diffs[path] for path in part) for part in (tests, solution))
        text = _transcribed(said)
        return EvalCase(
            id=task.experience.id,
            task=text,
            hints=tuple(map(_transcribed, hints)),
            interface=_interface(solution_patch, test_patch, text),
            project=task.session.project and anonymous(task.session.project),
            base_commit=start.commit,
            uncommitted_files=tuple(map(anonymous, earlier)),
            test_patch=test_patch or None,
            solution_patch=solution_patch,
            patches_from="repository" if start.repository else "transcript",
            test_changes=tuple(diffs[path] for path in tests),
            check_command=command,
            check_folder=folder,
            expected_exit_code=0,
            expected_output=anonymous(span.check.summary),
            failed_before=span.check.failing_since is not None,
            solution_files=tuple(solution),
            session=task.session.id,
            time=said[-1].time,
            refs=tuple(
                dict.fromkeys([*(one.ref for one in chain(said, *hints)), *(e.ref for e in span.edits), span.check.ref])
            ),
        )

    def _own_repository(self, span: Span) -> Repository | None:
        """The session's folder may be gone, or hold another repository by now."""
        repository, named = self._repository_at(span.root), shown(span)
        return repository if repository and (not named or repository.resolve(named)) else None

    def _work(self, span: Span, repository: Repository | None) -> tuple[Start, list[File], list[str]]:
        """The first start that the edits fit, the files that they changed, and those that were uncommitted."""
        replay, failures, lacking = Replay(span), [], None
        for start in starts(span, repository):
            if repository and lacking and not repository.is_ancestor(lacking, start.commit):
                continue  # Only a later commit can hold that work.
            earlier = uncommitted(span, start)
            if any(map(matters, earlier)) and (start.is_guess or not self._proving):
                failures.append(UnfitError("it builds on uncommitted work, which the starting commit lacks"))
                lacking = start.commit
                continue
            try:
                files = _files(span, replay, start)
            except UnfitError as error:
                failures.append(error)
                continue
            if not (start.is_guess and shown(span)) or any(file.existed for file in files):
                return start, files, earlier
        raise failures[0] if failures else UnfitError(NO_START)


def _files(span: Span, replay: Replay, start: Start) -> list[File]:
    try:
        return replay.on(start)
    except UnfitError:
        if files := _committed(span, start):
            return files
        raise


def _repository_at(folder: str) -> Repository | None:
    """The one that tracks the folder, and does not merely lie above it."""
    with suppress(InputError, OSError, ValueError):
        if is_folder(folder):
            found = Repository(folder)
            inner = Path(folder).resolve().relative_to(found.top)
            return found if not inner.parts or found.blob("HEAD", inner.as_posix()) else None
    return None


def _check(task: SolvedTask) -> Check:
    cited = task.experience.check
    passed = (check for check in task.work.checks if cited and check.ref == cited.ref and check.passed)
    check = next((check for check in passed if cited and cited.passage.startswith(check.command)), None)
    if check is None:
        raise UnfitError("no check verified it")
    if check.is_hook or check.kind == "ci":
        raise UnfitError("only a git hook or CI verified it")
    return check


def _words(span: Span) -> tuple[list[StoredEvent], list[list[StoredEvent]]]:
    """The messages that set the task, and each later one of the user with what it refers to.

    All that was said before the last change to a test belongs to the task, since the tests may ask for it.
    """
    job, request = span.job, span.task.events[0]
    stop = max([span.tried[0].event, *(edit.event for edit in span.edits if is_test(edit.path))])
    if not (said := statement(job, request, stop + 1)):
        raise UnfitError(NOT_ALONE)
    later = pairwise(exchange(job, said[-1], span.edits[-1].event + 1))
    asked = ((before, one) for before, one in later if one.kind == "user")
    return said, [[before, one] if before.kind == "assistant" and leans(one) else [one] for before, one in asked]


def _transcribed(said: Sequence[StoredEvent]) -> str:
    return "\n\n".join(f"{one.kind.capitalize()}: {one.text}" for one in said) if said[1:] else said[0].text


def _committed(span: Span, start: Start) -> list[File]:
    """The files as the task's own commits left them, if those lie right on the start and hold no other edit of code."""
    repository, refs = start.repository, {edit.committed_in for edit in span.edits if not edit.reverted_by}
    if repository is None or None in refs or not (made := commits_of(span, repository)):
        return []
    earlier = span.history.standing(span.tried[0].place, span.tried[0].place).values()
    others = (*earlier, *between(span.work.edits, span.check.place, span.commits[-1].place))
    if any(edit.committed_in in refs and not is_prose(edit.path) for edit in others):
        return []
    if any(repository.resolve(f"{child}^") != parent for parent, child in pairwise([start.commit, *made])):
        return []
    files = []
    for path in repository.changed(start.commit, made[-1]):
        file, after = Start(start.commit, repository).file(path), repository.blob(made[-1], path)
        file.write(after and as_text(*after))
        file.mode = after[0] if after else file.mode
        files.append(file)
    return files


def _diff(file: File, start: Start) -> str:
    """Nothing for documentation that makes no true diff."""
    try:
        for context in _CONTEXTS:
            diff = file.diff(context)
            if "\r" in diff and start.repository is None:
                raise UnfitError(UNSEEN)  # Git may have given the working tree other line ends than the commit has.
            if not HIDDEN.search(diff) and anonymous(diff) == diff:
                return diff
        raise UnfitError("its patch would hold a secret, a home folder or an e-mail address")
    except UnfitError:
        if is_prose(file.path):
            return ""
        raise


def _interface(solution: str, tests: str, task: str) -> tuple[str, ...]:
    """The lines that define what the solution adds, the tests call by name, and the task does not name."""
    used = set(re.findall(r"\w+", "\n".join(re.findall(r"(?m)^\+.*", tests)))) - set(re.findall(r"\w+", task))
    used -= set(_DEFINITION.findall("\n".join(re.findall(r"(?m)^-.*", solution)))) | set(_DEFINITION.findall(tests))
    added = (line[1:].strip() for line in re.findall(r"(?m)^\+[ \t]*\w.*", solution))
    return tuple(line for line in added if (found := _DEFINITION.search(line[:200])) and found[1] in used)
