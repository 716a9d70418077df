"""The events that lead up to a moment: those of a session, of its ancestors and of the subagents that it sent."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from msgspec.structs import replace

from sessionmem.derive.dialogue.turns import is_request
from sessionmem.model import Episode, Session, StoredEvent
from sessionmem.store import Store
from sessionmem.store.event_query import EventHeader, ref_number

UNARCHIVED = -1
"""Stands for the episode of events that the store has yet to see."""


@dataclass(frozen=True, eq=False)
class EpisodePart:
    """An episode's events up to the moment that is restored."""

    session: Session
    rows: list[EventHeader]
    episode: Episode | None
    """Set if the rows are the whole episode as the store has it, so that what is stored for it holds."""


class Lineage:
    """Parts of episodes, oldest first, without undone turns and without sessionmem's own output."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._loaded: dict[int, StoredEvent] = {}
        self.moment: str | None = None
        self.parts: list[EpisodePart] = []
        self.last_start = 0  # the part with which the session that was added last begins, ancestors included

    def add(
        self,
        session: Session,
        *,
        at: StoredEvent | None = None,
        tail: Sequence[StoredEvent] = (),
        inherit: bool = True,
    ) -> None:
        """Append a session, up to and including the event `at`. `tail` is what the store has yet to see of it."""
        self.last_start = len(self.parts)
        if inherit:
            self._add_ancestors(session.id, {session.id})
        stored = self._outline(session.id)
        rows = self._with_tail(stored, tail) if tail else stored
        if at:
            rows, self.moment = _until(rows, at.id), at.ended or at.time
        self._append(session, rows if inherit else [row for row in rows if not row.inherited], stored)

    def events(self, rows: Iterable[EventHeader]) -> list[StoredEvent]:
        """The rows' events. Inherited ones are given as the session's own, because its agent remembers them so."""
        wanted = [row.id for row in rows]
        if missing := [number for number in wanted if number not in self._loaded]:
            found = self._store.events_by_id(missing)
            self._loaded.update({number: self._as_known(event) for number, event in found.items()})
        return [self._loaded[number] for number in wanted if number in self._loaded]

    def newest(self) -> Iterator[EventHeader]:
        return (row for part in reversed(self.parts) for row in reversed(part.rows))

    def subagents(self, session: Session) -> list[tuple[int, Session, str | None]]:
        """Those that it had sent, newest first: each with its row number, and the time to cut it at if it went on."""
        end = self.moment
        if session.id != self.parts[-1].session.id:
            last = next(part for part in reversed(self.parts) if part.session.id == session.id)
            end = self.events(last.rows[-1:])[0].time
        found = sorted(self._store.subagents(session.id).items(), key=lambda pair: pair[1].ended or "", reverse=True)
        return [
            (number, one, end if end and (one.ended or "") > end else None)
            for number, one in found
            if not end or (one.started or "") <= end
        ]

    def until(self, subagent: Session, end: str | None) -> list[StoredEvent]:
        """A subagent's own events up to a time."""
        events = self.events(row for row in self._outline(subagent.id) if not (row.inherited or row.undone))
        return [event for event in events if not end or (event.time or "") <= end]

    def outside(self, ref: str) -> StoredEvent | None:
        """An event that is in none of the parts, such as a subagent's."""
        return self._store.event(ref)

    def _as_known(self, event: StoredEvent) -> StoredEvent:
        if event.inherited or event.undone:
            event = replace(event, inherited=False, undone=False)
        if self.moment and event.ended and event.ended > self.moment:
            return replace(event, text=event.call, ok=None, exit_code=None, ended=None, pending=True)
        return event

    def _add_ancestors(self, session: str, seen: set[str]) -> None:
        """For a fork that copied nothing, the stretch of each ancestor that it continues."""
        point = self._store.fork_point(session)
        parent = self._store.session(point[0]) if point and point[0] not in seen else None
        if not point or not parent:
            return
        self._add_ancestors(parent.id, seen | {parent.id})
        _, part, ordinal = point
        stored = self._outline(parent.id)
        before = [row for row in stored if (row.part, row.ordinal) < (part, ordinal)]
        # What the parent reverted after the fork still stands in the fork.
        self._append(parent, [r._replace(undone=False) if r.undone and r.part == part else r for r in before], stored)

    def _outline(self, session: str) -> list[EventHeader]:
        return self._store.query().in_session(session).headers()

    def _with_tail(self, stored: list[EventHeader], tail: Sequence[StoredEvent]) -> list[EventHeader]:
        """The rows, with events of the tail in place of their stored selves, and its new events after them."""
        rows = list(stored)
        places = {row.number: place for place, row in enumerate(rows)}
        fresh = self._store.next_event_id()
        for offset, event in enumerate(tail):
            number = ref_number(event.ref)
            flags = (event.inherited, event.undone, event.echo, is_request(event))
            place = places.get(number)
            old = None if place is None else rows[place]
            row = EventHeader(old.id if old else fresh + offset, number, old.episode if old else UNARCHIVED,
                      event.kind, event.name, *flags, "", -1)  # fmt: skip
            self._loaded[row.id] = self._as_known(replace(event, id=row.id))
            if place is None:
                rows.append(row)
            else:
                rows[place] = row
        return rows

    def _append(self, session: Session, rows: list[EventHeader], stored: list[EventHeader]) -> None:
        episodes = {episode.id: episode for episode in self._store.episodes(session.id)}
        whole = dict(_by_episode(stored))
        for number, own in _by_episode(rows):
            cached = own == whole.get(number) and not any(row.inherited for row in own)
            if kept := [row for row in own if not row.undone and not row.echo]:
                self.parts.append(EpisodePart(session, kept, episodes.get(number) if cached else None))


def _by_episode(rows: list[EventHeader]) -> Iterator[tuple[int, list[EventHeader]]]:
    return ((episode, list(group)) for episode, group in groupby(rows, key=lambda row: row.episode))


def _until(rows: list[EventHeader], event: int) -> list[EventHeader]:
    """The rows up to the event. If it was undone later, its turn still stood at the time."""
    rows = rows[: next(place for place, row in enumerate(rows) if row.id == event) + 1]
    for place in reversed(range(len(rows))):
        if not rows[place].undone:
            break
        rows[place] = rows[place]._replace(undone=False)
    return rows
