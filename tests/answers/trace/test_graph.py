"""Typed edges, their evidence, and the exports."""

import networkx
import pytest

from sessionmem.errors import UsageError
from tests.support.rollouts import Rollout

KEY = "why do we send an idempotency key with every charge?"


def triples(graph):
    kinds = {node.id: node.kind for node in graph.nodes}
    return {(kinds[edge.source], edge.kind, kinds[edge.target]) for edge in graph.edges}


def test_a_decisions_neighbourhood(shop):
    graph = shop.graph(KEY)
    assert graph.focus == f"decision:{shop.trace(KEY).decision.id}"
    assert triples(graph) == {
        ("request", "led_to", "decision"),
        ("decision", "chosen_over", "alternative"),
        ("decision", "implemented_by", "edit"),
        ("edit", "checked_by", "check"),
        ("edit", "committed_in", "commit"),
        ("error", "fixed_by", "edit"),
    }


def test_depth_limits_the_walk(shop):
    assert not {"check", "commit"} & {node.kind for node in shop.graph(KEY, depth=1).nodes}
    with pytest.raises(UsageError, match="1 or more"):
        shop.graph(KEY, depth=0)


def test_edges_reach_into_other_sessions_but_not_past_as_of(shop):
    superseded = ("decision", "superseded_by", "decision")
    assert superseded in triples(shop.graph("b2c3d4e"))
    assert superseded not in triples(shop.graph("b2c3d4e", as_of="2026-03-03"))
    assert ("decision", "reverted_by", "decision") in triples(shop.graph("c3d4e5f"))


def test_every_edge_has_evidence_and_causes_run_forward(stories):
    seen = set()
    for session in stories.sessions().sessions:
        graph = stories.graph(session.id)
        times = {node.id: node.time for node in graph.nodes}
        for edge in graph.edges:
            seen.add(edge.kind)
            assert edge.evidence
            assert edge.kind in ("chosen_over", "forked_from") or times[edge.source] <= times[edge.target]
    assert len(seen) == 9


def test_occurring_together_is_no_edge(told):
    archive = told(
        "U: use jitter for retries\npatch app/retry.py\n  +delay = jitter()\n"
        "$ pytest tests/test_fonts.py => 0 3 passed in 0.1s"
    )
    assert triples(archive.graph("app/retry.py")) == {("decision", "implemented_by", "edit")}


def test_a_passage_that_is_no_stored_decision_has_a_graph_too(shop):
    (hit,) = shop.search("ledger is append only", 1, "literal").hits
    assert not shop.sql(f"SELECT id FROM decisions WHERE id = '{hit.ref}'").rows
    assert triples(shop.graph(hit.ref)) == {("request", "led_to", "decision")}


def test_a_fork_points_to_its_parent_and_does_not_own_its_decisions(archive, tmp_path):
    parent = Rollout().user("use jitter for retries").patch("retry.py", "delay = jitter()").assistant("Done.")
    child = parent.fork().user("what time is it").assistant("Noon.")
    archive.ingest([parent.write(tmp_path), child.write(tmp_path)], embed=False)
    edges = [(edge.source, edge.kind, edge.target) for edge in archive.graph(child.id).edges]
    assert edges == [(f"session:{child.id}", "forked_from", f"session:{parent.id}")]
    assert archive.trace("why do retries use jitter?").decision.session == parent.id


def test_graphml_reads_back(in_shop, shop):
    graph, read = shop.graph(KEY), networkx.parse_graphml(in_shop("graph", KEY, "--format", "graphml").out)
    assert dict(read.nodes(data="label")) == {node.id: node.label for node in graph.nodes}
    assert sorted(read.edges(data="kind")) == sorted((edge.source, edge.target, edge.kind) for edge in graph.edges)


def test_text_and_mermaid(in_shop, shop):
    assert "  implemented by edit: shop/charge.py +1 -1" in in_shop("graph", KEY).out
    chart = in_shop("graph", KEY, "--format", "mermaid").out
    assert chart.startswith("flowchart TD\n")
    assert chart.count("-->|") == len(shop.graph(KEY).edges)


def test_without_a_decision_there_is_no_graph(in_shop):
    ran = in_shop("graph", "why is there a kubernetes operator?")
    assert ran.code == 0
    assert ran.out.startswith("No decision was found")
