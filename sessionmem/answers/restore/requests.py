"""The request in hand: its words, what led up to it, and how far it has got."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Literal

from sessionmem.answers.restore.packet import Line
from sessionmem.answers.restore.quoting import Quoter, fading, informativeness
from sessionmem.answers.restore.reader import PacketReader
from sessionmem.derive.dialogue import cues, phrasing
from sessionmem.derive.dialogue.turns import Turn
from sessionmem.derive.reader.passages import FORMS
from sessionmem.model import StoredEvent
from sessionmem.text import prose

RequestStatus = Literal["unfinished", "interrupted", "failed", "answered", "replied", "gone on"]

_CALLS = ("command", "edit", "tool")
_PHASES = ("commentary", "final")
_MOST_UNANSWERED = 6
_MOST_CLARIFIED = 2
_BRIEF_REPLY = 25  # words; a message this short can lean on what the agent said before it
_ERROR_LENGTH = 160
_PLAN_ITEMS = 3
_OKAY = cues.Cue(r"ok(?:ay)?|k|alright|fine|good|cool|great|perfect|vale|bueno|beleza|bon|gut|ок|хорошо", "好")
_AS_SAID = cues.Cue(
    r"""above|as (?:you )?(?:suggested|proposed|planned|described|outlined|recommended)
    (?:suggested|proposed|recommended|your) (?:plan|order|approach|changes|fixes)|(?:the|this|that) plan
    (?:fix|address|implement|apply|do) (?:all|everything|these|those|them)"""
)
"""Makes the agent's last reply the description of the task."""
_OPENING = 16  # characters
_OPTION = re.compile(r"(?:Option )?\(?([1-9A-Fa-f])(?:[.):]| [—–-]) ")
_LABEL = re.compile(r"\b(?:[1-9A-Fb-f]|a(?! \w))\b")


