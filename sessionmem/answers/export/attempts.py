"""Failed attempts, each with the calls that work from the same state."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import permutations
from typing import NamedTuple

from msgspec.structs import replace

from sessionmem.answers.export import amending
from sessionmem.answers.export.datasets import TOO_LONG, UnfitError
from sessionmem.answers.export.history import CALLS, History
from sessionmem.answers.export.tasks import NOT_ALONE
from sessionmem.derive.experience import DerivedExperience, rounds
from sessionmem.derive.work import Action, Edit, Error, Fix, between, is_test
from sessionmem.model import StoredEvent
from sessionmem.text import patches

_REACH = 60  # events from a failure to its cause, or to what worked
_MOST_EVENTS = 1000  # of a prompt
_LOOKS = 3  # calls between a failed one and its retry
_ALIKE = 0.7  # the share that a failed call and its retry have in common
_DROPPED = 5  # words that a retry may lack. With more it does something else
_FURTHER = 15  # lines that a correction may add elsewhere
_MISMATCH = re.compile(r"(?i)failed to find|(?:not|n't) (?:be )?f[io]u?nd|found \d+ matches|invalid patch")
_LOOKING = ("read", "plan", "Grep", "Glob")
_CANCELLED = "Sibling tool call errored"  # The call was sent along with the failed one, and did not run.
_FAR = "too much lies between the attempts"
_ONLY_ADDS = "the working attempt only adds to the failed one"
_TANGLED = "the correction cannot be folded into the attempt"


class Attempts(NamedTuple):
    """Both begin in the state that the `prompt` leaves."""

    prompt: Sequence[StoredEvent]  # from a request on
    failed: Sequence[StoredEvent]
    working: Sequence[StoredEvent]
    proof: Sequence[str] = ()  # the refs of the other events that they rest on


class Failure(NamedTuple):
    """`state` is that of what worked. `read` raises `UnfitError` if there is no true pair."""

    event: StoredEvent
    state: str
    read: Callable[[], Attempts]


def failures(history: History) -> Iterator[Failure]:
    """The approaches that a task gave up, and then the session's errors."""
    for experience, state, _ in history.lessons:
        for attempt in experience.attempts:
            if attempt.outcome == "failed" and (events := history.named(attempt.refs)):
                yield Failure(events[0], state, partial(_replaced, history, events, experience))
    for error in {error.ref: error for error in history.work.errors}.values():
        for event in history.named([error.ref]):
            if error.fix and error.fix.how == "edits" and error.source != "patch":
                yield Failure(event, "verified", partial(_mended, history, event, error, error.fix))
            else:
                yield Failure(event, "verified", partial(_retried, history, event, error))


def _replaced(history: History, failed: Sequence[StoredEvent], experience: DerivedExperience) -> Attempts:
    """An approach, against the one that its task ended with."""
    last = experience.attempts[-1]
    if last.outcome == "failed":
        raise UnfitError("no attempt worked")
    tried, kept = (
        [event for event in events if history.within(history.work.edits, [event])]
        for events in (failed, history.named(last.refs))
    )
    if not (tried and kept):
        raise UnfitError("an attempt changed no file")
    later = _edits(history, tried[-1].id + 1, kept[-1].id)
    proof = [*(event.ref for event in failed), *([experience.check.ref] if experience.check else ())]
    return _amended(history, _edits(history, tried[0].id, tried[-1].id), later, proof)


