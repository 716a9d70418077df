"""The `search` and `timeline` answers: a ranking's hits as they are shown, by score or in order of time."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from sessionmem.answers import notes
from sessionmem.answers.filters import Filters, as_known, clock
from sessionmem.answers.search.query import parse_query
from sessionmem.answers.search.ranked import Ranked, Ranking, Route, is_lookup
from sessionmem.answers.search.routing import ranking
from sessionmem.model import Event, Result, Session, StoredEvent
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store import Store, pins
from sessionmem.store.event_query import EventFilter
from sessionmem.store.pins import Pin
from sessionmem.terminal import count
from sessionmem.text.decoding import well_formed
from sessionmem.text.passages import excerpt
from sessionmem.text.words import composed

_SHOWN_CALL = 160

_ENOUGH_WORDS, _ENOUGH_SIMILARITY = 0.7, 0.45
_TOPIC_KINDS = ("user", "assistant", "edit")  # Not output: a long one has most words somewhere.
_HITS_FOR_EACH_MOMENT, _FEWEST_HITS = 6, 180
_REQUEST_LENGTH = 200

_Found = list[tuple[StoredEvent, str]]  # events, each with the text to show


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
    """`mode` is the one that ran, and never `auto`. `notes` are the pinned ones that have most of the query's words."""

    query: str
    mode: Route
    hits: tuple[Hit, ...]
    notes: tuple[Pin, ...] = ()


class Moment(Event, frozen=True, kw_only=True):
    """The event that stands for an episode. `request` is what a person asked for there, if that is another event."""

    project: str | None = None
    title: str | None = None
    request: Event | None = None


class Timeline(Result, frozen=True, kw_only=True):
    """Oldest first; moments with no time come last. `omitted` counts the earlier ones that the limit cut."""

    subject: str | None
    follows: Literal["topic", "file", "requests"]
    moments: tuple[Moment, ...]
    omitted: int = 0


def search(
    workspace: Workspace, query: str, filters: Filters, *, limit: int, mode: str, by: str, copies: bool, explain: bool
) -> Search:
    found = ranking(workspace, query, filters, limit, mode, by, copies=copies, correct_typos=True)
    sessions = {name: workspace.store.session(name) for name in {hit.event.session for hit in found.hits}}
    hits = tuple(_hit(ranked, sessions[ranked.event.session], explain) for ranked in found.hits)
    warnings = (*found.warnings, *_inexact_warning(query, found), *_untimed_warning(hits, filters))
    pinned = notes.passing(workspace.store, filters) if mode not in ("literal", "regex") else []
    fitting = tuple(pins.about(pinned, query)[:limit]) if pinned else ()
    return Search(query=well_formed(query), mode=found.route, hits=hits, notes=fitting, warnings=warnings)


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


def _untimed_warning(events: tuple[Event, ...], filters: Filters) -> tuple[str, ...]:
    untimed = sum(event.time is None for event in events)
    if untimed and (filters.since or filters.until or filters.as_of):
        return (f"Kept {count(untimed, 'event')} with no time, which may lie outside the dates you gave.",)
    return ()


def _shown(ranked: Ranked) -> str:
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
        **ranked.event.public_fields(_shown(ranked)),
        score=ranked.score,
        project=session.project if session else None,
        title=session.title if session else None,
        folded=ranked.folded,
        explanation=Explanation(ranked.words, similarity, {n: p for n, p in parts.items() if p}) if explain else None,
    )


def timeline(workspace: Workspace, subject: str | None, filters: Filters, limit: int) -> Timeline:
    """A topic, a file or a project in order, with one moment for each episode."""
    store, event_filter = workspace.store, filters.resolve(workspace.store)
    subject = well_formed(subject or "").strip() or None
    follows: Literal["topic", "file", "requests"]
    warnings: tuple[str, ...] = ()
    if subject is None:
        follows, (found, omitted) = "requests", _openings(store, event_filter, limit)
    elif edits := _edits(store, event_filter, subject):
        follows, (found, omitted) = "file", _latest(edits, limit)
    else:
        is_exact = parse_query(subject, clock(event_filter.as_of)).is_exact
        is_narrowed = is_exact or event_filter.kinds or event_filter.failed
        searched = filters if is_narrowed else replace(filters, kind=_TOPIC_KINDS)
        ranked = ranking(workspace, subject, searched, max(_HITS_FOR_EACH_MOMENT * limit, _FEWEST_HITS))
        follows, warnings = "topic", ranked.warnings
        about = {hit.event.episode: hit for hit in reversed(ranked.hits) if _is_about(hit, is_exact)}
        found, omitted = _latest([(hit.event, _shown(hit)) for hit in about.values()], limit)
    moments = tuple(_moment(store, event, text) for event, text in found)
    warnings += _untimed_warning(moments, filters)
    return Timeline(subject=subject, follows=follows, moments=moments, omitted=omitted, warnings=warnings)


def _latest(found: Iterable[tuple[StoredEvent, str]], limit: int) -> tuple[_Found, int]:
    ordered = sorted(found, key=lambda pair: (pair[0].time or "~", pair[0].session, pair[0].id))
    return ordered[-limit:], max(len(ordered) - limit, 0)


def _is_about(hit: Ranked, is_exact: bool) -> bool:
    """Whether the hit is clearly about the topic. A ranking also returns weak matches."""
    is_close = hit.verbatim
    if not is_exact:
        is_close |= hit.coverage >= _ENOUGH_WORDS or (hit.similarity or 0) >= _ENOUGH_SIMILARITY
    return is_close and hit.event.is_evidence and hit.event.kind != "context" and not is_lookup(hit.event)


def _openings(store: Store, event_filter: EventFilter, limit: int) -> tuple[_Found, int]:
    """The first request of each episode; or with a filter on events, the first event that passes."""
    query = store.query(event_filter).own()
    ids = (query if event_filter.kinds or event_filter.failed else query.of_kind("user")).first_id_of_each_episode()
    events = [as_known(event, event_filter) for event in store.events_by_id(ids[-limit:]).values()]
    return _latest([(event, excerpt(event.text, 0, 0)) for event in events], limit)[0], max(len(ids) - limit, 0)


def _edits(store: Store, event_filter: EventFilter, subject: str) -> _Found:
    """Each episode's first edit of a file whose path ends with `subject`, or is the end of it."""
    path = composed(subject).replace("\\", "/").removeprefix("./")
    name = path.rpartition("/")[2]
    if not name or (path.isalpha() and path.islower()):  # A plain word is a topic.
        return []
    first: dict[int, tuple[StoredEvent, str]] = {}
    for whole in store.query(event_filter).of_kind("edit").own().may_touch(name).events("id"):
        files = [f"/{composed(file)}".replace("\\", "/") for file in whole.files]
        fits = any(file.endswith(f"/{path}") or path.endswith(file) for file in files)
        if fits and whole.ok is not False and whole.episode not in first:
            event = as_known(whole, event_filter)
            start = event.text.rfind("\n", 0, max(event.text.find(name), 0)) + 1
            first[event.episode] = (event, excerpt(event.text[start:], 0, 0))
    return list(first.values())


def _moment(store: Store, event: StoredEvent, text: str) -> Moment:
    session = store.session(event.session)
    request = store.query().in_episode(event.episode).between(0, event.id - 1).of_kind("user").own().first("id")
    return Moment(
        **event.public_fields(text),
        project=session.project if session else None,
        title=session.title if session else None,
        request=request.cite(excerpt(request.text, 0, 0, _REQUEST_LENGTH)) if request else None,
    )
