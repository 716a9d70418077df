"""Folding near-duplicates into one hit, or listing every copy of a hit's text."""

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from sessionmem.answers.search.candidates import CALL_KINDS, load_same_text
from sessionmem.answers.search.originality import original_first
from sessionmem.answers.search.ranked import Ranked
from sessionmem.store import Store
from sessionmem.store.event_filter import EventFilter

_ALIKE = 0.9
_LOOKED_AHEAD = 20  # hits that are read past the last one kept, in case its original is among them
_WORD = re.compile(r"\w+")  # An identifier is one word here, where `text.words` would take it apart.
_VARYING = re.compile(r"\b(?:0x)?[0-9a-f]{7,}\b|\d+")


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


def with_copies(store: Store, event_filter: EventFilter, hits: Sequence[Ranked], limit: int) -> Iterator[Ranked]:
    """Each hit, followed by the other events that have its text."""
    for hit in hits:
        yield from (replace(hit, event=event) for event in load_same_text(store, event_filter, hit.event.digest, limit))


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
