"""Eval cases."""

from tests.answers.export.test_formats import examples
from tests.support.reflecting import ingest, on, solve, struggle


def test_an_eval_case(archive, tmp_path):
    session = solve(on(1), "tax").command("git commit -am tax", "[main 1a2b3c4] tax\n 1 file changed").wait(hours=3)
    first, second = examples(ingest(archive, struggle(session)), "evals", tmp_path / "out")
    assert (first["base_commit"], first["failed_before"]) == ("0" * 40, False)
    assert (
        second.items()
        >= {
            "task": "The invoice export crashes when the currency is missing. Fix it.",
            "base_commit": "1a2b3c4",
            "check_command": "pytest tests/test_invoice.py",
            "expected_exit_code": 0,
            "expected_output": "1 passed in 0.1s",
            "failed_before": True,
            "solution_files": ["invoice.py"],
            "uncommitted_files": [],
        }.items()
    )


def test_an_eval_holds_the_exchange_behind_a_go_ahead_and_an_unmasked_check(archive, tmp_path):
    session = (
        on(1).user("What's next?").assistant("I'd round the tax totals to whole cents. Shall I?").user("Yes, do it.")
    )
    session.patch("tax.py", "round(total)", "total").command("TZ=UTC pytest 2>&1 | tail -3", "1 passed in 1s")
    [case] = examples(ingest(archive, session.assistant("Rounded.")), "evals", tmp_path / "out")
    assert case["task"] == (
        "User: What's next?\n\nAssistant: I'd round the tax totals to whole cents. Shall I?\n\nUser: Yes, do it."
    )
    assert case["check_command"] == "TZ=UTC pytest"
