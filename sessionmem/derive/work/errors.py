"""Failures, and signatures that stay the same when paths, line numbers and ids change."""

import re
from typing import Literal

from sessionmem.derive.work import Check, Error
from sessionmem.derive.work.shell import ShellStep, at, line_result, plain, was_refused, was_stopped
from sessionmem.derive.work.wrappers import wordset
from sessionmem.model import StoredEvent

# The first pattern that some line matches picks the message. A traceback's last exception is its cause.
_ERROR_LINES = tuple(
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"^(?:E +|[ \t]*|Caused by: |Exception in thread \S+ |Uncaught )"
        r"((?:[\w$]+\.)*\w*(?:Error|Exception)\b(?: \[\w+\])?: .+)",
        r"^[ \t]*(panic: .+|thread '.+ panicked at .+(?:\n.+)?|fatal error: .+)",
        r"^(.{0,200}?\b(?:fatal error|error(?:\[\w+\]| [A-Z]+\d+)?): "
        r"(?!test failed|could not compile|Recipe|usage|\|-).+)",
        r"^[ \t]*error: \|-\n[ \t]*(.+)",
        r"^[ \t]*((?:vet: )?\S+\.go:\d+:\d+: .+)",
        r"^[ \t]*--- FAIL: .*\n(?:[ \t]*--- .*\n|[ \t]+\S+\.go:\d+: .*\n){0,30}[ \t]+(\S+\.go:\d+: .+)",
        r"^[ \t]*(\S+_test\.go:\d+: .+)\n(?:(?![ \t]*\S+_test\.go:)[ \t].*\n){0,20}[ \t]*--- FAIL",
        r"^E +(.+)",
        r"^[ \t]*(fatal: .+|--- FAIL: .+|not ok \d+.+|FAIL(?:ED)?:? +\S.+|● .+)",
        r"^[ \t]*(\S+:\d+:\d+:? +\S.+|\S+:\d+: [A-Za-z]+\d* .+|\d+:\d+ +error .+)",
        r"(?i)^(.{0,200}\b(?:not found|no such file|permission denied|not permitted|no module named|segmentation fault"
        r"|cannot|can't|could not|unable to|refused|timed out|invalid|unknown|undefined)\b.*)",
        r"(?i)^(.{0,200}\b(?:error|exception|failed|failure|fatal|denied)\b.*)",
    )
)
_VARIABLE = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"^(?:vet: )?\S+?(?::\d+(?::\d+)?:?|\(\d+,\d+\):) +(?:- )?", ""),
        (r"^\S*sh:(?: line \d+:|\d+:| \d+:)? |^\(eval\):\d+: ", ""),
        (r"(?<=: )[^\s:]+(?=: No such file)", "<path>"),
        (r"\b[a-z][a-z+]*://[^\s'\")]+", "<url>"),
        (r"(?i)\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "<id>"),
        (r"\b\d{4}[-/]\d\d[-/]\d\d[T ][\d:.]+Z?", "<time>"),
        (r"(?:\b[A-Za-z]:|(?<![\w@.~-])(?:~|\.{1,2})?)(?:[\\/][\w.@+~-]+){2,}[\\/]?(?::\d+)*", "<path>"),
        (r"(?<![\w@/.-])(?:[\w.-]+[\\/])+[\w.-]+\.[A-Za-z]{1,5}\b(?::\d+)*|\b[\w-]+\.[a-z]{1,4}(?::\d+)+", "<path>"),
        (r"(?i)\b0x[0-9a-f]+\b|\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}\b", "<id>"),
        (r"\b[A-Za-z]+_(?=[A-Za-z]*\d[A-Za-z]*\d)[A-Za-z0-9]{8,}\b", "<id>"),
        (r"(?<![\w.-])(?<!HTTP )(?<!http )(?<!code )(?<!status )(?<!Errno )-?\d+(?:\.\d+)*(?:[a-zµ]{1,2}\b)?", "<n>"),
        (r"\s+", " "),
    )
)
# Exit code 1 is these programs' way to say "no".
_QUESTIONS = wordset(
    "rg grep egrep fgrep ag ack diff cmp test [ which command type pgrep pkill lsof false Select-String findstr"
)
_ASKERS = {
    "git": wordset("diff grep check-ignore merge-base config show-ref rev-parse"),
    "gh": wordset("checks"),
    "xargs": _QUESTIONS,
}
_INTERRUPTED = frozenset({-1, 130, 141, 143})
_NOISE = re.compile(
    r"</?tool_use_error>|^(?:npm warn|\S* *WARN |hint:|warning:|Usage:| +--?\w| *(?:[✓✔]|\(pass\)|ok\s)).*|[━─]{3,}",
    re.MULTILINE,
)
_COULD_NOT_ASK = re.compile(r"^(?:fatal: |(?>\S*?sh:).*not found|error connecting)", re.MULTILINE)
_CRASH = re.compile(r"^Traceback \(most recent call last\):|^panic: ", re.MULTILINE)
_LONGEST = 240


