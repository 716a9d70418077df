"""Which events a query may see, in terms that the store and every index can apply before they cut to the best."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from sessionmem.model import StoredEvent

# SQL conditions on `events e`.
OWN = "NOT (e.inherited OR e.undone OR e.echo)"
"""The session's own work, not taken back. Less compaction summaries, this is `StoredEvent.is_evidence`."""
REQUEST = "(e.kind = 'user' OR (e.kind = 'context' AND e.name IS 'task'))"
"""A person's message, or one agent's task for another."""
COPY = "(e.inherited OR e.kind = 'context')"
"""The same as `is_copy`."""


def is_copy(event: StoredEvent) -> bool:
    """Whether the indexes hold the event's text only once, however many such events have it."""
    return event.inherited or event.kind == "context"


def milliseconds(time: str) -> int:
    return round(datetime.fromisoformat(time).timestamp() * 1000)


class IndexHit(NamedTuple):
    """An event that an index found, and its text's digest. If `event` is 0, the index knows only the text."""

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
