"""What was asked: the request in hand, how far it has got, and the requests that are finished."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Literal

from sessionmem.answers.restore.packet import Line, Quoter, Statement, fading, informativeness
from sessionmem.answers.restore.reader import PacketReader
from sessionmem.derive.dialogue import Quote, cues, phrasing
from sessionmem.derive.dialogue.turns import Turn, is_request, quote
from sessionmem.model import StoredEvent
from sessionmem.text import prose

RequestStatus = Literal["unfinished", "interrupted", "answered"]

_MOST_STATEMENTS = 60
_PROGRESS_MESSAGES = 40
_EARLIER_REPLIES = 30
_MOST_UNANSWERED = 2
_PASTED = 500  # characters of the logs or code that came with a request
_PICK = 3  # terms; a reply with fewer says nothing but which option it takes
_BRIEF_REPLY = 25  # words; a message this short can lean on what the agent said before it


class Requests:
    def __init__(self, reader: PacketReader, quoter: Quoter) -> None:
        self._reader, self._quoter = reader, quoter
        self._asking = {request.ref for request in reader.dialogue.requests}
        self._settled = {c.ref: c for c in reader.dialogue.decisions if c.rule in ("pick", "acceptance")}
        self._turns = reader.turns
        self._start = self._current_start()

    @cached_property
    def status(self) -> RequestStatus:
        """`answered` if the agent gave its closing reply and nothing was begun since."""
        for event in reversed(self._reader.recent):
            if event.kind == "assistant":
                return "unfinished" if event.name == "commentary" else "answered"
            if event.kind == "context" and event.name == "interrupt":
                return "interrupted"
            if is_request(event) or (event.kind in ("command", "edit", "tool") and event.name != "user_shell"):
                break
        return "unfinished"

    @property
    def finished(self) -> bool:
        return self.status == "answered"

    @cached_property
    def topic(self) -> frozenset[str]:
        """What the work in hand is about."""
        turns = self._turns[self._start :]
        said = [turn.said for turn in turns] + [event.text for turn in turns for event in turn.messages][-3:]
        return frozenset().union(*(prose.topic(text[:2000]) for text in said))

    def lines(self) -> Iterator[Line]:
        if self._turns:
            yield from self._current()
            yield from self._proposal()
            yield from self._progress()
            yield from self._earlier()

    def _current_start(self) -> int:
        """The turn that set the work in hand: back through every "keep going", and every message left unanswered."""
        for start in range(len(self._turns) - 1, 0, -1):
            turn = self._turns[start]
            if self._asks(turn):
                handed_on = turn.request is not None and turn.request.kind != "user"
                if handed_on or self._closed(self._turns[start - 1]) or len(self._turns) - start > _MOST_UNANSWERED:
                    return start
        return 0

    def _asks(self, turn: Turn) -> bool:
        return turn.request is not None and turn.request.ref in self._asking

    @staticmethod
    def _closed(turn: Turn) -> bool:
        return turn.reply is not None and turn.reply.name != "commentary"

    def _current(self) -> Iterator[Line]:
        last = self._turns[-1]
        for turn in self._turns[self._start :]:
            if not turn.request or not (turn is last or self._asks(turn)):
                continue
            lead = _speaker(turn.request) if turn is last else f"{_speaker(turn.request)[:-1]}, before:"
            top = 200 if turn is last or not self._asks(last) else 60
            value = partial(_request_value, top)
            yield from self._quoter.message("request", turn.request, value, _MOST_STATEMENTS, lead)
            yield from self._pasted(turn.request, lead)

    def _pasted(self, request: StoredEvent, lead: str) -> Iterator[Line]:
        own = set(phrasing.own_words(request.text).splitlines())
        pasted = [line for line in request.text[:20_000].strip().splitlines() if line not in own]
        if text := prose.tidy(" ".join(line for line in pasted if not line.startswith("```")), _PASTED):
            yield self._quoter.quote("request", Quote(request.ref, text, "user"), 14, lead, _MOST_STATEMENTS)

    def _proposal(self) -> Iterator[Line]:
        """What a short "yes, do that" answers: the option picked, or else the end of the agent's reply before it."""
        last = self._turns[-1].request
        for place in sorted({self._start, len(self._turns) - 1}):
            turn, reply = self._turns[place], self._turns[place - 1].reply if place else None
            if not last or not turn.request or not reply or not _answers(turn.said):
                continue
            after = self._reader.order(last.ref) + 1
            if choice := self._settled.get(turn.request.ref):
                line = self._quoter.quote("request", choice.what, 30 if self.finished else 120, "that is:")
                line.order = (after, -1)
                yield line
            top, asked = (6 if self.finished else 22) * (0.5 if choice else 1), prose.topic(turn.said)
            lines = self._quoter.message("request", reply, lambda _, s: _form(s), _MOST_STATEMENTS, "in reply to:")
            for back, line in enumerate(reversed(lines)):
                line.value *= top * fading(back, 5) * (1 + len(line.terms & asked) / 4)
                part: Line | None = line
                while part:
                    part.order, part = (after, part.order[1]), part.needs
            yield from lines

    def _progress(self) -> Iterator[Line]:
        messages = [event for turn in self._turns[self._start :] for event in turn.messages]
        for back, event in enumerate(reversed(messages[-_PROGRESS_MESSAGES:])):
            if back == 0:
                value = partial(_last_words_value, 36 if self.finished else 80)
            else:
                top = 32 if event.name != "commentary" else 10 if self.finished else 28
                value = partial(_reply_value, top * fading(back - 1, 5))
            yield from self._quoter.message("progress", event, value, _MOST_STATEMENTS if back < 3 else 12)

    def _earlier(self) -> Iterator[Line]:
        """Finished requests, each with the gist of its answer. Those that led to work outlast mere talk."""
        reader, opening = self._reader, self._reader.opening
        acted = {reader.age(action.ref) for action in (*reader.work.edits, *reader.work.commits)}
        asked = finished = 0
        for back, turn in enumerate(reversed(self._turns[: self._start])):
            worked = bool(turn.request and reader.age(turn.request.ref) in acted)
            if turn.request and turn.request != opening and (self._asks(turn) or phrasing.substance(turn.said)):
                talk = phrasing.is_question(turn.said) and not worked
                yield from self._asked(turn.request, turn.said, (12 if talk else 27) * fading(asked, 8, 0.2))
                asked += self._asks(turn)
            if turn.reply and back < _EARLIER_REPLIES:
                top = 52 * fading(finished, 2, 0.15) if worked else 18 * fading(back, 4)
                value = partial(_reply_value, top)
                yield from self._quoter.message("earlier", turn.reply, value, 40 if back < 6 else 10, "agent:")
                finished += worked
            if back < 3:
                for event in turn.messages[-_PROGRESS_MESSAGES:-1]:
                    value = partial(_reply_value, 6 * fading(back, 2))
                    yield from self._quoter.message("earlier", event, value, 4, "agent:")
        if opening and opening not in [turn.request for turn in self._turns[self._start :]]:
            lines = self._quoter.message("earlier", opening, partial(_request_value, 110), 12, "first request:")
            for line in lines:
                line.value *= fading(reader.age(opening.ref), 20, 0.3)
            yield from lines

    def _asked(self, request: StoredEvent, said: str, value: float) -> Iterator[Line]:
        """A finished request: whole if it is short, and not at all if it only picks an option or urges on."""
        terms = len(phrasing.substance(said))
        if said and terms < (_PICK if request.ref in self._settled else 2):
            return
        if 0 < len(said) <= prose.LONGEST_QUOTE:
            yield self._quoter.quote("earlier", quote(request, said), value, _speaker(request))
        else:
            yield from self._quoter.message("earlier", request, partial(_request_value, value), 8, _speaker(request))


