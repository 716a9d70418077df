"""What is worth keeping besides choices: requests, corrections, failures and what was put off."""

import re
from collections.abc import Iterator, Sequence

from sessionmem.derive.dialogue import Exchange, Quote, cues, phrasing
from sessionmem.derive.dialogue.turns import Turn, is_change, quote
from sessionmem.text import prose

_LONGEST_REQUEST = 600
_REPORT_SENTENCES = 3
_SHORT = 6  # words: a sentence this short means little without the next
_LISTED = re.compile(r"\s*(?:[-*•]|\d+[.)]) ")


def request(turn: Turn) -> Quote | None:
    """What the turn was asked to do, unless that was only to go on."""
    if not turn.request:
        return None
    said = turn.said or turn.request.text
    if not phrasing.substance(cues.WRAP_UP.without(said[:_LONGEST_REQUEST])) or prose.length(said[:100]) < 2:
        return None
    return quote(turn.request, said, _LONGEST_REQUEST)


def exchange(turn: Turn) -> Exchange:
    said, reply = phrasing.after_filler(turn.said), turn.reply
    goes_on = cues.AGREE.opens(said) or cues.GO_ON.opens(said) or not phrasing.substance(said)
    opening = prose.sentences(reply.text)[:_REPORT_SENTENCES] if reply else ()
    return Exchange(
        start=(turn.request or turn.events[0]).id,
        said=quote(turn.request, turn.said or turn.request.text) if turn.request else None,
        agrees=bool(turn.said and goes_on),
        reply=quote(reply, " ".join(opening)) if reply else None,
    )


def correction(turn: Turn, before: Turn | None) -> Quote | None:
    """The user's complaint about what the turn before did."""
    said = turn.said
    if not turn.request or not said or phrasing.is_review(turn.request.text):
        return None
    refused = before is not None and before.edits and cues.REFUSE.opens(phrasing.after_filler(said))
    return quote(turn.request, said) if refused or cues.CORRECT.search(said[:240]) else None


def failures(turn: Turn, *, tried: bool) -> Iterator[Quote]:
    """The agent's reports that an approach did not work. Before anything was `tried`, a failure is the problem."""
    for event in turn.events:
        tried = tried or is_change(event)
        if tried and event.kind == "assistant":
            said = prose.sentences(event.text)
            place = next((n for n, s in enumerate(said[:6]) if _reports_failure(s)), None)
            if place is not None:
                yield quote(event, " ".join(_with_subject(said, place)))


def _with_subject(said: Sequence[str], place: int) -> Sequence[str]:
    """A short sentence needs a neighbour: "I took that out" the one before it, "No luck" the one after."""
    if prose.length(said[place]) >= _SHORT:
        return said[place : place + 1]
    start = place - 1 if place and cues.REFERS_BACK.search(said[place]) else place
    return said[start : start + 2]


def _reports_failure(sentence: str) -> bool:
    failed = cues.FAILED.search(sentence)
    return bool(failed) and not cues.POSSIBLE.opens(sentence) and not sentence.lower().startswith("if ")


def deferred(turn: Turn) -> Iterator[Quote]:
    """What the user put off, and what the agent's last message leaves open."""
    if turn.request and not phrasing.is_document(turn.request.text):
        for sentence in prose.sentences(turn.said):
            clause = next((part for part in prose.clauses(sentence) if cues.LATER.search(part)), "")
            farewell = cues.REFERS_BACK.search(clause) and not (
                cues.CHOOSE.search(sentence) or cues.NEGATION.search(clause)
            )
            if clause and not farewell and len(phrasing.substance(cues.LATER.without(sentence))) > 1:
                aside = turn.edits and not cues.NEGATION.search(clause) and len(phrasing.substance(clause)) > 2
                yield quote(turn.request, clause if aside else sentence)
    if reply := turn.reply:
        lines = [line for line in prose.without_code(reply.text).splitlines() if line.strip()]
        for place, line in enumerate(lines):
            for sentence in prose.sentences(line):
                heading = prose.length(sentence) < _SHORT
                still = cues.STILL_OPEN.search(sentence + ":" * heading)
                if still and not (heading and cues.FINISHED.opens(sentence)):
                    items = _items(lines[place + 1 :]) if heading or sentence.endswith(":") else []
                    yield from (quote(reply, text) for text in items or ([] if heading else [sentence]))


def _items(lines: list[str]) -> list[str]:
    end = next((place for place, line in enumerate(lines) if not _LISTED.match(line)), len(lines))
    return lines[:end]


def question(turn: Turn) -> Quote | None:
    """The question with which the agent's last message ends."""
    reply = turn.reply
    asked = [s for s in prose.sentences(reply.text)[-2:] if s.endswith(("?", "？"))] if reply else []
    return quote(reply, asked[-1]) if reply and asked else None