class Requests:
    """`turns[start:]` are those of the work in hand. Of them, `turns[current:]` have had no closing reply between."""

    def __init__(self, reader: PacketReader, quoter: Quoter) -> None:
        self._reader, self._quoter = reader, quoter
        self.turns = reader.turns
        self.current = self._unanswered_since(max(len(self.turns) - 1, 0))
        self.start = self._start()

    @cached_property
    def status(self) -> RequestStatus:
        """`gone on` if the agent gave a closing reply, and a goal, a notice or a lost message then set it going again.

        `replied` if only what comes next can tell whether its last message closes the turn.
        """
        reader, request = self._reader, self.turns[-1].request if self.turns else None
        rows = reader.after(request.ref) if request else []
        replies = [place for place, row in enumerate(rows) if row.name == "final"]
        since = [row.kind for row in rows[: replies[-1]]] if replies else []
        # The message that sets off a compaction may be kept only in its summary.
        is_lost = "compaction" in since and "assistant" in since[: since.index("compaction")]
        if is_lost or (replies and not self.finished):
            return "gone on"
        is_unmarked = any(event.kind == "assistant" and event.name is None for event in reader.recent[-1:])
        return "replied" if is_unmarked and reader.latest(lambda row: row.name in _PHASES, 1) else self._ending

    @cached_property
    def _ending(self) -> RequestStatus:
        for event in reversed(self._reader.recent):
            if self._reader.age(event.ref) or (event.kind in _CALLS and event.name != "user_shell"):
                break
            if event.kind == "assistant":
                return "unfinished" if event.name == "commentary" else "answered"
            if event.name in ("interrupt", "error"):
                return "interrupted" if event.name == "interrupt" else "failed"
        return "unfinished"

    @property
    def finished(self) -> bool:
        """Whether the agent has stopped of its own accord."""
        return self._ending == "answered"

    @cached_property
    def topic(self) -> frozenset[str]:
        """What the work in hand is about."""
        turns = self.turns[self.start :]
        said = [turn.said for turn in turns] + [event.text for turn in turns for event in turn.messages][-3:]
        return frozenset().union(*(prose.topic(text[:2000]) for text in said))

    def in_hand(self, ref: str) -> bool:
        """Whether the event belongs to the turns of the work in hand."""
        first = self.turns[self.start].request if self.turns else None
        return first is None or self._reader.order(ref) >= self._reader.order(first.ref)

    def lines(self, given: set[str]) -> Iterator[Line]:
        """`given` has the refs of the messages that the packet holds under another heading."""
        quoter, last = self._quoter, len(self.turns) - 1
        for place, turn in enumerate(self.turns[self.start :], self.start):
            if not turn.request or turn.request.ref in given:
                continue
            text, lead = self.words(turn.request), quoter.speaker(turn.request)
            if place >= self.current:
                lead = f"{lead[:-1]}, interrupted:" if place < last and self._follows(place + 1, "interrupt") else lead
                yield from quoter.whole("request", turn.request.ref, text, lead)
            elif not urges(turn.said):
                yield from quoter.whole("lead-up", turn.request.ref, text, lead, 0.6)
        asking = (place for place in range(min(self.current, last), 0, -1) if not urges(self.turns[place].said))
        if (place := next(asking, 0)) and place >= self.start and not self.finished:
            yield from self._answered(place, given)
        yield from self._breaking_off(given)

    def _breaking_off(self, given: set[str]) -> Iterator[Line]:
        """What ended the last turn, as far as the request's heading does not say it."""
        if self._ending not in ("failed", "interrupted"):
            return
        end = next(event for event in reversed(self._reader.recent) if event.name in ("error", "interrupt"))
        request = self.turns[-1].request if self.turns else None
        if self._ending == "failed":
            yield self._quoter.fact(
                "work", "the turn ended in an error:", prose.tidy(end.text, _ERROR_LENGTH), end.ref, 60
            )
        elif self.status != self._ending or not request or request.ref in given:
            yield self._quoter.fact("work", "", "the last turn was interrupted by the user", end.ref, 60)

    def words(self, request: StoredEvent) -> str:
        """A request's text. The answers to a form come each with its question."""
        if form := self.form(request):
            with suppress(ValueError, KeyError, TypeError):
                questions = [asked["question"] for asked in json.loads(form.call.partition(" ")[2])["questions"]]
                pairs = zip(questions, request.text.splitlines(), strict=True)
                return "\n".join(f"(asked: {prose.tidy(question)}) {answer}" for question, answer in pairs)
        return request.text

    def form(self, request: StoredEvent) -> StoredEvent | None:
        """The call that asked the questions, if the request is the answer to a form."""
        before = self._reader.before(request.ref)
        return before if before and before.name in FORMS and before.ok is not False else None

    def _unanswered_since(self, place: int) -> int:
        """The first of the turns that ran into this one: what is said in mid-turn adds to a request."""
        count = 0
        while place and count < _MOST_UNANSWERED and (request := self.turns[place].request):
            is_form = bool(self.form(request))
            is_new = request.kind != "user" or request.text.startswith("/goal ") or self._answers_plan(place)
            if is_new or (closed(self.turns[place - 1]) and not is_form):
                break
            place, count = place - 1, count + (not is_form)
        return place

    def _start(self) -> int:
        """Back through every "keep going", and through replies that only proposed or asked something."""
        start, clarified = self.current, 0
        while start and self.turns[start].request:
            earlier = self._unanswered_since(start - 1)
            if not (urges(self.turns[start].said) or self._answers_plan(start)):
                if clarified == _MOST_CLARIFIED or not self._clarifies(self.turns[earlier:start], self.turns[start]):
                    break
                clarified += 1
            start = earlier
        return start

    def _clarifies(self, before: Sequence[Turn], turn: Turn) -> bool:
        """Whether the turn agrees to, or answers a question about, a request on which no work was done yet."""
        reader, first, reply = self._reader, before[0].request, before[-1].reply
        if not first or not reply or self.finished or phrasing.is_question(before[0].said):
            return False
        if any(reader.age(first.ref) >= age >= reader.age(reply.ref) for age in reader.worked):
            return False
        asked = any(map(phrasing.is_question, prose.sentences(reply.text)[-1:])) and not phrasing.is_question(turn.said)
        return _agrees(turn.said) or (asked and reader.in_last_episode(first.ref))

    def _answers_plan(self, place: int) -> bool:
        return self._follows(place, "ExitPlanMode")

    def _follows(self, place: int, name: str) -> bool:
        """Whether the event just before a turn has that name."""
        request = self.turns[place].request
        before = self._reader.before(request.ref) if request else None
        return before is not None and before.name == name

    def _answered(self, place: int, given: set[str]) -> Iterator[Line]:
        """What a short "yes, do that" answers: a plan whole, and of another reply its end and what the answer names."""
        turn, reply = self.turns[place], self.turns[place - 1].reply
        adopts = _adopts(turn.said)
        if not turn.request or not reply or reply.ref in given or not (adopts or leans(turn.said)):
            return
        if phrasing.is_question(turn.said) and not _agrees(turn.said):
            return
        statements, asked = self._quoter.statements(reply), prose.topic(turn.said)
        is_plan = sum(bool(_OPTION.match(one.text)) for one in statements) >= _PLAN_ITEMS
        is_plan |= sum(one.depth == 1 for one in statements) >= _PLAN_ITEMS and "plan" in prose.topic(reply.text[:200])
        taken = picked(turn.said, self._quoter, reply)
        is_plan &= _agrees(turn.said) or bool(_OKAY.opens(turn.said) and cues.REFERS_BACK.search(turn.said))
        if (is_plan or adopts) and not taken and self._reader.age(reply.ref) not in self._reader.worked:
            yield from self._quoter.whole("lead-up", reply.ref, reply.text, self._quoter.speaker(reply), 0.4)
            return
        takes_it_up = _agrees(turn.said) or _OKAY.opens(turn.said) or taken or len(asked) < 3
        if place != self.current or (len(turn.messages) > 1 and not takes_it_up):
            return
        for line in self._quoter.message("lead-up", reply, lambda _, one: not (one.introduces or " | " in one.text)):
            weight = 3 if line.order[1] in taken else fading(len(statements) - 1 - line.order[1], 3)
            line.value = 40 * weight * informativeness(line.text) * (1 + len(line.terms & asked) / 4)
            yield line


