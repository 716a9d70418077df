"""What is measured about each candidate of a question or of keywords. Every signal runs from 0 to 1."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sessionmem.answers.search.query import Query
from sessionmem.answers.search.reading import WORK, Reading
from sessionmem.answers.search.standing import is_lookup
from sessionmem.model import StoredEvent
from sessionmem.store.event_filter import milliseconds
from sessionmem.text.words import fold

_CONTRAST_RANGE = 0.6  # A contrast this far below the best counts for nothing.
_USUAL_CONTRAST = 0.1
_SUBSTANTIAL = 800  # characters
_LEAD, _OPENING = 200, 600
_NEAR_MILLISECONDS = 120_000
_STRONG = 0.7

_LABEL = re.compile(r"([A-Z][\w.-]*): ")
_INTENT = re.compile(r"(?:\W*(?:now|next|first|ok|okay),? )?(?:I['’]ll|I will|let me|let['’]s|I['’]m \w+ing)\b", re.I)
_REASON = re.compile(
    r"\b(?:because|caus(?:e|ed|ing)|reason|due to|since|the (?:issue|problem|bug|failure|culprit) (?:is|was)|found"
    r"|turns out|that['’]s why|explains)\b|, so\b"
)
_TIME = re.compile(r"\b(?:yesterday|ago|last|next|recently|tomorrow|today|since|weeks?|weekend|months?|years?)\b")


class Surroundings(NamedTuple):
    shares: Sequence[float]  # of each of the query's words
    beside: Mapping[int, tuple[list[int], list[int]]]  # the messages before and after each event, nearest first
    episodes: Mapping[int, float]  # each episode's contrast with the query
    links: Mapping[int, int]  # for an edit or a failure, the best match that names its file or quotes its error


class Scale:
    """Puts a candidate's match by words and by meaning in proportion to the best among all."""

    def __init__(self, readings: Sequence[Reading]) -> None:
        self._words = max((reading.bm25 + reading.together for reading in readings), default=0) or 1
        self._closest = max((r.contrast for r in readings if r.contrast is not None), default=None)

    def words(self, reading: Reading) -> float:
        return (reading.bm25 + reading.together) / self._words

    def synonyms(self, reading: Reading) -> float:
        return min(2 * reading.related / self._words, 1)

    def meaning(self, reading: Reading, contrast: float | None) -> float:
        """For what has no vector, a guess from its words."""
        if self._closest is None:
            return 0.0
        if contrast is None:
            return 0.3 + 0.5 * self.words(reading)
        return max(0.0, 1 - (self._closest - contrast) / _CONTRAST_RANGE)

    def own(self, reading: Reading) -> float:
        """One figure for how well an event matches by itself, which is what it lends to those around it."""
        match = self.words(reading)
        if self._closest is not None:
            match = 0.6 * match + 0.4 * self.meaning(reading, reading.contrast) ** 2
        return match * (0.6 if is_lookup(reading.event) else 0.85 if reading.event.kind in WORK else 1)


def measure(query: Query, readings: Sequence[Reading], surroundings: Surroundings) -> list[dict[str, float]]:
    scale = Scale(readings)
    context = _Context(query, readings, scale, surroundings)
    order = _order(query, [reading.event for reading in readings if scale.own(reading) >= _STRONG])
    return [
        _text(query, reading, scale)
        | context.around(reading)
        | _kind(query, reading)
        | {"time": timeliness(query, reading.event.time), "order": order.get(reading.event.id, 0.0)}
        for reading in readings
    ]


def _text(query: Query, reading: Reading, scale: Scale) -> dict[str, float]:
    """A few words can match a query closely and still tell little, so a match counts for more in a longer message."""
    is_work = reading.event.kind in WORK
    substance = 0 if is_work else min(len(reading.event.text) / _SUBSTANTIAL, 1)
    words, meaning = scale.words(reading), scale.meaning(reading, reading.contrast)
    return {
        "words": words,
        "words of a call": words * is_work,
        "keywords": words * (query.shape == "words"),
        "words with substance": words * substance,
        "synonyms": scale.synonyms(reading),
        "pairs": reading.pairs,
        "near the start": 0 if is_work or not reading.terms else 1 / (1 + reading.span[0] / _LEAD),
        "verbatim": reading.verbatim * (len(query.text.split()) > 1),
        "meaning": meaning,
        "meaning of the opening": scale.meaning(reading, reading.opening_contrast),
        "meaning with substance": meaning * substance,
        "substance": substance,
        "slight": 0 if is_work else 1 - min(len(reading.event.text) / 150, 1),
        "sprawl": min(math.log(max(len(reading.event.text) / 400, 1)) / 5, 1),
    }


