"""Deriving experiences from tasks: the problem, the attempts, and what shows that the solution works."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from msgspec.structs import replace

from sessionmem.derive.dialogue import Quote, cues, phrasing
from sessionmem.derive.experience import Attempt, Citation, Confidence, DerivedExperience, wording
from sessionmem.derive.experience.tasks import Round, Task, rounds, tasks
from sessionmem.derive.records import DerivedSession
from sessionmem.derive.work import Edit, Error, is_prose, topic_of
from sessionmem.derive.work.relevance import verdict
from sessionmem.model import Episode, StoredEvent
from sessionmem.text import prose

_APPROACH = 560
_PROBLEM = 400
_MOST_FAILURES = 6
_MOST_ERRORS = 12
_MOST_STEPS = 6  # edits or commands: after more, nobody can tell which of them cleared an error
_FEWEST_TERMS = 3  # words that a request or an error needs to say what it is about
_URGING = prose.topic("next now step thing else need rest")
_CLEARED = "what failed before the fix passed after it"
_CONFIRMED = "the user said that it worked"
_WORKED = re.compile(
    r"\b(?:(?:that|it|this) (?:now )?(?:work(?:s|ed)|fixed it|did (?:it|the trick)|solved it)|work(?:s|ing) now"
    r"|ya funciona|funcion(?:ó|ou)|ça marche|funktioniert jetzt)\b|可以了|解决了|直りました",
    re.IGNORECASE,
)
_WISH = re.compile(r"\b(?:if|whether|how|sure|ensure|so|until|when|check|verify|test)\b", re.IGNORECASE)


def experiences(derived: DerivedSession, episodes: Sequence[Episode]) -> Iterator[DerivedExperience]:
    """What a session taught. Hidden reasoning is never read."""
    for task in tasks(derived, episodes):
        if own := _from_edits(task) if task.edits else _from_advice(task):
            yield own
        yield from _from_errors(task, set(own.signatures if own else ()))


def _from_edits(task: Task) -> DerivedExperience | None:
    tried = rounds(task)
    request = wording.request(task, tried[0])
    failed = [current for current in tried if current.failed]
    if request is None or (not failed and all(is_prose(edit.path) for edit in task.edits)):
        return None
    rules = [quote.text for quote in task.quotes(task.dialogue.constraints) if quote.ref == request.ref]
    rules = [rule for rule in rules if not request.text.startswith(rule)]
    problem = _problem(task, request, tried[0], rules)
    asked = Citation(request.ref, prose.tidy(request.text))
    cited = [asked] if problem.ref == request.ref else [problem, asked]
    diagnosis = _diagnosis(task, tried[0], request)
    cited += [diagnosis] if diagnosis else []
    attempts = [_failure(task, current, request.ref, cited) for current in failed[-_MOST_FAILURES:]]
    final = [current for current in tried if not failed or current.start > failed[-1].start]
    kept = [current for current in tried if final and not (current.failed and current.reverted)]
    edits = [edit for current in kept for edit in current.edits]
    symptoms = [e for e in task.errors if request.event < e.event < tried[0].start and _is_symptom(e, task)]
    errors = [*symptoms, *(current.error for current in failed if current.error)]
    proof = _prove(task, edits, errors)
    solution = None
    if final:
        ending = _ending(task, final, edits, request.ref, attempts, cited)
        solution = ending.approach if proof.confidence != "low" else None
        attempts.append(replace(ending, outcome="succeeded" if solution else "unknown"))
    return DerivedExperience(
        **_origin(task),
        id=f"exp-{request.ref}",
        kind="task",
        problem=problem.passage,
        context=diagnosis.passage if diagnosis else None,
        constraints=tuple(rules[:_MOST_FAILURES]),
        attempts=tuple(attempts),
        solution=solution,
        confidence=proof.confidence,
        basis=proof.basis,
        check=proof.check,
        evidence=_once([*cited, proof.check]),
        errors=tuple(dict.fromkeys(error.message for error in errors))[:_MOST_ERRORS],
        signatures=tuple(dict.fromkeys(error.signature for error in errors))[:_MOST_ERRORS],
        edits=tuple(dict.fromkeys(edit.ref for edit in edits)),
        code=wording.code(edits),
        talk=wording.talk(task, request),
        reverted_by=edits[-1].reverted_by if final and all(current.reverted for current in final) else None,
    )


def _is_symptom(error: Error, task: Task) -> bool:
    """Whether an error from before the first change is what the task is about."""
    return not error.is_circumstance and any(edit.ref in error.fixed_by for edit in task.edits)


def _problem(task: Task, request: Quote, first: Round, rules: Sequence[str]) -> Citation:
    """The request without its rules. Where it only says "what's next", the commit or the plan names the task."""
    asked = [sentence for sentence in prose.sentences(request.text) if sentence not in rules]
    text = prose.tidy(" ".join(asked) or request.text, _PROBLEM)
    named = phrasing.substance(text) - _URGING
    commits = _commits(task, task.edits)
    if not named:
        return next(iter(commits or wording.intent(task, first, request.ref)), Citation(request.ref, text))
    return Citation(request.ref, f"{text} ({commits[0].passage})" if commits and len(named) < _FEWEST_TERMS else text)


def _commits(task: Task, edits: Sequence[Edit]) -> list[Citation]:
    """The subjects of the commits that took the edits."""
    committed = {edit.committed_in for edit in edits}
    return [Citation(c.ref, c.subject) for c in task.work.commits if c.ref in committed and c.subject]


def _diagnosis(task: Task, first: Round, request: Quote) -> Citation | None:
    """What the agent found out about the problem before it changed anything."""
    said = task.said("assistant", request.event, first.start)
    plans = wording.intent(task, first, request.ref)
    about = prose.topic(request.text) | topic_of(first.edits)
    found = [gist for event in said if (gist := wording.gist(event, plans)) and prose.length(gist.passage) >= 8]
    return max(reversed(found), key=lambda gist: len(prose.topic(gist.passage) & about), default=None)


def _failure(task: Task, current: Round, request: str, cited: list[Citation]) -> Attempt:
    intent = wording.intent(task, current, request)
    report = wording.report(task, current)
    why = wording.explanation(report) if report and not _claims_success(task, report) else None
    if current.error is None and (objections := task.quotes(task.dialogue.corrections, current.end, current.before)):
        why = Citation(objections[0].ref, objections[0].text)
    shown = Citation(current.error.ref, current.error.message) if current.error else None
    said = [citation.passage for citation in intent]
    said += [wording.naming(report, prose.topic(" ".join(said)))] if report else []
    said, specific = wording.with_specifics(task, current, said)
    sources = [citation for citation in (specific, *intent, shown, why) if citation]
    cited += sources
    return Attempt(
        approach=wording.joined(filter(None, said), _APPROACH) or wording.edited(current.edits),
        outcome="failed",
        why=why.passage if why else None,
        error=shown.passage if shown else None,
        files=wording.files(current.edits),
        refs=_refs(current.edits, sources),
    )


def _claims_success(task: Task, report: StoredEvent) -> bool:
    """Whether the agent called a failed round done, which explains nothing."""
    if any(quote.ref == report.ref for quote in task.dialogue.failures):
        return False
    claimed = any(claim.ref == report.ref for claim in task.work.claims)
    return claimed or (report is task.said("assistant")[-1] and phrasing.reports_success(report.text))


def _ending(
    task: Task, final: list[Round], edits: list[Edit], request: str, failures: list[Attempt], cited: list[Citation]
) -> Attempt:
    """The approach that the task ended with: the plan, and the agent's closing words. Adds to `cited`."""
    sources = wording.intent(task, final[0], request)
    asked = task.said("user", final[-1].end)
    until = asked[0].id if asked else task.stop
    closing = task.said("assistant", final[-1].end, until)
    commits = _commits(task, edits)
    if commits and closing and any(closing[-1].id < run.event < until for run in task.own(task.work.runs)):
        closing = []  # The turn was cut off, so its last words are about some chore.
    summary = next(filter(None, map(wording.summary, reversed(closing))), None)
    sources += [summary] if summary else commits[-1:]
    spent = " ".join(attempt.approach for attempt in failures)
    said = [s for citation in sources for s in prose.sentences(citation.passage) if s not in spent]
    said, specific = wording.with_specifics(task, final[0], said)
    sources += [specific] if specific else []
    cited += [*sources, *commits[-1:]]
    return Attempt(
        approach=wording.joined(said, _APPROACH) or wording.edited(edits),
        files=wording.files(edits),
        refs=_refs([edit for last in final for edit in last.edits], sources),
    )


