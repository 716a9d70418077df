"""What a check's output says: the line that sums up its run, and the tests that failed or were skipped."""

import re

from msgspec import Struct

from sessionmem.derive.work import CheckKind, Inner, Outcome

_SOME = r"[1-9]\d*"
_CLOSING_LINES = 12
PROSE_TOOLS = r"markdownlint|remark|vale|textlint|lychee|codespell|cspell|typos|mkdocs|sphinx"
"""The checkers that read documentation. A formatter is none."""


def _lines(*patterns: str) -> re.Pattern[str]:
    """Matches a line that begins with one of the patterns, after any indent, frame or task runner's label."""
    return re.compile(rf"^[ \t│]*+(?:(?:\[[\w:-]+\]|[@\w/.-]++:[\w-]++:) ++)?(?:{'|'.join(patterns)}).*", re.MULTILINE)


def _counts(passed: str, failed: str) -> str:
    """The two counts as any harness may print them: `Passed: 8, Failed: 0`, `pass=8 fail=0`, `8 passed, 0 failed`."""
    named = rf"pass(?:ed)?[:=] *{passed}[\s,;|]+fail(?:ed|ures)?[:=] *{failed}"
    return rf"\b(?i:{named}|{passed} passed[,;|] {failed} failed)\b"


_TESTS_FAILED = _lines(
    rf"[= ]*(?:\d+ \w+, )*{_SOME} (?:failed|errors?)\b(?:,| in \d| \(|$)",  # pytest, Playwright
    r"FAILED \((?:failures|errors|unexpected)|FAILED \S+::|ERROR \S+\.py",  # unittest, pytest
    r"FAIL(?:\s|$|:)|--- FAIL: ",  # Go, Jest, Vitest
    r"test result: FAILED|error: (?:test failed|test run failed|could not compile)",  # Cargo
    rf"(?:Tests?|Test (?:Suites|Files)):? ++(?:.*[ ,|])?{_SOME} failed",  # Jest, Vitest, Pest
    rf"(?:#|ℹ) (?:fail|cancelled) +{_SOME}|not ok \d+(?!.*# (?:TODO|SKIP))",  # TAP, Node
    rf"{_SOME} fail(?:ing)?$",  # Mocha, Bun
    rf"\d+ (?:examples?|tests?|specs?|runs?|doctests?),(?:.*,)? {_SOME} (?:failures?|errors?)",  # RSpec, ExUnit, Bats
    rf"Tests run:.*(?:Failures|Errors): {_SOME}|BUILD FAIL|FAILURES!|ERRORS!|Failed! +-",  # JVM, PHPUnit, .NET
    rf"[^!\n]{{1,20}}! +[-–] [^:\n]+: +{_SOME}, [^:\n]+: +\d+, ",  # .NET in any language
    rf"\d+% tests passed, {_SOME} tests? failed|\[  FAILED  \]|Result: FAIL|\*\* TEST FAILED|.*Some tests failed",
    rf"Executed \d+ tests?, with {_SOME} failure|FAILED \| \d+ passed|Summary \[.* {_SOME} failed",
    rf"\(fail\) |(?:\S+\.py )?[.sx]*+[FE][.sxFE]*+ +\[ *\d+%\]|.{{0,40}}{_counts('[0-9]+', _SOME)}",  # Bun, pytest, any
)
_TESTS_COUNTED = _lines(
    rf"[= ]*{_SOME} passed\b(?:,| in \d| \(|$)",
    rf"Ran {_SOME} tests? in \S+\s+OK\b|.{{0,40}}{_counts(_SOME, '0')}",
    r"ok[ \t]+\S+[ \t]+(?:\(cached\)|[\d.]+s)(?!.*no tests to run)",
    rf"test result: ok\. {_SOME} passed|Summary \[.* {_SOME} passed",
    rf"Tests:? ++(?:.*[ ,|])?{_SOME} passed",
    rf"(?:#|ℹ) pass +{_SOME}|{_SOME} pass(?:ing\b|$)",
    rf"{_SOME} (?:examples?|tests?|specs?|runs?|doctests?),(?:.*,)? 0 failures",
    rf"Tests run: {_SOME}, Failures: 0, Errors: 0|OK \({_SOME} tests?|Passed! +-",
    rf"[^!\n]{{1,20}}! +[-–] [^:\n]+: +0, [^:\n]+: +{_SOME}, ",
    rf"100% tests passed|\[  PASSED  \] {_SOME}|Result: PASS|\*\* TEST SUCCEEDED|ok \| {_SOME} passed",
    rf"Executed {_SOME} tests?, with 0 failures",
)
_TESTS_PASSED = _lines(  # Anything may print these, so they count only for a known check.
    r"(?:\S+ ){0,3}(?i:all (?:[\w-]+ ){0,3}(?:tests|checks|gates|steps) (?:have )?passed)",
    r"(?:\S+ ){0,3}(?:checks?|tests?) (?:passed|ok)[.!]?$|OK\s*\Z|[sx]*\.[.sx]*+ +\[100%\]\s*\Z",
)
_NO_TESTS = _lines(
    r"[= ]*(?:no tests ran|(?:\d+ (?:skipped|deselected|xfailed|warnings?),? )+in \d)|collected 0 items",
    r"Ran 0 tests|NO TESTS RAN|No tests? (?:files )?(?:found|were found|executed|to run|is available)|No test matches",
    r"(?:ok|\?)[ \t].*\[no test(?:s to run| files)\]|testing: warning: no tests to run",
    r"test result: ok\. 0 passed|(?:#|ℹ) pass +0|0 passing|0 (?:examples|tests|specs|runs), |1\.\.0|Tests run: 0,",
    r"Tests:? +\d+ (?:skipped|todo)(?:, \d+ total| \(\d+\))|Tests are skipped",
    r"g?make: (?:Nothing to be done for|.* is up to date)|(?i:no tests?\b|skip(?:ped|ping)?\b(?! \d))",
)
_OTHER_FAILED = _lines(
    rf"Found {_SOME} errors?(?!.*\b0 remaining)|✖ \d+ problems? \({_SOME} error|{_SOME} issues?[:.]",
    r"\S+(?:\(\d+,\d+\)|:\d+(?::\d+)?):? (?:- )?(?:fatal )?error\b|error(?:\[E\d+\]| TS\d+|: could not compile)",
    r"\S+: fatal error: |(?:vet: )?\S+\.go:\d+:\d+: |BUILD FAIL|Build FAILED|\*\* BUILD FAILED|Failed to compile",
    rf"Would reformat|.*Code style issues found|{_SOME} errors?, \d+ warnings?|\d+ files? inspected, {_SOME} offense",
    rf"{_SOME} (?:Err\w+\(s\)|Fehler)$|.+\.{{3}}Failed$",  # .NET, pre-commit
    rf"Summary: {_SOME} error|Failed: +\S+#\w",  # markdownlint, Turborepo
)
_OTHER_PASSED = _lines(
    r"All checks passed!|Success: no issues found|0 issues\.|0 errors, \d+ warnings?|Found 0 errors",
    r"BUILD SUCCESS|Build succeeded|\*\* BUILD SUCCEEDED|Finished .*target\(s\) in",
    r"(?:✓ )?(?:Compiled successfully|built in)",
    r"All matched files use Prettier|\d+ files? already formatted|\d+ files? inspected, no offenses",
    r"✔ No ESLint warnings|Success! The configuration is valid",
    r"Summary: 0 error|.+\.{3}Passed$|Checked \d+ files? in .*+\s*\Z",
    r"0 (?:Err\w+\(s\)|Fehler)$|Tasks: +(?P<tasks>\d+) successful, (?P=tasks) total|created \S+ in [\d.]+m?s",
)
_ABORTED = _lines(
    r"g?make(?:\[\d+\])?: \*\*\*|npm (?:ERR!|error) |ELIFECYCLE|error Command failed|ERROR task failed",
    r"error: Recipe .* failed|task: Failed to run|\S+(?: line \d+:| \d+:)? \S+: (?:command )?not found$",
    r"\S+ command not found: |\S+: No module named|\W?ELIFECYCLE|\W?ERR_PNPM_|error: script .* exited with",
    r"husky - .* (?:failed|exited)|\S+: error: unrecognized arguments",
)
_FAILED_TEST = re.compile(
    r"^[ \t]*(?:--- FAIL: (\S+)|(?:FAIL|ERROR): (\w+) \(|FAILED (\S+::\S+)|test (\S+) \.\.\. FAILED"
    r"|not ok \d+ (?:- )?(.+)|● (.+ › .+)|rspec \S+ # (.+)|FAIL +\S+ > (.+)|\[  FAILED  \] (\w+\.\w+))",
    re.MULTILINE,
)
_ALL_SKIPPED = (
    re.compile(r"^Ran 0 tests in \S+\s+OK", re.MULTILINE),
    re.compile(r"^(\d+) runs, .* 0 failures, 0 errors, \1 skips", re.MULTILINE),
    re.compile(r"^Ran (\d+) tests? in \S+\s+OK \(skipped=\1\)", re.MULTILINE),
    re.compile(r"^(\d+) (?:examples?|tests?), 0 failures, \1 (?:pending|skipped|excluded)", re.MULTILINE),
    re.compile(r"Tests run: (\d+), Failures: 0, Errors: 0, Skipped: \1\s*$(?![\s\S]*Tests run)", re.MULTILINE),
)
_ONE_SKIPPED = re.compile(r"^[ \t]*(?:--- SKIP: |ok \d+ .*# (?i:skip)).*", re.MULTILINE)
_ONE_PASSED = re.compile(r"^[ \t]*(?:--- PASS: |ok \d+ (?!.*# (?i:skip)))", re.MULTILINE)
_GO_PACKAGE_FAILED = _lines(r"FAIL\t")  # Says more than the closing `FAIL`.
_SKIPPED_TEST = re.compile(
    r"^[ \t]*(?:--- SKIP: (\S+)|(\w+) \(.*\) \.\.\. skipped|((?>\S+::\S+)) SKIPPED|SKIPPED \[\d+\] ([^\s:]+)"
    r"|test (\S+) \.\.\. ignored|ok \d+ (?:- )?(.+?) # (?i:skip)|○ skipped (.+))",
    re.MULTILINE,
)
_SKIP_COUNT = re.compile(r"(?<!\d)(\d+) (?:skipped|ignored|pending)\b|(?:skipped=|(?:#|ℹ) skipped |Skipped: +)(\d+)")
_TAP_PLAN = re.compile(r"\A1\.\.([1-9]\d*)$", re.MULTILINE)
_MOST_NAMES = 10
_FOOTER = re.compile(r"\[[\w-]+: \w+\]|Shell cwd was reset to .*")  # Claude Code adds these.
_TASKS: dict[Inner, str] = {
    "test": "tests?|pytest|jest|vitest",
    "types": "type-?check|tsc|mypy|pyright",
    "build": "build|compile",
    "lint": "lint|eslint|ruff|clippy|biome",
    "docs": f"{PROSE_TOOLS}|lint:(?:md|docs)|docs:(?:build|check)",
}
INNER_KINDS = tuple(_TASKS)
"""The most telling first."""
# How npm, bun, mise, lefthook, lint-staged and pre-commit name a task that they run.
_INNER = {
    kind: re.compile(
        rf"(?m)^(?:[>$] (?:(?>\S+@\S+) )?|\[(?:COMPLETED\] )?|[✔✓]\W{{,80}})(?:{names})\b|^(?:{names})\b.*\.{{4}}Passed"
    )
    for kind, names in _TASKS.items()
}


