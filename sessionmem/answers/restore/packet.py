"""Spending a budget: candidate lines in, the most valuable ones out, laid out under headings."""

import heapq
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Literal, get_args

from msgspec import Struct

from sessionmem.answers import recall
from sessionmem.model import Result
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
