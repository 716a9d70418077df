"""Whether a check really passed: its own exit code where the line shows it, and its summary."""

import posixpath
import re
from collections.abc import Sequence

from sessionmem.derive.work import Check, CheckKind, Outcome, paths, runners, summaries
from sessionmem.derive.work.runners import Runner
from sessionmem.derive.work.shell_step import ShellStep, line_result
from sessionmem.derive.work.summaries import Summary
from sessionmem.derive.work.wrappers import Words
from sessionmem.text.words import words as text_words

_INTERRUPTED = frozenset({-1, 130, 137, 143})
_ECHOED_STATUS = re.compile(r"""\becho +["']?([\w :=-]*)\$(?:\?|\{PIPESTATUS\[0\]\})""")
_SILENT = frozenset({"go build", "go vet", "staticcheck", "tsc", "eslint", "flake8", "shellcheck", "py_compile"})
_MOST_TOPICS = 60


def from_command(step: ShellStep, line: Sequence[ShellStep]) -> Check | None:
    """The check that this command of the line is, if it is one and got to run."""
    runner = runners.recognise(step.command.words)
    if runner is None or step.refused:
        return None
    kind: CheckKind = runner.kind
    said = summaries.summary(kind, step.output)
    if runner.general and said is None:
        kind = "lint"
        said = summaries.summary(kind, step.output)
    if not step.ran and said is None:
        return None
    if said and said.says == "passed" and step.ok is None and _has_other_check(step, runner, line):
        said = None
    outcome, rule = _outcome(step, runner, said)
    shown = said.line if said else summaries.aborted(step.output) if outcome == "failed" else None
    topics = [*runner.topics, *text_words(re.sub(r"\b\d+", "", step.output[-600:]))] if runner.topics else []
    skips, skipped = summaries.skipped_tests(step.output) if kind == "test" else (0, ())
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
        failures=summaries.failed_tests(step.output) if outcome == "failed" else (),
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
    if summaries.aborted(step.output) and (says != "passed" or not step.command.implied):
        return "failed", "its output shows a failure"
    if says == "passed" and _is_conclusive(step, runner):
        return "passed", "its summary shows a pass"
    if _is_silent(step, runner):
        return "passed", "it prints only faults, and printed nothing"
    if not step.command.implied:
        return "masked", "the exit code is another command's, and no summary settles it"
    return "unknown", "neither an exit code nor a summary shows its result"


def _ends_well(output: str) -> bool:
    """Whether a suite that exited with 0 closes with a pass, so that an earlier `FAIL` was mere output."""
    last = summaries.summary("test", "\n".join(output.rstrip().split("\n")[-3:]))
    return last is not None and last.says == "passed"


def _is_conclusive(step: ShellStep, runner: Runner) -> bool:
    """Whether a passing summary settles it without an exit code.

    Cargo prints one for each binary and Go one for each package, so the first few prove nothing, nor do those that a
    filter let through. Both end a failed run with a line that says so, which `tail` keeps.
    """
    if line_result(step.event) is False and summaries.aborted(step.output):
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
