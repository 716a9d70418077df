import json

import pytest

from sessionmem.derive.entities import KINDS
from sessionmem.errors import UsageError
from tests.conftest import FIXTURES
from tests.support.rollouts import Rollout
from tests.support.transcripts import Transcript


def one(archive, kind, name, **filters):
    (entity,) = archive.entities(kind, name=name, **filters).entities
    return entity


def path(entity):
    return [move.state for move in entity.transitions]


def test_the_skills_of_each_session(stories):
    truth = json.loads((FIXTURES / "stories/stockroom/truth.json").read_text(encoding="utf-8"))["skills"]
    found = [one(stories, "skill", label["name"], session=label["session"]).state for label in truth]
    assert found == [label["state"] for label in truth]


def test_a_skill_has_its_highest_state_across_sessions(stories):
    skill = one(stories, "skill", "db-migrate")
    assert (skill.state, skill.completed, len(skill.sessions)) == ("verified", True, 3)
    assert [entity.name for entity in stories.entities(state="declined").entities] == ["squash-migrations"]


def test_every_entity_has_a_known_state_and_evidence_that_opens(stories):
    found = stories.entities()
    assert set(found.total) == set(KINDS) - {"mcp_server", "pull_request"}
    for entity in found.entities:
        assert entity.state in KINDS[entity.kind].states
        assert all(move.rule and move.refs for move in entity.transitions)
        assert entity.evidence
    ref = found.entities[0].evidence[0].ref
    assert ref in [event.ref for event in stories.show(ref).events]


def test_an_error_links_to_its_fix(stories):
    error = one(stories, "error", "database is locked")
    assert (error.state, error.count) == ("fixed", 3)
    assert [event.kind for event in error.evidence[:2]] == ["command", "edit"]
    assert "spool/claim.py" in error.evidence[1].text


def test_a_files_history(stories):
    assert path(one(stories, "file", "src/ring.c")) == ["read", "edited", "reverted", "edited", "verified", "committed"]


def test_a_commit_is_reverted_by_another_session(stories):
    (commit,) = stories.entities("commit", state="reverted").entities
    assert (commit.name, path(commit), len(commit.sessions)) == (
        "Key clients by X-Forwarded-For",
        ["made", "reverted"],
        2,
    )


def test_claims_that_no_check_backs(stories):
    states = {entity.name: entity.state for entity in stories.entities("claim").entities}
    assert states["All tests pass."] == "stale"
    assert states["I ran the test suite and everything passes."] == "unbacked"
    assert states["The three reader tests pass."] == "backed"


def test_filters_and_limit(stories):
    found = stories.entities("checks", project="uartring", limit=1)
    assert (len(found.entities), found.total) == (1, {"check": 2})
    assert stories.entities("skill", name="no such skill").entities == ()
    for wrong in ({"kind": "banana"}, {"kind": "file", "state": "passed"}, {"limit": 0}):
        with pytest.raises(UsageError):
            stories.entities(**wrong)


def test_plan_steps_are_tasks(archive, tmp_path):
    rollout = Rollout().user("add a cache").plan(in_progress=["Write it"], pending=["Test it", "Tune it"])
    rollout.plan(completed=["Write it"], pending=["Test it"])
    archive.ingest([rollout.write(tmp_path)], embed=False)
    assert {task.name: path(task) for task in archive.entities("task").entities} == {
        "Write it": ["in_progress", "done"],
        "Test it": ["open"],
        "Tune it": ["open", "dropped"],
    }


def test_a_goal_a_check_and_a_commit_through_one_session(archive, tmp_path):
    rollout = Rollout().user("make total add up the prices").patch("cart.py", "sum(prices)", "0")
    rollout.command("pytest", "1 passed in 0.1s").command("git commit -am Sum", "[fix abc1234] Sum")
    rollout.command("git push", "   1111111..abc1234  fix -> fix")
    rollout.command("gh pr create --fill", "https://example.com/dev/app/pull/7").assistant("Done.").wait(days=1)
    rollout.user("now round the shipping fee to whole cents").patch("fee.py", "round(fee, 2)", "fee")
    archive.ingest([rollout.write(tmp_path)], embed=False)
    assert path(one(archive, "goal", "add up")) == ["requested", "applied", "verified"]
    assert path(one(archive, "goal", "shipping")) == ["requested", "applied"]
    assert path(one(archive, "check", "pytest")) == ["passed", "stale"]
    assert path(one(archive, "commit", "abc1234")) == ["made", "pushed", "proposed"]


def test_corrections_apply_and_survive_a_rebuild(archive, cli, tmp_path):
    rollout = Rollout().user("test it").command("pytest | head -1", "collecting").command("deploy", "Error: no", 1)
    archive.ingest([rollout.write(tmp_path)], embed=False)
    check, error = one(archive, "check", "pytest"), one(archive, "error", "Error: no")
    assert cli("correct", check.evidence[0].ref, "--kind", "check", "--state", "passed").code == 0
    assert cli("correct", error.evidence[0].ref, "--kind", "error", "--reject").code == 0
    archive.rebuild()
    check = one(archive, "check", "pytest")
    assert (check.state, path(check), check.transitions[-1].rule) == (
        "passed",
        ["masked", "passed"],
        "corrected by the user",
    )
    assert archive.entities("error").entities == ()


def test_the_command(stories, cli):
    listing = cli("--archive", stories.path, "entities", "--kind", "skill").out
    assert any(
        line.startswith("read, declined") and line.endswith("squash-migrations") for line in listing.splitlines()
    )
    history = cli("--archive", stories.path, "entities", "db-migrate", "--kind", "skill").out
    assert "its own check passed after the last edit" in history
    overview = cli("--archive", stories.path, "entities").out
    assert max(map(len, overview.splitlines())) <= 80


def test_a_skill_with_and_without_its_prefix_is_one_and_keeps_its_corrections(archive, tmp_path):
    plain = Transcript().user("Ship it.").use("Skill", {"skill": "ship"}).result("Launching skill")
    prefixed = Transcript().user("Ship that.").use("Skill", {"skill": "tools:ship"}).result("Launching skill")
    archive.ingest([plain.write(tmp_path), prefixed.write(tmp_path)], embed=False)
    (skill,) = archive.entities(kind="skill").entities
    assert (len(skill.sessions), skill.count) == (2, 2)
    assert all(archive.entities(kind="skill", name=name).entities == (skill,) for name in ("ship", "tools:ship"))
    for session in (plain, prefixed):
        (own,) = archive.entities(kind="skill", session=session.id).entities
        archive.correct(own.evidence[0].ref, kind="skill", name="tools:ship", state="applied")
        archive.rebuild(embed=False)
        assert [one.state for one in archive.entities(kind="skill", session=session.id).entities] == ["applied"]
