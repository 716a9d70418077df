"""What `trace` returns, and how a settled decision is told as that: a `Decision`, and a story of cited lines."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal

from msgspec import Struct

from sessionmem.answers.provenance import Provenance
from sessionmem.answers.repository import ChangeStatus
from sessionmem.derive.corrections import Correction
from sessionmem.derive.dialogue import Quote, Speaker
from sessionmem.derive.graph import describe, describe_edits
from sessionmem.derive.records import LinkedDecision, SettledDecision, StandingName, State
from sessionmem.derive.work import Check, Transition
from sessionmem.model import Event, Result
from sessionmem.terminal import count

Role = Literal[
    "problem",
    "earlier",
    "attempt",
    "alternative",
    "choice",
    "answer",
    "reason",
    "edit",
    "check",
    "claim",
    "commit",
    "later",
]
_MOST_ATTEMPTS = 3
_MOST_ALTERNATIVES = 5
_MOST_FILES = 4
_MOST_COMMITS = 3
_A_SENTENCE = 30  # characters


class Alternative(Struct, frozen=True):
    """A way that was considered or tried, and not taken."""

    text: str
    evidence: tuple[Event, ...]


class Decision(Struct, frozen=True, kw_only=True):
    """A choice. `state` is the highest that the transcript proves; `standing` is whether it still holds."""

    id: str  # give it to `trace`, `graph` or `correct`
    session: str
    project: str | None
    time: str | None
    summary: str
    state: State
    standing: StandingName
    by: Speaker
    rule: str  # how it was recognised
    reason: str | None = None
    evidence: tuple[Event, ...] = ()  # strongest first
    alternatives: tuple[Alternative, ...] = ()
    files: tuple[str, ...] = ()
    checks: tuple[Event, ...] = ()
    commits: tuple[str, ...] = ()
    transitions: tuple[Transition, ...] = ()  # each state and standing that it reached, with the rule and the refs
    superseded_by: str | None = None  # the id of the decision that replaced it or took it back
    correction: Correction | None = None


class Step(Struct, frozen=True):
    """One line of a decision's story. `ok` is whether a check passed or an attempt worked."""

    role: Role
    text: str
    event: Event
    ok: bool | None = None


class Candidate(Struct, frozen=True):
    """Another decision that the target may mean."""

    id: str
    session: str
    time: str | None
    summary: str


class Findings(Struct, frozen=True, kw_only=True):
    """What a target led to. `matches` are the passages of the first decision that fit a question, best first."""

    decisions: tuple[LinkedDecision, ...] = ()
    matches: tuple[Quote, ...] = ()
    answer: Quote | None = None  # the one of them that the story should tell
    leads: tuple[Event, ...] = ()
    unmatched: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class Trace(Result, frozen=True, kw_only=True):
    """The decision behind a question, ref, file or commit. Without one, `leads` are events that are merely similar."""

    target: str
    status: Literal["found", "not_found"]
    decision: Decision | None = None
    story: tuple[Step, ...] = ()
    others: tuple[Candidate, ...] = ()
    leads: tuple[Event, ...] = ()
    unmatched: tuple[str, ...] = ()  # the question's words that the evidence lacks, if it was not found or fits loosely
    repository: ChangeStatus | None = None  # read from the working tree today, not from the transcript


def decision(provenance: Provenance, settled: SettledDecision, matches: Sequence[Quote] = ()) -> Decision:
    """`matches` are the passages that a question led to; the best of them joins the first three pieces of evidence."""
    linked, choice, quoted = settled.linked, settled.linked.choice, partial(_quoted, provenance)
    return Decision(
        id=linked.id,
        session=linked.session,
        project=provenance.sessions[linked.session].project,
        time=settled.time,
        summary=linked.summary,
        state=settled.state,
        standing=settled.standing,
        by=choice.made.by,
        rule=choice.rule,
        reason=choice.reason.text if choice.reason else None,
        evidence=tuple(map(quoted, evidence(linked, matches))),
        alternatives=tuple(Alternative(q.text, (quoted(q),)) for q in (*choice.alternatives, *linked.attempts)),
        files=linked.files,
        checks=tuple(provenance.cite(check.ref, describe(check)) for check in _checks(linked)),
        commits=linked.hashes,
        transitions=settled.transitions,
        superseded_by=settled.superseded_by,
        correction=linked.correction,
    )


def steps(provenance: Provenance, settled: SettledDecision, fitting: Quote | None = None) -> tuple[Step, ...]:
    """The talk, the work, and what came later. `fitting` is a further passage that answers the question."""
    return (*_talk(provenance, settled.linked, fitting), *_work(provenance, settled), *_later(provenance, settled))


def _quoted(provenance: Provenance, quote: Quote) -> Event:
    return provenance.cite(quote.ref, quote.text)


def _checks(linked: LinkedDecision) -> list[Check]:
    """The check that decides the verdict, after the last failure of the same command."""
    if not linked.verdict or not (deciding := linked.verdict.check):
        return []
    failed = [check for check in linked.checks if check.outcome == "failed" and check.precedes(deciding)]
    return [*[check for check in failed if check.command == deciding.command][-1:], deciding]


