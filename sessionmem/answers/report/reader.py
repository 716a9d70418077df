"""What every section of a report reads: the chosen sessions' work and dialogue, within the time asked for."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

from sessionmem.answers.filters import Filters
from sessionmem.answers.ideas import Idea, Inbox
from sessionmem.answers.provenance import Provenance, read_provenance
from sessionmem.answers.report.types import Figure, Finding, Section
from sessionmem.derive.entities import Lifecycle
from sessionmem.derive.records import DerivedEpisode, SettledDecision, time_of
from sessionmem.derive.work import A, Work
from sessionmem.model import Event
from sessionmem.pipeline.workspace import Workspace
from sessionmem.text.passages import passage

T = TypeVar("T")
QUOTED = 6  # events behind one figure
_PASSAGE = 360
_CONTEXT = 100_000  # characters searched of a list of skills or tools, which is quoted once for each of them
_CAPABILITIES = ("skill", "tool", "mcp_server")

Cited = tuple[str, str]
"""A ref, and words that pick the passage to quote."""


class ReportReader:
    def __init__(self, workspace: Workspace, filters: Filters, limit: int) -> None:
        self.workspace, self.store, self.filters, self.limit = workspace, workspace.store, filters, limit
        self.provenance = read_provenance(workspace, filters)
        self.event_filter, self.sessions = self.provenance.event_filter, self.provenance.chosen

    @cached_property
    def whole(self) -> Provenance:
        """Without the filters, for what other sessions made of something."""
        return read_provenance(self.workspace)

    @cached_property
    def ideas(self) -> list[Idea]:
        """Those of the inbox that were raised in the time asked for and are open, the newest first."""
        found = Inbox(self.provenance, self.filters).ideas()
        return sorted(found, key=lambda idea: idea.last_raised or "", reverse=True)

    @cached_property
    def works(self) -> dict[str, Work]:
        """Each session's whole work, since a link may reach outside the time asked for."""
        return {name: self.provenance.work(name) for name in self.sessions}

    @cached_property
    def work(self) -> Work:
        """What all the sessions did within the time asked for, oldest session first."""
        works, parts = self.works.values(), Work.__struct_fields__
        return Work(**{part: self.within(one for work in works for one in getattr(work, part)) for part in parts})

    @cached_property
    def usages(self) -> list[Lifecycle]:
        """How far each session took each skill, tool and MCP server within the time asked for."""
        if not self.event_filter.is_timed:
            return self.provenance.lifecycles(_CAPABILITIES)
        within = partial(self.provenance.unstored.capabilities, within=self.event_filter, kinds=_CAPABILITIES)
        return [one for name, work in self.works.items() for one in within(self.sessions[name], work)]

    @cached_property
    def decisions(self) -> list[SettledDecision]:
        """Those that were made in the time asked for, oldest first."""
        return sorted(self.provenance.decisions(), key=lambda decision: decision.time or "")

    @cached_property
    def episodes(self) -> dict[int, DerivedEpisode]:
        """Those that overlap the time asked for, oldest session first."""
        return {episode.id: episode for episode in self.provenance.every_episode()}

    def within(self, actions: Iterable[A]) -> tuple[A, ...]:
        return tuple(action for action in actions if self.event_filter.overlaps(action.time))

    def time(self, ref: str) -> str | None:
        return time_of(ref, self.provenance.event)

    def decision_behind(self, refs: Iterable[str]) -> str | None:
        """The decision that one of these edits carried out, or that one of these messages reports on."""
        return next((self._decided[ref] for ref in refs if ref in self._decided), None)

    def quote(self, cited: Iterable[Cited]) -> tuple[Event, ...]:
        """The first few of the events, each once."""
        found: dict[str, Event] = {}
        for ref, words in cited:
            if len(found) == QUOTED:
                break
            if ref not in found and (event := self.store.event(ref)):
                text = passage(event.text[:_CONTEXT] if event.kind == "context" else event.text, words, _PASSAGE)
                call = event.call.partition("\n")[0][:160]
                shows_call = event.kind not in ("command", "tool") or call[:60] in text
                found[ref] = event.cite(text if shows_call else f"{call}\n{text}")
        return tuple(found.values())

    def figure(self, label: str, cited: Sequence[Cited], of: int | None = None) -> Figure:
        """The number of the events, with the latest few."""
        return Figure(label, len(cited), of, self.quote(reversed(cited)))

    def finding(self, sessions: Iterable[str], cited: Iterable[Cited], **fields: Any) -> Finding:
        """A finding with its evidence quoted. It has a project if all its sessions share one."""
        names = tuple(dict.fromkeys(sessions))
        project, *others = {self.provenance.sessions[name].project for name in names}
        return Finding(sessions=names, project=None if others else project, evidence=self.quote(cited), **fields)

    def section(self, found: Sequence[T], describe: Callable[["ReportReader", T], Finding], of: int) -> Section:
        """The count of all that was found, with findings for the first `limit`."""
        return Section(len(found), of, tuple(describe(self, one) for one in found[: self.limit]))

    @cached_property
    def _decided(self) -> dict[str, str]:
        done = [decision.linked for decision in self.decisions if decision.linked.edits]
        reports = {linked.report.ref: linked.id for linked in done if linked.report}
        return reports | {edit.ref: linked.id for linked in done for edit in linked.edits}
