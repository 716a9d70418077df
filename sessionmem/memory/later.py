"""What a user said later on the subject of something that is recalled, whether or not it was read as a correction.

Words that prove beside the point cost a line, while a correction that is left out has a model state what is no longer
true. So a small chance is enough.
"""

from collections.abc import Iterator
from functools import cached_property

from sessionmem.indexes.memory.topics import subjects_of
from sessionmem.memory.facts import current_words, has_words
from sessionmem.memory.history import Seen
from sessionmem.memory.page import Line, order
from sessionmem.memory.weighing import LIKELY, Sayings
from sessionmem.text.passages import excerpt

MOST = 2  # later messages of one line, beside the newest that is likely
_WHOLE_MESSAGE = 200  # characters; a longer one is shown in part
_CORRECTS = 0.5
_SAME_SUBJECT = 0.1


class Later:
    """For one request."""

    def __init__(self, seen: Seen) -> None:
        self._seen, self._history, self._entries = seen, seen.history, seen.history.entries
        self._weighed: dict[int, list[tuple[float, int]]] = {}
        self._found: dict[tuple[Line, float, int, float], list[Line]] = {}
        self.overtaken: set[Line] = set()
        """The lines met so far whose later words are likely to bear on them."""

    def chain(
        self, line: Line, least: float = LIKELY, most: int = MOST, likely: float = LIKELY
    ) -> Iterator[tuple[Line, list[Line]]]:
        """The line with later words of at `least` this chance, and in turn the last `likely` word on each of those."""
        found = [line]
        for each in found:
            if (key := (line, least, most, likely) if each is line else (each, 1, 0, likely)) not in self._found:
                self._found[key] = self._of(*key)
            yield each, self._found[key]
            found += (one for one in self._found[key] if one not in found)

    def order(self, line: Line) -> tuple[object, ...]:
        return order(self._entries[line.row], line)

    @cached_property
    def _sayings(self) -> Sayings:
        return Sayings(self._seen)

    def _of(self, line: Line, least: float, most: int, likely: float) -> list[Line]:
        """The likeliest later words, and the newest that are likely."""
        if line.row not in self._weighed:
            self._weighed[line.row] = self._sayings.after(line.row)
        found = self._weighed[line.row]
        rows = [row for chance, row in found[:most] if chance >= least]
        surer = (row for chance, row in found if chance >= likely)
        rows += sorted(surer, key=lambda row: self._entries[row].order)[-1:]
        later = (each for row in dict.fromkeys(rows) for each in self._lines(row, line))
        afterthought = self._afterthought(line)
        if afterthought or (found and found[0][0] >= LIKELY):
            self.overtaken.add(line)
        return [each for each in dict.fromkeys([*afterthought, *later]) if each != line]

    def _afterthought(self, line: Line) -> list[Line]:
        """The line's own passage, if that goes on to take something back."""
        entry, topics = self._entries[line.row], self._history.topics
        words = entry.statement.quotes[0][1] if entry.statement and entry.ref else line.text.strip("… ")
        for row in self._history.by_ref.get(entry.ref, ()):
            passage, (start, end) = self._entries[row], topics["focus"][row].tolist()
            if topics["corrects"][row] >= _CORRECTS and 0 <= passage.text.find(words) <= start - len(words):
                return self._part(row, start, end) if self._seen.visible[row] else []
        return []

    def _lines(self, row: int, line: Line) -> list[Line]:
        """A statement; or of a passage, what it states on the line's subject, or else its likeliest correction."""
        entry, topics = self._entries[row], self._history.topics
        if entry.statement:
            return [Line.of(self._seen, belief.head)] if (belief := self._seen.belief(row)) else []
        best, (start, end) = _SAME_SUBJECT, topics["focus"][row].tolist()
        if len(entry.text) > _WHOLE_MESSAGE:
            wanted = subjects_of(self._sayings.topic(line.row))
            for said in self._seen.statements(entry.ref):
                at = entry.text.find(quote := said.quotes[0][1])
                shared = float(wanted @ subjects_of(topics[self._history.by_statement[said.id]]))
                if at >= 0 and shared > best:
                    best, start, end = shared, at, at + len(quote)
        return self._part(row, start, end)

    def _part(self, row: int, start: int, end: int) -> list[Line]:
        """The words around a place of a passage, or just their facts if they say no more. An outdated one gives way."""
        seen, entry = self._seen, self._entries[row]
        text = excerpt(entry.text, start, end, _WHOLE_MESSAGE)
        stated = (seen.beliefs.of(said.id) for said in seen.statements(entry.ref) if said.quotes[0][1] in text)
        beliefs = list(filter(None, stated))
        if beliefs and not has_words(current_words(seen, row, beliefs, text)):
            return [Line.of(seen, belief.head) for belief in beliefs]
        successors = (Line.of(seen, belief.head) for belief in beliefs if belief.successor)
        return [Line(row, current_words(seen, row, (), text)), *successors]
