"""Reading stored provenance. Every answer gets its states, standings and edges here."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from sessionmem.derive.annotations import Title
from sessionmem.derive.dialogue import Choice
from sessionmem.derive.graph import Link
from sessionmem.derive.keys import cited
from sessionmem.derive.reader import Passage, Stretch
from sessionmem.derive.records import (
    STANDINGS,
    STATES,
    DerivedEpisode,
    DerivedSession,
    LinkedDecision,
    SettledDecision,
    Standing,
    last_of,
    without_lapses,
)
from sessionmem.derive.work import Transition, Work
from sessionmem.errors import ArchiveBusyError
from sessionmem.indexes.provenance import ProvenanceIndex, tables
from sessionmem.indexes.provenance.tables import StoredEpisodes, known_at, messages, number, unpack
from sessionmem.model import Event, Session, StoredEvent
from sessionmem.store import LISTED, Store, listed
from sessionmem.store.event_query import EventFilter

if TYPE_CHECKING:
    from sessionmem.derive.entities import Lifecycle
    from sessionmem.indexes.provenance.unstored import Unstored

_NOBODY = -1
_BEFORE, _AFTER = 1, 2  # episodes
_REPLACED = "An event was replaced while another process was indexing. Try again in a moment."
_STEP = "t.state, t.rule, t.refs, t.time"


class Provenance:
    """One owner's provenance, as far as a filter lets it through. `as_of` is a condition on transitions and edges."""

    def __init__(self, index: ProvenanceIndex, store: Store, event_filter: EventFilter | None = None) -> None:
        self.store, self.event_filter = store, event_filter or EventFilter(owner=store.owner)
        self._execute, self._owner = index.database.execute, store.owner if index.cursor(store) else _NOBODY
        self._index = index
        self._as_of = tables.instant(self.event_filter.as_of) if self.event_filter.as_of else tables.NEVER
        self._episodes = StoredEpisodes(index.database, self._owner)
        self.event = cache(store.event)

    @cached_property
    def unstored(self) -> "Unstored":
        """For the few things that cannot be stored ahead."""
        from sessionmem.indexes.provenance.unstored import Unstored

        return Unstored(self.store, self._episodes, self.event)

    # Sessions and events

    @cached_property
    def sessions(self) -> dict[str, Session]:
        """All of them, whatever the filter."""
        return {session.id: session for session in self.store.sessions()}

    @cached_property
    def chosen(self) -> dict[str, Session]:
        """The sessions that pass the filter, in the order in which they began."""
        found = self.store.sessions_passing(self.event_filter)
        return {session.id: session for session in sorted(found, key=lambda one: (one.started or "", one.id))}

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return self.store.session_ids()

    @property
    def _chosen(self) -> str:
        return listed([self._numbers[name] for name in self.chosen])

    def titles(self) -> dict[str, Title]:
        """Those that a model gave, by session."""
        sql, names = "SELECT session, text, model FROM titles WHERE owner = ?", {n: s for s, n in self._numbers.items()}
        return {names[own]: Title(*title) for own, *title in self._execute(sql, (self._owner,)) if own in names}

    def is_known(self, ref: str) -> bool:
        """Whether the event had its result by the filter's `as_of`."""
        return not self.event_filter.as_of or known_at(ref, self.event) <= self._as_of

    def cite(self, ref: str, passage: str) -> Event:
        if (event := self.event(ref)) is None:
            raise ArchiveBusyError(_REPLACED)
        return event.cite(passage)

    # Episodes

    def episode(self, episode: int) -> DerivedEpisode | None:
        """By the id in `StoredEvent.episode`. None if another process has yet to derive it."""
        found = self._episodes.get(episode)
        return found and self._so_far(found)

    def episodes(self, session: str) -> list[DerivedEpisode]:
        return list(map(self._so_far, self._of_session(session)))

    def every_episode(self) -> Iterator[DerivedEpisode]:
        """Those of the chosen sessions that overlap the time asked for, oldest session first."""
        for session in self.chosen:
            for episode in self.store.episodes(session):
                if self.event_filter.overlaps(episode.started, episode.ended) and (found := self.episode(episode.id)):
                    yield found

    def touching(self, keys: Iterable[str]) -> list[DerivedEpisode]:
        """The chosen sessions' episodes that have any of the `derive.keys`, oldest first."""
        return [self._so_far(episode) for episode in self._episodes.touching(keys) if episode.session in self.chosen]

    def work(self, session: str) -> Work:
        """All that a session did."""
        return Work.of(action for episode in self._of_session(session) for action in episode.work.actions())

    def session(self, name: str) -> DerivedSession | None:
        """All that is stored of a session, with its messages."""
        if (session := self.store.session(name)) is None:
            return None
        episodes, said = self._of_session(name), messages(self.store, name)
        return DerivedSession(session=session, episodes=episodes, work=self.work(name), messages=said, event=self.event)

    def _of_session(self, name: str) -> list[DerivedEpisode]:
        return self._episodes.of_session(self._numbers.get(name, 0))

    def _so_far(self, episode: DerivedEpisode) -> DerivedEpisode:
        if not self.event_filter.as_of:
            return episode
        made = (decision for decision in episode.decisions if self.is_known(decision.choice.ref))
        return replace(episode, decisions=tuple(decision.so_far(self.is_known) for decision in made))

    # Passages

    def passages(self, session: str) -> list[Passage]:
        """All of a session's, whatever the filter."""
        rows = self._execute("SELECT body FROM stretches WHERE session = ? ORDER BY first", (self._numbers[session],))
        return [passage for (body,) in rows for passage in unpack(body, Stretch).passages]

    def annotated(self, session: str) -> set[str]:
        """The refs of the session's events that a model has read."""
        return {ref for annotation in tables.annotations_of(self.store, session) for ref in annotation.events}

    def stretch_start(self, event: StoredEvent) -> int | None:
        """The first event of the stretch that holds an event, or that comes next. None if nothing was said."""
        sql = """SELECT coalesce(max(first) FILTER (WHERE first <= ?), min(first)) FROM stretches
                 WHERE owner = ? AND session = ?"""
        start: int | None = self._execute(sql, (event.id, self._owner, self._numbers.get(event.session))).fetchone()[0]
        return start

    def stretch(self, session: str, start: int) -> Stretch:
        """With only the passages that are known."""
        sql = "SELECT body FROM stretches WHERE session = ? AND first = ?"
        row = self._execute(sql, (self._numbers[session], start)).fetchone()
        if row is None:
            raise ArchiveBusyError(_REPLACED)
        stretch = unpack(row[0], Stretch)
        del stretch.passages[bisect_left(stretch.passages, True, key=lambda passage: not self.is_known(passage.ref)) :]
        return stretch

    # Decisions

    def decisions(self) -> list[SettledDecision]:
        """Those that are listed and pass the filter, oldest session first."""
        found = self._decisions(f"e.listed AND e.session {LISTED}", self._chosen)
        order = {name: place for place, name in enumerate(self.chosen)}
        passing = (decision for decision in found if self.event_filter.overlaps(decision.time))
        return sorted(passing, key=lambda decision: order[decision.linked.session])

    def decision(self, name: str) -> SettledDecision | None:
        """By its id, whether or not it is listed."""
        return next(self._decisions("d.id = ?", name), None)

    def settled(self, decision: LinkedDecision) -> SettledDecision:
        """The stored decision of this id. A passage that is none is settled now, by the same rules."""
        return self.decision(decision.id) or self._as_known(self.unstored.settled(decision, self._as_of))

    def resting_on(self, ref: str) -> list[LinkedDecision]:
        """The stored decisions that have an event among their passages or their work."""
        episodes = map(self._so_far, self._episodes.touching([cited(ref)]))
        return [decision for episode in episodes for decision in episode.decisions if ref in decision.refs]

    def linked(self, session: str, choice: Choice) -> LinkedDecision:
        """A choice that is not stored, linked to the work of the episodes around it as if it were."""
        homes = {event.episode for said in (choice.made, *choice.stated) if (event := self.event(said.ref))}
        every = [episode.id for episode in self.store.episodes(session)]
        places = [place for place, episode in enumerate(every) if episode in homes]
        near = every[max(places[0] - _BEFORE, 0) : places[-1] + 1 + _AFTER]
        decision = self.unstored.linked(list(filter(None, map(self._episodes.get, near))), choice)
        return decision.so_far(self.is_known) if self.event_filter.as_of else decision

    def replaced_by(self, name: str) -> list[SettledDecision]:
        """The decisions that this one superseded or reverted, oldest first."""
        found = (decision for decision in self._decisions("d.successor = ?", name) if decision.later.by)
        return sorted(found, key=lambda decision: (decision.time or "", decision.linked.session))

    def _decisions(self, condition: str, *parameters: object) -> Iterator[SettledDecision]:
        sql = f"""SELECT d.episode, d.body, {_STEP} FROM decisions d CROSS JOIN entities e
                  ON e.id = d.entity CROSS JOIN transitions t ON t.entity = e.id AND t.known <= ?
                  WHERE d.owner = ? AND {condition} ORDER BY e.session, e.rank, t.position"""
        rows = self._execute(sql, (self._as_of, self._owner, *parameters)).fetchall()
        for (episode, body), steps in groupby(rows, key=lambda row: row[:2]):
            decision, own = unpack(body, SettledDecision), self._episodes.get(episode)
            if own and not decision.linked.is_done:
                decision = replace(decision, linked=own.by_id.get(decision.id, decision.linked))
            yield self._as_known(replace(decision, transitions=tuple(map(_transition, steps))))

    def _as_known(self, decision: SettledDecision) -> SettledDecision:
        decision = replace(decision, transitions=tuple(without_lapses(decision.transitions)))
        if not self.event_filter.as_of:
            return decision
        later = decision.later if decision.later.name == decision.standing else Standing()
        return replace(decision, linked=decision.linked.so_far(self.is_known), later=later)

    # Entities

    def lifecycles(self, kinds: Collection[str] | None = None) -> list["Lifecycle"]:
        """What each chosen session did with each thing of these kinds, oldest session first."""
        from sessionmem.derive.entities import KINDS, Lifecycle  # They take a while to load, and `trace` needs none.

        sql = f"""SELECT e.id, e.session, e.body, {_STEP}, t.known FROM entities e CROSS JOIN transitions t
                  ON t.entity = e.id WHERE e.owner = ? AND e.kind {LISTED} AND e.session {LISTED} AND e.listed
                  ORDER BY e.session, e.kind, e.rank, t.position"""
        rows = self._execute(sql, (self._owner, listed(kinds or KINDS), self._chosen))
        sessions = {self._numbers[name]: session for name, session in self.chosen.items()}
        found: dict[int, list[Lifecycle]] = {session: [] for session in sessions}
        for (_, session, body), group in groupby(rows, key=lambda row: row[:3]):
            lifecycle = msgspec.msgpack.decode(body, type=Lifecycle)
            steps = list(group)
            known = [_transition(step[:-1]) for step in steps if step[-1] <= self._as_of]
            if known and self.event_filter.overlaps(lifecycle.time):
                lifecycle.transitions = without_lapses(known)
                if len(known) < len(steps):
                    lifecycle.state = last_of(known, STATES) if lifecycle.standing else ""
                    lifecycle.standing = lifecycle.standing and last_of(known, STANDINGS)
                lifecycle.sessions = [sessions[session].id]
                lifecycle.project = sessions[session].project if KINDS[lifecycle.kind].per_project else None
                found[session].append(lifecycle)
        return [lifecycle for own in found.values() for lifecycle in own]

    @cached_property
    def pinned_ideas(self) -> dict[str, "Lifecycle"]:
        """What became of each, by the id of its pin, whatever the filter's sessions."""
        from sessionmem.derive.entities import Lifecycle

        sql = f"""SELECT e.id, e.body, {_STEP} FROM entities e CROSS JOIN transitions t ON t.entity = e.id
                  WHERE e.owner = ? AND e.kind = 'idea' AND e.session = 0 AND t.known <= ? ORDER BY e.id, t.position"""
        found = (
            replace(msgspec.msgpack.decode(body, type=Lifecycle), transitions=list(map(_transition, steps)))
            for (_, body), steps in groupby(self._execute(sql, (self._owner, self._as_of)), key=lambda row: row[:2])
        )
        return {lifecycle.refs[0]: lifecycle for lifecycle in found}

    def is_closed(self, ref: str, text: str) -> bool:
        """Whether some words of an event, or a pin, are an idea that is done or dismissed."""
        return any(text in name or name in text for name in self._closed_ideas.get(ref, ()))

    @cached_property
    def _closed_ideas(self) -> dict[str, list[str]]:
        sql = """SELECT raised.refs, e.body FROM entities e CROSS JOIN transitions raised
                 ON raised.entity = e.id AND raised.position = 0 WHERE e.owner = ? AND e.kind = 'idea' AND (
                     SELECT state FROM transitions WHERE entity = e.id AND known <= ? ORDER BY position DESC LIMIT 1
                 ) != raised.state"""
        found: dict[str, list[str]] = {}
        for ref, body in self._execute(sql, (self._owner, self._as_of)):
            found.setdefault(ref, []).append(msgspec.msgpack.decode(body)["name"])
        return found

    # Edges

    def links(self) -> list[Link]:
        """The edges of the chosen sessions."""
        return self._links(f"session {LISTED}", self._chosen)

    def links_at(self, nodes: Collection[str]) -> list[Link]:
        """The edges that begin or end at any of the nodes."""
        numbers = listed(map(number, nodes))
        return self._links(f"(source {LISTED} OR target {LISTED})", numbers, numbers)

    def _links(self, condition: str, *parameters: object) -> list[Link]:
        """Oldest first. An edge that two decisions drew comes once."""
        sql = f"SELECT body FROM edges WHERE owner = ? AND known <= ? AND {condition} ORDER BY +known, body"
        links = (tables.unpack_link(body) for (body,) in self._execute(sql, (self._owner, self._as_of, *parameters)))
        return list({(link.edge.source, link.edge.kind, link.edge.target): link for link in links}.values())


def _transition(row: tuple[Any, ...]) -> Transition:
    state, rule, refs, time = row[-4:]
    return Transition(state, rule, tuple(refs.split()), time)
