"""Advice from what the user keeps saying."""

import pytest

from tests.support.advising import lines
from tests.support.reflecting import ingest, on, solve

TASKS = ("Split the orders table", "Drop the legacy coupons", "Index invoices by customer")
RIDER = "Antworte knapp und ohne Fachwörter."


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        (("Use uv instead of pip.", "Add httpx, and use uv instead of pip please"), ["Use uv instead of pip."]),
        (("No, use tabs.", "Again: use tabs"), ["Use tabs."]),
        (
            ("Don't mock the ledger, because it hides bugs.", "Don't mock the ledger"),
            ["Don't mock the ledger, because it hides bugs."],
        ),
        (("不要使用全局变量", "不要使用全局变量。"), ["不要使用全局变量。"]),
        (("Add the cart, be brief", "Fix the fee, be brief", "be brief"), ["Be brief."]),
        (("Big feature, write a plan first", "New feature: write a plan first", "Risky, write a plan first"), []),
        (("No, write the exporter first.", "Write the exporter first."), []),
        (("Wait a moment, is it on?", "Wait a moment. Can we try again?"), []),
        (("確認は不要です。", "確認は不要です"), []),
        (
            ("Please don't add comments to the code.", "Stop adding comments everywhere!"),
            ["Stop adding comments everywhere."],
        ),
        (("Don't push without asking.", "Why did you push?"), ["Don't push without asking."]),
        (("Always run `make lint`.", "You forgot to run make lint."), ["Always run `make lint`."]),
        (("Make no guesses about prices.", "Do not make guesses about prices"), ["Do not make guesses about prices."]),
        ([f"{task}. {RIDER}" for task in TASKS], [RIDER]),
        ([f"{task}. {RIDER} Cite exact line numbers." for task in TASKS], [f"{RIDER} Cite exact line numbers."]),
        ([f"{TASKS[0]}. {RIDER}"] * 3, []),
        ([f"{task}. Worker heartbeat failed after nine tries." for task in TASKS], []),
        ([f"{task}. Commit, push and open a new PR." for task in TASKS], []),
        (("Cannot resolve package 'zod'.", "Cannot resolve package 'zod' either"), []),
        (("TypeError: no route matches", "Error: no route matches"), []),
        (("Think harder about fees.", "Think harder about fees and taxes", "Think harder: the cart is slow"), []),
        ([f"{task}, write it into AGENTS.md" for task in TASKS], []),
        (("Don't touch the tests.", "Don't mock the tests."), []),
        (("Never use npm.",), []),
        (("Never squash fixups.", "Never squash fixups!", "Always squash fixups."), []),
        (("Open a PR", "Fix the fee, create a PR", "Add tax, create a PR", "Round it, create a PR"), []),
        (("Don't deploy staging yet.", "Don't deploy staging for now."), []),
        (("Explain the fee. Don't change any code.", "Explain the tax. Don't change any code."), []),
        (("The invoices don't render.", "Hm, the invoices don't render."), []),
        (("Why not use npm?", "Should we never use npm?"), []),
        (("Write the release post.",) * 3, []),
    ],
)
def test_what_counts_as_a_repeated_correction(archive, said, expected):
    sessions = [on(day).user(text).assistant("Understood.") for day, text in enumerate(said, 1)]
    assert lines(ingest(archive, *sessions)) == expected


def test_what_is_asked_for_after_each_change(archive):
    def session(day, asked):
        return solve(on(day), f"part{day}").user(asked).patch("CHANGELOG.md", f"- {day}", "-").assistant("Added.")

    ingest(
        archive, session(1, "Add the rounding of euro totals to the changelog."), session(2, "Fix the changelog link.")
    )
    assert lines(archive) == []
    ingest(archive, session(3, "Can you also update the changelog?"))
    assert lines(archive) == ["Before you finish a change, check whether you need to update the changelog."]


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        (("does it need to add tests?", "Add tests for the fee"), ["check whether you need to add tests"]),
        (("add this to the docs", "Update the docs on fees"), ["check whether you need to add it to the docs"]),
        (("Run the smoke tests", "Run the smoke tests please"), ["run the smoke tests"]),
        (("Run the smoke tests", "Run the browser tests"), []),
        (("Run the tests again", "Rerun the tests"), []),
    ],
)
def test_a_follow_up_is_worded_to_fit_any_change(archive, asked, expected):
    sessions = [solve(on(day), f"part{day}").user(text) for day, text in enumerate(asked, 1)]
    ingest(archive, *(one.patch("docs/a.md", "A").patch("tests/test_a.py", "a = 1") for one in sessions))
    assert lines(archive) == [f"Before you finish a change, {order}." for order in expected]
