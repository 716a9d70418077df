"""How each kind of choice is recognised."""

import json

import pytest

from sessionmem.derive.corrections import Corrections
from sessionmem.derive.provenance import read_episode
from sessionmem.derive.reader import choices, naming, network, passages
from tests.support.doing import Doing

OPTIONS = """Three options:

1. Poll the status endpoint every second.
2. Subscribe to the webhook and keep a small inbox table.
3. Stream events over a socket."""


def talk(*lines):
    """The dialogue of lines that are by turns the user's and the agent's; one that ends in .py is an edit."""
    doing, speakers = Doing(), 0
    for line in lines:
        if line.endswith(".py"):
            doing.edit(line)
        else:
            (doing.user, doing.say)[speakers % 2](line)
            speakers += 1
    return read(doing)


def read(doing):
    """The dialogue with all that the reader finds."""
    reading = read_episode(doing.session, 1, doing.events)
    parts = passages.stretches(doing.session, doing.events, reading.work)
    stretches = [choices.read(doing.session.id, part, edits, network.shipped()) for part, edits in parts]
    return naming.with_findings([reading], stretches, Corrections([]))[0].dialogue


@pytest.mark.parametrize(
    "answer",
    ["2", "yeah do 2", "option 2 please", "the second one", "la segunda", "用第二个", "let's go with the webhook"],
)
def test_a_pick_is_the_option_and_not_the_answer(answer):
    (choice,) = talk("payments show up late", OPTIONS, answer).decisions
    assert (choice.rule, choice.made.text, choice.made.by) == ("pick", answer, "user")
    assert choice.text == "Subscribe to the webhook and keep a small inbox table."
    assert [other.text.split()[0] for other in choice.alternatives] == ["Poll", "Stream"]


@pytest.mark.parametrize(
    "answer", ["what does 2 cost?", "not 2", "version: 1", "it fails for 2 of our customers every night", "7"]
)
def test_a_number_alone_is_no_pick(answer):
    dialogue = talk("payments show up late", OPTIONS, answer)
    assert [choice for choice in dialogue.decisions if choice.rule == "pick"] == []
    assert [(len(offer.options), offer.picked) for offer in dialogue.offers] == [(3, None)]


def test_several_options_can_be_picked():
    (choice,) = talk("payments show up late", OPTIONS, "do 1 and 2").decisions
    assert [other.text for other in choice.alternatives] == ["Stream events over a socket."]


@pytest.mark.parametrize(
    "offer",
    [
        "We can raise the timeout, or batch the inserts.",
        "We can raise the timeout. Alternatively, batch the inserts.",
        "Options:\n- raise the timeout\n- batch the inserts",
        "### 1. raise the timeout\n\nQuick.\n\n### 2. batch the inserts\n\nAn hour.\n\n## Notes\n\nBoth are safe.",
        "| Option | Cost |\n|---|---|\n| raise the timeout | none |\n| batch the inserts | an hour |\n",
    ],
)
def test_options_in_prose_bullets_and_tables(offer):
    (choice,) = talk("the import times out", offer, "the latter").decisions
    assert choice.text.startswith("batch the inserts")
    assert "raise the timeout" in choice.alternatives[0].text


@pytest.mark.parametrize(
    "offer",
    [
        "Options:\n- `--execute` - clear intent\n- `--apply` - as in git\n\nI'd lean toward `--apply`, it is familiar.",
        "Options:\n1. `--execute` - clear intent\n2. `--apply` - as in git\n\nI recommend option 2.",
        "Options:\n1. `--execute` - clear intent\n2. `--apply` (recommended) - as in git",
    ],
)
def test_a_bare_yes_takes_the_recommended_option(offer):
    (choice,) = talk("what do we name the flag?", offer, "ok, let's go", "migrate.py").decisions
    assert (choice.rule, choice.text.split()[0]) == ("pick", "`--apply`")


@pytest.mark.parametrize("answer", ["right, 2 then", "hm. the other one then"])
def test_an_offer_still_stands_after_its_first_pick_failed(answer):
    offer = "Two ways:\n1. Debounce the fetch.\n2. Memoise the object."
    dialogue = talk("it fetches in a loop", offer, "1", "page.py", "It loops more slowly.", answer, "page.py")
    assert [(c.rule, c.text) for c in dialogue.decisions] == [
        ("pick", "Debounce the fetch."),
        ("pick", "Memoise the object."),
    ]


