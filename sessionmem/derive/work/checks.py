"""Whether a check really passed: its own exit code where the line shows it, and the line that sums up its run."""

import posixpath
import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from sessionmem.derive.work import Check, CheckKind, Outcome, paths, runners
from sessionmem.derive.work.runners import Runner
from sessionmem.derive.work.shell import ShellStep, line_result
from sessionmem.derive.work.wrappers import Words
from sessionmem.text.words import words as text_words

_SOME = r"[1-9]\d*"
_INTERRUPTED = frozenset({-1, 130, 137, 143})
_ECHOED_STATUS = re.compile(r"""\becho +["']?([\w :=-]*)\$(?:\?|\{PIPESTATUS\[0\]\})""")
_SILENT = frozenset({"go build", "go vet", "staticcheck", "tsc", "eslint", "flake8", "shellcheck", "py_compile"})
_FAULT = re.compile(r"(?i)err|fail|fatal|panic|cannot|not found|no such|timed? ?out|killed|denied|[✖✗✘]")
_MOST_TOPICS = 60


def _lines(*patterns: str) -> re.Pattern[str]:
    """Matches a line that begins with one of the patterns, after any indent and a task runner's `[label]`."""
    return re.compile(rf"^[ \t]*+(?:\[[\w:-]+\] +)?(?:{'|'.join(patterns)}).*", re.MULTILINE)


_TESTS_FAILED = _lines(
    rf"[= ]*(?:\d+ \w+, )*{_SOME} (?:failed|errors?)\b(?:,| in \d| \(|$)",  # pytest, Playwright
    r"FAILED \((?:failures|errors|unexpected)|FAILED \S+::|ERROR \S+\.py",  # unittest, pytest
    r"FAIL(?:\s|$|:)|--- FAIL: ",  # Go, Jest, Vitest
    r"test result: FAILED|error: (?:test failed|test run failed|could not compile)",  # Cargo
    rf"(?:Tests?|Test (?:Suites|Files)):? +(?:.*[ ,|])?{_SOME} failed",  # Jest, Vitest, Pest
    rf"(?:#|ℹ) (?:fail|cancelled) +{_SOME}|not ok \d+(?!.*# (?:TODO|SKIP))",  # TAP, Node
    rf"{_SOME} fail(?:ing)?$",  # Mocha, Bun
    rf"\d+ (?:examples?|tests?|specs?|runs?|doctests?),(?:.*,)? {_SOME} (?:failures?|errors?)",  # RSpec, ExUnit, Bats
    rf"Tests run:.*(?:Failures|Errors): {_SOME}|BUILD FAIL|FAILURES!|ERRORS!|Failed! +-",  # JVM, PHPUnit, .NET
    rf"[^!\n]{{1,20}}! +[-–] [^:\n]+: +{_SOME}, [^:\n]+: +\d+, ",  # .NET in any language
    rf"\d+% tests passed, {_SOME} tests? failed|\[  FAILED  \]|Result: FAIL|\*\* TEST FAILED|.*Some tests failed",
    rf"Executed \d+ tests?, with {_SOME} failure|FAILED \| \d+ passed|Summary \[.* {_SOME} failed",
)
_TESTS_PASSED = _lines(
    rf"[= ]*{_SOME} passed\b(?:,| in \d| \(|$)",
    rf"Ran {_SOME} tests? in \S+\s+OK\b|OK\s*\Z",
    r"ok[ \t]+\S+[ \t]+(?:\(cached\)|[\d.]+s)(?!.*no tests to run)",
    rf"test result: ok\. {_SOME} passed|Summary \[.* {_SOME} passed",
    rf"Tests:? +(?:.*[ ,|])?{_SOME} passed",
    rf"(?:#|ℹ) pass +{_SOME}|{_SOME} pass(?:ing\b|$)",
    rf"{_SOME} (?:examples?|tests?|specs?|runs?|doctests?),(?:.*,)? 0 failures",
    rf"Tests run: {_SOME}, Failures: 0, Errors: 0|OK \({_SOME} tests?|Passed! +-",
    rf"[^!\n]{{1,20}}! +[-–] [^:\n]+: +0, [^:\n]+: +{_SOME}, ",
    rf"100% tests passed|\[  PASSED  \] {_SOME}|Result: PASS|\*\* TEST SUCCEEDED|ok \| {_SOME} passed",
    rf"Executed {_SOME} tests?, with 0 failures|(?:\S+ ){{0,3}}(?i:all (?:\d+ )?(?:tests|checks) passed)",
    r"(?:\S+ ){0,3}(?:checks?|tests?) (?:passed|ok)[.!]?$",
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
)
_OTHER_PASSED = _lines(
    r"All checks passed!|Success: no issues found|0 issues\.|0 errors, \d+ warnings?|Found 0 errors",
    r"BUILD SUCCESS|Build succeeded|\*\* BUILD SUCCEEDED|Finished .*target\(s\) in",
    r"(?:✓ )?(?:Compiled successfully|built in)",
    r"All matched files use Prettier|\d+ files? already formatted|\d+ files? inspected, no offenses",
    r"✔ No ESLint warnings|Success! The configuration is valid",
    r"0 (?:Err\w+\(s\)|Fehler)$|Tasks: +(?P<tasks>\d+) successful, (?P=tasks) total|created \S+ in [\d.]+m?s",
)
_ABORTED = _lines(
    r"g?make(?:\[\d+\])?: \*\*\*|npm (?:ERR!|error) |ELIFECYCLE|error Command failed|ERROR task failed",
    r"error: Recipe .* failed|task: Failed to run|\S+(?: line \d+:| \d+:)? \S+: (?:command )?not found$",
    r"\S+ command not found: |\S+: No module named",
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
    r"^[ \t]*(?:--- SKIP: (\S+)|(\w+) \(.*\) \.\.\. skipped|(\S+::\S+) SKIPPED|SKIPPED \[\d+\] ([^\s:]+)"
    r"|test (\S+) \.\.\. ignored|ok \d+ (?:- )?(.+?) # (?i:skip)|○ skipped (.+))",
    re.MULTILINE,
)
_SKIP_COUNT = re.compile(r"(\d+) (?:skipped|ignored|pending)\b|(?:skipped=|(?:#|ℹ) skipped |Skipped: +)(\d+)")
_TAP_PLAN = re.compile(r"\A1\.\.([1-9]\d*)$", re.MULTILINE)
_MOST_NAMES = 10


