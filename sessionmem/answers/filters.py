"""Narrowing an answer to some sessions, kinds of event or times."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TypeVar, get_args

import msgspec
from msgspec import Struct

from sessionmem.errors import NotFoundError, UsageError
from sessionmem.model import Kind, Session, StoredEvent
from sessionmem.store import Store
from sessionmem.store.event_query import EventFilter
from sessionmem.times import iso

T = TypeVar("T")

KINDS: tuple[str, ...] = get_args(Kind)

When = str | datetime | None
"""An instant, or a date as people type it: `2026-03-01`, `March`, `2 weeks ago`, `yesterday`."""


class Filters(Struct, frozen=True, kw_only=True):
    """What the user asked for, as typed. `since` counts from a period's start, `until` and `as_of` to its end.

    `as_of` also hides results that arrived later, and is the "now" that other time words count from.
    What has no time passes every time filter.
    """

    project: str | None = None
    session: str | None = None
    producer: str | None = None
    kind: str | Sequence[str] | None = None
    failed: bool = False
    since: When = None
    until: When = None
    as_of: When = None

    def resolve(self, store: Store) -> EventFilter:
        """The filters in the store's own terms. Raises an error that says what is unknown or makes no sense."""
        kinds = frozenset(as_tuple(self.kind))
        if unknown := kinds.difference(KINDS):
            raise UsageError(f"{min(unknown)!r} is no kind of event. Choose from {', '.join(KINDS)}.")
        as_of = _bound("as-of", self.as_of, None, end=True)
        since, until = _bound("since", self.since, as_of, end=False), _bound("until", self.until, as_of, end=True)
        if since and until and since > until:
            raise UsageError(f"since ({since}) is later than until ({until}). Swap them, or give the year.")
        return EventFilter(
            owner=store.owner,
            sessions=self._session_ids(store),
            kinds=kinds or None,
            failed=self.failed,
            since=since,
            until=min(filter(None, (until, as_of)), default=None),
            as_of=as_of,
        )

    def sessions(self, store: Store) -> list[Session]:
        """The sessions that pass and overlap the time asked for, newest first."""
        return store.sessions_passing(self.resolve(store))

    def _session_ids(self, store: Store) -> frozenset[int] | None:
        if self.session is None and self.project is None and self.producer is None:
            return None
        projects = None
        if self.project is not None:
            from sessionmem.store.projects import resolve

            projects = resolve(store, self.project)
        ids = store.session_ids(
            name=None if self.session is None else store.find_session(self.session).id,
            projects=projects,
            producer=None if self.producer is None else _producer(store, self.producer),
        )
        return frozenset(ids.values())


def check_limit(limit: int | None) -> None:
    """Refuse a limit below 1. None means no limit."""
    if limit is not None and limit < 1:
        raise UsageError(f"The limit must be at least 1, not {limit}.")


def as_tuple(given: str | Iterable[T] | None) -> tuple[str | T, ...]:
    """An argument that may be one string, several items or None, as a tuple."""
    return (given,) if isinstance(given, str) else tuple(given or ())


def as_known(event: StoredEvent, event_filter: EventFilter) -> StoredEvent:
    """The event as it stood at the filter's `as_of`: a call whose result came later has none yet."""
    if event_filter.as_of and event.ended and event.ended > event_filter.as_of and event.output:
        return msgspec.structs.replace(event, text=event.call, ok=None, exit_code=None, pending=True)
    return event


def clock(as_of: str | None) -> datetime:
    """The moment that time words count from."""
    return datetime.fromisoformat(as_of) if as_of else datetime.now().astimezone()


def _producer(store: Store, text: str) -> str:
    """The producer whose name is `text`, or else the only one whose name begins with it."""
    known = store.producers()
    fitting = [name for name in known if name == text.lower()] or [n for n in known if n.startswith(text.lower())]
    if len(fitting) != 1:
        raise NotFoundError(f"The archive has no producer named {text!r}. It has: {', '.join(known) or 'none'}.")
    return fitting[0]


def _bound(name: str, value: When, as_of: str | None, *, end: bool) -> str | None:
    """The first or last millisecond of what `value` names."""
    if not isinstance(value, str):
        return iso(value)
    from sessionmem.text.periods import parse_period

    period = parse_period(value, clock(as_of))
    if period is None:
        raise UsageError(f"{name}: {value!r} is not a date. Try 2026-03-01, March, yesterday or '2 weeks ago'.")
    return iso(period.last if end else period.start)
