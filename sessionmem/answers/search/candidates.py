"""A candidate for a ranked search, and loading candidates from the store."""

import re
from collections.abc import Collection, Iterator

from msgspec import Struct
from msgspec.structs import replace

from sessionmem.answers.filters import as_known
from sessionmem.answers.search.originality import original_first
from sessionmem.answers.search.query import Query
from sessionmem.model import StoredEvent
from sessionmem.store import Store
from sessionmem.store.event_filter import EventFilter, IndexHit
from sessionmem.times import iso

CALL_KINDS = ("command", "edit", "tool")
_LINKS_CONSIDERED = 12  # the edits and failures nearest to an event
_CHARACTERS_READ_FOR_LINKS = 4000
_FILE_NAME = re.compile(r"[\w-]+(?:\.[\w-]+)*\.[A-Za-z]\w*|\.[a-z]{3,}")
_QUOTED = re.compile(r"`([^`\n]{12,})`")


class Candidate(Struct):
    """An event, and how well its own text matches. A share runs from 0 to 1, and weighs each query word by rarity."""

    event: StoredEvent
    terms: frozenset[int] = frozenset()  # the numbers of the query's terms that the text has
    bm25: float = 0.0
    coverage: float = 0.0  # the share of the query anywhere in the text
    in_passage: float = 0.0  # the share within the best passage
    in_call: float = 0.0  # the share within the call, without its output
    synonyms: float = 0.0  # as `bm25`, for the words of which the text has only a synonym
    pairs: float = 0.0  # the share of the query's adjacent words that are adjacent here too
    verbatim: float = 0.0  # 1 if the text has the whole query, else the share of its quoted phrases that it has
    span: tuple[int, int] = (0, 0)  # the best passage
    similarity: float | None = None  # the cosine between the query and the closest piece of the text
    contrast: float | None = None  # the same, once most of what all the archive's texts share is subtracted
    opening_contrast: float | None = None  # that of the first piece, which usually says what a message is about


def within_period(query: Query, event_filter: EventFilter) -> EventFilter | None:
    """The filter narrowed to the time that the query names, so that events of that time are among the candidates."""
    if query.period is None:
        return None
    start, end, rough = query.period
    since = None if query.side == "before" else iso(start - rough)
    until = None if query.side == "after" else iso(end + rough)
    since = max(filter(None, (since, event_filter.since)), default=None)
    until = min(filter(None, (until, event_filter.until)), default=None)
    return None if since and until and since > until else replace(event_filter, since=since, until=until)


def load(store: Store, event_filter: EventFilter, ids: Collection[int]) -> list[StoredEvent]:
    """Those of the events that pass the filter, as they stood at its `as_of`."""
    events = [as_known(event, event_filter) for event in store.query(event_filter).with_ids(ids).events()]
    return [event for event in events if event.ok is False or not event_filter.failed]


def load_hits(store: Store, event_filter: EventFilter, hits: Collection[IndexHit]) -> list[StoredEvent]:
    """The events that an index found. Where only copies of a text pass the filter, the first copy stands for it."""
    events = load(store, event_filter, {hit.event for hit in hits})
    for digest in {hit.digest for hit in hits} - {event.digest for event in events}:
        events += load_same_text(store, event_filter, digest, 1)
    return sorted({event.id: event for event in events}.values(), key=original_first)


def load_same_text(store: Store, event_filter: EventFilter, digest: int, limit: int) -> list[StoredEvent]:
    """The first events that pass the filter and have this text, the original first."""
    ids = store.query(event_filter).with_text(digest).ids("original first", limit)
    return sorted(load(store, event_filter, ids), key=original_first)


def load_linked(store: Store, event_filter: EventFilter, event: StoredEvent) -> Iterator[StoredEvent]:
    """The nearby edits of a file that a message or a failure names, and the nearby failures whose output it quotes.

    They belong to the event, though they may share no word with the query.
    """
    if event.kind not in ("user", "assistant") and event.ok is not False:
        return
    episode = store.query(event_filter).in_episode(event.episode)
    ids = {*episode.of_kind("edit").ids(), *episode.failed().ids()} - {event.id}
    nearest = sorted(ids, key=lambda other: (abs(other - event.id), other))[:_LINKS_CONSIDERED]
    text = (event.output or event.text)[:_CHARACTERS_READ_FOR_LINKS]
    names, quotes = set(_FILE_NAME.findall(text)), _QUOTED.findall(text)
    for other in load(store, event_filter, nearest):
        if other.ok is False:
            if any(" " in quote and quote in other.output for quote in quotes):
                yield other
        elif any(file.replace("\\", "/").rpartition("/")[2] in names for file in other.files):
            yield other
