"""Cutting a message into sentences and clauses, making them fit to quote, and saying what they are about."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from sessionmem.text import words

LONGEST_QUOTE = 320
LONGEST_MESSAGE = 12_000
"""How many characters of a message are read for sentences and topics."""


_END = r"[.!?。！？\n](?:(?<![.!?])\s*|(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\.\.\.){}[\"”’)]?\s+)"
_TITLES_AND_TIMES = r"(?<!\b(?:Dr|Mr|Ms|St)\.)(?<!\bMrs\.)(?<!\bProf\.)(?!(?<=\b[ap]\.m\.) [^A-Z])"
_CLAUSE_END = re.compile(r"[,;:]\s+|(?<!\s)\s+[—–-]\s+|[，；、]")
_CONTRAST = re.compile(r";\s|,? (?:but|pero|aber|mais)\b")
_FENCE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", re.M | re.S)
_LINK = re.compile(r"\[([^\]\n]{1,200})\]\((?:[^()\s]|\([^()\s]*\)){1,400}\)")
_MARKER = re.compile(r"^[ \t]*(?:#{1,6} |[-*•+] |\d{1,2}[.)] )+")
_LETTER = re.compile(r"\w")
_CONTRACTION = re.compile(r"\b(?:let['’]?s|dont|cant|wont|doesnt|didnt|isnt|thats|im|ive)\b", re.I)


def breaks(text: str, start: int, end: int, *, titles: bool = True) -> Iterator[tuple[int, int]]:
    """For each end of a sentence or a line in `text[start:end]`: where it is, and where the next sentence begins.

    With `titles`, the full stop of "Dr." or "p.m." ends no sentence.
    """
    return ((match.start() + 1, match.end()) for match in _break(titles).finditer(text, start, end))


@cache
def _break(titles: bool) -> re.Pattern[str]:
    return re.compile(_END.format(_TITLES_AND_TIMES if titles else ""))


def split(text: str, *, titles: bool = True) -> list[str]:
    """The sentences and lines of a text as they are written, without the space around them."""
    parts, start = [], 0
    for end, following in (*breaks(text, 0, len(text), titles=titles), (len(text), 0)):
        parts.append(text[start:end].strip())
        start = following
    return [part for part in parts if part]


def best_cut(text: str, earliest: int, latest: int) -> int:
    """Where to end a piece of a long text: after the last paragraph in that range, or else line, sentence or word."""
    for gap in ("\n\n", "\n"):
        if (found := text.rfind(gap, earliest, latest)) > 0:
            return found + 1
    ends = [end for end, _ in breaks(text, earliest, latest)]
    return ends[-1] if ends else text.rfind(" ", earliest, latest) + 1 or latest


@lru_cache(maxsize=256)
def sentences(message: str) -> tuple[str, ...]:
    """The sentences and list items of a Markdown message, without its code, each as one plain line.

    Users' corrections name a decision by its number in its message, and a constraint by its quoted text. Any change
    to where a message is cut, even reading `titles`, can leave a correction without its subject.
    """
    lines = (tidy(line, LONGEST_MESSAGE) for line in without_code(message).splitlines() if _LETTER.search(line))
    parts = (part for line in lines for part in split(line, titles=False))
    return tuple(part if part[0].isalpha() and len(part) <= LONGEST_QUOTE else tidy(part) for part in parts)


def main_clauses(message: str) -> list[str]:
    """A message's sentences outside its code, as they are written, each cut again at a semicolon or a "but"."""
    return [part for sentence in split(_FENCE.sub("", message)) for part in _CONTRAST.split(sentence)]


def clauses(sentence: str) -> list[str]:
    """The parts of a sentence between its commas, colons, semicolons and dashes."""
    return [part for part in _CLAUSE_END.split(sentence) if part.strip()]


def without_code(message: str, limit: int = LONGEST_MESSAGE) -> str:
    """The beginning of a message, without its fenced blocks."""
    text = message[:limit]
    return _FENCE.sub("", text) if "```" in text or "~~~" in text else text


def tidy(text: str, limit: int = LONGEST_QUOTE) -> str:
    """Markdown as one plain line of at most `limit` characters, cut between words."""
    text = text[: limit * 8]
    if marker := _MARKER.match(text):
        text = text[marker.end() :]
    if "](" in text:
        text = _LINK.sub(r"\1", text)
    text = " ".join(text.replace("**", "").split())
    if len(text) <= limit:
        return text
    return (text[:limit].rpartition(" ")[0] or text[: limit - 1]) + "…"


def length(text: str) -> int:
    """A text's length in words, counting two characters as one where the script has no spaces."""
    return len(re.findall(r"[\u3040-\u9fff]{1,2}|[^\W\u3040-\u9fff]+", text))


@lru_cache(maxsize=2048)
def topic(text: str) -> frozenset[str]:
    """The stems of the words that say what a text is about."""
    return frozenset().union(*map(_terms, set(text[:LONGEST_MESSAGE].split())))


def terms(text: str) -> tuple[str, ...]:
    """The same stems in order, with repeats."""
    return tuple(term for token in text[:LONGEST_MESSAGE].split() for term in _terms(token))


@lru_cache(maxsize=32768)
def _terms(token: str) -> tuple[str, ...]:
    return tuple(words.terms(_CONTRACTION.sub(" ", token)))
