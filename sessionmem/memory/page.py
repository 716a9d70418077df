"""The block of a recall as it fills: one timeline, on which later words stand below earlier ones."""

from collections.abc import Container, Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

from msgspec.structs import replace

from sessionmem.answers.recall import BYTES_PER_TOKEN, block, inert, tokens
from sessionmem.derive.facts import Belief
from sessionmem.indexes.memory import Entry
from sessionmem.memory.facts import to_fact
from sessionmem.memory.history import Seen
from sessionmem.memory.results import Fact, Passage, Recall
from sessionmem.store import Store

LABEL = "memory"
RULE = "Oldest first. Later words win."
_OVERTAKEN = " (see later words)"
_FRAME = 6  # tokens that a line has at the least, beside its words


class Line(NamedTuple):
    """A fact, or words of a passage. A fact's row is that of its latest statement."""

    row: int
    text: str
    belief: Belief | None = None

    @classmethod
    def of(cls, seen: Seen, belief: Belief) -> "Line":
        return cls(seen.history.by_statement[belief.latest.id], belief.latest.text, belief)


Chain = dict[Line, list[Line]]
"""Lines, each with those that are its later words."""


class Page:
    """A fact whose words stand in a passage on the page only adds its id to that.

    Only `overtaken` lines point to their later words: a pointer casts doubt, which a mere chance must not.
    """

    def __init__(self, seen: Seen, budget: int, overtaken: Container[Line]) -> None:
        self._overtaken = overtaken
        self.lines: Chain = {}
        self.budget = budget
        self._entries = seen.history.entries
        self._costs: dict[str, int] = {}
        self.spent = self._frame = tokens(block(LABEL, RULE))

    def add(self, links: Iterable[tuple[Line, list[Line]]]) -> bool:
        """Add all of these lines, each given with its later words, or none if they do not fit."""
        chain: Chain = {}
        lengths: dict[str, int] = {}
        shown = {self._entries[line.row].ref for line in self.lines}
        for line, later in links:  # It stops as soon as the words of new messages alone are too many.
            chain[line] = later
            for each in (line, *later):
                if (ref := self._entries[each.row].ref) not in shown:
                    lengths[ref] = max(lengths.get(ref, 0), len(each.text))
            if self.spent + sum(lengths.values()) / BYTES_PER_TOKEN + _FRAME * len(lengths) > self.budget:
                return False
        lines = self.lines | {line: [*self.lines.get(line, ()), *later] for line, later in chain.items()}
        rows = {line.row for line in chain if not line.belief}
        parts = sorted((line for line in lines if line.row in rows), key=lambda line: len(line.text))
        for part, whole in combinations(parts, 2):  # A passage is not shown both in part and whole.
            if part.row == whole.row and part in lines and part.text.strip("…") in whole.text:
                lines[whole] = [*lines[whole], *lines.pop(part)]
        if (spent := self._frame + sum(map(self._cost, self._worded(lines)))) > self.budget:
            return False
        self.lines, self.spent = lines, spent
        return True

    def has_room(self, line: Line) -> bool:
        """False if even its own words are surely too many."""
        is_new = all(self._entries[other.row].ref != self._entries[line.row].ref for other in self.lines)
        return not is_new or self.spent + len(line.text) / BYTES_PER_TOKEN + _FRAME <= self.budget

    def recall(self, store: Store) -> Recall:
        if not self.lines:
            return Recall()
        text = block(LABEL, "\n".join([RULE, *self._worded(self.lines)]))
        items = (self._item(store, line) for line in sorted(self.lines, key=lambda line: line.belief is None))
        return Recall(items=tuple(filter(None, items)), text=text, tokens=tokens(text))

    def _cost(self, text: str) -> int:
        if text not in self._costs:
            self._costs[text] = tokens(inert(text) + "\n")
        return self._costs[text]

    def _worded(self, lines: Chain) -> Iterator[str]:
        """Each item is one line, so that no text can pose as another item."""
        entries = self._entries
        groups = {line: [line] for line in lines}
        passages = {entries[line.row].ref: line for line in lines if not line.belief}
        for fact in (line for line in lines if line.belief):
            if (passage := passages.get(entries[fact.row].ref)) and fact.text in passage.text:
                groups[passage] += groups.pop(fact)
        sitting = None
        for line in sorted(groups, key=lambda line: order(entries[line.row], line)):
            entry, speaker = entries[line.row], entries[line.row].kind
            if sitting != (sitting := (entry.time[:10], entry.session)):
                yield _heading(*sitting)
            if line.belief:
                speaker = "user stated" if line.belief.latest.source == "user" else "application noted"
            later = (one for each in groups[line] if each in self._overtaken for one in lines[each])
            is_overtaken = any(one.row != line.row and one not in groups[line] for one in later)
            ids = ", ".join(map(self._id, groups[line]))
            yield f"- {speaker}: {' '.join(line.text.split())} [{ids}]{_OVERTAKEN * is_overtaken}"

    def _id(self, line: Line) -> str:
        return line.belief.id if line.belief else self._entries[line.row].ref

    def _item(self, store: Store, line: Line) -> Fact | Passage | None:
        later = tuple(dict.fromkeys(self._id(each) for each in self.lines[line] if each.row != line.row))
        if line.belief:
            return replace(to_fact(store, line.belief), later=later)
        if (event := store.event(self._id(line))) is None:
            return None
        evidence = (event.cite(line.text),)
        return Passage(id=event.ref, kind=event.kind, text=line.text, time=event.time, evidence=evidence, later=later)


def order(entry: Entry, line: Line) -> tuple[object, ...]:
    """Within a message, words that follow a cut come after its facts."""
    return entry.time, entry.event, not line.belief and line.text.startswith("…"), entry.number, entry.id


def _heading(day: str, session: str) -> str:
    if not day:
        return "Undated:"
    return f"Conversation of {day}:" if session else f"On {day}:"
