"""Which events a query may see, in terms that the store and every index can apply before they cut to the best."""

import json
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from sessionmem.model import StoredEvent
from sessionmem.store.reader import Store

COPY = "(e.inherited OR e.kind = 'context')"
"""The SQL condition for events whose text the indexes hold once, however many there are."""


def is_copy(event: StoredEvent) -> bool:
    return event.inherited or event.kind == "context"


def milliseconds(time: str) -> int:
    return round(datetime.fromisoformat(time).timestamp() * 1000)


class Match(NamedTuple):
    """What an index found: an event, or with `event` 0 only a text, whose events the store must name."""

    event: int
    digest: int


class EventFilter(Struct, frozen=True, kw_only=True):
    """None lets everything through. `since` and `until` are inclusive, and `until` is never after `as_of`."""

    owner: int
    sessions: frozenset[int] | None = None
    kinds: frozenset[str] | None = None
    failed: bool = False
    since: str | None = None
    until: str | None = None
    as_of: str | None = None

    @property
    def is_timed(self) -> bool:
        return bool(self.since or self.until)

    def overlaps(self, start: str | None, end: str | None = None) -> bool:
        """Whether an instant or a stretch touches the time asked for. An unknown time does."""
        first, last = start or end, end or start
        if first is None or last is None:
            return True
        return (not self.since or last >= self.since) and (not self.until or first <= self.until)

    def admits(self, event: StoredEvent) -> bool:
        return (
            (self.sessions is None or event.session_id in self.sessions)
            and (self.kinds is None or event.kind in self.kinds)
            and (not self.failed or event.ok is False)
            and self.overlaps(event.time)
        )

    def sql(self) -> tuple[str, list[object]]:
        """A condition for `Store.select`, and its parameters. An event with no time is judged by its session's."""
        conditions: dict[str, object] = {}
        if self.sessions is not None:
            conditions["e.session IN (SELECT value FROM json_each(?))"] = json.dumps(list(self.sessions))
        if self.kinds is not None:
            conditions["e.kind IN (SELECT value FROM json_each(?))"] = json.dumps(list(self.kinds))
        if self.failed:
            conditions["e.ok = ?"] = 0
        if self.since:
            conditions["coalesce(coalesce(e.time, s.ended) >= ?, 1)"] = self.since
        if self.until:
            conditions["coalesce(coalesce(e.time, s.started) <= ?, 1)"] = self.until
        return " AND ".join(conditions) or "1", list(conditions.values())

    def copied_texts(self, store: Store) -> list[int] | None:
        """The digests of the copies that pass, if the filters single some out. An index cannot tell these itself."""
        if self.sessions is None and (self.kinds is None or "context" not in self.kinds):
            return None
        where, parameters = self.sql()
        sql = f"""SELECT digest FROM texts WHERE id IN (
                      SELECT e.text FROM events e JOIN sessions s ON s.id = e.session
                      WHERE s.owner = ? AND {COPY} AND {where})"""
        return [digest for (digest,) in store.database.execute(sql, (self.owner, *parameters))]