class Summary(Struct, frozen=True):
    says: Outcome
    line: str


def _last(pattern: re.Pattern[str], output: str) -> str | None:
    lines = [match[0] for match in pattern.finditer(output)]
    return " ".join(lines[-1].strip("= ").split())[:200] if lines else None


def summary(kind: CheckKind, output: str) -> Summary | None:
    """What the output says of a run of this kind. One failure outweighs any number of passes."""
    if line := _last(_TESTS_FAILED if kind == "test" else _OTHER_FAILED, output):
        return Summary("failed", _last(_GO_PACKAGE_FAILED, output) or line)
    if kind != "test":
        return Summary("passed", line) if (line := _last(_OTHER_PASSED, output)) else None
    for pattern in _ALL_SKIPPED:
        if line := _last(pattern, output):
            return Summary("skipped", line)
    if (line := _last(_ONE_SKIPPED, output)) and not _ONE_PASSED.search(output):
        return Summary("skipped", line)
    if (plan := _TAP_PLAN.search(output)) and (line := _last(re.compile(rf"(?m)^ok {plan[1]} .*"), output)):
        return Summary("passed", line)
    if line := _last(_TESTS_COUNTED, output) or _last(_TESTS_PASSED, output):
        return Summary("passed", line)
    return Summary("skipped", line) if (line := _last(_NO_TESTS, output)) else None


