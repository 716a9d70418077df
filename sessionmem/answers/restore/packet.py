"""The lines of a packet: cutting messages into them, and laying the most valuable out within a budget."""

import heapq
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice, pairwise
from typing import Literal, NamedTuple, get_args

from msgspec import Struct

from sessionmem.answers import recall
from sessionmem.answers.restore.reader import PacketReader
from sessionmem.derive.dialogue import Quote, cues, phrasing
from sessionmem.model import Result, StoredEvent
from sessionmem.text import prose

Section = Literal["request", "constraints", "earlier", "decisions", "failed", "work", "progress", "related", "open"]
SECTIONS: tuple[Section, ...] = get_args(Section)
LABEL = "restore"

_COST_AVERSION = 0.4  # 0 would ignore a line's length, 1 would rank by value per token
_REPEAT = 0.8  # a line with this share of its words in one chosen line says nothing new
_ENOUGH_TERMS = 7  # terms; a line with fewer new ones is worth less
_KNOWN_WORD = 0.35  # what a term counts that is in the packet already
_SAID_ONCE = ("request", "constraints", "failed", "open")  # here a short line says as much as a long one
_FROM_ONE_EVENT = 12  # after so many lines of one message, another is worth half
_ORPHAN = 0.25  # for a line that needs one which is under another heading
_WORTHLESS = 0.5
_PASSES = 2
_TRIES = 40  # lines that do not fit, after which what room is left would only go to lines of little value
_LONGEST_SHARE = 5  # no line takes more than this part of the budget
_SHORTEST_CUT = 16  # tokens
_BULLET = 2  # tokens for the dash and the line's end
_LISTED = re.compile(r"(\s*)(?:[-*•+]|(\d{1,2})[.)]) ")
_HEADING = re.compile(r"\s*(?:#{1,6} .*|\*\*[^*]+\*\*:?)\s*$")
_REFERS_BACK = re.compile(r"(?:It|That|This|Those|These|They|So|But|Instead|Otherwise)\b")
_NAME = re.compile(r"`[^`]+`|\w[_/]\w|[a-z][A-Z]|\w\.[a-z]{1,4}\b|--\w|#\d")
_NO_PROSE = ("|--", "| --", "|:-", "---", "::", "<")  # rules, and markup meant for the client
_MOST_STATEMENTS = 100
_WHOLE = 12_000


class PacketItem(Struct, frozen=True):
    """One entry of a packet, with the whole refs of the events that it rests on."""

    section: Section
    text: str
    refs: tuple[str, ...]


class Packet(Result, frozen=True, kw_only=True):
    """A session's working context, ready for a prompt. `tokens` is an estimate, and never above `budget`."""

    text: str
    tokens: int
    budget: int
    session: str
    items: tuple[PacketItem, ...] = ()


@dataclass(eq=False)
class Line:
    """A sentence or fact that could go into the packet. Those with one section, lead and ref share a bullet."""

    section: Section
    text: str
    ref: str
    value: float
    order: tuple[int, int]
    """Its event's place, then its own in that event."""
    lead: str = ""
    needs: "Line | None" = None
    """The line without which this one cannot be understood."""
    listed: bool = False
    """One of a list of names, which share a bullet whatever their refs, and show none."""
    quoted: bool = True
    """Somebody's words, as opposed to a fact of the record. It loses value as other lines cover its words."""
    terms: frozenset[str] = field(init=False)

    def __post_init__(self) -> None:
        self.terms = prose.topic(self.text)

    @property
    def identity(self) -> tuple[str, str]:
        """The same for one sentence that is offered under several headings."""
        return self.ref, self.text if self.quoted else self.lead + self.text

    @property
    def bullet(self) -> tuple[Section, str, str]:
        return self.section, self.lead, "" if self.listed else self.ref


