"""The entry points: one trace, one neighbourhood, and every decision."""

import re

from sessionmem.answers.filters import Filters
from sessionmem.answers.repository import presence
from sessionmem.answers.trace import graph, targets
from sessionmem.answers.trace.history import History
from sessionmem.answers.trace.results import Decision, Trace
from sessionmem.answers.trace.targets import Findings
from sessionmem.answers.trace.telling import Telling, candidate
from sessionmem.errors import NotFoundError, UsageError
from sessionmem.pipeline.workspace import Workspace

_MOST_OTHERS = 5


def trace(workspace: Workspace, target: str, filters: Filters | None = None) -> Trace:
    """The decision that the target asks about or names; or leads, if the archive only holds something similar."""
    history = History(workspace, filters)
    found = _find(history, target)
    if not found.chains:
        return Trace(
            target=target, status="not_found", leads=found.leads, unmatched=found.unmatched, warnings=found.warnings
        )
    telling = Telling(history, found.chains[0], found.matches, found.answer)
    edits, folder = telling.chain.edits, history.sessions[telling.chain.session].cwd
    return Trace(
        target=target,
        status="found",
        decision=telling.decision(),
        story=telling.story(),
        others=tuple(candidate(history, chain) for chain in found.chains[1 : 1 + _MOST_OTHERS]),
        unmatched=found.unmatched,
        repository=presence(folder, edits) if edits and folder and not history.event_filter.as_of else None,
        warnings=found.warnings,
    )


def graph_of(workspace: Workspace, target: str, filters: Filters | None = None, depth: int = 3) -> graph.Graph:
    """The neighbourhood of what `trace` finds for the target; for a session's id, all of that session."""
    if depth < 1:
        raise UsageError(f"A depth of {depth} shows nothing. Give 1 or more.")
    history = History(workspace, filters)
    if re.fullmatch(r"[\w:-]*\d[\w:-]*", target) and not history.event(target):
        try:
            session = history.store.find_session(target)
        except NotFoundError:
            pass
        else:
            return graph.edges(workspace, Filters(session=session.id, as_of=history.event_filter.as_of))
    found = _find(history, target)
    return graph.neighbourhood(history, found.chains[0], depth) if found.chains else graph.Graph()


def decisions(workspace: Workspace, filters: Filters | None = None) -> list[Decision]:
    """Every decision in the sessions that pass the filters, oldest session first. It needs no model and no index."""
    history = History(workspace, filters, exhaustive=True)
    return [
        decision
        for chains in history.every()
        for chain in chains.all
        if chain.extracted
        and not history.corrections.rejects("decision", chain.id)
        and history.event_filter.overlaps((decision := Telling(history, chain).decision()).time)
    ]


def decision_for(workspace: Workspace, ref: str) -> Decision | None:
    """The decision, or failing that the plain request, that an edit or another event carried out."""
    history = History(workspace)
    event = history.event(ref)
    chains = targets.of_event(history, event) if event else []
    return Telling(history, chains[0]).decision() if chains else None


def _find(history: History, target: str) -> Findings:
    target = target.strip()
    if not target:
        raise UsageError("Give a question, a ref, a file or a commit to trace.")
    if (chains := targets.named(history, target)) is not None:
        return Findings(chains=tuple(chains))
    from sessionmem.answers.trace.questions import ask

    return ask(history, target)
