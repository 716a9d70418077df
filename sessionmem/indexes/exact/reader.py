"""Asking the exact index. Every method that names events or counts them is confined to one owner."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple, cast

from tantivy import DocAddress, FieldType, Occur, Order, Query, Searcher

from sessionmem.indexes.exact import schema
from sessionmem.indexes.exact.damage import reported_as_damage
from sessionmem.indexes.exact.schema import TEXT_FIELDS, having
from sessionmem.store.event_query import EventFilter, IndexHit, milliseconds
from sessionmem.text.words import idf
from sessionmem.times import iso

_MOST_FORMS = 12
_MOST_WORDS_LISTED = 3000
_FEW_ENOUGH = 600  # texts that are quicker to read than the whole vocabulary is
_NEWEST = 300
_FETCHED = 5000  # at once, since each search for a part of a word reads the whole vocabulary
_VERY_FEW = 60  # texts that may all become candidates of a ranked search
_MOST_TOKENS = 16
_SHORTEST_OPEN_TOKEN = 3
_LATER_HUMP = re.compile(r"(?<=[a-z])([A-Z][a-z]+)(?=([A-Z])?)")


class WordForm(NamedTuple):
    """One form of a word in one field: its tokens, and about how many documents have them all."""

    field: str
    tokens: tuple[str, ...]
    documents: int


class Reader:
    """One committed state of the index."""

    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher
        self._events: dict[int | None, int] = {}

    @reported_as_damage()
    def events(self, owner: int | None = None) -> int:
        """How many events have a document of their own."""
        if owner not in self._events:
            owned = Query.all_query() if owner is None else having("owner", owner)
            self._events[owner] = self._count(owned.and_must_not_match(having("tags", schema.STAND_IN)))
        return self._events[owner]

    @reported_as_damage()
    def forms(
        self, word: str, roots: Iterable[str], accepts: Callable[[str], bool], fields: Iterable[str]
    ) -> list[WordForm]:
        """The word itself, and the tokens that begin with one of `roots` and that `accepts` takes for its forms."""
        own = tuple(schema.tokens(word))
        found = []
        for field in fields:
            counts = {own: min((self._searcher.doc_freq(field, token) for token in own), default=0)}
            for root in roots:
                fitting = [
                    pair for pair in self._searcher.terms_with_prefix(field, root, limit=100) if accepts(pair[0])
                ]
                counts |= {(token,): count for token, count in fitting[:_MOST_FORMS]}
            found += [WordForm(field, tokens, count) for tokens, count in counts.items() if count]
        return found

    @reported_as_damage()
    def message_words(self, start: str) -> list[str]:
        """The commonest tokens of any owner's messages that begin with `start`."""
        return [token for token, _ in self._searcher.terms_with_prefix(schema.MESSAGE, start, limit=_MOST_WORDS_LISTED)]

    @reported_as_damage()
    def frequency(self, owner: int, forms: Sequence[WordForm]) -> int:
        """How many of the owner's events hold a word. Unlike tantivy's own figure, it leaves out deleted documents."""
        wanted = [_with_form(form, "basic") for form in forms if form.field != schema.COPIED]
        return self._count(_any(wanted).and_must_match(having("owner", owner))) if wanted else 0

    @reported_as_damage()
    def best(
        self,
        words: Sequence[tuple[float, Sequence[WordForm]]],
        fields: Collection[str],
        event_filter: EventFilter,
        copied: Sequence[int] | None,
        limit: int,
    ) -> list[IndexHit]:
        """The documents that pass and score highest by BM25, with each word's given weight in place of its rarity."""
        scored = []
        for weight, forms in words:
            ways = [
                Query.boost_query(_with_form(s, "freq"), weight / self._built_in_weight(s))
                for s in forms
                if s.field in fields
            ]
            if ways:
                scored.append(Query.disjunction_max_query(ways, 0.1))
        query = _any(scored).and_must_match(Query.const_score_query(_passing(event_filter, copied), 0.0))
        found = [address for _, address in self._searcher.search(query, limit, False).hits]
        return list(map(IndexHit, self._values("event", found), self._values("digest", found)))

    @reported_as_damage()
    def may_hold(self, owner: int, required: Sequence[Sequence[str]]) -> "PossibleTexts | None":
        """All texts that could hold one string of each of `required`, or None if any text could. See `_holding`."""
        quick = self._possible(owner, required, scan=False)
        return quick if quick and quick.count <= _FEW_ENOUGH else self._possible(owner, required, scan=True)

    @reported_as_damage()
    def few_holding(self, owner: int, needle: str) -> set[int]:
        """The digests of the texts that could hold the needle, if they are few and quickly found."""
        possible = self._possible(owner, [[needle]], scan=False)
        return possible.digests() if possible and possible.count <= _VERY_FEW else set()

    def _possible(self, owner: int, required: Sequence[Sequence[str]], *, scan: bool) -> "PossibleTexts | None":
        clauses = [[_holding(needle, scan) for needle in choice] for choice in required]
        usable = [_any(cast(list[Query], clause)) for clause in clauses if all(q is not None for q in clause)]
        query = _any([_all(usable), having("tags", schema.OVERLONG)]).and_must_match(having("owner", owner))
        return PossibleTexts(self._searcher, Query.const_score_query(query, 1.0)) if usable else None

    def _count(self, query: Query) -> int:
        return int(self._searcher.search(query, 1, True).count)  # type: ignore[attr-defined]

    def _values(self, field: str, found: list[DocAddress]) -> list[int]:
        return cast(list[int], self._searcher.fast_field_values(field, found))

    def _built_in_weight(self, form: WordForm) -> float:
        """About what tantivy multiplies this form's score by."""
        others = max(self._searcher.num_docs - form.documents, 1)
        return len(form.tokens) * idf(form.documents, others)


