"""Cutting messages into the lines of a packet."""

import re
import textwrap
from collections.abc import Callable, Iterator
from itertools import groupby, islice
from typing import NamedTuple

from sessionmem.answers.restore.packet import Heading, Line
from sessionmem.answers.restore.reader import PacketReader
from sessionmem.derive.dialogue import Quote, cues, phrasing
from sessionmem.model import StoredEvent
from sessionmem.text import prose

CRITERIA = re.compile(
    r"(?im)^(?:[^\w\n]|\d)*+(?:(?:acceptance|success|exit|done) criteria|definition of done|done when|acceptance"
    r"|verification|criterios de aceptación|critérios de aceit\w+|critères d'acceptation|akzeptanzkriterien"
    r"|[验驗][收证證]\w{0,2}|完了条件)[* ]*(?:[:：]|$)|(?<=[.!] )(?:acceptance criteria|definition of done|done when)\b"
)
"""Opens the part of a request or plan that says when the work is done."""

_LISTED = re.compile(r"(\s*)(?:[-*•+]|(\d{1,2})[.)]) ")
_HEADING = re.compile(r"\s*(?:#{1,6} .*+|\*\*[^*]+\*\*:?)\s*$")
_REFERS_BACK = re.compile(r"(?:It|That|This|Those|These|They|So|But|Instead|Otherwise)\b")
_NAME = re.compile(r"`[^`]+`|\w[_/]\w|[a-z][A-Z]|\w\.[a-z]{1,4}\b|--\w|#\d")
_NO_PROSE = ("|--", "| --", "|:-", "---", "::", "<")  # rules, and markup meant for the client
_SENTENCE_END = re.compile(r"(?<=[^\d][.!?])\s+|(?<=[。！？])")
_LITERAL = re.compile(r"`[^`]+`|/\*\*/|\*\*/\*")
_CLOSERS = '"”’)'
_STAR = "\ue000"  # stands in for a star while emphasis is taken out
_MOST_STATEMENTS = 100
_WHOLE = 12_000
_LONGEST_WHOLE = 40_000  # characters; of a longer message, its two ends
_PASTE = 1500  # characters; more of logs and code than this are material for a request, and no part of it
_PASTE_ENDS = 3  # lines
_ESSENTIAL = 200
_DAY = 86_400


class Statement(NamedTuple):
    text: str
    depends_on: int | None  # the statement that introduces its list, or that its first word points back to
    depth: int  # 0 in running text, 1 in a list, 2 in a list's list
    introduces: bool
    after_gap: bool  # whether words were left out just before it
    closes: bool = False  # the message's last sentence, if that is running text


def statements(message: str, source: str = "") -> Iterator[Statement]:
    """A message's sentences and list items, in order. `source` is the text that its lines were taken from."""
    count, end, source = 0, 0, source or message
    intro: int | None = None
    item: int | None = None
    numbered = False
    for line in prose.without_code(message).splitlines():
        marker = _LISTED.match(line)
        nested = bool(marker and item is not None and (marker[1] or (numbered and not marker[2])))
        parts = [] if line.lstrip().startswith(_NO_PROSE) else _sentences(line)
        after_gap = False
        if parts and (start := source.find(line, end)) >= 0:
            after_gap, end = any(map(str.isalnum, source[end:start])), start + len(line)
        for place, text in enumerate(parts):
            introduces = not marker and (text.endswith((":", "：")) or bool(_HEADING.match(line)))
            depends_on = (item if nested else intro) if marker else None
            if place and (marker or _REFERS_BACK.match(text)):
                depends_on = count - 1
            if marker and marker[2] and not place:
                text = f"{marker[2]}. {text}"
            yield Statement(text, depends_on, bool(marker) + nested, introduces, after_gap and not place)
            if not marker:
                intro, item = count if introduces else None, None
            elif not nested and not place:
                item, numbered = count, bool(marker[2])
            count += 1


def _sentences(line: str) -> list[str]:
    """The line's sentences. A full stop within brackets ends none, and stars in code or a pattern are no emphasis."""
    found: list[str] = []
    for part in _whole_sentences(_LITERAL.sub(lambda match: match[0].replace("*", _STAR), line)):
        is_open = bool(found) and found[-1].count("(") > found[-1].count(")") and part.count(")") > part.count("(")
        found.append((f"{found.pop()} {part}" if is_open else part).replace(_STAR, "*"))
    return found


