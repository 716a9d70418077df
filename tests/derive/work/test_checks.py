import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessionmem.derive.graph import describe
from sessionmem.derive.work.links import link
from sessionmem.derive.work.relevance import verdict
from tests.support.doing import Doing

PASSED = "4 passed in 0.12s"
FAILED = "FAILED tests/test_cart.py::test_total - assert 3 == 4\n1 failed, 3 passed in 0.12s"


@pytest.mark.parametrize(
    ("line", "runner", "kind"),
    [
        ("env CI=1 timeout -k 5 60 uv run --with rich python3.12 -m pytest -q", "pytest", "test"),
        ("sudo -u app .venv/bin/pytest", "pytest", "test"),
        ("bash -lc 'cd api && poetry run pytest'", "pytest", "test"),
        ("bash <<'EOF'\npytest\nEOF", "pytest", "test"),
        ("docker compose exec -T web python manage.py test", "manage.py test", "test"),
        ("npx -y vitest run", "vitest", "test"),
        ("pnpm vitest run", "vitest", "test"),
        ("npm t", "npm test", "test"),
        ("yarn workspace api test", "yarn test", "test"),
        ("pnpm --filter web run test:unit", "pnpm test:unit", "test"),
        ("bundle exec rspec", "rspec", "test"),
        ("bin/rails test", "rails test", "test"),
        ("./gradlew :app:testDebugUnitTest", "gradlew :app:testDebugUnitTest", "test"),
        ("./mvnw -q verify", "mvnw test", "test"),
        ("cargo +nightly nextest run", "cargo nextest", "test"),
        ("make -j 4 check", "make check", "test"),
        ("make", "make", "build"),
        ("./scripts/run_tests.sh", "scripts/run_tests.sh", "test"),
        ("mise exec -- shellcheck deploy.sh", "shellcheck", "lint"),
        ("cargo fmt --check", "cargo --check", "lint"),
        ("npm run check", "npm check", "lint"),
        ("npm run typecheck", "npm typecheck", "types"),
        ("g++ -O2 main.cc", "g++", "build"),
        ("$env:CI = '1'; & .\\.venv\\Scripts\\python.exe -m pytest", "pytest", "test"),
        ('pwsh -Command "dotnet test"', "dotnet test", "test"),
    ],
)
def test_runners_are_found_behind_their_wrappers(do, line, runner, kind):
    do.run(line)
    assert [(check.runner, check.kind, check.outcome) for check in do.work.checks] == [(runner, kind, "passed")]


@pytest.mark.parametrize(
    "line",
    [
        "echo pytest",
        "git commit -m 'run pytest && make test'",
        "cat > run.sh <<'EOF'\npytest\nEOF",
        "pip install pytest",
        "npm ci",
        "npm install jest",
        "pytest --version",
        "which pytest",
        "command -v pytest",
        "cargo fmt",
        "npm run test:watch",
        "rg 'go test' Makefile",
        "scripts/make_test_data.sh",
        "make -n test",
        "node -p \"require('./package.json').version\"",
    ],
)
def test_what_only_looks_like_a_check(do, line):
    do.run(line)
    assert do.work.checks == ()