def _talk(provenance: Provenance, linked: LinkedDecision, fitting: Quote | None) -> Iterator[Step]:
    choice, quoted = linked.choice, partial(_quoted, provenance)
    problems = [quote for quote in linked.lead_up if quote.ref not in (choice.ref, choice.what.ref)]
    # One message can give the problem and, in a later sentence, the choice.
    problems += [q for q in linked.lead_up if q.ref == choice.what.ref and q.text.find(choice.text) > _A_SENTENCE]
    for problem in problems[:1]:
        yield Step("problem", problem.text, quoted(problem))
    replaced = [one.linked for one in provenance.replaced_by(linked.id) if not one.linked.is_rejected]
    for earlier in [one for one in replaced if one.episode != linked.episode and {*one.files} & {*linked.files}][-1:]:
        yield Step("earlier", earlier.choice.text, quoted(earlier.choice.made))
    for attempt in [quote for quote in linked.attempts if quote.event < linked.place][-_MOST_ATTEMPTS:]:
        yield Step("attempt", attempt.text, quoted(attempt), False)
    for other in choice.alternatives[:_MOST_ALTERNATIVES]:
        if other.text not in choice.text:
            yield Step("alternative", other.text, quoted(other))
    yield Step("choice", choice.text, quoted(choice.what))
    told = {choice.text, *(other.text for other in choice.alternatives)}
    for answer in filter(None, (choice.made, linked.go_ahead)):
        if answer.text not in told and (answer.by == "user" or choice.rule != "announcement"):
            told.add(answer.text)
            yield Step("answer", answer.text, quoted(answer))
    reasons = [choice.reason, fitting or (None if linked.is_done else linked.report)]
    for reason in filter(None, reasons):
        fresh = not any(reason.text in text or text in reason.text for text in told)
        if fresh and reason.ref not in {quote.ref for quote in (*linked.lead_up, *linked.attempts)} - {choice.ref}:
            told.add(reason.text)
            yield Step("reason" if reason is choice.reason else "answer", reason.text, quoted(reason))


def _work(provenance: Provenance, settled: SettledDecision) -> Iterator[Step]:
    linked, cite = settled.linked, provenance.cite
    for attempt in [
        quote for quote in linked.attempts if quote.event > linked.place and len(linked.files) <= _MOST_FILES
    ][-1:]:
        yield Step("attempt", attempt.text, _quoted(provenance, attempt), False)
    paths = list(dict.fromkeys(edit.path for edit in (*linked.core, *linked.edits)))
    for place, path in enumerate(paths[:_MOST_FILES], 1):
        edits = [edit for edit in linked.edits if edit.path == path]
        more = f", and {count(len(paths) - place, 'more file')}" if place == _MOST_FILES < len(paths) else ""
        yield Step("edit", text := describe_edits(edits) + more, cite(edits[-1].ref, text))
    for command in linked.commands[:_MOST_FILES]:
        yield Step("edit", text := describe(command), cite(command.ref, text))
    for check in _checks(linked):
        short = linked.verdict and not linked.verdict.verified and check is linked.verdict.check and check.passed
        text = (f"{linked.verdict.rule}; " if short and linked.verdict else "") + describe(check)
        yield Step("check", text, cite(check.ref, text), None if short else _passed(check))
    if linked.report and settled.state == "applied" and (episode := provenance.episode(linked.episode)):
        for claim in [claim for claim in episode.work.claims if claim.ref == linked.report.ref][:1]:
            yield Step("claim", claim.text, cite(claim.ref, claim.text))
    for commit in linked.commits[:_MOST_COMMITS]:
        yield Step("commit", text := describe(commit), cite(commit.ref, text))


def _later(provenance: Provenance, settled: SettledDecision) -> Iterator[Step]:
    later, withdrawal = settled.later, settled.linked.withdrawal
    if withdrawal:
        yield Step("later", withdrawal.made.text, _quoted(provenance, withdrawal.made))
    if later.by:
        yield Step("later", f"{later.name} by: {later.by.choice.text}", _quoted(provenance, later.by.choice.made))
    elif later.ref and later.name != "rejected":
        yield Step("later", text := f"{later.name}: {later.rule}", provenance.cite(later.ref, text))


def evidence(linked: LinkedDecision, matches: Sequence[Quote]) -> list[Quote]:
    """What states and settles the choice, then the passages that a question led to, then the rest."""
    settling = [linked.choice.what, linked.withdrawal.made if linked.withdrawal else linked.choice.made]
    rest = [linked.choice.made, linked.report, *matches[1:3], linked.go_ahead, *linked.lead_up[-1:]]
    asked = {quote.ref for quote in linked.lead_up}
    known = asked | {quote.ref for quote in settling}
    new = [quote for quote in matches if quote.ref not in known][: 3 - len({q.ref for q in settling})]
    unique: dict[str, Quote] = {}
    for quote in filter(None, [*settling, *new, *rest]):
        unique.setdefault(quote.ref, quote)
    return list(unique.values())


def _passed(check: Check) -> bool | None:
    return {"passed": True, "failed": False}.get(check.outcome)
