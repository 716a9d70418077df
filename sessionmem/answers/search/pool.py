"""The candidates of one ranked query: gathered, read, scored and put in order."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from sessionmem.answers.search import candidates, links, scoring, signals
from sessionmem.answers.search.meaning import Meaning
from sessionmem.answers.search.query import Query
from sessionmem.answers.search.ranked import Ranked, Rarity, Route
from sessionmem.answers.search.reading import WORK, Reading, TextReader
from sessionmem.answers.search.standing import seniority
from sessionmem.indexes.exact.reader import Reader
from sessionmem.indexes.semantic import models
from sessionmem.model import StoredEvent
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store.event_filter import EventFilter, Match

_SEEDS = 10  # the best candidates, whose neighbours become candidates too
_LINKING = 3
_PASTED_WORDS = 5
_RERANKED = 30
_RERANKER_WEIGHT = 0.5
_NO_VECTORS = "Commands, edits and tool calls are found by their words only. Use another mode."


class Pool:
    def __init__(
        self, workspace: Workspace, reader: Reader, query: Query, event_filter: EventFilter, mode: str, *, copies: bool
    ) -> None:
        self._workspace, self._store = workspace, workspace.store
        self._query, self._event_filter, self._mode, self._copies = query, event_filter, mode, copies
        self._words = candidates.Words(reader, event_filter.owner, query.terms, loosely=not query.is_exact)
        self._reader = TextReader(query, self._words)
        # An index holds a copied text once for all sessions, so only the store can tell which of these pass.
        singles_out_copies = event_filter.sessions is not None or "context" in (event_filter.kinds or ())
        self._copied = self._store.query(event_filter).copy_digests() if singles_out_copies else None
        self._readings: dict[int, Reading] = {}
        self._neighbours: list[int] = []  # the readings that no index named
        self._meaning: Meaning | None = None
        has_prose = not event_filter.failed and not (event_filter.kinds and event_filter.kinds.issubset(WORK))
        self._wants_meaning = mode in ("hybrid", "semantic") or (mode == "auto" and has_prose and not query.is_exact)
        self.warnings = [_NO_VECTORS] if mode == "semantic" and not has_prose else []
        self.is_exhausted = False
        """Whether a greater depth would find nothing more."""

    @property
    def route(self) -> Route:
        return "lexical" if self._meaning is None else "semantic" if self._mode == "semantic" else "hybrid"

    @property
    def rarities(self) -> tuple[Rarity, ...]:
        words = [term.word for term in self._query.terms]
        return tuple(map(Rarity, words, self._words.frequencies, self._words.weights))

    def corrections(self) -> dict[str, str]:
        """For each word that seems mistyped, the one that was meant."""
        return {} if self._query.is_exact or self._query.phrases else self._words.corrections()

    def ranked(self, depth: int) -> list[Ranked]:
        """About `depth` candidates from each index, best first."""
        try:
            return self._reranked(self._scored(depth))
        except models.ModelUnavailableError as error:
            self.warnings.append(f"Searched by words only. {error}")
            self._meaning, self._readings = None, {}
            return self._scored(depth)

    def _scored(self, depth: int) -> list[Ranked]:
        for event in self._neighbours:
            self._readings.pop(event, None)
        self._gather(depth)
        if self.route == "semantic":
            scored = scoring.by_meaning(self._query, list(self._readings.values()))
        elif self._query.is_exact and self._meaning is None:
            scored = scoring.by_exactness(self._query, list(self._readings.values()))
        else:
            surroundings = self._surroundings()
            scored = scoring.by_everything(self._query, list(self._readings.values()), surroundings)
        if not self._copies:
            scoring.demote_copies(scored)
        return _in_order(self._ranked(reading, parts) for reading, parts in scored)

    def _gather(self, depth: int) -> None:
        reaches = [(self._event_filter, depth)]
        if narrowed := candidates.within_period(self._query, self._event_filter):
            reaches.append((narrowed, depth // 2))
        self.is_exhausted = True
        if self._mode == "semantic":
            self._open_meaning()
        if self.route != "semantic":
            for event_filter, kept in reaches:
                matches, has_more = self._words.matches(event_filter, self._copied, kept)
                self.is_exhausted &= not has_more
                self._admit(matches)
            for text in self._query.phrases or ([] if self._query.shape == "question" else [self._query.text]):
                self._admit(self._words.holding(self._event_filter.owner, text))
            self._notice_paste()
            self._open_meaning()
        if self._meaning:
            for event_filter, kept in reaches:
                matches = self._meaning.matches(event_filter, self._copied, kept)
                self._admit(matches)
            self._meaning.read(list(self._readings.values()))
            close = sum(scoring.is_close(self._query, reading) for reading in self._readings.values())
            self.is_exhausted &= close < depth

    def _notice_paste(self) -> None:
        """Several words that some text holds just so were pasted, though they look like no error."""
        is_long = self._query.shape == "words" and len(self._query.text.split()) >= _PASTED_WORDS
        if is_long and self._mode == "auto" and any(reading.verbatim == 1 for reading in self._readings.values()):
            self._query, self._wants_meaning = replace(self._query, shape="pasted", period=None), False

    def _open_meaning(self) -> None:
        is_wanted, self._wants_meaning = self._wants_meaning, False
        if not is_wanted or (self._mode == "auto" and models.is_off(self._workspace.config)):
            return
        self._meaning = Meaning(self._workspace, self._query.topic)
        if self._meaning.is_partial:
            self.warnings.append("Some messages are found by their words only, until `sessionmem ingest` embeds them.")

    def _admit(self, matches: Sequence[Match]) -> None:
        new = [match for match in matches if match.event not in self._readings]
        self._read(candidates.resolve(self._store, self._event_filter, new))

    def _read(self, events: Iterable[StoredEvent]) -> list[Reading]:
        new = [event for event in events if event.id not in self._readings and (self._copies or not event.echo)]
        readings = [self._reader.read(event) for event in new]
        self._readings |= {reading.event.id: reading for reading in readings}
        return readings

    def _surroundings(self) -> signals.Surroundings:
        """Also reads the neighbours of the best candidates: an answer often shares no word with the query."""
        scale = signals.Scale(list(self._readings.values()))
        own = {event: scale.own(reading) for event, reading in self._readings.items()}
        beside = self._store.query().with_ids(own).adjacent_messages()
        seeds = sorted(own, key=lambda event: (-own[event], seniority(self._readings[event].event)))[:_SEEDS]
        around = {event for seed in seeds for side in beside.get(seed, ()) for event in side}
        linking = seeds[:_LINKING] if self._query.shape == "question" else []
        work, joined = self._linked([self._readings[seed].event for seed in linking])
        added = self._read([*candidates.load(self._store, self._event_filter, around - own.keys()), *work])
        self._neighbours = [reading.event.id for reading in added]
        beside |= self._store.query().with_ids(self._neighbours).adjacent_messages()
        episodes = {}
        if self._meaning:
            self._meaning.read(added)
            if not self._event_filter.as_of:
                episodes = self._meaning.episodes({reading.event.episode for reading in self._readings.values()})
        return signals.Surroundings(self._reader.shares, beside, episodes, joined)

    def _linked(self, matches: Sequence[StoredEvent]) -> tuple[list[StoredEvent], dict[int, int]]:
        """The work that is linked to the matches, and for each event of it the best such match."""
        work, joined = {}, {}
        for match in reversed(matches):
            near = candidates.load(self._store, self._event_filter, links.near(self._store, self._event_filter, match))
            for event in links.linked(match, near):
                work[event.id], joined[event.id] = event, match.id
        return list(work.values()), joined

    def _ranked(self, reading: Reading, parts: dict[str, float]) -> Ranked:
        return Ranked(
            event=reading.event,
            score=round(sum(parts.values()), 4),
            parts=parts,
            span=reading.span,
            words=tuple(self._query.terms[number].word for number in sorted(reading.terms)),
            coverage=reading.coverage,
            similarity=reading.similarity,
            verbatim=reading.verbatim == 1,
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
        verdicts = [_RERANKER_WEIGHT * v for v in reranker.score(self._query.text, [hit.passage for hit in best])]
        judged = [
            replace(hit, score=round(hit.score + verdict, 4), parts=hit.parts | {"reranker": verdict})
            for hit, verdict in zip(best, verdicts, strict=True)
        ]
        return _in_order(judged) + hits[_RERANKED:]


def _in_order(hits: Iterable[Ranked]) -> list[Ranked]:
    return sorted(hits, key=lambda hit: (-hit.score, seniority(hit.event)))
