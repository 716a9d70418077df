"""Whether a check really passed: its own exit code where the line shows it, and the line that sums up its run."""

import posixpath
import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from sessionmem.derive.work import UNSETTLED, Check, CheckKind, Inner, Outcome, paths, runners, summaries
from sessionmem.derive.work.git import subcommand
from sessionmem.derive.work.runners import Runner
from sessionmem.derive.work.shell import READ_ONLY, ShellStep, line_result, lines_kept, parse
from sessionmem.derive.work.summaries import Summary, aborted, summary
from sessionmem.derive.work.wrappers import Words, wordset
from sessionmem.text.words import words as text_words

_INTERRUPTED = frozenset({-1, 130, 137, 143})
_ECHOED_STATUS = re.compile(r"""\becho ++["']?([\w :=-]{0,200})\$(?:\?|\{PIPESTATUS\[0\]\})""")
_SILENT = frozenset({"go build", "go vet", "staticcheck", "tsc", "eslint", "flake8", "shellcheck", "py_compile"})
_FAULT = re.compile(r"(?i)err|fail|fatal|panic|cannot|not found|no such|timed? ?out|killed|denied|[✖✗✘]")
_ECHOED_TASK = re.compile(r"(?m)^[>$] .*|\(Bash completed with no output\)")
_RELAYS = wordset("git gh glab curl wget jq yq diff kubectl journalctl sqlite3 unzip zcat sessionmem")
"""Programs that show what something else once printed."""
_IN_PARTS = re.compile(r"(?m)^(?:ok[ \t]+\S+[ \t]+[(\d]|test result: )")
_WENT_THROUGH = {
    "commit": re.compile(r"(?m)^\[[^\]\n]+ [0-9a-f]{7,}\] "),
    "push": re.compile(r"(?m)^ [ *+] [^!\n]* -> \S"),
}
_MOST_TOPICS = 60


def of_line(line: Sequence[ShellStep]) -> dict[int, Check]:
    """The checks of a command line, by the number of their commands."""
    acting = [step for step in line if step.command.program not in READ_ONLY and not step.refused]
    known = {step.number: runner for step in acting if (runner := runners.recognise(step.command.words))}
    if not any(runner.kind == "test" for runner in known.values()) and (step := _launcher(acting, line)):
        known[step.number] = _launched(step.command.words)
    found = {number: _from_runner(line[number], runner, known, line) for number, runner in known.items()}
    found |= {step.number: _from_hook(step) for step in acting if step.command.program == "git" and not known}
    return {number: check for number, check in found.items() if check}


def _launcher(acting: Sequence[ShellStep], line: Sequence[ShellStep]) -> ShellStep | None:
    """The command that no table knows, but whose output is that of a test run."""
    for step in reversed(acting):
        beside = [other.command for other in line if other.part == step.part]
        if not any(command.program in _RELAYS or command.shows_files for command in beside):
            return step if summaries.ran_tests(step.own_output) else None
    return None


def _launched(words: Words) -> Runner:
    """The runner that an unknown launcher names among its arguments, or else the launcher itself."""
    quoted = [command.words for word in words[1:] if " " in word for command in parse(word)]
    inner = (runners.recognise(rest) for rest in (*(words[start:] for start in range(1, len(words[:12]))), *quoted))
    return next((one for one in inner if one and one.kind == "test"), Runner(" ".join(words[:2])[:60], "test"))


def _from_runner(
    step: ShellStep, runner: Runner, known: Mapping[int, Runner], line: Sequence[ShellStep]
) -> Check | None:
    """The check, if it got to run. A summary is its own only if no other check can have printed it."""
    rivals = [
        line[number]
        for number, other in known.items()
        if number != step.number and other.kind == runner.kind and (other.name == runner.name or other.kind == "test")
    ]
    kind: CheckKind = runner.kind
    last_part = line[-1].own_output  # Some agents give standard error after all else.
    own = summary(kind, step.own_output)
    late = None if rivals or own else summary(kind, last_part)
    step = replace(step, output=last_part if late else step.own_output)
    said, inner = own or late, summaries.inner_kinds(step.output)
    if runner.general and said is None and "test" not in inner:
        kind = _main(inner)
        said = summary(kind, step.output)
    if not step.ran and said is None:
        return None
    if said and said.says == "passed" and step.ok is None and any(other.part == step.part for other in rivals):
        said = None
    elif said is None and len(known) == 1 and (last := summaries.ends_with_pass(step.output)):
        said = Summary("passed", last)
    outcome, rule = _outcome(step, runner, said, _own_result(step, line, known))
    said = None if said and said.says == "failed" and outcome == "passed" else said
    shown = said.line if said else aborted(step.output) if outcome == "failed" else None
    topics = [*runner.topics, *text_words(re.sub(r"\b\d+", "", step.output[-600:]))] if runner.topics else []
    skips, skipped = summaries.skipped_tests(step.output) if kind == "test" else (0, ())
    if re.search(summaries.PROSE_TOOLS, step.command.text) or {"md", "docs"} & set(text_words(runner.name)):
        inner = (*inner, "docs")
    return Check(
        **step.at,
        command=step.command.text[:300],
        runner=runner.name,
        kind=kind,
        inner=inner,
        outcome=outcome,
        rule=rule,
        summary=shown or "",
        log=step.log if outcome in UNSETTLED else "",
        folder=step.path(runner.folder),
        targets=tuple(step.path(posixpath.join(runner.folder, t)) for t in runner.targets if paths.is_literal(t)),
        filters=runner.filters,
        failures=summaries.failed_tests(step.output) if outcome == "failed" else (),
        skips=skips + len(runner.excluded),
        skipped=(*skipped, *runner.excluded),
        topics=tuple(dict.fromkeys(topics))[:_MOST_TOPICS],
    )


