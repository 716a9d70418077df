"""What a packet is made from. However long a session is, only a bounded part of it is read in full."""

import re
import time
from collections.abc import Callable
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from sessionmem.answers.provenance import Provenance
from sessionmem.answers.restore.lineage import Chapter, Lineage
from sessionmem.derive.dialogue import Choice, Dialogue, Quote, cues
from sessionmem.derive.dialogue.turns import Turn, turns
from sessionmem.derive.records import DerivedSession, Reading, StandingName
from sessionmem.derive.work import Edit, Work
from sessionmem.model import Session, StoredEvent
from sessionmem.store.event_query import EventHeader, ref_number
from sessionmem.text import prose

_MESSAGES = 300  # the latest messages, which are quoted from directly
_RECENT = 150  # the latest events of any kind, among which a command can still be running
_WORK_EVENTS = 2000  # how far back edits, checks and commits are followed
_PASTED_START = 40  # characters
_LONG_CHAPTER = 600  # events; of a longer episode that is not stored, only this many and its requests are read
_HURRIED_CHAPTER = 250  # the same for the last episode, when time has run out; of others, then, only the requests
_NEAR = 20  # further back than this many, a skimmed request counts only if it may lay down a rule
_RULE_REACH = 4000  # characters


class Place(NamedTuple):
    order: int
    age: int  # how many requests came after it, so all events of a turn have one age
    row: EventHeader


class History:
    """The talk and the work behind a moment. After `deadline` (by `time.monotonic`), what is not stored is skimmed."""

    def __init__(self, provenance: Provenance, lineage: Lineage, deadline: float | None = None) -> None:
        self._provenance, self._lineage, self._deadline = provenance, lineage, deadline

    @property
    def session(self) -> Session:
        return self._lineage.chapters[-1].session

    @cached_property
    def _places(self) -> dict[int, Place]:
        places, age = {}, 0
        for back, row in enumerate(self._lineage.newest()):
            places[row.number] = Place(-back, age, row)
            age += row.is_request
        return places

    def place(self, ref: str) -> Place:
        return self._places[ref_number(ref)]

    def holds(self, ref: str) -> bool:
        return ref_number(ref) in self._places

    def event(self, ref: str) -> StoredEvent:
        return self._lineage.events([self.place(ref).row])[0]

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
        return turns(sorted(events.values(), key=lambda event: self.place(event.ref).order))

    @cached_property
    def opening(self) -> StoredEvent | None:
        """The first request that asks for something, and is more than a bare slash command."""
        asked = (quote for talk in self.dialogues[self._lineage.last_start :] for quote in talk.requests)
        first = next((q for q in asked if self.holds(q.ref) and not re.fullmatch(r"/\S+", q.text)), None)
        return self.event(first.ref) if first else None

    @cached_property
    def dialogues(self) -> list[Dialogue]:
        return [episode.dialogue for episode in self._derived.episodes]

    def quotes(self, part: Callable[[Dialogue], tuple[Quote, ...]]) -> list[Quote]:
        return [quote for talk in self.dialogues for quote in part(talk) if self.holds(quote.ref)]

    def quotes_the_agent(self, quote: Quote) -> bool:
        """Whether a user's words begin with a passage pasted from the agent's last replies, and so are not theirs."""
        start = quote.text.replace("`", "")[:_PASTED_START]
        if quote.by != "user" or len(start) < _PASTED_START:
            return False
        age = self.place(quote.ref).age
        replies = (self._replies.get(age + back) for back in (1, 2))
        return any(start in " ".join(prose.sentences(reply)).replace("`", "") for reply in replies if reply)

    @cached_property
    def _replies(self) -> dict[int, str]:
        """By the age of the request that each answers."""
        return {self.place(t.request.ref).age: t.reply.text for t in self.turns if t.request and t.reply}

    @property
    def work(self) -> Work:
        return self._derived.work

    def standing(self, choice: Choice) -> StandingName:
        """The stored standing, unless a chapter that is not stored has ended the decision since."""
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
        """The chapters as one session. They are read newest first, because time may run out."""
        readings, events, linked = [], 0, []
        for back, chapter in enumerate(reversed(self._lineage.chapters)):
            working = events < _WORK_EVENTS
            reading = self._reading(chapter, back, working)
            readings.append(reading if working else replace(reading, work=Work()))
            linked += [reading.episode] if working and reading.episode < 0 else []
            events += len(chapter.rows)
        return self._provenance.unstored.session(self.session, readings[::-1], linked=() if self._late else linked)

    def _reading(self, chapter: Chapter, back: int, working: bool) -> Reading:
        """The stored reading, or else a new one, which gets a negative id."""
        unstored, late = self._provenance.unstored, self._late
        if chapter.episode and (stored := unstored.stored_reading(chapter.session, chapter.episode)):
            return stored
        limit = (_HURRIED_CHAPTER if back == 0 else 0) if late else _LONG_CHAPTER
        events = self._skim(chapter, limit, rules_only=late and _NEAR <= back < len(self._lineage.chapters) - 1)
        return unstored.reading(chapter.session, -1 - back, events, work=working)

    def _skim(self, chapter: Chapter, limit: int, *, rules_only: bool) -> list[StoredEvent]:
        """The chapter's last `limit` events, after the requests that came before them."""
        cut = max(len(chapter.rows) - limit, 0)
        requests = self._lineage.events(row for row in chapter.rows[:cut] if row.is_request)
        if rules_only or len(requests) > _MESSAGES // 3:
            kept = [] if rules_only else [requests[0], *requests[-_NEAR:]]
            requests = [event for event in requests if event in kept or cues.RULE.search(event.text[:_RULE_REACH])]
        return requests + self._lineage.events(chapter.rows[cut:])
