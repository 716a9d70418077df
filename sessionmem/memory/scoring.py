"""How well each of a user's entries matches a query. Only what the asker may see enters the statistics."""

import numpy as np

from sessionmem.indexes.memory import FACT, MESSAGES
from sessionmem.indexes.semantic.models import Embedder
from sessionmem.memory.history import Scores, Seen
from sessionmem.text.words import idf, terms

_K1, _B = 0.9, 0.4
_MOST_TERMS = 48
_MEANING = 0.4  # the share of a score that vectors give
_UNRELATED = 0.15  # a cosine that says nothing
_RELATED = 0.3  # the least cosine that makes an entry a match without a shared word
_TYPICAL_BEST = 0.45  # weak cosines are not stretched to fill the scale
_NEIGHBOURS = {-2: 0.15, -1: 0.3, 1: 0.45, 2: 0.25}  # how much of a score passes to the turn at this distance
_SESSION = 0.3  # how much of a conversation's best score passes to its other matches
_ACTION_WEIGHT = 0.6


def matches(seen: Seen, query: str, model: Embedder | None) -> Scores:
    """A score for each row. It is 0 for an entry that matches neither by words nor by meaning."""
    scores = _bm25(seen, query)
    scores /= scores.max(initial=0) or 1
    if model and query.strip() and seen.visible.any():
        cosines = seen.history.cosines(model.embed([query], query=True)[0])
        known = seen.visible & ~np.isnan(cosines)
        meaning = (cosines - _UNRELATED).clip(0) / (cosines[known].max(initial=_TYPICAL_BEST) - _UNRELATED)
        is_match = known & ((scores > 0) | (cosines >= _RELATED))
        scores = np.where(is_match, (1 - _MEANING) * scores + _MEANING * meaning, scores)
    return np.where(seen.history.of_kind(FACT, *MESSAGES), scores, scores * _ACTION_WEIGHT)


def _bm25(seen: Seen, query: str) -> Scores:
    lengths, total = seen.history.columns["length"], int(seen.visible.sum())
    average = max(lengths[seen.visible].sum() / max(total, 1), 1)
    scores = np.zeros(len(lengths), np.float32)
    for term in list(dict.fromkeys(terms(query)))[-_MOST_TERMS:]:
        found = seen.history.postings(term)
        rows, counts = np.unique(found[seen.visible[found]], return_counts=True)
        rarity = idf(len(rows), total - len(rows))
        scores[rows] += rarity * counts * (_K1 + 1) / (counts + _K1 * (1 - _B + _B * lengths[rows] / average))
    return scores


def in_context(seen: Seen, own: Scores) -> Scores:
    """The passages' scores. An answer seldom repeats its question's words, so each gains from those around it."""
    turns = seen.turns
    sessions, score = seen.history.columns["session"][turns], own[turns]
    borrowed = np.zeros_like(score)
    for distance, share in _NEIGHBOURS.items():
        givers = np.arange(max(-distance, 0), len(turns) - max(distance, 0))
        given = share * score[givers] * (sessions[givers] == sessions[givers + distance])
        borrowed[givers + distance] = np.maximum(borrowed[givers + distance], given)
    best = np.zeros(sessions.max(initial=0) + 1, np.float32)
    np.maximum.at(best, sessions, score)
    scores = np.zeros_like(own)
    scores[turns] = np.where(score + borrowed > 0, score + borrowed + _SESSION * best[sessions], 0)
    return scores


def best_rows(seen: Seen, scores: Scores, limit: int) -> list[int]:
    """The rows that score above 0, best first, and the later of two that score alike."""
    least = np.partition(scores, -limit)[-limit] if len(scores) > limit else 0
    rows = np.flatnonzero((scores > 0) & (scores >= least))
    found: list[int] = rows[np.lexsort((-seen.history.ranks[rows], -scores[rows]))[:limit]].tolist()
    return found
