"""What a packet is made from: the events that lead up to a moment. Only a bounded part of them is read in full."""

import math
import re
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cached_property
from itertools import islice, zip_longest

from msgspec.structs import replace

from sessionmem.answers.provenance import Provenance
from sessionmem.answers.restore.lineage import UNARCHIVED, EpisodePart, Lineage
from sessionmem.derive.dialogue import Choice, Dialogue, Quote, cues
from sessionmem.derive.dialogue.turns import Turn, turns
from sessionmem.derive.records import DerivedSession, Reading
from sessionmem.derive.work import Action, Edit, Work, is_outside
from sessionmem.derive.work.delegation import Subagent
from sessionmem.model import StoredEvent
from sessionmem.store.event_query import EventHeader, ref_number
from sessionmem.text import prose

GOAL_WORDS = {"": "", "edit": "", "status": "", "pause": "paused", "resume": "active"}
GOAL_WORDS |= dict.fromkeys(("clear", "stop", "off", "reset", "none", "cancel"), "cleared")
"""What can follow `/goal` and is no objective, with the status that it sets."""

_DELEGATING = ("Agent", "Task", "spawn_agent", "wait_agent")
_MESSAGES = 300  # the latest messages, which are quoted from directly
_RECENT = 150  # the latest events of any kind, among which a command can still be running
_WORK_EVENTS = 2000  # how far back edits, checks and commits are followed
_DELEGATED_EVENTS = 1000  # the same for those of subagents
_PASTED_START = 40  # characters
_LONG_EPISODE = 600  # events; of a longer episode that is not stored, only this many and its requests are read
_HURRIED_EPISODE = 250  # the same for the last episode, when time has run out; of others, then, only the requests
_NEAR = 20  # further back than this many, a skimmed request counts only if it may lay down a rule
_RULE_REACH = 4000  # characters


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
        for row, before in zip_longest(self._lineage.newest(), islice(self._lineage.newest(), 1, None)):
            if row.name == "slash_command" and before and before.name == "system":
                answered |= self._lineage.events([before])[0].text.startswith("<local-command-caveat>")
            command = self._lineage.events([row])[0].text if row.name == "slash_command" else ""
            if command.split()[:1] == ["/goal"]:
                yield row._replace(is_request=command.removeprefix("/goal").strip().lower() not in GOAL_WORDS)
            elif not command or not (answered or command.split()[0] in ("/compact", "/clear")):
                yield row
            answered = row.name == "notification"

    def order(self, ref: str) -> int:
        """A number that sorts events from the oldest to the newest."""
        return self._place(ref)[0]

    def age(self, ref: str) -> int:
        """How many requests came after the event, so all events of a turn have one age."""
        return self._place(ref)[1]

    def holds(self, ref: str) -> bool:
        return ref_number(ref) in self._rows or ref in self._delegated

    def _place(self, ref: str) -> tuple[int, int, EventHeader]:
        return self._rows.get(ref_number(ref)) or self._delegated[ref]

    @cached_property
    def _delegated(self) -> dict[str, tuple[int, int, EventHeader]]:
        """A subagent's event has the place of the last thing that the session itself had begun by then."""
        if not self._rows:
            return {}
        places, place = {}, next(iter(self._rows.values()))
        for row in self._lineage.newest():
            places[row.id] = place = self._rows.get(row.number, place)
        return {one.ref: places[one.event] for episode in self._derived.episodes for one in episode.delegated.actions()}

    def event(self, ref: str) -> StoredEvent:
        if ref_number(ref) not in self._rows and (event := self._lineage.outside(ref)):
            return event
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
        """Whether a subagent was at work since the event, and what it did is not known."""
        left_out = self._subagents[1]
        is_too_old = bool(left_out) and (self.event(ref).time or "") < left_out
        return is_too_old or self.order(ref) < self._last_unknown_delegation

    @cached_property
    def _last_unknown_delegation(self) -> float:
        known_until = max((one.session.ended or "" for one in self._subagents[0]), default="")
        for call in self.latest(lambda row: row.name in _DELEGATING, 1):
            if self._place(call.ref)[2].episode == UNARCHIVED or not call.time or call.time > known_until:
                return self.order(call.ref)
        return -math.inf

    def in_last_episode(self, ref: str) -> bool:
        stored = next((row.episode for row in self._newest if row.episode != UNARCHIVED), UNARCHIVED)
        return self._rows[ref_number(ref)][2].episode in (stored, UNARCHIVED)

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

    def is_upheld(self, kind: str, quote: Quote) -> bool:
        """Whether the user has confirmed or corrected that record."""
        return self._provenance.unstored.corrections.get(kind, [quote.ref], quote.text) is not None

    def is_closed(self, quote: Quote) -> bool:
        """Whether it is an idea that is done or dismissed."""
        return self._provenance.is_closed(quote.ref, quote.text)

    def is_reworded(self, quote: Quote) -> bool:
        """Whether the quote has the words that a user gave its record, in place of the transcript's."""
        return quote.text in self._rewordings

    @cached_property
    def _rewordings(self) -> set[str | None]:
        corrections = self._provenance.unstored.corrections
        return {one.summary for kind in corrections.kinds for one in corrections.of_kind(kind)}

    @cached_property
    def work(self) -> Work:
        """That of the session and of its subagents."""
        delegated = [action for episode in self._derived.episodes for action in episode.delegated.actions()]
        return Work.of([*self._derived.work.actions(), *delegated]) if delegated else self._derived.work

    @cached_property
    def worked(self) -> frozenset[int]:
        """The ages of the turns in which files were changed or committed."""
        edits = (edit for edit in self.work.edits if not is_outside(edit.path))
        return frozenset(self.age(action.ref) for action in (*edits, *self.work.commits))

    def standing(self, choice: Choice) -> tuple[str, tuple[Edit, ...]]:
        """The stored standing, unless an episode that is not stored yet has ended it, and the decision's edits."""
        recent = [episode for episode in self._derived.episodes if episode.id < 0]
        for place, episode in enumerate(recent):
            for decision in (decision for decision in episode.decisions if decision.id == choice.id):
                return self._provenance.unstored.standing(decision, recent[place:]), decision.core
        stored = self._provenance.decision(choice.id)
        if stored is None:
            return "current", ()
        linked = replace(stored.linked, edits=tuple(self._edits.get(e.identity, e) for e in stored.linked.edits))
        if stored.standing != "current" or not recent:
            return stored.standing, linked.core
        return self._provenance.unstored.standing(linked, recent), linked.core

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
        subagents, unstored = self._subagents[0], self._provenance.unstored
        return unstored.session(self.session, readings[::-1], linked=() if self._late else linked, subagents=subagents)

    @cached_property
    def _subagents(self) -> tuple[list[Subagent], str]:
        """The latest, each with its work up to the moment, and the time at which the last of those left out ended."""
        found, events, unstored = list[Subagent](), 0, self._provenance.unstored
        for session in {part.session.id: part.session for part in reversed(self._lineage.parts)}.values():
            for number, one, end in self._lineage.subagents(session):
                is_enough = events > _DELEGATED_EVENTS or (bool(found) and self._late)
                work = None if end or is_enough else unstored.stored_work(number)
                if is_enough or (self._deadline and not work and one.events > _HURRIED_EPISODE):
                    return found, one.ended or ""
                found.append(Subagent(one, work or unstored.work(one, self._lineage.until(one, end))))
                events += one.events
        return found, ""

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
