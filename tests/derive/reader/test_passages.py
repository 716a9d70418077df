"""The places where people decide, and how they are cut up."""

import pytest

from tests.support.doing import Doing
from tests.support.talking import passages_of


def cut(doing):
    return [(passage.place, passage.text) for passage in passages_of(doing)]


def test_commit_messages_and_pull_requests_are_read():
    doing = Doing()
    body = "The proxy cuts every upload off after thirty seconds, and rendering\nall sizes takes longer."
    doing.run(f"git commit -m 'Render lazily\n\n{body}'", "[main a1b2c3d] Render lazily")
    doing.run("gh pr create --title 'Lazy sizes' --body 'A queue needs a service.'", "https://github.com/a/b/pull/1")
    assert cut(doing) == [
        ("commit", "Render lazily"),
        ("commit", body.replace("\n", " ")),
        ("pull request", "Lazy sizes"),
        ("pull request", "A queue needs a service."),
    ]


@pytest.mark.parametrize(("approved", "refused"), [(True, False), (False, True)])
def test_a_plan_is_read_and_marked_if_it_was_refused(approved, refused):
    doing = Doing()
    doing.add("tool", "ExitPlanMode\n# Sizes\nRender each size lazily.", name="ExitPlanMode", ok=approved)
    assert cut(doing) == [("plan", "Sizes"), ("plan", "Render each size lazily.")]
    assert [("refused" in passage.layout) for passage in passages_of(doing)] == [refused, refused]


def test_a_plan_that_opens_a_session_is_read():
    doing = Doing()
    doing.add("context", "Render each size lazily.", name="task")
    doing.add("context", "Never use tabs.", name="instructions")
    assert cut(doing) == [("plan", "Render each size lazily.")]


@pytest.mark.parametrize(
    "options",
    [
        "Options:\n1. raise the timeout\n2. batch the inserts",
        "Options:\n- raise the timeout\n- batch the inserts",
        "Options:\n(a) raise the timeout\n(b) batch the inserts",
        "| Option | Cost |\n|---|---|\n| raise the timeout | none |\n| batch the inserts | an hour |",
    ],
)
def test_the_items_of_a_list_know_their_place_and_their_lead_in(options):
    doing = Doing()
    doing.say(options)
    assert [(passage.label, passage.under) for passage in passages_of(doing)] == [(0, 0), (1, 1), (2, 2)]


def test_a_sentence_pasted_from_the_agent_is_not_the_users():
    doing = Doing()
    doing.say("Moving a repo **should not** mean babysitting a `mirror` clone.")
    doing.user("Moving a repo should not mean babysitting a mirror clone.\nshorten that")
    assert [text for place, text in cut(doing) if place == "user"] == ["shorten that"]


@pytest.mark.parametrize("flag", ["undone", "inherited", "echo"])
def test_only_the_sessions_own_standing_words_count(flag):
    doing = Doing()
    doing.add("user", "use argon2 instead of bcrypt", **{flag: True})
    assert cut(doing) == []
