"""Decisions: those that were never carried out, and those that the report tells in full."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain as chained
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from sessionmem.answers.report.survey import Survey
from sessionmem.answers.report.types import Figure, Finding, Section, Told
from sessionmem.answers.trace import Step
from sessionmem.derive import fates
from sessionmem.derive.chains import Chain, Chains
from sessionmem.derive.dialogue import Quote, cues, prose
from sessionmem.derive.experience.wording import subject

_STATES = ("mentioned", "selected", "applied", "verified")
_STATUSES = ("chosen for later", "chosen, never applied", "left to do", "discussed")
_TAKEN_UP = 0.6  # the share of an idea's words that a later change must carry
_NEXT_EDITS = 8
_NEXT_CHOICES = 3
_NEXT_EPISODES = 4
_SHORTLIST = 3  # decisions whose standing is looked up, for each that is told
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
    choices = filter(None, (_open_choice(survey, chain) for chain in survey.chains))
    remarks = (direction for chains in survey.history.every() for direction in _left_to_do(survey, chains))
    found: list[_Direction] = []
    known: defaultdict[str, list[frozenset[str]]] = defaultdict(list)
    for direction in (*choices, *remarks):
        about, project = _about(direction.what.text), survey.sessions[direction.session].project or direction.session
        time = survey.time(direction.settled.ref) or ""
        enough = max(2, _TAKEN_UP * len(about))
        later = (words for then, words in survey.deeds(project) if then > time)
        if len(about) > 1 and not any(len(about & words) >= enough for words in chained(known[project], later)):
            known[project].append(about)
            found.append(direction)
    found.sort(key=lambda direction: survey.time(direction.settled.ref) or "", reverse=True)
    found.sort(key=lambda direction: _STATUSES.index(direction.status))
    return survey.section((_finding(survey, direction) for direction in found), len(found), len(survey.chains))


def _about(text: str) -> frozenset[str]:
    return prose.substance(cues.STILL_OPEN.without(cues.LATER.without(text)))


def _open_choice(survey: Survey, chain: Chain) -> _Direction | None:
    choice = chain.choice
    if chain.is_done or choice.rule in ("veto", "withdrawal"):
        return None
    chains = survey.history.chains(chain.episode)
    if choice.deferred:
        status = "chosen for later"
    elif choice.rule == "suggestion" and _is_open_idea(survey, chain, chains):
        status = "discussed"
    elif choice.rule != "suggestion" and _is_dropped(survey, chain, chains):
        status = "chosen, never applied"
    else:
        return None
    decision = survey.telling(chain).decision()
    if decision.standing != "current" or decision.state not in ("mentioned", "selected"):
        return None
    return _Direction(status, choice.what, choice.made, chain.session, chain.id)


def _is_open_idea(survey: Survey, chain: Chain, chains: Chains) -> bool:
    """Whether the agent weighed the idea as something to do, and nothing was then done about its subject."""
    turn, about = chains.turn(chain.place), _about(chain.choice.text)
    reply = chain.report and survey.store.event(chain.report.ref)
    if _ASKS.match(chain.choice.text) or not (reply and cues.PROPOSE.search(reply.text)):
        return False
    peers = (other for other in survey.chains if other.session == chain.session)
    done = [other for other in peers if other.edits and other.place > chain.place][:_NEXT_CHOICES]
    settled = any(len(about & _about(other.choice.text)) >= 2 for other in done)
    edited = any(chains.turn(edit.event) == turn for edit in chains.work.edits)
    return not (settled or edited or _goes_on(survey, chain))


def _is_dropped(survey: Survey, chain: Chain, chains: Chains) -> bool:
    """Much that is chosen needs no edit, so a choice counts as dropped only if nothing at all was done after it."""
    choice, work = chain.choice, chains.work
    said = survey.store.event(choice.ref)
    if choice.rule == "announcement" or said is None or "?" in said.text:
        return False
    if choice.rule == "instruction" and not cues.CHOOSE.opens(prose.after_filler(choice.text)):
        return False
    acted = any(action.event > chain.place for action in (*work.edits, *work.runs, *work.tools))
    return not (acted or _goes_on(survey, chain))


def _goes_on(survey: Survey, chain: Chain) -> bool:
    """Whether the session's next edits are about the choice, though an episode's end lies between."""
    edits = [edit for edit in survey.works[chain.session].edits if edit.event > chain.place][:_NEXT_EDITS]
    about = _about(chain.choice.text)
    return len(about & subject(edits)) >= max(2, _TAKEN_UP * len(about))


def _left_to_do(survey: Survey, chains: Chains) -> Iterator[_Direction]:
    """What the user put off, and what the agent called open. A list of next steps counts if no work followed it."""
    dialogue, work = chains.dialogue, survey.works[chains.session]
    options = {option.text for offer in dialogue.offers for option in offer.options}
    settled = {chains.turn(choice.made.event) for choice in dialogue.decisions if choice.deferred}
    worked = {chains.turn(edit.event) for edit in chains.work.edits}
    for _, group in groupby(dialogue.deferred, key=lambda quote: quote.ref):
        quotes = [quote for quote in group if not any(option.startswith(quote.text) for option in options)]
        event = survey.store.event(quotes[0].ref) if quotes else None
        if event is None or not survey.event_filter.overlaps(event.time):
            continue
        turn = chains.turn(event.id)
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
        yield from (_Direction("left to do", quote, quote, chains.session, None) for quote in said)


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
    reached = [(_state(survey, chain), chain) for chain in survey.chains]
    return tuple(
        survey.figure(state, [(chain.choice.what.ref, chain.choice.text) for own, chain in reached if own == state])
        for state in _STATES
    )


def _state(survey: Survey, chain: Chain) -> str:
    """A plan takes the state of the work that carried it out, if that was in its session's next few episodes."""
    history = survey.history
    if (correction := history.corrections.get("decision", [chain.id])) and correction.state:
        return correction.state
    if chain.is_done:
        return chain.state
    episodes = [episode.id for episode in history.episodes(chain.session) if episode.id >= chain.episode]
    fate = fates.fate(chain, map(history.chains, episodes[:_NEXT_EPISODES]))
    return (fate.by if fate.by and fate.standing == "current" else chain).state


def told(survey: Survey, named: Iterable[str | None]) -> tuple[Told, ...]:
    """The decisions that findings name, the weightiest and latest of the others, and what replaced them."""

    def weight(chain: Chain) -> int:
        choice = chain.choice
        return (
            sum(map(bool, (choice.alternatives, choice.rule == "pick", choice.reason, chain.commits)))
            + 2 * chain.is_done
        )

    likely = sorted((c for c in survey.chains if c.is_done or c.choice.rule in ("pick", "veto")), key=weight)
    likely = likely[-_SHORTLIST * survey.limit :]
    likely.sort(key=lambda chain: weight(chain) + (survey.telling(chain).fate.standing != "current"))
    wanted = {*named, *(chain.id for chain in likely[-survey.limit :])}
    wanted |= {by.id for chain in survey.chains if chain.id in wanted and (by := survey.telling(chain).fate.by)}
    tellings = (survey.telling(chain) for chain in survey.chains if chain.id in wanted)
    return tuple(Told(telling.decision(), tuple(_widened(survey, s) for s in telling.story())) for telling in tellings)


def _widened(survey: Survey, step: Step) -> Step:
    """The step with its event quoted at more length than its own line."""
    return replace(step, event=survey.quote([(step.event.ref, step.text)])[0])
