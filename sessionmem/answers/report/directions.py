"""Decisions: the unfinished directions, the counts by state, and the stories that the report shows."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, partial
from typing import NamedTuple

from msgspec.structs import replace

from sessionmem.answers.ideas import Idea
from sessionmem.answers.report.reader import ReportReader
from sessionmem.answers.report.types import DecisionStory, Figure, Finding, Section
from sessionmem.answers.trace import story
from sessionmem.derive.dialogue import Quote, cues, phrasing
from sessionmem.derive.records import STATES, DerivedEpisode, LinkedDecision, SettledDecision
from sessionmem.derive.work import topic_of
from sessionmem.text import prose

_STATUSES = ("chosen for later", "chosen, never applied", "discussed")
_TAKEN_UP = 0.6  # the share of an idea's words that a later change must carry
_NEXT_EDITS = 8


class _Direction(NamedTuple):
    status: str
    what: Quote
    settled: Quote
    session: str
    decision: str | None


def unfinished(reader: ReportReader) -> Section:
    """What was chosen or discussed and not done since, the most deliberate first; and then the open ideas."""
    found: list[_Direction] = []
    known: defaultdict[str, list[frozenset[str]]] = defaultdict(list)
    changes = cache(partial(_changes, reader))
    for direction in filter(None, (_open_choice(reader, decision) for decision in reader.decisions)):
        about, project = _about(direction.what.text), reader.sessions[direction.session].project or direction.session
        time = reader.time(direction.settled.ref) or ""
        enough = max(2, _TAKEN_UP * len(about))
        later = (words for then, words in changes(project) if then > time)
        if len(about) > 1 and not any(len(about & words) >= enough for words in (*known[project], *later)):
            known[project].append(about)
            found.append(direction)
    found.sort(key=lambda direction: reader.time(direction.settled.ref) or "", reverse=True)
    found.sort(key=lambda direction: _STATUSES.index(direction.status))
    said = {quote.ref for direction in found for quote in (direction.what, direction.settled)}
    ideas = [open_idea(idea) for idea in reader.ideas if said.isdisjoint(event.ref for event in idea.evidence)]
    findings = [*(_finding(reader, direction) for direction in found[: reader.limit]), *ideas]
    return Section(len(found) + len(ideas), len(reader.decisions), tuple(findings[: reader.limit]))


def open_idea(idea: Idea) -> Finding:
    same = {name: getattr(idea, name) for name in ("text", "count", "sessions", "project", "evidence")}
    return Finding(**same, status="open idea", time=idea.last_raised, command=f"sessionmem review {idea.id}")


def _changes(reader: ReportReader, project: str) -> list[tuple[str, frozenset[str]]]:
    """When each change to a project began, and the words that asked for it, reported it and committed it."""
    peers = [name for name, session in reader.provenance.sessions.items() if (session.project or name) == project]
    episodes = (episode for name in peers for episode in reader.provenance.episodes(name))
    found = []
    for linked in (linked for episode in episodes for linked in episode.decisions if linked.edits):
        said = [quote.text for quote in (linked.choice.what, *linked.lead_up[-1:], linked.report) if quote]
        words = prose.topic(" ".join([*said, *(commit.subject for commit in linked.commits), *linked.files]))
        found.append((linked.edits[0].time or "", words))
    return found


def _about(text: str) -> frozenset[str]:
    return phrasing.substance(cues.STILL_OPEN.without(cues.LATER.without(text)))


def _open_choice(reader: ReportReader, decision: SettledDecision) -> _Direction | None:
    linked, choice = decision.linked, decision.linked.choice
    is_open = decision.standing == "current" and decision.state in ("mentioned", "selected")
    if not is_open or choice.rule in ("veto", "withdrawal") or not (episode := reader.episodes.get(linked.episode)):
        return None
    if reader.whole.is_closed(choice.what.ref, choice.text):
        return None
    if choice.deferred:
        status = "chosen for later"
    elif choice.rule == "suggestion":
        status = "discussed"
    elif _is_dropped(reader, linked, episode):
        status = "chosen, never applied"
    else:
        return None
    return _Direction(status, choice.what, choice.made, linked.session, linked.id)


def _is_dropped(reader: ReportReader, linked: LinkedDecision, episode: DerivedEpisode) -> bool:
    """Much that is chosen needs no edit, so a choice counts as dropped only if nothing at all was done after it."""
    work = episode.work
    acted = any(action.event > linked.place for action in (*work.edits, *work.runs, *work.tools))
    return not (acted or _goes_on(reader, linked))


def _goes_on(reader: ReportReader, linked: LinkedDecision) -> bool:
    """Whether the session's next edits are about the choice, though an episode's end lies between."""
    edits = [edit for edit in reader.works[linked.session].edits if edit.event > linked.place][:_NEXT_EDITS]
    about = _about(linked.choice.text)
    return len(about & topic_of(edits)) >= max(2, _TAKEN_UP * len(about))


def _finding(reader: ReportReader, direction: _Direction) -> Finding:
    what, settled = direction.what, direction.settled
    return reader.finding(
        [direction.session],
        [(what.ref, what.text), (settled.ref, settled.text)],
        text=what.text,
        status=direction.status,
        detail=f"{settled.by}: “{settled.text}”" if settled.text != what.text else None,
        time=reader.time(settled.ref),
        decision=direction.decision,
        command=f"sessionmem restore --at {settled.ref}",
    )


def states(reader: ReportReader) -> tuple[Figure, ...]:
    """How many decisions got how far."""
    reached = [(decision.state, decision.linked.choice) for decision in reader.decisions]
    return tuple(
        reader.figure(state, [(choice.what.ref, choice.text) for own, choice in reached if own == state])
        for state in STATES
    )


def is_main(decision: SettledDecision) -> bool:
    """Whether it was carried out, or the user picked or refused it. Few of those are no decisions."""
    return decision.linked.is_done or decision.linked.choice.rule in ("pick", "veto")


def weight(decision: SettledDecision) -> int:
    linked, choice = decision.linked, decision.linked.choice
    marks = (choice.alternatives, choice.rule == "pick", choice.reason, linked.commits)
    return sum(map(bool, marks)) + 2 * linked.is_done + (decision.standing != "current")


def stories(reader: ReportReader, named: Iterable[str | None]) -> tuple[DecisionStory, ...]:
    """The decisions that findings name, the most important and latest of the others, and what replaced them."""
    likely = filter(is_main, reader.decisions)
    wanted = {*named, *(decision.id for decision in sorted(likely, key=weight)[-reader.limit :])}
    wanted |= {decision.superseded_by for decision in reader.decisions if decision.id in wanted}
    return tuple(_story(reader, decision) for decision in reader.decisions if decision.id in wanted)


def _story(reader: ReportReader, decision: SettledDecision) -> DecisionStory:
    """As in `trace`, but with each step's event quoted at more length."""
    steps = story.steps(reader.provenance, decision)
    quoted = tuple(replace(step, event=reader.quote([(step.event.ref, step.text)])[0]) for step in steps)
    return DecisionStory(story.decision(reader.provenance, decision), quoted)
