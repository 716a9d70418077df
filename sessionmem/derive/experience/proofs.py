"""What shows that a task's last attempt worked: a check that runs the change, a rerun, or the user's word."""

import posixpath
import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from sessionmem.derive.dialogue import Quote, cues, phrasing
from sessionmem.derive.experience import Attempt, Citation, Confidence
from sessionmem.derive.experience.approaches import changes
from sessionmem.derive.experience.tasks import Task
from sessionmem.derive.work import COMPILED, Check, Edit, Error, between, paths
from sessionmem.derive.work.relevance import bears_on, is_fresh, verdict
from sessionmem.model import StoredEvent
from sessionmem.text import prose

_OPENING = 400  # characters
CLEARED = "what failed before the fix passed after it"
CONFIRMED = "the user said that it worked"
_NOT_SEEN = "no proof that it works is seen after its last edit"
_WORKED = re.compile(
    r"\b(?:(?:that|it|this) (?:now )?(?:work(?:s|ed)|fixed it|did (?:it|the trick)|solved it)|work(?:s|ing) now"
    r"|ya funciona|funcion(?:ó|ou)|ça marche|funktioniert jetzt)\b|可以了|解决了|直りました",
    re.IGNORECASE,
)
_ACCEPTS = re.compile(r"(?i)(?:y\w+,? )?that works(?! now)")  # a proposal, more often than a result
_WISH = re.compile(r"\b(?:if|whether|how|sure|ensure|so|until|when|check|verify|test)\b", re.IGNORECASE)


class Proof(NamedTuple):
    check: Citation | None
    confidence: Confidence
    basis: str


def no_proof(attempts: Sequence[Attempt]) -> Proof:
    return Proof(None, "low", "no attempt worked" if attempts[-1].outcome == "failed" else "it was set aside")


def prove(task: Task, request: Quote, edits: Sequence[Edit], errors: Sequence[Error]) -> Proof:
    """What shows that the task's final edits work, given the errors that they were meant to clear."""
    work = task.work
    horizon = min((edit.event for edit in work.edits if edit.event >= task.stop), default=None)
    checks = [check for check in between(work.checks, (task.start, -1)) if horizon is None or check.event < horizon]
    found = verdict(edits, checks)
    cleared = [error for error in errors if error.resolved_by]
    again = _reopening(task, edits)
    if found.verified and found.check and found.rule != COMPILED:  # That it builds does not show that it works.
        if not cleared and again and _has_reservations(again, request):
            return Proof(None, "low", "a check passed, but the user came back to the problem")
        return _passed(found.check, checks, edits, cleared=bool(cleared))
    reruns = {run.ref for run in task.own(work.runs) if edits[-1].precedes(run) and run.ok}
    for error in cleared:
        if error.source == "command" and error.resolved_by and error.resolved_by in reruns:
            return Proof(Citation(error.resolved_by, error.command), "high", CLEARED)
    if confirmation(task, edits[-1].event):
        return Proof(None, "medium", CONFIRMED)
    seen = "a check failed, perhaps for another reason" if found.check and found.check.outcome == "failed" else ""
    seen = "one of its files was changed again within two turns" if again else seen
    return Proof(None, "low", f"{_NOT_SEEN}; {seen}" if seen else _NOT_SEEN)


def _passed(check: Check, checks: Sequence[Check], edits: Sequence[Edit], *, cleared: bool) -> Proof:
    """How much a pass shows. A check of everything may never run the change, and may pass by chance."""
    same = [one for one in checks if one.tree == check.tree and is_fresh(one, edits) and bears_on(one, edits)]
    named = next((one for one in same if one.passed and _names(one, changes(edits))), None)
    check = check if cleared else named or check
    shown = Citation(check.ref, " → ".join(filter(None, (check.command, check.summary))))
    if cleared:
        return Proof(shown, "high", CLEARED)
    if named:
        return Proof(shown, "high", "a check that names the change passed after the last edit")
    if any(one.outcome == "failed" and one.kind == check.kind for one in same):
        return Proof(None, "low", f"{_NOT_SEEN}; a check both failed and passed on the same code")
    wide = "a whole suite" if check.kind == "test" and not (check.filters or check.topics) else "a check"
    return Proof(shown, "medium", f"only {wide} passed after the last edit, and it may not run the change")


def _names(check: Check, edits: Sequence[Edit]) -> bool:
    """Whether a test or a run that bears on the edits was confined to them, or imports them."""
    stems = {posixpath.basename(edit.path).partition(".")[0] for edit in edits} - {""}
    names = [posixpath.basename(target) for target in check.targets]
    files = any(paths.language(name) or name.removeprefix("test_") in stems for name in names)
    folders = any(posixpath.dirname(edit.path) in filter(None, check.targets) for edit in edits)
    itself = any(check.runner.endswith(edit.path) for edit in edits)
    confined = not check.topics and (files or folders or not stems.isdisjoint(check.imports))
    return check.kind in ("test", "run") and (itself or confined)


def _reopening(task: Task, edits: Sequence[Edit]) -> StoredEvent | None:
    """The one of the user's next two messages after which the same code was changed again."""
    later, paths = between(task.work.edits, edits[-1].place), {edit.path for edit in changes(edits)}
    first = _answer(task, edits[-1].event)
    if not (first and later) or later[0].event < first.id:
        return None
    second = _answer(task, first.id)
    opener = second if second and second.id < later[0].event else first
    end = _answer(task, opener.id)
    touched = between(later, (opener.id, 0), (end.id, 0) if end else None)
    return opener if any(edit.path in paths for edit in touched) else None


def _has_reservations(answer: StoredEvent, request: Quote) -> bool:
    said = phrasing.own_words(answer.text)[:_OPENING]
    same = len(phrasing.substance(said) & phrasing.substance(request.text)) > 1
    return same and bool(re.search(r"(?i)\b(?:but|however|still)\b", said))


def _answer(task: Task, after: int) -> StoredEvent | None:
    """The user's next message. It may open the next task."""
    later = islice(task.derived.messages, bisect_right(task.derived.messages, after, key=lambda event: event.id), None)
    return next((event for event in later if event.kind == "user"), None)


def confirmation(task: Task, after: int) -> StoredEvent | None:
    """The user's next message, if it says that the change worked."""
    answer = _answer(task, after)
    for sentence in prose.sentences(phrasing.own_words(answer.text))[:2] if answer else ():
        doubtful = phrasing.is_question(sentence) or cues.NEGATION.search(sentence) or " but " in sentence
        doubtful = doubtful or bool(_ACCEPTS.match(phrasing.after_filler(sentence)))
        if (match := _WORKED.search(sentence)) and not doubtful and not _WISH.search(sentence[: match.start()]):
            return answer
    return None