def _speaker(request: StoredEvent) -> str:
    return "user:" if request.kind == "user" else "task:"


def _answers(said: str) -> bool:
    """Whether a user's message can be understood only with the agent's reply before it."""
    if prose.length(said) > _BRIEF_REPLY:
        return False
    agrees = cues.AGREE.search(said) or cues.GO_ON.search(said) or said != phrasing.after_filler(said)
    says_little = not phrasing.is_question(said) and len(phrasing.substance(said)) < 3
    return bool(agrees or cues.REFERS_BACK.search(said) or says_little)


def _form(statement: Statement) -> float:
    return informativeness(statement.text) * (0.6 if statement.depth > 1 else 1)


def _request_value(top: float, place: int, statement: Statement) -> float:
    return top * fading(place, 3) * (0.6 if statement.depth else 1)


def _reply_value(top: float, place: int, statement: Statement) -> float:
    """An agent's message leads with its conclusion, and ends with what is left."""
    return top * _form(statement) * (1 if place == 0 else 0.65 if statement.closes else 0.55 * fading(place - 1, 6))


def _last_words_value(top: float, place: int, statement: Statement) -> float:
    """The last message says where the agent stands, also when it only narrates."""
    return top * max(_form(statement), 0.6 * bool(phrasing.substance(statement.text))) * fading(place, 4)
