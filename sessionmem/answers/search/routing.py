"""From a query to events in order: choosing between scanning and ranking, then grouping and cutting the hits."""

import re
from collections.abc import Callable, Hashable, Iterable
from typing import Literal, get_args

from msgspec.structs import replace

from sessionmem.answers.filters import Filters, clock
from sessionmem.answers.search import scanning
from sessionmem.answers.search.query import parse_query
from sessionmem.answers.search.ranked import Ranked, Ranking, Route, fold_duplicates, is_lookup, why_not_original
from sessionmem.errors import UsageError
from sessionmem.indexes.exact import ExactIndex
from sessionmem.indexes.exact.reader import Reader
from sessionmem.model import StoredEvent
from sessionmem.pipeline.workspace import Workspace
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
    """The best events for a query, best first. They may include copies and context, ranked low."""
    for name, value, choices in (("mode", mode, get_args(Mode)), ("by", by, get_args(Grouping))):
        if value not in choices:
            raise UsageError(f"{name} is {value!r}. Choose from {', '.join(choices)}.")
    if not (query if mode in ("literal", "regex") else query.strip()):
        return Ranking([], "regex" if mode == "regex" else "literal", ("The query is empty.",))
    return _Search(workspace, well_formed(query), filters, limit, by, copies).run(mode, correct_typos)


class _Search:
    def __init__(self, workspace: Workspace, text: str, filters: Filters, limit: int, by: str, copies: bool) -> None:
        self._workspace, self._text, self._limit, self._by, self._copies = workspace, text, limit, by, copies
        self._event_filter = filters.resolve(workspace.store)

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
        if correct_typos and not (query.is_exact or query.phrases) and (meant := pool.words.corrections()):
            text = re.sub("[A-Za-z]+", lambda word: meant.get(word[0].lower(), word[0]), self._text)
            if text != self._text:
                query = parse_query(text, clock(self._event_filter.as_of))
                pool = Pool(self._workspace, reader, query, self._event_filter, mode, copies=self._copies)
                pool.warnings += [f"Nothing has {old!r}, so {new!r} was taken for it." for old, new in meant.items()]
        depth = max(_DEPTH, self._limit + self._limit // 2)
        while True:
            found: Iterable[Ranked] = pool.ranked(depth)
            if self._copies:
                found = (replace(hit, event=e) for hit in found for e in pool.same_text(hit.event.digest, self._limit))
            hits = self._cut(found, fold=not self._copies)
            if len(hits) == self._limit or pool.is_exhausted or depth > self._limit * _MOST_CANDIDATES_PER_HIT:
                break
            depth *= 4
        if mode == "auto" and query.shape == "token" and not any(hit.verbatim for hit in hits):
            inside_words = self._scan_loosely(reader, query.text)
            if inside_words.hits:
                return inside_words
        return Ranking(hits, pool.route, tuple(pool.warnings), pool.words.rarities)

    def _scan_loosely(self, reader: Reader, text: str) -> Ranking:
        """A literal search as `auto` does it: in any case and spacing, and with repeats folded."""
        return self._scan(reader, scanning.spaced_anyhow(text), "literal", fold=not self._copies)

    def _scan(self, reader: Reader | None, pattern: re.Pattern[str], route: Route, *, fold: bool = False) -> Ranking:
        found = scanning.scan(self._workspace.store, reader, pattern, self._event_filter)
        hits = (_scanned(event, match) for event, match in found if not (fold and event.echo))
        return Ranking(self._cut(hits, fold=fold), route)

    def _cut(self, hits: Iterable[Ranked], *, fold: bool) -> list[Ranked]:
        """The best hit of each of the first groups. With `fold`, events that are alike are a group too."""
        if fold and self._by == "event":
            return fold_duplicates(hits, self._limit)
        best: dict[Hashable, Ranked] = {}
        for hit in hits:
            best.setdefault(_GROUPS[self._by](hit.event), hit)
            if len(best) == self._limit:
                break
        return list(best.values())


def _scanned(event: StoredEvent, match: re.Match[str]) -> Ranked:
    parts = {"exact text": 1.0}
    if reason := why_not_original(event):
        parts[reason] = -0.5
    elif match.start() < event.call_length and is_lookup(event):
        parts["a search for the text"] = -0.25
    return Ranked(event=event, score=sum(parts.values()), parts=parts, span=match.span(), verbatim=True)
