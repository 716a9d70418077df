"""What every section of a report reads: the chosen sessions' work and talk, within the time asked for."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TypeVar

from sessionmem.answers.filters import Filters
from sessionmem.answers.provenance import read_provenance
from sessionmem.answers.report.types import Figure, Finding, Section
from sessionmem.derive.decisions.types import LinkedDecision, SettledDecision
from sessionmem.derive.entities import Lifecycle
from sessionmem.derive.session import DerivedEpisode
from sessionmem.derive.work import Action, Work
from sessionmem.model import Event, Session
from sessionmem.pipeline.workspace import Workspace
from sessionmem.text import prose
from sessionmem.text.passages import passage

A = TypeVar("A", bound=Action)
QUOTED = 6  # events behind one figure
_PASSAGE = 360
_CAPABILITIES = ("skill", "tool", "mcp_server")

Cited = tuple[str, str]
"""A ref, and words that pick the passage to quote."""


class Survey:
    def __init__(self, workspace: Workspace, filters: Filters, limit: int) -> None:
        self.workspace, self.store, self.filters, self.limit = workspace, workspace.store, filters, limit
        self.provenance = read_provenance(workspace, filters)
        self.event_filter, self.sessions = self.provenance.event_filter, self.provenance.chosen
        self._changes: dict[str, list[tuple[str, frozenset[str]]]] = {}

    @cached_property
    def works(self) -> dict[str, Work]:
        """Whole sessions, since a link may reach outside the time asked for: see `within`."""
        return {name: self.provenance.work(name) for name in self.sessions}

    @cached_property
    def usages(self) -> list[Lifecycle]:
        """How far each session took each skill, tool and MCP server within the time asked for."""
        if not self.event_filter.is_timed:
            return self.provenance.lifecycles(_CAPABILITIES)
        within = self.provenance.unstored.capabilities
        return [one for session, work in self.each() for one in within(session, work, self.event_filter, _CAPABILITIES)]

    @cached_property
    def decisions(self) -> list[SettledDecision]:
        """Those that were made in the time asked for, oldest first."""
        return sorted(self.provenance.decisions(), key=lambda decision: decision.time or "")

    @cached_property
    def episodes(self) -> dict[int, DerivedEpisode]:
        """Those that overlap the time asked for, oldest session first."""
        return {episode.id: episode for episode in self.provenance.every_episode()}

    def each(self) -> Iterator[tuple[Session, Work]]:
        return ((self.sessions[name], work) for name, work in self.works.items())

    def within(self, actions: Iterable[A]) -> list[A]:
        return [action for action in actions if self.event_filter.overlaps(action.time)]

    def time(self, ref: str) -> str | None:
        event = self.provenance.event(ref)
        return event.time if event else None

    def decision_behind(self, refs: Iterable[str]) -> str | None:
        """The decision that one of these edits carried out, or that one of these messages reports on."""
        return next((self._decided[ref] for ref in refs if ref in self._decided), None)

    def changes_to(self, project: str) -> list[tuple[str, frozenset[str]]]:
        """When each change to a project began, and the words that asked for it, reported it and committed it."""
        if project not in self._changes:
            peers = [name for name, session in self.provenance.sessions.items() if (session.project or name) == project]
            episodes = (episode for name in peers for episode in self.provenance.episodes(name))
            changes = (linked for episode in episodes for linked in episode.decisions if linked.edits)
            self._changes[project] = [(linked.edits[0].time or "", _words(linked)) for linked in changes]
        return self._changes[project]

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
        done = [decision.linked for decision in self.decisions if decision.linked.edits]
        reports = {linked.report.ref: linked.id for linked in done if linked.report}
        return reports | {edit.ref: linked.id for linked in done for edit in linked.edits}


def _words(linked: LinkedDecision) -> frozenset[str]:
    quotes = filter(None, (linked.choice.what, *linked.lead_up[-1:], linked.report))
    return prose.topic(
        " ".join([*(quote.text for quote in quotes), *(c.subject for c in linked.commits), *linked.files])
    )
