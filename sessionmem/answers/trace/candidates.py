"""The decisions that a question may mean: those of the episodes that search finds, and ones built from the hits."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from sessionmem.answers.provenance import Provenance
from sessionmem.answers.search.ranked import Ranked
from sessionmem.answers.trace.question import Question
from sessionmem.derive.dialogue import Choice, Quote, cues, phrasing
from sessionmem.derive.dialogue.analysis import quote, rationale, stated
from sessionmem.derive.records import DerivedEpisode, LinkedDecision
from sessionmem.text import prose

_MOST_EPISODES = 10
_CLEARLY_BETTER = 0.15  # coverage
_BETTER = 0.25
_FAR_BETTER = 0.35
_ANOTHER_SUBJECT = 0.5
_STRONG = 0.8
_MOST_LINES = 120


@dataclass(eq=False)
class Passage:
    """The part of a retrieved message that fits the question best."""

    hit: Ranked
    place: int  # the number of its best sentence
    quote: Quote
    text: str  # that sentence with its neighbours
    strength: float  # the hit's score as a share of the best hit's


@dataclass
class Contender:
    decision: LinkedDecision
    passages: list[Passage]  # of the messages that belong to the decision, best first
    before: list[Passage]  # of the talk that led up to it
    around: list[Passage]  # of its whole episode
    owned: set[Passage]  # those that are about this decision, and not about another in the same turn
    signals: dict[str, float] = field(default_factory=dict)
    score: float = 0.0

    @cached_property
    def talk(self) -> list[str]:
        quotes = (*self.decision.choice.alternatives, *self.decision.attempts, *self.decision.lead_up)
        return [
            *self.decision.statements,
            *self.decision.setting,
            *(q.text for q in quotes),
            *(p.text for p in (*self.passages[:3], *self.before[:2])),
        ]

    @cached_property
    def matches(self) -> tuple[Quote, ...]:
        """The passages that tell most about the question. One from elsewhere in the episode must be a clear fit."""
        near = {*self.passages, *self.before}
        fitting = [p for p in self.around if p in near or p.strength >= _STRONG]
        own = [p for p in fitting if p.quote.by == "agent" or not phrasing.is_pasted(p.hit.event.text)]
        return tuple(p.quote for p in own)

    @cached_property
    def code(self) -> str:
        return _code(self.decision)


def _code(decision: LinkedDecision) -> str:
    lines = [part for edit in decision.core for part in (edit.path, *edit.added[:_MOST_LINES])]
    return " ".join([*(commit.subject for commit in decision.commits), *lines])


def contenders(provenance: Provenance, question: Question, hits: Sequence[Ranked]) -> list[Contender]:
    found: list[Contender] = []
    for episode in list(dict.fromkeys(hit.event.episode for hit in hits))[:_MOST_EPISODES]:
        spoken = (hit for hit in hits if hit.event.episode == episode and hit.event.kind in ("user", "assistant"))
        passages = [p for hit in spoken if (p := _passage(question, hit, hits[0].score))]
        if derived := provenance.episode(episode):
            found += _of_episode(provenance, derived, question, passages)
    return [one for one in found if not one.decision.is_rejected]


def _of_episode(
    provenance: Provenance, episode: DerivedEpisode, question: Question, passages: list[Passage]
) -> Iterator[Contender]:
    """A turn in which the question was asked before, or the archive was consulted, only repeats what is known."""
    turns = enumerate(episode.dialogue.turns)
    repeats = {n for n, turn in turns if turn.recalls or (turn.said and question.is_repeated_by(turn.said.text))}
    passages = [p for p in passages if episode.turn(p.quote.event) not in repeats]
    remarks = [provenance.linked(episode, _remark(p)) for p in passages if _stands_alone(p, episode, question)]
    owners = {p: _owners(p, [*episode.decisions, *remarks]) for p in passages}
    for decision in (*episode.decisions, *remarks):
        if decision.edits or episode.turn(decision.place) not in repeats:
            own = [p for p in passages if _belongs(p.quote, decision)]
            before = [p for p in passages if _leads_to(p.quote, decision) and p not in own]
            owned = {p for p in own if decision.id in owners[p]}
            yield Contender(_focused(decision, own, question), own, before, passages, owned)


def _focused(decision: LinkedDecision, passages: Sequence[Passage], question: Question) -> LinkedDecision:
    """The decision with the request and the sentence that fit the question best, since a long message has several."""
    lead_up = [said for said in decision.lead_up if not question.is_repeated_by(said.text)]
    fits = [question.coverage(said.text) for said in lead_up]
    if fits and max(fits) >= fits[0] + _CLEARLY_BETTER:
        lead_up = lead_up[min(fits.index(max(fits)), len(fits) - 2) :]
    choice = decision.choice
    for passage in passages:
        said = passage.quote
        if said.ref == choice.what.ref and said.by == "agent" and choice.rule in ("announcement", "acceptance"):
            passed_over = choice.alternatives and any(said.text.startswith(o.text[:40]) for o in choice.alternatives)
            better = question.coverage(said.text) >= question.coverage(choice.text) + _CLEARLY_BETTER
            if better and not passed_over and not _is_aside(said) and len(prose.sentences(passage.hit.event.text)) > 2:
                other = stated(passage.hit.event, passage.place)
                made = other.what if choice.made == choice.what else choice.made
                choice = replace(
                    choice, what=other.what, made=made, reason=other.reason, alternatives=other.alternatives
                )
    return replace(decision, lead_up=tuple(lead_up), choice=choice)


def restated(one: Contender, question: Question) -> LinkedDecision:
    """The decision with another of its sentences as the headline, if that fits the question much better.

    After "ok, go ahead", for example, the sentence of the agent's plan that was asked about says more than the yes.
    """
    decision, choice = one.decision, one.decision.choice
    go_ahead = choice.made.by == "user" and (choice.rule == "acceptance" or not decision.extracted)
    says_little = go_ahead or (choice.rule == "announcement" and not choice.reason)
    if not says_little and (wish := _asked_for(one, question)):
        return wish
    if choice.rule in ("veto", "withdrawal", "suggestion"):
        return decision
    others = {other.text[:40] for other in choice.alternatives}
    passages = [*one.passages, *(one.before if says_little else ())]
    stating = [p.quote for p in passages if _states(p) and p.quote.text[:40] not in others]
    what = max(stating, key=lambda said: _merit(said, question), default=choice.what)
    margin = _ANOTHER_SUBJECT if choice.rule == "pick" else _FAR_BETTER if choice.reason else _BETTER
    if _merit(what, question) < _merit(choice.what, question) + margin or question.coverage(what.text) < _FAR_BETTER:
        return decision
    why = rationale(what.text).reason
    reason = replace(what, text=why) if why else choice.reason
    return replace(decision, choice=replace(choice, what=what, reason=reason))


def _merit(said: Quote, question: Question) -> float:
    """How well a sentence states what was asked about: its words count, and whether it commits to something."""
    commits = _commits(said) or (said.by == "user" and cues.ORDER.opens(phrasing.after_filler(said.text)) is not None)
    return question.coverage(said.text) + _CLEARLY_BETTER * commits - _FAR_BETTER * _is_routine(said.text)


def _is_routine(sentence: str) -> bool:
    """Whether a sentence only tells of a look around or a chore: "I'm checking whether…"."""
    routine, commits = cues.ROUTINE.search(sentence), cues.COMMIT_TO.search(sentence)
    return routine is not None and not (commits and commits.start() < routine.start())


def _asked_for(one: Contender, question: Question) -> LinkedDecision | None:
    """The user's earlier wish, if a "why" is about that and the choice that followed it is about something else."""
    decision = one.decision
    named = (*one.decision.statements, *(other.text for other in decision.choice.alternatives))
    wishes = [p.quote for p in one.before if p.quote.by == "user" and not phrasing.is_pasted(p.hit.event.text)]
    wishes = [said for said in wishes if cues.WISH.search(said.text) or cues.ORDER.opens(said.text)]
    wish = max(wishes, key=lambda said: question.coverage(said.text), default=None)
    if not (question.asks_why and wish) or question.coverage(wish.text) < question.coverage(*named) + _ANOTHER_SUBJECT:
        return None
    choice = Choice(rule="instruction", what=wish, made=wish)
    lead_up = tuple(said for said in decision.lead_up if said.ref == wish.ref)
    if decision.is_done and question.coverage(one.code) >= _ANOTHER_SUBJECT:
        return replace(decision, choice=choice, extracted=False, lead_up=lead_up, attempts=())
    return replace(decision.without_work(), choice=choice, extracted=False, lead_up=lead_up, correction=None)


