"""Advice from the errors that come back."""

import pytest

from tests.support.advising import advice, claude, lines
from tests.support.reflecting import ingest, on

SHIM = "error: target shim binary not found"
NO_MODULE = "Error: Cannot find module '@prisma/client'"
NO_HTTPX = "ModuleNotFoundError: No module named 'httpx'"
NO_MANIFEST = "npm error enoent Could not read package.json: Error: ENOENT: no such file or directory"
COMMIT = "git add web/a.ts && git commit -m A"
NO_FILE = "cat: src/db.rs: No such file or directory"
DENIED = "error: cannot open '.git/FETCH_HEAD': Operation not permitted"
LOCK = "fatal: Unable to create '/a/.git/index.lock': File exists."


def ran(day, *commands):
    rollout = on(day).user("Run it.")
    for command in commands:
        rollout.command(*command)
    return rollout.assistant("Ran it.")


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        (
            [("python load.py", SHIM, 1), ("python3 load.py", "2")],
            f"`python` fails with `{SHIM}`. Use `python3` instead.",
        ),
        (
            [("npm test", NO_MODULE, 1), ("npx prisma generate",), ("npm test", "3 passing")],
            f"If `npm test` fails with `{NO_MODULE}`, run `npx prisma generate` first.",
        ),
        (
            [("pytest", "E   KeyError: no database url is set", 1), ("DB_URL=sqlite:// pytest", "1 passed in 1s")],
            "Run `pytest` with `DB_URL=sqlite://`. Without that it fails with `KeyError: no database url is set`.",
        ),
        (
            [("timeout 5 make | tail", "zsh:1: command not found: timeout")],
            "`timeout` is not installed here, so do not",
        ),
        ([("grep -r a --include=*.c | head", "zsh:1: no matches found: --include=*.c")], "such as `'--include=*.c'`"),
        ([("jq . a", "bash: jq: command not found", 127), ("brew install jq",), ("jq . a", "{}")], "`brew install jq`"),
        (
            [("pytest -q", NO_HTTPX, 2), ("uv run pytest -q", "3 passed in 1s")],
            f"Bare `pytest` fails with `{NO_HTTPX}`. Call it as `uv run pytest`.",
        ),
        (
            [("go vet | tail", "zsh:1: command not found: go"), ("cd cli && mise exec -- go build | tail", "")],
            "Bare `go` is not on the `PATH`. Call it as `mise exec -- go`.",
        ),
        ([("ruff check", "bash: ruff: command not found", 127), (".venv/bin/ruff check",)], "as `.venv/bin/ruff`."),
        ([("pytest -q", NO_HTTPX, 2), ("uv run pytest -q", "3 passed in 1s"), ("pytest", "3 passed in 1s")], None),
        ([("pytest -q", NO_HTTPX, 2), ("uv run pytest -q", NO_HTTPX, 2)], None),
        ([("cat a; echo ===; cat b", "a\nzsh:1: == not found", 1)], "zsh, where a word that begins with `=`"),
        ([("status=$(make -s state)", "(eval):1: read-only variable: status", 1)], "`status` is read-only"),
        ([("cat ci.log", "zsh:1: read-only variable: status")], None),
        ([("npm run lint | tail", 'npm error Missing script: "lint"')], "Do not call `npm run lint`. Here it fails"),
        ([("gh pr view --json url,threads", 'Unknown JSON field: "threads"', 1)], "`gh pr view … threads`"),
        ([("grep -oP 'v\\d' a.txt", "grep: invalid option -- P", 2)], "Do not call `grep … -P`"),
        ([("make docs", "make: *** No rule to make target 'docs'.  Stop.", 2), ("make docs", "Built.")], None),
        ([("./bin/app.sh --bogus", "unknown flag: --bogus", 2)], None),
        (
            [("git commit -m 'Fix: A'", "⧗   input: Fix: A\n✖   type must be lower-case [type-case]", 1)],
            "In a commit message, type must be lower-case.",
        ),
        (
            [
                (
                    "git commit -m A",
                    "a.md:4 error MD041/first-line First line should be a heading [Context: a]",
                    1,
                )
            ],
            "The commit hook enforces `MD041`: `First line should be a heading`.",
        ),
        ([("git commit -m A", "a.ts\n  3:1  error  Unexpected console statement  no-console", 1)], "`no-console`"),
        ([("ruff check", "a.py:1:8: F401 [*] `os` imported but unused", 1)], None),
        ([("npm test", NO_MANIFEST, 1), ("cd /home/dev/app/web && npm test", "3 passing")], "Run `npm test` in `web`."),
        (
            [(COMMIT, "fatal: pathspec 'web/a.ts' did not match any files", 128), (f"cd /home/dev/app && {COMMIT}",)],
            "Run `git` at the project's top",
        ),
        ([("npm run e2e", "command timed out after 10000 milliseconds", 124)], "`npm run e2e` can outlast"),
        ([("cat src/db.rs", NO_FILE, 1), ("cat core/src/db.rs", "fn a() {}")], "That file is `core/src/db.rs`."),
        ([("cat src/db.rs", NO_FILE, 1), ("cat a/db.rs", "fn a() {}"), ("cat b/db.rs", "fn b() {}")], None),
        ([("cat src/db.rs", NO_FILE, 1)], None),
        ([("git fetch", DENIED, 255), ("git fetch",)], "In the sandbox, `git fetch` fails with `error: cannot open"),
        ([("git fetch", DENIED, 255), ("git fetch", DENIED, 255)], None),
        ([("git add a", LOCK, 128), ("rm .git/index.lock",), ("git add a",)], None),
        ([("python load.py", SHIM, 1)], None),
        ([("ls plans/*.md", "zsh:1: no matches found: plans/*.md", 1)], None),
    ],
)
def test_the_known_cause_of_an_error_in_two_sessions(archive, commands, expected):
    assert lines(ingest(archive, ran(1, *commands))) == []
    found = lines(ingest(archive, ran(2, *commands)))
    assert [expected in line for line in found] == [True] * bool(expected), found


