"""Decisions: those that were never carried out, and those that the report tells in full."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from sessionmem.answers.report.survey import Survey
from sessionmem.answers.report.types import Figure, Finding, Section, Told
from sessionmem.answers.trace import story
from sessionmem.answers.trace.results import Step
from sessionmem.derive.decisions.types import STATES, LinkedDecision, SettledDecision
from sessionmem.derive.dialogue import Quote, cues, phrasing
from sessionmem.derive.experience.wording import subject
from sessionmem.derive.session import DerivedEpisode
from sessionmem.text import prose

_STATUSES = ("chosen for later", "chosen, never applied", "left to do", "discussed")
_TAKEN_UP = 0.6  # the share of an idea's words that a later change must carry
_NEXT_EDITS = 8
_NEXT_CHOICES = 3
_TYPED = 400  # characters: in a longer message, "later" is probably part of something pasted
_RETURNS = re.compile(r"(?i)\b(?:back|you|talk) later\b")
_NO_DIRECTION = re.compile(r"(?i)\bdeferred\b|\bopen questions\b|(?:not|n['’]t)(?: \w+)? (?:committed|pushed)|^added\b")
_ASKS = re.compile(r"(?i).{0,60}\b(?:can|could) (?:we|you) (?:be|continue|think|talk|discuss|look|check|see)\b")


class _Direction(NamedTuple):
    status: str
    what: Quote
    settled: Quote
    session: str
    decision: str | None


def unfinished(survey: Survey) -> Section:
    """What was chosen, put off or discussed and not done since: the most deliberate first, then the newest."""
    choices = filter(None, (_open_choice(survey, decision) for decision in survey.decisions))
    remarks = (direction for episode in survey.episodes.values() for direction in _left_to_do(survey, episode))
    found: list[_Direction] = []
    known: defaultdict[str, list[frozenset[str]]] = defaultdict(list)
    for direction in (*choices, *remarks):
        about, project = _about(direction.what.text), survey.sessions[direction.session].project or direction.session
        time = survey.time(direction.settled.ref) or ""
        enough = max(2, _TAKEN_UP * len(about))
        later = (words for then, words in survey.changes_to(project) if then > time)
        if len(about) > 1 and not any(len(about & words) >= enough for words in (*known[project], *later)):
            known[project].append(about)
            found.append(direction)
    found.sort(key=lambda direction: survey.time(direction.settled.ref) or "", reverse=True)
    found.sort(key=lambda direction: _STATUSES.index(direction.status))
    return survey.section((_finding(survey, direction) for direction in found), len(found), len(survey.decisions))


def _about(text: str) -> frozenset[str]:
    return phrasing.substance(cues.STILL_OPEN.without(cues.LATER.without(text)))


def _open_choice(survey: Survey, decision: SettledDecision) -> _Direction | None:
    linked, choice = decision.linked, decision.linked.choice
    is_open = decision.standing == "current" and decision.state in ("mentioned", "selected")
    if not is_open or choice.rule in ("veto", "withdrawal") or not (episode := survey.episodes.get(linked.episode)):
        return None
    if choice.deferred:
        status = "chosen for later"
    elif choice.rule == "suggestion" and _is_open_idea(survey, linked, episode):
        status = "discussed"
    elif choice.rule != "suggestion" and _is_dropped(survey, linked, episode):
        status = "chosen, never applied"
    else:
        return None
    return _Direction(status, choice.what, choice.made, linked.session, linked.id)


def _is_open_idea(survey: Survey, linked: LinkedDecision, episode: DerivedEpisode) -> bool:
    """Whether the agent weighed the idea as something to do, and nothing was then done about its subject."""
    turn, about = episode.turn(linked.place), _about(linked.choice.text)
    reply = linked.report and survey.store.event(linked.report.ref)
    if _ASKS.match(linked.choice.text) or not (reply and cues.PROPOSE.search(reply.text)):
        return False
    peers = (other.linked for other in survey.decisions if other.linked.session == linked.session)
    done = [other for other in peers if other.edits and other.place > linked.place][:_NEXT_CHOICES]
    settled = any(len(about & _about(other.choice.text)) >= 2 for other in done)
    edited = any(episode.turn(edit.event) == turn for edit in episode.work.edits)
    return not (settled or edited or _goes_on(survey, linked))


def _is_dropped(survey: Survey, linked: LinkedDecision, episode: DerivedEpisode) -> bool:
    """Much that is chosen needs no edit, so a choice counts as dropped only if nothing at all was done after it."""
    choice, work = linked.choice, episode.work
    said = survey.store.event(choice.ref)
    if choice.rule == "announcement" or said is None or "?" in said.text:
        return False
    if choice.rule == "instruction" and not cues.CHOOSE.opens(phrasing.after_filler(choice.text)):
        return False
    acted = any(action.event > linked.place for action in (*work.edits, *work.runs, *work.tools))
    return not (acted or _goes_on(survey, linked))


def _goes_on(survey: Survey, linked: LinkedDecision) -> bool:
    """Whether the session's next edits are about the choice, though an episode's end lies between."""
    edits = [edit for edit in survey.works[linked.session].edits if edit.event > linked.place][:_NEXT_EDITS]
    about = _about(linked.choice.text)
    return len(about & subject(edits)) >= max(2, _TAKEN_UP * len(about))


def _left_to_do(survey: Survey, episode: DerivedEpisode) -> Iterator[_Direction]:
    """What the user put off, and what the agent called open. A list of next steps counts if no work followed it."""
    dialogue, work = episode.dialogue, survey.works[episode.session]
    options = {option.text for offer in dialogue.offers for option in offer.options}
    settled = {episode.turn(choice.made.event) for choice in dialogue.decisions if choice.deferred}
    worked = {episode.turn(edit.event) for edit in episode.work.edits}
    for _, group in groupby(dialogue.deferred, key=lambda quote: quote.ref):
        quotes = [quote for quote in group if not any(option.startswith(quote.text) for option in options)]
        event = survey.store.event(quotes[0].ref) if quotes else None
        if event is None or not survey.event_filter.overlaps(event.time):
            continue
        turn = episode.turn(event.id)
        if turn in settled and (event.kind == "user" or turn not in worked):
            continue  # The choice itself is listed.
        if event.kind == "user":
            said = [
                q
                for q in quotes
                if len(event.text) < _TYPED and not (cues.WRAP_UP.search(q.text) or _RETURNS.search(q.text))
            ]
        else:
            said = [q for q in quotes if cues.STILL_OPEN.search(q.text) and not _NO_DIRECTION.search(q.text)]
            listed = [quote for quote in quotes if not cues.STILL_OPEN.search(quote.text)]
            if listed and not any(action.event > event.id for action in (*work.edits, *work.commits)):
                said.append(replace(listed[0], text=prose.tidy("; ".join(quote.text.rstrip(".") for quote in listed))))
        yield from (_Direction("left to do", quote, quote, episode.session, None) for quote in said)


def _finding(survey: Survey, direction: _Direction) -> Finding:
    what, settled = direction.what, direction.settled
    return Finding(
        text=what.text,
        status=direction.status,
        detail=f"{settled.by}: “{settled.text}”" if settled.text != what.text else None,
        sessions=(direction.session,),
        project=survey.sessions[direction.session].project,
        time=survey.time(settled.ref),
        evidence=survey.quote((quote.ref, quote.text) for quote in (what, settled)),
        decision=direction.decision,
        command=f"sessionmem restore --at {settled.ref}",
    )


def states(survey: Survey) -> tuple[Figure, ...]:
    """How many decisions got how far."""
    reached = [(decision.state, decision.linked.choice) for decision in survey.decisions]
    return tuple(
        survey.figure(state, [(choice.what.ref, choice.text) for own, choice in reached if own == state])
        for state in STATES
    )


def told(survey: Survey, named: Iterable[str | None]) -> tuple[Told, ...]:
    """The decisions that findings name, the weightiest and latest of the others, and what replaced them."""

    def weight(decision: SettledDecision) -> int:
        linked, choice = decision.linked, decision.linked.choice
        marks = (choice.alternatives, choice.rule == "pick", choice.reason, linked.commits)
        return sum(map(bool, marks)) + 2 * linked.is_done + (decision.standing != "current")

    likely = [one for one in survey.decisions if one.linked.is_done or one.linked.choice.rule in ("pick", "veto")]
    wanted = {*named, *(decision.id for decision in sorted(likely, key=weight)[-survey.limit :])}
    wanted |= {decision.superseded_by for decision in survey.decisions if decision.id in wanted}
    return tuple(
        Told(
            story.decision(survey.provenance, decision),
            tuple(_widened(survey, step) for step in story.steps(survey.provenance, decision)),
        )
        for decision in survey.decisions
        if decision.id in wanted
    )


def _widened(survey: Survey, step: Step) -> Step:
    """The step with its event quoted at more length than its own line."""
    return replace(step, event=survey.quote([(step.event.ref, step.text)])[0])
