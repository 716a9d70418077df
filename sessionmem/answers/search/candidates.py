"""Gathering the few events that are worth reading for a query, from each index and from around the best of them."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import msgspec

from sessionmem.answers.filters import as_known
from sessionmem.answers.search.query import Query
from sessionmem.answers.search.standing import seniority
from sessionmem.indexes.exact import schema
from sessionmem.indexes.exact.reader import Reader, Spelling
from sessionmem.model import StoredEvent
from sessionmem.store import Store
from sessionmem.store.event_filter import EventFilter, Match
from sessionmem.text.passages import Term
from sessionmem.text.synonyms import synonyms
from sessionmem.text.words import is_slip
from sessionmem.times import iso

_SHORTEST_STEMMED = 3
_SHORTEST_CORRECTED = 7  # A shorter word that is one letter from another is mostly a word itself.
_TERMS_WITH_SYNONYMS = 8
_SYNONYM_SHARE = 0.4
_ASKED_FOR_EACH_KEPT = 3  # Equal texts crowd an index's best.


class Synonym(NamedTuple):
    """A word that messages use, and that may stand for the query's term number `of`."""

    term: Term
    of: int
    weight: float
    spellings: list[Spelling]


class Words:
    """A query's terms as the exact index knows them: how each is spelled there, and how much it tells."""

    def __init__(self, reader: Reader, owner: int, terms: Sequence[Term], *, loosely: bool = False) -> None:
        self._reader, self._owner, self._terms, self._events = reader, owner, terms, reader.events(owner)
        self.spellings = [self._spellings(term, schema.TEXT_FIELDS) for term in terms]
        self.frequencies = [reader.frequency(owner, spellings) for spellings in self.spellings]
        self.weights = [self._rarity(count) for count in self.frequencies]
        self.synonyms = list(self._synonyms(owner, terms)) if loosely else []

    def matches(self, event_filter: EventFilter, copied: Sequence[int] | None, depth: int) -> tuple[list[Match], bool]:
        """The best messages, calls and copies, each cut apart so that none crowds out another; and if any were cut."""
        weighted = list(zip(self.weights, self.spellings, strict=True))
        weighted += [(_SYNONYM_SHARE * synonym.weight, synonym.spellings) for synonym in self.synonyms]
        shares = [([schema.MESSAGE], depth), ([schema.CALL, schema.OUTPUT], depth // 2), ([schema.COPIED], depth // 10)]
        matches, has_more = [], False
        for fields, kept in shares:
            found = self._reader.best(weighted, fields, event_filter, copied, kept * _ASKED_FOR_EACH_KEPT)
            texts = set(list(Counter(match.digest for match in found))[:kept])
            matches += [match for match in found if match.digest in texts]
            has_more |= len(found) > kept
        return matches, has_more

    def holding(self, owner: int, text: str) -> list[Match]:
        """The texts that may hold this one, if they are few. BM25 could miss it in a long output of common words."""
        return [Match(0, digest) for digest in self._reader.few_holding(owner, text)]

    def corrections(self) -> dict[str, str]:
        """For each long word that no text holds, the commonest word of the messages that is one slip away."""
        found = {}
        for term, spellings in zip(self._terms, self.spellings, strict=True):
            word = term.word
            if not spellings and len(word) >= _SHORTEST_CORRECTED and word.isascii() and word.isalpha():
                close = [other for other in self._reader.message_words(word[:2]) if is_slip(word, other)]
                counts = {w: self._reader.frequency(self._owner, [Spelling(schema.MESSAGE, (w,), 1)]) for w in close}
                if any(counts.values()):
                    found[word] = max(sorted(counts), key=counts.__getitem__)
        return found

    def _rarity(self, count: int) -> float:
        return math.log(1 + (self._events - count + 0.5) / (count + 0.5))

    def _spellings(self, term: Term, fields: Sequence[str]) -> list[Spelling]:
        is_english = term.word.isascii() and term.word.isalpha() and len(term.word) >= _SHORTEST_STEMMED
        return self._reader.spellings(term.word, term.roots if is_english or term.is_hash else (), term.accepts, fields)

    def _synonyms(self, owner: int, terms: Sequence[Term]) -> Iterator[Synonym]:
        """Those of the rarest terms. A synonym never tells more than the word that it stands for."""
        own = {term.stem for term in terms}
        for number in sorted(range(len(terms)), key=self.frequencies.__getitem__)[:_TERMS_WITH_SYNONYMS]:
            for term in map(Term, synonyms(terms[number].word)):
                spellings = [] if term.stem in own else self._spellings(term, [schema.MESSAGE])
                if count := self._reader.frequency(owner, spellings):
                    yield Synonym(term, number, min(self.weights[number], self._rarity(count)), spellings)


def within_period(query: Query, event_filter: EventFilter) -> EventFilter | None:
    """The filter narrowed to the time that the query names, so that events of that time are among the candidates."""
    if query.period is None:
        return None
    start, end, rough = query.period
    since = None if query.side == "before" else iso(start - rough)
    until = None if query.side == "after" else iso(end + rough)
    since = max(filter(None, (since, event_filter.since)), default=None)
    until = min(filter(None, (until, event_filter.until)), default=None)
    return (
        None if since and until and since > until else msgspec.structs.replace(event_filter, since=since, until=until)
    )


def load(store: Store, event_filter: EventFilter, ids: Collection[int]) -> list[StoredEvent]:
    """Those of the events that pass."""
    events = [as_known(event, event_filter) for event in store.query(event_filter).with_ids(ids).events()]
    return [event for event in events if event.ok is False or not event_filter.failed]


def resolve(store: Store, event_filter: EventFilter, matches: Collection[Match]) -> list[StoredEvent]:
    """The events that the matches name. Where only a copy of the text passes, the first such copy."""
    events = load(store, event_filter, {match.event for match in matches})
    for digest in {match.digest for match in matches} - {event.digest for event in events}:
        events += load(store, event_filter, same_text(store, event_filter, digest, 1))
    return sorted({event.id: event for event in events}.values(), key=seniority)


def same_text(store: Store, event_filter: EventFilter, digest: int, limit: int = -1) -> list[int]:
    """The events that pass and have this text, the original first."""
    return store.query(event_filter).with_text(digest).ids("original first", limit)