@pytest.mark.parametrize(
    ("line", "output", "code", "outcome"),
    [
        ("pytest | tail -1", FAILED, 0, "failed"),
        ("pytest | tail -1", PASSED, 0, "passed"),
        ("dotnet test | tail -1", "Aprovado!  – Com falha: 0, Aprovado: 7, Ignorado: 0, Total: 7", 0, "passed"),
        ("dotnet test | tail -1", "Com falha! – Com falha: 2, Aprovado: 5, Ignorado: 0, Total: 7", 0, "failed"),
        ("turbo run build | tail -3", " Tasks:    4 successful, 4 total", 0, "passed"),
        ("turbo run build | tail -3", " Tasks:    3 successful, 4 total", 0, "masked"),
        ("pnpm typecheck 2>&1 | tail", "> tsc --noEmit", 0, "passed"),
        ("pnpm typecheck | tail", "> tsc --noEmit", 0, "masked"),
        ("pnpm typecheck 2>&1 | tail", "Cannot find module 'zod'", 0, "masked"),
        ("pnpm test 2>&1 | tail", "> vitest run", 0, "masked"),
        ("pytest | head -2", "collected 4 items", 0, "masked"),
        ("pytest || true", "", 0, "masked"),
        ("pytest; echo done", "done", 0, "masked"),
        ("pytest > /dev/null; echo OK", "OK", 0, "masked"),
        ("python -m unittest; echo done", "done\nRan 2 tests in 0.001s\n\nOK", 0, "passed"),
        ("pytest > log.txt 2>&1; echo exit=$?", "exit=0", 0, "passed"),
        ("pytest > log.txt 2>&1; echo exit=$?", "exit=2", 0, "failed"),
        ("pytest | tail -1; echo exit=$?", "exit=0", 0, "masked"),
        ("set -o pipefail; pytest | tail -1", "", 0, "passed"),
        ("set -e\npytest\necho done", "done", 0, "passed"),
        ("pytest || exit 1; echo done", "done", 0, "passed"),
        ("! pytest", "", 0, "masked"),
        ("pytest &", "", 0, "running"),
        ("cd api && pytest", "", 1, "failed"),
        ("pytest && git push", f"{PASSED}\nfatal: no upstream", 128, "passed"),
        ("pytest | grep FAILED", "", 1, "masked"),
        ("pytest", "", 130, "unknown"),
        ("pytest", "", None, "unknown"),
        ("pytest", PASSED, None, "passed"),
        ("pytest", f"fatal: not a git repository\n{PASSED}", 0, "passed"),
        ("pytest", "3 skipped in 0.01s", 0, "skipped"),
        ("pytest -k nope", "4 deselected in 0.01s", 5, "skipped"),
        ("pytest --collect-only", "4 tests collected", 0, "skipped"),
        ("pytest 2>&1 | tail", "bash: pytest: command not found", 0, "failed"),
        ("python -m unittest", "Ran 0 tests in 0.000s\n\nOK", 0, "skipped"),
        ("python -m unittest", "Ran 2 tests in 0.001s\n\nOK (skipped=2)", 0, "skipped"),
        ("python -m unittest 2>&1 | tail -1", "OK", 0, "passed"),
        ("python -m unittest 2>&1 | tail -1", "OK (skipped=2)", 0, "masked"),
        ("go test ./... -run '^$'", "ok  \tshop/cart\t0.2s [no tests to run]", 0, "skipped"),
        ("go test ./...", "?   \tshop/cmd\t[no test files]\nok  \tshop/cart\t0.2s", 0, "passed"),
        ("go test ./... | head -1", "ok  \tshop/api\t0.2s", 0, "masked"),
        ("go test ./... | grep ok", "ok  \tshop/api\t0.2s", 0, "masked"),
        ("go test -v ./cart", "--- SKIP: TestLive (0.00s)\nPASS\nok  \tshop/cart\t0.2s", 0, "skipped"),
        ("go vet ./... 2>&1 | head", "", 0, "passed"),
        ("go vet ./... 2>/dev/null | head", "", 0, "masked"),
        ("cargo test --no-run", "Finished `test` profile", 0, "skipped"),
        ("cargo test x", "test result: ok. 0 passed; 0 failed; 0 ignored; 9 filtered out", 0, "skipped"),
        ("cargo test 2>&1 | tail", "test result: ok. 2 passed; 0 failed\ntest result: ok. 0 passed;", 0, "passed"),
        ("npm test | tail", "Tests:       1 failed, 5 passed, 6 total", 0, "failed"),
        ("npm test | tail", "\x1b[32m Tests  6 passed (6)\x1b[0m", 0, "passed"),
        ("npm test | tail", "  5 passing (9ms)\n  1 failing", 0, "failed"),
        ("npm test | tail", "Tests: 6 passed, 6 total\nnpm ERR! Test failed", 0, "failed"),
        ("npm test", "No tests found, exiting with code 0", 0, "skipped"),
        ("npm test", '> app@1.0.0 test\n> echo "no tests yet"\n\nno tests yet', 0, "skipped"),
        ("node --test", "# tests 2\n# pass 0\n# fail 0\n# skipped 2", 0, "skipped"),
        ("make test", "make: Nothing to be done for 'test'.", 0, "skipped"),
        ("make test", "make: 'test' is up to date.", 0, "skipped"),
        ("scripts/check_db.sh", "SKIP: no database is configured", 0, "skipped"),
        ("rspec | tail", "12 examples, 1 failure", 0, "failed"),
        ("rspec", "2 examples, 0 failures, 2 pending", 0, "skipped"),
        ("ruby test/cart_test.rb", "2 runs, 0 assertions, 0 failures, 0 errors, 2 skips", 0, "skipped"),
        ("mvn test | tail", "[INFO] Tests run: 8, Failures: 0, Errors: 0, Skipped: 0", 0, "passed"),
        ("mvn package -DskipTests", "[INFO] BUILD SUCCESS", 0, "skipped"),
        ("./gradlew test -x test", "BUILD SUCCESSFUL in 2s", 0, "skipped"),
        ("dotnet test | tail", "Failed!  - Failed: 1, Passed: 4", 0, "failed"),
        ("mypy . | tail -1", "Found 2 errors in 1 file", 0, "failed"),
        ("ruff check . | tail -1", "All checks passed!", 0, "passed"),
        ("pytest -qq | tail -2", "...... [ 50%]\n..s... [100%]", 0, "passed"),
        ("pytest -qq | tail -2", "..F... [ 50%]\n...... [100%]", 0, "failed"),
        ("pytest -qq | head -1", "...... [ 50%]", 0, "masked"),
        ("Invoke-Pester | tail -1", "Tests Passed: 12, Failed: 0, Skipped: 0", 0, "passed"),
        ("npm test | tail", "Results:\n  Passed: 12\n  Failed: 3", 0, "failed"),
        ("scripts/verify.sh | tail -3", "│ ✅ All layout checks passed! │\n╰───╯", 0, "passed"),
        ("npm test 2>&1 | tail -2", "> markdownlint-cli2 docs\nSummary: 0 error(s)", 0, "passed"),
        ("corepack pnpm -s lint 2>&1 | tail -3", "$ eslint .", 0, "passed"),
        ("pnpm lint 2>&1 | tail -3", "  4:1  no-unused-vars", 0, "masked"),
        ("pnpm build 2>&1 | tail -1", "\u2009ELIFECYCLE\u2009 Command failed with exit code 1.", 0, "failed"),
        ("turbo test | tail", "web:test:  Tests  6 passed (6)", 0, "passed"),
        ("pre-commit run -a | tail -2", "yaml.....Passed\nruff.....Failed", 0, "failed"),
        ("mypy . && echo TYPED; git status", "TYPED\nnothing to commit", 0, "passed"),
        ("mypy . | tail -1 && echo TYPED; git status", "x\nTYPED\nnothing to commit", 0, "masked"),
        ('out=$(pytest 2>&1); echo "$out" | tail -1', FAILED, 0, "failed"),
    ],
)
def test_outcome(do, line, output, code, outcome):
    do.run(line, output, code)
    assert [check.outcome for check in do.work.checks] == [outcome]


