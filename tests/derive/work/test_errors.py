import pytest

from sessionmem.derive.work.errors import signature
from sessionmem.text.refusals import failure

TRACEBACK = 'Traceback (most recent call last):\n  File "{}", line {}, in run\n    go()\n{}'


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            TRACEBACK.format("/srv/a.py", 3, "FileNotFoundError: [Errno 2] No such file: '/tmp/x1/a.csv'"),
            "FileNotFoundError: [Errno 2] No such file: 'C:\\Users\\dev\\b.csv'",
        ),
        ("cart/sum.go:12:5: undefined: total", "# shop\n./api.go:80:17: undefined: total\nFAIL"),
        ("src/a.ts(3,9): error TS2769: No overload matches", "b.ts:7:1 - error TS2769: No overload matches"),
        (
            "Error: job 3f2b8c1e-0d4a-4b7e-9c55-1a2b3c4d5e6f timed out after 30s at 2026-01-02T03:04:05Z",
            "Error: job 00000000-1111-4222-8333-444444444444 timed out after 1.5s at 2026-03-04T00:00:00Z",
        ),
        ("fatal: bad object 4f25101ab", "fatal: bad object 9c1d79b84"),
        ("zsh:1: command not found: go", "zsh:14: command not found: go"),
    ],
)
def test_signatures_survive_paths_lines_and_ids(one, other):
    assert signature(one) == signature(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("KeyError: 'payee'", "KeyError: 'date'"),
        ("error TS2769: No", "error TS2322: No"),
        ("Error: HTTP 404", "Error: HTTP 500"),
    ],
)
def test_different_errors_stay_apart(one, other):
    assert signature(one) != signature(other)


def test_a_chain_of_exceptions_is_named_by_the_last():
    text = TRACEBACK.format("a.py", 1, "KeyError: 'a'") + "\n\nDuring handling of the above exception:\n\n"
    assert signature(text + TRACEBACK.format("a.py", 2, "ValueError: no setting")) == "ValueError: no setting"


@pytest.mark.parametrize(
    ("line", "output", "code"),
    [
        ("rg missing src", "", 1),
        ("cd src && ls | grep missing", "", 1),
        ("git diff --exit-code", "-a\n+b", 1),
        ("[ -f a.py ]", "", 1),
        ("npm run dev", "^C", 130),
        ("rm -rf data", "aborted by user", 1),
        ("cat crash.txt", TRACEBACK.format("a.py", 1, "KeyError: 'a'"), 0),
    ],
)
def test_what_is_no_error(do, line, output, code):
    do.run(line, output, code)
    assert do.work.errors == ()


def test_a_search_that_cannot_run_is_an_error(do):
    do.run("rg x gone", "rg: gone: No such file or directory", 2)
    assert do.work.errors[0].message == "rg: gone: No such file or directory"


def test_the_fix_is_what_still_stood_when_the_check_passed(do):
    do.run("pytest tests/test_a.py", "E   KeyError: 'a'\n1 failed in 0.1s", 1)
    do.edit("wrong.py")
    do.run("git checkout wrong.py")
    fix = do.edit("right.py")
    do.run("pytest tests/test_b.py", "1 passed in 0.1s")
    passed = do.run("pytest", "2 passed in 0.1s")
    (error,) = do.work.errors
    assert (error.signature, error.resolved_by, error.fixed_by) == ("KeyError: 'a'", passed, (fix,))


def test_a_command_can_be_the_fix(do):
    do.run("python app.py", "ModuleNotFoundError: No module named 'yaml'", 1)
    do.run("git add app.py")
    fix = do.run("pip install pyyaml")
    do.run("python app.py")
    assert do.work.errors[0].fixed_by == (fix,)


def test_a_usage_line_is_not_the_error():
    assert signature("missing a target\nUsage: deploy TARGET") == "missing a target"


@pytest.mark.parametrize(
    "notice",
    [
        "The user doesn't want to proceed with this tool use. The tool use was rejected.",
        "[Request interrupted by user for tool use]",
        "Permission to use Bash with command make has been denied.",
        "Permission for this action was denied by a classifier.",
        "Claude requested permissions to write to a.py, but you haven't granted it yet.",
        "PreToolUse:Bash hook error: [guard.sh]: not on Fridays",
        "<tool_use_error>Blocked: sleep 90</tool_use_error>",
        "<tool_use_error>Sibling tool call errored</tool_use_error>",
        "<tool_use_error>Cancelled: parallel tool call Bash(make) errored</tool_use_error>",
        "MCP tool call requires approval, but approval policy is never",
        "user cancelled MCP tool call",
        "patch rejected by user",
        "exec_command failed for `make`: CreateProcess { message: Sandbox(Denied) }",
        "Tool execution was not approved.",
    ],
)
def test_a_refused_call_is_no_failure(do, notice):
    do.edit("tools/load.py")
    do.run("python tools/load.py && pytest", notice, None, ok=False)
    do.edit("b.py", output=notice, ok=False)
    do.add("tool", "mcp__db__drop {}", notice, name="mcp__db__drop", ok=False)
    assert (do.work.errors, do.work.checks, do.work.runs, do.work.files) == ((), (), (), ("tools/load.py",))
    assert (do.usage("db").state, do.usage("db").failures) == ("selected", 0)
    assert [failure(event) for event in do.events] == ["", "refused", "refused", "refused"]


def test_a_failure_that_speaks_of_a_refusal_is_one(do):
    do.run("pytest", "collected 1 item\nE   AssertionError: user denied access\n1 failed in 0.1s", 1)
    do.edit("a.py", output="<tool_use_error>String to replace not found in file.</tool_use_error>", ok=False)
    assert [error.source for error in do.work.errors] == ["check", "patch"]
    assert [failure(event) for event in do.events] == ["exit 1", "failed"]