def _states(passage: Passage) -> bool:
    said = passage.quote
    if said.by == "user" and phrasing.is_pasted(passage.hit.event.text):
        return False
    return not (phrasing.is_question(said.text) or (said.by == "agent" and _is_aside(said)) or " | " in said.text)


def best_passage(one: Contender, question: Question) -> Quote | None:
    """The agent's passage that says most about the question besides the choice itself, best if it gives a reason."""
    choice = one.decision.choice

    def merit(said: Quote) -> float:
        return question.coverage(said.text) + _CLEARLY_BETTER * bool(rationale(said.text).reason)

    fresh = (q for q in one.matches[:5] if q.by == "agent" and (q.ref != choice.what.ref or not choice.reason))
    fitting = (said for said in fresh if merit(said) >= _FAR_BETTER and said.text not in choice.text)
    return max(fitting, key=merit, default=None)


def _is_aside(said: Quote) -> bool:
    """Whether a sentence tells of something that is not being done."""
    return any(cue.search(said.text) for cue in (cues.STILL_OPEN, cues.CAVEAT))


def _owners(passage: Passage, decisions: Sequence[LinkedDecision]) -> set[str]:
    """The decisions that a passage is about: those that it states, else those whose words it repeats most."""
    said = passage.quote
    around = [decision for decision in decisions if _belongs(said, decision)]
    stating = [decision for decision in around if said.ref in (decision.choice.ref, decision.choice.what.ref)]
    about = prose.topic(passage.text)
    shared = {c.id: len(about & prose.topic(f"{c.choice.text} {c.choice.made.text}")) for c in stating or around}
    return {name for name, count in shared.items() if count >= 0.75 * max(shared.values())}


