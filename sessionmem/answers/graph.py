"""`graph`: a session's edges, or the neighbourhood of a decision."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from sessionmem.answers.filters import Filters
from sessionmem.answers.provenance import Provenance, read_provenance
from sessionmem.derive.graph import Edge, Link, Node, decision_node
from sessionmem.errors import NotFoundError, UsageError
from sessionmem.model import Result
from sessionmem.pipeline.workspace import Workspace

_STORY = ("request", "decision", "edit")
"""The kinds of node that a decision's story runs through. Any other that points into a neighbourhood joins it."""


class Graph(Result, frozen=True, kw_only=True):
    """`focus` is the id of the node that was asked about, if one was found."""

    focus: str | None = None
    nodes: tuple[Node, ...] = ()
    edges: tuple[Edge, ...] = ()


def graph(workspace: Workspace, target: str, filters: Filters, depth: int) -> Graph:
    """For a session's id, all of that session; else the neighbourhood of what `trace` finds for the target."""
    if depth < 1:
        raise UsageError(f"A depth of {depth} shows nothing. Give 1 or more.")
    provenance = read_provenance(workspace, filters)
    if session := _session(provenance, target):
        provenance = read_provenance(workspace, Filters(session=session, as_of=provenance.event_filter.as_of))
        decisions = [decision_node(decision.linked, provenance.event) for decision in provenance.decisions()]
        return _graph(provenance, decisions, provenance.links())
    from sessionmem.answers.trace.answer import find

    if not (found := find(workspace, filters, provenance, target).decisions):
        return Graph()
    decision = provenance.settled(found[0])
    focus = decision_node(decision.linked, provenance.event)
    own = [] if provenance.decision(decision.id) else list(provenance.unstored.links(decision))
    links = _within(focus, depth, _load(provenance, focus, own, depth + 1))
    forks = [link for link in provenance.links_at([f"session:{focus.session}"]) if link.source.session == focus.session]
    focus = replace(focus, state=decision.state) if focus.kind == "decision" else focus
    return _graph(provenance, [focus], [*links, *forks], focus.id)


def _session(provenance: Provenance, target: str) -> str | None:
    if not re.fullmatch(r"(?=\D*\d)[\w:-]+", target) or provenance.event(target):
        return None
    try:
        return provenance.store.find_session(target).id
    except NotFoundError:
        return None


def _load(provenance: Provenance, focus: Node, own: list[Link], reach: int) -> list[Link]:
    """The stored edges that lie within reach of the focus, whichever way they point."""
    links, seen, rim = own, set[str](), {focus.id}
    for _ in range(reach):
        links += provenance.links_at(rim)
        seen |= rim
        rim = {end for link in links for end in (link.edge.source, link.edge.target)} - seen
    return links


def _within(focus: Node, depth: int, links: Sequence[Link]) -> list[Link]:
    """The edges among what led to the focus and what came of it."""
    import networkx

    walk: networkx.DiGraph[str] = networkx.DiGraph((link.edge.source, link.edge.target) for link in links)
    walk.add_node(focus.id)
    near: set[str] = set()
    for view in (walk, walk.reverse(copy=False)):
        near.update(networkx.single_source_shortest_path_length(view, focus.id, depth))
    near.update([link.source.id for link in links if link.target.id in near and link.source.kind not in _STORY])
    return [link for link in links if link.source.id in near and link.target.id in near]


def _graph(provenance: Provenance, nodes: Sequence[Node], links: Sequence[Link], focus: str | None = None) -> Graph:
    ends = [end for link in links for end in (link.source, link.target)]
    by_id = {node.id: node for node in (*ends, *nodes)}
    for node in [node for node in by_id.values() if node.kind == "decision"]:
        if decision := provenance.decision(node.id.partition(":")[2]):
            by_id[node.id] = replace(node, state=decision.state)
    edges = {(link.edge.source, link.edge.kind, link.edge.target): link.edge for link in links}
    return Graph(focus=focus, nodes=tuple(by_id.values()), edges=tuple(edges.values()))
