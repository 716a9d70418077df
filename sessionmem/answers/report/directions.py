"""Decisions: the unfinished directions, the counts by state, and the stories that the report shows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from sessionmem.answers.report.reader import ReportReader
from sessionmem.answers.report.types import DecisionStory, Figure, Finding, Section
from sessionmem.answers.trace import story
from sessionmem.derive.dialogue import Quote, cues, phrasing
from sessionmem.derive.records import STATES, DerivedEpisode, LinkedDecision, SettledDecision
from sessionmem.derive.work import topic_of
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


def unfinished(reader: ReportReader) -> Section:
    """What was chosen, put off or discussed and not done since: the most deliberate first, then the newest."""
    choices = filter(None, (_open_choice(reader, decision) for decision in reader.decisions))
    remarks = (direction for episode in reader.episodes.values() for direction in _left_to_do(reader, episode))
    found: list[_Direction] = []
    known: defaultdict[str, list[frozenset[str]]] = defaultdict(list)
    changes = cache(partial(_changes, reader))
    for direction in (*choices, *remarks):
        about, project = _about(direction.what.text), reader.sessions[direction.session].project or direction.session
        time = reader.time(direction.settled.ref) or ""
        enough = max(2, _TAKEN_UP * len(about))
        later = (words for then, words in changes(project) if then > time)
        if len(about) > 1 and not any(len(about & words) >= enough for words in (*known[project], *later)):
            known[project].append(about)
            found.append(direction)
    found.sort(key=lambda direction: reader.time(direction.settled.ref) or "", reverse=True)
    found.sort(key=lambda direction: _STATUSES.index(direction.status))
    return reader.section(found, _finding, len(reader.decisions))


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
    if choice.deferred:
        status = "chosen for later"
    elif choice.rule == "suggestion" and _is_open_idea(reader, linked, episode):
        status = "discussed"
    elif choice.rule != "suggestion" and _is_dropped(reader, linked, episode):
        status = "chosen, never applied"
    else:
        return None
    return _Direction(status, choice.what, choice.made, linked.session, linked.id)


def _is_open_idea(reader: ReportReader, linked: LinkedDecision, episode: DerivedEpisode) -> bool:
    """Whether the agent weighed the idea as something to do, and nothing was then done about its subject."""
    turn, about = episode.turn(linked.place), _about(linked.choice.text)
    reply = linked.report and reader.store.event(linked.report.ref)
    if _ASKS.match(linked.choice.text) or not (reply and cues.PROPOSE.search(reply.text)):
        return False
    peers = (other.linked for other in reader.decisions if other.linked.session == linked.session)
    done = [other for other in peers if other.edits and other.place > linked.place][:_NEXT_CHOICES]
    settled = any(len(about & _about(other.choice.text)) >= 2 for other in done)
    edited = any(episode.turn(edit.event) == turn for edit in episode.work.edits)
    return not (settled or edited or _goes_on(reader, linked))


def _is_dropped(reader: ReportReader, linked: LinkedDecision, episode: DerivedEpisode) -> bool:
    """Much that is chosen needs no edit, so a choice counts as dropped only if nothing at all was done after it."""
    choice, work = linked.choice, episode.work
    said = reader.store.event(choice.ref)
    if choice.rule == "announcement" or said is None or "?" in said.text:
        return False
    if choice.rule == "instruction" and not cues.CHOOSE.opens(phrasing.after_filler(choice.text)):
        return False
    acted = any(action.event > linked.place for action in (*work.edits, *work.runs, *work.tools))
    return not (acted or _goes_on(reader, linked))


def _goes_on(reader: ReportReader, linked: LinkedDecision) -> bool:
    """Whether the session's next edits are about the choice, though an episode's end lies between."""
    edits = [edit for edit in reader.works[linked.session].edits if edit.event > linked.place][:_NEXT_EDITS]
    about = _about(linked.choice.text)
    return len(about & topic_of(edits)) >= max(2, _TAKEN_UP * len(about))


def _left_to_do(reader: ReportReader, episode: DerivedEpisode) -> Iterator[_Direction]:
    """What the user put off, and what the agent called open. A list of next steps counts if no work followed it."""
    dialogue, work = episode.dialogue, reader.works[episode.session]
    options = {option.text for offer in dialogue.offers for option in offer.options}
    settled = {episode.turn(choice.made.event) for choice in dialogue.decisions if choice.deferred}
    worked = {episode.turn(edit.event) for edit in episode.work.edits}
    for _, group in groupby(dialogue.deferred, key=lambda quote: quote.ref):
        quotes = [quote for quote in group if not any(option.startswith(quote.text) for option in options)]
        event = reader.store.event(quotes[0].ref) if quotes else None
        if event is None or not reader.event_filter.overlaps(event.time):
            continue
        turn = episode.turn(event.id)
        if turn in settled and (event.kind == "user" or turn not in worked):
            continue  # The choice itself is listed.
        if event.kind == "user":
            said = [q for q in quotes if len(event.text) < _TYPED and not cues.WRAP_UP.search(q.text)]
            said = [q for q in said if not _RETURNS.search(q.text)]
        else:
            said = [q for q in quotes if cues.STILL_OPEN.search(q.text) and not _NO_DIRECTION.search(q.text)]
            listed = [quote for quote in quotes if not cues.STILL_OPEN.search(quote.text)]
            if listed and not any(action.event > event.id for action in (*work.edits, *work.commits)):
                said.append(replace(listed[0], text=prose.tidy("; ".join(quote.text.rstrip(".") for quote in listed))))
        yield from (_Direction("left to do", quote, quote, episode.session, None) for quote in said)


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


def stories(reader: ReportReader, named: Iterable[str | None]) -> tuple[DecisionStory, ...]:
    """The decisions that findings name, the most important and latest of the others, and what replaced them."""

    def weight(decision: SettledDecision) -> int:
        linked, choice = decision.linked, decision.linked.choice
        marks = (choice.alternatives, choice.rule == "pick", choice.reason, linked.commits)
        return sum(map(bool, marks)) + 2 * linked.is_done + (decision.standing != "current")

    likely = [one for one in reader.decisions if one.linked.is_done or one.linked.choice.rule in ("pick", "veto")]
    wanted = {*named, *(decision.id for decision in sorted(likely, key=weight)[-reader.limit :])}
    wanted |= {decision.superseded_by for decision in reader.decisions if decision.id in wanted}
    return tuple(_story(reader, decision) for decision in reader.decisions if decision.id in wanted)


def _story(reader: ReportReader, decision: SettledDecision) -> DecisionStory:
    """As in `trace`, but with each step's event quoted at more length."""
    steps = story.steps(reader.provenance, decision)
    quoted = tuple(replace(step, event=reader.quote([(step.event.ref, step.text)])[0]) for step in steps)
    return DecisionStory(story.decision(reader.provenance, decision), quoted)
