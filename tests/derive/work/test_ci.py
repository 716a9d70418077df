import pytest

LINK = "https://example.com/dev/app/actions/runs/5"
GREEN = f"test\tpass\t2m\t{LINK}\nfail-fast lint\tpass\t9s\t{LINK}"
RED = f"test\tfail\t2m\t{LINK}\nlint\tpass\t9s\t{LINK}"
WAITING = f"test\tpending\t0\t{LINK}\nlint\tpass\t9s\t{LINK}"
POLL = "for i in 1 2 3; do\n gh pr checks 7 --json state -q 'map(.state)'\n sleep 30\ndone"


def run_row(conclusion, title, workflow):
    return f"completed\t{conclusion}\t{title}\t{workflow}\tfix\tpush\t5\t1m\t2026-03-01"


@pytest.mark.parametrize(
    ("line", "output", "code", "outcome"),
    [
        ("gh pr checks 7", GREEN, 0, "passed"),
        ("gh pr checks 7", RED, 1, "failed"),
        ("gh pr checks 7", WAITING, 8, "running"),
        ("gh pr checks 7", "no checks reported on the 'fix' branch", 1, "unknown"),
        ("gh pr checks 7 2>&1 | head -20", GREEN, 0, "passed"),
        ("gh pr checks 7 | head -2", GREEN, 0, "masked"),
        ("gh pr checks 7 | grep pass", GREEN, 0, "masked"),
        ("gh pr checks 7 || true", WAITING, 0, "running"),
        ("gh pr checks 7 --json state", '[{"state":"SUCCESS"},{"state":"FAILURE"}]', 0, "failed"),
        ("gh pr view 7 --json statusCheckRollup", '[{"conclusion":"SUCCESS"}]', 0, "passed"),
        (POLL, '["IN_PROGRESS","SUCCESS"]\n["SUCCESS","SUCCESS"]', 0, "passed"),
        (POLL, '["IN_PROGRESS","SUCCESS"]\n["IN_PROGRESS","SUCCESS"]', 0, "running"),
        ("gh run watch 5", "Command running in background with ID: b7.", 0, "unknown"),
        ("gh run watch 5 --exit-status", "", 0, "passed"),
        ("gh run watch 5", "* fix CI\n* test\nX fix CI\n✓ lint\nX test in 2m", 0, "failed"),
        ("gh run view 5 --json conclusion -q .conclusion", "success", 0, "passed"),
        ("gh run list", f"{run_row('success', 'New', 'CI')}\n{run_row('failure', 'Old', 'CI')}", 0, "passed"),
        ("gh run list", f"{run_row('success', 'New', 'CI')}\n{run_row('failure', 'New', 'Lint')}", 0, "failed"),
    ],
)
def test_result(do, line, output, code, outcome):
    do.run(line, output, code)
    assert [(check.kind, check.outcome) for check in do.work.checks] == [("ci", outcome)]


def deliver(do, branch, path, number=None):
    do.edit(path)
    do.run(f"git commit -am 'Change {path}'", f"[{branch} 1a2b3c{len(do.events)}] Change {path}\n 1 file changed")
    do.run("git push", f" * [new branch]      {branch} -> {branch}")
    if number:
        do.run("gh pr create --fill", f"https://example.com/dev/app/pull/{number}")


def test_ci_verifies_only_what_was_pushed(do):
    do.edit("cart.py")
    do.run("gh pr checks", GREEN)
    assert not do.verdict.verified
    deliver(do, "fix", "cart.py")
    do.run("gh pr checks", GREEN)
    assert do.verdict.verified
    do.edit("cart.py", "newer", "other")
    do.run("git commit -am More", "[fix 9f8e7d6] More\n 1 file changed")
    do.run("gh pr checks", GREEN)
    assert not do.verdict.verified


@pytest.mark.parametrize(("number", "subjects"), [(7, ["Change cart.py"]), (8, ["Change mail.py"]), (99, [])])
def test_ci_is_about_the_pull_request_that_it_names(do, number, subjects):
    deliver(do, "cart", "cart.py", 7)
    deliver(do, "mail", "mail.py", 8)
    do.run(f"gh pr checks {number}", GREEN)
    work = do.work
    assert [commit.subject for commit in work.commits if commit.ref in work.checks[0].commits] == subjects


def test_ci_that_is_still_running_takes_nothing_from_a_build(do):
    deliver(do, "fix", "cart.go")
    do.run("go build ./...")
    do.run("gh pr checks", WAITING, 8)
    assert do.verdict.verified
