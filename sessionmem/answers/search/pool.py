"""The candidates of one ranked query: gathering them from the indexes, scoring them and putting them in order."""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from sessionmem.answers.filters import as_known
from sessionmem.answers.search import scoring
from sessionmem.answers.search.matching import Candidate, Meaning, Words
from sessionmem.answers.search.query import Query
from sessionmem.answers.search.ranked import CALL_KINDS, Ranked, Route, original_first
from sessionmem.indexes.exact.reader import Reader
from sessionmem.indexes.semantic import models
from sessionmem.model import StoredEvent
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store.event_query import EventFilter, IndexHit
from sessionmem.times import iso

_SEEDS = 10  # the best candidates, whose neighbours become candidates too
_PASTED_WORDS = 5
_RERANKED = 30
_RERANKER_WEIGHT = 0.5
_NO_VECTORS = "Commands, edits and tool calls are found by their words only. Use another mode."


class Pool:
    """The candidates found so far. Call `ranked` again with a greater depth to find more."""

    def __init__(
        self, workspace: Workspace, reader: Reader, query: Query, event_filter: EventFilter, mode: str, *, copies: bool
    ) -> None:
        self._workspace, self._store = workspace, workspace.store
        self._query, self._event_filter, self._mode, self._copies = query, event_filter, mode, copies
        self.words = Words(reader, event_filter.owner, query)
        # An index holds a copied text once for all sessions, so only the store can tell which of these pass.
        singles_out_copies = event_filter.sessions is not None or "context" in (event_filter.kinds or ())
        self._copied = self._store.query(event_filter).copy_digests() if singles_out_copies else None
        self._candidates: dict[int, Candidate] = {}
        self._neighbours: list[int] = []  # the candidates that no index named
        self._meaning: Meaning | None = None
        has_prose = not event_filter.failed and not (event_filter.kinds and event_filter.kinds.issubset(CALL_KINDS))
        self._wants_meaning = mode in ("hybrid", "semantic") or (mode == "auto" and has_prose and not query.is_exact)
        self.warnings = [_NO_VECTORS] if mode == "semantic" and not has_prose else []
        self.is_exhausted = False
        """Whether a greater depth would find nothing more."""

    @property
    def route(self) -> Route:
        return "lexical" if self._meaning is None else "semantic" if self._mode == "semantic" else "hybrid"

    def ranked(self, depth: int) -> list[Ranked]:
        """About `depth` candidates from each index, best first."""
        try:
            return self._reranked(self._scored(depth))
        except models.ModelUnavailableError as error:
            self.warnings.append(f"Searched by words only. {error}")
            self._meaning, self._candidates = None, {}
            return self._scored(depth)

    def same_text(self, digest: int, limit: int) -> list[StoredEvent]:
        """The first events that pass the filter and have this text, the original first."""
        ids = self._store.query(self._event_filter).with_text(digest).ids("original first", limit)
        return sorted(self._load(ids), key=original_first)

    def _scored(self, depth: int) -> list[Ranked]:
        for event in self._neighbours:
            self._candidates.pop(event, None)
        self._gather(depth)
        if self.route == "semantic":
            scored = scoring.by_meaning(self._query, list(self._candidates.values()))
        elif self._query.is_exact and self._meaning is None:
            scored = scoring.by_exactness(self._query, list(self._candidates.values()))
        else:
            surroundings = self._surroundings()
            scored = scoring.by_signals(self._query, list(self._candidates.values()), surroundings)
        if not self._copies:
            scoring.demote_copies(scored)
        return _in_order(self._ranked(candidate, parts) for candidate, parts in scored)

    def _gather(self, depth: int) -> None:
        searches = [(self._event_filter, depth)]
        if narrowed := _within_period(self._query, self._event_filter):
            searches.append((narrowed, depth // 2))
        self.is_exhausted = True
        if self._mode == "semantic":
            self._open_meaning()
        if self.route != "semantic":
            for event_filter, kept in searches:
                hits, has_more = self.words.search(event_filter, self._copied, kept)
                self.is_exhausted &= not has_more
                self._add_hits(hits)
            for text in self._query.phrases or ([] if self._query.shape == "question" else [self._query.text]):
                self._add_hits(self.words.search_exactly(text))
            self._notice_paste()
            self._open_meaning()
        if self._meaning:
            for event_filter, kept in searches:
                self._add_hits(self._meaning.search(event_filter, self._copied, kept))
            self._meaning.match(list(self._candidates.values()))
            close = sum(scoring.is_close(self._query, candidate) for candidate in self._candidates.values())
            self.is_exhausted &= close < depth

    def _notice_paste(self) -> None:
        """Treat a long query as pasted if some event has exactly that text, even if it looks like no error."""
        is_long = self._query.shape == "words" and len(self._query.text.split()) >= _PASTED_WORDS
        if is_long and self._mode == "auto" and any(candidate.verbatim == 1 for candidate in self._candidates.values()):
            self._query, self._wants_meaning = replace(self._query, shape="pasted", period=None), False

    def _open_meaning(self) -> None:
        is_wanted, self._wants_meaning = self._wants_meaning, False
        if not is_wanted or (self._mode == "auto" and models.is_off(self._workspace.config)):
            return
        self._meaning = Meaning(self._workspace, self._query.topic)
        if self._meaning.is_partial:
            self.warnings.append("Some messages are found by their words only, until `sessionmem ingest` embeds them.")

    def _add_hits(self, hits: Sequence[IndexHit]) -> None:
        """Add the events that an index found. Where only copies of a text pass the filter, the first stands for it."""
        new = [hit for hit in hits if hit.event not in self._candidates]
        events = self._load({hit.event for hit in new})
        for digest in {hit.digest for hit in new} - {event.digest for event in events}:
            events += self.same_text(digest, 1)
        self._add(sorted({event.id: event for event in events}.values(), key=original_first))

    def _add(self, events: Iterable[StoredEvent]) -> list[Candidate]:
        new = [event for event in events if event.id not in self._candidates and (self._copies or not event.echo)]
        candidates = [self.words.match(event) for event in new]
        self._candidates |= {candidate.event.id: candidate for candidate in candidates}
        return candidates

    def _load(self, ids: Collection[int]) -> list[StoredEvent]:
        """Those of the events that pass the filter, as they stood at its `as_of`."""
        stored = self._store.query(self._event_filter).with_ids(ids).events()
        events = (as_known(event, self._event_filter) for event in stored)
        return [event for event in events if event.ok is False or not self._event_filter.failed]

    def _surroundings(self) -> scoring.Surroundings:
        """Also adds the best candidates' neighbours as candidates: an answer often shares no word with the query."""
        scale = scoring.Scale(list(self._candidates.values()))
        own = {event: scale.own(candidate) for event, candidate in self._candidates.items()}
        beside = self._store.query().with_ids(own).adjacent_messages()
        seeds = sorted(own, key=lambda event: (-own[event], original_first(self._candidates[event].event)))[:_SEEDS]
        around = {event for seed in seeds for side in beside.get(seed, ()) for event in side}
        added = self._add(self._load(around - own.keys()))
        self._neighbours = [candidate.event.id for candidate in added]
        beside |= self._store.query().with_ids(self._neighbours).adjacent_messages()
        episodes = {}
        if self._meaning:
            self._meaning.match(added)
            if not self._event_filter.as_of:
                episodes = self._meaning.episodes({candidate.event.episode for candidate in self._candidates.values()})
        return scoring.Surroundings(self.words.shares, beside, episodes)

    def _ranked(self, candidate: Candidate, parts: dict[str, float]) -> Ranked:
        return Ranked(
            event=candidate.event,
            score=round(sum(parts.values()), 4),
            parts=parts,
            span=candidate.span,
            words=tuple(self._query.terms[number].word for number in sorted(candidate.terms)),
            coverage=candidate.coverage,
            similarity=candidate.similarity,
            verbatim=candidate.verbatim == 1,
        )

    def _reranked(self, hits: list[Ranked]) -> list[Ranked]:
        try:
            reranker = models.load_reranker(self._workspace.config) if self._meaning and hits else None
        except models.ModelUnavailableError as error:
            self.warnings += [] if (warning := f"Not reranked. {error}") in self.warnings else [warning]
            return hits
        if reranker is None:
            return hits
        best = hits[:_RERANKED]
        boosts = [_RERANKER_WEIGHT * v for v in reranker.score(self._query.text, [hit.passage for hit in best])]
        rescored = [
            replace(hit, score=round(hit.score + boost, 4), parts=hit.parts | {"reranker": boost})
            for hit, boost in zip(best, boosts, strict=True)
        ]
        return _in_order(rescored) + hits[_RERANKED:]


def _within_period(query: Query, event_filter: EventFilter) -> EventFilter | None:
    """The filter narrowed to the time that the query names, so that events of that time are among the candidates."""
    if query.period is None:
        return None
    start, end, rough = query.period
    since = None if query.side == "before" else iso(start - rough)
    until = None if query.side == "after" else iso(end + rough)
    since = max(filter(None, (since, event_filter.since)), default=None)
    until = min(filter(None, (until, event_filter.until)), default=None)
    return None if since and until and since > until else replace(event_filter, since=since, until=until)


def _in_order(hits: Iterable[Ranked]) -> list[Ranked]:
    return sorted(hits, key=lambda hit: (-hit.score, original_first(hit.event)))
