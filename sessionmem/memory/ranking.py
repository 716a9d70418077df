"""Scoring one user's entries for a query. Only what the asker may see enters the statistics."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from sessionmem.indexes.memory import FACT, Entry, MemoryIndex
from sessionmem.model import Scope
from sessionmem.text.words import terms

_K1, _B = 0.9, 0.4
_MOST_TERMS = 48
_MEANING = 0.4  # the share of a score that vectors give
_UNRELATED = 0.15  # a cosine that says nothing
_RELATED = 0.3  # the least cosine that makes an entry a match without a shared word
_TYPICAL_BEST = 0.45  # weak cosines are not stretched to fill the scale
_NEIGHBOURS = {-2: 0.15, -1: 0.3, 1: 0.45, 2: 0.25}  # how much of a score passes to the turn at this distance
_SESSION = 0.3  # how much of a conversation's best score passes to its other matches
_WEIGHTS = {FACT: 1.0, "user": 1.0, "assistant": 1.0}
_ACTION_WEIGHT = 0.6


def matches(
    index: MemoryIndex, scope: Scope, entries: Sequence[Entry], query: str, cosines: Mapping[int, float]
) -> dict[int, float]:
    """A score for each entry that matches the query by its words or its meaning."""
    lexical = _bm25(index, scope, entries, query)
    if not lexical and max(cosines.values(), default=0) < _RELATED:
        return {}
    best_lexical = max(lexical.values(), default=1.0)
    spread = max(_TYPICAL_BEST, *cosines.values(), 0) - _UNRELATED
    own = {}
    for entry in entries:
        words, cosine = lexical.get(entry.id, 0.0) / best_lexical, cosines.get(entry.id)
        if cosine is None:
            score = words
        elif words or cosine >= _RELATED:
            score = (1 - _MEANING) * words + _MEANING * max(cosine - _UNRELATED, 0) / spread
        else:
            continue
        if score:
            own[entry.id] = score * _WEIGHTS.get(entry.kind, _ACTION_WEIGHT)
    return own


def _bm25(index: MemoryIndex, scope: Scope, entries: Sequence[Entry], query: str) -> dict[int, float]:
    lengths = {entry.id: entry.length for entry in entries}
    average = max(sum(lengths.values()) / max(len(lengths), 1), 1)
    scores: defaultdict[int, float] = defaultdict(float)
    for term in list(dict.fromkeys(terms(query)))[-_MOST_TERMS:]:
        found = [(entry, count) for entry, count in index.postings(scope, term) if entry in lengths]
        rarity = math.log(1 + (len(lengths) - len(found) + 0.5) / (len(found) + 0.5))
        for entry, count in found:
            scores[entry] += rarity * count * (_K1 + 1) / (count + _K1 * (1 - _B + _B * lengths[entry] / average))
    return scores


def in_context(passages: Sequence[Entry], own: Mapping[int, float]) -> dict[int, float]:
    """An answer seldom repeats its question's words, so a passage gains from those around it."""
    borrowed: defaultdict[int, float] = defaultdict(float)
    best: defaultdict[str, float] = defaultdict(float)
    for place, passage in enumerate(passages):
        if score := own.get(passage.id):
            best[passage.session] = max(best[passage.session], score)
            for distance, share in _NEIGHBOURS.items():
                if 0 <= place + distance < len(passages) and passages[place + distance].session == passage.session:
                    neighbour = passages[place + distance].id
                    borrowed[neighbour] = max(borrowed[neighbour], share * score)
    return {
        passage.id: own.get(passage.id, 0.0) + borrowed[passage.id] + _SESSION * best[passage.session]
        for passage in passages
        if passage.id in own or passage.id in borrowed
    }
