"""`trace`: finding the decision that a target means, and telling it."""

from msgspec.structs import replace

from sessionmem.answers.filters import Filters
from sessionmem.answers.provenance import Provenance, read_provenance
from sessionmem.answers.repository import change_status
from sessionmem.answers.trace import story, targets
from sessionmem.answers.trace.results import Candidate, Decision, Trace
from sessionmem.answers.trace.targets import Findings
from sessionmem.derive.records import LinkedDecision, SettledDecision
from sessionmem.errors import UsageError
from sessionmem.pipeline.workspace import Workspace

_MOST_OTHERS = 5


def trace(workspace: Workspace, target: str, filters: Filters | None = None) -> Trace:
    """The decision that the target asks about or names; or leads, if the archive only holds something similar."""
    filters = filters or Filters()
    provenance = read_provenance(workspace, filters)
    found = find(workspace, filters, provenance, target)
    if not found.decisions:
        return Trace(
            target=target, status="not_found", leads=found.leads, unmatched=found.unmatched, warnings=found.warnings
        )
    decision = _as_asked(provenance.settled(found.decisions[0]), found.decisions[0])
    edits, folder = decision.linked.edits, provenance.sessions[decision.linked.session].cwd
    return Trace(
        target=target,
        status="found",
        decision=story.decision(provenance, decision, found.matches),
        story=story.steps(provenance, decision, found.answer),
        others=tuple(_candidate(provenance, other) for other in found.decisions[1 : 1 + _MOST_OTHERS]),
        unmatched=found.unmatched,
        repository=change_status(folder, edits) if edits and folder and not provenance.event_filter.as_of else None,
        warnings=found.warnings,
    )


def decision_for(provenance: Provenance, ref: str) -> Decision | None:
    """The decision, or failing that the plain request, that an edit or another event carried out."""
    event = provenance.event(ref)
    found = targets.of_event(provenance, event) if event else []
    return story.decision(provenance, provenance.settled(found[0])) if found else None


def _as_asked(stored: SettledDecision, asked: LinkedDecision) -> SettledDecision:
    """A question may choose which sentences tell a decision. It changes nothing that was done, and no state."""
    return replace(stored, linked=replace(stored.linked, choice=asked.choice, lead_up=asked.lead_up))


def _candidate(provenance: Provenance, decision: LinkedDecision) -> Candidate:
    return Candidate(decision.id, decision.session, provenance.cite(decision.choice.ref, "").time, decision.summary)


def find(workspace: Workspace, filters: Filters, provenance: Provenance, target: str) -> Findings:
    target = target.strip()
    if not target:
        raise UsageError("Give a question, a ref, a file or a commit to trace.")
    if (decisions := targets.named(workspace, filters, provenance, target)) is not None:
        return Findings(decisions=tuple(decisions))
    from sessionmem.answers.trace.ranking import ask

    return ask(workspace, filters, provenance, target)
