"""Errors that come back, with what cleared them, and claims of success that no check backs."""

import re
from collections.abc import Sequence

from sessionmem.answers.report.reader import Cited, ReportReader
from sessionmem.answers.report.types import Finding, Section
from sessionmem.derive import grouped
from sessionmem.derive.work import Claim, Error, between
from sessionmem.terminal import clip
from sessionmem.text import prose

_FEWEST_TERMS = 2  # words that a signature needs, beyond those of any failure
_ANY_FAILURE = prose.topic(
    "error errors fail failed failure failures exit status code n path id test tests without message"
)
_WRONG_PATH = re.compile(r"(?i)^(?:rg|ls|cat|sed|grep|nl|find): .*no such file|^EISDIR|^file does not exist")
_CLAIM_STATUSES = {
    "contradicted": "the last such check had failed",
    "unbacked": "no such check was seen to pass",
    "stale": "code changed after the check passed",
}


def recurring_errors(reader: ReportReader) -> Section:
    """Errors of more than one session: the most widespread first, and failed patches and wrong paths last."""
    alike = grouped(
        (error for error in reader.work.errors if error.clear or error.source != "check"), lambda error: error.signature
    )
    recurring = [
        sorted(errors, key=lambda error: error.time or "")
        for signature, errors in alike.items()
        if len({error.session for error in errors}) > 1 and len(prose.topic(signature) - _ANY_FAILURE) >= _FEWEST_TERMS
    ]
    recurring.sort(key=lambda errors: (len({error.session for error in errors}), len(errors)), reverse=True)
    recurring.sort(key=lambda errors: errors[0].source == "patch" or bool(_WRONG_PATH.search(errors[0].message)))
    return reader.section(recurring, _recurring, len(alike))


def _recurring(reader: ReportReader, errors: Sequence[Error]) -> Finding:
    """A fix held if it cleared the last occurrence and was not taken back."""
    last = errors[-1]
    fixed = next((error for error in reversed(errors) if _is_fixed(reader, error)), last)
    fix = fixed.fix if _is_fixed(reader, fixed) else None
    if fix is None:
        changed = last.resolved_at and between(reader.works[last.session].edits, last.place, last.resolved_at)
        status = "passed later" if changed else "passed on a retry" if last.resolved_by else "no fix seen"
    elif not fixed.fixed_by:
        status = "worked around"
    else:
        status = "fix held" if fixed is last else "came back"
    shown: list[Cited] = [*filter(None, [fix.said]), (fix.refs[-1], ""), (fix.success, "")] if fix else []
    latest = {error.session: error for error in errors}
    met: list[Cited] = [(error.ref, error.message) for error in reversed(latest.values())]
    return reader.finding(
        latest,
        [*met[:3], *shown, *met[3:]],
        text=last.message if all(error.message == last.message for error in errors) else last.signature,
        status=status,
        detail=(f"{fix.said[1]} ({fix.done})" if fix.said else fix.done) if fix else None,
        count=len(errors),
        time=last.time,
        decision=reader.decision_behind(fixed.fixed_by) if fix else None,
    )


def _is_fixed(reader: ReportReader, error: Error) -> bool:
    """Whether the error has a fix to show. A mistyped path has none, nor have edits that were all taken back."""
    edits = [edit for edit in reader.works[error.session].edits if edit.ref in error.fixed_by]
    undone = bool(edits) and all(edit.reverted_by for edit in edits)
    return error.fix is not None and error.fix.direct and not undone and not _WRONG_PATH.search(error.message)


def unchecked_claims(reader: ReportReader) -> Section:
    """One finding for a message: the contradicted first, and then the newest."""
    worst: dict[str, Claim] = {}
    newest = sorted(reader.work.claims, key=lambda claim: claim.time or "")[::-1]
    for claim in (claim for status in _CLAIM_STATUSES for claim in newest if claim.status == status):
        worst.setdefault(claim.ref, claim)
    return reader.section(list(worst.values()), _claim, len({claim.ref for claim in newest}))


def _claim(reader: ReportReader, claim: Claim) -> Finding:
    work, why = reader.works[claim.session], _CLAIM_STATUSES[claim.status]
    edits = [edit.ref for edit in work.edits if edit.event < claim.event][-1:]
    cited = [(claim.ref, claim.text)]
    if check := next((check for check in work.checks if check.ref == claim.check), None):
        cited.append((check.ref, check.summary))
        command = f"`{clip(check.command, 80)}`"
        if claim.status != "unbacked":
            why = f"{why}: {command}"
        else:
            why = f"{command} passed, but does not bear on the change" if check.passed else f"{command}: {check.rule}"
    return reader.finding(
        [claim.session],
        [*cited, *((ref, "") for ref in edits)],
        text=prose.tidy(claim.text),
        status=claim.status,
        detail=why,
        time=claim.time,
        decision=reader.decision_behind([claim.ref, *edits]),
    )
