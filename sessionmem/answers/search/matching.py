"""Matching by words and by meaning: finding candidates in an index, and measuring how well each one's text matches."""

import re
from collections import Counter
from collections.abc import Collection, Container, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from sessionmem.answers.search.query import CHARACTERS_READ, Query
from sessionmem.answers.search.ranked import CALL_KINDS, Rarity
from sessionmem.indexes.exact import schema
from sessionmem.indexes.exact.reader import Reader, WordForm
from sessionmem.indexes.semantic import SemanticIndex, models
from sessionmem.indexes.semantic.chunks import chunks
from sessionmem.model import Scope, StoredEvent
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store.event_query import EventFilter, IndexHit
from sessionmem.text.passages import PASSAGE_LENGTH, Term, densest, places
from sessionmem.text.synonyms import synonyms
from sessionmem.text.words import fold, idf, is_slip

_SHORTEST_STEMMED = 3
_SHORTEST_CORRECTED = 7  # A shorter word that is one letter from another is mostly a word itself.
_TERMS_WITH_SYNONYMS = 8
_SYNONYM_WEIGHT = 0.4
_ASKED_FOR_EACH_KEPT = 3  # Many of an index's best hits can be the same text.
_SATURATION, _LENGTH_NORMALISATION = 0.9, 0.5  # BM25's k1 and b
_USUAL_MESSAGE, _USUAL_CALL = 400, 1500  # characters; fixed, so that a score never depends on what else is indexed
_ADJACENT = 12  # characters between two words that still read as a phrase

_ENOUGH_WORDS = 0.5  # With less of the query's words in one place, the closest piece is the better passage.


class Candidate(Struct):
    """An event, and how well its own text matches. A share runs from 0 to 1, and weighs each query word by rarity."""

    event: StoredEvent
    terms: frozenset[int] = frozenset()  # the numbers of the query's terms that the text has
    bm25: float = 0.0
    coverage: float = 0.0  # the share of the query anywhere in the text
    in_passage: float = 0.0  # the share within the best passage
    in_call: float = 0.0  # the share within the call, without its output
    synonyms: float = 0.0  # as `bm25`, for the words of which the text has only a synonym
    pairs: float = 0.0  # the share of the query's adjacent words that are adjacent here too
    verbatim: float = 0.0  # 1 if the text has the whole query, else the share of its quoted phrases that it has
    span: tuple[int, int] = (0, 0)  # the best passage
    similarity: float | None = None  # the cosine between the query and the closest piece of the text
    contrast: float | None = None  # the same, once most of what all the archive's texts share is subtracted


class Synonym(NamedTuple):
    """A word that messages use, and that may stand for the query's term number `of`."""

    term: Term
    of: int
    weight: float
    forms: list[WordForm]


