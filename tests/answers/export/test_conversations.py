"""An `sft` example is one task with the context that it needs."""

import json

import pytest

from tests.support.examples import on
from tests.support.reflecting import ingest, solve
from tests.support.transcripts import Transcript

OFFER = "Two ways to stop the drift:\n1. Round each line to cents.\n2. Keep the totals as integers."
DRIFT = "Why do the invoice totals drift by a cent?"
UNFOUNDED = "the agent uses what nothing before it shows"
FILE = "\n".join(f"rate_{number} = lookup_rate({number})" for number in range(1200))


@pytest.fixture
def export(archive, tmp_path):
    """The messages of each example, and the reasons for what was verified and left out."""

    def run(session, **options):
        left_out = ingest(archive, session).export("sft", tmp_path / "out", validation=0, **options).left_out
        lines = b"".join(path.read_bytes() for path in (tmp_path / "out").glob("*.jsonl")).splitlines()
        return [json.loads(line)["messages"] for line in lines], [why for why in left_out if "verified" not in why]

    return run


def said(messages):
    return [message["content"] for message in messages if message["role"] == "user"]


def arguments(messages):
    return [json.loads(call["function"]["arguments"]) for message in messages for call in message.get("tool_calls", ())]


def finish(session):
    return session.command("pytest", "1 passed in 1s").assistant("Done.")


def test_each_task_of_an_episode_is_an_example(export):
    found, _ = export(solve(solve(on(1), "tax"), "fee", "And the fee module must round to whole cents as well."))
    assert [[name for name in ("tax.py", "fee.py") if name in str(arguments(one))] for one in found] == [
        ["tax.py"],
        ["fee.py"],
    ]
    assert [len(said(one)) for one in found] == [1, 1]


def test_a_reply_comes_with_the_turn_that_it_answers(export):
    session = on(1).user(DRIFT).command("rg round", "invoice.py:8:# round").assistant(OFFER)
    [messages], _ = export(solve(session, "invoice", "option 2"))
    [request] = said(messages)
    assert DRIFT in request and OFFER in request and request.endswith("option 2")


def test_earlier_work_is_quoted_and_not_trained_on(export):
    session = on(1).user(DRIFT).patch("invoice.py", "total = float(total)", "total = total")
    session.command("pytest", "1 failed", 1).assistant(OFFER)
    [messages], _ = export(solve(session, "ledger", "option 2"))
    quoted = f"<earlier_in_session>\n\n[user]\n{DRIFT}\n\n[assistant]\n{OFFER}\n\n</earlier_in_session>"
    assert said(messages) == [f"{quoted}\n\noption 2"] and "float" not in str(messages)


def test_an_answer_that_the_agent_takes_up_is_quoted(export):
    session = solve(on(1), "tax", reply="I added the option banker_rounding, with a threshold of five.")
    session.user("Update the settings schema and the example configuration accordingly.")
    finish(session.patch("schema.py", "banker_rounding = Option(threshold='five')", "options = []"))
    assert "[assistant]\nI added the option banker_rounding" in said(export(session)[0][-1])[0]


def test_a_patch_comes_with_the_lines_that_it_changes(export):
    session = solve(on(1).user("List the rates.").command("cat rates.py", FILE).assistant("Here they are."), "tax")
    session.user("Make the third hundred of the exchange rates use the cached lookup.")
    finish(session.patch("rates.py", "rate_300 = cached(300)", "rate_300 = lookup_rate(300)"))
    [request] = said(export(session)[0][1])
    assert "[cat rates.py]\n[…" in request and "rate_299 = lookup_rate(299)\nrate_300 = lookup_rate(300)" in request
    assert "rate_100" not in request


def test_names_that_the_agent_knows_from_earlier_come_with_it(export):
    session = on(1).user("Show the cache.").command("cat cache.py", f"{FILE}\ndef from_cache(max_age_days): ...")
    solve(session.assistant("Here it is."), "tax").user("Add a module that gives the weekly exchange rates.")
    [request] = said(export(finish(session.patch("weekly.py", "rates = from_cache(max_age_days=7)")))[0][1])
    assert "[cat cache.py]" in request and "def from_cache(max_age_days)" in request and "rate_600" not in request


def test_a_change_that_the_next_task_rewrites_is_left_out(export):
    session = solve(on(1), "tax").user("Use the decimal module for the tax totals.")
    [messages], reasons = export(finish(session.patch("tax.py", "total = Decimal(total)", "total = round_tax(total)")))
    assert "Decimal" in str(messages) and reasons == ["part of its change was later taken back or rewritten"]


def test_taking_back_an_earlier_edit_is_trained_on(export):
    session = solve(on(1), "tax").user("Move the rounding from the tax module to the ledger.")
    session.patch("tax.py", "total = total", "total = round_tax(total)").patch(
        "ledger.py", "round(total)", "total = total"
    )
    [messages], _ = export(finish(session))
    assert len(arguments(messages)) == 4 and not any("weight" in message for message in messages)