class PossibleTexts:
    """The `count` documents that the index cannot rule out for a literal or a regex."""

    def __init__(self, searcher: Searcher, query: Query) -> None:
        self._searcher, self._query = searcher, query
        first = searcher.search(query, _FETCHED, True, order_by_field="time", order=Order.Desc)
        self._hits, self.count = first.hits, int(first.count)  # type: ignore[attr-defined]

    @reported_as_damage()
    def digests(self) -> set[int]:
        if len(self._hits) < self.count:
            self._hits = self._searcher.search(self._query, self.count, False).hits
        return self._digests(self._hits)

    @reported_as_damage()
    def newest(self) -> tuple[str, set[int]] | None:
        """A time, and the digests of at least all documents after it. None if the documents are too few to divide."""
        hits = [hit for hit in self._hits if hit[0] is not None][:_NEWEST] if self.count > 2 * _NEWEST else []
        return (iso(hits[-1][0] / 1000) or "~", self._digests(hits)) if hits else None

    def _digests(self, hits: list[tuple[float, DocAddress]]) -> set[int]:
        return set(cast(list[int], self._searcher.fast_field_values("digest", [address for _, address in hits])))


def _any(queries: Sequence[Query]) -> Query:
    return queries[0] if len(queries) == 1 else Query.boolean_query([(Occur.Should, query) for query in queries])


def _all(queries: Sequence[Query]) -> Query:
    return queries[0] if len(queries) == 1 else Query.boolean_query([(Occur.Must, query) for query in queries])


def _with_form(form: WordForm, option: str) -> Query:
    return _all([Query.term_query(schema.schema(), form.field, token, option) for token in form.tokens])


def _passing(event_filter: EventFilter, copied: Sequence[int] | None) -> Query:
    """The documents that pass the filter, and those of the copied texts in `copied` (of all, if it is None)."""
    conditions = []
    if event_filter.sessions is not None:
        conditions.append(Query.term_set_query(schema.schema(), "session", list(event_filter.sessions)))
    if event_filter.kinds is not None:
        conditions.append(_any([having("tags", kind) for kind in event_filter.kinds]))
    if event_filter.failed:
        conditions.append(having("tags", schema.FAILED))
    if event_filter.is_timed:
        since, until = (milliseconds(time) if time else None for time in (event_filter.since, event_filter.until))
        between = Query.range_query(schema.schema(), "time", FieldType.Integer, since, until)
        conditions.append(_any([between, having("tags", schema.UNTIMED)]))
    owned = having("owner", event_filter.owner)
    if not conditions:
        return owned
    if copied is None:
        return _all([owned, _any([_all(conditions), having("tags", schema.STAND_IN)])])
    return _all([owned, _any([_all(conditions), Query.term_set_query(schema.schema(), "digest", copied)])])


def _holding(needle: str, scan: bool) -> Query | None:
    """A query that every text with the needle in it matches, or None if the needle rules nothing out.

    The needle's first token may be the end of a longer one, which only a `scan` of the vocabulary finds, and its last
    may be the beginning of one. A needle in lower case stands for any case; a camelCase one also needs its later parts.
    """
    inside = schema.tokens(needle)
    open_start = len(schema.tokens(f"x{needle}")) == len(inside)
    open_end = len(schema.tokens(f"{needle}x")) == len(inside)
    wanted = []
    for place, token in sorted(enumerate(inside), key=lambda pair: -len(pair[1]))[:_MOST_TOKENS]:
        before = ".*" if open_start and place == 0 else ""
        after = ".*" if open_end and place == len(inside) - 1 else ""
        if not before and not after:
            wanted.append(_any([having(field, token) for field in TEXT_FIELDS]))
        elif len(token) >= _SHORTEST_OPEN_TOKEN and (scan or not before) and re.fullmatch(r"\w+", token):
            pattern = f"{before}{token[:20]}{'.*' if len(token) > 20 else after}"  # tantivy limits a pattern's size.
            wanted.append(_like(pattern))
    for hump, following in _LATER_HUMP.findall(needle)[:_MOST_TOKENS]:
        if following:
            wanted.append(_any([having(field, hump.lower()) for field in TEXT_FIELDS]))
        elif len(hump) >= _SHORTEST_OPEN_TOKEN:
            wanted.append(_like(f"{hump[:20].lower()}.*"))
    return _all(wanted) if wanted else None


def _like(pattern: str) -> Query:
    return _any([Query.regex_query(schema.schema(), field, pattern) for field in TEXT_FIELDS])
