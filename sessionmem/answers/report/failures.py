"""Errors that come back, and what cleared them."""

import re
from collections import defaultdict
from collections.abc import Sequence

from sessionmem.answers.report.survey import Cited, Survey
from sessionmem.answers.report.types import Finding, Section
from sessionmem.derive.work import Error
from sessionmem.text import prose

_TELLING = 2  # words that a signature needs, beyond those of any failure
_ANY_FAILURE = prose.topic(
    "error errors fail failed failure failures exit status code n path id test tests without message"
)
_WRONG_PATH = re.compile(r"(?i)^(?:rg|ls|cat|sed|grep|nl|find): .*no such file|^EISDIR|^file does not exist")


def recurring_errors(survey: Survey) -> Section:
    """Signatures that were met in more than one session, the most widespread first and mere slips last."""
    grouped: defaultdict[str, list[Error]] = defaultdict(list)
    for work in survey.works.values():
        for error in survey.within(work.errors):
            grouped[error.signature].append(error)
    recurring = [
        sorted(errors, key=lambda error: error.time or "")
        for signature, errors in grouped.items()
        if len({error.session for error in errors}) > 1 and len(prose.topic(signature) - _ANY_FAILURE) >= _TELLING
    ]
    recurring.sort(key=lambda errors: (len({error.session for error in errors}), len(errors)), reverse=True)
    recurring.sort(key=lambda errors: errors[0].source == "patch" or bool(_WRONG_PATH.search(errors[0].message)))
    return survey.section((_recurring(survey, errors) for errors in recurring), len(recurring), len(grouped))


def _recurring(survey: Survey, errors: Sequence[Error]) -> Finding:
    """A fix held if it cleared the last occurrence and was not taken back."""
    last = errors[-1]
    fixed = next((error for error in reversed(errors) if _is_fixed(survey, error)), last)
    fix = fixed.fix if _is_fixed(survey, fixed) else None
    if fix is None:
        status = "passed on a retry" if last.resolved_by else "no fix seen"
    elif not fixed.fixed_by:
        status = "worked around"
    else:
        status = "fix held" if fixed is last else "came back"
    shown: list[Cited] = [*filter(None, [fix.said]), (fix.refs[-1], ""), (fix.success, "")] if fix else []
    latest = {error.session: error for error in errors}
    met: list[Cited] = [(error.ref, error.message) for error in reversed(latest.values())]
    projects = {survey.sessions[session].project for session in latest}
    return Finding(
        text=last.message,
        status=status,
        detail=(f"{fix.said[1]} ({fix.done})" if fix.said else fix.done) if fix else None,
        count=len(errors),
        sessions=tuple(latest),
        project=projects.pop() if len(projects) == 1 else None,
        time=last.time,
        evidence=survey.quote([*met[:3], *shown, *met[3:]]),
        decision=survey.decision_behind(fixed.fixed_by) if fix else None,
    )


def _is_fixed(survey: Survey, error: Error) -> bool:
    """A mistyped path has no fix worth telling, and edits that were all taken back are none."""
    edits = [edit for edit in survey.works[error.session].edits if edit.ref in error.fixed_by]
    undone = bool(edits) and all(edit.reverted_by for edit in edits)
    return error.fix is not None and not undone and not _WRONG_PATH.search(error.message)
