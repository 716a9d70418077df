"""The same rates before and after a date or a skill's change."""

from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

from sessionmem.answers.episodes import summaries
from sessionmem.answers.filters import Filters, When
from sessionmem.answers.report.reader import Cited, ReportReader
from sessionmem.answers.report.types import Comparison, Figure, Measure
from sessionmem.derive.work.skills import bare
from sessionmem.errors import NotFoundError, UsageError

CAUTION = "Tasks, models and people differ between the two sides, so a difference does not show what caused it."


class _Case(NamedTuple):
    """One of the things that a rate counts. It is a `hit` if it has what the measure names."""

    measure: str
    time: str | None
    hit: bool
    cited: Cited


def compare(reader: ReportReader, what: When) -> Comparison:
    skill, sessions = None, set(reader.sessions)
    cited: list[Cited] = []
    if isinstance(what, str) and any(u.kind == "skill" and bare(u.name) == bare(what) for u in reader.usages):
        skill = bare(what)
        at, cited = _last_change(reader, skill)
        sessions = {u.sessions[0] for u in reader.usages if u.kind == "skill" and bare(u.name) == skill and u.count}
    else:
        at = _instant(reader, what)
    every = summaries(reader.workspace, reader.filters)
    episodes = [o for o in every if o.session.id in sessions and o.episode.started]
    cases = [
        _Case("episodes with edits that were verified", o.episode.started, o.state == "verified", (o.check or "", ""))
        for o in episodes
        if o.files and o.state
    ]
    cases += _cases(reader, sessions, skill)

    def side(measure: str, after: bool) -> Figure:
        own = [c for c in cases if c.measure == measure and c.time and (c.time >= at) == after]
        return reader.figure("after" if after else "before", [case.cited for case in own if case.hit], len(own))

    before = [o.session.id for o in episodes if (o.episode.started or "") < at]
    after = [o.session.id for o in episodes if (o.episode.started or "") >= at]
    return Comparison(
        at=at,
        skill=skill,
        evidence=reader.quote(cited),
        sessions=(len(set(before)), len(set(after))),
        episodes=(len(before), len(after)),
        measures=tuple(Measure(n, side(n, False), side(n, True)) for n in dict.fromkeys(c.measure for c in cases)),
        caution=CAUTION,
    )


def _instant(reader: ReportReader, what: When) -> str:
    try:
        at = Filters(since=what).resolve(reader.store).since
    except UsageError:
        at = None
    if at is None:
        raise UsageError(f"{what!r} is neither a date nor a skill of these sessions. Try 2026-03-01 or '2 weeks ago'.")
    return at


def _last_change(reader: ReportReader, skill: str) -> tuple[str, list[Cited]]:
    """The last edit of the skill's file or, where none is archived, the first load of its latest text."""
    works = reader.works.values()
    edits = [e for work in works for e in work.edits if e.time and e.path.lower().endswith(f"{skill.lower()}/skill.md")]
    changes = [(edit.time or "", [(edit.ref, "")]) for edit in edits if not edit.reverted_by]
    signs = (sign for work in works for sign in work.skills if bare(sign.name) == skill and sign.rung != "available")
    loads = []
    for sign in sorted((sign for sign in signs if sign.time), key=lambda sign: sign.time or ""):
        event = reader.store.event(sign.ref)
        body = event.text.partition("</path>")[2].split() if event and event.kind == "context" else None
        loads.append((sign, body))
    for (earlier, old), (later, new) in pairwise(loads):
        differs = old != new if old and new else bool(earlier.steps and later.steps) and earlier.steps != later.steps
        explained = any((earlier.time or "") <= time <= (later.time or "") for time, _ in changes)
        if differs and not explained:
            first = reader.store.event(later.ref)
            episode = reader.store.episode(first.episode) if first else None
            changes.append(((episode and episode.started) or later.time or "", [(earlier.ref, ""), (later.ref, "")]))
    if not changes:
        raise NotFoundError(f"These sessions show no change to the skill {skill}. Give the date of the change instead.")
    return max(changes)


def _cases(reader: ReportReader, sessions: Collection[str], skill: str | None) -> Iterator[_Case]:
    for usage in reader.usages:
        if usage.kind == "skill" and usage.count and skill in (None, bare(usage.name)):
            last = usage.transitions[-1]
            cited = (last.refs[0], usage.name)
            yield _Case("loaded skills that were applied", last.time, usage.current in ("applied", "verified"), cited)
            if usage.completed is not None:
                yield _Case("applied skills with every step run", last.time, usage.completed, cited)
    for check in reader.work.checks:
        if check.session in sessions and check.outcome in ("passed", "failed"):
            yield _Case("checks that failed", check.time, not check.passed, (check.ref, check.summary))
    for claim in (claim for claim in reader.work.claims if claim.session in sessions and claim.status != "unknown"):
        yield _Case("claims that no check backed", claim.time, claim.status != "backed", (claim.ref, claim.text))
    for edit in (edit for edit in reader.work.edits if edit.session in sessions):
        yield _Case("edits that were taken back", edit.time, bool(edit.reverted_by), (edit.reverted_by or "", ""))
    for episode in (episode for episode in reader.episodes.values() if episode.session in sessions):
        corrections = {quote.ref for quote in episode.dialogue.corrections}
        for said in filter(None, (turn.said for turn in episode.dialogue.turns)):
            if said.by == "user" and reader.event_filter.overlaps(time := reader.time(said.ref)):
                yield _Case("requests that were corrections", time, said.ref in corrections, (said.ref, said.text))
