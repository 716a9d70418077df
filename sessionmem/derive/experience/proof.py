"""What shows that a task's solution works, and the confidence that follows from it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sessionmem.derive.dialogue import cues, phrasing
from sessionmem.derive.experience.tasks import Task
from sessionmem.derive.experience.types import Citation, Confidence
from sessionmem.derive.work import Edit, Error
from sessionmem.derive.work.relevance import verdict
from sessionmem.model import StoredEvent
from sessionmem.text import prose

CLEARED = "what failed before the fix passed after it"
CONFIRMED = "the user said that it worked"
_WORKED = re.compile(
    r"\b(?:(?:that|it|this) (?:now )?(?:work(?:s|ed)|fixed it|did (?:it|the trick)|solved it)|work(?:s|ing) now"
    r"|ya funciona|funcion(?:ó|ou)|ça marche|funktioniert jetzt)\b|可以了|解决了|直りました",
    re.IGNORECASE,
)
_WISH = re.compile(r"\b(?:if|whether|how|sure|ensure|so|until|when|check|verify|test)\b", re.IGNORECASE)


class Proof(NamedTuple):
    check: Citation | None
    confidence: Confidence
    basis: str


def prove(task: Task, edits: Sequence[Edit], errors: Sequence[Error]) -> Proof:
    """For the edits that a task ended with, given the errors that they were meant to clear."""
    if not edits:
        return Proof(None, "low", "no attempt worked")
    work = task.record.work
    horizon = min((edit.event for edit in work.edits if edit.event >= task.stop), default=None)
    found = verdict(edits, [check for check in work.checks if horizon is None or check.event < horizon])
    cleared = [error for error in errors if error.resolved_by]
    if found.verified and found.check:
        shown = Citation(found.check.ref, " → ".join(filter(None, (found.check.command, found.check.summary))))
        return Proof(shown, "high", CLEARED if cleared else "a relevant check passed after the last edit")
    reruns = {run.ref for run in task.own(work.runs) if edits[-1].precedes(run) and run.ok}
    for error in cleared:
        if error.source == "command" and error.resolved_by and error.resolved_by in reruns:
            return Proof(Citation(error.resolved_by, error.command), "high", CLEARED)
    if confirmation(task, edits[-1].event):
        return Proof(None, "medium", CONFIRMED)
    return Proof(None, "low", found.rule)


def confirmation(task: Task, after: int) -> StoredEvent | None:
    """The user's next message, if it says that the change worked. It may open the next task."""
    answer = next((event for event in task.record.messages if event.kind == "user" and event.id > after), None)
    for sentence in prose.sentences(phrasing.own_words(answer.text))[:2] if answer else ():
        doubtful = phrasing.is_question(sentence) or cues.NEGATION.search(sentence) or " but " in sentence
        if (match := _WORKED.search(sentence)) and not doubtful and not _WISH.search(sentence[: match.start()]):
            return answer
    return None
