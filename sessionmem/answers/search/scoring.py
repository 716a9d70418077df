"""Scoring candidates. A score is a sum of named parts, which `--explain` shows."""

from collections.abc import Sequence

from sessionmem.answers.search import signals
from sessionmem.answers.search.matching import Candidate
from sessionmem.answers.search.query import Query
from sessionmem.answers.search.ranked import CALL_KINDS, is_lookup, original_first, why_not_original

Scored = list[tuple[Candidate, dict[str, float]]]

WEIGHTS: dict[str, dict[str, tuple[float, float]]] = {
    "words": {
        "words": (0.1, 0.17),
        "words of a call": (0.03, 0.03),
        "keywords": (0.36, 0.38),
        "words in a long message": (0.02, 0.16),
        "synonyms": (0.3, 0.43),
        "near the start": (0.05, 0.18),
        "pairs": (0.12, 0.17),
    },
    "exact text": {
        "verbatim": (0.3, 0.3),
    },
    "meaning": {
        "meaning": (0.12, 0.0),
        "meaning of the opening": (0.1, 0.0),
        "meaning in a long message": (0.26, 0.0),
    },
    "neighbours": {
        "previous": (0.01, 0.03),
        "before the previous": (0.06, 0.06),
        "next": (0.02, 0.07),
        "meaning beside": (0.14, 0.0),
        "answer": (0.11, 0.17),
        "request": (0.04, 0.0),
        "request explained": (0.09, 0.1),
        "words with the previous": (0.16, 0.16),
        "words around": (0.18, 0.15),
        "close in time": (0.07, 0.09),
    },
    "shared file or error": {
        "link": (0.03, 0.06),
    },
    "episode": {
        "episode": (0.08, 0.06),
        "episode's meaning": (0.1, 0.0),
    },
    "session": {
        "session": (0.12, 0.15),
        "first message": (0.07, 0.07),
    },
    "kind": {
        "call": (-0.18, -0.16),
        "edit": (0.02, 0.03),
        "lookup": (-0.1, -0.2),
        "reasoning or plan": (-0.25, -0.24),
        "final answer": (0.06, 0.08),
        "announcement": (-0.05, -0.04),
        "length": (-0.04, 0.0),
        "very short": (-0.14, -0.08),
        "very long": (-0.3, -0.14),
    },
    "what was asked for": {
        "my words": (0.2, 0.13),
        "first person": (0.2, 0.26),
        "action": (0.28, 0.26),
        "words of the action": (0.4, 0.38),
        "reason": (0.14, 0.13),
        "agent's reason": (0.09, 0.09),
        "date": (0.19, 0.17),
        "speaker": (0.21, 0.2),
    },
    "time": {
        "time": (0.42, 0.42),
        "order": (0.2, 0.2),
    },
}
"""Each part of a score, and its signals' weights with a model and without. tests/benchmarks/search_fit.py fits them."""

_CLOSE_TO_A_QUESTION, _CLOSE_TO_WORDS, _CLOSE_AT_ALL = 0.25, 0.35, 0.15
"""Cosines below which a text that shares no word with the query is about something else. Nonsense words reach 0.3."""
_IS_ORIGIN = 0.19  # `_origin` gives 0.2 or more to output and to a person's message.
_NOT_ORIGINAL = -0.35
_INJECTED = -0.5  # Instructions are long and stand beside every request, so they match many questions a little.


def is_close(query: Query, candidate: Candidate) -> bool:
    """Whether the candidate matches by its meaning alone."""
    return (candidate.similarity or 0) >= (_CLOSE_TO_A_QUESTION if query.shape == "question" else _CLOSE_TO_WORDS)


def by_signals(query: Query, candidates: Sequence[Candidate], surroundings: signals.Surroundings) -> Scored:
    """For a question or keywords. Keeps what matches, what is linked to a match, and with a model the next message."""
    has_model = any(candidate.similarity is not None for candidate in candidates)
    matching = {candidate.event.id for candidate in candidates if candidate.terms or is_close(query, candidate)}
    kept = matching | {event for event, match in surroundings.links.items() if match in matching}
    column = 0 if has_model else 1
    return [
        (
            candidate,
            {part: sum(pair[column] * measured[name] for name, pair in own.items()) for part, own in WEIGHTS.items()},
        )
        for candidate, measured in zip(candidates, signals.measure(query, candidates, surroundings), strict=True)
        if candidate.event.id in kept
        or (has_model and matching.intersection(surroundings.beside.get(candidate.event.id, ([], []))[0][:1]))
    ]


def by_meaning(query: Query, candidates: Sequence[Candidate]) -> Scored:
    return [
        (candidate, {"meaning": candidate.similarity, "time": 0.2 * signals.in_period(query, candidate.event.time)})
        for candidate in candidates
        if candidate.similarity is not None and candidate.similarity >= _CLOSE_AT_ALL
    ]


def by_exactness(query: Query, candidates: Sequence[Candidate]) -> Scored:
    """For an error, a hash, a path or an identifier. The exact text ranks first, and above all where it arose."""
    scale = signals.Scale(candidates)
    seeks_origin = query.shape == "pasted" or any(term.is_hash for term in query.terms)
    scored = []
    for candidate in candidates:
        if candidate.terms:
            words = 0.4 * scale.words(candidate) + 0.2 * candidate.pairs
            parts = {"exact text": 1.0} if candidate.verbatim and seeks_origin else {"words": words}
            parts |= {"exact text": 1.0} if candidate.verbatim else {}
            parts["kind"] = _origin(candidate) * candidate.in_passage if seeks_origin else _mention(candidate)
            scored.append((candidate, parts))
    origins = [pair for pair in scored if pair[0].verbatim and pair[1]["kind"] >= _IS_ORIGIN]
    if seeks_origin and origins:  # The earliest event in which the exact text arose gets a bonus.
        min(origins, key=lambda pair: original_first(pair[0].event))[1]["first"] = 0.1
    return scored


def _origin(candidate: Candidate) -> float:
    """An error arises in a command's output, or a person pastes it. Elsewhere it is quoted, written or searched for."""
    event = candidate.event
    if is_lookup(event) and (event.ok is not False or candidate.span[0] < event.call_length):
        return -0.2
    if event.kind == "user" or (event.kind in CALL_KINDS and candidate.span[0] >= event.call_length):
        return 0.25 if event.kind == "user" or event.ok is False else 0.2
    return 0.1 if event.kind == "assistant" else 0.0


def _mention(candidate: Candidate) -> float:
    """A path or a name matters most where it was discussed or changed."""
    if is_lookup(candidate.event):
        return -0.2
    return 0.15 if candidate.event.kind in ("user", "assistant", "edit") else 0.0


def demote_copies(scored: Scored) -> None:
    """Put context, inherited copies, undone turns and summaries below an original that matches as well."""
    for candidate, parts in scored:
        if reason := why_not_original(candidate.event):
            is_injected = candidate.event.kind == "context" and candidate.event.name != "task"
            parts[reason] = _INJECTED if is_injected else _NOT_ORIGINAL
