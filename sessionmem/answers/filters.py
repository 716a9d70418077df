"""Narrowing an answer to some sessions, kinds of event or times."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import get_args

import msgspec
from msgspec import Struct

from sessionmem.errors import NotFoundError, UsageError
from sessionmem.model import Kind, Session, StoredEvent
from sessionmem.store import Store
from sessionmem.store.event_filter import EventFilter
from sessionmem.times import iso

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
        kinds = frozenset([self.kind] if isinstance(self.kind, str) else self.kind or ())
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
        event_filter, ids = self.resolve(store), store.session_ids()
        return [
            session
            for session in store.sessions()
            if (event_filter.sessions is None or ids[session.id] in event_filter.sessions)
            and event_filter.overlaps(session.started, session.ended)
        ]

    def _session_ids(self, store: Store) -> frozenset[int] | None:
        conditions: dict[str, str] = {}
        if self.session is not None:
            conditions["name = ?"] = store.find_session(self.session).id
        if self.project is not None:
            from sessionmem.store.projects import resolve

            conditions["project IN (SELECT value FROM json_each(?))"] = json.dumps(list(resolve(store, self.project)))
        if self.producer is not None:
            conditions["producer = ?"] = _producer(store, self.producer)
        if not conditions:
            return None
        sql = f"SELECT id FROM sessions WHERE owner = ? AND {' AND '.join(conditions)}"
        return frozenset(row[0] for row in store.database.execute(sql, (store.owner, *conditions.values())))


def as_known(event: StoredEvent, event_filter: EventFilter) -> StoredEvent:
    """The event as it stood at the filter's `as_of`: a call whose result came later has none yet."""
    if event_filter.as_of and event.ended and event.ended > event_filter.as_of and event.output:
        return msgspec.structs.replace(event, text=event.call, ok=None, exit_code=None, pending=True)
    return event


def clock(as_of: str | None) -> datetime:
    """The moment that time words count from."""
    return datetime.fromisoformat(as_of) if as_of else datetime.now().astimezone()


def _producer(store: Store, text: str) -> str:
    """The producer that is called `text`, or is the only one to begin so."""
    sql = "SELECT DISTINCT producer FROM sessions WHERE owner = ? AND producer IS NOT NULL"
    known: list[str] = sorted(name for (name,) in store.database.execute(sql, (store.owner,)))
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