def test_a_check_behind_a_failed_one_did_not_run(do):
    do.run("ruff check . && pytest", "Found 1 error.", 1)
    assert [(check.runner, check.outcome) for check in do.work.checks] == [("ruff check", "failed")]


def test_what_follows_a_check_shows_that_it_ran_or_passed(do):
    do.run("tsc && npm test", "Tests: 1 failed, 5 passed\nFailed:    web#test", 1)
    do.run("go build ./... 2>&1 | head && echo built && go vet ./... 2>&1 | head && echo vetted", "built\nvetted")
    assert [check.outcome for check in do.work.checks] == ["passed", "failed", "passed", "passed"]


def test_one_summary_does_not_pass_two_masked_checks(do):
    do.run("pytest tests/a; pytest tests/b; true", PASSED)
    assert [check.outcome for check in do.work.checks] == ["masked", "masked"]


def test_a_heading_between_two_checks_gives_each_its_own_output(do):
    do.run("pytest tests/a | tail; echo '== b =='; pytest tests/b | tail", f"{PASSED}\n== b ==\n{FAILED}")
    assert [check.outcome for check in do.work.checks] == ["passed", "failed"]


@pytest.mark.parametrize(
    ("line", "output", "found"),
    [
        ("./dev exam", PASSED, [("./dev exam", "passed")]),
        ("./dev exam | tail -3", FAILED, [("./dev exam", "failed")]),
        ("inside-vm --quick pytest tests/test_cart.py", PASSED, [("pytest", "passed")]),
        ("ssh builder 'cd app && cargo test'", "test result: ok. 4 passed; 0 failed", [("cargo test", "passed")]),
        ("./dev status", "OK", []),
        ("./dev status; cat old/run.log", PASSED, []),
        ("gh run view 7 --log", PASSED, []),
        ("git show HEAD", PASSED, []),
    ],
)
def test_an_unknown_launcher_is_known_by_its_output(do, line, output, found):
    do.run(line, output)
    assert [(check.runner, check.outcome) for check in do.work.checks] == found


