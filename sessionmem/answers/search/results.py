"""The `search` answer."""

from msgspec import Struct

from sessionmem.answers.filters import Filters, clock
from sessionmem.answers.search.query import parse_query
from sessionmem.answers.search.ranked import Ranked, Ranking, Route
from sessionmem.answers.search.routing import ranking
from sessionmem.model import Event, Result, Session
from sessionmem.pipeline.workspace import Workspace
from sessionmem.terminal import count
from sessionmem.text.decoding import well_formed

_SHOWN_CALL = 160


class Explanation(Struct, frozen=True):
    """Why a hit matched: the query's words that it holds, its cosine with the query, and what its score sums."""

    words: tuple[str, ...]
    similarity: float | None
    parts: dict[str, float]


class Hit(Event, frozen=True, kw_only=True):
    """An event whose `text` is the passage that matched. `folded` near-duplicates were left out in its favour."""

    score: float
    project: str | None = None
    title: str | None = None
    folded: int = 0
    explanation: Explanation | None = None


class Search(Result, frozen=True, kw_only=True):
    """`mode` is the one that ran, and never `auto`."""

    query: str
    mode: Route
    hits: tuple[Hit, ...]


def search(
    workspace: Workspace, query: str, filters: Filters, *, limit: int, mode: str, by: str, copies: bool, explain: bool
) -> Search:
    found = ranking(workspace, query, filters, limit, mode, by, copies=copies, correct_typos=True)
    sessions = {name: workspace.store.session(name) for name in {hit.event.session for hit in found.hits}}
    hits = tuple(_hit(ranked, sessions[ranked.event.session], explain) for ranked in found.hits)
    warnings = (*found.warnings, *_inexact_warning(query, found), *untimed_warning(hits, filters))
    return Search(query=well_formed(query), mode=found.route, hits=hits, warnings=warnings)


def _inexact_warning(query: str, found: Ranking) -> tuple[str, ...]:
    """Warn if no hit has the pasted text, or no event has a keyword. A question's words need not occur."""
    if not found.hits or found.route == "semantic" or any(hit.verbatim for hit in found.hits):
        return ()
    shape = parse_query(query, clock(None)).shape
    if shape in ("token", "pasted"):
        return ("No hit has exactly that text. These have some of its words.",)
    held = {word for hit in found.hits for word in hit.words}
    unknown = [rarity.word for rarity in found.rarities if not rarity.events and rarity.word not in held]
    return (f"Not in the archive: {', '.join(unknown)}.",) if unknown and shape == "words" else ()


def untimed_warning(events: tuple[Event, ...], filters: Filters) -> tuple[str, ...]:
    untimed = sum(event.time is None for event in events)
    if untimed and (filters.since or filters.until or filters.as_of):
        return (f"Kept {count(untimed, 'event')} with no time, which may lie outside the dates you gave.",)
    return ()


def shown(ranked: Ranked) -> str:
    """The text to show for a hit: its passage, after the call's first line if the passage is from a call's output."""
    event, passage = ranked.event, ranked.passage
    if not (passage.startswith("…") and event.kind in ("command", "tool") and ranked.span[0] > event.call_length):
        return passage
    call = event.call.partition("\n")[0]
    return f"{call if len(call) <= _SHOWN_CALL else call[:_SHOWN_CALL] + '…'}\n{passage}"


def _hit(ranked: Ranked, session: Session | None, explain: bool) -> Hit:
    similarity = None if ranked.similarity is None else round(ranked.similarity, 3)
    parts = {name: round(part, 3) for name, part in sorted(ranked.parts.items(), key=lambda item: -item[1])}
    return Hit(
        **ranked.event.public_fields(shown(ranked)),
        score=ranked.score,
        project=session.project if session else None,
        title=session.title if session else None,
        folded=ranked.folded,
        explanation=Explanation(ranked.words, similarity, {n: p for n, p in parts.items() if p}) if explain else None,
    )
