"""The same rates before and after a date or a skill's change."""

from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from sessionmem.answers.episodes import outlines
from sessionmem.answers.filters import Filters, When
from sessionmem.answers.report.survey import Cited, Survey
from sessionmem.answers.report.types import Comparison, Figure, Measure
from sessionmem.derive.work.skills import bare
from sessionmem.errors import NotFoundError, UsageError

CAUTION = "Tasks, models and people differ between the two sides, so a difference does not show what caused it."


class _Trial(NamedTuple):
    """One thing that a rate is taken over."""

    measure: str
    time: str | None
    hit: bool
    cited: Cited


def compare(survey: Survey, what: When) -> Comparison:
    skill, sessions = None, set(survey.sessions)
    cited: list[Cited] = []
    if isinstance(what, str) and any(u.kind == "skill" and bare(u.name) == bare(what) for u in survey.usages):
        skill = bare(what)
        at, cited = _last_change(survey, skill)
        sessions = {u.sessions[0] for u in survey.usages if u.kind == "skill" and bare(u.name) == skill and u.count}
    else:
        at = _instant(survey, what)
    episodes = [o for o in outlines(survey.workspace, survey.filters) if o.session.id in sessions and o.episode.started]
    trials = [
        _Trial("episodes with edits that were verified", o.episode.started, o.state == "verified", (o.check or "", ""))
        for o in episodes
        if o.files and o.state
    ]
    trials += _trials(survey, sessions, skill)

    def side(measure: str, after: bool) -> Figure:
        own = [t for t in trials if t.measure == measure and t.time and (t.time >= at) == after]
        return survey.figure("after" if after else "before", [trial.cited for trial in own if trial.hit], len(own))

    before = [outline.session.id for outline in episodes if (outline.episode.started or "") < at]
    after = [outline.session.id for outline in episodes if (outline.episode.started or "") >= at]
    return Comparison(
        at=at,
        skill=skill,
        evidence=survey.quote(cited),
        sessions=(len(set(before)), len(set(after))),
        episodes=(len(before), len(after)),
        measures=tuple(Measure(n, side(n, False), side(n, True)) for n in dict.fromkeys(t.measure for t in trials)),
        caution=CAUTION,
    )


def _instant(survey: Survey, what: str | datetime | None) -> str:
    try:
        at = Filters(since=what).resolve(survey.store).since
    except UsageError:
        at = None
    if at is None:
        raise UsageError(f"{what!r} is neither a date nor a skill of these sessions. Try 2026-03-01 or '2 weeks ago'.")
    return at


def _last_change(survey: Survey, skill: str) -> tuple[str, list[Cited]]:
    """The last edit of the skill's file or, where none is archived, the first load of its latest text."""
    works = survey.works.values()
    edits = [e for work in works for e in work.edits if e.time and e.path.lower().endswith(f"{skill.lower()}/skill.md")]
    changes = [(edit.time or "", [(edit.ref, "")]) for edit in edits if not edit.reverted_by]
    signs = (sign for work in works for sign in work.skills if bare(sign.name) == skill and sign.rung != "available")
    loads = []
    for sign in sorted((sign for sign in signs if sign.time), key=lambda sign: sign.time or ""):
        event = survey.store.event(sign.ref)
        body = event.text.partition("</path>")[2].split() if event and event.kind == "context" else None
        loads.append((sign, body))
    for (earlier, old), (later, new) in pairwise(loads):
        differs = old != new if old and new else bool(earlier.steps and later.steps) and earlier.steps != later.steps
        explained = any((earlier.time or "") <= time <= (later.time or "") for time, _ in changes)
        if differs and not explained:
            first = survey.store.event(later.ref)
            episode = survey.store.episode(first.episode) if first else None
            changes.append(((episode and episode.started) or later.time or "", [(earlier.ref, ""), (later.ref, "")]))
    if not changes:
        raise NotFoundError(f"These sessions show no change to the skill {skill}. Give the date of the change instead.")
    return max(changes)


def _trials(survey: Survey, sessions: Collection[str], skill: str | None) -> Iterator[_Trial]:
    for usage in survey.usages:
        if usage.kind == "skill" and usage.count and skill in (None, bare(usage.name)):
            last = usage.transitions[-1]
            cited = (last.refs[0], usage.name)
            yield _Trial("loaded skills that were applied", last.time, usage.current in ("applied", "verified"), cited)
            if usage.completed is not None:
                yield _Trial("applied skills with every step run", last.time, usage.completed, cited)
    for work in (work for name, work in survey.works.items() if name in sessions):
        for check in survey.within(check for check in work.checks if check.outcome in ("passed", "failed")):
            yield _Trial("checks that failed", check.time, not check.passed, (check.ref, check.summary))
        for claim in survey.within(work.claims):
            doubtful = claim.status != "backed"
            yield _Trial("claims that no check backed", claim.time, doubtful, (claim.ref, claim.text))
        for edit in survey.within(work.edits):
            yield _Trial("edits that were taken back", edit.time, bool(edit.reverted_by), (edit.reverted_by or "", ""))
    for talk in (talk for talk in survey.episodes.values() if talk.session in sessions):
        corrections = {quote.ref for quote in talk.dialogue.corrections}
        for said in filter(None, (turn.said for turn in talk.dialogue.turns)):
            if said.by == "user" and survey.event_filter.overlaps(time := survey.time(said.ref)):
                yield _Trial("requests that were corrections", time, said.ref in corrections, (said.ref, said.text))
