"""The lines and names that the agent's steps rest on, and shortening a result without losing them."""

import re
from collections.abc import Iterator, Set

from sessionmem.model import StoredEvent
from sessionmem.text import patches

_PLACE = re.compile(r"\s*+(?:[^\s:]{1,300}?[:-])?\d{1,7}[→\t:|-]")  # what `cat -n` or `grep -n` puts before a line
_WORD = re.compile(r"[A-Za-z0-9_]{8,}")
_JOINED = re.compile(r"[a-z][A-Z]|[A-Za-z]_[A-Za-z]")
_TELLING = 8  # characters. A shorter line, such as `}`, is found anywhere
_AROUND = 5  # lines


def _bare(line: str) -> str:
    place = _PLACE.match(line := line.lstrip("+-"))
    return line[place.end() if place else 0 :].lstrip("+- \t").rstrip()


def shown(event: StoredEvent) -> dict[str, str]:
    """An event's lines, without numbers, signs and indentation, and the names in them. Each has its first line."""
    lines = {line: line for line in map(_bare, event.text.split("\n"))}
    return {name: line for line in reversed(lines) for name in _names(line)} | lines


def _names(text: str) -> set[str]:
    return {word for word in _WORD.findall(text) if _JOINED.search(word)}


def anchors(event: StoredEvent) -> Iterator[frozenset[str]]:
    """For each hunk of an edit, the lines that its writer must have seen: those that it removes, else its context."""
    for file in patches.parse(event.call) if event.kind == "edit" else ():
        for hunk in re.split(r"(?m)^@@.*", file.body) if file.action == "update" else ():
            removed, kept = ([_bare(line[1:]) for line in hunk.split("\n") if line[:1] == sign] for sign in "- ")
            telling = (frozenset(line for line in found if len(line) >= _TELLING) for found in (removed, kept))
            if found := next(filter(None, telling), None):
                yield found


def used(event: StoredEvent) -> set[str]:
    """The names from the code that the agent's message speaks of, or that its patch writes."""
    if event.kind == "edit":
        return _names("\n".join(line for file in patches.parse(event.call) for line in file.lines("+")))
    return _names(event.text) if event.kind == "assistant" else set()


def shortened(text: str, size: int, needed: Set[str]) -> str:
    """About `size` characters from the two ends of a text, and the `needed` lines with those around them."""
    if len(text) <= size:
        return text
    kept, half = bytearray(len(text)), size // 2
    spans = [(0, half), (len(text) - half, len(text))]
    found = list(re.finditer(r"[^\n]*\n?", text)) if needed else []
    for number in (number for number, line in enumerate(found) if _bare(line[0]) in needed):
        spans.append((found[max(number - _AROUND, 0)].start(), found[min(number + _AROUND, len(found) - 1)].end()))
    for start, stop in spans:
        kept[start:stop] = b"\1" * (stop - start)
    parts = ((run[0][0], run.start(), run.end()) for run in re.finditer(rb"\x00+|\x01+", kept))
    return "\n".join(
        text[start:stop].strip("\n") if is_kept else f"[… {stop - start:,} characters left out …]"
        for is_kept, start, stop in parts
    )
