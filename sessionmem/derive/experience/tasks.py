"""Tasks: the turns from a request to the change that settles it, in rounds of edits and what came of them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, zip_longest

from sessionmem.derive.dialogue import Dialogue, Quote, cues, phrasing
from sessionmem.derive.records import DerivedSession
from sessionmem.derive.work import A, Action, Check, Edit, Error, Work, is_outside, is_test
from sessionmem.derive.work.relevance import verdict
from sessionmem.model import Episode, StoredEvent
from sessionmem.text import prose

_END = 1 << 62
_BRIEF_REQUEST = 40  # words: a longer request sets out a task of its own
_REPLACED = 0.3  # the share of a round's new lines that the next must remove to be another approach
_SMALL = 3  # edits
_COMPILE_ERROR = re.compile(
    r"\.\w+(?::\d+:\d+|\(\d+,\d+\)):|\b(?:Syntax|Indentation|Import|Name|Reference)Error\b|\berror\[E\d+\]"
    r"|cannot find symbol|\[build failed\]"
)
"""A typing mistake, which says nothing against the approach, unless the message also matches `_AT_RUN_TIME`."""
_AT_RUN_TIME = re.compile(r"panic|assert|expect(?:ed)?\b.*\b(?:got|received|but was)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Task:
    """A session's events from the row number `start` to just before `stop`."""

    derived: DerivedSession
    episode: Episode  # the last that it reaches into
    start: int
    stop: int

    @property
    def work(self) -> Work:
        """The whole session's; `own` takes the task's part of it."""
        return self.derived.work

    @property
    def dialogue(self) -> Dialogue:
        """The whole session's; `quotes` takes the task's part of it."""
        return self.derived.dialogue

    def own(self, actions: Iterable[A]) -> list[A]:
        return [action for action in actions if self.start <= action.event < self.stop]

    def quotes(self, quotes: Iterable[Quote], after: int = 0, before: int = _END) -> list[Quote]:
        """Those of the quotes that lie in the task, and between two row numbers."""
        return [quote for quote in quotes if max(after, self.start - 1) < quote.event < min(before, self.stop)]

    def said(self, kind: str, after: int = 0, before: int = _END) -> list[StoredEvent]:
        """The user's or the assistant's messages between two row numbers."""
        return [event for event in self.messages if event.kind == kind and after < event.id < before]

    @cached_property
    def edits(self) -> list[Edit]:
        return [edit for edit in self.own(self.work.edits) if not is_outside(edit.path)]

    @cached_property
    def checks(self) -> list[Check]:
        return self.own(self.work.checks)

    @cached_property
    def errors(self) -> list[Error]:
        return [error for error in self.own(self.work.errors) if error.source in ("check", "command")]

    @cached_property
    def messages(self) -> list[StoredEvent]:
        return [event for event in self.derived.messages if self.start <= event.id < self.stop]

    @cached_property
    def runs(self) -> set[str]:
        """The refs of its commands."""
        return {action.ref for action in (*self.checks, *self.own(self.work.runs))}

    @cached_property
    def open_errors(self) -> list[Error]:
        """The failures since its last edit that it did not clear."""
        last = self.edits[-1].event if self.edits else 0
        return [e for e in self.errors if e.event >= last and e.resolved_by not in self.runs and not e.is_circumstance]


def tasks(derived: DerivedSession, episodes: Sequence[Episode]) -> list[Task]:
    """One session's tasks, in order."""
    turns = [(e, turn.start) for e, own in zip(episodes, derived.episodes, strict=True) for turn in own.dialogue.turns]
    found: list[Task] = []
    for (episode, start), stop in zip(turns, [*(start for _, start in turns[1:]), _END], strict=False):
        turn = Task(derived, episode, start, stop)
        if found and _continues(found[-1], turn):
            found[-1] = replace(found[-1], episode=episode, stop=stop)
        else:
            found.append(turn)
    return found


def _continues(task: Task, turn: Task) -> bool:
    """Whether a turn goes on with what the task left open."""
    near = turn.episode.id == task.episode.id
    request = next((quote.text for quote in turn.quotes(task.dialogue.requests)), "")
    related = near or not (
        prose.length(request) > _BRIEF_REQUEST or cues.NEW_TOPIC.opens(phrasing.after_filler(request))
    )
    again = {error.command for error in turn.errors}
    rerun = any(error.resolved_by in turn.runs or error.command in again for error in task.open_errors)
    changes = [edit for edit in task.edits if not is_test(edit.path)]
    if not changes and (task.open_errors or not task.edits):
        return near or (related and rerun)  # So far there was only talk, or a test that shows the problem.
    changes = changes or task.edits
    same_files = not {edit.path for edit in changes}.isdisjoint(edit.path for edit in turn.edits)
    kept = any(edit.reverted_at is None or edit.reverted_at[0] >= turn.stop for edit in changes)
    if turn.quotes(task.dialogue.corrections):  # "No, that is still wrong."
        return near or same_files
    committed = any(commit.event >= changes[-1].event for commit in task.own(task.work.commits))
    if not committed and (not kept or task.quotes(task.dialogue.failures, task.edits[-1].event)):
        return near or (related and (rerun or same_files))  # The change was taken back, or reported to have failed.
    if task.open_errors:  # The change is there, but a check still fails.
        return related and ((rerun and same_files) or (near and (rerun or same_files or not turn.edits)))
    return False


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
