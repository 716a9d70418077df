"""How well each of a user's entries matches a query. Only what the asker may see enters the statistics."""

from collections.abc import Collection, Mapping

import numpy as np

from sessionmem.derive.facts import asked
from sessionmem.indexes.memory import FACT, MESSAGES, topics
from sessionmem.indexes.semantic.models import Embedder
from sessionmem.memory.history import Rows, Scores, Seen
from sessionmem.text.words import idf, terms, written

_K1, _B = 0.9, 0.4
_MOST_TERMS = 48
_MEANING = 0.5  # the share of a score that vectors give
_UNRELATED = 0.15  # a cosine that says nothing
_RELATED = 0.3  # the least cosine that makes an entry a match without a shared word
_TYPICAL_BEST = 0.45  # weak cosines are not stretched to fill the scale
_ACTION_WEIGHT = 0.6
_NEIGHBOURS = {-2: 0.3, -1: 0.3, 1: 0.45, 2: 0.25}  # how much of a score passes to the turn at this distance
_LENT = dict.fromkeys((-1, 1, 2), 0.3)  # how much of one word's score does, to a turn that lacks the word
_SESSION = 0.3  # how much of a conversation's best score passes to its other matches
_COVERAGE = 0.3  # what they gain if the conversation has more of the query's words than any other
_QUESTION_WEIGHT = 0.85
_NEARLY_LASTING = 0.05
_DOUBT = 6  # the power of the chance that a query needs any subject
_KEYWORDS = 2
_PLAINLY_CALLED = 0.4


def matches(seen: Seen, query: str, model: Embedder | None) -> Scores:
    """A score for each row. It is 0 for an entry that matches neither by words nor by meaning."""
    scores: Scores = _bm25(seen, query).sum(axis=0)
    if model and query.strip() and seen.visible.any():
        cosines = seen.history.cosines(model.embed([query], query=True)[0])
        known = seen.visible & ~np.isnan(cosines)
        meaning = (cosines - _UNRELATED).clip(0) / (cosines[known].max(initial=_TYPICAL_BEST) - _UNRELATED)
        is_match = known & ((scores > 0) | (cosines >= _RELATED))
        scores = np.where(is_match, (1 - _MEANING) * scores + _MEANING * meaning, scores)
    scores[~seen.history.of_kind(FACT, *MESSAGES)] *= _ACTION_WEIGHT
    return scores


def called_for(seen: Seen, query: str) -> Scores:
    """How likely each of the user's lasting statements is on a subject that the query needs, though it may not name it.

    The less sure it is that the query needs any, the less each counts. A word or two are looked up, and call
    only for what they plainly name.
    """
    wanted, known = topics.chances(asked(query)), seen.history.topics
    rows = np.flatnonzero(seen.visible & (known["own"] >= _NEARLY_LASTING))
    found, scores = known.take(rows), np.zeros(len(known), np.float32)
    scores[rows] = topics.overlap(topics.subjects_of(found), wanted) * found["own"] * wanted.sum() ** _DOUBT
    return scores if len(written(query)) > _KEYWORDS else scores * (scores >= _PLAINLY_CALLED)


def coverage(seen: Seen, query: str) -> float:
    """The largest share of the query's words that one entry has."""
    words = _bm25(seen, query) > 0
    return float(words.sum(axis=0).max(initial=0)) / max(len(words), 1)


def _bm25(seen: Seen, query: str) -> Scores:
    """A row of scores for each term. The best entry's add up to 1."""
    if query in seen.scored:
        return seen.scored[query]
    lengths, total = seen.history.columns["length"], int(seen.visible.sum())
    average = max(lengths[seen.visible].sum() / max(total, 1), 1)
    wanted = list(dict.fromkeys(terms(query)))[-_MOST_TERMS:]
    scores = np.zeros((len(wanted), len(lengths)), np.float32)
    for own, term in zip(scores, wanted, strict=True):
        found = seen.history.postings(term)
        rows, counts = np.unique(found[seen.visible[found]], return_counts=True)
        rarity = idf(len(rows), total - len(rows))
        own[rows] = rarity * counts * (_K1 + 1) / (counts + _K1 * (1 - _B + _B * lengths[rows] / average))
    return seen.scored.setdefault(query, scores / (scores.sum(axis=0).max(initial=0) or 1))


def in_context(seen: Seen, query: str, own: Scores, void: Collection[int]) -> Scores:
    """The passages' scores. An answer seldom repeats its question's words, so each gains from those around it.

    The `void` rows count as no match.
    """
    scores, turns = np.zeros_like(own), seen.turns
    if not len(turns):
        return scores
    counts = ~np.isin(turns, list(void))
    sessions, words = seen.history.columns["session"][turns], _bm25(seen, query).take(turns, axis=1) * counts
    score = own[turns] * counts + (_passed(words, sessions, _LENT) - words).clip(0).sum(axis=0)
    score, best = score + _passed(score, sessions, _NEIGHBOURS), score
    opens = np.diff(sessions, prepend=-1) != 0
    coverage = np.maximum.reduceat(words, np.flatnonzero(opens), axis=1).sum(axis=0)
    shared = _SESSION * np.maximum.reduceat(best, np.flatnonzero(opens)) + _COVERAGE * coverage / (coverage.max() or 1)
    weights = np.where(seen.history.columns["asks"][turns], _QUESTION_WEIGHT, 1)
    scores[turns] = (score > 0) * (score + shared[np.cumsum(opens) - 1]) * weights
    return scores


def _passed(scores: Scores, sessions: Rows, shares: Mapping[int, float]) -> Scores:
    """The most that each turn gets from another of its session."""
    passed = np.zeros_like(scores)
    for distance, share in shares.items():
        earlier, later = slice(None, -abs(distance)), slice(abs(distance), None)
        givers, takers = (earlier, later) if distance > 0 else (later, earlier)
        given = scores[..., givers] * (np.float32(share) * (sessions[givers] == sessions[takers]))
        np.maximum(passed[..., takers], given, out=passed[..., takers])
    return passed


def best_rows(seen: Seen, scores: Scores, limit: int) -> list[int]:
    """The rows that score above 0, best first, and the later of two that score alike."""
    rows = np.flatnonzero(scores > 0)
    if len(rows) > limit:
        rows = rows[scores[rows] >= np.partition(scores[rows], -limit)[-limit]]
    found: list[int] = rows[np.lexsort((-seen.history.ranks[rows], -scores[rows]))[:limit]].tolist()
    return found
