"""The conversation as plain quotations in their order: the agent's latest words, and the turns before.

What the agent says describes the work as it then stood. So the more has happened since, the less of it is given.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial

from sessionmem.answers.restore.packet import Line
from sessionmem.answers.restore.quoting import Quoter, Statement, fading, informativeness
from sessionmem.answers.restore.reader import PacketReader
from sessionmem.answers.restore.requests import Requests, closed
from sessionmem.derive import grouped
from sessionmem.derive.dialogue import Quote, cues, phrasing
from sessionmem.derive.dialogue.turns import Turn
from sessionmem.text import prose

PLAIN = ("earlier", "progress")

_PROGRESS_MESSAGES = 40
_LAST_WORDS = 2  # messages that say where the agent stands, also if they only narrate
_RECENT_WORDS = 8  # messages; further back, a sentence needs a name or a reason
_EARLIER_REPLIES = 30
_EARLIER_REQUESTS = 60
_DETAILS_HOLD, _GIST_HOLDS = 0.85, 0.4  # the share of a turn's lines that have to be left
_BRIEF = 5  # words
_NEXT_MOVE = re.compile(r"(?i)(?:\w+[,!.—-] +)?(?:now|next|first|let me|let['’]s|i need to)\b|.*(?:[讓让]我|^[现現]在)")
_OFFER = cues.Cue(
    r"""if you(?:'d)? (?:want|like|prefer)|want me to|shall i|should i|would you like|let me know|i'd|i would
    i (?:can|could) (?:also|next|now)|next,? i can|(?:the )?next (?:\w+ )?steps?|ready (?:to|for)|say the word""",
    "要不要|下一步",
)
_WAITING = cues.Cue(r"in progress|waiting|running|pending|current state")
_FOR_THE_MOMENT = cues.Cue(
    r"""still|yet|current(?:ly)?|remain\w*|so far|for now|at this point|un(?:committed|staged|pushed)|staged
    working tree|(?:is|now) clean|(?:not|\w+n't)(?: \w+)? (?:commit|push|merg)\w*""",
    "目前|[还還][没沒未]|尚未",
)
_VERDICT = cues.Cue(r"pass(?:es|ed|ing)?|fail\w*|green|red|errors?|compiles?", "通[过過]|失[败敗]")


class History:
    def __init__(self, reader: PacketReader, quoter: Quoter, requests: Requests) -> None:
        self.reader, self.quoter, self.requests = reader, quoter, requests

    def merged(self, findings: Iterable[Line]) -> Iterator[Line]:
        """The history with the findings: each sentence once, with its highest value, and under a heading if it has one.

        A finding with the value 0 takes its sentence out of the history.
        """
        lines = (*findings, *self._progress(), *self._earlier_requests(), *self._earlier_replies())
        offers = grouped(lines, lambda line: line.identity)

        def is_stale(line: Line) -> bool:
            if not all(other.value for other in offers.get(line.identity, ())) or self._is_spent(line):
                return True
            return line.needs is not None and line.needs.ref == line.ref and is_stale(line.needs)

        for same in offers.values():
            line = min(same, key=lambda line: line.heading in PLAIN)
            if line.heading not in PLAIN or not is_stale(line):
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

    def is_overtaken(self, line: Line) -> bool:
        """Whether the agent tells of a passing state or a check's result, and work or a check has followed."""
        order, work, event = self.reader.order(line.ref), self.reader.work, self.reader.event(line.ref)
        if event.kind != "assistant":
            return False
        changed = any(
            self.reader.order(one.ref) > order
            for own in (work.edits, work.commits, work.deliveries)
            for one in own[-1:]
        )
        in_passing = event.name == "commentary"
        text = _with_context(line)
        if _WAITING.search(text) or ((changed or in_passing) and _FOR_THE_MOMENT.search(text)):
            return True
        checked = any(self.reader.order(check.ref) > order for check in work.checks[-1:])
        is_aside = line.order[1] > 0 or len(line.terms) <= _BRIEF or in_passing
        return checked and is_aside and bool(_VERDICT.search(line.text))

    def _is_spent(self, line: Line) -> bool:
        """Whether it is an offer, a question or a next move of the agent's, which the turns since have dealt with."""
        if not self.reader.age(line.ref) or self.reader.event(line.ref).kind != "assistant":
            return False
        return bool(_OFFER.search(line.text)) or line.text.endswith(("?", "？")) or _moves_on(line.text)

    def _progress(self) -> Iterator[Line]:
        """Commentary is of the step that it stands in, which a commit or a closing reply ends."""
        messages = [event for turn in self.requests.turns[self.requests.start :] for event in turn.messages][
            -_PROGRESS_MESSAGES:
        ]
        ends = [event.ref for event in messages if event.name != "commentary"]
        ends += [commit.ref for commit in self.reader.work.commits[-1:]]
        step_ended = max(map(self.reader.order, ends), default=None)
        for back, event in enumerate(reversed(messages)):
            is_over = (
                event.name == "commentary" and step_ended is not None and self.reader.order(event.ref) < step_ended
            )
            if back == 0:
                value = partial(_last_words_value, 40 if self.requests.finished else 80)
            elif is_over and (back > _LAST_WORDS or self.requests.finished):
                continue
            elif back < _LAST_WORDS and event.name == "commentary":
                value = partial(_last_words_value, 28)
            else:
                value = partial(_reply_value, 30 * fading(back - 1, 5))
            for line in self.quoter.message("progress", event, value, ""):
                line.narration = back > 0
                is_slight = len(line.terms) < 4 or (back > _RECENT_WORDS and informativeness(line.text) <= 1)
                if not back or not (is_slight or self.is_overtaken(line)):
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
            found = self.quoter.message("earlier", turn.request, partial(_request_value, top))
            if found and place and (subject := self._subject(turns[place - 1], turn)):
                found[0].needs = subject
            yield from found
            asked += bool(found)
        if opening and not self.requests.in_hand(opening.ref):
            top = 110 * fading(self.reader.age(opening.ref), 20, 0.3)
            yield from self.quoter.message("earlier", opening, partial(_request_value, top))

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

    def _earlier_replies(self) -> Iterator[Line]:
        """A closing reply says what was done and what is left. It holds as far as the lines written in its turn do."""
        reader, finished = self.reader, 0
        for back, turn in enumerate(reversed(self.requests.turns[: self.requests.start][-_EARLIER_REPLIES:])):
            if not turn.reply or not closed(turn):
                continue
            if (age := reader.age(turn.reply.ref)) in reader.worked:
                top, finished = 52 * fading(finished, 2, 0.1), finished + 1
            elif back == 0 and self._last_talk_holds():
                top = 24
            else:
                continue
            found = self.quoter.message("earlier", turn.reply, partial(_reply_value, top))
            if (kept := self._survival.get(age, 1)) < _DETAILS_HOLD:
                found = [line for line in found if line.order[1] < _BRIEF and len(line.terms) > 2][:1]
            for line in found if kept >= _GIST_HOLDS else ():
                line.narration = True
                if not self.is_overtaken(line) and not (line.needs and cues.OPTIONS.search(line.needs.text)):
                    yield line

    def _last_talk_holds(self) -> bool:
        """Whether no finished work and no other reply has come since the turn before the work in hand."""
        later = self.requests.turns[self.requests.start : -1]
        return not any(map(closed, later)) and not (self.requests.finished and 0 in self.reader.worked)

    @cached_property
    def _survival(self) -> dict[int, float]:
        """By a turn's age, the share of the lines that it wrote which no later turn has removed."""
        writers: dict[str, dict[str, int]] = {}  # by file and line
        written, removed = Counter[int](), Counter[int]()
        for edit in self.reader.work.edits:
            age, lines = self.reader.age(edit.ref), writers.setdefault(edit.path, {})
            gone = (lines.keys() if edit.change in ("write", "delete") else set(edit.removed)) - set(edit.added)
            removed.update(writer for line in gone if (writer := lines.pop(line, age)) != age)
            new = set(edit.added) - lines.keys()
            written[age] += len(new)
            if edit.reverted_by and self.reader.holds(edit.reverted_by) and self.reader.age(edit.reverted_by) < age:
                removed[age] += len(new)
            else:
                lines |= dict.fromkeys(new, age)
        return {age: 1 - removed[age] / count for age, count in written.items() if count}


def _with_context(line: Line) -> str:
    return f"{_with_context(line.needs)} {line.text}" if line.needs else line.text


def _moves_on(text: str) -> bool:
    return bool(_NEXT_MOVE.match(text) or cues.ROUTINE.search(text[:60]))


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
    if place and _VERDICT.search(text) and not cues.NEGATION.search(text):
        top *= 0.4  # The checks have lines of their own.
    top *= informativeness(text) * (0.6 if statement.depth > 1 else 1)
    return top * (1 if place == 0 else 0.8 if statement.closes else 0.55 * fading(place - 1, 6))


def _last_words_value(top: float, place: int, statement: Statement) -> float:
    """The last message says where the agent stands, also when it only narrates."""
    if statement.introduces and not statement.closes:
        return 0
    weight = max(informativeness(statement.text), 0.6) * bool(phrasing.substance(statement.text))
    return top * weight * (0.8 if statement.closes and place else fading(place, 6))
