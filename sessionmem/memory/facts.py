"""Beliefs as the public `Fact`, the places where their words were repeated, and where a memory came from."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import cast

from sessionmem.answers.recall import block, shorten, tokens
from sessionmem.derive.facts import Belief, Statement, resolve
from sessionmem.derive.facts.beliefs import gist
from sessionmem.importers.application import Visibility
from sessionmem.indexes.memory import MemoryIndex
from sessionmem.memory.exchanges import View
from sessionmem.memory.results import Fact, Passage, Recall
from sessionmem.model import Event
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store import Store
from sessionmem.store.rows import REF_LENGTH
from sessionmem.text.prose import split
from sessionmem.text.words import terms, words

_MOST_CITED = 5  # statements of one fact
_ADDRESSED = re.compile(r"\byour?\b", re.IGNORECASE)

_LABEL = "trace"
_AROUND = 2  # events on each side
_LONGEST_LINE = 200  # tokens

_Line = tuple[str, Fact | Passage | None]


def beliefs(index: MemoryIndex, view: View) -> list[Belief]:
    """Resolved from what the view may see, so that a private correction is private too."""
    return resolve(index.statements(view.scope, view.audiences).values())


def to_fact(store: Store, belief: Belief) -> Fact:
    latest = belief.latest
    evidence, kept_from = [], []
    for statement in belief.statements[: -_MOST_CITED - 1 : -1]:
        cited = [event.cite(quote) for ref, quote in statement.quotes if (event := store.event(ref))]
        evidence += cited
        if not cited and statement.session not in kept_from:
            kept_from.append(statement.session)
    return Fact(
        id=belief.id,
        kind=latest.claim.kind,
        text=latest.text,
        time=latest.time,
        visibility=cast(Visibility, latest.audience.partition(":")[0] or "user"),
        mentions=len(belief.statements),
        evidence=tuple(evidence),
        kept_from=tuple(kept_from),
        superseded_by=belief.successor.id if belief.successor else None,
    )


def repetitions(text: str, statements: Iterable[Statement], *, is_reply: bool) -> list[str]:
    """An assistant's sentences that say a value back: in its reply to the statement, or later to the user's face."""
    values = {value for statement in statements if (value := gist(statement.claim.value))}
    return [
        sentence
        for sentence in (split(text) if values else [])
        if is_reply or _ADDRESSED.search(sentence)
        if _holds(sentence, values, is_reply)
    ]


def _holds(sentence: str, values: Iterable[frozenset[str]], is_reply: bool) -> bool:
    """A reply rewords, so half of a value's words are enough there."""
    said = {*terms(sentence), *words(sentence)}
    return any(len(value & said) >= (len(value) / 2 if is_reply else len(value)) for value in values)


def trace(
    workspace: Workspace, index: MemoryIndex, view: View, target: str, nearest: str | None, budget: int
) -> Recall:
    """A fact's history, an event's surroundings, or the decision behind a question.

    `nearest` is the id of the fact that best answers the target, if the target is a question.
    """
    known = beliefs(index, view)
    event = workspace.store.event(target) if len(target) == REF_LENGTH else None
    if named := named_belief(known, target):
        lines = list(_history(workspace, known, named))
    elif event and view.sees(event):
        around = workspace.store.around(event, _AROUND, _AROUND)
        lines = [_quoted(each.kind, each.cite()) for each in around if view.sees(each) and each.kind != "reasoning"]
    else:
        near = named_belief(known, nearest)
        lines = [*(_history(workspace, known, near) if near else ()), *_decision(workspace, view, target)]
    while lines and tokens(text := block(_LABEL, "\n".join(line for line, _ in lines))) > budget:
        lines.pop()
    return Recall(items=tuple(item for _, item in lines if item), text=text, tokens=tokens(text)) if lines else Recall()


def named_belief(known: Sequence[Belief], name: str | None) -> Belief | None:
    """The belief that holds the statement with this id."""
    return next((belief for belief in known if any(said.id == name for said in belief.statements)), None)


def _history(workspace: Workspace, known: Sequence[Belief], belief: Belief) -> Iterator[_Line]:
    for each in reversed([each for each in known if each.head is belief.head]):
        fact = to_fact(workspace.store, each)
        yield f"{'Superseded' if fact.superseded_by else 'Current'}: {_flat(fact.text)} [{fact.id}]", fact
        yield from ((_quoted(event.kind, event)[0], None) for event in fact.evidence)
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
