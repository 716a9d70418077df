"""What shows that a task's last attempt worked: a check that runs the change, a rerun, or the user's word."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from sessionmem.derive.dialogue import Quote, cues, phrasing
from sessionmem.derive.experience import Attempt, Citation, Confidence
from sessionmem.derive.experience.tasks import Task
from sessionmem.derive.work import COMPILED, Edit, Error, between
from sessionmem.derive.work.relevance import verdict
from sessionmem.model import StoredEvent
from sessionmem.text import prose

_OPENING = 400  # characters
CLEARED = "what failed before the fix passed after it"
CONFIRMED = "the user said that it worked"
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
    found = verdict(edits, [check for check in work.checks if horizon is None or check.event < horizon])
    cleared = [error for error in errors if error.resolved_by]
    if found.verified and found.check and found.rule != COMPILED:  # That it builds does not show that it works.
        if not cleared and _is_reopened(task, request, edits):
            return Proof(None, "low", "a check passed, but the user came back to the problem")
        shown = Citation(found.check.ref, " → ".join(filter(None, (found.check.command, found.check.summary))))
        return Proof(shown, "high", CLEARED if cleared else "a relevant check passed after the last edit")
    reruns = {run.ref for run in task.own(work.runs) if edits[-1].precedes(run) and run.ok}
    for error in cleared:
        if error.source == "command" and error.resolved_by and error.resolved_by in reruns:
            return Proof(Citation(error.resolved_by, error.command), "high", CLEARED)
    if confirmation(task, edits[-1].event):
        return Proof(None, "medium", CONFIRMED)
    return Proof(None, "low", found.rule)


def _is_reopened(task: Task, request: Quote, edits: Sequence[Edit]) -> bool:
    """Whether the user's next message has reservations on the same subject, and the same code is changed again."""
    answer, later = _answer(task, edits[-1].event), between(task.work.edits, edits[-1].place)[:1]
    if not (answer and later) or later[0].event < answer.id or later[0].path not in {edit.path for edit in edits}:
        return False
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
