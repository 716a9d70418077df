"""Where a memory came from, and what has been said about it since."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sessionmem.answers.recall import block, shorten, tokens
from sessionmem.derive.facts import Belief
from sessionmem.indexes.memory import VETO
from sessionmem.indexes.semantic.models import Embedder
from sessionmem.memory import recalling
from sessionmem.memory.exchanges import View
from sessionmem.memory.facts import named_belief, to_fact
from sessionmem.memory.history import Seen
from sessionmem.memory.later import Later
from sessionmem.memory.page import RULE, Line
from sessionmem.memory.results import Fact, Passage, Recall
from sessionmem.memory.weighing import PLAUSIBLE, POSSIBLE
from sessionmem.model import Event
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store import REF_LENGTH, Store

_LABEL = "trace"
_AROUND = 2  # events on each side
_LONGEST_LINE = 200  # tokens
_MOST_VALUES = 20  # of one fact's history


class _Part(NamedTuple):
    """Lines that stay together. `about` is what they repeat, and so need the later words of."""

    order: tuple[str, int]  # its time, and its event's id
    lines: list[str]
    item: Fact | Passage | None = None
    about: Sequence[Line] = ()


def trace(workspace: Workspace, seen: Seen, view: View, target: str, model: Embedder | None, budget: int) -> Recall:
    """A fact's history, an event's surroundings, or the fact and the decision behind a question."""
    store = workspace.store
    event = store.event(target) if len(target) == REF_LENGTH else None
    if named := named_belief(store, seen, target):
        parts = list(_history(store, seen, named))
    elif event and view.sees(event):
        around = [
            each for each in store.around(event, _AROUND, _AROUND) if view.sees(each) and each.kind != "reasoning"
        ]
        parts = [_quoted(seen, each.kind, each.cite(), each.id) for each in around]
    else:
        near = recalling.nearest(seen, target, model)
        parts = [*(_history(store, seen, near) if near else ()), *_decision(workspace, seen, view, target)]
    later = Later(seen)
    for least in (POSSIBLE, PLAUSIBLE):
        shown = [*parts, *_later(store, seen, later, parts, least)]
        if tokens(_worded(shown)) <= budget:
            break
    while shown and tokens(_worded(shown)) > budget:
        oldest = min(shown, key=lambda part: part.order)
        oldest.lines.pop()
        shown = [part for part in shown if part.lines]
    text = _worded(shown) if shown else ""
    return Recall(items=tuple(part.item for part in shown if part.item), text=text, tokens=tokens(text))


def _worded(parts: Sequence[_Part]) -> str:
    lines = (line for part in sorted(parts, key=lambda part: part.order) for line in part.lines)
    return block(_LABEL, "\n".join([RULE, *lines]))


def _history(store: Store, seen: Seen, belief: Belief) -> Iterator[_Part]:
    """The current value first."""
    values = [belief.head]
    for value in values:
        values += value.predecessors
    for value in dict.fromkeys([*values[:_MOST_VALUES], belief]):
        yield _stated(store, seen, value, "Superseded" if value.successor else "Current")


def _stated(store: Store, seen: Seen, belief: Belief, label: str) -> _Part:
    fact, line = to_fact(store, belief), Line.of(seen, belief)
    noted = (said for said in belief.statements[-1:] if said.source == "application")
    lines = [
        f"{label}: {_flat(fact.text)} [{fact.id}, {(fact.time or 'undated')[:10]}]",
        *(_quotation(event.kind, event) for event in sorted(fact.evidence, key=lambda event: event.time or "")),
        *(f"- application noted: {_flat(said.text)}" for said in noted),
        *("- kept from a conversation that was erased" for _ in fact.kept_from[:1]),
    ]
    return _Part(seen.history.entries[line.row].order[:2], lines, fact, [] if belief.successor else [line])


def _decision(workspace: Workspace, seen: Seen, view: View, target: str) -> Iterator[_Part]:
    """A decision is derived from whole conversations, so it is told only to one who may see all of them."""
    from sessionmem.answers.trace.answer import trace as find

    found, store = find(workspace, target), workspace.store
    if (decision := found.decision) is None:
        return
    sessions = {decision.session, *(step.event.session for step in found.story)}
    if all(view.sees(event) for session in sessions for event in store.events(session)):
        told = ((step, store.event(step.event.ref)) for step in found.story)
        steps = [_quoted(seen, step.role, step.event, stored.id) for step, stored in told if stored]
        heading = f"Decision ({decision.state}, {decision.standing}): {_flat(decision.summary)}"
        yield _Part(min((step.order for step in steps), default=("", 0)), [heading])
        yield from steps


def _quoted(seen: Seen, role: str, event: Event, number: int) -> _Part:
    entries = seen.history.entries
    rows = (row for row in seen.history.by_ref.get(event.ref, ()) if seen.visible[row] and entries[row].kind != VETO)
    about = [Line(row, entries[row].text, seen.belief(row)) for row in rows]
    found = Passage(id=event.ref, kind=event.kind, text=_flat(event.text), time=event.time, evidence=(event,))
    return _Part((event.time or "", number), [_quotation(role, event)], found, about)


def _later(store: Store, seen: Seen, later: Later, parts: Sequence[_Part], least: float) -> Iterator[_Part]:
    """The later words of all that the parts show, and the facts that superseded any of it."""
    about = [line for part in parts for line in part.about]
    heads = [Line.of(seen, line.belief.head) for line in about if line.belief and line.belief.successor]
    found = dict.fromkeys([*heads, *(each for line in (*about, *heads) for each, _ in [*later.chain(line, least)][1:])])
    shown = {part.item.id for part in parts if part.item}
    for line in found:
        entry = seen.history.entries[line.row]
        if line.belief and shown.isdisjoint((line.belief.id, entry.ref)):
            part = _stated(store, seen, line.belief, "Later")
            yield part._replace(lines=part.lines[:1] if entry.ref else part.lines)
        elif not line.belief and entry.ref not in shown and (event := store.event(entry.ref)):
            yield _quoted(seen, "user, later", event.cite(line.text), event.id)


def _quotation(role: str, event: Event) -> str:
    source = ", ".join(filter(None, (event.ref, (event.time or "")[:10], "failed" if event.ok is False else "")))
    return f"- {role}: {_flat(event.text)} [{source}]"


def _flat(text: str) -> str:
    return shorten(" ".join(text.split()), _LONGEST_LINE)
