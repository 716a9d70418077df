"""Tasks: the steps of the agent's plans, and what was put off. That a step is done is the agent's own word."""

import re
from collections.abc import Iterable, Iterator

from sessionmem.derive.entities import EntityKind, Lifecycle
from sessionmem.derive.records import DerivedSession
from sessionmem.derive.work import Transition
from sessionmem.model import StoredEvent

_PLAN_STEP = re.compile(r"^\[([x> ])\] +(.+)$", re.MULTILINE)
_PLAN_STATES = {" ": "open", ">": "in_progress", "x": "done"}


def _lifecycles(session: DerivedSession) -> Iterator[Lifecycle]:
    for episode in session.episodes:
        for quote in episode.dialogue.deferred:
            put_off = session.said("deferred", "it was left for later", quote)
            yield Lifecycle(quote.text, f"{quote.ref} {quote.text}", [put_off], count=1)
    plans = (session.event(call.ref) for call in session.work.tools if call.name == "plan" and call.ok is not False)
    yield from _steps(filter(None, plans))


def _steps(plans: Iterable[StoredEvent]) -> Iterable[Lifecycle]:
    steps: dict[str, Lifecycle] = {}
    marks: dict[str, str] = {}
    for plan in plans:
        earlier = marks
        marks = {step.strip(): _PLAN_STATES[mark] for mark, step in _PLAN_STEP.findall(plan.call)}
        moves = {step: (state, "the agent's plan says so") for step, state in marks.items()}
        for step, state in earlier.items():
            if step not in marks and state in ("open", "in_progress"):
                moves[step] = ("dropped", "a later plan leaves it out")
        for step, (state, rule) in moves.items():
            task = steps.setdefault(step, Lifecycle(step, f"{plan.session} {step}", count=1))
            if not task.transitions or task.current != state:
                task.transitions.append(Transition(state, rule, (plan.ref,), plan.time))
    return steps.values()


TASK = EntityKind(
    name="task", states=("open", "in_progress", "done", "dropped", "deferred"), lifecycles=_lifecycles, order=2
)
