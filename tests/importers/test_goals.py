"""Goals, and turns that end in an error."""

import pytest

from tests.support.rollouts import Rollout
from tests.support.transcripts import Transcript

GOAL = "Port every module to the new client"


@pytest.fixture
def events(archive, tmp_path):
    def read(transcript):
        archive.ingest([transcript.write(tmp_path / "sessions")], embed=False)
        return [(event.kind, event.name, event.text) for event in archive.show(transcript.id).events]

    return read


def test_a_codex_goal_is_a_request_and_counting_its_tokens_is_no_event(events, archive):
    rollout = Rollout().goal(GOAL).goal_turn().goal(GOAL, tokens=900, turnId="t1").goal(GOAL, "paused", 900)

    assert events(rollout.goal(GOAL, tokens=900)) == [
        ("user", "slash_command", f"/goal {GOAL}"),
        ("context", "goal", "active:"),
        ("context", "goal", f"paused: {GOAL}"),
        ("context", "goal", f"active: {GOAL}"),
    ]
    assert [goal.name for goal in archive.entities("goal").entities] == [f"/goal {GOAL}"]


@pytest.mark.parametrize("sign", [{"turnId": "t1"}, {"tokens": 900}])
def test_a_goal_that_the_agent_set_or_that_is_older_than_the_file_was_not_typed(events, sign):
    assert events(Rollout().goal(GOAL, **sign)) == [("context", "goal", f"active: {GOAL}")]


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"sentinel": True}, "active"),
        ({}, "active"),
        ({"met": True}, "complete"),
        ({"met": True, "sentinel": True}, "cleared"),
    ],
)
def test_claude_codes_goal_has_its_status(events, fields, status):
    transcript = Transcript().user("Hello.").attachment("goal_status", condition=GOAL, **fields)

    assert events(transcript)[-1] == ("context", "goal", f"{status}: {GOAL}")


@pytest.mark.parametrize("announced", [False, True])
def test_the_error_that_ends_a_codex_turn_is_one_event(events, announced):
    rollout = Rollout().user("Hello.")
    if announced:
        rollout.record("event_msg", {"type": "error", "message": "stream disconnected"})

    assert events(rollout.fail("stream disconnected"))[1:] == [("other", "error", "stream disconnected")]