COMMITTED = "[main 1a2b3c4] Sum the cart\n 1 file changed, 1 insertion(+)"


@pytest.mark.parametrize(
    ("path", "output", "code", "outcomes", "verified"),
    [
        ("cart.py", f"{PASSED}\n{COMMITTED}", 0, ["passed"], True),
        ("cart.py", f"pytest......Passed\n{COMMITTED}", 0, ["passed"], True),
        ("cart.py", f"ruff......Passed\n{COMMITTED}", 0, ["passed"], False),
        ("cart.py", FAILED, 1, ["failed"], False),
        ("cart.py", COMMITTED, 0, [], False),
        ("cart.py", "[main 1a2b3c4] Sum the cart\n4 passed, as before", 0, [], False),
        ("README.md", f"{PASSED}\n{COMMITTED}", 0, ["passed"], False),
        ("README.md", f"markdownlint......Passed\n{COMMITTED}", 0, ["passed"], False),
        ("README.md", f"> app@1.0.0 test\n> markdownlint docs\n{COMMITTED}", 0, ["passed"], True),
    ],
)
def test_a_commit_hook(do, path, output, code, outcomes, verified):
    do.edit(path)
    do.run("git commit -am 'Sum the cart'", output, code)
    assert ([check.outcome for check in do.work.checks], do.verdict.verified) == (outcomes, verified)


@pytest.mark.parametrize(("output", "verb"), [(f"{PASSED}\n{COMMITTED}", "commit"), (f"{COMMITTED}\n{PASSED}", "push")])
def test_each_hook_on_a_line_has_its_own_output(do, output, verb):
    do.run("git commit -am 'Sum the cart' && git push", f"{output}\n   1a2b3c4..5d6e7f8  main -> main")
    assert [check.runner for check in do.work.checks] == [f"git {verb}"]


@pytest.mark.parametrize(
    ("start", "fields", "look"),
    [
        ("pytest > /tmp/run.log 2>&1 &", {}, "tail -3 /tmp/run.log"),
        ("pytest > /tmp/run.log 2>&1; true", {}, "grep -E 'passed|failed' /tmp/run.log"),
        ("pytest", {"output": "Output is being written to: /tmp/tasks/b7.output.", "pending": True}, "cat b7.output"),
    ],
)
@pytest.mark.parametrize(("shown", "outcome"), [(PASSED, "passed"), (FAILED, "failed")])
def test_a_result_that_is_read_from_a_log(do, start, fields, look, shown, outcome):
    do.run(start, **fields)
    do.run("cat /tmp/other.log", PASSED)
    assert do.work.checks[0].outcome in ("running", "masked")
    seen = do.run(look, shown)
    (check,) = do.work.checks
    assert (check.outcome, check.late.ref) == (outcome, seen)
    assert link(do.work) == link(link(do.work))


def test_a_log_tells_of_the_last_run_that_wrote_it(do):
    do.run("pytest > run.log; true")
    do.run("pytest > run.log; true")
    do.run("tail run.log", PASSED)
    assert [check.outcome for check in do.work.checks] == ["masked", "passed"]


def test_a_run_without_its_result_is_still_running(do):
    do.run("go test ./...", "ok  \tshop/api\t0.2s", None, pending=True)
    assert do.work.checks[0].outcome == "running"


