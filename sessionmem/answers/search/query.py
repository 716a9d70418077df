"""Parsing a query: whether it is exact text or a question, and which time and sort of event it asks for."""

import re
from datetime import datetime
from typing import Literal

from msgspec import Struct

from sessionmem.text.passages import Term, query_terms
from sessionmem.text.periods import Period, find_period

Shape = Literal["quoted", "token", "pasted", "question", "words"]
"""`token`: a hash, path or identifier. `pasted`: an error or code. `words`: keywords, or anything else."""

CHARACTERS_READ = 2000  # of a long paste, to tell its shape and to look for it verbatim
_QUOTED = re.compile(r"\"([^\"]+)\"|“([^“”]+)”|`([^`]+)`|^'(.+)'$")
_QUESTION = re.compile(
    r"^\W*(?:wh(?:at|ere|en|y|o|ose|ich)|how|(?:did|do|does|is|are|was|were|has|have|can|could|should)(?:n't)?)\s"
    r"|^¿|\w[)'\"`]?\s*[?？]$",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"[\w)][/\\_.:(]+\w|^[-/.~$]+\w|[a-z][A-Z]|\d")
_PASTED = re.compile(
    r"\n|\w(?:Error|Exception)\b|\b(?i:error|fatal|panic|warning|failed|traceback)\b[^ ]{0,200}:|\b(?:FAIL|ERR)"
    r"|\w:\d+|: .*: |[{};]|[=!]=|=>|::|\w\(.{0,400}\)"
)
_EARLIEST = re.compile(r"\b(?:first time|(?:we|i|you|it) first|originally|earliest|initially)\b", re.IGNORECASE)
_LATEST = re.compile(r"\b(?:last time|(?:we|i|you|it) last|latest|most recent(?:ly)?|recently|lately)\b", re.IGNORECASE)
_BEFORE = re.compile(r"\b(?:before|until|prior to|by) (?:the )?$", re.IGNORECASE)
_AFTER = re.compile(r"\b(?:after|since) (?:the )?$", re.IGNORECASE)
_ASKS = {
    "my words": r"\bI (?:\w+ )?(?:ask|say|said|tell|told|want|mention|request|complain|suggest|paste|report|insist)",
    "me": r"\b(?:I|my|me)\b",
    "action": r"^\W*(?:where|when) (?:did (?:we|you|it|the agent)|was|were)\b"
    r"|\b(?:which|what) (?:\w+ )?(?:command|patch|edit|commit)\b",
    "why": r"\b(?:why|how come|caus\w+|reason|what (?:made|kept|broke|went wrong|was wrong))\b",
    "when": r"^\W*(?:when|how long)\b",
}


class Query(Struct, frozen=True, kw_only=True):
    text: str  # as typed, without enclosing quotes
    topic: str  # without its time words
    shape: Shape
    terms: tuple[Term, ...]
    phrases: tuple[str, ...] = ()  # quoted inside a longer query
    period: Period | None = None
    side: Literal["before", "during", "after"] = "during"
    order: Literal["earliest", "latest"] | None = None
    asks: frozenset[str] = frozenset()  # keys of `_ASKS`

    @property
    def is_exact(self) -> bool:
        return self.shape in ("quoted", "token", "pasted")


def parse_query(text: str, now: datetime) -> Query:
    text = text.strip()
    if quoted := _QUOTED.fullmatch(text):
        text = quoted[quoted.lastindex or 0]
    shape = "quoted" if quoted else _shape(text[:CHARACTERS_READ])
    if shape not in ("question", "words"):
        return Query(text=text, topic=text, shape=shape, terms=query_terms(text))
    mention = find_period(text, now)
    lead, topic = "", text
    if mention and query_terms(rest := f"{text[: mention.start]} {text[mention.end :]}"):
        lead, topic = text[: mention.start], rest
    return Query(
        text=text,
        topic=topic,
        shape=shape,
        terms=query_terms(topic),
        phrases=tuple(match[match.lastindex or 0] for match in _QUOTED.finditer(text)),
        period=mention.period if mention else None,
        side="before" if _BEFORE.search(lead) else "after" if _AFTER.search(lead) else "during",
        order="earliest" if _EARLIEST.search(text) else "latest" if _LATEST.search(text) else None,
        asks=frozenset(name for name, pattern in _ASKS.items() if re.search(pattern, text, re.IGNORECASE)),
    )


def _shape(text: str) -> Shape:
    if len(text.split()) == 1 and text.isascii() and _TOKEN.search(text):
        return "token"
    if "\n" not in text and _QUESTION.search(text):
        return "question"
    return "pasted" if _PASTED.search(text) else "words"
