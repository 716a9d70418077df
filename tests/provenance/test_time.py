"""The temporal index: an earlier moment has fewer transitions and edges."""

import shutil

import duckdb
import pytest

from tests.support import shop
from tests.support.rollouts import Rollout


@pytest.fixture
def slow(archive, tmp_path):
    """Chosen at 10:00, applied at 10:10, and verified by a check that runs from 10:20 to 10:30."""
    session = Rollout().user("use jitter for retries").wait(minutes=10).patch("retry.py", "delay = jitter()")
    session.wait(minutes=10).command("pytest", "3 passed in 600s")
    session.lines[-1] = session.lines[-1].replace(b"T10:20", b"T10:30")
    archive.ingest([session.write(tmp_path)], embed=False)
    return archive, archive.trace("retry.py").decision.id


@pytest.mark.parametrize(
    ("minute", "state", "files", "checks", "edges"),
    [(5, "selected", 0, 0, 0), (15, "applied", 1, 0, 1), (25, "applied", 1, 0, 1), (35, "verified", 1, 1, 2)],
)
def test_only_what_had_its_result_by_then_counts(slow, minute, state, files, checks, edges):
    (archive, name), moment = slow, f"2026-03-01T10:{minute:02}:00Z"
    decision, graph = archive.trace(name, as_of=moment).decision, archive.graph(name, as_of=moment)
    assert (decision.state, len(decision.files), len(decision.checks), len(graph.edges)) == (
        state,
        files,
        checks,
        edges,
    )
    assert (decision.transitions[-1].state, graph.nodes[0].state) == (state, state)


@pytest.mark.parametrize(
    ("minute", "state", "check"),
    [
        (15, "applied", None),
        (25, "verified", "3 passed"),
        (35, "applied", "3 passed"),
        (45, "applied", "1 failed"),
        (55, "verified", "4 passed"),
        (59, "verified", "4 passed"),
    ],
)
def test_a_verification_counts_until_the_next_edit(archive, tmp_path, minute, state, check):
    session = Rollout().user("use jitter for retries").wait(minutes=10).patch("retry.py", "delay = jitter()")
    session.wait(minutes=10).command("pytest", "3 passed in 1s")
    session.wait(minutes=10).patch("retry.py", "limit = 5")
    session.wait(minutes=10).command("pytest", "1 failed, 3 passed in 1s", exit_code=1)
    session.wait(minutes=8).patch("retry.py", "floor = 1").command("pytest", "4 passed in 1s")
    archive.ingest([session.write(tmp_path)], embed=False)
    today, moment = archive.trace("retry.py").decision, f"2026-03-01T10:{minute}:00Z"

    then = archive.trace(today.id, as_of=moment).decision
    assert then.state == state
    assert [check in shown.text for shown in then.checks[-1:]] == [True] * bool(check)
    ladder = ["mentioned", "selected", "applied", "verified"]
    assert [step.state for step in then.transitions] == ladder[: ladder.index(state) + 1]
    assert [step.state for step in today.transitions] == ladder
    assert archive.entities("decision").entities[0].transitions == today.transitions


def test_exported_entities_have_the_standing_of_their_time(archive, tmp_path):
    built = "U: put a CDN in front of the thumbnails\npatch web/thumbnails.py\n  +host = cdn.front(thumbnails)"
    shop.ingest(archive, tmp_path, f"{shop.SHOP}---\n{built}")
    archive.export("parquet", tmp_path / "tables", as_of="2026-03-04")
    tables = f"'{tmp_path}/tables/entities/*/*.parquet'"
    found = duckdb.sql(f"SELECT state, standing FROM {tables} WHERE name LIKE 'I could put%'").fetchall()
    assert found == [("mentioned", "rejected")]


def test_a_correction_lowers_the_past_and_does_not_raise_it(slow):
    archive, name = slow

    def states():
        return [archive.trace(name, as_of=f"2026-03-01T10:{minute:02}:00Z").decision.state for minute in (5, 15, 35)]

    archive.correct(name, state="applied")
    assert states() == ["selected", "applied", "applied"]
    archive.correct(name, state="verified")
    assert states() == ["selected", "applied", "verified"]


def test_a_veto_was_rejected_until_it_was_built_after_all(archive, tmp_path):
    built = "U: put a CDN in front of the thumbnails\npatch web/thumbnails.py\n  +host = cdn.front(thumbnails)"
    shop.ingest(archive, tmp_path, f"{shop.SHOP}---\n{built}")
    ((name, standing),) = archive.sql("SELECT id, standing FROM decisions WHERE summary LIKE 'I could put%'").rows
    assert (archive.trace(name, as_of="2026-03-04").decision.standing, standing) == ("rejected", "superseded")


def test_the_transitions_view_and_status(slow):
    archive, _ = slow
    found = archive.sql("SELECT state, substr(time, 12, 5) FROM transitions WHERE kind = 'file' ORDER BY time")
    assert found.rows == (("edited", "10:10"), ("verified", "10:20"))
    indexes = {index.name: index for index in archive.status().projections}
    assert all(indexes[name].behind == 0 and indexes[name].bytes for name in ("temporal", "graph"))

    archive.close()
    shutil.rmtree(archive.path / "derived")
    assert all(index.behind for index in archive.status().projections)
