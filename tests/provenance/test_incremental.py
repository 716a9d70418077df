"""However sessions grow, and in whatever order they arrive, the stored provenance equals a rebuilt one."""

import tempfile
from pathlib import Path

from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

from sessionmem import Archive
from sessionmem.indexes.provenance.writer import Writer
from tests.support import scripts, shop
from tests.support.rollouts import Rollout

VIEWS = ("decisions", "entities", "transitions", "edges", "checks", "errors", "episodes", "experiences")
TURNS = [
    *(turn.strip() for session in shop.SHOP.split("---") for turn in session.replace("\nU:", "\n\0U:").split("\0")),
    "U: let's use valkey for the price list instead of memcached, but later\nA: Noted.",
    "U: put a CDN in front of the thumbnails\npatch web/thumbnails.py\n  +host = cdn.front(thumbnails)\nA: Done.",
    "U: undo that\n$ git checkout shop/prices.py => 0\nA: Undone.",
    'U: commit it\n$ git commit -am "Save" => 0 [main e5f6a7b] Save\\n 1 file changed, 1 insertion(+)\nA: Committed.',
]
SESSIONS = st.lists(st.lists(st.sampled_from([turn for turn in TURNS if turn]), min_size=1, max_size=3), max_size=5)


def views(archive):
    return {view: archive.sql(f"SELECT * FROM {view}").rows for view in VIEWS}


def assert_equals_rebuilt(archive):
    incremental = views(archive)
    archive.rebuild(embed=False)
    assert views(archive) == incremental
    return incremental


@settings(max_examples=25, phases=[Phase.generate])
@given(SESSIONS.filter(lambda sessions: len(sessions) > 1), st.data())
def test_incremental_equals_rebuilt(sessions, data):
    rollouts = scripts.parse("\n---\n".join("\n".join(turns) for turns in sessions), "shop").rollouts
    whole = {rollout: rollout.lines for rollout in rollouts}
    cuts = {rollout: data.draw(st.integers(2, len(rollout.lines))) for rollout in rollouts}
    with tempfile.TemporaryDirectory() as folder, Archive(Path(folder, "archive")) as archive:
        seen = set()
        for rollout in data.draw(st.permutations(rollouts * 2)):
            rollout.lines = whole[rollout] if rollout in seen else whole[rollout][: cuts[rollout]]
            seen.add(rollout)
            archive.ingest([rollout.write(folder)], embed=False)
            records = archive.entities().entities
            if records and data.draw(st.booleans()):
                correct(archive, data.draw(st.sampled_from(records)), data.draw(st.booleans()))
        assert_equals_rebuilt(archive)


def correct(archive, entity, reject):
    ref = entity.transitions[1 if entity.kind == "decision" and entity.state != "mentioned" else 0].refs[0]
    if entity.kind != "decision" or archive.trace(ref).decision:
        name = None if entity.kind == "decision" else entity.name
        archive.correct(ref, "rejected" if reject else "confirmed", kind=entity.kind, name=name)


def test_a_standing_follows_the_sessions_that_arrive_and_roll_back(archive, tmp_path):
    def standings():
        return [row[0] for row in archive.sql("SELECT standing FROM decisions WHERE summary LIKE 'use memc%'").rows]

    _, cached, _, replaced, *_ = scripts.parse(shop.SHOP, "shop").rollouts
    archive.ingest([cached.write(tmp_path)], embed=False)
    assert standings() == ["current"]
    archive.ingest([replaced.write(tmp_path)], embed=False)
    assert standings() == ["superseded"]
    archive.ingest([replaced.rollback().write(tmp_path)], embed=False)
    assert standings() == ["current"]
    assert_equals_rebuilt(archive)


def test_a_session_that_joins_a_project_is_settled_in_it(archive, tmp_path):
    _, cached, _, replaced, *_ = scripts.parse(shop.SHOP, "shop").rollouts
    cached.lines[0] = cached.lines[0].replace(b'"repository_url"', b'"unknown"')
    archive.ingest([cached.write(tmp_path)], embed=False)
    assert archive.sql("SELECT project, standing FROM decisions").rows == (("/home/dev/shop", "current"),)
    archive.ingest([replaced.write(tmp_path)], embed=False)
    assert archive.sql("SELECT project, standing FROM decisions").rows[0] == ("example.com/dev/shop", "superseded")
    assert_equals_rebuilt(archive)


def test_deriving_keeps_numpy_on_one_thread_and_then_lets_go(archive, tmp_path, monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    seen, derive = [], Writer.derive
    monkeypatch.setattr(Writer, "derive", lambda *given: (seen.append(threads()), derive(*given)))
    with threadpool_limits(2, "blas"):
        before = threads()
        archive.ingest([Rollout().user("Use a lock.").assistant("Done.").write(tmp_path / "in")])
        assert (seen, threads()) == ([{1} if before else set()], before)
