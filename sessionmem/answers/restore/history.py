"""The conversation as plain quotations in their order.

The agent's words describe the work as it then stood. So they are quoted only if nothing was done since, if they are its
very last, or if they tell of a change whose lines are still there.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial

from sessionmem.answers.restore.aftermath import Aftermath
from sessionmem.answers.restore.packet import Heading, Line
from sessionmem.answers.restore.quoting import Quoter, Statement, fading, informativeness
from sessionmem.answers.restore.reader import PacketReader
from sessionmem.answers.restore.requests import Requests, closed
from sessionmem.derive import grouped
from sessionmem.derive.dialogue import Quote, cues, phrasing
from sessionmem.derive.dialogue.turns import Turn
from sessionmem.derive.work import topic_of
from sessionmem.model import StoredEvent
from sessionmem.text import prose

PLAIN = ("earlier", "progress")

_LATEST_WORDS = 6  # messages
_WORKING_REPLIES = 10
_TOPIC_EDITS = 30
_EARLIER_REQUESTS = 60
_BRIEF = 5  # words
_LONG_REQUEST = 8  # statements
_OPENING = 3  # statements
_NEXT_MOVE = re.compile(r"(?i)(?:\w+[,!.—-] +)?(?:now|next|first|let me|let['’]s|i need to)\b|.*(?:[讓让]我|^[现現]在)")
_DEED = re.compile(r"(?:I(?:['’]ve)? (?:also )?[a-z]+ed|[A-Z][a-z]+ed|Made|Kept|Wrote|Split|Built) ")
_ON_RECORD = cues.Cue(
    r"""pass(?:es|ed|ing)?|fail\w*|green|red|clean|(?:un)?(?:commit|push|merg|stag)\w*|pr|pull request|branch
    (?=[a-f]*\d)[0-9a-f]{7,40}""",
    "通[过過]|失[败敗]|提交",
)
"""Checks and git, whose state the packet takes from the record."""


class History:
    def __init__(self, reader: PacketReader, quoter: Quoter, requests: Requests) -> None:
        self.reader, self.quoter, self.requests = reader, quoter, requests
        self.aftermath = Aftermath(reader)

    def merged(self, findings: Iterable[Line]) -> Iterator[Line]:
        """The history with the findings: each sentence once, with its highest value, and under a heading if it has one.

        A finding with the value 0 takes its sentence out of the history.
        """
        lines = (*findings, *self._progress(), *self._earlier_requests(), *self._replies())
        offers = grouped(lines, lambda line: line.identity)

        def is_out(line: Line) -> bool:
            if not all(other.value for other in offers.get(line.identity, ())):
                return True
            return line.needs is not None and line.needs.ref == line.ref and is_out(line.needs)

        for same in offers.values():
            line = min(same, key=lambda line: line.heading in PLAIN)
            if line.heading not in PLAIN or not is_out(line):
                yield replace(line, value=max(other.value for other in same))

    def plain(self, quote: Quote, value: float, occasion: str = "") -> list[Line]:
        """A quote as lines of the history, where its value keeps it longer. The agent's say what has happened since."""
        event = self.reader.event(quote.ref)
        if event.kind == "user" and self.requests.form(event):
            return []
        heading, lead = self._placing(event, occasion)
        lines = self.quoter.quote(heading, quote, 1, lead)
        for line in lines:
            line.value, line.narration = value, event.kind == "assistant"
        return lines

    def _placing(self, message: StoredEvent, occasion: str = "") -> tuple[Heading, str]:
        """The heading and the lead for a message's words."""
        if message.kind != "assistant":
            return "earlier", self.quoter.speaker(message)
        if self.requests.in_hand(message.ref):
            return "progress", self.aftermath.lead(message, occasion)
        return "earlier", self.aftermath.lead(message, self.quoter.speaker(message)[:-1], occasion)

    def _said(self, message: StoredEvent, value: Callable[[int, Statement], float]) -> list[Line]:
        heading, lead = self._placing(message)
        lines = self.quoter.message(heading, message, value, lead)
        for line in lines:
            line.narration = message != self._last
        return lines

    @cached_property
    def _last(self) -> StoredEvent | None:
        """The agent's last message, if it is about the work in hand."""
        return next((turn.reply for turn in self.requests.turns[self.requests.start :][::-1] if turn.reply), None)

    def _progress(self) -> Iterator[Line]:
        """The last message, and the commentary that leads up to it with nothing done in between."""
        if not (last := self._last):
            return
        said = self._said(last, partial(_last_words_value, 40 if self.requests.finished else 80))
        yield from (line for line in said if not (line.lead and _moves_on(line.text)))
        before = self.requests.turns[-1].messages[-_LATEST_WORDS:-1] if last.name == "commentary" else []
        for back, event in enumerate(reversed(before)):
            if event.name != "commentary" or self.aftermath.since(event):
                break
            yield from self._said(event, partial(_reply_value, 30 * fading(back, 5)))

    def _earlier_requests(self) -> Iterator[Line]:
        """The user's words are few, and any of them may be a rule. Those that led to work outlast mere talk."""
        opening, turns, asked = self.reader.opening, self.requests.turns, 0
        for place in reversed(range(max(self.requests.start - _EARLIER_REQUESTS, 0), self.requests.start)):
            turn = turns[place]
            if not turn.request or turn.request == opening:
                continue
            if self.requests.form(turn.request):
                value, lead = 40 * fading(asked, 8), self.quoter.speaker(turn.request)
                yield self.quoter.fact("earlier", lead, self.requests.words(turn.request), turn.request.ref, value)
                continue
            top = 12 * fading(asked, 2) if self._is_talk(turn) else 27 * fading(asked, 8, 0.2)
            found = self._request(turn.request, top)
            if found and place and (subject := self._subject(turns[place - 1], turn)):
                found[0].needs = subject
            yield from found
            asked += bool(found)
        if opening and not self.requests.in_hand(opening.ref):
            top = 110 * fading(self.reader.age(opening.ref), 20, 0.3)
            yield from self._request(opening, top)

    def _is_talk(self, turn: Turn) -> bool:
        return bool(
            turn.request
            and phrasing.is_question(turn.said)
            and self.reader.age(turn.request.ref) not in self.reader.worked
        )

    def _subject(self, before: Turn, turn: Turn) -> Line | None:
        """The user's own question, if a short "yes, but later" goes back to it."""
        opening = "".join(prose.clauses("".join(prose.sentences(turn.said)[:1]))[:1])
        if not before.request or not self._is_talk(before) or self._is_talk(turn) or prose.length(opening) > _BRIEF:
            return None
        asked = self.quoter.message("earlier", before.request, partial(_request_value, 1))
        return next((line for line in asked if phrasing.is_question(line.text)), None)

    def _request(self, request: StoredEvent, top: float) -> list[Line]:
        """A long brief tells how things stood before the work. Once that is done, its opening and rules are left."""
        lines = self.quoter.message("earlier", request, partial(_request_value, top))
        is_long = request.kind != "user" or len(self.quoter.statements(request)) > _LONG_REQUEST
        if is_long and min(self.reader.worked, default=math.inf) <= self.reader.age(request.ref):
            return lines[:_OPENING] + [line for line in lines[_OPENING:] if cues.RULE.opens(line.text)]
        return lines

    def _replies(self) -> Iterator[Line]:
        """A reply on the present state, if nothing was done since. Of others, what they report of edits that stand."""
        told = 0
        replies = [turn.reply for turn in reversed(self.requests.turns) if turn.reply and closed(turn)]
        for back, reply in enumerate(replies):
            own = [edit for edit in self.aftermath.edits_before(reply) if not self.aftermath.was_undone(edit, reply)]
            if reply == self._last or told == _WORKING_REPLIES:
                continue
            found = partial(self._said, reply, partial(_reply_value, 52 * fading(told, 2, 0.1) if own else 24))
            if (own or not back) and not self.aftermath.since(reply):
                yield from (line for line in found() if not phrasing.is_question(line.text))
            elif self.aftermath.stands(own, reply.ref):
                topic = topic_of(own[-_TOPIC_EDITS:])
                yield from (replace(line, needs=None) for line in found() if _reports(line, topic))
            told += bool(own)