class Packer:
    """Chooses lines greedily by value for their cost. `cite` gives a ref's short form."""

    def __init__(self, budget: int, headings: Mapping[Section, str], cite: Callable[[str], str]) -> None:
        self._budget, self._headings, self._cite = budget, headings, cite
        self._chosen: list[Line] = []
        self._covered: set[str] = set()
        self._taken: Counter[str] = Counter()  # quotations, by ref
        self._paid: set[object] = set()  # sections and bullets
        self._placed: dict[tuple[str, str], Section] = {}
        self._spent = recall.tokens(recall.block(LABEL, ""))

    def pack(self, lines: Sequence[Line]) -> tuple[str, tuple[PacketItem, ...]]:
        """The packet's text and its entries. The text is empty if no line fits."""
        for _ in range(_PASSES):  # The lines' costs add up to more than the text's, which leaves room for a few more.
            lines = self._fill(lines)
            self._spent = recall.tokens(self._render()[0])
        while self._chosen:
            text, items = self._render()
            if recall.tokens(text) <= self._budget:
                return text, items
            self._chosen.pop()
        return "", ()

    def _fill(self, lines: Sequence[Line]) -> list[Line]:
        """Take lines until the budget is spent, and return those that there was no room for."""
        queue = [(-line.value, number) for number, line in enumerate(lines)]  # A score is never above the value.
        heapq.heapify(queue)
        left: list[Line] = []
        while queue and len(left) < _TRIES:
            _, number = heapq.heappop(queue)
            if (worth := self._worth(lines[number])) < _WORTHLESS:
                continue
            group = self._with_needs(lines[number])
            cost = self._cost(group)
            score = worth / cost**_COST_AVERSION
            if queue and score < -queue[0][0]:
                heapq.heappush(queue, (-score, number))
            elif self._spent + cost <= self._budget:
                self._take(group, cost)
            else:
                left.append(lines[number])
        return left

    def _with_needs(self, line: Line) -> list[Line]:
        group = [line]
        while (needed := group[0].needs) and needed.identity not in self._placed:
            group.insert(0, needed)
        return group

    def _worth(self, line: Line) -> float:
        if line.identity in self._placed:
            return 0
        if not line.quoted or not line.terms:
            return line.value
        new = len(line.terms - self._covered)
        if new <= (1 - _REPEAT) * len(line.terms) and any(self._repeats(line, other) for other in self._chosen):
            return 0
        value = line.value / (1 + self._taken[line.ref] / _FROM_ONE_EVENT)
        if line.needs and self._placed.get(line.needs.identity, line.section) != line.section:
            value *= _ORPHAN
        if line.section in _SAID_ONCE:
            return value * (0.6 + 0.4 * new / len(line.terms))
        enough = _ENOUGH_TERMS if line.lead in ("agent:", "") else _ENOUGH_TERMS / 2  # People are terser than agents.
        return value * min((new + _KNOWN_WORD * (len(line.terms) - new)) / enough, 1)

    @staticmethod
    def _repeats(line: Line, other: Line) -> bool:
        if line.section == "constraints" and other.section == "earlier":
            return False
        alike = line.ref == other.ref or len(line.terms) > 2 or line.text == other.text
        return alike and len(line.terms & other.terms) >= _REPEAT * len(line.terms)

    def _shown(self, line: Line) -> str:
        return recall.shorten(line.text, max(self._budget // _LONGEST_SHARE, _SHORTEST_CUT))

    def _cost(self, group: list[Line]) -> int:
        line = group[-1]
        cost = sum(recall.tokens(self._shown(part)) + part.listed for part in group)
        if line.bullet not in self._paid:
            cost += _BULLET + recall.tokens(line.lead + ("" if line.listed else f" [{self._cite(line.ref)}]"))
        if line.section not in self._paid:
            cost += recall.tokens(self._headings[line.section] + ":\n")
        return max(cost, 1)

    def _take(self, group: list[Line], cost: int) -> None:
        for line in group:
            self._chosen.append(line)
            self._covered.update(line.terms)
            self._taken[line.ref] += line.quoted
            self._paid |= {line.section, line.bullet}
            self._placed[line.identity] = line.section
        self._spent += cost

    def _render(self) -> tuple[str, tuple[PacketItem, ...]]:
        bullets: dict[tuple[Section, str, str], list[Line]] = {}
        for line in sorted(self._chosen, key=lambda line: (SECTIONS.index(line.section), line.order)):
            bullets.setdefault(line.bullet, []).append(line)
        rows, items = [], []
        for section, keys in groupby(bullets, key=lambda key: key[0]):
            rows.append(self._headings[section] + ":")
            for key in keys:
                _, lead, ref = key
                text = recall.inert(f"{lead} {self._joined(bullets[key])}".strip())
                rows.append(f"- {text} [{self._cite(ref)}]" if ref else f"- {text}")
                items.append(PacketItem(section, text, tuple(dict.fromkeys(line.ref for line in bullets[key]))))
        return recall.block(LABEL, "\n".join(rows)), tuple(items)

    def _joined(self, lines: list[Line]) -> str:
        """One bullet's lines. An ellipsis stands where a quotation leaves something out."""
        text = self._shown(lines[0])
        for before, line in pairwise(lines):
            if line.quoted and line.order[1] > before.order[1] + 1:
                text += "" if text.endswith("…") else " …"
            elif line.listed or text[-1:].isalnum() or text.endswith(("`", ")")):
                text += ";"
            text += " " + self._shown(line)
        return text


class Statement(NamedTuple):
    text: str
    depends_on: int | None  # the statement that introduces its list, or that its first word points back to
    depth: int  # 0 in running text, 1 in a list, 2 in a list's list
    introduces: bool
    closes: bool = False  # the message's last sentence, if that is running text


def statements(message: str) -> Iterator[Statement]:
    """A message's sentences and list items, in order."""
    count = 0
    intro: int | None = None
    item: int | None = None
    numbered = False
    for line in prose.without_code(message).splitlines():
        marker = _LISTED.match(line)
        nested = bool(marker and item is not None and (marker[1] or (numbered and not marker[2])))
        parts = [] if line.lstrip().startswith(_NO_PROSE) else list(_whole_sentences(line))
        for place, text in enumerate(parts):
            introduces = not marker and (text.endswith((":", "：")) or bool(_HEADING.match(line)))
            depends_on = (item if nested else intro) if marker else None
            if place and (marker or _REFERS_BACK.match(text)):
                depends_on = count - 1
            if marker and marker[2] and not place:
                text = f"{marker[2]}. {text}"
            yield Statement(text, depends_on, bool(marker) + nested, introduces)
            if not marker:
                intro, item = count if introduces else None, None
            elif not nested and not place:
                item, numbered = count, bool(marker[2])
            count += 1


def _whole_sentences(line: str) -> Iterator[str]:
    """The line's sentences. One that is too long for a quotation comes in pieces, so that its end is not lost."""
    sentences = prose.sentences(line)
    rest = prose.tidy(line, _WHOLE)
    for sentence, following in zip(sentences, (*sentences[1:], None), strict=False):
        start = rest.find(sentence.removesuffix("…"))
        if start < 0 or rest.startswith(sentence, start):
            yield sentence
            continue
        end = rest.find(following[:40], start + len(sentence) - 1) if following else -1
        yield from textwrap.wrap(rest[start : end if end > 0 else None], prose.LONGEST_QUOTE)


def informativeness(text: str) -> float:
    """A weight around 1 for an agent's sentence: reasons and names count, narration does not."""
    weight = 0.3 if cues.ROUTINE.search(text[:60]) else 0.6 if text.startswith("|") else 1.0
    if cues.BECAUSE.search(text) or cues.INSTEAD_OF.search(text):
        weight *= 1.3
    return weight * (1.2 if _NAME.search(text) else 1)


def fading(age: float, half: float, floor: float = 0.0) -> float:
    """1 for what is new, falling towards `floor`; halfway there at the age `half`."""
    return floor + (1 - floor) / (1 + age / half)


class Quoter:
    """Makes the packet's lines from events and quotes."""

    def __init__(self, reader: PacketReader) -> None:
        self._reader = reader
        folder = (reader.session.cwd or "").rstrip("/\\")
        self._folder = re.compile(re.escape(folder) + r"[/\\]") if folder else None

    def local(self, text: str) -> str:
        """The text on one line, with paths relative to the session's folder."""
        return " ".join((self._folder.sub("", text) if self._folder else text).split())

    def fact(self, section: Section, lead: str, text: str, ref: str, value: float, *, listed: bool = False) -> Line:
        order = (self._reader.order(ref), 0)
        return Line(section, self.local(text), ref, value, order, lead, listed=listed, quoted=False)

    def quote(self, section: Section, quote: Quote, value: float, lead: str = "", place: int = 0) -> Line:
        order = (self._reader.order(quote.ref), place)
        return Line(section, self.local(quote.text), quote.ref, value, order, lead)

    def message(
        self, section: Section, event: StoredEvent, value: Callable[[int, Statement], float], limit: int, lead: str = ""
    ) -> list[Line]:
        """A message's first `limit` statements and its last, each with the `value` of its place and form."""
        text = event.text if event.kind == "assistant" else phrasing.own_words(event.text) or event.text
        order = self._reader.order(event.ref)
        lines: list[Line] = []
        said = list(islice(statements(text), _MOST_STATEMENTS))
        if said and not said[-1].depth:
            said[-1] = said[-1]._replace(closes=True)
        for place, statement in enumerate(said):
            needs = None if statement.depends_on is None else lines[statement.depends_on]
            bare = statement.introduces and event.kind == "assistant" and (place or prose.length(statement.text) < 8)
            worth = 0 if bare or (place >= limit and not statement.closes) else value(place, statement)
            lines.append(Line(section, self.local(statement.text), event.ref, worth, (order, place), lead, needs))
        return [line for line in lines if line.value]