def _from_advice(task: Task) -> DerivedExperience | None:
    """Advice that the user tried for themselves, until they said that it worked."""
    request = next(iter(task.quotes(task.dialogue.requests)), None)
    attempts: list[Attempt] = []
    cited: list[Citation | None] = []
    for event, following in pairwise([*task.messages, None]):
        last = event and event.kind == "assistant" and not (following and following.kind == "assistant")
        if not (request and event and last and (advice := wording.gist(event))):
            continue
        if following and (objections := task.quotes(task.dialogue.corrections, event.id, following.id + 1)):
            why = Citation(following.ref, objections[0].text)
            attempts.append(Attempt(approach=advice.passage, outcome="failed", why=why.passage, refs=(event.ref,)))
            cited += [advice, why]
        elif thanks := _confirmation(task, event.id):
            attempts.append(Attempt(approach=advice.passage, outcome="succeeded", refs=(event.ref, thanks.ref)))
            asked = Citation(request.ref, prose.tidy(request.text))
            return DerivedExperience(
                **_origin(task),
                id=f"exp-{request.ref}",
                kind="task",
                problem=prose.tidy(request.text, _PROBLEM),
                attempts=tuple(attempts[-_MOST_FAILURES:]),
                solution=advice.passage,
                talk=wording.talk(task, request),
                confidence="medium",
                basis=_CONFIRMED,
                evidence=_once([asked, *cited, advice, Citation(thanks.ref, prose.tidy(thanks.text))]),
            )
    return None