def _reports(line: Line, topic: frozenset[str]) -> bool:
    """Whether it opens a reply or tells what was done, in words that the edits have too."""
    is_report = not line.order[1] or bool(_DEED.match(line.text))
    return is_report and len(line.terms & topic) > 1 and is_lasting(line.text)


def is_lasting(sentence: str) -> bool:
    """Whether it can hold for as long as the code does."""
    is_passing = _ON_RECORD.search(sentence) or _moves_on(sentence)
    return not (is_passing or phrasing.is_question(sentence) or sentence.endswith((":", "：")))


def _request_value(top: float, place: int, statement: Statement) -> float:
    """A bare "yes", "commit it" or "why?" says nothing once its turn is over."""
    terms = len(phrasing.substance(cues.WRAP_UP.without(statement.text)))
    is_bare = (
        terms < 2 or (terms < 3 and cues.REFERS_BACK.search(statement.text)) or re.fullmatch(r"/\S+", statement.text)
    )
    if not phrasing.substance(statement.text) or (is_bare and not place and statement.closes):
        return 0
    return top * fading(place, 4) * (1.5 if cues.RULE.search(statement.text) else 0.6 if statement.depth else 1)


def _reply_value(top: float, place: int, statement: Statement) -> float:
    """An agent's message leads with its conclusion, and ends with what is left."""
    text = statement.text
    if (
        statement.introduces
        or text.startswith("|")
        or text.endswith(":")
        or _moves_on(text)
        or len(prose.topic(text)) < 2
    ):
        return 0
    if place and _ON_RECORD.search(text) and not cues.NEGATION.search(text):
        top *= 0.4  # Checks and commits have lines of their own.
    top *= informativeness(text) * (0.6 if statement.depth > 1 else 1)
    return top * (1 if place == 0 else 0.8 if statement.closes else 0.55 * fading(place - 1, 6))


def _moves_on(text: str) -> bool:
    """Whether a sentence only says what the agent does next."""
    return bool(_NEXT_MOVE.match(text) or cues.ROUTINE.search(text[:60])) and not cues.CHOOSE.search(text)


def _last_words_value(top: float, place: int, statement: Statement) -> float:
    """The last message says where the agent stands, also when it only narrates."""
    if statement.introduces and not statement.closes:
        return 0
    weight = max(informativeness(statement.text), 0.6) * bool(phrasing.substance(statement.text))
    return top * weight * (0.8 if statement.closes and place else fading(place, 6))
