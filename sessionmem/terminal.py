"""Text for a terminal: wrapped, styled only on a screen, and free of control codes."""

import itertools
import os
import re
import shutil
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from typing import TextIO

Span = str | tuple[str, str]
"""Text, or text and a style."""

_STYLES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36", "match": "1;33"}
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LONG_ID = re.compile(r"(?:agent-)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|agent-[0-9a-f]{16,}|ses_\w{26}")
_WIDEST = 120
NARROWEST = 12  # A column is never clipped below this, so that a ref stays whole.


def harmless(text: str) -> str:
    """The text without escape sequences, control characters and direction overrides."""
    return _CONTROLS.sub("", _ESCAPES.sub("", text))


def cells(text: str) -> int:
    """How many columns the text takes."""
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _rows(text: str, width: int) -> Iterator[str]:
    """The text's lines, each broken into rows of at most `width` columns. rich takes too long to import for this."""
    for line in text.split("\n"):
        if cells(line) <= width:
            yield line
            continue
        # textwrap counts characters, so each wide one is doubled while the breaks are found.
        widened = line if line.isascii() else "".join(c + "\0" * (cells(c) - 1) for c in line)
        rows = textwrap.wrap(widened, width - ("\0" in widened), break_on_hyphens=False)
        yield from filter(None, (row.replace("\0", "") for row in rows))


def clip(text: str, width: int) -> str:
    """The text on one line of at most `width` columns."""
    text = " ".join(harmless(text[: width * 20]).split())
    if cells(text) <= width:
        return text
    text = text[: max(width - 1, 0)]
    while text and cells(text) >= width:
        text = text[:-1]
    return text.rstrip() + "…"


def when(time: str | None) -> str:
    """An instant to the minute, in UTC."""
    return time[:16].replace("T", " ") if time else "no time"


def age(time: str | None) -> str:
    """How long ago an instant was, in one unit."""
    if not time:
        return "no date"
    days = (datetime.now(UTC) - datetime.fromisoformat(time)).days
    size, unit = next(
        pair for pair in ((365, "year"), (30, "month"), (7, "week"), (1, "day")) if max(days, 2) >= 2 * pair[0]
    )
    return count(days // size, unit) if days > 0 else "today"


def short_id(session: str) -> str:
    """The end of a long id, which every command accepts for it. The start of a time-ordered one tells little apart."""
    return session[-8:] if _LONG_ID.fullmatch(session) else session


def folder_name(path: str) -> str:
    """The last name in a path or project, on whichever system it was written."""
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2]


def short_names(paths: Collection[str]) -> dict[str, str]:
    """For each path or project, as much of its end as tells it from the others."""
    parts = {path: path.replace("\\", "/").strip("/").split("/") for path in paths}
    ends = {path: ["/".join(own[start:]) for start in reversed(range(len(own)))] for path, own in parts.items()}
    uses = Counter(end.lower() for own in ends.values() for end in own)
    return {path: next((end for end in own if end and uses[end.lower()] == 1), path) for path, own in ends.items()}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Printer:
    """Writes spans to a stream."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        screen = stream.isatty() and os.environ.get("TERM") != "dumb" and not os.environ.get("NO_COLOR")
        self._styled = screen and (os.name != "nt" or "WT_SESSION" in os.environ)
        self.width = max(40, min(shutil.get_terminal_size().columns, _WIDEST))

    def line(self, *spans: Span) -> None:
        """One line, however long."""
        text = "".join(self._paint(span) for span in spans).rstrip(" ") + "\n"
        encoding = self._stream.encoding or "utf-8"
        self._stream.write(text.encode(encoding, "replace").decode(encoding))

    def wrap(self, *spans: Span, indent: int = 0, lead: Span = "", style: str = "") -> None:
        """Spans wrapped to the width, keeping their line breaks. `lead` stands in the first line's indent."""
        taken = cells(lead if isinstance(lead, str) else lead[0])
        indent = max(indent, taken)
        styled = ((span, style) if isinstance(span, str) else span for span in spans)
        parts = [(harmless(words).expandtabs(4), own) for words, own in styled]
        offsets = [0, *itertools.accumulate(len(words) for words, _ in parts)]
        text, margin, end = "".join(words for words, _ in parts), [lead, " " * (indent - taken)], 0
        for row in _rows(text, max(self.width - indent, 10)):
            start = text.index(row, end)
            end = start + len(row)
            places = zip(parts, itertools.pairwise(offsets), strict=True)
            self.line(*margin, *((text[max(start, a) : min(end, b)], own) for (_, own), (a, b) in places))
            margin = [" " * indent]

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        """Aligned columns. The widest are clipped until a row fits the width, but to no less than `NARROWEST`."""
        from rich.console import Console
        from rich.table import Table
        from rich.text import Text

        columns = [[clip(cell, self.width) for cell in column] for column in zip(header, *rows, strict=True)]
        least = sum(min(max(map(cells, column)), NARROWEST) + 2 for column in columns)
        table = Table(box=None, padding=(0, 2, 0, 0), show_header=False)
        # One tall row is drawn several times faster than many rows. `Text` is never read as markup.
        table.add_row(*(Text("\n".join(column), no_wrap=True, overflow="ellipsis") for column in columns))
        # rich only lays the table out. `line` writes it, so that nothing gets past `harmless`.
        console = Console(file=self._stream, width=max(self.width + 2, least))
        for number, row in enumerate(console.render_lines(table, pad=False)):
            self.line(("".join(segment.text for segment in row).rstrip(), "" if number else "bold"))

    def _paint(self, span: Span) -> str:
        text, style = (span, "") if isinstance(span, str) else span
        text = harmless(text)
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if style in _STYLES and self._styled and text.strip() else text
