"""Failures whose own message names the cause: the shell's, a hook's, a time limit's, or a program's about its usage.

They are grouped by that cause, whatever the command was for. Output is read also where the call succeeded, since a pipe
hides a failure; so the command line must hold what the message complains of.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise, repeat

from sessionmem.answers.advice.lessons import SHELL, Gist, History, Lesson, Occasion, Point, as_code, recurs
from sessionmem.derive import grouped
from sessionmem.derive.work import errors, shell
from sessionmem.model import StoredEvent
from sessionmem.text import prose

_ZSH = re.compile(
    rf"{SHELL}(?:no matches found: (?P<glob>.+)|(?P<equals>=+) not found|read-only variable: (?P<variable>\w+))$", re.M
)
_LITERAL = re.compile(r"-[^`]{1,60}|[^`*]{1,60}\?\w+=[^`]{0,20}|[^`*]{0,60}\[[\w.]+\][^`*]{0,40}")
"""A flag, a query or a name in brackets. A pattern for files that are not there would have found nothing anyway."""
_USAGE = re.compile(
    r"(?:(?:[Uu]n(?:known|recognized|expected)|[Ii](?:nvalid|llegal)|[Nn]o such) (?:flag|option|argument|switch"
    r"|JSON field|command|subcommand)s?|[Mm]issing script|Script not found|No rule to make target)"
    r"(?: --(?= ))?:? ['\"`‘]?(?P<word>-{0,2}\w(?:[\w:.-]{0,40}\w)?)['\"`’]?"
)
_HOOK = re.compile(r"(?:<tool_use_error>)?\S*PreToolUse\S* hook .{0,300}?\]: (?P<reason>\S.*)")
_COMMIT_RULE = re.compile(r"^✖ +(?P<rule>.{1,120}?)(?:, current length is \d+)? \[[a-z-]+\]$", re.M)
_LINT_RULE = re.compile(
    r"(?m):\d+(?::\d+)?:? (?:error )?(?P<first>[A-Z]{1,4}\d{3,4})(?:/[\w/-]+)? (?:\[\*\] )?"
    r"(?P<after>[^\n\[]{0,200}[^\s\[])"
    r"|^ +\d+:\d+ +error +(?P<before>\S.{0,200}?)  +(?P<last>[@\w/-]+)$"
)
"""As markdownlint, Ruff and flake8 print it, or as ESLint does."""
_TOO_LONG = re.compile(
    r"(?:Exit code \d+\n)?(?i:command timed out after) [\d .a-z]+|<tool_use_error>Blocked: sleep \d+"
)
_LOCKED = re.compile(r"^fatal: .{0,500}index\.lock': File exists", re.M)
_ENDS = 4000  # characters at each end of an output


def lessons(history: History) -> Iterator[Lesson]:
    kinds = (_of_zsh, _of_usage, _of_hooks, _of_commit_rules, _of_commit_hooks, _of_time_limits, _of_the_index_lock)
    for kind in kinds:
        for points, met in kind(history):
            if points and recurs(met):
                yield Lesson("error", tuple(points), tuple(met))


_Found = Iterator[tuple[list[Point], list[Occasion]]]
_Said = tuple[StoredEvent, re.Match[str]]


def _saying(commands: Iterable[StoredEvent], find: Callable[[str], re.Match[str] | None]) -> Iterator[_Said]:
    for event in commands:
        if said := find(event.output[:_ENDS]) or find(event.output[_ENDS:][-_ENDS:]):
            yield event, said


def _met(found: Sequence[_Said]) -> list[Occasion]:
    return [Occasion(event, said[0].removeprefix("<tool_use_error>")) for event, said in found]


def _of_zsh(history: History) -> _Found:
    """What would have worked in bash."""
    found = [
        (event, said)
        for event, said in _saying(history.commands, _ZSH.search)
        if said[said.lastindex or 0].rpartition("/")[2] in event.call
        and (not said["glob"] or _LITERAL.fullmatch(said["glob"]))
    ]
    traps: list[tuple[str, tuple[Gist, ...]]] = []
    if literal := Counter(said["glob"] for _, said in found if said["glob"]):
        text = "a `*`, `?` or `[` that matches no file stops the command with `no matches found`."
        gists = Gist(prose.topic("quote"), one_of=prose.topic("zsh glob")), Gist(prose.topic("zsh match"))
        traps.append((f"{text} Quote arguments such as `'{literal.most_common(1)[0][0]}'`.", gists))
    if any(said["equals"] for _, said in found):
        text = "a word that begins with `=` names a program. Quote it, as in `echo '==='`."
        traps.append((text, (Gist(prose.topic("zsh quote echo")),)))
    for name in sorted({said["variable"] for _, said in found} - {None}):
        traps.append((f"`{name}` is read-only. Give no variable that name.", (Gist(prose.topic(f"zsh {name}")),)))
    leads = chain(["The shell is zsh, where "], repeat("In zsh, "))
    yield [Point(next(leads) + text, gists) for text, gists in traps], _met(found)


def _of_usage(history: History) -> _Found:
    """A flag, a field or a task that a program does not have, and has not gained since."""
    found = list(_saying(history.commands, _USAGE.search))
    refused = {event.ref for event, _ in found}
    named = grouped(found, lambda one: (_given(history, one[0], one[1]["word"]), one[1]["word"]))
    for (name, word), own in named.items():
        if not (name and recurs(_met(own))):
            continue
        last, said = own[-1]
        since = (one for one in history.commands if (one.time or "") > (last.time or "") and one.ref not in refused)
        if not any(one.ok and word in one.call and _given(history, one, word) == name for one in since):
            call = name if word in name.split() else f"{name} … {'-' * (len(word) == 1)}{word}"
            text = f"Do not call `{call}`. Here it fails with {as_code(said[0])}."
            yield [Point(text, (Gist(prose.topic(call), forbids=True),))], _met(own)


def _given(history: History, event: StoredEvent, word: str) -> str | None:
    """The program that was given a word, which may stand in a list or among other letters. Not the project's own."""
    pattern = rf"-[a-zA-Z]*{word}[a-zA-Z]*" if len(word) == 1 else rf"(?:.*,)?-*{re.escape(word)}(?:[,=].*)?"
    runs = {run.step: run for run in history.runs_of(event)}
    for step, command in enumerate(shell.parse(event.call)):
        if any(re.fullmatch(pattern, own) for own in command.words[1:]):
            return command.program if step not in runs else None if runs[step].script else runs[step].name
    return None