def _stands_alone(passage: Passage, episode: DerivedEpisode, question: Question) -> bool:
    """Whether a passage may be a choice that extraction missed, and not just a part of one that it found."""
    said = passage.quote
    if any(decision.choice.ref == said.ref for decision in episode.decisions):
        return False
    around = [decision for decision in episode.decisions if _belongs(said, decision) or _leads_to(said, decision)]
    if said.by == "user":
        return not (around or phrasing.is_question(said.text) or phrasing.is_pasted(passage.hit.event.text))
    if not around:
        return True
    if any(said.ref == decision.choice.what.ref and said.text in decision.choice.text for decision in around):
        return False
    if passage.hit.event.name == "commentary":
        best = max(question.coverage(decision.choice.text, decision.choice.made.text) for decision in around)
        return question.coverage(passage.text) >= best + _CLEARLY_BETTER
    built = (
        f"{_code(decision)} {decision.report.text if decision.report else ''}"
        for decision in around
        if decision.is_done
    )
    if not _is_aside(said) and max(map(question.coverage, built), default=0) >= question.coverage(said.text):
        return False  # What was then built holds the question's words as well.
    apart = _is_aside(said) or bool(cues.PROPOSE.search(said.text)) or not any(_belongs(said, c) for c in around)
    named = [
        q.text
        for decision in around
        for q in (decision.choice.what, decision.choice.made, *decision.choice.alternatives)
    ]
    return apart and question.coverage(said.text) >= question.coverage(*named) + 2 * _CLEARLY_BETTER


def _commits(said: Quote) -> bool:
    return said.by == "agent" and cues.COMMIT_TO.search(said.text) is not None and not _is_routine(said.text)


def _remark(passage: Passage) -> Choice:
    """A passage in which no choice was recognised, read as one."""
    event = passage.hit.event
    said = prose.sentences(event.text)
    near = [passage.place, passage.place + 1] if event.name == "commentary" else [passage.place]
    place = next((n for n in near if n < len(said) and _commits(quote(event, said[n]))), None)
    if event.kind == "user" and cues.ORDER.opens(phrasing.after_filler(passage.quote.text)):
        place = passage.place
    return stated(event, place) if place is not None else replace(stated(event, passage.place), rule="remark")


def _belongs(said: Quote, decision: LinkedDecision) -> bool:
    """Whether a message states the choice, answers it, or tells of its work."""
    choice = decision.choice
    own = (
        choice.what,
        choice.made,
        decision.go_ahead,
        decision.report,
        decision.withdrawal and decision.withdrawal.made,
    )
    if any(other and other.ref == said.ref for other in own):
        return True
    ends = [action.event for action in (*decision.edits, *decision.checks, *decision.commits[:1])]
    return choice.what.event < said.event < max([decision.place, *ends])


def _leads_to(said: Quote, decision: LinkedDecision) -> bool:
    return bool(decision.lead_up) and decision.lead_up[0].event <= said.event < decision.place


def _passage(question: Question, hit: Ranked, best: float) -> Passage | None:
    said = prose.sentences(hit.event.text)
    if not said:
        return None
    near = prose.tidy(hit.passage, 1000)

    def fit(place: int) -> float:
        sentence = said[place]
        fits = question.coverage(sentence) + 0.3 * question.coverage(*said[max(place - 1, 0) : place + 2])
        return fits + 0.1 * (sentence[:40] in near) + 0.15 * min(prose.length(sentence) / 10, 1)

    fits, place, most = list(map(fit, range(len(said)))), 0, -math.inf
    for other in sorted(range(len(said)), key=lambda other: -fits[other]):
        if fits[other] <= most:  # Recognising a routine sentence is slow, so only possible winners are tried.
            break
        if (merit := fits[other] - 0.3 * (said[other].startswith("|") or _is_routine(said[other]))) > most:
            place, most = other, merit
    text = " ".join(said[max(place - 2, 0) : place + 3])
    return Passage(hit, place, quote(hit.event, prose.in_full(said, place)), text, max(hit.score, 0) / (best or 1))
