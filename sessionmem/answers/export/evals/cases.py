"""Solved tasks as cases."""

import re
from collections.abc import Iterator

import msgspec

from sessionmem.answers.export import chat
from sessionmem.answers.export.datasets import Example, Features
from sessionmem.answers.export.job import Job
from sessionmem.answers.export.tasks import NOT_ALONE, SolvedTask, solved_tasks, statement
from sessionmem.answers.export.types import EvalCase
from sessionmem.derive.work import Check, Run, is_outside, is_test
from sessionmem.masking import anonymous, cleaned

_MOVES_HEAD = {"git pull", "git rebase", "git merge", "git checkout", "git switch", "git reset", "git am", "gh pr"}
_PIECE = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|\d?>&\d|[^;&|\n()])+""", re.DOTALL)
_REDIRECTION = re.compile(r"(?<!\s)(?:\s++\d?(?>>>?\s*+\S+)){1,8}\s*$")
_TEXT, _TEXTS = {"dtype": "string"}, {"list": "string"}
FEATURES: Features = (
    dict.fromkeys(("id", "task", "project", "base_commit", "check_command", "check_folder"), _TEXT)
    | dict.fromkeys(("expected_output", "session"), _TEXT)
    | dict.fromkeys(("hints", "uncommitted_files", "test_changes", "solution_files", "refs"), _TEXTS)
    | {"expected_exit_code": {"dtype": "int64"}, "failed_before": {"dtype": "bool"}}
)


def cases(job: Job) -> Iterator[Example]:
    for task in solved_tasks(job):
        if isinstance(case := _case(job, task), str):
            job.leave(task.experience.id, case)
        else:
            case = msgspec.convert(cleaned(msgspec.to_builtins(case), anonymous), EvalCase)
            yield Example(case.id, case.session, case.refs, case, f"{case.task} {' '.join(case.solution_files)}")


def _case(job: Job, task: SolvedTask) -> EvalCase | str:
    """The task as a case, or the reason why it makes none."""
    experience, work = task.experience, task.work
    passed = [check for check in work.checks if experience.check and check.ref == experience.check.ref and check.passed]
    check = next((c for c in passed if experience.check and experience.check.passage.startswith(c.command)), None)
    edits = [edit for edit in work.edits if edit.ref in experience.edits]
    if check is None or not edits:
        return "no check verified it"
    if check.is_hook or check.kind == "ci":
        return "only a git hook or CI verified it"
    first = task.events[0].id
    if not (base := _base_commit(task, first)):
        return "the transcript does not show the starting commit"
    own = [e for e in work.edits if first <= e.event <= edits[-1].event and not is_outside(e.path)]
    own = [edit for edit in own if edit.reverted_at is None or edit.reverted_at > check.place]
    solving = {edit.ref for edit in own if not is_test(edit.path)}
    if not solving:
        return "it changed only tests"
    events = {event.ref: event for event in filter(None, map(job.shareable, task.events))}
    said = [e for e in events.values() if e.kind in ("user", "assistant") and not chat.unfit(e)]
    asked = [event for event in said if event.kind == "user" and event.id < edits[-1].event]
    if not asked or asked[0].id > own[0].event or check.ref not in events:
        return "no request from a person with an answer to it"
    if not (brief := statement(job, asked[0], own[0].event)):
        return NOT_ALONE
    tests = [ref for ref in dict.fromkeys(edit.ref for edit in own) if ref not in solving and ref in events]
    return EvalCase(
        id=experience.id,
        task="\n\n".join(f"{e.kind.capitalize()}: {e.text}" for e in brief) if brief[1:] else brief[0].text,
        hints=tuple(event.text for event in asked if event.id > brief[-1].id),
        project=task.session.project,
        base_commit=base,
        uncommitted_files=_uncommitted(task, first),
        test_changes=tuple(events[ref].call for ref in tests),
        check_command=_as_typed(check, events[check.ref].call),
        check_folder=check.folder or ".",
        expected_exit_code=0,
        expected_output=check.summary,
        failed_before=check.failing_since is not None,
        solution_files=tuple(dict.fromkeys(edit.path for edit in own if not is_test(edit.path))),
        session=experience.session,
        refs=tuple(dict.fromkeys([*(event.ref for event in (*brief, *asked)), *(edit.ref for edit in own), check.ref])),
    )


def _base_commit(task: SolvedTask, first: int) -> str | None:
    """The session's first commit, or the last that it made, unless something moved HEAD since."""
    commits = [commit for commit in task.work.commits if commit.event < first]
    since = commits[-1].event if commits else 0
    if any(since < run.event < first and _moves_head(run) for run in task.work.runs):
        return None
    return commits[-1].hash if commits else task.session.commit


def _moves_head(run: Run) -> bool:
    words = set(run.words)
    if run.name not in _MOVES_HEAD or run.ok is False or "--" in words:
        return False
    if run.name == "gh pr":
        return bool(words & {"checkout", "merge"})
    only_branches = words & {"-b", "-c"} and len(run.words) == 4
    return not only_branches


def _uncommitted(task: SolvedTask, first: int) -> tuple[str, ...]:
    made = {commit.ref for commit in task.work.commits if commit.event < first}
    earlier = (edit for edit in task.work.edits if edit.event < first and not is_outside(edit.path))
    kept = (edit for edit in earlier if edit.reverted_at is None or edit.reverted_at[0] >= first)
    return tuple(dict.fromkeys(edit.path for edit in kept if edit.committed_in not in made))


def _as_typed(check: Check, line: str) -> str:
    """The check's own part of a command line, with its wrappers and variables but not what hides its exit code."""

    def bare(text: str) -> str:
        return " ".join(re.sub(r"[\"'\\]", "", text).split())

    pieces = [piece for piece in _PIECE.findall(line) if bare(check.command) in bare(piece)]
    if pieces and "<<" in pieces[-1]:
        return line  # Its input is on the lines that follow.
    return _REDIRECTION.sub("", pieces[-1]).strip() if pieces else check.command