def _whole_sentences(line: str) -> Iterator[str]:
    """The line's sentences. One that is too long for a quotation comes in pieces, so that its end is not lost."""
    sentences = prose.sentences(line)
    rest = prose.tidy(line, _WHOLE)
    for sentence, following in zip(sentences, (*sentences[1:], None), strict=False):
        start = rest.find(sentence.removesuffix("…"))
        if start < 0 or rest.startswith(sentence, start):
            closer = rest[start + len(sentence) :][:1]  # The cut drops a bracket or quotation mark after a full stop.
            yield sentence + closer * (start >= 0 and closer in _CLOSERS)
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
        self._statements: dict[str, list[Statement]] = {}
        folder = (reader.session.cwd or "").rstrip("/\\")
        self._folder = re.compile(re.escape(folder) + r"[/\\]") if folder else None

    def local(self, text: str) -> str:
        """The text on one line, with paths relative to the session's folder."""
        return " ".join((self._folder.sub("", text) if self._folder else text).split())

    def verbatim(self, text: str, limit: int) -> str:
        """The beginning of a command or an output, on one line. Nothing in it is Markdown."""
        line = self.local(text[: limit * 8])
        return line if len(line) <= limit else (line[:limit].rpartition(" ")[0] or line[:limit]) + "…"

    def speaker(self, event: StoredEvent) -> str:
        """Who said it, and when if that is a day or more before the moment."""
        who = {"user": "user", "assistant": "agent"}.get(event.kind, "task")
        days = int(self._reader.seconds_since(event) // _DAY)
        return f"{who}, {days} day{'s' * (days > 1)} earlier:" if days > 0 else f"{who}:"

    def fact(self, heading: Heading, lead: str, text: str, ref: str, value: float, *, listed: bool = False) -> Line:
        order = (self._reader.order(ref), 0)
        return Line(heading, self.local(text), ref, value, order, lead, listed=listed, quoted=False)

    def message(
        self, heading: Heading, event: StoredEvent, value: Callable[[int, Statement], float], lead: str | None = None
    ) -> list[Line]:
        """A message's statements, each with the `value` of its place and form. The lead is its speaker unless given."""
        order, lead = self._reader.order(event.ref), self.speaker(event) if lead is None else lead
        lines: list[Line] = []
        for place, statement in enumerate(self.statements(event)):
            needs = None if statement.depends_on is None else lines[statement.depends_on]
            text, worth = self.local(statement.text), value(place, statement)
            lines.append(
                Line(heading, text, event.ref, worth, (order, place), lead, needs, after_gap=statement.after_gap)
            )
        return [line for line in lines if line.value]

    def quote(self, heading: Heading, quote: Quote, value: float, lead: str | None = None) -> list[Line]:
        """The statements of its message that a quote covers. None, if its event is no message."""
        event, words = self._reader.event(quote.ref), quote.text.removesuffix("…")
        if event.kind not in ("user", "assistant") or not words:
            return []
        if self._reader.is_reworded(quote):
            return [self.fact(heading, "as corrected by the user:", quote.text, quote.ref, value)]

        def covered(_: int, statement: Statement) -> float:
            text = prose.tidy(statement.text, _WHOLE).rstrip(_CLOSERS)
            return value if len(text) > 3 and (text in words or words in text) else 0

        lines = self.message(heading, event, covered, lead)
        return [line for line in lines if line.order[1] < lines[0].order[1] + words.count(" ") + 2]

    def statements(self, event: StoredEvent) -> list[Statement]:
        if event.ref not in self._statements:
            text = (phrasing.own_words(event.text) if event.kind == "user" else "") or event.text
            said = list(islice(statements(text, event.text), _MOST_STATEMENTS))
            if said and not said[-1].depth:
                said[-1] = said[-1]._replace(closes=True)
            self._statements[event.ref] = said
        return self._statements[event.ref]

    def whole(self, heading: Heading, ref: str, text: str, lead: str = "", weight: float = 1) -> list[Line]:
        """A text word for word, as essential lines. Their values say what to keep if there is no room for all."""
        order, lines = self._reader.order(ref), list[Line]()
        title: Line | None = None
        is_criteria, since = False, 0
        for row, is_pasted, after_gap in _rows(text):
            is_title = not is_pasted and bool(_HEADING.match(row))
            is_criteria = bool(CRITERIA.search(row)) or (is_criteria and not (is_title and row.startswith("#")))
            title, since = (None, 0) if is_title else (title, since)
            place = lines[-1].order[1] + 1 + after_gap if lines else 0
            for step, piece in enumerate(_pieces(row)):
                value = 0.1 if is_pasted else 2 if is_criteria else 1.2 if is_title else fading(since, 3, 0.3)
                value *= (1.5 if cues.RULE.search(piece) else 1) * fading(step, 2) * fading(len(lines), 60, 0.5)
                value *= _ESSENTIAL * weight * (1 if lines else 4)
                needs = lines[-1] if step else title
                lines.append(Line(heading, piece, ref, value, (order, place + step), lead, needs, essential=True))
            title, since = lines[-1] if is_title else title, since + 1
        return lines


def _rows(text: str) -> Iterator[tuple[str, bool, bool]]:
    """A text's lines, with whether each is pasted and whether it follows a gap. Of a long paste, only the ends."""
    if len(text) > _LONGEST_WHOLE:
        text = f"{text[: _LONGEST_WHOLE * 3 // 4]}\n…\n{text[-_LONGEST_WHOLE // 4 :]}"
    rows, fenced = [], False
    for row in filter(str.strip, text.splitlines()):
        is_fence = row.lstrip().startswith(("```", "~~~"))
        fenced ^= is_fence
        rows.append((row, fenced or is_fence or (phrasing.is_machine_line(row) and row.lstrip()[0] not in "|<[>")))
    for is_pasted, group in groupby(rows, key=lambda row: row[1]):
        run = [row for row, _ in group]
        is_long = is_pasted and sum(map(len, run)) > _PASTE and len(run) > 2 * _PASTE_ENDS
        for place, row in enumerate(run[:_PASTE_ENDS] + run[-_PASTE_ENDS:] if is_long else run):
            yield row, is_pasted, is_long and place == _PASTE_ENDS


def _pieces(row: str) -> Iterator[str]:
    for sentence in _SENTENCE_END.split(" ".join(row.split())):
        yield from textwrap.wrap(sentence, prose.LONGEST_QUOTE, break_on_hyphens=False)