def test_a_long_result_keeps_the_lines_that_are_then_changed(export):
    session = on(1).user("Cache the exchange rates.").command("cat rates.py", FILE)
    [messages], _ = export(finish(session.patch("rates.py", "rate_600 = cached(600)", "rate_600 = lookup_rate(600)")))
    parts = messages[2]["content"].split(" characters left out …]\n")
    assert len(parts) == 3 and "rate_600 = lookup_rate(600)" in parts[1] and parts[2].endswith("(1199)")


def test_a_check_that_the_user_asks_for_belongs_to_the_task(export):
    session = (
        on(1)
        .user("Round the tax totals.")
        .patch("tax.py", "round(total)", "total = total")
        .assistant("Shall I test it?")
    )
    [messages], _ = export(finish(session.user("yes please")))
    assert said(messages) == ["Round the tax totals.", "yes please"]


def test_calls_say_where_they_ran_and_what_part_they_read(export):
    session = Transcript().user("Where does tax.py round the totals?")
    session.use("Read", {"file_path": "/home/dev/app/tax.py", "offset": 40}).result("    40→a = 1\n    41→b = 2")
    session.fields["cwd"] = "/home/dev/app/tests"
    [messages], _ = export(session.bash("ls", "test_tax.py").assistant("In tax.py."), state="answered")
    assert arguments(messages) == [
        {"path": "~/app/tax.py", "offset": 40, "limit": 2},
        {"command": "ls", "workdir": "~/app/tests"},
    ]


def test_remarks_between_the_calls_are_dropped(export):
    [messages], _ = export(finish(begun().commentary("The editor says that an import is unused.")))
    assert [message["content"] for message in messages if message["role"] == "assistant" and "content" in message] == [
        "Done."
    ]


@pytest.mark.parametrize("removed", ["round(total)", "import os, sys"])
def test_a_patch_that_broke_the_check_is_not_trained_on(export, removed):
    session = begun().command("pytest", "NameError: cents\n1 failed in 1s", 1)
    [messages], _ = export(finish(session.patch("tax.py", "from money import cents", removed)))
    [mistake] = (message for message in messages if message.get("weight") == 0)
    assert "+round(total)" in arguments([mistake])[0]["patch"]


def test_a_reply_to_a_point_that_is_not_quoted_is_left_out(export):
    session = on(1).user(DRIFT).assistant(OFFER)
    assert export(solve(session, "tax", "option 2\nissue1 as well")) == ([], ["the request does not say what to do"])


def begun(request="Round the tax totals."):
    return on(1).user(request).patch("tax.py", "round(total)", "total = total")


@pytest.mark.parametrize(
    ("session", "reason"),
    [
        (finish(begun().user("Also rename the coupon table.")), "the user sent more amid the work"),
        (begun().command("pytest", "1 passed in 1s"), "the agent did not finish its answer"),
        (finish(begun()).user("No, that's wrong: it must round down."), "the user corrected it"),
        (finish(begun("continue")), "it only finishes earlier work"),
        (finish(begun("do it")), "the request does not say what to do"),
        (finish(begun("Make the totals look as in this [image]")), "it rests on an image"),
        (finish(begun().command("pytest", "denied", 1)), "a failed call was repeated unchanged"),
        (
            begun().command("npm test", "3 passed\n>>> FULL TURBO").assistant("Done."),
            "its checks only showed cached results",
        ),
        (
            on(1)
            .user("Describe the cache.")
            .patch("cache.md", "Seven days.")
            .command("markdownlint .")
            .assistant("Done."),
            "it changed only documents, whose truth no check shows",
        ),
        (
            finish(
                begun().command("git commit -am Round", "[main 1a2b3c4] Round\n 400 files changed, 9 insertions(+)")
            ),
            "it committed files that the session had not changed",
        ),
        (
            finish(begun().patch("tax.py", "round(total, 2)", "round(total)")),
            "the agent rewrote its change, and no result shows why",
        ),
        (
            finish(on(1).user("Round the totals in @tax.py.").blind("tax.py", "round(total)", "total = total")),
            UNFOUNDED,
        ),
        (finish(on(1).user("Round the tax totals.").patch("tax.py", "round(total)", "}")), UNFOUNDED),
        (finish(begun().command("cat billing/rounding.md", "To cents.")), UNFOUNDED),
        (finish(begun().command("git show 9f3c2ab1", "Round")), UNFOUNDED),
        (finish(begun().command("mail owner@example.org")), UNFOUNDED),
        (begun().command("pytest", "1 passed in 1s").assistant("The TypeServer warning is false."), UNFOUNDED),
        (begun().command("pytest", "1 passed in 1s").assistant("All 301 tests pass."), UNFOUNDED),
        (finish(begun().compact("Rounding.")), "the agent acted on something that no export holds"),
    ],
)
def test_what_is_no_task_to_imitate_is_left_out(export, session, reason):
    found, reasons = export(session, state="any")
    assert found == [] and reason in reasons
