"""Cutting a message into lines for the packet, and judging each by its form."""

import re
import textwrap
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from sessionmem.answers.restore.packet import Line, Section
from sessionmem.answers.restore.reader import PacketReader
from sessionmem.derive.dialogue import Quote, cues, phrasing
from sessionmem.model import StoredEvent
from sessionmem.text import prose

_LISTED = re.compile(r"(\s*)(?:[-*•+]|(\d{1,2})[.)]) ")
_HEADING = re.compile(r"\s*(?:#{1,6} .*|\*\*[^*]+\*\*:?)\s*$")
_REFERS_BACK = re.compile(r"(?:It|That|This|Those|These|They|So|But|Instead|Otherwise)\b")
_NAME = re.compile(r"`[^`]+`|\w[_/]\w|[a-z][A-Z]|\w\.[a-z]{1,4}\b|--\w|#\d")
_NO_PROSE = ("|--", "| --", "|:-", "---", "::", "<")  # rules, and markup meant for the client
_MOST_STATEMENTS = 100
_WHOLE = 12_000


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
