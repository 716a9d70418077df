"""A ranking's hits: which of them are originals, and which are so alike that one stands for the others."""

import re
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from sessionmem.model import StoredEvent
from sessionmem.text.passages import excerpt

CALL_KINDS = ("command", "edit", "tool")

Route = Literal["literal", "regex", "lexical", "semantic", "hybrid"]
"""The mode that ran. `auto` becomes one of these."""

_LOOKUP_COMMAND = re.compile(
    r"(?:(?:cd [^;&|]+|pwd *)(?:&&|;)\s*)?"
    r"(?:rg|grep|egrep|ag|awk|cat(?! *(?:>|<<))|sed -n|nl|head|tail|less|ls|find|fd|tree|wc"
    r"|git (?:-C \S+ )?(?:grep|diff|show|log|blame|status)"
    r"|Get-Content|Select-String|Get-ChildItem|findstr)\b"
)
_LOOKUP_TOOLS = ("read", "grep", "glob", "ls")

_ALIKE = 0.9
_LOOKED_AHEAD = 20  # hits that are read past the last one kept, in case its original is among them
_WORD = re.compile(r"\w+")  # An identifier is one word here, where `text.words` would take it apart.
_VARYING = re.compile(r"\b(?:0x)?[0-9a-f]{7,}\b|\d+")


class Ranked(Struct, frozen=True, kw_only=True):
    """An event and how well it matches. Unlike `coverage` and `similarity`, scores compare only within one ranking."""

    event: StoredEvent
    score: float
    parts: dict[str, float] = {}  # what the score is the sum of
    span: tuple[int, int] = (0, 0)  # where in the text it matches best
    words: tuple[str, ...] = ()  # those of the query that it holds
    coverage: float = 1.0  # their share of the query, weighted by rarity
    similarity: float | None = None  # the cosine of its closest piece, if it has a vector
    verbatim: bool = False  # whether it holds the whole query as typed
    folded: int = 0  # how many near-duplicates it stands for

    @property
    def passage(self) -> str:
        return excerpt(self.event.text, *self.span)


class Rarity(Struct, frozen=True):
    """One word of a query: how many events have it, and the weight that follows from that."""

    word: str
    events: int
    weight: float


class Ranking(Struct, frozen=True):
    hits: list[Ranked]
    route: Route
    warnings: tuple[str, ...] = ()
    rarities: tuple[Rarity, ...] = ()


def is_lookup(event: StoredEvent) -> bool:
    """Whether the call only searched or read what was there already."""
    if event.kind == "tool":
        return (event.name or "").lower() in _LOOKUP_TOOLS
    return event.kind == "command" and _LOOKUP_COMMAND.match(event.text) is not None


def why_not_original(event: StoredEvent) -> str | None:
    """Why the event ranks below an original, or None if it is one. `--explain` shows the reason."""
    if event.echo:
        return "sessionmem's own output"
    if event.inherited:
        return "inherited copy"
    if event.undone:
        return "undone"
    return {"context": "injected context", "compaction": "compaction summary"}.get(event.kind)


def original_first(event: StoredEvent) -> tuple[bool, str, str]:
    """A sort key that puts the original before its copies, in the same way in every build of the store."""
    return why_not_original(event) is not None, event.time or "~", event.ref


def fold_duplicates(hits: Iterable[Ranked], limit: int) -> list[Ranked]:
    """The first `limit` hits that differ. Of equal texts, the original is shown at the rank of the best."""
    groups: list[tuple[frozenset[str], list[Ranked]]] = []
    by_text: dict[int, list[Ranked]] = {}
    beyond = 0
    for hit in hits:
        group = by_text.get(hit.event.digest)
        if group is None:
            words = _shown_words(hit)
            group = next((members for other, members in groups if _alike(hit, words, members[0], other)), None)
            if group is None and len(groups) < limit:
                groups.append((words, group := []))
        if group is not None:
            by_text[hit.event.digest] = group
            group.append(hit)
        if len(groups) == limit and (beyond := beyond + 1) > _LOOKED_AHEAD:
            break
    return [_representative(members) for _, members in groups]


def _representative(members: list[Ranked]) -> Ranked:
    best = members[0]
    original = min((hit.event for hit in members if hit.event.digest == best.event.digest), key=original_first)
    return replace(best, event=original, folded=len(members) - 1)


def _shown_words(hit: Ranked) -> frozenset[str]:
    """The words that a reader would be shown. Times, counts and ids in a tool's output differ with each run."""
    event, shown = hit.event, hit.passage.lower()
    if event.kind in CALL_KINDS:
        shown = f"{event.text[: min(event.call_length, 200)].lower()} {_VARYING.sub('', shown)}"
    return frozenset(_WORD.findall(shown))


def _alike(hit: Ranked, words: frozenset[str], other: Ranked, other_words: frozenset[str]) -> bool:
    if (hit.event.kind, hit.event.ok, hit.words) != (other.event.kind, other.event.ok, other.words):
        return False
    if hit.event.kind not in CALL_KINDS and len(hit.event.text) <= len(hit.passage):
        return words == other_words  # In a short message, "do not" may be all that differs.
    return len(words & other_words) >= _ALIKE * len(words | other_words)
