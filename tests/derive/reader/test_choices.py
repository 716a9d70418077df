"""Plain cases that any weights must get right. How often real sessions are read right is in docs/reader.md."""

import json

import pytest

from sessionmem.derive.reader import findings
from sessionmem.derive.reader.choices import choice_at
from sessionmem.derive.reader.network import shipped
from sessionmem.derive.reader.sheet import Sheet
from tests.support.doing import Doing
from tests.support.talking import dialogue_of, passages_of, talk

OPTIONS = """Three options:

1. Poll the status endpoint every second.
2. Subscribe to the webhook and keep a small inbox table.
3. Stream events over a socket."""


@pytest.mark.parametrize("answer", ["2", "yeah do 2", "option 2 please", "the second one", "la segunda", "用第二个"])
def test_a_pick_is_the_option_and_not_the_answer(answer):
    (choice,) = talk("payments show up late", OPTIONS, answer).decisions
    assert (choice.rule, choice.made.text, choice.made.by) == ("pick", answer, "user")
    assert choice.text == "Subscribe to the webhook and keep a small inbox table."
    assert [other.text.split()[0] for other in choice.alternatives] == ["Poll", "Stream"]


@pytest.mark.parametrize("answer", ["what does 2 cost?", "it fails for 2 of our customers every night", "7"])
def test_a_number_alone_is_no_pick(answer):
    assert [
        choice for choice in talk("payments show up late", OPTIONS, answer).decisions if choice.rule == "pick"
    ] == []


def test_an_option_that_was_picked_too_is_no_alternative():
    choices = talk("payments show up late", OPTIONS, "do 1 and 2").decisions
    assert {other.text for choice in choices for other in choice.alternatives} == {"Stream events over a socket."}


def test_an_answer_in_a_form_is_the_users_pick():
    doing = Doing()
    doing.user("the readings need to be kept somewhere")
    options = [("Postgres", "A shared server."), ("SQLite", "Keep the readings in one file beside the app.")]
    form = {"question": "Where should readings go?", "options": [{"label": a, "description": b} for a, b in options]}
    call = f"AskUserQuestion {json.dumps({'questions': [form]})}"
    doing.add("tool", call, 'Answered: "Where should readings go?"="SQLite"', name="AskUserQuestion")
    doing.edit("store.py", "db = sqlite3.connect('readings.db')")
    (choice,) = dialogue_of(doing).decisions
    assert (choice.rule, choice.text[:6], choice.made.by) == ("pick", "SQLite", "user")
    assert [other.text for other in choice.alternatives] == ["Postgres: A shared server."]


def test_an_acceptance_is_the_proposal():
    proposal = "I'd add an index on created_at, because every report filters on it."
    (choice,) = talk("reports are slow", proposal, "sounds good", "schema.py").decisions
    assert (choice.rule, choice.text, choice.made.text) == ("acceptance", proposal, "sounds good")
    assert choice.reason.text == "because every report filters on it."


def test_an_instruction_keeps_its_reason_and_what_it_passes_over():
    (choice,) = talk("use argon2 instead of bcrypt, because bcrypt cuts passwords at 72 bytes").decisions
    assert choice.rule == "instruction"
    assert choice.reason.text == "because bcrypt cuts passwords at 72 bytes"
    assert [other.text for other in choice.alternatives] == ["instead of bcrypt"]


def test_a_veto_is_the_idea_that_was_turned_down():
    idea, refusal = "I could put Redis in front of the lookups.", "no, ops won't run another server"
    (choice,) = talk("lookups are slow", idea, refusal).decisions
    assert (choice.rule, choice.text, choice.made.text) == ("veto", idea, refusal)


def test_a_choice_can_be_put_off():
    dialogue = talk("payments show up late", OPTIONS, "2, but not today")
    assert [(choice.rule, choice.deferred) for choice in dialogue.decisions] == [("pick", True)]


def test_a_withdrawal():
    order = "revert that, customers see stale totals"
    dialogue = talk("cache the prices", "prices.py", "Prices are cached.", order)
    assert [choice.made.text for choice in dialogue.decisions if choice.rule == "withdrawal"] == [order]


def test_commentary_before_a_patch_is_the_agents_choice():
    said = "A thread can't be killed on timeout, so I'm moving each job into a subprocess."
    (choice,) = talk("jobs hang forever", said, "runner.py").decisions
    assert (choice.rule, choice.made.by, choice.text) == ("announcement", "agent", said)


def test_restatements_are_one_choice():
    doing = Doing()
    doing.user("big uploads time out behind the proxy")
    doing.say("I'll render thumbnails lazily on first request, because most sizes are never viewed.")
    doing.edit("thumbs.py", "def render_lazily(size): ...")
    doing.run("git commit -am 'Render thumbnails lazily on first request'", "[main a1b2c3d] Render thumbnails")
    doing.say("Thumbnails are now rendered lazily on first request.")
    (choice,) = dialogue_of(doing).decisions
    assert {said.event for said in choice.stated} >= {2, 4, 5}
    assert choice.id == doing.events[1].ref


def test_narration_is_no_choice():
    assert talk("jobs hang forever", "I'll read the runner module and its tests first.", "runner.py").decisions == ()


def test_a_pasted_review_is_not_the_users_decision():
    findings = "\n".join(f"{n}. src/api.py:{n}0 Use a context manager instead of calling close." for n in range(1, 6))
    dialogue = talk(f"Review feedback from the bot:\n{findings}\nNever swallow exceptions.")
    assert {choice.rule for choice in dialogue.decisions} <= {"suggestion"}
    assert dialogue.constraints == ()


@pytest.mark.parametrize(
    "rule",
    [
        "No new dependencies.",
        "Never push to main.",
        "The public API has to stay as it is.",
        "No toques la tabla vieja.",
    ],
)
def test_a_constraint_is_the_sentence_that_lays_it_down(rule):
    assert [said.text for said in talk(f"Speed up the export. {rule}").constraints] == [rule]


@pytest.mark.parametrize(
    "line",
    [
        "158.6 npm error Exit handler never called!",
        "error: sync: no source refs matched",
        "> Never call this from a signal handler.",
        "```\n# do not edit this file\n```",
        "should we never retry?",
        "i don't know what it means",
    ],
)
def test_output_quotations_and_asides_are_no_constraints(line):
    assert talk(f"the build broke\n{line}").constraints == ()


def test_an_idea_is_what_was_raised_and_left():
    idea = "Nothing evicts old thumbnails yet; that would be worth a separate change."
    dialogue = talk("cache the thumbnails on disk", "thumbs.py", f"Thumbnails are now cached on disk.\n\n{idea}")
    assert [said.text for said in dialogue.ideas] == [idea]


def test_the_options_of_another_question_in_a_form_are_no_alternatives():
    doing = Doing()
    asked = {"Where should readings go?": ("Postgres", "SQLite"), "How are alerts sent?": ("Email", "Webhook")}
    form = [{"question": q, "options": [{"label": label} for label in labels]} for q, labels in asked.items()]
    answers = '"Where should readings go?"="SQLite", "How are alerts sent?"="Email"'
    doing.add("tool", f"AskUserQuestion {json.dumps({'questions': form})}", answers, name="AskUserQuestion")
    passages = passages_of(doing)
    findings.read(doing.session.id, passages, [], shipped())
    taken = [choice_at(Sheet(passages), row, shipped()) for row, one in enumerate(passages) if "taken" in one.layout]
    assert [[other.text for other in choice.alternatives] for choice in taken] == [["Postgres"], ["Webhook"]]
