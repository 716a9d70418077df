"""The block of a recall as it fills: one timeline, on which later words stand below earlier ones."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from sessionmem.answers.recall import block, inert, tokens
from sessionmem.derive.facts import Belief
from sessionmem.indexes.memory import Entry
from sessionmem.memory.facts import to_fact
from sessionmem.memory.history import Seen
from sessionmem.memory.results import Fact, Passage, Recall
from sessionmem.store import Store

LABEL = "memory"
RULE = "Oldest first. Later words win, also those of this conversation."
_OVERTAKEN = " (see later words)"


class Line(NamedTuple):
    """A fact, or words of a passage. A fact's entry is its latest statement."""

    row: int
    entry: Entry
    text: str
    belief: Belief | None = None

    @classmethod
    def of(cls, seen: Seen, belief: Belief) -> "Line":
        row = seen.history.by_statement[belief.latest.id]
        return cls(row, seen.history.entries[row], belief.latest.text, belief)

    @property
    def id(self) -> str:
        return self.belief.id if self.belief else self.entry.ref

    def worded(self, is_overtaken: bool) -> str:
        """One line, so that no text can pose as another item."""
        speaker = self.entry.kind
        if self.belief:
            speaker = "user stated" if self.belief.latest.source == "user" else "application noted"
        return f"- {speaker}: {' '.join(self.text.split())} [{self.id}]{_OVERTAKEN * is_overtaken}"

    @property
    def sitting(self) -> tuple[str, str]:
        return self.entry.time[:10], self.entry.session

    @property
    def heading(self) -> str:
        day, session = self.sitting
        if not day:
            return "Conversation:" if session else "Undated:"
        return f"Conversation of {day}:" if session else f"On {day}:"


class Page:
    """A line is added together with its later words, and leaves together with them."""

    def __init__(self, budget: int) -> None:
        self.lines: list[Line] = []
        self.spent = tokens(block(LABEL, RULE))
        self.budget = budget
        self._later: dict[Line, Sequence[Line]] = {}
        self._sizes: list[int] = []  # how many lines there were before each addition

    def add(self, chain: dict[Line, Sequence[Line]]) -> bool:
        """Add all of these lines, each given with its later words, or none if they do not fit."""
        new = [line for line in chain if not self.holds(line)]
        sittings = {line.sitting for line in self.lines}
        headings = {line.sitting: line.heading for line in new if line.sitting not in sittings}
        parts = [*headings.values(), *(line.worded(bool(chain[line])) for line in new), ""]
        if self.spent + (cost := tokens(inert("\n".join(parts)))) > self.budget:
            return False
        self.spent += cost
        self._sizes.append(len(self.lines))
        self.lines += new
        self._later |= {line: chain[line] for line in new}
        return True

    def holds(self, line: Line) -> bool:
        return any(other.row == line.row and line.text in other.text for other in self.lines)

    def recall(self, store: Store) -> Recall:
        while self.lines and (cost := tokens(text := block(LABEL, "\n".join(self._worded())))) > self.budget:
            del self.lines[self._sizes.pop() :]
        if not self.lines:
            return Recall()
        items = (self._item(store, line) for line in sorted(self.lines, key=lambda line: line.belief is None))
        return Recall(items=tuple(filter(None, items)), text=text, tokens=cost)

    def _worded(self) -> Iterator[str]:
        yield RULE
        for _, group in groupby(sorted(self.lines, key=lambda line: line.entry.order), key=lambda line: line.sitting):
            for number, line in enumerate(group):
                if not number:
                    yield line.heading
                yield line.worded(bool(self._later[line]))

    def _item(self, store: Store, line: Line) -> Fact | Passage | None:
        later = tuple(dict.fromkeys(each.id for each in self._later[line]))
        if line.belief:
            return replace(to_fact(store, line.belief), later=later)
        if (event := store.event(line.entry.ref)) is None:
            return None
        evidence = (event.cite(line.text),)
        return Passage(id=event.ref, kind=event.kind, text=line.text, time=event.time, evidence=evidence, later=later)
