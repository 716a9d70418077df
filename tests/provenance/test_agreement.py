"""Every command gives a record the same state and standing, before a correction and after it."""

from collections import Counter

import pytest

from tests.support import shop
from tests.support.rollouts import Rollout

KEY = "why do we send an idempotency key with every charge?"


@pytest.fixture
def told(archive, tmp_path):
    shop.ingest(archive, tmp_path / "rollouts", shop.SHOP)
    return archive


def assert_agree(archive):
    rows = archive.sql("SELECT id, state, standing, summary FROM decisions").rows
    sessions = [session.id for session in archive.sessions().sessions]
    nodes = {node.id: node.state for session in sessions for node in archive.graph(session).nodes}
    for name, state, standing, _ in rows:
        decision = archive.trace(name).decision
        assert (decision.state, decision.standing, nodes[f"decision:{name}"]) == (state, standing, state)
    listed = [(entity.state, entity.standing, entity.name) for entity in archive.entities(kind="decision").entities]
    assert sorted(listed) == sorted(row[1:] for row in rows)
    report = archive.report()
    assert +Counter({figure.label: figure.count for figure in report.decision_states}) == Counter(r[1] for r in rows)
    assert {(one.decision.id, one.decision.state, one.decision.standing) for one in report.decisions} <= {
        row[:3] for row in rows
    }
    return rows


def test_the_stories(stories):
    assert {row[2] for row in assert_agree(stories)} == {"current", "superseded", "reverted", "rejected"}


def test_a_question_finds_the_stored_state_and_standing(told):
    stored = {name: (state, standing) for name, state, standing, _ in assert_agree(told)}
    for question in (KEY, "why did we use memcached for the price list?", "why do invoices use banker's rounding?"):
        decision = told.trace(question).decision
        assert (decision.state, decision.standing) == stored[decision.id]


def test_restore_leaves_out_what_a_later_session_replaced(told):
    decision = told.trace("b2c3d4e").decision
    assert decision.standing == "superseded"
    assert "decisions" not in {item.section for item in told.restore(decision.session).items}


def test_a_rejected_check_verifies_nothing_until_it_is_confirmed(told):
    def states():
        decision = told.trace(KEY).decision
        found = told.experience("checkout charges some cards twice", leads=True).experiences[0]
        cited = {event.ref for event in (*decision.checks, *found.checks)}
        cited |= {node.ref for node in told.graph(KEY).nodes} | {r for (r,) in told.sql("SELECT ref FROM checks").rows}
        episode = told.sql(f"SELECT state FROM episodes WHERE session = '{decision.session}'").rows[-1][0]
        return decision.state, found.verified, episode, check in cited

    check = told.trace(KEY).decision.checks[-1].ref
    assert states() == ("verified", True, "verified", True)
    told.correct(check, "rejected", kind="check")
    assert states() == ("applied", False, "applied", False)
    assert told.trace("b2c3d4e").decision.state == "verified"
    assert_agree(told)
    told.correct(check, "confirmed", kind="check")
    assert states() == ("verified", True, "verified", True)


def test_a_check_corrected_to_failed_verifies_nothing(told):
    told.correct(told.trace(KEY).decision.checks[-1].ref, kind="check", state="failed")
    assert told.trace(KEY).decision.state == "applied"


def test_a_rejected_check_is_not_listed_and_its_other_runs_still_count(archive, tmp_path):
    session = Rollout().user("use jitter for retries").patch("retry.py", "delay = jitter()")
    archive.ingest([session.command("pytest", "1 passed").command("pytest", "2 passed").write(tmp_path)], embed=False)
    archive.correct(archive.trace("retry.py").decision.checks[0].ref, "rejected", kind="check")
    assert "2 passed" in archive.trace("retry.py").decision.checks[0].text
    assert archive.sql("SELECT summary FROM checks").rows == (("2 passed",),)
    assert archive.entities(kind="check").entities == ()


def test_a_rejected_commit_and_edit_leave_the_story(told):
    before = told.trace(KEY)
    refs = {step.role: step.event.ref for step in before.story}
    told.correct(refs["commit"], "rejected", kind="commit")
    assert (before.decision.commits, told.trace(KEY).decision.commits) == (("a1b2c3d",), ())
    assert "a1b2c3d" not in told.restore(before.decision.session).text
    assert told.correct(refs["edit"], "rejected", kind="file", name="charge").correction.name == "shop/charge.py"
    after = told.trace(before.decision.id)
    assert (after.decision.state, after.decision.files) == ("selected", ())
    assert not {"edit", "check", "commit"} & {step.role for step in after.story}
    assert_agree(told)


def test_a_commit_is_rejected_by_its_push(archive, tmp_path):
    session = Rollout().user("use jitter for retries").patch("retry.py", "delay = jitter()")
    session.command("git add -A && git commit -m Jitter", "[main 1a2b3c4] Jitter").command("git push")
    archive.ingest([session.write(tmp_path)], embed=False)
    (commit,) = archive.entities(kind="commit").entities
    assert (commit.state, archive.trace("retry.py").decision.commits) == ("pushed", ("1a2b3c4",))
    archive.correct(commit.evidence[0].ref, "rejected", kind="commit")
    assert (archive.entities(kind="commit").entities, archive.trace("retry.py").decision.commits) == ((), ())


def test_a_rejected_decision_replaces_nothing_by_name(told):
    cached = told.trace("b2c3d4e").decision
    told.correct(cached.superseded_by, "rejected")
    after = told.trace("b2c3d4e").decision
    assert (after.standing, after.superseded_by) == ("superseded", None)  # Its lines are gone all the same.


def test_a_corrected_standing_reaches_the_story_the_graph_and_experience(told):
    def later():
        (found,) = (one for one in told.review(of="experience").candidates if "use memcached" in one.summary)
        edges = {edge.kind for edge in told.graph(name).edges}
        return (
            "later" in [step.role for step in told.trace(name).story],
            "superseded_by" in edges,
            bool(found.experience.overturned),
        )

    name = told.trace("b2c3d4e").decision.id
    assert later() == (True, True, True)
    told.correct(name, standing="current")
    assert later() == (False, False, False)


def test_a_correction_on_nothing_says_so(told):
    ref = told.trace(KEY).decision.evidence[0].ref
    assert "No check rests on" in told.correct(ref, "rejected", kind="check").warnings[0]
