"""Errors that come back in a project, and whose cause lies in how commands are run there.

A fix that edited code is no advice: the code has it. Nor is one that nothing but its place in time ties to the error.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from sessionmem.answers.advice.lessons import Gist, History, Lesson, Occasion, Point
from sessionmem.derive import grouped
from sessionmem.derive.ways_round import way_round
from sessionmem.derive.work import Error, Fix, Run, between
from sessionmem.model import StoredEvent
from sessionmem.terminal import clip
from sessionmem.text import prose

_SHELL = re.compile(
    r"^(?:\(eval\)|\S{0,40}sh):(?: line)? ?\d{0,6}+:? ?(?:no matches found: (?P<glob>.+)"
    r"|command not found: (?P<zsh>[\w.+-]+)|(?P<bash>[\w.+-]+): (?:command )?not found)$",
    re.MULTILINE,
)
_SANDBOX = re.compile(r"(?i)operation not permitted|could not resolve host|network is unreachable")
_TRAPPINGS = re.compile(r"^[^\s\\/]*[\\/]\S*:(?: line \d+:)? | \[[a-z, ]+\]$")
_PREPARES = re.compile(r"Ran `(?!(?:cd \S+ && )?(?:git (?!submodule)|rm |p?kill |mv |ch\w+ ))[^`;]+`")
_REPAIRS = re.compile(r" (?:-w|--fix|--write|fmt|format)\b")
_FEWEST_TERMS = 3  # "exit status 1" names no error in particular
_MESSAGE = 110  # characters


def lessons(history: History) -> Iterator[Lesson]:
    errors = (e for work in history.works.values() for e in work.errors if e.source in ("check", "command"))
    alike = grouped((error for error in errors if error.clear), lambda error: _cause(error.signature))
    told: set[str] = set()
    for met in alike.values():
        if len({error.session for error in met}) > 1 and (lesson := _remedied(history, met)):
            told.update(error.ref for error in met)
            yield lesson
    yield from (one for one in _of_the_shell(history) if told.isdisjoint(met.event.ref for met in one.occasions))


def _cause(signature: str) -> str:
    """A sandbox's refusal names the system call, which differs between machines."""
    return re.sub(r"\b\w+: (?=operation not permitted)", "", signature)


def _remedied(history: History, errors: Sequence[Error]) -> Lesson | None:
    """By the latest fix that would do again."""
    if len(prose.topic(errors[-1].message)) < _FEWEST_TERMS:
        return None
    event = history.provenance.event
    for error in reversed(errors):
        session = history.provenance.session(error.session) if not error.fix or error.is_circumstance else None
        fix = (session and way_round(session, error)) or error.fix
        if fix and fix.direct and (point := _point(history, error, fix)):
            met = {one.ref: Occasion(failure, one.message) for one in errors if (failure := event(one.ref))}
            shown = [*filter(None, [fix.said]), *((ref, "") for ref in dict.fromkeys((fix.refs[-1], fix.success)))]
            remedies = tuple(Occasion(found, words) for ref, words in shown if (found := event(ref)))
            return Lesson("error", (point,), tuple(sorted(met.values(), key=lambda o: o.event.time or "")), remedies)
    return None


def _point(history: History, error: Error, fix: Fix) -> Point | None:
    runs, success = history.works[error.session].runs, history.provenance.event(fix.success)
    failed = next(iter(between(runs, (error.event, error.step - 1), (error.event, error.step + 1))), None)
    if not (failed and failed.words and success) or fix.how == "edits":
        return None
    later = between(runs, (success.id, -1), (success.id + 1, -1))
    name, message = failed.name, clip(_TRAPPINGS.sub("", error.message), _MESSAGE)
    fails = f"fails with `{message.replace('`', chr(39))}`"
    if fix.how == "detour" and (other := _stand_in(failed, later)):
        name = _without_files(failed, other)
        text, key = f"`{name}` {fails}. Use `{_without_files(other, failed)}` instead.", other.words[0]
    elif fix.how == "commands" and _PREPARES.fullmatch(fix.done) and not _REPAIRS.search(fix.done):
        key = _as_typed(fix.done.removeprefix("Ran ").strip("`"), history.provenance.event(fix.refs[-1]))
        text = f"If `{name}` {fails}, run `{key}` first."
    elif fix.how == "rerun" and _SANDBOX.search(error.message) and fix.done.endswith(" again"):
        text, key = f"In the sandbox, `{name}` {fails}. Ask to run it outside.", "sandbox"
    elif fix.how == "rerun" and (move := re.fullmatch(r"Ran the same line after `cd (.+)`", fix.done)):
        text, key = f"Run `{name}` in `{move[1]}`. Elsewhere it {fails}.", f"{name} {posixpath.basename(move[1])}"
    elif fix.how == "rerun" and (added := _settings(failed, later, fix)):
        text, key = f"Run `{name}` with `{added}`. Without that it {fails}.", added
    else:
        return None
    return Point(text, (Gist(prose.topic(key)),))