class Words:
    """A query's terms as the exact index knows them: the forms that each has there, and its weight."""

    def __init__(self, reader: Reader, owner: int, query: Query) -> None:
        self._reader, self._owner, self._terms, self._events = reader, owner, query.terms, reader.events(owner)
        self._forms = [self._forms_of(term, schema.TEXT_FIELDS) for term in query.terms]
        self._frequencies = [reader.frequency(owner, forms) for forms in self._forms]
        self._weights = [self._rarity(count) for count in self._frequencies]
        self.rarities = tuple(map(Rarity, [term.word for term in query.terms], self._frequencies, self._weights))
        self._total = sum(self._weights) or 1
        self.shares = [weight / self._total for weight in self._weights]
        self._synonyms = [] if query.is_exact else list(self._find_synonyms())
        self._whole = _in_any_spacing(query.text)
        self._phrases = [_in_any_spacing(phrase) for phrase in query.phrases]

    def search(
        self, event_filter: EventFilter, copied: Sequence[int] | None, depth: int
    ) -> tuple[list[IndexHit], bool]:
        """The best messages, calls and copies, and whether there are more. Each sort has its own limit."""
        weighted = list(zip(self._weights, self._forms, strict=True))
        weighted += [(_SYNONYM_WEIGHT * synonym.weight, synonym.forms) for synonym in self._synonyms]
        shares = [([schema.MESSAGE], depth), ([schema.CALL, schema.OUTPUT], depth // 2), ([schema.COPIED], depth // 10)]
        hits, has_more = [], False
        for fields, kept in shares:
            found = self._reader.best(weighted, fields, event_filter, copied, kept * _ASKED_FOR_EACH_KEPT)
            texts = set(list(Counter(hit.digest for hit in found))[:kept])
            hits += [hit for hit in found if hit.digest in texts]
            has_more |= len(found) > kept
        return hits, has_more

    def search_exactly(self, text: str) -> list[IndexHit]:
        """The texts that may contain this one, if they are few. BM25 can miss a long output of common words."""
        return [IndexHit(0, digest) for digest in self._reader.few_holding(self._owner, text)]

    def corrections(self) -> dict[str, str]:
        """For each long word that no text holds, the commonest word of the messages that is one typo away."""
        found = {}
        for term, forms in zip(self._terms, self._forms, strict=True):
            word = term.word
            if not forms and len(word) >= _SHORTEST_CORRECTED and word.isascii() and word.isalpha():
                close = [other for other in self._reader.message_words(word[:2]) if is_slip(word, other)]
                counts = {w: self._reader.frequency(self._owner, [WordForm(schema.MESSAGE, (w,), 1)]) for w in close}
                if any(counts.values()):
                    found[word] = max(sorted(counts), key=counts.__getitem__)
        return found

    def _rarity(self, count: int) -> float:
        return idf(count, self._events - count)

    def _forms_of(self, term: Term, fields: Sequence[str]) -> list[WordForm]:
        is_english = term.word.isascii() and term.word.isalpha() and len(term.word) >= _SHORTEST_STEMMED
        return self._reader.forms(term.word, term.roots if is_english or term.is_hash else (), term.accepts, fields)

    def _find_synonyms(self) -> Iterator[Synonym]:
        """The synonyms of the rarest terms. None weighs more than the word that it stands for."""
        terms = self._terms
        own = {term.stem for term in terms}
        for number in sorted(range(len(terms)), key=self._frequencies.__getitem__)[:_TERMS_WITH_SYNONYMS]:
            for term in map(Term, synonyms(terms[number].word)):
                forms = [] if term.stem in own else self._forms_of(term, [schema.MESSAGE])
                if count := self._reader.frequency(self._owner, forms):
                    yield Synonym(term, number, min(self._weights[number], self._rarity(count)), forms)

    def match(self, event: StoredEvent) -> Candidate:
        """The event as a candidate, with the measures of its words."""
        text, shares = event.text, self.shares
        folded = fold(text)
        found = places(text, self._terms, folded)
        counts = Counter(number for _, _, number in found)
        length = len(text) / (_USUAL_CALL if event.kind in CALL_KINDS else _USUAL_MESSAGE)
        damping = _SATURATION * (1 - _LENGTH_NORMALISATION + _LENGTH_NORMALISATION * length)
        by_synonyms = 0.0 if event.kind in CALL_KINDS else self._synonym_share(text, folded, counts) / (1 + damping)
        if not found:
            return Candidate(event, synonyms=by_synonyms)
        in_passage, start, end = densest(found, shares, PASSAGE_LENGTH)
        adjacent = {b[2] for a, b in pairwise(found) if b[2] == a[2] + 1 and b[0] - a[1] <= _ADJACENT}
        whole = self._whole.search(folded) if len(counts) > len(shares) // 2 else None
        quoted = sum(phrase.search(folded) is not None for phrase in self._phrases)
        return Candidate(
            event,
            terms=frozenset(counts),
            bm25=sum(shares[number] * count / (count + damping) for number, count in sorted(counts.items())),
            coverage=sum(shares[number] for number in sorted(counts)),
            in_passage=in_passage,
            synonyms=by_synonyms,
            in_call=sum(shares[n] for n in sorted({number for at, _, number in found if at < event.call_length})),
            pairs=sum(shares[number] + shares[number - 1] for number in sorted(adjacent)) / 2,
            verbatim=1.0 if whole else quoted / len(self._phrases) if quoted else 0.0,
            span=whole.span() if whole else (start, end),
        )

    def _synonym_share(self, text: str, folded: str, present: Container[int]) -> float:
        weights: dict[int, float] = {}
        for term, number, weight, _ in self._synonyms:
            if number not in present and weight > weights.get(number, 0) and term.find(text, folded):
                weights[number] = weight
        return sum(weights.values()) / self._total


def _in_any_spacing(text: str) -> re.Pattern[str]:
    """A pattern that finds the text in the result of `fold`, however it is spaced or wrapped."""
    return re.compile(r"\s+".join(map(re.escape, fold(text[:CHARACTERS_READ]).split())))


class Meaning:
    """One query's vector. Raises `ModelUnavailableError` if there is no model, or nothing that it embedded."""

    def __init__(self, workspace: Workspace, text: str) -> None:
        if models.is_off(workspace.config):
            raise models.ModelUnavailableError("The embedding model is switched off.")
        if workspace.store.scope != Scope():
            raise models.ModelUnavailableError("An application's messages are found by meaning with `Memory.search`.")
        index = workspace.projection(SemanticIndex)
        made_by = index.model
        if made_by is None:
            raise models.ModelUnavailableError(
                "Nothing is embedded yet. `sessionmem ingest` does that, if it has or can download the model."
            )
        model = models.load_embedder(workspace.config)
        if made_by != model.name:
            raise models.ModelUnavailableError(
                f"The vectors are from {made_by}, not {model.name}. `sessionmem ingest` makes them anew."
            )
        self._neighbours = index.neighbours(workspace.store)
        self._vector = model.embed([text], query=True)[0]
        self.is_partial = index.backlog(workspace.store) > 0

    def search(self, event_filter: EventFilter, copied: Sequence[int] | None, depth: int) -> list[IndexHit]:
        return self._neighbours.nearest(self._vector, event_filter, copied, depth)

    def match(self, candidates: Sequence[Candidate]) -> None:
        """Give each candidate the similarity of its closest piece, if it has a vector."""
        pieces = [{chunk.key: chunk for chunk in chunks(candidate.event)} for candidate in candidates]
        closeness = self._neighbours.similarities(self._vector, {key for own in pieces for key in own})
        for candidate, own in zip(candidates, pieces, strict=True):
            if known := [key for key in own if key in closeness]:
                best = max(known, key=lambda key: closeness[key].contrast)
                candidate.similarity = max(closeness[key].cosine for key in known)
                candidate.contrast = closeness[best].contrast
                if candidate.in_passage < _ENOUGH_WORDS and not candidate.verbatim:
                    candidate.span = (own[best].start, own[best].end)

    def episodes(self, episodes: Collection[int]) -> dict[int, float]:
        """The contrast between the query and each episode that has a vector."""
        return self._neighbours.episode_similarities(self._vector, episodes)
