"""Filling a page so that nothing stands on it without its later words."""

from collections.abc import Iterable

from sessionmem.answers.recall import tokens
from sessionmem.derive.facts import Belief
from sessionmem.memory.history import Seen
from sessionmem.memory.later import MOST, Later
from sessionmem.memory.page import Line, Page
from sessionmem.memory.weighing import LIKELY, PLAUSIBLE, POSSIBLE, PROBABLE
from sessionmem.text.passages import passage as best_part

_LEADING = 2  # lines that give way to their later words, where any other is passed over
_MOST_MISSES = 3  # lines that did not fit with their later words
_MOST_SPARE = 4  # later messages of one line, where there is room
_STRICTER = 1.5  # for each better line
_VENTURED_SHARE = 0.08  # of the budget, beyond which later words that are not likely wait for spare room
_SMALLEST_LINE = 16  # tokens
_SHORTEST_PART = 60  # characters


class Filling:
    """The better a line answers, the more a model will rely on it, and the smaller a chance its later words need."""

    def __init__(self, seen: Seen, budget: int) -> None:
        self._later = Later(seen)
        self.page = Page(seen, budget, self._later.overtaken)
        self._wanted: list[Line] = []  # those that are there for their own sake
        self._misses = self._ventured = 0

    @property
    def _is_full(self) -> bool:
        return self.page.budget - self.page.spent < _SMALLEST_LINE or self._misses >= _MOST_MISSES

    @property
    def beliefs(self) -> list[Belief]:
        return [line.belief for line in self.page.lines if line.belief]

    def add_best(self, lines: Iterable[Line], share: float, least: float = POSSIBLE) -> None:
        """Until this share of the budget is spent."""
        self._misses = 0
        for number, line in enumerate(lines):
            if self._is_full or (number and self.page.spent > self.page.budget * share):
                break
            if not self._add(line, max(self._least(number), least)) and number < _LEADING:
                self._give_way(line)

    def add_passages(self, lines: Iterable[Line], query: str) -> None:
        """The best is cut down if it does not fit."""
        self._misses = 0
        for number, line in enumerate(lines):
            if self._is_full:
                break
            if not self._add(line, self._least(number)) and not number:
                length = len(line.text)
                while not self._add(line._replace(text=best_part(line.text, query, length)), PLAUSIBLE):
                    if (length := length * 3 // 4) < _SHORTEST_PART:
                        self._give_way(line)
                        break

    def add_rest(self, lines: Iterable[Line]) -> None:
        """What room is left goes to these lines, and then to later words that are merely possible."""
        self._add_all(lines, PLAUSIBLE, MOST)
        self._add_all(dict.fromkeys(self._wanted), POSSIBLE, _MOST_SPARE)

    def _add_all(self, lines: Iterable[Line], least: float, most: int) -> None:
        self._misses = 0
        for line in lines:
            if not self._is_full:
                self._add(line, least, most)

    def _add(self, line: Line, least: float, most: int = MOST) -> bool:
        if not self.page.has_room(line):
            return False
        before = self.page.spent
        is_added = self.page.add(self._later.chain(line, least, most))
        self._misses += not is_added
        self._wanted += [line] * is_added
        self._ventured += max(self.page.spent - before - tokens(line.text) - _SMALLEST_LINE, 0)
        return is_added

    def _least(self, number: int) -> float:
        """The chance that later words need, for the line that has `number` better ones."""
        if self._ventured > _VENTURED_SHARE * self.page.budget:
            return LIKELY
        return min(POSSIBLE * _STRICTER ** min(number, 20), LIKELY)

    def _give_way(self, line: Line, least: float = PLAUSIBLE) -> None:
        """Add the line with only its plausible later words. If they do not fit together, the same goes for those."""
        chain = dict(self._later.chain(line, least, MOST, PROBABLE))
        if not self.page.add(chain.items()):
            for later in chain[line]:
                if self._later.order(later) > self._later.order(line):
                    self._give_way(later, PROBABLE)
