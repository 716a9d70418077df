"""Folding repeats into one hit, and bringing them back."""

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from sessionmem.answers.search import candidates
from sessionmem.answers.search.ranked import Ranked
from sessionmem.answers.search.reading import WORK
from sessionmem.answers.search.standing import seniority
from sessionmem.store import Store
from sessionmem.store.event_filter import EventFilter

_ALIKE = 0.9
_LOOKED_AHEAD = 20  # hits past the last one kept, for its original
_WORD = re.compile(r"\w+")
_VARYING = re.compile(r"\b(?:0x)?[0-9a-f]{7,}\b|\d+")


def folded(hits: Iterable[Ranked], limit: int) -> list[Ranked]:
    """The first hits that differ. The original of equal texts stands for them, at the place of the best."""
    groups: list[tuple[frozenset[str], list[Ranked]]] = []
    by_text: dict[int, list[Ranked]] = {}
    beyond = 0
    for hit in hits:
        group = by_text.get(hit.event.digest)
        if group is None:
            sketch = _sketch(hit)
            group = next((members for other, members in groups if _alike(hit, sketch, members[0], other)), None)
            if group is None and len(groups) < limit:
                groups.append((sketch, group := []))
        if group is not None:
            by_text[hit.event.digest] = group
            group.append(hit)
        if len(groups) == limit and (beyond := beyond + 1) > _LOOKED_AHEAD:
            break
    return [_representative(members) for _, members in groups]


def unfolded(store: Store, event_filter: EventFilter, hits: Sequence[Ranked], limit: int) -> Iterator[Ranked]:
    """Each hit, followed by the other events that have its text."""
    for hit in hits:
        events = candidates.load(
            store, event_filter, candidates.same_text(store, event_filter, hit.event.digest, limit)
        )
        yield from (replace(hit, event=event) for event in sorted(events, key=seniority))


def _representative(members: list[Ranked]) -> Ranked:
    best = members[0]
    original = min((hit.event for hit in members if hit.event.digest == best.event.digest), key=seniority)
    return replace(best, event=original, folded=len(members) - 1)


def _sketch(hit: Ranked) -> frozenset[str]:
    """The words that a reader would be shown. Times, counts and ids in a tool's output differ with each run."""
    event, shown = hit.event, hit.passage.lower()
    if event.kind in WORK:
        shown = f"{event.text[: min(event.call_length, 200)].lower()} {_VARYING.sub('', shown)}"
    return frozenset(_WORD.findall(shown))


def _alike(hit: Ranked, sketch: frozenset[str], other: Ranked, other_sketch: frozenset[str]) -> bool:
    if (hit.event.kind, hit.event.ok, hit.words) != (other.event.kind, other.event.ok, other.words):
        return False
    if hit.event.kind not in WORK and len(hit.event.text) <= len(hit.passage):  # "Do not" may be all that differs.
        return sketch == other_sketch
    return len(sketch & other_sketch) >= _ALIKE * len(sketch | other_sketch)
