"""Which tasks are nothing to imitate, and which calls of the others."""

import re
from collections.abc import Sequence
from itertools import pairwise

from sessionmem.answers.export import chat
from sessionmem.answers.export.datasets import UnfitError
from sessionmem.answers.export.history import CALLS, History, Task, is_answer, only_urges
from sessionmem.derive.dialogue import cues, phrasing
from sessionmem.derive.work import Edit, is_prose, is_test
from sessionmem.model import StoredEvent

_REWRITTEN = 0.3
_MOST_CALLS = 20
_STRAY = 3  # files of a commit, such as a lock file
_TELLING = 8  # characters. A shorter line is found anywhere
_INJECTED = ("notification", "skill", "user_shell", "ExitPlanMode")
_CACHED = re.compile(r"FULL TURBO|\A(?:ok .*\(cached\)\s*+)++\Z")


def flaw(history: History, task: Task) -> str | None:
    """Why a task is nothing to imitate, if it is not."""
    steps = [event for event in task.events if event.kind in ("user", "assistant", *CALLS)]
    after = history.task_of(task.request, 1)
    if task.mixed:
        return "the user sent more amid the work"
    answered = steps[-1].ended or steps[-1].time
    if not is_answer(steps[-1]) or any(answered and (step.ended or "") > answered for step in steps):
        return "the agent did not finish its answer"
    if after and after.request.ref in history.corrections:
        return "the user corrected it"
    if _is_redone(history, task, after):
        return "part of its change was later taken back or rewritten"
    if only_urges(task.request) or cues.WRAP_UP.opens(phrasing.after_filler(task.request.text)):
        return "it only finishes earlier work"
    if any(_is_unseen(event) for event in task.events if event.id <= steps[-1].id):
        return "the agent acted on something that no export holds"
    calls = [step for step in steps if step.kind in CALLS and not chat.unfit(step)]
    if len(calls) > _MOST_CALLS:
        return f"more than {_MOST_CALLS} calls"
    if any(one.ok is False and one.call == again.call for one, again in pairwise(calls)):
        return "a failed call was repeated unchanged"  # What did change, such as the sandbox, is not in the call.
    passed = history.named(check.ref for check in history.within(history.work.checks, task.events) if check.passed)
    if passed and all(_CACHED.search(check.output) for check in passed):
        return "its checks only showed cached results"
    edits = history.within(history.work.edits, task.events)
    if passed and edits and all(is_prose(edit.path) for edit in edits):
        return "it changed only documents, whose truth no check shows"
    commits = history.within(history.work.commits, task.events)
    if any(commit.stat and commit.stat[0] > len(commit.files) + _STRAY for commit in commits):
        return "it committed files that the session had not changed"
    return None


def _is_redone(history: History, task: Task, after: Task | None) -> bool:
    """Whether later work undid one of its edits but not all, or the next task replaced much of what it wrote."""
    edits = history.within(history.work.edits, task.events)
    kept = [edit for edit in edits if not edit.reverted_by]
    if kept and any(edit.reverted_at and edit.reverted_at[0] > task.events[-1].id for edit in edits):
        return True
    written = {(edit.path, line) for edit in kept for line in edit.added}
    following = history.within(history.work.edits, after.events) if after else ()
    removed = {(edit.path, line) for edit in following for line in edit.removed}
    return len(written & removed) > _REWRITTEN * len(written)


def _is_unseen(event: StoredEvent) -> bool:
    """Whether the agent went on from something that is left out of a conversation, or was never recorded."""
    is_unanswered = event.kind in CALLS and (event.echo or event.pending)
    return event.kind == "compaction" or event.name in _INJECTED or is_unanswered


def unwanted(history: History, conversation: chat.Conversation) -> set[str]:
    """The refs of the calls that are not to be trained on. Raises `UnfitError` if the rest is not sound."""
    work, events = history.work, conversation.events
    edits = history.within(work.edits, events)
    mistakes = _mistakes(history, edits, events)
    checks = {check.ref for check in history.within(work.checks, events) if check.outcome == "failed"}
    errors = {error.ref for error in history.within(work.errors, events)}
    found = mistakes | (errors - checks) | {one.ref for one in events if one.kind == "edit" and one.ok is False}
    if conversation.unfounded - found:
        raise UnfitError("the agent uses what nothing before it shows")
    lines = sum(len(edit.added) * (-1 if edit.ref in found else 1) for edit in edits)
    if lines < 0:
        raise UnfitError("most of what it wrote was mistaken")
    return found


def _mistakes(history: History, edits: Sequence[Edit], events: Sequence[StoredEvent]) -> set[str]:
    """The refs of the edits that were taken back or rewritten, or that a check then failed on."""
    errors = history.within(history.work.errors, events)
    found = {edit.ref for edit in edits if edit.reverted_by not in (None, edit.ref)}  # An undoing names itself.
    writers: dict[tuple[str, str], Edit] = {}
    for edit in edits:
        gone = (line for line in edit.removed if len(line) >= _TELLING and line not in edit.added)
        for first in filter(None, (writers.get((edit.path, line)) for line in gone)):
            if not any(first.event < error.event < edit.event for error in errors):
                raise UnfitError("the agent rewrote its change, and no result shows why")
            found.add(first.ref)
        writers |= {(edit.path, line): edit for line in edit.added if line not in edit.removed}
    start = 0
    for check in (check for check in history.within(history.work.checks, events) if check.ok is not None):
        tried = [edit for edit in edits if start < edit.event <= check.event < edits[-1].event]
        if not check.ok and found.isdisjoint(edit.ref for edit in tried):  # Any of them may be the cause.
            found |= {edit.ref for edit in tried if check.kind != "test" or not is_test(edit.path)}
        start = check.event
    return found