def _as_typed(command: str, event: StoredEvent | None) -> str:
    """With a wrapper such as `npx` or `uv run`, if the line had one."""
    typed = re.search(rf"[^;&|`\n]{{0,40}}{re.escape(command)}", event.call) if event else None
    return typed[0].strip() if typed else command


def _stand_in(failed: Run, later: Sequence[Run]) -> Run | None:
    return next((run for run in later if run.words and run.words[-1] in failed.words[1:]), None)


def _without_files(run: Run, other: Run) -> str:
    """Its words up to the first that the other run has too."""
    shared = next(place for place, word in enumerate(run.words) if place and word in other.words[1:])
    return " ".join(run.words[:shared]).removesuffix(" --")


def _settings(failed: Run, later: Sequence[Run], fix: Fix) -> str:
    """The variables and flags that the same command worked with, if nothing else was changed."""
    again = next((run for run in later if set(failed.words) <= set(run.words)), None)
    variables = re.findall(r"(?<=[ `])[A-Z][A-Z_\d]+=[^\s`]+", fix.done)
    more = [word for word in again.words if word not in failed.words] if again else []
    return " ".join([*variables, *more]) if again and (not more or more[0].startswith("-")) else ""


def _of_the_shell(history: History) -> Iterator[Lesson]:
    """What the shell itself refused. It names the cause, and a pipe often hides that the command failed."""
    found: dict[str, list[Occasion]] = {}
    for name in history.sessions:
        for event in history.store.events(name, ("command",)):
            if event.is_evidence and " found" in event.output and (said := _SHELL.search(event.output)):
                word = said["glob"] or said["zsh"] or said["bash"]
                if _was_typed(word, event):
                    found.setdefault("" if said["glob"] else word, []).append(Occasion(event, said[0]))
    for program, met in found.items():
        met.sort(key=lambda one: one.event.time or "")
        if len({one.event.session for one in met}) < 2:
            continue
        if not program and (text := _of_globs([one.words.partition("found: ")[2] for one in met])):
            gists = Gist(prose.topic("quote"), one_of=prose.topic("zsh glob")), Gist(prose.topic("zsh match"))
            yield Lesson("error", (Point(text, gists),), tuple(met))
        elif program and not _ran_since(history, program, met[-1].event):
            text = f"`{program}` is not installed here, so do not call it."
            gists = Gist(prose.topic(program), forbids=True), Gist(prose.topic(f"{program} unavailable"))
            yield Lesson("error", (Point(text, gists),), tuple(met))


def _of_globs(globs: Sequence[str]) -> str | None:
    """Only if one was a flag or a query. A pattern for files that are not there would have found nothing anyway."""
    literal = Counter(glob for glob in globs if re.fullmatch(r"-[^`]{1,60}|[^`*]{1,60}\?\w+=[^`]{0,20}", glob))
    cause = "The shell is zsh, where a `*` or `?` that matches no file stops the command with `no matches found`."
    return f"{cause} Quote arguments such as `'{literal.most_common(1)[0][0]}'`." if literal else None


def _was_typed(word: str, event: StoredEvent) -> bool:
    """Whether the command line has it, other than as Markdown that the shell took for a command."""
    return word.rpartition("/")[2] in event.call and f"`{word}" not in event.call


def _ran_since(history: History, program: str, failure: StoredEvent) -> bool:
    runs = (run for work in history.works.values() for run in work.runs if run.ok and run.ref != failure.ref)
    return any(run.words[:1] == (program,) and (run.time or "") > (failure.time or "") for run in runs)