def ran_tests(output: str) -> bool:
    """Whether the output closes as only a test run does, whatever command printed it."""
    closing = "\n".join(output.rstrip().rsplit("\n", _CLOSING_LINES)[-_CLOSING_LINES:])
    if not any(word in closing.lower() for word in ("pass", "fail", "ok", "test")):  # Many times quicker.
        return False
    return bool(_TESTS_COUNTED.search(closing) or any(map(str.isdigit, _last(_TESTS_FAILED, closing) or "")))


def ends_with_pass(output: str) -> str | None:
    """The last line, if it is a pass of any kind. A chain of checks stops at its first failure."""
    lines = [line for line in output.split("\n") if any(map(str.isalnum, line)) and not _FOOTER.fullmatch(line)]
    passes = (_TESTS_COUNTED, _TESTS_PASSED, _OTHER_PASSED)
    return next(filter(None, (_last(pattern, line) for line in lines[-1:] for pattern in passes)), None)


def inner_kinds(output: str) -> tuple[Inner, ...]:
    """The kinds of check that a git hook or a wider task shows that it ran."""
    return tuple(kind for kind, pattern in _INNER.items() if pattern.search(output))


def aborted(output: str) -> str | None:
    """The line in which a task runner or the shell gives up."""
    return _last(_ABORTED, output)


def _names(pattern: re.Pattern[str], output: str) -> tuple[str, ...]:
    names = (next(filter(None, match.groups())).strip()[:120] for match in pattern.finditer(output))
    return tuple(dict.fromkeys(names))[:_MOST_NAMES]


def failed_tests(output: str) -> tuple[str, ...]:
    return _names(_FAILED_TEST, output)


def skipped_tests(output: str) -> tuple[int, tuple[str, ...]]:
    """How many tests were skipped, and the names of those that the output shows."""
    names = _names(_SKIPPED_TEST, output)
    counts = [int(before or after) for before, after in _SKIP_COUNT.findall(output[-2000:])]
    return max([len(names), *counts]), names
