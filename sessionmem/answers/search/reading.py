"""Reading a candidate: how well its own text matches the query, by words and by meaning."""

import re
from collections import Counter
from collections.abc import Container
from itertools import pairwise

from msgspec import Struct

from sessionmem.answers.search.candidates import Words
from sessionmem.answers.search.query import Query
from sessionmem.model import StoredEvent
from sessionmem.text.passages import PASSAGE_LENGTH, densest, places
from sessionmem.text.words import fold

WORK = ("command", "edit", "tool")
_SATURATION, _LENGTH_NORMALISATION = 0.9, 0.5  # BM25's k1 and b
_USUAL_MESSAGE, _USUAL_WORK = 400, 1500  # characters; fixed, so that a score never depends on what else is indexed
_ADJACENT = 12  # characters between two words that still read as a phrase


class Reading(Struct):
    """Shares run from 0 to 1, and weigh each of the query's words by its rarity."""

    event: StoredEvent
    terms: frozenset[int] = frozenset()
    bm25: float = 0.0
    coverage: float = 0.0  # the share of the query anywhere in the text
    together: float = 0.0  # the share within one passage
    in_call: float = 0.0
    related: float = 0.0  # as `bm25`, for the words that it has only a synonym of
    pairs: float = 0.0  # the share of the query's adjacent words that are adjacent here too
    verbatim: float = 0.0  # 1 for the whole query, else the share of its quoted phrases
    span: tuple[int, int] = (0, 0)  # the best passage
    similarity: float | None = None  # the cosine of the closest piece
    contrast: float | None = None  # its `Closeness.contrast`
    opening_contrast: float | None = None  # that of the first piece, which mostly says what a message is about


class TextReader:
    def __init__(self, query: Query, words: Words) -> None:
        self._query, self._synonyms, self._total = query, words.synonyms, sum(words.weights) or 1
        self.shares = [weight / self._total for weight in words.weights]
        self._whole = loosely(query.text)
        self._phrases = [loosely(phrase) for phrase in query.phrases]

    def read(self, event: StoredEvent) -> Reading:
        text, shares = event.text, self.shares
        folded = fold(text)
        found = places(text, self._query.terms, folded)
        counts = Counter(number for _, _, number in found)
        length = len(text) / (_USUAL_WORK if event.kind in WORK else _USUAL_MESSAGE)
        damping = _SATURATION * (1 - _LENGTH_NORMALISATION + _LENGTH_NORMALISATION * length)
        related = 0.0 if event.kind in WORK else self._related(text, folded, counts) / (1 + damping)
        if not found:
            return Reading(event, related=related)
        together, start, end = densest(found, shares, PASSAGE_LENGTH)
        adjacent = {b[2] for a, b in pairwise(found) if b[2] == a[2] + 1 and b[0] - a[1] <= _ADJACENT}
        whole = self._whole.search(folded) if len(counts) > len(shares) // 2 else None
        quoted = sum(phrase.search(folded) is not None for phrase in self._phrases)
        return Reading(
            event,
            terms=frozenset(counts),
            bm25=sum(shares[number] * count / (count + damping) for number, count in sorted(counts.items())),
            coverage=sum(shares[number] for number in sorted(counts)),
            together=together,
            related=related,
            in_call=sum(shares[n] for n in sorted({number for at, _, number in found if at < event.call_length})),
            pairs=sum(shares[number] + shares[number - 1] for number in sorted(adjacent)) / 2,
            verbatim=1.0 if whole else quoted / len(self._phrases) if quoted else 0.0,
            span=whole.span() if whole else (start, end),
        )

    def _related(self, text: str, folded: str, present: Container[int]) -> float:
        weights: dict[int, float] = {}
        for term, number, weight, _ in self._synonyms:
            if number not in present and weight > weights.get(number, 0) and term.find(text, folded):
                weights[number] = weight
        return sum(weights.values()) / self._total


def loosely(text: str) -> re.Pattern[str]:
    """Finds the text in a folded one, however it is spaced or wrapped."""
    return re.compile(r"\s+".join(map(re.escape, fold(text[:2000]).split())))
