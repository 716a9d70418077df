"""What a packet is made from: the events that lead up to a moment. Only a bounded part of them is read in full."""

import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import groupby, islice

from msgspec.structs import replace

from sessionmem.answers.provenance import Provenance
from sessionmem.derive.dialogue import Choice, Dialogue, Quote, cues
from sessionmem.derive.dialogue.turns import Turn, is_request, turns
from sessionmem.derive.records import DerivedSession, Reading
from sessionmem.derive.work import Action, Edit, Work, is_outside
from sessionmem.model import Episode, Session, StoredEvent
from sessionmem.store import Store
from sessionmem.store.event_query import EventHeader, ref_number
from sessionmem.text import prose

GOAL_WORDS = {"": "", "edit": "", "status": "", "pause": "paused", "resume": "active"}
GOAL_WORDS |= dict.fromkeys(("clear", "stop", "off", "reset", "none", "cancel"), "cleared")
"""What can follow `/goal` and is no objective, with the status that it sets."""

_UNARCHIVED = -1  # stands for the episode of events that the store has yet to see
_DELEGATING = ("Agent", "Task", "spawn_agent", "wait_agent")
_MESSAGES = 300  # the latest messages, which are quoted from directly
_RECENT = 150  # the latest events of any kind, among which a command can still be running
_WORK_EVENTS = 2000  # how far back edits, checks and commits are followed
_PASTED_START = 40  # characters
_LONG_EPISODE = 600  # events; of a longer episode that is not stored, only this many and its requests are read
_HURRIED_EPISODE = 250  # the same for the last episode, when time has run out; of others, then, only the requests
_NEAR = 20  # further back than this many, a skimmed request counts only if it may lay down a rule
_RULE_REACH = 4000  # characters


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
            row = EventHeader(old.id if old else fresh + offset, number, old.episode if old else _UNARCHIVED,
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


class PacketReader:
    """The dialogue and work up to a moment. After `deadline` (`time.monotonic`), what is not stored is skimmed."""

    def __init__(self, provenance: Provenance, lineage: Lineage, deadline: float | None = None) -> None:
        self._provenance, self._lineage, self._deadline = provenance, lineage, deadline
        self.session = lineage.parts[-1].session
        self._newest = list(self._without_client_commands())
        self._rows: dict[int, tuple[int, int, EventHeader]] = {}  # each event's order, age and header
        age = 0
        for back, row in enumerate(self._newest):
            self._rows[row.number] = (-back, age, row)
            age += row.is_request

    def _without_client_commands(self) -> Iterator[EventHeader]:
        """The rows, newest first. `/compact` or `/model` asks nothing of the agent: the client itself answers it."""
        answered = False
        for row in self._lineage.newest():
            command = self._lineage.events([row])[0].text if row.name == "slash_command" else ""
            if command.split()[:1] == ["/goal"]:
                yield row._replace(is_request=command.removeprefix("/goal").strip().lower() not in GOAL_WORDS)
            elif not command or not (answered or command.split()[0] in ("/compact", "/clear")):
                yield row
            answered = row.name == "notification"

    def order(self, ref: str) -> int:
        """A number that sorts events from the oldest to the newest."""
        return self._rows[ref_number(ref)][0]

    def age(self, ref: str) -> int:
        """How many requests came after the event, so all events of a turn have one age."""
        return self._rows[ref_number(ref)][1]

    def holds(self, ref: str) -> bool:
        return ref_number(ref) in self._rows

    def event(self, ref: str) -> StoredEvent:
        return self._lineage.events([self._rows[ref_number(ref)][2]])[0]

    def after(self, ref: str) -> list[EventHeader]:
        """All that came after the event, newest first."""
        return self._newest[: -self.order(ref)]

    def before(self, ref: str) -> StoredEvent | None:
        """The event just before, if there is one."""
        place = 1 - self.order(ref)
        return next(iter(self._lineage.events(self._newest[place : place + 1])), None)

    def seconds_since(self, event: StoredEvent) -> float:
        now = next(filter(None, (last.time for last in reversed(self.recent))), None)
        return (
            (datetime.fromisoformat(now) - datetime.fromisoformat(event.time)).total_seconds()
            if now and event.time
            else 0
        )

    def position(self, action: Action) -> tuple[int, int]:
        """Orders actions, also those of one command line."""
        return self.order(action.ref), action.step

    def delegated_after(self, ref: str) -> bool:
        """Whether a subagent was at work since the event. What it did is not in this session."""
        return self.order(ref) < self._last_delegation

    @cached_property
    def _last_delegation(self) -> float:
        return next((-back for back, row in enumerate(self._newest) if row.name in _DELEGATING), -math.inf)

    def in_last_episode(self, ref: str) -> bool:
        stored = next((row.episode for row in self._newest if row.episode != _UNARCHIVED), _UNARCHIVED)
        return self._rows[ref_number(ref)][2].episode in (stored, _UNARCHIVED)

    def latest(self, wanted: Callable[[EventHeader], bool], limit: int) -> list[StoredEvent]:
        """The last `limit` events that are wanted, oldest first."""
        return self._lineage.events(reversed(list(islice(filter(wanted, self._newest), limit))))

    @cached_property
    def recent(self) -> list[StoredEvent]:
        """The session's last events."""
        events = self.latest(lambda row: True, _RECENT)
        return [event for event in events if event.session == self.session.id]

    @cached_property
    def turns(self) -> list[Turn]:
        """The latest turns with their messages, and the requests of the turns just before."""
        messages = self.latest(lambda row: row.is_request or row.kind == "assistant", _MESSAGES)
        events = {event.ref: event for event in (*self.latest(lambda row: row.is_request, _MESSAGES // 3), *messages)}
        return turns(sorted(events.values(), key=lambda event: self.order(event.ref)))

    @cached_property
    def opening(self) -> StoredEvent | None:
        """The first request that asks for something, and is more than a bare slash command."""
        asked = (q for one in self._derived.episodes[self._lineage.last_start :] for q in one.dialogue.requests)
        first = next((q for q in asked if self.holds(q.ref) and not re.fullmatch(r"/\S+", q.text)), None)
        return self.event(first.ref) if first else None

    @cached_property
    def dialogue(self) -> Dialogue:
        """All that was said, without quotes from events that the lineage leaves out."""
        whole, names = self._derived.dialogue, ("requests", "constraints", "corrections", "failures", "deferred")
        quotes = {name: tuple(q for q in getattr(whole, name) if self.holds(q.ref)) for name in names}
        choices = tuple(choice.so_far(self.holds) for choice in whole.decisions if self.holds(choice.ref))
        return replace(whole, decisions=choices, **quotes)

    def quotes_the_agent(self, quote: Quote) -> bool:
        """Whether a user's words begin with a passage pasted from the agent's last replies, and so are not theirs."""
        start = quote.text.replace("`", "")[:_PASTED_START]
        if quote.by != "user" or len(start) < _PASTED_START:
            return False
        age = self.age(quote.ref)
        replies = (self._replies.get(age + back) for back in (1, 2))
        return any(start in " ".join(prose.sentences(reply)).replace("`", "") for reply in replies if reply)

    @cached_property
    def _replies(self) -> dict[int, str]:
        """By the age of the request that each answers."""
        return {self.age(t.request.ref): t.reply.text for t in self.turns if t.request and t.reply}

    @property
    def work(self) -> Work:
        return self._derived.work

    @cached_property
    def worked(self) -> frozenset[int]:
        """The ages of the turns in which files were changed or committed."""
        edits = (edit for edit in self.work.edits if not is_outside(edit.path))
        return frozenset(self.age(action.ref) for action in (*edits, *self.work.commits))

    def standing(self, choice: Choice) -> str:
        """The stored standing, unless an episode that is not stored yet has ended the decision since."""
        recent = [episode for episode in self._derived.episodes if episode.id < 0]
        for place, episode in enumerate(recent):
            for decision in (decision for decision in episode.decisions if decision.id == choice.id):
                return self._provenance.unstored.standing(decision, recent[place:])
        stored = self._provenance.decision(choice.id)
        if stored is None:
            return "current"
        if stored.standing != "current" or not recent:
            return stored.standing
        edits = tuple(self._edits.get(edit.identity, edit) for edit in stored.linked.edits)
        return self._provenance.unstored.standing(replace(stored.linked, edits=edits), recent)

    @cached_property
    def _edits(self) -> dict[object, Edit]:
        return {edit.identity: edit for edit in self.work.edits}

    @property
    def _late(self) -> bool:
        return self._deadline is not None and time.monotonic() > self._deadline

    @cached_property
    def _derived(self) -> DerivedSession:
        """The parts as one session. They are read newest first, because time may run out."""
        readings, events, linked = [], 0, []
        for back, part in enumerate(reversed(self._lineage.parts)):
            working = events < _WORK_EVENTS
            reading = self._reading(part, back, working)
            readings.append(reading)
            linked += [reading.episode] if working and reading.episode < 0 else []
            events += len(part.rows)
        return self._provenance.unstored.session(self.session, readings[::-1], linked=() if self._late else linked)

    def _reading(self, part: EpisodePart, back: int, working: bool) -> Reading:
        """The stored reading, or else a new one, which gets a negative id."""
        unstored, late = self._provenance.unstored, self._late
        if part.episode and (stored := unstored.stored_reading(part.session, part.episode, work=working)):
            return stored
        limit = (_HURRIED_EPISODE if back == 0 else 0) if late else _LONG_EPISODE
        events = self._skim(part, limit, rules_only=late and _NEAR <= back < len(self._lineage.parts) - 1)
        return unstored.reading(part.session, -1 - back, events, work=working)

    def _skim(self, part: EpisodePart, limit: int, *, rules_only: bool) -> list[StoredEvent]:
        """The part's last `limit` events, after the requests that came before them."""
        cut = max(len(part.rows) - limit, 0)
        requests = self._lineage.events(row for row in part.rows[:cut] if row.is_request)
        if rules_only or len(requests) > _MESSAGES // 3:
            kept = [] if rules_only else [requests[0], *requests[-_NEAR:]]
            requests = [event for event in requests if event in kept or cues.RULE.search(event.text[:_RULE_REACH])]
        return requests + self._lineage.events(part.rows[cut:])
