"""The lifecycles of what was asked for and decided: goals, tasks, constraints and decisions."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from sessionmem.answers.entities.life import EntityKind, Life
from sessionmem.derive.dialogue import Dialogue, Quote
from sessionmem.derive.work import Transition, Work, is_outside, verdict
from sessionmem.model import Episode, StoredEvent
from sessionmem.store import Store

if TYPE_CHECKING:
    from sessionmem.answers.trace import Decision

_PLAN_STEP = re.compile(r"^\[([x> ])\] +(.+)$", re.MULTILINE)
_PLAN_STATES = {" ": "open", ">": "in_progress", "x": "done"}


def _said(store: Store, state: str, rule: str, quote: Quote) -> Transition:
    event = store.events_by_id([quote.event]).get(quote.event)
    return Transition(state, rule, (quote.ref,), event.time if event else None)


def _quoted(store: Store, kind: EntityKind, state: str, rule: str, quote: Quote, key: str) -> Life:
    return Life(kind, quote.text, key, [_said(store, state, rule, quote)], count=1)


def goals(store: Store, dialogues: Sequence[tuple[Episode, Dialogue]], work: Work) -> Iterator[Life]:
    """Each episode's opening request, taken as far as that episode's edits and the checks after them."""
    starts = [episode.id for episode, _ in dialogues]
    for episode, dialogue in dialogues:
        if dialogue.goal is None:
            continue
        life = _quoted(store, "goal", "requested", "the user asked for it", dialogue.goal, dialogue.goal.ref)
        end = min((start for start in starts if start > episode.id), default=float("inf"))
        edits = [edit for edit in work.edits if episode.id <= edit.event < end and not is_outside(edit.path)]
        standing = [edit for edit in edits if edit.reverted_by is None]
        if edits:
            life.move("applied", "files were changed for it", (standing or edits)[0])
            found = verdict(standing, [check for check in work.checks if check.event < end])
            if found.verified and found.check:
                life.move("verified", found.rule, found.check)
            elif not standing:
                undoing = next(a for a in (*work.reverts, *work.edits) if a.ref == edits[-1].reverted_by)
                life.move("reverted", "every edit for it was taken back", undoing)
        elif commit := next((commit for commit in work.commits if episode.id <= commit.event < end), None):
            life.move("applied", "a commit was made for it", commit)
        elif reply := next((turn.reply for turn in reversed(dialogue.turns) if turn.reply), None):
            life.transitions.append(_said(store, "answered", "the agent replied, and changed no file", reply))
        yield life


def constraints(store: Store, dialogues: Iterable[Dialogue]) -> Iterator[Life]:
    for dialogue in dialogues:
        for quote in dialogue.constraints:
            yield _quoted(store, "constraint", "stated", "the user laid it down", quote, quote.text.casefold())


def tasks(store: Store, session: str, dialogues: Iterable[Dialogue]) -> Iterator[Life]:
    """The steps of the agent's plans, and what was put off. That a step is done is the agent's own word."""
    for dialogue in dialogues:
        for quote in dialogue.deferred:
            yield _quoted(store, "task", "deferred", "it was left for later", quote, f"{quote.ref} {quote.text}")
    plans = store.query().in_session(session).of_kind("tool").named("plan").own().events("session")
    yield from _steps(plan for plan in plans if plan.ok is not False)


def _steps(plans: Iterable[StoredEvent]) -> Iterable[Life]:
    lives: dict[str, Life] = {}
    for plan in plans:
        marks = {step.strip(): _PLAN_STATES[mark] for mark, step in _PLAN_STEP.findall(plan.call)}
        moves = {step: (state, "the agent's plan says so") for step, state in marks.items()}
        for step, life in lives.items():
            if step not in marks and life.current in ("open", "in_progress"):
                moves[step] = ("dropped", "a later plan leaves it out")
        for step, (state, rule) in moves.items():
            life = lives.setdefault(step, Life("task", step, f"{plan.session} {step}", count=1))
            if not life.transitions or life.current != state:
                life.transitions.append(Transition(state, rule, (plan.ref,), plan.time))
    return lives.values()


def decided(decision: "Decision") -> Life:
    return Life(
        "decision",
        decision.summary,
        decision.id,
        list(decision.transitions),
        decision.state,
        count=1,
        detail=decision.reason,
        standing=decision.standing,
        sessions=[decision.session],
        project=decision.project,
    )
