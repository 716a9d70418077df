"""How the agents really behaved, in a project or a period."""

from msgspec.structs import replace

from sessionmem.answers.advice import pieces
from sessionmem.answers.advice.unused import unused
from sessionmem.answers.filters import Filters, When
from sessionmem.answers.report import activity, capabilities, comparison, directions, failures, repeats, wording
from sessionmem.answers.report.reader import ReportReader
from sessionmem.answers.report.summary import summary
from sessionmem.answers.report.types import Report
from sessionmem.pipeline.workspace import Workspace


def report(workspace: Workspace, filters: Filters, compare: When = None, limit: int = 20) -> Report:
    """Every section, each with at most `limit` findings. It needs no model."""
    reader = ReportReader(workspace, filters, limit)
    found = (piece.advice for piece in pieces(reader.provenance, reader.whole))
    advice = [one for one in found if one.labels.verdict != "rejected"]
    report = Report(
        summary=summary(reader),
        advice=tuple(advice[:limit]),
        unused=unused(reader.provenance, reader.whole),
        comparison=None if compare is None else comparison.compare(reader, compare),
        filters={name: str(value) for name in Filters.__struct_fields__ if (value := getattr(filters, name))},
        activity=activity.activity(reader),
        funnels=capabilities.funnels(reader),
        skipped_steps=capabilities.skipped_steps(reader),
        recurring_errors=failures.recurring_errors(reader),
        unchecked_claims=failures.unchecked_claims(reader),
        repeated_corrections=repeats.repeated_corrections(reader, advice),
        redone_work=repeats.redone_work(reader),
        unfinished=directions.unfinished(reader),
        decision_states=directions.states(reader),
        decisions=(),
    )
    parts = (*wording.opening(report), *wording.parts(report, every=True))
    named = (finding.decision for part in parts for finding in part.section.findings)
    return replace(report, decisions=directions.stories(reader, named))
