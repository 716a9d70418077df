"""A task as rounds: some edits, and then whatever showed how they turned out."""

import re
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from sessionmem.derive.experience.tasks import Task
from sessionmem.derive.work import Action, Edit, Error, is_test
from sessionmem.derive.work.relevance import verdict

_REPLACED = 0.3  # the share of a round's new lines that the next must remove to be another approach
_SMALL = 3  # edits
_COMPILE_ERROR = re.compile(
    r"\.\w+(?::\d+:\d+|\(\d+,\d+\)):|\b(?:Syntax|Indentation|Import|Name|Reference)Error\b|\berror\[E\d+\]"
    r"|cannot find symbol|\[build failed\]"
)
"""A typing mistake, which says nothing against the approach, unless the message also matches `_AT_RUN_TIME`."""
_AT_RUN_TIME = re.compile(r"panic|assert|expect(?:ed)?\b.*\b(?:got|received|but was)\b", re.IGNORECASE)


@dataclass
class Round:
    """`after` and `before` are the row numbers of the last edit of the round before and the first of the next."""

    edits: list[Edit]
    after: int
    before: int
    error: Error | None = None  # the failure that these edits were left with
    failed: bool = False

    @property
    def start(self) -> int:
        return self.edits[0].event

    @property
    def end(self) -> int:
        return self.edits[-1].event

    @property
    def only_tests(self) -> bool:
        return all(is_test(edit.path) for edit in self.edits)

    @property
    def reverted(self) -> bool:
        changes = [edit for edit in self.edits if not is_test(edit.path)] or self.edits
        return all(edit.reverted_by for edit in changes)


def rounds(task: Task) -> list[Round]:
    """The task's edits, cut wherever something was run or the user spoke. A test that shows the problem is left out."""
    breaks = [action.place for action in (*task.checks, *task.errors, *task.own(task.work.reverts))]
    breaks += [(event.id, 0) for event in task.messages if event.kind == "user"]
    groups = [task.edits[:1]] if task.edits else []
    for earlier, edit in pairwise(task.edits):
        if any(earlier.place < place < edit.place for place in breaks):
            groups.append([])
        groups[-1].append(edit)
    ends = [task.start - 1, *(group[-1].event for group in groups)]
    starts = [*(group[0].event for group in groups[1:]), task.stop]
    found = [Round(*parts) for parts in zip(groups, ends, starts, strict=False)]
    while found and found[0].only_tests and not all(later.only_tests for later in found):
        del found[0]
    for current, following in zip_longest(found, found[1:]):
        current.error = _remaining_error(task, current, following)
        current.failed = _failed(task, current, following, first=found[0])
    return found


def _remaining_error(task: Task, current: Round, following: Round | None) -> Error | None:
    """The last failure after the round that neither a rerun nor another command cleared before the next edits."""

    def within(action: Action) -> bool:
        return current.edits[-1].precedes(action) and (following is None or action.precedes(following.edits[0]))

    checks, runs = list(filter(within, task.checks)), list(filter(within, task.own(task.work.runs)))
    cleared = {action.ref for action in (*checks, *runs)}
    significant = {check.place for check in checks if check.kind != "lint" and check.outcome == "failed"}
    significant |= {run.place for run in runs if run.script} - {check.place for check in checks}
    for error in filter(within, reversed(task.errors)):
        if error.resolved_by in cleared or error.is_circumstance:
            continue
        answered = any(error.precedes(check) and check.passed and check.kind == "test" for check in checks)
        if not answered and (error.place in significant or _failed_before(task, error, current)):
            return error
    return None


def _failed_before(task: Task, error: Error, current: Round) -> bool:
    earlier = (other for other in task.errors if other.event < current.start and not other.is_circumstance)
    return any(other.command == error.command for other in earlier)


def _failed(task: Task, current: Round, following: Round | None, first: Round) -> bool:
    """Whether the round was an approach that did not work, and not a right one with a small mistake in it."""
    if current.only_tests and not first.only_tests:
        return False  # A test that was added after the change is no approach.
    if current.reverted and all(edit.reverted_at[0] < task.stop for edit in current.edits if edit.reverted_at):
        return True  # It was taken back within the task. What a later task takes back is overturned instead.
    if task.quotes(task.dialogue.corrections, current.end, current.before):
        return True  # The user objected: "no, it still hangs".
    if current.error is None:
        return False  # Nothing failed after it.
    if following is None:
        return not verdict(current.edits, task.checks).verified  # The task ends on the error, unless a check passed.
    if task.said("user", current.end, current.before):
        return True  # The agent left the error for the user to answer.
    if following.only_tests and not current.only_tests:
        return False  # Only the test was changed next, so the test was wrong.
    if task.quotes(task.dialogue.failures, current.end, current.before):
        return True  # The agent said so: "the retry doesn't help".
    if any(error.signature == current.error.signature for error in task.errors if error.event < current.start):
        return True  # The error that it was meant to fix is still there.
    if _COMPILE_ERROR.search(current.error.message) and not _AT_RUN_TIME.search(current.error.message):
        return False  # A missing import, say.
    if len(current.edits) <= _SMALL and _failed_before(task, current.error, first):
        return True  # After a small change, the command that failed at first fails in another way.
    return _is_replaced(current, following)


def _is_replaced(current: Round, following: Round) -> bool:
    """Whether the next round removes enough of this one's lines to be another approach."""
    written = {line for edit in current.edits if not is_test(edit.path) for line in edit.added}
    paths, gone = {edit.path for edit in current.edits}, set[str]()
    for edit in following.edits:
        gone |= {line for line in written for old in edit.removed if old == line or (edit.partial and old in line)}
        if edit.change == "write" and edit.path in paths:
            gone |= written.difference(edit.added)
    return len(gone) > _REPLACED * len(written)
