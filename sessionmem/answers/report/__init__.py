"""How the agents really behaved, in a project or a period."""

from msgspec.structs import replace

from sessionmem.answers.filters import Filters, When
from sessionmem.answers.report import activity, capabilities, claims, comparison, directions, failures, outline, repeats
from sessionmem.answers.report.survey import Survey
from sessionmem.answers.report.types import Report
from sessionmem.pipeline.workspace import Workspace

__all__ = ["Report", "report"]


def report(workspace: Workspace, filters: Filters, compare: When = None, limit: int = 20) -> Report:
    """Every section, each with at most `limit` findings. It needs no model."""
    survey = Survey(workspace, filters, limit)
    compared = None if compare is None else comparison.compare(survey, compare)
    report = Report(
        filters={name: str(value) for name in Filters.__struct_fields__ if (value := getattr(filters, name))},
        activity=activity.activity(survey),
        funnels=capabilities.funnels(survey),
        skipped_steps=capabilities.skipped_steps(survey),
        recurring_errors=failures.recurring_errors(survey),
        unchecked_claims=claims.unchecked_claims(survey),
        repeated_corrections=repeats.repeated_corrections(survey),
        redone_work=repeats.redone_work(survey),
        unfinished=directions.unfinished(survey),
        comparison=compared,
        decision_states=directions.states(survey),
        decisions=(),
    )
    named = (finding.decision for part in outline.parts(report) for finding in part.section.findings)
    return replace(report, decisions=directions.told(survey, named))