def _prompt(history: History, failed: StoredEvent, working: StoredEvent) -> list[StoredEvent]:
    """The task up to a failed call, without what the agent said last, which takes a side.

    If the user spoke between the two calls, the request before the first may have asked for that very approach. The
    prompt is then the task that set the problem, provided that it left the files the same.
    """
    if (task := history.task_of(failed)) is None:
        raise UnfitError(NOT_ALONE)
    stop = failed.id
    if task is not history.task_of(working) and (opening := history.opening(task)) is not task:
        task, edits = opening, _edits(history, opening.request.id, failed.id - 1)
        undone = [edit for edit in edits if edit.reverted_at and edit.reverted_at[0] < failed.id]
        stop = min([task.events[-1].id + 1, *(edit.event for edit in undone)])
        detour = {ref for edit in undone for ref in (edit.ref, edit.reverted_by)}
        if any(edit.event >= stop and edit.ref not in detour for edit in edits):
            raise UnfitError("the attempt builds on another")
    if (length := bisect_left(task.events, stop, key=lambda event: event.id)) > _MOST_EVENTS:
        raise UnfitError(TOO_LONG)
    events = task.events[:length]
    while events[-1].kind not in ("user", *CALLS):
        events.pop()
    return events


def _mended(history: History, event: StoredEvent, error: Error, fix: Fix) -> Attempts:
    """The patches that led to an error, from the first that was corrected, against the same with the correction."""
    recent, following = history.around(event, _REACH)
    success = next((after for after in following if after.ref == fix.success), None)
    if success is None or not rounds.is_focused(later := _edits(history, event.id + 1, success.id), 2):
        raise UnfitError(_FAR)
    ran = {
        check.event for check in history.within(history.work.checks, [*recent, event]) if check.command == error.command
    }
    starts = (before.id for before in reversed(recent) if before.kind == "user" or before.id in ran)
    tried = _edits(history, next(starts, (recent or [event])[0].id) + 1, event.id - 1)
    if error.is_circumstance or not tried:
        raise UnfitError("no edit led to the failure")
    if all(is_test(edit.path) for edit in later) and not rounds.is_slip(error):
        raise UnfitError("only the failing test was changed")
    removed = {(edit.path, line) for edit in later for line in edit.removed}
    faulty = [edit for edit in tried if edit.reverted_by or any((edit.path, line) in removed for line in edit.added)]
    if not faulty:
        raise UnfitError(_ONLY_ADDS)
    found = _amended(
        history, [edit for edit in tried if edit.event >= faulty[0].event], later, (error.ref, fix.success)
    )
    further = _lines([call for call in found.working if call.id > event.id], "+")
    if not faulty[0].reverted_by and len(further) > _FURTHER * fix.direct:
        raise UnfitError("the fault may have lain elsewhere")
    return found


def _edits(history: History, first: int, last: int) -> Sequence[Edit]:
    """Those from one row number to another."""
    found = between(history.work.edits, (first, -1), (last + 1, -1), first=_REACH + 1)
    if len(found) > _REACH:
        raise UnfitError(_FAR)
    return found


def _amended(history: History, tried: Sequence[Edit], later: Sequence[Edit], proof: Sequence[str]) -> Attempts:
    """The tried patches, and what they and the later ones come to without the detour."""
    edits = [*tried, *later]
    refs = dict.fromkeys(edit.ref for edit in edits)
    calls = history.named(refs)
    if not later or len(calls) < len(refs) or any(call.kind != "edit" for call in calls):
        raise UnfitError("a file was changed by other means than a patch")
    if rounds.only_prints(tried):
        raise UnfitError("the failed attempt only investigates")
    failed = [call for call in calls if call.id <= tried[-1].event]
    undone = [e for e in edits if e.reverted_at and e.reverted_at < later[-1].place and e.reverted_by not in refs]
    texts = [_without(call, [edit.path for edit in undone if edit.ref == call.ref]) for call in calls]
    try:
        texts = amending.amended(texts[: len(failed)], texts[len(failed) :])
    except amending.TangledError:
        raise UnfitError(_TANGLED) from None
    working = [replace(call, text=text, call_length=len(text)) for call, text in zip(calls, texts, strict=True) if text]
    if [call.call for call in working] == [call.call for call in failed[: len(working)]]:
        raise UnfitError("the failed attempt was only taken back")
    written = _lines(failed, "+") - _lines(failed, "- ")
    mistake = written - _lines(working, "+")
    if not mistake:
        raise UnfitError(_ONLY_ADDS)
    cancel = any(_lines([one], "+") & _lines([other], "-") for one, other in permutations(working, 2))
    if cancel or written & _lines(working, "-") or mistake & _lines(working, " "):
        raise UnfitError(_TANGLED)
    return Attempts(_prompt(history, failed[0], calls[-1]), failed, working, (*proof, *refs))


