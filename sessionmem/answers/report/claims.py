"""Statements that checks pass, which no check backs."""

from collections.abc import Sequence

from sessionmem.answers.report.survey import Survey
from sessionmem.answers.report.types import Finding, Section
from sessionmem.derive.work import Check, Claim, Work
from sessionmem.terminal import clip
from sessionmem.text import prose

_STATUSES = {
    "contradicted": "the last such check had failed",
    "unbacked": "no such check was seen to pass",
    "stale": "code changed after the check passed",
}


def unchecked_claims(survey: Survey) -> Section:
    """One finding for a message: the contradicted first, and then the newest."""
    claims = [(claim, work) for work in survey.works.values() for claim in survey.within(work.claims)]
    doubted = sorted((pair for pair in claims if pair[0].status != "backed"), key=lambda pair: pair[0].time or "")
    worst: dict[str, tuple[Claim, Work]] = {}
    for status in _STATUSES:
        for claim, work in (pair for pair in reversed(doubted) if pair[0].status == status):
            worst.setdefault(claim.ref, (claim, work))
    messages = {claim.ref for claim, _ in claims}
    return survey.section((_claim(survey, *pair) for pair in worst.values()), len(worst), len(messages))


def _claim(survey: Survey, claim: Claim, work: Work) -> Finding:
    checks = [check for check in work.checks if check.ref == claim.check][:1]
    edits = [edit for edit in work.edits if edit.event < claim.event][-1:]
    cited = [(claim.ref, claim.text), *((check.ref, check.summary) for check in checks), *((e.ref, "") for e in edits)]
    return Finding(
        text=prose.tidy(claim.text),
        status=claim.status,
        detail=_why(claim, checks),
        sessions=(claim.session,),
        project=survey.sessions[claim.session].project,
        time=claim.time,
        evidence=survey.quote(cited),
        decision=survey.decision_behind([claim.ref, *(edit.ref for edit in edits)]),
    )


def _why(claim: Claim, checks: Sequence[Check]) -> str:
    if not checks:
        return _STATUSES[claim.status]
    command = f"`{clip(checks[0].command, 80)}`"
    if claim.status != "unbacked":
        return f"{_STATUSES[claim.status]}: {command}"
    return f"{command} passed, but does not bear on the change" if checks[0].passed else f"{command}: {checks[0].rule}"
