"""The lines and names that the agent's steps rest on, and shortening a result without losing them."""

import re
from collections.abc import Iterator, Set
from ntpath import basename

from sessionmem.model import StoredEvent
from sessionmem.text import patches

_PLACE = re.compile(r"\s*+(?:[^\s:]{1,300}?[:-])?\d{1,7}[→\t:|-]")  # what `cat -n` or `grep -n` puts before a line
_WORD = re.compile(r"[A-Za-z0-9_]+")
_FILE = re.compile(r"(?<![\w.-])[\w.-]*\w\.[a-z]\w{0,9}(?![\w(])", re.ASCII)
_RARE = re.compile(r"[a-z][A-Z]|[A-Za-z]_[A-Za-z]|[A-Za-z]\d|\d[A-Za-z]+\d")  # joined words, and ids
_PATH = re.compile(r"(?<![\w./*-])[\w.-]*(?:/+[\w.-]+)+\.[a-z]\w*", re.ASCII)
_ID = re.compile(r"\b(?=[a-z]*\d[a-z]*\d)[a-z\d]{7,}\b")  # a hash, or the number of a run
_SYNTAX = re.compile(r'"\w+":|\\[a-z]')  # the names of a tool's arguments, and escapes
_MEMBER = re.compile(r"(?:(?<=\w\.)(?=\w+\()|(?<=, )(?=\w+(?:: |=)\w))[a-z]{6,}\b")  # a method, or a named argument
_NUMBER = re.compile(r"\d{2,}")
_SHORTEST = 6  # characters of a rare word
_TELLING = 8  # characters. A shorter line, such as `}`, is found anywhere
_AROUND = 5  # lines
_LEAST_CUT = 80  # characters


def _bare(line: str) -> str:
    place = _PLACE.match(line := line.lstrip("+-"))
    return line[place.end() if place else 0 :].lstrip("+- \t").rstrip()


def shown(text: str) -> dict[str, str]:
    """A text's lines, without numbers, signs and indentation, and the words in them. Each has its first line."""
    lines = {_bare(line): line for line in reversed(text.split("\n"))}
    kinds = (_WORD, _FILE, _NUMBER)
    found = {word: bare for bare, line in lines.items() for kind in kinds for word in kind.findall(line)}
    return found | {line: line for line in lines}


def anchors(event: StoredEvent) -> Iterator[frozenset[str]]:
    """For each hunk of an edit, the lines that say where it goes: those that it removes, and its context."""
    for file in patches.parse(event.call) if event.kind == "edit" else ():
        for hunk in re.split(r"(?m)^@@.*", file.body) if file.action == "update" else ():
            if hunk.strip():
                lines = (_bare(line[1:]) for line in hunk.split("\n") if line[:1] in ("-", " "))
                yield frozenset(line for line in lines if len(line) >= _TELLING)


def used(event: StoredEvent) -> tuple[set[str], set[str]]:
    """The words of a step that the agent must have been shown, and the rare ones that it may also have made up.

    A patch may bring in a name, and a search may guess one. An answer may do neither.
    """
    text = event.call
    if event.kind == "assistant":
        return {*_FILE.findall(text), *_NUMBER.findall(text), *_rare(text)}, set()
    if event.kind == "edit":
        files = patches.parse(text)
        written = "\n".join(line for file in files for line in file.lines("+"))
        names = (basename(file.path) for file in files if file.action != "add")
        certain = {part for name in names for part in _FILE.findall(name) or _WORD.findall(name)}
        return certain, {*_rare(written), *_MEMBER.findall(written)}
    text = _SYNTAX.sub(" ", text.removeprefix(event.name or "") if event.kind == "tool" else text)
    paths = " ".join(_PATH.findall(text))
    return {*_FILE.findall(paths), *_WORD.findall(paths), *_ID.findall(text)}, {*_FILE.findall(text), *_rare(text)}


def _rare(text: str) -> set[str]:
    return {word for word in _WORD.findall(text) if len(word) >= _SHORTEST and _RARE.search(word)}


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
        text[start:stop].strip("\n")
        if is_kept or stop - start < _LEAST_CUT
        else f"[… {stop - start:,} characters left out …]"
        for is_kept, start, stop in parts
    )