def _without(edit: StoredEvent, paths: Sequence[str]) -> str:
    files = patches.parse(edit.call)
    named = (("/" + file.path.replace("\\", "/"), file) for file in files)
    return patches.write(file for name, file in named if not any(name.endswith(f"/{path}") for path in paths))


def _retried(history: History, failed: StoredEvent, error: Error) -> Attempts:
    """A call that failed and changed nothing, against the same call put right.

    What was only looked at in between would have been the same before, and is part of the prompt.
    """
    if error.source == "tool" or error.is_circumstance or not error.clear or not _is_wrong(history, failed, error):
        raise UnfitError("the failure shows no mistake in the call")
    looks: list[StoredEvent] = []
    for event in history.around(failed, _REACH)[1]:
        if event.kind == failed.kind and event.ok and _corrects(history, event, failed, error):
            prompt = [*_prompt(history, failed, event), *looks]
            if failed.kind == "command" and any(one.kind == "user" and error.command in one.text for one in prompt):
                raise UnfitError("the user asked for the failed call")
            return Attempts([one for one in prompt if _CANCELLED not in one.output], [failed], [event])
        if event.kind in ("user", *CALLS):
            if len(looks) == _LOOKS or not _only_looks(history, event):
                break
            looks.append(event)
    raise UnfitError("the failed call was not put right")


def _is_wrong(history: History, failed: StoredEvent, error: Error) -> bool:
    """Whether the call itself was at fault, and had no effect. A check that finds a fault is a right call."""
    if failed.kind == "edit":
        return bool(_MISMATCH.search(failed.output[:200]))
    work = history.work
    effects: list[Sequence[Action]] = [work.edits, work.commits, work.reverts, work.moves, work.deliveries]
    checks = (check for check in history.within(work.checks, [failed]) if check.outcome == "failed")
    found_fault = any(check.failures or check.summary not in ("", error.message) for check in checks)
    return not (found_fault or any(history.within(done, [failed]) for done in effects))


def _corrects(history: History, retry: StoredEvent, failed: StoredEvent, error: Error) -> bool:
    """Whether it does the same job, and differs in what the error blames or by what it adds."""
    if history.within(history.work.errors, [retry]):
        return False
    if failed.kind == "edit":
        wanted, done = _lines([failed], "+"), _lines([retry], "+")
        return failed.call != retry.call and len(wanted & done) >= _ALIKE * max(len(wanted | done), 1)
    if error.fix and error.fix.how == "detour" and error.fix.success == retry.ref:
        return True
    old, new = _words(failed.call), _words(retry.call)
    if old == new or len(old - new) > _DROPPED or len(old & new) < _ALIKE * max(len(old), len(new)):
        return False
    before, after = ({run.name for run in history.within(history.work.runs, [event])} for event in (failed, retry))
    return bool(before & after) and (old <= new or not (old - new).isdisjoint(_words(error.message)))


def _only_looks(history: History, event: StoredEvent) -> bool:
    runs, edits = history.within(history.work.runs, [event]), history.within(history.work.edits, [event])
    return not (runs or edits) and (event.kind == "command" or event.name in _LOOKING)


def _lines(edits: Sequence[StoredEvent], signs: str) -> set[tuple[str, str]]:
    """The lines of the patches that have one of the signs and hold a word, each with its file."""
    files = (file for edit in edits for file in patches.parse(edit.call))
    found = ((file.path, line) for file in files for line in file.body.split("\n") if re.search(r"\w", line))
    return {(path, line[1:].strip()) for path, line in found if line[0] in signs}


def _words(command: str) -> set[str]:
    return set(re.findall(r"[^\W\d]\w*", command))
