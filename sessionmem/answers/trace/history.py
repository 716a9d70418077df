"""The archive as `trace` reads it: an episode at a time, on demand, and only as far as `as_of`."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from sessionmem.answers.filters import Filters, as_known
from sessionmem.derive import dialogue, fates, work
from sessionmem.derive.chains import Chain, Chains
from sessionmem.derive.corrections import NOTE_KIND, Corrections
from sessionmem.derive.dialogue import Quote
from sessionmem.indexes.dialogue import DialogueCache
from sessionmem.indexes.work import WorkCache
from sessionmem.model import Episode, Event, Session, StoredEvent
from sessionmem.pipeline.workspace import Workspace

_LOOK_AHEAD = 3  # episodes in which an edit's commit or revert is looked for
_FEW = 12  # later episodes that are quicker to read than to search
_SEARCHED = 15  # hits for each search among later episodes


class History:
    """With `exhaustive`, every later episode of a project is read to settle a standing. Otherwise they are searched."""

    def __init__(self, workspace: Workspace, filters: Filters | None = None, *, exhaustive: bool = False) -> None:
        self.workspace, self.store, self.filters = workspace, workspace.store, filters or Filters()
        self.event_filter = self.filters.resolve(self.store)
        self.corrections = Corrections(self.store.notes(NOTE_KIND))
        self._exhaustive = exhaustive
        self._chains: dict[int, Chains] = {}
        self._work: dict[int, work.Work] = {}
        self._events: dict[str, StoredEvent | None] = {}
        self._episodes: dict[str, list[Episode]] = {}
        self._timelines: dict[str, _Timeline] = {}

    @cached_property
    def sessions(self) -> dict[str, Session]:
        return {session.id: session for session in self.store.sessions()}

    def episodes(self, session: str) -> list[Episode]:
        if session not in self._episodes:
            self._episodes[session] = [e for e in self.store.episodes(session) if self.is_known(e.started)]
        return self._episodes[session]

    def is_known(self, time: str | None) -> bool:
        return not (self.event_filter.as_of and time and time > self.event_filter.as_of)

    def event(self, ref: str) -> StoredEvent | None:
        if ref not in self._events:
            found = self.store.event(ref)
            self._events[ref] = found and as_known(found, self.event_filter)
        return self._events[ref]

    def cite(self, ref: str, passage: str) -> Event:
        event = self.event(ref)
        if event is None:
            raise KeyError(ref)
        return event.cite(passage)

    def quoted(self, quote: Quote) -> Event:
        return self.cite(quote.ref, quote.text)

    def chains(self, episode: int) -> Chains:
        """An episode's chains, by the id in `StoredEvent.episode`."""
        if episode not in self._chains:
            found = self.store.episode(episode)
            if found is None:
                raise KeyError(episode)
            if self.is_known(found.ended):
                said = self.workspace.projection(DialogueCache).uncorrected(self.store, found)
            else:
                said = dialogue.analyse(self.sessions[found.session], self._events_so_far(found))
            self._chains[episode] = Chains(found.session, episode, said, self._linked_work(found))
        return self._chains[episode]

    def every(self) -> Iterator[Chains]:
        """The chains of each episode that passes the filters, oldest session first."""
        for session in reversed(self.filters.sessions(self.store)):
            for episode in self.episodes(session.id):
                if self.event_filter.overlaps(episode.started, episode.ended):
                    yield self.chains(episode.id)

    def fate(self, chain: Chain) -> fates.Fate:
        timeline = self._timeline(self.sessions[chain.session])
        start = timeline.places[chain.episode]
        if self._exhaustive or len(timeline.episodes) - start <= _FEW:
            timeline.index(self, start)
            later = {place for key in fates.concerns(chain) for place in timeline.touching[key] if place > start}
        else:
            found = (timeline.places.get(episode, 0) for episode in self._search_sequels(chain))
            later = {start + 1, *(place for place in found if place > start)}
        return fates.fate(chain, (self.chains(timeline.episodes[place].id) for place in [start, *sorted(later)]))

    def precursors(self, chain: Chain) -> list[Chain]:
        """The chains of earlier episodes that this one replaced or took back."""
        if not chain.is_done:
            return []
        timeline = self._timeline(self.sessions[chain.session])
        end = timeline.places[chain.episode]
        earlier = {episode.id for episode in timeline.episodes[max(end - _FEW, 0) : end]}
        if end > _FEW and chain.edits:
            lines = sorted((line for edit in chain.core for line in edit.removed), key=len, reverse=True)[:8]
            found = self._search(chain, " ".join(lines), ("edit", "command"), later=False) if lines else set()
            earlier = {episode for episode in found if timeline.places.get(episode, end) < end}
        own, paths = self.chains(chain.episode), set(chain.files)
        touching = (other for e in sorted(earlier) for other in self.chains(e).all if paths & set(other.files))
        fated = ((other, fates.fate(other, [own])) for other in touching)
        return [other for other, fate in fated if fate.by and fate.by.id == chain.id and fate.standing != "current"]

    def _search(self, chain: Chain, text: str, kinds: tuple[str, ...], *, later: bool) -> set[int]:
        """The episodes of the chain's project, after or before it, in which events of these kinds fit the text."""
        from sessionmem.answers.search import rank

        time = self.cite(chain.choice.ref, "").time
        filters = Filters(
            project=self.sessions[chain.session].project,
            kind=kinds,
            since=time if later else None,
            until=None if later else time,
            as_of=self.event_filter.as_of,
        )
        return {hit.event.episode for hit in rank(self.workspace, text, filters, _SEARCHED, "lexical")}

    def _search_sequels(self, chain: Chain) -> set[int]:
        """The later episodes that name a chain's files and lines, revert its commit, or speak of its subject."""
        queries: list[tuple[str, tuple[str, ...]]] = [(chain.choice.text, ("user", "assistant"))]
        if chain.edits:
            lines = sorted((line for edit in chain.core for line in edit.added), key=len, reverse=True)[:8]
            queries = [(" ".join([*(edit.path for edit in chain.core[:4]), *lines]), ("edit", "command"))]
            queries += [(f"revert {commit.subject}", ("command",)) for commit in chain.commits[:1]]
        return {episode for text, kinds in queries for episode in self._search(chain, text, kinds, later=True)}

    def _timeline(self, session: Session) -> "_Timeline":
        key = session.project or session.id
        if key not in self._timelines:
            peers = [peer for peer in self.sessions.values() if (peer.project or peer.id) == key]
            episodes = [(e.started or peer.started or "", e.id, e) for peer in peers for e in self.episodes(peer.id)]
            self._timelines[key] = _Timeline([episode for *_, episode in sorted(episodes)])
        return self._timelines[key]

    def _events_so_far(self, episode: Episode) -> list[StoredEvent]:
        events = self.store.episode_events(episode.id)
        return [as_known(event, self.event_filter) for event in events if self.is_known(event.time)]

    def _own_work(self, episode: Episode) -> work.Work:
        if episode.id not in self._work:
            if self.is_known(episode.ended):
                self._work[episode.id] = self.workspace.projection(WorkCache).get(self.store, episode)
            else:
                self._work[episode.id] = work.analyse(self.sessions[episode.session], self._events_so_far(episode))
        return self._work[episode.id]

    def _linked_work(self, episode: Episode) -> work.Work:
        """An episode's work, with the commits and reverts that its edits met in the episodes just after it."""
        own = self._own_work(episode)
        if all(edit.committed_in or edit.reverted_by for edit in own.edits):
            return own
        episodes = self.episodes(episode.session)
        after = next((place + 1 for place, other in enumerate(episodes) if other.id == episode.id), len(episodes))
        joined = work.join([own, *map(self._own_work, episodes[after : after + _LOOK_AHEAD])])
        refs = {edit.ref for edit in own.edits}
        return replace(own, edits=tuple(edit for edit in joined.edits if edit.ref in refs), commits=joined.commits)


class _Timeline:
    """A project's episodes in order of time, and which of them touch what."""

    def __init__(self, episodes: list[Episode]) -> None:
        self.episodes = episodes
        self.places = {episode.id: place for place, episode in enumerate(episodes)}
        self.touching: defaultdict[str, list[int]] = defaultdict(list)
        self._indexed_from = len(episodes)

    def index(self, history: History, start: int) -> None:
        """Read the episodes from `start` on, unless they have been read."""
        for place in range(start, self._indexed_from):
            for key in fates.keys(history.chains(self.episodes[place].id)):
                self.touching[key].append(place)
        self._indexed_from = min(start, self._indexed_from)
