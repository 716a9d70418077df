"""The actions of each event, before they are linked with those of other events."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile, zip_longest

from sessionmem.derive import work
from sessionmem.derive.work import (
    checkouts,
    checks,
    ci,
    claims,
    edits,
    errors,
    forge,
    forge_tools,
    git,
    logs,
    paths,
    runners,
    shell,
    sightings,
    skills,
)
from sessionmem.derive.work.shell import READ_ONLY, ShellStep, at, line_result, plain, was_refused, was_stopped
from sessionmem.derive.work.wrappers import operands, wordset
from sessionmem.model import Session, StoredEvent
from sessionmem.text import patches

_WITH_SUBCOMMANDS = wordset(
    "go cargo npm pnpm yarn bun deno pip pip3 uv poetry docker kubectl helm terraform gh glab make just mise task "
    "dotnet mvn gradle gradlew brew apt apt-get bundle rails rake composer mix swift flutter aws gcloud az "
    "systemctl ruff"
)
_VERB = re.compile(r"[a-z][\w:-]*")
_PROGRAM = re.compile(r"[\w.+-]+")
_MOST_WORDS, _LONGEST_WORD = 24, 120


def actions(session: Session, events: Sequence[StoredEvent]) -> Iterator[work.Action]:
    """Every action of the events, in order."""
    root = paths.normal(folder) if (folder := session.cwd or next((e.cwd for e in events if e.cwd), None)) else ""
    for event, following in zip_longest(events, events[1:]):
        if event.kind == "context":
            yield from skills.from_context(event)
        if not event.is_evidence:
            continue
        cwd = paths.normal(event.cwd) if event.cwd else root
        if event.kind == "user" or (event.kind == "context" and event.name == "pull_request"):
            yield from forge.from_text(event)
        if event.kind == "user" or (event.kind == "context" and event.name == "task"):
            yield from checkouts.from_text(event, event.call, root)
        elif event.kind == "command":
            yield from _command(event, root, cwd)
        elif event.kind == "edit":
            yield from _patch(event, root, cwd)
        elif event.kind == "tool":
            yield from _tool(event, root, cwd)
        elif event.kind == "assistant":
            yield from claims.from_message(event, following)


def _patch(event: StoredEvent, root: str, cwd: str) -> Iterator[work.Action]:
    files = patches.parse(event.call)
    found = list(edits.from_patch(files, at(event), lambda name: paths.relative(root, paths.under(cwd, name))))
    ok = line_result(event)
    if ok is False or was_refused(event) or (ok is None and edits.PATCH_FAILED.search(event.output)):
        if error := errors.from_call(event, tuple(edit.path for edit in found)):
            yield error
    elif not event.pending:
        yield from found


def _tool(event: StoredEvent, root: str, cwd: str) -> Iterator[work.Action]:
    if event.name == "script":  # Its inner actions are events of their own.
        return
    ok = False if was_refused(event) else event.ok
    yield work.ToolCall(
        **at(event), name=event.name or "tool", ok=ok, pending=event.pending, stopped=was_stopped(event)
    )
    if ok is False:
        if error := errors.from_call(event):
            yield error
        return
    reads = [edits.read(at(event), paths.relative(root, paths.under(cwd, name)), event.output) for name in event.files]
    yield from forge_tools.from_tool(event)
    if event.name == "read":
        yield from reads
        yield from logs.from_file(at(event), event.files, event.output)
        yield from skills.from_reads(event, reads)
    elif event.name in ("Agent", "Task") or "worktree" in (event.name or "").lower():
        yield from checkouts.from_text(event, event.text, root)
    elif event.name == "skill":
        yield skills.from_call(event)
    elif event.name in ("ToolSearch", "tool_search"):
        chosen = re.findall(r"[\w-]+", "".join(re.findall(r"select:([\w, -]+)", event.call)))
        names = dict.fromkeys([*chosen, *re.findall(r"\bmcp__[\w-]+", event.output)])
        yield work.ToolOffer(**at(event), names=tuple(names), loaded=True)


def _command(event: StoredEvent, root: str, cwd: str) -> Iterator[work.Action]:
    if was_stopped(event):
        return
    commands = shell.parse(event.call)
    only_reads = all(command.program in READ_ONLY for command in commands) and line_result(event)
    output = "" if only_reads and len(commands) == 1 else plain(event.output)
    shares = zip(commands, shell.parts(commands, output), strict=True)
    steps = [ShellStep(event, n, command, root, cwd, output, *part) for n, (command, part) in enumerate(shares)]
    found, remote = checks.of_line(steps), list(ci.of_line(steps))
    reported: set[str] = set()
    reads: list[work.Read] = []
    check_failed = any(check.outcome in ("failed", "running") for check in remote)
    for step in steps:
        reads += edits.reads(step)
        name = step.command.program
        check = found.get(step.number)
        if check is None:
            yield from edits.from_command(step)
        if name not in READ_ONLY and _PROGRAM.fullmatch(name) and (step.ran or check or step.refused):
            yield _run(step)
        if check:
            yield check
            if check.outcome == "failed" and not check_failed:
                check_failed = True
                yield errors.from_check(step, check)
        if name == "git":
            yield from git.actions(step, reported)
    yield from sightings.of_line(steps)
    yield from remote
    yield from forge.of_line(steps)
    yield from reads
    yield from logs.from_command(steps)
    yield from skills.from_reads(event, reads)
    if steps and not check_failed and (error := errors.from_line(steps)):
        yield error


def _run(step: ShellStep) -> work.Run:
    words, name = step.command.words, step.command.program
    script = runners.script(words)
    if script and paths.is_literal(script):
        script = step.path(script)
        name = script.rpartition("/")[2] if paths.is_outside(script) else script
    elif name == "git":
        name = f"git {git.subcommand(words)[0]}"
    elif name in _WITH_SUBCOMMANDS:
        verbs = list(takewhile(_VERB.fullmatch, operands(words[1:], ("-C", "-f", "-R"))))
        name = " ".join([name, *verbs[: 2 if verbs[:1] == ["run"] or name == "gh" else 1]])
    shown = tuple(word[:_LONGEST_WORD] for word in words[:_MOST_WORDS])
    cut = bool(step.command.piped_to or step.command.writes or step.log)
    return work.Run(**step.at, name=name.strip(), words=shown, ok=step.ok, script=script, cut=cut)
