"""The conversation as plain quotations in their order: the agent's latest words, and the turns before."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from sessionmem.answers.restore.packet import Heading, Line
from sessionmem.answers.restore.quoting import Quoter, Statement, fading, informativeness
from sessionmem.answers.restore.reader import PacketReader
from sessionmem.answers.restore.requests import Requests, closed
from sessionmem.answers.restore.staleness import DETAILS_HOLD, GIST_HOLDS, LAST_WORDS, VERDICT, Staleness, moves_on
from sessionmem.derive import grouped
from sessionmem.derive.dialogue import Quote, cues, phrasing
from sessionmem.derive.dialogue.turns import Turn
from sessionmem.model import StoredEvent
from sessionmem.text import prose

PLAIN = ("earlier", "progress")

_PROGRESS_MESSAGES = 40
_RECENT_WORDS = 8  # messages; further back, a sentence needs a name or a reason
_EARLIER_REPLIES = 30
_WORKING_REPLIES = 10
_EARLIER_REQUESTS = 60
_BRIEF = 5  # words
_LONG_REQUEST = 8  # statements
_OPENING = 3  # statements
_REPORTS = re.compile(
    r"\bnow\b|^(?:.{0,80}?(?: [—–-]|:) )?(?:I(?:['’]ve)? )?(?:also )?(?:[A-Za-z]+ed|Made|Kept|Wrote|Split|Built)\b"
)


class History:
    def __init__(self, reader: PacketReader, quoter: Quoter, requests: Requests) -> None:
        self.reader, self.quoter, self.requests = reader, quoter, requests
        self.staleness = Staleness(reader)

    def merged(self, findings: Iterable[Line]) -> Iterator[Line]:
        """The history with the findings: each sentence once, with its highest value, and under a heading if it has one.

        A finding with the value 0 takes its sentence out of the history.
        """
        lines = (*findings, *self._progress(), *self._earlier_requests(), *self._earlier_replies())
        offers = grouped(lines, lambda line: line.identity)

        def is_stale(line: Line) -> bool:
            if not all(other.value for other in offers.get(line.identity, ())) or self.staleness.is_spent(line):
                return True
            return line.needs is not None and line.needs.ref == line.ref and is_stale(line.needs)

        for same in offers.values():
            line = min(same, key=lambda line: line.heading in PLAIN)
            dangles = line.narration and line.text.endswith((":", "：")) and self.reader.age(line.ref)
            if line.heading not in PLAIN or not (dangles or is_stale(line)):
                yield replace(line, value=max(other.value for other in same))

    def plain(self, quote: Quote, value: float) -> list[Line]:
        """A quote as lines of the history, where its value keeps it longer."""
        event = self.reader.event(quote.ref)
        if event.kind == "user" and self.requests.form(event):
            return []
        if event.kind == "assistant" and self.requests.in_hand(quote.ref):
            lines = self.quoter.quote("progress", quote, 1, "")
        else:
            lines = self.quoter.quote("earlier", quote, 1)
        for line in lines:
            line.value, line.narration = value, event.kind == "assistant"
        return lines

    def _progress(self) -> Iterator[Line]:
        """Commentary is of the step that it stands in, which a commit, a plan or a closing reply ends."""
        reader, finished = self.reader, self.requests.finished
        messages = [event for turn in self.requests.turns[self.requests.start :] for event in turn.messages]
        ends = [event.ref for event in reader.latest(lambda row: row.name in ("final", "ExitPlanMode"), 1)]
        ends += [commit.ref for commit in reader.work.commits[-1:]]
        step_ended = max(map(reader.order, ends), default=-math.inf)
        replies = 0
        for back, event in enumerate(reversed(messages[-_PROGRESS_MESSAGES:])):
            is_reply = event.name != "commentary"
            is_over = not is_reply and reader.order(event.ref) < step_ended
            if back and is_reply:
                found = self._reply("progress", event, 30 * fading(back - 1, 5), is_last=not replies)
                is_interim = not reader.age(event.ref)  # A notice or a goal has set the agent going again since.
                yield from (line for line in found if not is_interim or _REPORTS.search(line.text))
            elif not (is_over and (back > LAST_WORDS or finished)):
                yield from self._latest_words(event, back, is_over)
            replies += is_reply

    def _latest_words(self, event: StoredEvent, back: int, is_over: bool) -> Iterator[Line]:
        if back >= LAST_WORDS or is_over:
            value = partial(_reply_value, 30 * fading(back, 5))
        else:
            value = partial(_last_words_value, 28 if back else 40 if self.requests.finished else 80)
        for line in self.quoter.message("progress", event, value, ""):
            line.narration = back > 0
            is_slight = len(line.terms) < 4 or (back > _RECENT_WORDS and informativeness(line.text) <= 1)
            if not (back or is_over) or not (is_slight or self.staleness.is_overtaken(line)):
                yield line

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

    def _earlier_replies(self) -> Iterator[Line]:
        reader, finished = self.reader, 0
        for back, turn in enumerate(reversed(self.requests.turns[: self.requests.start][-_EARLIER_REPLIES:])):
            if not turn.reply or not closed(turn):
                continue
            if reader.age(turn.reply.ref) in reader.worked and finished < _WORKING_REPLIES:
                yield from self._reply("earlier", turn.reply, 52 * fading(finished, 2, 0.1), is_last=not finished)
                finished += 1
            elif back == 0 and self._last_talk_holds():
                yield from self._reply("earlier", turn.reply, 24, is_last=True)

    def _reply(self, heading: Heading, reply: StoredEvent, top: float, *, is_last: bool) -> Iterator[Line]:
        """A closing reply holds as far as the lines written in its turn do. Of an older one, only what was done."""
        found = self.quoter.message(heading, reply, partial(_reply_value, top), "" if heading == "progress" else None)
        found = [
            line
            for line in found
            if not self.staleness.is_overtaken(line) and not (line.needs and cues.OPTIONS.search(line.needs.text))
        ]
        gist = [line for line in found if line.order[1] < _OPENING and len(line.terms) > 2][:1]
        kept = self.staleness.survival.get(self.reader.age(reply.ref), 1)
        for line in found if kept >= GIST_HOLDS else ():
            if line in gist or (kept >= DETAILS_HOLD and (is_last or _lasts(line.text))):
                line.narration = True
                yield line

    def _last_talk_holds(self) -> bool:
        """Whether no finished work and no other reply has come since the turn before the work in hand."""
        later = self.requests.turns[self.requests.start : -1]
        return not any(map(closed, later)) and not (self.requests.finished and 0 in self.reader.worked)


def _lasts(sentence: str) -> bool:
    """Whether it tells of something done, of how the code works since, or why."""
    return bool(_REPORTS.search(sentence) or cues.BECAUSE.search(sentence) or cues.INSTEAD_OF.search(sentence))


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
        or moves_on(text)
        or len(prose.topic(text)) < 2
    ):
        return 0
    if place and VERDICT.search(text) and not cues.NEGATION.search(text):
        top *= 0.4  # The checks have lines of their own.
    top *= informativeness(text) * (0.6 if statement.depth > 1 else 1)
    return top * (1 if place == 0 else 0.8 if statement.closes else 0.55 * fading(place - 1, 6))


def _last_words_value(top: float, place: int, statement: Statement) -> float:
    """The last message says where the agent stands, also when it only narrates."""
    if statement.introduces and not statement.closes:
        return 0
    weight = max(informativeness(statement.text), 0.6) * bool(phrasing.substance(statement.text))
    return top * weight * (0.8 if statement.closes and place else fading(place, 6))
