"""What every section of a report reads: the chosen sessions' work and talk, within the time asked for."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TypeVar

from msgspec.structs import replace

from sessionmem.answers.filters import Filters
from sessionmem.answers.report.types import Figure, Finding, Section
from sessionmem.answers.trace.history import History
from sessionmem.answers.trace.telling import Telling
from sessionmem.derive.chains import Chain
from sessionmem.derive.dialogue import prose
from sessionmem.derive.work import Action, Usage, Work
from sessionmem.indexes.work import WorkCache
from sessionmem.model import Event, Session
from sessionmem.pipeline.workspace import Workspace
from sessionmem.text.passages import passage

A = TypeVar("A", bound=Action)
QUOTED = 6  # events behind one figure
_PASSAGE = 360

Cited = tuple[str, str]
"""A ref, and words that pick the passage to quote."""


class Survey:
    def __init__(self, workspace: Workspace, filters: Filters, limit: int) -> None:
        self.workspace, self.store, self.filters, self.limit = workspace, workspace.store, filters, limit
        self.history = History(workspace, filters, exhaustive=True)
        self.event_filter = self.history.event_filter
        self.sessions = {session.id: session for session in reversed(filters.sessions(self.store))}
        self._tellings: dict[str, Telling] = {}
        self._deeds: dict[str, list[tuple[str, frozenset[str]]]] = {}

    @cached_property
    def works(self) -> dict[str, Work]:
        """Whole sessions, since a link may reach outside the time asked for: see `within`."""
        return dict(self.workspace.projection(WorkCache).sessions(self.store, self.sessions))

    @cached_property
    def usages(self) -> list[Usage]:
        """Of each session's work within the time asked for. What was on offer before still is."""
        found = []
        for name, work in self.works.items():
            if self.event_filter.is_timed:
                signs = [
                    sign for sign in work.skills if sign.rung == "available" or self.event_filter.overlaps(sign.time)
                ]
                work = replace(work, skills=tuple(signs), tools=tuple(self.within(work.tools)))
            found += self.workspace.projection(WorkCache).usages(self.store, name, work)
        return found

    @cached_property
    def chains(self) -> list[Chain]:
        """The decisions that were made in the time asked for, oldest first."""
        found = [
            (time or "", chain)
            for chains in self.history.every()
            for chain in chains.all
            if chain.extracted and not self.history.corrections.rejects("decision", chain.id)
            if self.event_filter.overlaps(time := self.time(chain.choice.ref))
        ]
        return [chain for _, chain in sorted(found, key=lambda pair: pair[0])]

    def each(self) -> Iterator[tuple[Session, Work]]:
        return ((self.sessions[name], work) for name, work in self.works.items())

    def within(self, actions: Iterable[A]) -> list[A]:
        return [action for action in actions if self.event_filter.overlaps(action.time)]

    def time(self, ref: str) -> str | None:
        event = self.store.event(ref)
        return event.time if event else None

    def telling(self, chain: Chain) -> Telling:
        """This looks through the project's later work, so ask only when the answer matters."""
        if chain.id not in self._tellings:
            self._tellings[chain.id] = Telling(self.history, chain)
        return self._tellings[chain.id]

    def decision_behind(self, refs: Iterable[str]) -> str | None:
        """The decision that one of these edits carried out, or that one of these messages reports on."""
        return next((self._decided[ref] for ref in refs if ref in self._decided), None)

    def deeds(self, project: str) -> list[tuple[str, frozenset[str]]]:
        """When each change to a project began, and the words that asked for it, reported it and committed it."""
        if project not in self._deeds:
            peers = [name for name, session in self.history.sessions.items() if (session.project or name) == project]
            episodes = (episode for name in peers for episode in self.history.episodes(name))
            chains = (chain for episode in episodes for chain in self.history.chains(episode.id).all if chain.edits)
            self._deeds[project] = [(chain.edits[0].time or "", _words(chain)) for chain in chains]
        return self._deeds[project]

    def quote(self, cited: Iterable[Cited]) -> tuple[Event, ...]:
        """The first few of the events, each once."""
        found: dict[str, Event] = {}
        for ref, words in cited:
            if len(found) == QUOTED:
                break
            if ref not in found and (event := self.store.event(ref)):
                text = passage(event.text, words, _PASSAGE)
                call = event.call.partition("\n")[0][:160]
                shows_call = event.kind not in ("command", "tool") or call[:60] in text
                found[ref] = event.cite(text if shows_call else f"{call}\n{text}")
        return tuple(found.values())

    def figure(self, label: str, cited: Sequence[Cited], of: int | None = None) -> Figure:
        """The number of the events, with the latest few."""
        return Figure(label, len(cited), of, self.quote(reversed(cited)))

    def section(self, findings: Iterable[Finding], total: int, of: int) -> Section:
        """`findings` are made only as far as they are shown."""
        return Section(total, of, tuple(finding for _, finding in zip(range(self.limit), findings, strict=False)))

    @cached_property
    def _decided(self) -> dict[str, str]:
        done = [chain for chain in self.chains if chain.edits]
        reports = {chain.report.ref: chain.id for chain in done if chain.report}
        return reports | {edit.ref: chain.id for chain in done for edit in chain.edits}


def _words(chain: Chain) -> frozenset[str]:
    quotes = filter(None, (chain.choice.what, *chain.lead_up[-1:], chain.report))
    return prose.topic(" ".join([*(quote.text for quote in quotes), *(c.subject for c in chain.commits), *chain.files]))