def _from_hook(step: ShellStep) -> Check | None:
    """The checks that a git hook shows. Git goes on only if the hook passes."""
    verb, output = subcommand(step.command.words)[0], step.own_output
    if verb not in _WENT_THROUGH:
        return None
    output = _WENT_THROUGH["commit"].split(output)[-1] if verb == "push" else output
    went_through = _WENT_THROUGH[verb].search(output)
    output = output[: went_through.start()] if went_through else output
    kinds: tuple[CheckKind, ...] = ("test", "lint")
    said = {kind: found for kind in kinds if (found := summary(kind, output)) and found.says != "skipped"}
    shown = {*said, *summaries.inner_kinds(output)}
    inner = tuple(kind for kind in summaries.INNER_KINDS if kind in shown)
    failure = next((kind for kind, found in said.items() if found.says == "failed"), None)
    passed = bool(went_through or step.ok)
    if not inner or not (passed or failure):
        return None
    kind = failure or _main(inner)
    return Check(
        **step.at,
        command=f"the hook of git {verb}",
        runner=f"git {verb}",
        kind=kind,
        inner=inner,
        outcome="failed" if failure else "passed",
        rule="its summary shows a failure" if failure else f"the {verb} went through",
        summary=said[kind].line if kind in said else ", ".join(inner),
        folder=step.path() if step.is_elsewhere else "",
        failures=summaries.failed_tests(output) if failure else (),
    )


def _main(inner: Sequence[Inner]) -> CheckKind:
    return inner[0] if inner and inner[0] != "docs" else "lint"


def _own_result(step: ShellStep, line: Sequence[ShellStep], known: Mapping[int, Runner]) -> bool | None:
    """The command's exit status: that of the line, or as `&& echo`, `&& TESTS` or `echo $?` shows it."""
    if step.ok is not None:
        return step.ok
    for later in line[step.number + 1 :][:1] if step.command.chained else ():
        kinds = [known[number].kind == "test" for number in (step.number, later.number) if number in known]
        if later.part > step.part or (kinds == [False, True] and summary("test", later.own_output)):
            return True
    after = step.event.call.rpartition(step.command.words[-1])[2]
    echo = _ECHOED_STATUS.search(after)
    if not echo or not re.fullmatch(r"[^;&|\n]*+(?:&1)?[^\S\n]*(?:\n\s*+;|[;\n])\s*", after[: echo.start()]):
        return None
    statuses = re.findall(rf"(?m)^{re.escape(echo[1])}(\d+)\W*$", step.output)
    return statuses[0] == "0" if len(statuses) == 1 else None


def _outcome(step: ShellStep, runner: Runner, said: Summary | None, ok: bool | None) -> tuple[Outcome, str]:
    says = said.says if said else None
    if (step.command.background or step.event.pending) and (says != "passed" or _IN_PARTS.search(step.output)):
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
    if not _IN_PARTS.search(step.output):
        return True
    single = runner.name == "go test" and len(runner.targets) == 1 and "..." not in step.command.text
    return single or all(_keeps_failures(words, step.output) for words in step.command.piped_to)


def _keeps_failures(stage: Words, output: str) -> bool:
    if stage[0] == "head" or "-First" in stage:
        return output.count("\n") + 1 < lines_kept(stage)
    return _is_tail(stage) or "-v" in stage or bool(re.search(r"(?i)fail|test result", " ".join(stage)))


def _is_silent(step: ShellStep, runner: Runner) -> bool:
    """Whether a tool that prints only faults printed nothing, with no redirect or filter that could hide them."""
    shown = all(words[0] in ("head", "tail") for words in step.command.piped_to) and "/dev/null" not in step.event.call
    empty = step.output.strip() in ("", "(Bash completed with no output)")
    return runner.name in _SILENT and empty and shown and not step.command.writes and bool(line_result(step.event))


def _ends_quietly(step: ShellStep, runner: Runner) -> bool:
    """Whether a check that is cut short by `2>&1 | tail` shows no fault. These tools end with their faults.

    A linter's complaints have no common word, so it must have printed nothing.
    """
    stages, call = step.command.piped_to, step.event.call
    seen = len(stages) == 1 and _is_tail(stages[0]) and "2>&1" in call and bool(line_result(step.event))
    own = _ECHOED_TASK.sub("", step.output).strip()
    quiet = not _FAULT.search(own) if runner.kind in ("build", "types") else runner.kind == "lint" and not own
    return seen and quiet and not step.command.writes


def _is_tail(stage: Words) -> bool:
    return stage[0] == "tail" or (stage[0] == "Select-Object" and "-Last" in stage)
