"""Where a memory came from."""

from collections.abc import Iterator, Sequence

from sessionmem.answers.recall import block, shorten, tokens
from sessionmem.derive.facts import Belief
from sessionmem.memory.exchanges import View
from sessionmem.memory.facts import to_fact
from sessionmem.memory.history import Seen
from sessionmem.memory.results import Fact, Passage, Recall
from sessionmem.model import Event
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store.rows import REF_LENGTH

_LABEL = "trace"
_AROUND = 2  # events on each side
_LONGEST_LINE = 200  # tokens

_Line = tuple[str, Fact | Passage | None]


def trace(workspace: Workspace, seen: Seen, view: View, target: str, nearest: str, budget: int) -> Recall:
    """A fact's history, an event's surroundings, or the decision behind a question.

    `nearest` is the id of the fact that best answers the target, if the target is a question.
    """
    known = seen.beliefs.all
    event = workspace.store.event(target) if len(target) == REF_LENGTH else None
    if named := seen.beliefs.of(target):
        lines = list(_history(workspace, known, named))
    elif event and view.sees(event):
        around = workspace.store.around(event, _AROUND, _AROUND)
        lines = [_quoted(each.kind, each.cite()) for each in around if view.sees(each) and each.kind != "reasoning"]
    else:
        near = seen.beliefs.of(nearest)
        lines = [*(_history(workspace, known, near) if near else ()), *_decision(workspace, view, target)]
    while lines and tokens(text := block(_LABEL, "\n".join(line for line, _ in lines))) > budget:
        lines.pop()
    return Recall(items=tuple(item for _, item in lines if item), text=text, tokens=tokens(text)) if lines else Recall()


def _history(workspace: Workspace, known: Sequence[Belief], belief: Belief) -> Iterator[_Line]:
    for each in reversed([each for each in known if each.head is belief.head]):
        fact = to_fact(workspace.store, each)
        yield f"{'Superseded' if fact.superseded_by else 'Current'}: {_flat(fact.text)} [{fact.id}]", fact
        yield from ((_quoted(event.kind, event)[0], None) for event in fact.evidence)
        for said in (said for said in each.statements[::-1] if said.source == "application"):
            yield f"- application noted: {_flat(said.text)} [{said.id}, {(said.time or '')[:10]}]", None
        if fact.kept_from:
            yield "- kept from a conversation that was erased", None


def _decision(workspace: Workspace, view: View, target: str) -> Iterator[_Line]:
    """A decision is derived from whole conversations, so it is told only to one who may see all of them."""
    from sessionmem.answers.trace.answer import trace as find

    found = find(workspace, target)
    if (decision := found.decision) is None:
        return
    sessions = {decision.session, *(step.event.session for step in found.story)}
    if all(view.sees(event) for session in sessions for event in workspace.store.events(session)):
        yield f"Decision ({decision.state}, {decision.standing}): {_flat(decision.summary)}", None
        yield from (_quoted(step.role, step.event) for step in found.story)


def _quoted(role: str, event: Event) -> _Line:
    text = _flat(event.text)
    source = ", ".join(filter(None, (event.ref, (event.time or "")[:10], "failed" if event.ok is False else "")))
    found = Passage(id=event.ref, kind=event.kind, text=text, time=event.time, evidence=(event,))
    return f"- {role}: {text} [{source}]", found


def _flat(text: str) -> str:
    return shorten(" ".join(text.split()), _LONGEST_LINE)