@pytest.mark.parametrize(
    ("path", "line", "verified"),
    [
        ("shop/cart.py", "pytest", True),
        ("shop/cart.py", "pytest tests/", True),
        ("shop/cart.py", "pytest tests/unit -x", True),
        ("shop/cart.py", "pytest tests/test_cart.py::test_total", True),
        ("shop/cart.py", "python -m unittest tests.test_cart.CartTest", True),
        ("shop/cart.py", "python -m unittest discover -s tests -p 'test_*.py'", True),
        ("shop/cart.py", "python -m unittest discover -s tests -p 'test_mail.py'", False),
        ("shop/cart.py", "pytest tests/test_mail.py", False),
        ("shop/cart.py", "pytest -k mail", False),
        ("shop/cart.py", "pytest -k cart", True),
        ("shop/cart.py", "pytest -k 'not cart'", False),
        ("shop/cart.py", "pytest --ignore tests/test_cart.py", False),
        ("shop/cart.py", "cd tools && pytest", False),
        ("shop/cart.py", "cd tests && pytest", True),
        ("shop/cart.py", "cd ../other && pytest", False),
        ("shop/cart.py", "npm test", False),
        ("shop/cart.py", "ruff check .", False),
        ("shop/cart.py", "python -m py_compile shop/cart.py", False),
        ("shop/cart.py", "scripts/check_links.sh", False),
        ("shop/cart.py", "python shop/cart.py", True),
        ("README.md", "pytest", False),
        ("docs/guide.md", "scripts/check_links.sh", True),
        ("db/migrations/004.sql", "scripts/check_schema.sh", True),
        ("deploy/app.yaml", "yamllint deploy", True),
        (".github/workflows/ci.yml", "pytest", False),
        ("Dockerfile", "pytest", False),
        ("internal/cart/sum.go", "go test ./internal/cart", True),
        ("internal/cart/sum.go", "go test ./internal/mail/...", False),
        ("internal/cart/sum.go", "go build ./...", True),
        ("internal/cart/sum.go", "go build ./internal/mail/...", False),
        ("web/src/cart.ts", "pnpm --filter web exec tsc --noEmit", True),
        ("web/src/cart.ts", "fnm exec --using=24 -- corepack pnpm node --run test", True),
        ("crates/cart/src/lib.rs", "cargo test -p cart", True),
        ("crates/cart/src/lib.rs", "cargo test -p mail", False),
        ("web/src/cart.ts", "npm --prefix web test", True),
        ("web/src/cart.ts", "npm --prefix admin test", False),
        ("web/src/cart.ts", "npm run test:e2e", True),
        ("Core/Cart.cs", "dotnet build Shop/Shop.csproj", True),
    ],
)
def test_a_check_must_bear_on_the_change(do, path, line, verified):
    do.edit(path, "total = sum(prices)")
    do.run(line)
    assert do.verdict.verified is verified


@pytest.mark.parametrize(("output", "code"), [("FAIL\tshop/cart", 1), ("ok  \tshop/cart\t0.1s [no tests to run]", 0)])
def test_a_build_does_not_stand_in_for_tests_that_proved_nothing(do, output, code):
    do.edit("cart/sum.go", "total := sum(prices)")
    do.run("go build ./...")
    assert do.verdict.rule == "a build or type check of the change passed, and no test is seen"
    do.run("go test ./cart", output, code)
    assert not do.verdict.verified


def test_a_later_edit_makes_a_pass_stale_but_later_documentation_does_not(do):
    do.edit("cart.py")
    do.run("pytest", PASSED)
    do.edit("README.md")
    assert do.verdict.verified
    do.edit("cart.py", "newer line", "other line")
    assert (do.verdict.verified, do.verdict.rule) == (False, "the check passed before the last edit")


def test_a_late_result_counts_from_when_the_check_started(do):
    do.run("pytest", PASSED, ended="2026-03-01T11:00:00.000Z")
    do.edit("cart.py")
    assert not verdict(do.work.edits, do.work.checks).verified


def test_order_within_one_line_counts(do):
    do.run("pytest && sed -i s/a/b/ cart.py", PASSED)
    assert not do.verdict.verified
    do.run("sed -i s/c/d/ cart.py && pytest", PASSED)
    assert do.verdict.verified


def test_a_pass_after_the_change_was_taken_back_says_nothing_of_it(do):
    do.edit("cart.py")
    do.run("git stash && pytest && git stash pop", PASSED)
    assert not do.verdict.verified
    do.run("pytest", PASSED)
    assert do.verdict.verified