def _kind(query: Query, reading: Reading) -> dict[str, float]:
    """What sort of event it is, and whether that is the sort that the question asks for."""
    event = reading.event
    is_work, looks = event.kind in WORK, is_lookup(event)
    opening = "" if is_work else event.text[:_OPENING].lower()
    is_deed = "deed" in query.asks and is_work and not looks
    speaker = event.speaker or (label[1] if not is_work and (label := _LABEL.match(event.text)) else "")
    return {
        "call": is_work,
        "edit": event.kind == "edit",
        "lookup": looks,
        "aside": event.kind in ("reasoning", "other") or event.name in ("plan", "script"),
        "final answer": event.name == "final",
        "announcement": event.kind == "assistant" and _INTENT.match(opening) is not None,
        "my words": "my words" in query.asks and event.kind == "user",
        "first person": "me" in query.asks and event.kind == "user",
        "deed": is_deed,
        "words of the deed": is_deed * reading.in_call,
        "reason": "why" in query.asks and _REASON.search(opening) is not None,
        "agent's reason": "why" in query.asks and event.kind == "assistant",
        "date": "when" in query.asks and _TIME.search(opening) is not None,
        "speaker": bool(speaker) and any(fold(speaker) == term.word for term in query.terms),
    }


class _Context:
    """How well the events around a candidate match."""

    def __init__(self, query: Query, readings: Sequence[Reading], scale: Scale, surroundings: Surroundings) -> None:
        self._surroundings, self._asks_why = surroundings, "why" in query.asks
        self._readings = {reading.event.id: reading for reading in readings}
        self._own = {reading.event.id: scale.own(reading) for reading in readings}
        self._meanings = {r.event.id: scale.meaning(r, r.contrast) for r in readings if r.contrast is not None}
        self._times = {r.event.id: milliseconds(r.event.time) for r in readings if r.event.time}
        self._episodes: dict[int, list[StoredEvent]] = defaultdict(list)
        self._sessions: dict[int, float] = defaultdict(float)
        for reading in readings:
            event = reading.event
            self._episodes[event.episode].append(event)
            self._sessions[event.session_id] = max(self._sessions[event.session_id], self._own[event.id])

    def around(self, reading: Reading) -> dict[str, float]:
        event, episode = reading.event, self._episodes[reading.event.episode]
        before, after = self._surroundings.beside.get(event.id, ([], []))
        previous = self._readings[before[0]].event if before and before[0] in self._readings else None
        is_reply = previous is not None and previous.kind != event.kind and event.kind not in WORK
        meanings = self._surroundings.episodes
        requests = [other.id for other in episode if other.kind == "user" and other.id < event.id]
        request = self._own[max(requests)] if requests else 0.0
        return {
            "previous": self._best(before[:1]),
            "before that": self._best(before[1:]),
            "next": self._best(after[:1]),
            "meaning beside": max((self._meanings.get(other, 0.0) for other in before[:1] + after[:1]), default=0),
            "answer": self._best(before[:1]) if is_reply and previous and "?" in previous.text[-120:] else 0,
            "request": request * (event.name == "final"),
            "request explained": request * (self._asks_why and event.kind == "assistant"),
            "words with the previous": self._coverage([event.id, *before[:1]]),
            "words around": self._coverage([event.id, *before, *after]),
            "at that moment": max((self._nearness(event, other) for other in episode), default=0),
            "link": self._own.get(self._surroundings.links.get(event.id, 0), 0.0),
            "episode": self._best(other.id for other in episode),
            "episode's meaning": max(meanings.get(event.episode, _USUAL_CONTRAST), 0) if meanings else 0,
            "session": self._sessions[event.session_id],
            "opens": not before,
        }

    def _best(self, events: Iterable[int]) -> float:
        return max((self._own.get(event, 0.0) for event in events), default=0.0)

    def _coverage(self, events: Iterable[int]) -> float:
        terms = {term for event in events if event in self._readings for term in self._readings[event].terms}
        return math.fsum(self._surroundings.shares[term] for term in terms)

    def _nearness(self, event: StoredEvent, other: StoredEvent) -> float:
        if other is event or event.id not in self._times or other.id not in self._times:
            return 0.0
        return self._own[other.id] * math.exp(-abs(self._times[event.id] - self._times[other.id]) / _NEAR_MILLISECONDS)


def timeliness(query: Query, time: str | None) -> float:
    """1 inside the period that the query names, falling off outside it; a half when the time is unknown."""
    if query.period is None:
        return 0.0
    if time is None:
        return 0.5
    start, end, rough = query.period
    moment = datetime.fromisoformat(time)
    early = timedelta(0) if query.side == "before" else start - moment
    late = timedelta(0) if query.side == "after" else moment - end
    slack = rough + min(end - start, timedelta(days=30)) / 8 + timedelta(hours=12)
    if late > timedelta(0):  # People tell of a thing in the days after it.
        return 1 / (1 + (late / (slack + timedelta(days=4))) ** 2)
    return 1 / (1 + (max(early, timedelta(0)) / slack) ** 2)


def _order(query: Query, strong: Sequence[StoredEvent]) -> dict[int, float]:
    """For "the first time" or "the latest": 1 for the strong matches in the episode at that end, then less."""
    if query.order is None:
        return {}
    timed = sorted((e for e in strong if e.time), key=lambda e: (e.time, e.ref), reverse=query.order == "latest")
    places = {episode: place for place, episode in enumerate(dict.fromkeys(event.episode for event in timed))}
    return {event.id: 1 / (1 + places[event.episode]) for event in timed}
