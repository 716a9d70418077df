"""The nodes and edges of the provenance graph. An edge is drawn only by a rule: occurring together is none."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from sessionmem.derive.records import LinkedDecision, Lookup
from sessionmem.derive.work import Action, Check, Commit, Edit, Revert, Run
from sessionmem.model import Event, Session

_BACKWARD = ("chosen_over", "forked_from")
"""The kinds of edge that are not causal. Every other runs forward in time."""

_SAYS_SKIPS = re.compile("(?i)skip|ignored|pending")


class Node(Struct, frozen=True, kw_only=True):
    id: str  # the kind, a colon, and a ref or a session's id
    kind: str
    label: str
    session: str
    time: str | None = None
    ref: str | None = None
    state: str | None = None  # a decision's state, or a check's outcome


class Edge(Struct, frozen=True, kw_only=True):
    source: str
    target: str
    kind: str
    time: str | None  # that of its later end
    evidence: tuple[str, ...]  # refs


class Link(NamedTuple):
    """An edge with the nodes at its ends."""

    source: Node
    edge: Edge
    target: Node


def link(source: Node, kind: str, target: Node, *refs: str) -> Iterator[Link]:
    """The edge, unless its cause would come after its effect, as with a test that was written before the choice."""
    if kind in _BACKWARD or not (source.time and target.time and source.time > target.time):
        evidence = tuple(dict.fromkeys(filter(None, (source.ref, target.ref, *refs))))
        time = max(filter(None, (source.time, target.time)), default=None)
        yield Link(source, Edge(source=source.id, target=target.id, kind=kind, time=time, evidence=evidence), target)


def node(kind: str, on: Action | Event, label: str, name: str = "", state: str | None = None) -> Node:
    """A node that rests on an event or an action. `name` tells it from others of its kind on the same event."""
    return Node(
        id=f"{kind}:{name or on.ref}", kind=kind, label=label, session=on.session, time=on.time, ref=on.ref, state=state
    )


def quoted_node(kind: str, event: Lookup, ref: str, label: str, name: str = "") -> Node:
    if (found := event(ref)) is None:
        raise KeyError(ref)
    return node(kind, found, label, name)


def decision_node(decision: LinkedDecision, event: Lookup) -> Node:
    """A plain request is drawn as a request. A decision's state is filled in when the graph is read."""
    if not decision.choice.stated and decision.choice.rule == "instruction":
        return quoted_node("request", event, decision.choice.ref, decision.choice.text)
    return quoted_node("decision", event, decision.choice.ref, decision.summary, decision.id)


def edit_node(edit: Edit) -> Node:
    return node("edit", edit, describe_edits([edit]), f"{edit.ref}/{edit.path}")


def fork_link(fork: Session, parent: Session, *refs: str) -> Iterator[Link]:
    source, target = (
        Node(id=f"session:{one.id}", kind="session", label=one.title or one.id, session=one.id, time=one.started)
        for one in (fork, parent)
    )
    return link(source, "forked_from", target, *refs)


def describe(action: Check | Commit | Revert | Run) -> str:
    if isinstance(action, Check):
        notes = [f"{action.skips} skipped"] if action.skips and not _SAYS_SKIPS.search(action.summary) else []
        notes += [f"shown in {action.late.ref}"] if action.late else []
        result = f"{action.outcome}: {action.command}" + (f" → {action.summary}" if action.summary else "")
        return f"{result} ({', '.join(notes)})" if notes else result
    if isinstance(action, Commit):
        return " ".join(filter(None, ((action.last_hash or "")[:10], action.last_subject))) or "a commit"
    if isinstance(action, Revert):
        return " ".join(["git", action.via, *(action.paths or filter(None, [action.commit or action.subject]))])
    return " ".join(action.words)


def describe_edits(edits: Sequence[Edit]) -> str:
    """One file's edits: its path, and how many lines they add and remove."""
    added, removed = sum(len(edit.added) for edit in edits), sum(len(edit.removed) for edit in edits)
    size = "deleted" if edits[-1].change == "delete" else f"+{added} -{removed}" if added or removed else ""
    return f"{edits[0].path} {size}".strip()
