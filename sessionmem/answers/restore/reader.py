"""What a packet is made from. However long a session is, only a bounded part of it is read in full."""

import re
import time
from collections.abc import Callable
from functools import cached_property
from itertools import islice

from msgspec.structs import replace

from sessionmem.answers.provenance import Provenance
from sessionmem.answers.restore.lineage import EpisodePart, Lineage
from sessionmem.derive.dialogue import Choice, Dialogue, Quote, cues
from sessionmem.derive.dialogue.turns import Turn, turns
from sessionmem.derive.records import DerivedSession, Reading, StandingName
from sessionmem.derive.work import Edit, Work
from sessionmem.model import StoredEvent
from sessionmem.store.event_query import EventHeader, ref_number
from sessionmem.text import prose

_MESSAGES = 300  # the latest messages, which are quoted from directly
_RECENT = 150  # the latest events of any kind, among which a command can still be running
_WORK_EVENTS = 2000  # how far back edits, checks and commits are followed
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
        self._rows: dict[int, tuple[int, int, EventHeader]] = {}  # each event's order, age and header
        age = 0
        for back, row in enumerate(lineage.newest()):
            self._rows[row.number] = (-back, age, row)
            age += row.is_request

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

    def latest(self, wanted: Callable[[EventHeader], bool], limit: int) -> list[StoredEvent]:
        """The last `limit` events that are wanted, oldest first."""
        return self._lineage.events(reversed(list(islice(filter(wanted, self._lineage.newest()), limit))))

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
        return replace(whole, **{name: tuple(q for q in getattr(whole, name) if self.holds(q.ref)) for name in names})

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

    def standing(self, choice: Choice) -> StandingName:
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
            readings.append(reading if working else replace(reading, work=Work()))
            linked += [reading.episode] if working and reading.episode < 0 else []
            events += len(part.rows)
        return self._provenance.unstored.session(self.session, readings[::-1], linked=() if self._late else linked)

    def _reading(self, part: EpisodePart, back: int, working: bool) -> Reading:
        """The stored reading, or else a new one, which gets a negative id."""
        unstored, late = self._provenance.unstored, self._late
        if part.episode and (stored := unstored.stored_reading(part.session, part.episode)):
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