class Summary(Struct, frozen=True):
    says: Literal["passed", "failed", "skipped"]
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
    if line := _last(_TESTS_PASSED, output):
        return Summary("passed", line)
    return Summary("skipped", line) if (line := _last(_NO_TESTS, output)) else None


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


def from_command(step: ShellStep, line: Sequence[ShellStep]) -> Check | None:
    """The check that this command of the line is, if it is one and got to run."""
    runner = runners.recognise(step.command.words)
    if runner is None or step.refused:
        return None
    kind: CheckKind = runner.kind
    said = summary(kind, step.output)
    if runner.general and said is None:
        kind = "lint"
        said = summary(kind, step.output)
    if not step.ran and said is None:
        return None
    if said and said.says == "passed" and step.ok is None and _has_other_check(step, runner, line):
        said = None
    outcome, rule = _outcome(step, runner, said)
    shown = said.line if said else aborted(step.output) if outcome == "failed" else None
    topics = [*runner.topics, *text_words(re.sub(r"\b\d+", "", step.output[-600:]))] if runner.topics else []
    skips, skipped = skipped_tests(step.output) if kind == "test" else (0, ())
    return Check(
        **step.at,
        command=step.command.text[:300],
        runner=runner.name,
        kind=kind,
        outcome=outcome,
        rule=rule,
        summary=shown or "",
        folder=step.path(runner.folder),
        targets=tuple(step.path(posixpath.join(runner.folder, t)) for t in runner.targets if paths.is_literal(t)),
        filters=runner.filters,
        failures=failed_tests(step.output) if outcome == "failed" else (),
        skips=skips + len(runner.excluded),
        skipped=(*skipped, *runner.excluded),
        topics=tuple(dict.fromkeys(topics))[:_MOST_TOPICS],
    )


def _has_other_check(step: ShellStep, runner: Runner, line: Sequence[ShellStep]) -> bool:
    """Whether another check on the line could have printed the summary."""
    others = (runners.recognise(other.command.words) for other in line if other is not step)
    return any(
        other and other.kind == runner.kind and (other.name == runner.name or other.kind == "test") for other in others
    )