def _of_hooks(history: History) -> _Found:
    found = _saying((event for event in history.commands if not event.ok), _HOOK.match)
    for own in grouped(found, lambda one: errors.signature(one[1]["reason"])).values():
        reason = own[-1][1]["reason"]
        text = f"Keep to what a hook enforces. It refuses commands with {as_code(reason, 200)}."
        yield [Point(text, (Gist(prose.topic(reason)),))], _met(own)


def _of_commit_rules(history: History) -> _Found:
    """Those that commitlint names."""
    found = list(_saying((event for event in history.commands if "git commit" in event.call), _COMMIT_RULE.search))
    rules = dict.fromkeys(said["rule"] for _, said in found)
    yield [Point(f"In a commit message, {rule}.", (Gist(prose.topic(rule)),)) for rule in rules], _met(found)


def _of_commit_hooks(history: History) -> _Found:
    """A linter's rule that keeps stopping commits. Outside a hook, to break and mend one is the usual way of work."""
    stopped = (event for event in history.commands if event.ok is False and "git commit" in event.call)
    found = _saying(stopped, _LINT_RULE.search)
    for rule, own in grouped(found, lambda one: one[1]["first"] or one[1]["last"]).items():
        said = own[-1][1]
        text = f"The commit hook enforces `{rule}`: {as_code(said['after'] or said['before'])}."
        yield [Point(text, (Gist(prose.topic(rule)),))], _met(own)


def _of_time_limits(history: History) -> _Found:
    def slow(event: StoredEvent) -> str:
        """What took the time, if the line shows it."""
        names = {run.name for run in history.runs_of(event)}
        return "sleep" if re.search(r"\bsleep \d", event.call) else names.pop() if len(names) == 1 else ""

    found = _saying((event for event in history.commands if not event.ok), _TOO_LONG.match)
    for name, own in grouped(found, lambda one: slow(one[0])).items():
        text = f"`{name}` can outlast a command's time limit. Give it a longer one, or run it in the background."
        if name == "sleep":
            text = "A long wait with `sleep` gets cut off. Run it in the background, or keep it short."
        gist = Gist(prose.topic(name), one_of=prose.topic("background timeout"))
        if name:
            yield [Point(text, (gist,))], _met(own)


def _of_the_index_lock(history: History) -> _Found:
    """Only where another of the agent's own git commands was running. Any other lock is not the agent's to avoid."""
    gits = (event for event in history.commands if event.call.startswith("git "))
    pairs = (pair for pair in pairwise(gits) if (pair[1].time or "") < (pair[0].ended or ""))
    parallel = {event.ref for pair in pairs if pair[0].session == pair[1].session for event in pair}
    found = list(_saying((event for event in history.commands if event.ref in parallel), _LOCKED.search))
    text = "Run git commands one after another, never as parallel calls: they collide on `.git/index.lock`."
    yield [Point(text, (Gist(prose.topic("git parallel")), Gist(prose.topic("index.lock"))))], _met(found)