def message(text: str) -> str:
    """The line that best names an error: one in a known form, or else the last that has several words."""
    lines = [line.split() for line in _NOISE.sub("", plain(text)).split("\n") if line.strip()]
    wordy = [words for words in lines if len(words) > 1] or lines or [[]]
    return known_message(text) or " ".join(wordy[-1])[:_LONGEST]


def known_message(text: str) -> str:
    """The line that names an error in a known form, if there is one."""
    text = _NOISE.sub("", plain(text))
    for rank, pattern in enumerate(_ERROR_LINES):
        if found := pattern.search(text):
            if rank == 0 and "Traceback (most" in text:
                *_, found = pattern.finditer(re.split(r"\n={20,}\n(?=ERROR|FAIL)", text[found.start() :])[0])
            return " ".join(found[1].split())[:_LONGEST]
    return ""


def signature(text: str) -> str:
    """An error's `message` without its paths, line numbers and ids."""
    return _normalise(message(text))


def _normalise(line: str) -> str:
    for pattern, replacement in _VARIABLE:
        line = pattern.sub(replacement, line)
    return line.strip(" :")


def from_check(step: ShellStep, check: Check) -> Error:
    """The last line of a check's output may be a pass, or another command's, so it stands in only if it is all."""
    line = known_message(step.output) or ("" if "\n" in step.output.strip() else message(step.output))
    return _error(step, line or check.summary or f"{check.runner} failed", "check", clear=bool(line))


def _error(step: ShellStep, line: str, source: Literal["check", "command"] = "command", *, clear: bool = True) -> Error:
    command = step.command.text[:300]
    return Error(**step.at, message=line, signature=_normalise(line), command=command, source=source, clear=clear)


def from_line(steps: list[ShellStep]) -> Error | None:
    """The error of a command line in which no check failed."""
    event, output = steps[0].event, steps[0].output
    ok = line_result(event)
    crashed = ok is None and not event.pending and any(step.command.program in ("python", "go") for step in steps)
    if not (ok is False or (crashed and _CRASH.search(output))):
        return None
    if event.exit_code in _INTERRUPTED:
        return None
    suspects = [step for step in steps if step.command.implied] or steps
    if was_refused(event):
        return _error(suspects[-1], message(output.partition("\n")[0]))
    culprit = next((s for s in steps if s.complained), None) or next((s for s in suspects if s.command.sole), None)
    if event.exit_code in (1, None) and any(map(_failure_is_an_answer, [culprit] if culprit else suspects)):
        return None
    clear, culprit = culprit is not None, culprit or suspects[-1]
    complaint = re.search(rf"(?m)^{re.escape(culprit.command.program)}: .*", output)
    line = message(complaint[0] if complaint else output)
    return _error(culprit, line or f"{culprit.command.program} failed without a message", clear=clear and bool(line))


def _failure_is_an_answer(step: ShellStep) -> bool:
    """Whether its exit code of 1 only means "no", as that of `grep` or `git diff --quiet` does."""
    words = step.command.words
    asks = step.command.program in _QUESTIONS or (words[0] in _ASKERS and not _ASKERS[words[0]].isdisjoint(words[1:4]))
    return asks and not step.complained and not _COULD_NOT_ASK.search(step.output)


def from_call(event: StoredEvent, paths: tuple[str, ...] = ()) -> Error | None:
    """The error of a patch or a tool that failed."""
    if was_stopped(event):
        return None
    name = "patch" if event.kind == "edit" else event.name or "tool"
    first = re.sub(r"</?tool_use_error>", "", event.output).strip().partition("\n")[0][:_LONGEST]
    line = (first if event.kind == "edit" else message(event.output)) or f"{name} failed"
    source: Literal["patch", "tool"] = "patch" if event.kind == "edit" else "tool"
    return Error(**at(event), message=line, signature=_normalise(line), command=name, source=source, paths=paths)