def _from_errors(task: Task, known: set[str]) -> Iterator[DerivedExperience]:
    """The errors that were fixed on the way, each once."""
    for error in reversed(task.errors):
        if (
            error.signature in known
            or len(prose.topic(error.message)) < _FEWEST_TERMS
            or error.resolved_by not in task.runs
        ):
            continue
        fix = error.fix
        success = task.derived.event(fix.success) if fix else None
        if not (fix and success) or fix.how == "detour" or len(fix.refs) > _MOST_STEPS:
            continue
        known.add(error.signature)
        said = Citation(*fix.said) if fix.said else None
        approach = wording.joined([*([said.passage] if said else []), fix.done], _APPROACH)
        attempt = Attempt(approach=approach, outcome="succeeded", files=fix.files, refs=fix.refs)
        check = Citation(success.ref, prose.tidy(success.call, 200))
        asked = next((quote.text for quote in reversed(task.quotes(task.dialogue.requests, before=error.event))), "")
        yield DerivedExperience(
            **_origin(task, success.time),
            id=f"exp-{error.ref}" + (f"-{error.step}" if error.step else ""),
            kind="error",
            problem=f"`{prose.tidy(error.command, 120)}` failed: {error.message}",
            context=prose.tidy(asked, 200) if len(phrasing.substance(asked)) >= _FEWEST_TERMS else None,
            attempts=(attempt,),
            solution=attempt.approach,
            confidence="high" if attempt.files else "medium",
            basis=_CLEARED,
            check=check,
            evidence=_once([Citation(error.ref, error.message), said, check]),
            errors=(error.message,),
            signatures=(error.signature,),
        )


def _origin(task: Task, time: str | None = None) -> dict[str, Any]:
    """The fields that say where and when an experience was made."""
    session = task.derived.session
    facts = {name: getattr(session, name) for name in ("project", "branch", "commit", "producer", "model")}
    facts["runners"] = ", ".join(dict.fromkeys(check.runner for check in task.checks))
    return {
        "session": session.id,
        "episode": task.episode.ref,
        "time": time or (task.messages[-1].time if task.messages else task.episode.ended),
        "agent": next((event.agent for event in task.messages if event.agent), ""),
        "environment": {name: value for name, value in facts.items() if value},
    }


def _refs(edits: Sequence[Edit], sources: Sequence[Citation]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*(edit.ref for edit in edits), *(citation.ref for citation in sources)]))


def _once(citations: Iterable[Citation | None]) -> tuple[Citation, ...]:
    first: dict[str, Citation] = {}
    for citation in filter(None, citations):
        first.setdefault(citation.ref, citation)
    return tuple(first.values())


class _Proof(NamedTuple):
    check: Citation | None
    confidence: Confidence
    basis: str


def _prove(task: Task, edits: Sequence[Edit], errors: Sequence[Error]) -> _Proof:
    """What shows that the task's final edits work, given the errors that they were meant to clear."""
    if not edits:
        return _Proof(None, "low", "no attempt worked")
    work = task.work
    horizon = min((edit.event for edit in work.edits if edit.event >= task.stop), default=None)
    found = verdict(edits, [check for check in work.checks if horizon is None or check.event < horizon])
    cleared = [error for error in errors if error.resolved_by]
    if found.verified and found.check:
        shown = Citation(found.check.ref, " → ".join(filter(None, (found.check.command, found.check.summary))))
        return _Proof(shown, "high", _CLEARED if cleared else "a relevant check passed after the last edit")
    reruns = {run.ref for run in task.own(work.runs) if edits[-1].precedes(run) and run.ok}
    for error in cleared:
        if error.source == "command" and error.resolved_by and error.resolved_by in reruns:
            return _Proof(Citation(error.resolved_by, error.command), "high", _CLEARED)
    if _confirmation(task, edits[-1].event):
        return _Proof(None, "medium", _CONFIRMED)
    return _Proof(None, "low", found.rule)


def _confirmation(task: Task, after: int) -> StoredEvent | None:
    """The user's next message, if it says that the change worked. It may open the next task."""
    answer = next((event for event in task.derived.messages if event.kind == "user" and event.id > after), None)
    for sentence in prose.sentences(phrasing.own_words(answer.text))[:2] if answer else ():
        doubtful = phrasing.is_question(sentence) or cues.NEGATION.search(sentence) or " but " in sentence
        if (match := _WORKED.search(sentence)) and not doubtful and not _WISH.search(sentence[: match.start()]):
            return answer
    return None
