"""From a query to events in order: choosing between scanning and ranking, then grouping and cutting the hits."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import islice
from typing import Literal, get_args

from sessionmem.answers.filters import Filters, clock
from sessionmem.answers.search import scanning
from sessionmem.answers.search.duplicates import fold_duplicates, with_copies
from sessionmem.answers.search.originality import is_lookup, why_not_original
from sessionmem.answers.search.query import parse_query
from sessionmem.answers.search.ranked import Ranked, Ranking, Route
from sessionmem.errors import UsageError
from sessionmem.indexes.exact import ExactIndex
from sessionmem.indexes.exact.reader import Reader
from sessionmem.model import StoredEvent
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store.event_filter import EventFilter
from sessionmem.text.decoding import well_formed

Mode = Literal["auto", "literal", "regex", "lexical", "semantic", "hybrid"]
Grouping = Literal["event", "episode", "session"]

_DEPTH = 40  # candidates from each index
_MOST_CANDIDATES_PER_HIT = 60
_GROUPS: dict[str, Callable[[StoredEvent], Hashable]] = {
    "event": lambda event: event.id,
    "episode": lambda event: (event.session_id, event.episode),
    "session": lambda event: event.session_id,
}


def rank(
    workspace: Workspace, query: str, filters: Filters | None = None, limit: int = 10, mode: str = "auto"
) -> list[Ranked]:
    """The best events for a query, best first. They may include copies and context, ranked low."""
    return ranking(workspace, query, filters or Filters(), limit, mode).hits


def ranking(
    workspace: Workspace,
    query: str,
    filters: Filters,
    limit: int,
    mode: str = "auto",
    by: str = "event",
    *,
    copies: bool = False,
    correct_typos: bool = False,
) -> Ranking:
    """As `rank`, with the mode that ran and any warnings."""
    for name, value, choices in (("mode", mode, get_args(Mode)), ("by", by, get_args(Grouping))):
        if value not in choices:
            raise UsageError(f"{name} is {value!r}. Choose from {', '.join(choices)}.")
    if not (query if mode in ("literal", "regex") else query.strip()):
        return Ranking([], "regex" if mode == "regex" else "literal", ("The query is empty.",))
    return _Search(workspace, well_formed(query), filters, limit, by, copies).run(mode, correct_typos)


class _Search:
    def __init__(self, workspace: Workspace, text: str, filters: Filters, limit: int, by: str, copies: bool) -> None:
        self._workspace, self._text, self._limit, self._by, self._copies = workspace, text, limit, by, copies
        self._event_filter: EventFilter = filters.resolve(workspace.store)

    def run(self, mode: str, correct_typos: bool) -> Ranking:
        reader = self._workspace.follow(ExactIndex).reader(self._workspace.store)
        if mode == "regex":
            return self._scan(reader, scanning.compiled(self._text), "regex")
        if mode == "literal":
            return self._scan(reader, re.compile(re.escape(self._text)), "literal")
        return self._rank(reader, mode, correct_typos) if reader else Ranking([], "lexical")

    def _rank(self, reader: Reader, mode: str, correct_typos: bool) -> Ranking:
        from sessionmem.answers.search.pool import Pool  # A literal search starts sooner without it.

        query = parse_query(self._text, clock(self._event_filter.as_of))
        if (query.shape == "quoted" or not query.terms) and mode in ("auto", "lexical"):  # `=> {` has no terms.
            return self._scan_loosely(reader, query.text)
        pool = Pool(self._workspace, reader, query, self._event_filter, mode, copies=self._copies)
        if correct_typos and (meant := pool.corrections()):
            text = re.sub("[A-Za-z]+", lambda word: meant.get(word[0].lower(), word[0]), self._text)
            if text != self._text:
                query = parse_query(text, clock(self._event_filter.as_of))
                pool = Pool(self._workspace, reader, query, self._event_filter, mode, copies=self._copies)
                pool.warnings += [f"Nothing has {old!r}, so {new!r} was taken for it." for old, new in meant.items()]
        depth = max(_DEPTH, self._limit + self._limit // 2)
        while True:
            found = pool.ranked(depth)
            if self._copies:
                hits = self._cut(with_copies(self._workspace.store, self._event_filter, found, self._limit))
            else:
                hits = fold_duplicates(found, self._limit) if self._by == "event" else self._cut(found)
            if len(hits) == self._limit or pool.is_exhausted or depth > self._limit * _MOST_CANDIDATES_PER_HIT:
                break
            depth *= 4
        if mode == "auto" and query.shape == "token" and not any(hit.verbatim for hit in hits):
            inside_words = self._scan_loosely(reader, query.text)
            if inside_words.hits:
                return inside_words
        return Ranking(hits, pool.route, tuple(pool.warnings), pool.rarities)

    def _scan_loosely(self, reader: Reader, text: str) -> Ranking:
        """A literal search as `auto` does it: in any case and spacing, and with repeats folded."""
        pattern = scanning.spaced_anyhow(text)
        if self._copies:
            return self._scan(reader, pattern, "literal")
        found = scanning.scan(self._workspace.store, reader, pattern, self._event_filter)
        hits = (_scanned(event, match) for event, match in found if not event.echo)
        return Ranking(fold_duplicates(hits, self._limit) if self._by == "event" else self._cut(hits), "literal")

    def _scan(self, reader: Reader | None, pattern: re.Pattern[str], route: Route) -> Ranking:
        found = scanning.scan(self._workspace.store, reader, pattern, self._event_filter)
        return Ranking(self._cut(_scanned(event, match) for event, match in found), route)

    def _cut(self, hits: Iterable[Ranked]) -> list[Ranked]:
        """The best hit of each of the first groups."""
        return list(islice(_first_of_each(hits, _GROUPS[self._by]), self._limit))


def _first_of_each(hits: Iterable[Ranked], group: Callable[[StoredEvent], Hashable]) -> Iterator[Ranked]:
    seen = set()
    for hit in hits:
        if (key := group(hit.event)) not in seen:
            seen.add(key)
            yield hit


def _scanned(event: StoredEvent, match: re.Match[str]) -> Ranked:
    parts = {"exact text": 1.0}
    if reason := why_not_original(event):
        parts[reason] = -0.5
    elif match.start() < event.call_length and is_lookup(event):
        parts["a search for the text"] = -0.25
    return Ranked(event=event, score=sum(parts.values()), parts=parts, span=match.span(), verbatim=True)