def test_a_wider_failure_on_the_same_code_outweighs_a_pass(do):
    do.edit("cart.py")
    do.run("pytest tests/test_cart.py", PASSED)
    do.run("pytest", FAILED, 1)
    assert (do.verdict.verified, do.verdict.rule) == (False, "the check failed")


@pytest.mark.parametrize("line", ["pytest tests/test_orders.py", "mypy .", "python scripts/import.py data.csv"])
def test_what_failed_before_the_change_and_passes_after_it_bears_on_it(do, line):
    do.run(line, "ValueError: bad total", 1)
    do.edit("cart.py")
    do.run(line)
    assert do.verdict.verified


def test_a_failure_that_is_older_than_the_change_is_called_so(do):
    do.run("pytest", FAILED, 1)
    do.edit("cart.py")
    do.run("pytest", FAILED, 1)
    assert do.verdict.rule == "the check failed, as it did before the change"


def test_skipped_tests_are_said_once(do):
    do.run("go test -v ./cart", "--- PASS: TestSum (0.00s)\n--- SKIP: TestLive (0.00s)\nok  \tshop/cart\t0.2s")
    do.run("pytest", "4 passed, 2 skipped in 0.1s")
    assert [describe(check).partition(" → ")[2] for check in do.work.checks] == [
        "ok shop/cart 0.2s (1 skipped)",
        "4 passed, 2 skipped in 0.1s",
    ]


def test_a_test_file_bears_on_what_it_imports(do):
    do.run("cat tests/test_orders.py", "from shop.cart import total\n")
    do.edit("shop/cart.py")
    do.run("pytest tests/test_orders.py", PASSED)
    assert do.verdict.verified


@pytest.mark.parametrize(
    "output", ["4 passed, 1 skipped in 0.1s", "tests/test_db.py::test_live SKIPPED\n4 passed, 1 skipped in 0.1s"]
)
def test_the_new_test_must_not_be_the_skipped_one(do, output):
    do.edit("db.py")
    do.edit("tests/test_db.py", "@pytest.mark.skipif(not URL)\ndef test_live():", None)
    do.run("pytest", output)
    assert (do.verdict.verified, do.verdict.rule) == (False, "the tests of the change were skipped")


@pytest.mark.parametrize("flag", ["inherited", "undone", "echo"])
def test_what_is_not_the_sessions_own_work_is_no_outcome(do, flag):
    do.edit("cart.py", **{flag: True})
    do.run("pytest && git commit -qm done", PASSED, **{flag: True})
    assert (do.work.edits, do.work.checks, do.work.commits) == ((), (), ())


WORDS = [
    "git",
    "commit",
    "-m",
    "-qam",
    "revert",
    "checkout",
    "stash",
    "pop",
    "reset",
    "--hard",
    "HEAD~2",
    "add",
    "sed",
    "-i",
    "s/a/b/",
    "cat",
    "tee",
    "pytest",
    "npm",
    "run",
    "test",
    "bash",
    "-c",
    "python",
    "-m",
    "env",
    "set",
    "-o",
    "pipefail",
    "cd",
    "exit",
    "rm",
    "mv",
    "patch",
    "apply_patch",
    "gh",
    "pr",
    "create",
    "make",
    "docker",
    "a.py",
    "./t.sh",
    "&&",
    "||",
    "|",
    ";",
    "&",
    "(",
    ")",
    "{",
    "}",
    ">",
    ">>",
    "<",
    "<<EOF",
    "EOF",
    "'",
    '"',
    "$(",
    "`",
    "\\",
    "$?",
    "\n",
    "Get-Content",
    "@'",
    "'@",
    "if",
    "then",
    "fi",
    "!",
    "--",
    "-",
    "é",
]


@given(st.lists(st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join), max_size=4), st.sampled_from([0, 1, None]))
def test_no_command_line_breaks_the_analysis(lines, code):
    do = Doing()
    refs = {do.run(line, "error: x", code) for line in lines}
    work = do.work
    assert {action.ref for action in (*work.runs, *work.edits, *work.checks, *work.errors, *work.commits)} <= refs