def test_a_way_round_that_was_kept_up_needs_no_second_failure(archive):
    uses = [(f"mise exec -- go test ./{name}", "ok") for name in "abcd"]
    [found] = advice(ingest(archive, ran(1, ("go version", "zsh:1: command not found: go", 127), *uses)))
    assert found.line.endswith("Call it as `mise exec -- go`.") and "mise exec" in found.evidence[-1].text
    assert "1 time in 1 session" in archive.review(of="advice").candidates[0].rule
    assert lines(ingest(archive, ran(2, ("go version", "go1.24")))) == []


def test_the_sandbox_stops_one_program_in_different_ways(archive):
    locked = "fatal: Unable to create '/a/.git/index.lock': Operation not permitted"
    ingest(archive, ran(1, ("git fetch", DENIED, 255)), ran(2, ("git add a", locked, 128), ("git add a",)))
    said = "In the sandbox, `git fetch` and `git add` fail with `Operation not permitted`. Ask to run them outside."
    assert lines(archive) == [said]


@pytest.mark.parametrize(
    ("call", "notice", "expected"),
    [
        ("git push origin b{}", "PreToolUse:Bash hook error: [guard.sh]: Push only with `just push`.", "'just push'"),
        ("sleep 6{}; gh run list", "<tool_use_error>Blocked: sleep 60 followed by: gh run list", "in the background"),
    ],
)
def test_what_is_refused_in_three_commands_of_one_session(archive, tmp_path, call, notice, expected):
    session, found = claude(1).user("Ship it."), []
    for number in range(3):
        archive.ingest([session.bash(call.format(number), notice, error=True).write(tmp_path / "c")], embed=False)
        found.append([expected in line for line in lines(archive)])
    assert found == [[], [], [True]]


def test_git_commands_that_lock_each_other_out(archive, tmp_path):
    for day in (1, 2):
        session = claude(day).user("Commit.").use("Bash", {"command": "git add a"})
        adding = session.call
        session.use("Bash", {"command": "git commit -m A"}).result(LOCK, error=True).result("", call=adding)
        archive.ingest([session.write(tmp_path / "c")], embed=False)
    assert [line[:34] for line in lines(archive)] == ["Run git commands one after another"]


def test_a_file_that_says_so_gets_no_line_about_an_error(archive):
    failing = ("pytest -q", NO_HTTPX, 2), ("uv run pytest -q", "3 passed in 1s")
    noted = on(3).user("Note it.").patch("AGENTS.md", "Test with `uv run pytest`.").assistant("Noted.")
    assert [one.status for one in advice(ingest(archive, ran(1, *failing), ran(2, *failing), noted))] == ["written"]