def test_an_answer_in_a_form_is_the_users_pick():
    doing = Doing()
    doing.user("set up storage")
    form = {"questions": [{"options": [{"label": "Postgres", "description": "shared"}, {"label": "SQLite"}]}]}
    doing.add("tool", f"AskUserQuestion {json.dumps(form)}", 'Answered: "Store?"="SQLite"', name="AskUserQuestion")
    (choice,) = read(doing).decisions
    assert (choice.text, choice.made.by, choice.alternatives[0].text) == ("SQLite", "user", "Postgres: shared")


def test_an_acceptance_is_the_proposal():
    proposal = "I'd add an index on created_at, because every report filters on it."
    (choice,) = talk("reports are slow", proposal, "sounds good", "schema.py").decisions
    assert (choice.rule, choice.text, choice.made.text) == ("acceptance", proposal, "sounds good")
    assert choice.reason.text == "because every report filters on it."


def test_a_yes_that_says_more_than_the_proposal_is_an_instruction():
    order = "yes, add timing spans around the database calls"
    (choice,) = talk("hooks are slow", "Want me to investigate the hook further?", order, "hook.py").decisions
    assert (choice.rule, choice.text) == ("instruction", order)


def test_an_instruction_keeps_its_reason_and_what_it_passes_over():
    (choice,) = talk("use argon2 instead of bcrypt, because bcrypt cuts passwords at 72 bytes").decisions
    assert choice.rule == "instruction"
    assert choice.reason.text == "because bcrypt cuts passwords at 72 bytes"
    assert [other.text for other in choice.alternatives] == ["bcrypt"]


def test_a_veto_is_the_idea_that_was_turned_down():
    idea = "I could put Redis in front of the lookups."
    (choice,) = talk("lookups are slow", idea, "no, ops won't run another server").decisions
    assert (choice.rule, choice.text, choice.reason.text) == ("veto", idea, "ops won't run another server")


def test_the_agent_can_turn_down_the_users_idea():
    answer = "I wouldn't. It doubles the write load."
    (choice,) = talk("what about mirroring every write to S3?", answer).decisions
    assert (choice.rule, choice.made.by, choice.reason.text) == ("veto", "agent", "It doubles the write load.")


def test_an_idea_that_nobody_takes_up_is_a_suggestion():
    (choice,) = talk("what about sharding by tenant?", "That would spread the load, but needs a router.").decisions
    assert (choice.rule, choice.text) == ("suggestion", "what about sharding by tenant?")


def test_a_choice_can_be_put_off():
    dialogue = talk("payments show up late", OPTIONS, "2, but not today")
    assert [(choice.rule, choice.deferred) for choice in dialogue.decisions] == [("pick", True)]


def test_a_withdrawal():
    dialogue = talk("cache the prices", "prices.py", "Prices are cached.", "revert that, customers see stale totals")
    assert [(c.rule, c.reason.text) for c in dialogue.decisions] == [("withdrawal", "customers see stale totals")]


def test_commentary_before_a_patch_is_the_agents_choice():
    said = "A thread can't be killed on timeout, so I'm moving each job into a subprocess."
    (choice,) = talk("jobs hang forever", said, "runner.py").decisions
    assert (choice.rule, choice.made.by, choice.text) == ("announcement", "agent", said)
    assert choice.reason.text == "A thread can't be killed on timeout"


def test_narration_is_no_choice():
    assert talk("jobs hang forever", "I'll read the runner module and its tests first.", "runner.py").decisions == ()


def test_a_pasted_review_is_not_the_users_decision():
    findings = "\n".join(f"{n}. src/api.py:{n}0 Use a context manager instead of calling close." for n in range(1, 6))
    dialogue = talk(f"Review feedback from the bot:\n{findings}\nNever swallow exceptions.")
    assert (dialogue.decisions, dialogue.constraints) == ((), ())


@pytest.mark.parametrize("flag", ["undone", "inherited", "echo"])
def test_only_the_sessions_own_standing_words_count(flag):
    doing = Doing()
    doing.add("user", "use argon2 instead of bcrypt", **{flag: True})
    assert read(doing).decisions == ()