def _own_result(step: ShellStep) -> bool | None:
    """The command's exit status: that of the line, or one that the line's only check printed with `echo $?`."""
    if step.ok is not None or "$" not in step.event.call:
        return step.ok
    after = step.event.call.rpartition(step.command.words[-1])[2]
    echo = _ECHOED_STATUS.search(after)
    if not echo or not re.fullmatch(r"[^;&|\n]*(?:&1)?\s*[;\n]\s*", after[: echo.start()]):
        return None
    statuses = re.findall(rf"(?m)^{re.escape(echo[1])}(\d+)\W*$", step.output)
    return statuses[0] == "0" if len(statuses) == 1 else None


def _outcome(step: ShellStep, runner: Runner, said: Summary | None) -> tuple[Outcome, str]:
    ok, says = _own_result(step), said.says if said else None
    if step.command.background or step.event.pending:
        return ("failed", "its output shows a failure") if says == "failed" else ("running", "no result was seen")
    if ok is False:
        if step.event.exit_code in _INTERRUPTED and says != "failed":
            return "unknown", "it was interrupted"
        return ("skipped", "it ran no test") if says == "skipped" else ("failed", "it exited with an error")
    if says == "failed" and not (ok and (runner.kind != "test" or _ends_well(step.output))):
        return "failed", "its summary shows a failure"
    if runner.runs_nothing or says == "skipped":
        return "skipped", "it only compiled or listed the tests" if runner.runs_nothing else "it ran no test"
    if ok:
        return "passed", "it exited with 0"
    if aborted(step.output) and (says != "passed" or not step.command.implied):
        return "failed", "its output shows a failure"
    if says == "passed" and _is_conclusive(step, runner):
        return "passed", "its summary shows a pass"
    if _is_silent(step, runner):
        return "passed", "it prints only faults, and printed nothing"
    if _ends_quietly(step, runner):
        return "passed", "the end of its output, errors included, shows no fault"
    if not step.command.implied:
        return "masked", "the exit code is another command's, and no summary settles it"
    return "unknown", "neither an exit code nor a summary shows its result"


def _ends_well(output: str) -> bool:
    """Whether a suite that exited with 0 closes with a pass, so that an earlier `FAIL` was mere output."""
    last = summary("test", "\n".join(output.rstrip().split("\n")[-3:]))
    return last is not None and last.says == "passed"


def _is_conclusive(step: ShellStep, runner: Runner) -> bool:
    """Whether a passing summary settles it without an exit code.

    Cargo prints one for each binary and Go one for each package, so the first few prove nothing, nor do those that a
    filter let through. Both end a failed run with a line that says so, which `tail` keeps.
    """
    if line_result(step.event) is False and aborted(step.output):
        return False
    if not re.search(r"(?m)^(?:ok[ \t]+\S+[ \t]+[(\d]|test result: )", step.output):
        return True
    single = runner.name == "go test" and len(runner.targets) == 1 and "..." not in step.command.text
    return single or all(_keeps_failures(words, step.output) for words in step.command.piped_to)


def _keeps_failures(stage: Words, output: str) -> bool:
    if stage[0] == "head":
        count = re.search(r"\d+", " ".join(stage))
        return output.count("\n") + 1 < (int(count[0]) if count else 10)
    return stage[0] == "tail" or "-v" in stage or bool(re.search(r"(?i)fail|test result", " ".join(stage)))


def _is_silent(step: ShellStep, runner: Runner) -> bool:
    """Whether a tool that prints only faults printed nothing, with no redirect or filter that could hide them."""
    shown = all(words[0] in ("head", "tail") for words in step.command.piped_to) and "/dev/null" not in step.event.call
    empty = step.output.strip() in ("", "(Bash completed with no output)")
    return runner.name in _SILENT and empty and shown and not step.command.writes and bool(line_result(step.event))


def _ends_quietly(step: ShellStep, runner: Runner) -> bool:
    """Whether a build or type check, cut short by `2>&1 | tail`, shows no fault. These tools end with their faults."""
    stages, call = step.command.piped_to, step.event.call
    seen = len(stages) == 1 and stages[0][0] == "tail" and "2>&1" in call and bool(line_result(step.event))
    return runner.kind in ("build", "types") and seen and not step.command.writes and not _FAULT.search(step.output)
