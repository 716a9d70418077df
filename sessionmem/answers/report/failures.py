"""Errors that come back, and what cleared them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sessionmem.answers.report.survey import Cited, Survey
from sessionmem.answers.report.types import Finding, Section
from sessionmem.answers.trace.telling import describe_edits
from sessionmem.derive.dialogue import prose
from sessionmem.derive.experience import wording
from sessionmem.derive.experience.tasks import is_circumstance
from sessionmem.derive.work import Action, Error, Run, Work
from sessionmem.model import StoredEvent
from sessionmem.terminal import clip, count

_TELLING = 2  # words that a signature needs, beyond those of any failure
_ANY_FAILURE = prose.topic(
    "error errors fail failed failure failures exit status code n path id test tests without message"
)
_WRONG_PATH = re.compile(r"(?i)^(?:rg|ls|cat|sed|grep|nl|find): .*no such file|^EISDIR|^file does not exist")
_FOLDERS = re.compile(r"[^\s'\"]*/")
_FILE = re.compile(r"\w\.\w+$")
_FILE_TOOLS = ("rm", "chmod", "chown", "mkdir", "ln")
_SAME = 0.7
_DETOUR = 2  # commands after a failure, among which another way to do the same may be


class _Fix(NamedTuple):
    error: Error
    text: str
    cited: list[Cited]
    lasting: bool  # it changed the code or the machine, and not only the command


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
    fix = next(filter(None, (_fix(survey, error) for error in reversed(errors))), None)
    if fix is None:
        status = "passed on a retry" if last.resolved_by else "no fix seen"
    elif not fix.lasting:
        status = "worked around"
    else:
        status = "fix held" if fix.error is last else "came back"
    latest = {error.session: error for error in errors}
    met: list[Cited] = [(error.ref, error.message) for error in reversed(latest.values())]
    projects = {survey.sessions[session].project for session in latest}
    return Finding(
        text=last.message,
        status=status,
        detail=fix.text if fix else None,
        count=len(errors),
        sessions=tuple(latest),
        project=projects.pop() if len(projects) == 1 else None,
        time=last.time,
        evidence=survey.quote([*met[:3], *(fix.cited if fix else ()), *met[3:]]),
        decision=survey.decision_behind(fix.error.fixed_by) if fix else None,
    )


def _fix(survey: Survey, error: Error) -> _Fix | None:
    """What cleared one occurrence, in the agent's words where it gave some, and the events that show it."""
    work, store = survey.works[error.session], survey.store
    failure = store.event(error.ref)
    if error.source in ("tool", "patch") or _WRONG_PATH.search(error.message) or failure is None:
        return None
    detour = _detour(error, work)
    success = store.event(ref) if (ref := detour.ref if detour else error.resolved_by) else None
    if success is None or not (detour or error.source == "check" or _is_same_job(failure, success)):
        return None
    fixes = () if detour or is_circumstance(error) else error.fixed_by
    edits = [edit for edit in work.edits if edit.ref in fixes]
    runs = [run for run in work.runs if run.ref in fixes and _may_mend(run, failure)]
    if edits and all(edit.reverted_by for edit in edits):
        return None
    if edits:
        paths = list(dict.fromkeys(edit.path for edit in edits))
        done = describe_edits([edit for edit in edits if edit.path == paths[-1]])
        done += f", and {count(len(paths) - 1, 'more file')}" if paths[1:] else ""
    else:
        done = f"ran `{clip(' '.join(runs[-1].words) if runs else success.call, 120)}`"
    meanwhile = store.query().in_session(failure.session).between(failure.id, success.id)
    said = meanwhile.of_kind("assistant").events("id", 3)
    about = prose.topic(" ".join([_FOLDERS.sub("", error.message), *error.command.split()[:2]]))
    words = wording.nearest(said, about | wording.subject(edits))
    if not (edits or runs or words or (failure.call != success.call and not is_circumstance(error))):
        return None
    cited = [*([(words.ref, words.passage)] if words else []), *((a.ref, "") for a in (edits or runs)[-1:])]
    text = f"{words.passage} ({done})" if words else done
    return _Fix(error, text, [*cited, (success.ref, "")], lasting=bool(edits or runs))


def _detour(error: Error, work: Work) -> Action | None:
    """Another program that at once did the job on the same file: `python3 x.py` after `python x.py`."""
    failed = next((run for run in work.runs if run.place == error.place), None)
    if failed is None or any(edit.ref in error.fixed_by for edit in work.edits):
        return None
    files = set(filter(_FILE.search, failed.words[1:]))
    later = [run for run in work.runs if run.event > error.event][:_DETOUR]
    others = (run for run in later if run.ok and run.words[0] != failed.words[0] and run.ref not in error.fixed_by)
    return next((run for run in others if run.words[-1] in files and not run.name.startswith("git ")), None)


def _may_mend(run: Run, failure: StoredEvent) -> bool:
    """A command on a file is the fix only if the failure names that file."""
    return run.name not in _FILE_TOOLS or run.words[-1].rstrip("/").rpartition("/")[2] in failure.text


def _is_same_job(failure: StoredEvent, success: StoredEvent) -> bool:
    """Whether most of the failed command's files, or else of its words, are in the later one."""
    one, other = (set(event.call.partition("\n")[0].split()) for event in (failure, success))
    one = set(filter(_FILE.search, one)) or one
    return len(one & other) >= _SAME * len(one)