def closed(turn: Turn) -> bool:
    return turn.reply is not None and turn.reply.name != "commentary"


def leans(said: str) -> bool:
    """Whether a user's message can be understood only with the agent's reply before it."""
    if (
        not said
        or said.startswith("/")
        or cues.WRAP_UP.opens(phrasing.after_filler(said))
        or prose.length(said) > _BRIEF_REPLY
    ):
        return False
    agrees = cues.AGREE.search(said) or cues.GO_ON.search(said) or _OKAY.opens(said)
    says_little = not (phrasing.is_question(said) or cues.WRAP_UP.search(said))
    says_little &= len(phrasing.substance(said)) < 3 - bool(cues.NEW_TOPIC.opens(said))
    refers_back = prose.length(said) <= _BRIEF_REPLY // 2 and cues.REFERS_BACK.search(said)
    return bool(agrees or refers_back or says_little or phrasing.places_named(said[:_OPENING]))


def picked(said: str, quoter: Quoter, reply: StoredEvent) -> list[int]:
    """The places of the options in a reply that an answer opens by naming, if there is no doubt which they are."""
    sentence = "".join(prose.sentences(phrasing.after_filler(said))[:1])
    clause = re.split(r",(?! ?\d)|[;，]| - ", sentence)[0]
    is_plain = not (phrasing.is_question(sentence) or cues.NEGATION.search(clause) or ":" in clause)
    if not is_plain or len(phrasing.substance(clause)) > 2 or not (named := phrasing.places_named(clause)):
        return []
    labels = {place: m[1] for place, one in enumerate(quoter.statements(reply)) if (m := _OPTION.match(one.text))}
    if spelt := _LABEL.search(clause):  # "B" takes no item of a numbered list.
        labels = {place: label for place, label in labels.items() if label.isdigit() == spelt[0].isdigit()}
    places = {phrasing.places_named(label)[0]: place for place, label in labels.items()}
    if len(places) < max(len(labels), 2) or not set(named) <= {0, *places}:
        return []
    if {int(digit) for digit in re.findall(r"\b\d\b", sentence)} & places.keys() - set(named):
        return []  # A range, or an answer to each item.
    return [places[number or max(places)] for number in named]


def urges(said: str) -> bool:
    """Whether the message only tells the agent to go on."""
    asks_more = cues.WRAP_UP.search(said) or cues.LATER.search(said) or len(phrasing.substance(said)) > 1
    return bool(cues.GO_ON.search(said)) and not asks_more


def _adopts(said: str) -> bool:
    """Whether a short message tells the agent to do what it has just described."""
    refuses = cues.NEGATION.search(said) or cues.REFUSE.opens(said) or cues.LATER.search(said)
    return prose.length(said) <= _BRIEF_REPLY and bool(_AS_SAID.search(said)) and not refuses


def _agrees(said: str) -> bool:
    start = phrasing.after_filler(said)
    return bool(said) and leans(said) and bool(cues.AGREE.opens(start) or not phrasing.substance(start))
