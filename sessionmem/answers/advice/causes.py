"""Errors that come back in a project, and whose cause lies in how commands are run there.

A fix that edited code is no advice: the code has it. Nor is one that nothing but its place in time ties to the error.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence

from sessionmem.answers.advice.lessons import Gist, History, Lesson, Occasion, Point, as_code, program_of
from sessionmem.derive import grouped
from sessionmem.derive.ways_round import way_round
from sessionmem.derive.work import Error, Fix, Run, paths
from sessionmem.model import StoredEvent
from sessionmem.text import prose

_PREPARES = re.compile(r"Ran `(?!(?:cd \S+ && )?(?:git (?!submodule)|rm |p?kill |mv |ch\w+ ))[^`;]+`")
_REPAIRS = re.compile(r" (?:-w|--fix|--write|fmt|format)\b")
_FEWEST_TERMS = 3  # "exit status 1" names no error in particular


def lessons(history: History) -> Iterator[Lesson]:
    every = (error for work in history.works.values() for error in work.errors)
    own = (error for error in every if error.source in ("check", "command") and not error.is_circumstance)
    for met in grouped(own, lambda error: error.signature).values():
        if len({error.session for error in met}) > 1 and (lesson := _remedied(history, met)):
            yield lesson


def _remedied(history: History, errors: Sequence[Error]) -> Lesson | None:
    """By the latest fix that would do again."""
    if len(prose.topic(errors[-1].message)) < _FEWEST_TERMS:
        return None
    event = history.provenance.event
    for error in reversed(errors):
        session = history.provenance.session(error.session) if not error.fix else None
        fix = (session and way_round(session, error)) or error.fix
        if fix and fix.direct and (point := _point(history, error, fix)):
            met = {one.ref: Occasion(failure, one.message) for one in errors if (failure := event(one.ref))}
            shown = [*filter(None, [fix.said]), *((ref, "") for ref in dict.fromkeys((fix.refs[-1], fix.success)))]
            remedies = tuple(Occasion(found, words) for ref, words in shown if (found := event(ref)))
            return Lesson("error", (point,), tuple(sorted(met.values(), key=lambda o: o.event.time or "")), remedies)
    return None


def _point(history: History, error: Error, fix: Fix) -> Point | None:
    failed, success = history.failed_run(error), history.provenance.event(fix.success)
    if not (failed and failed.words and success) or fix.how == "edits":
        return None
    later = history.runs_of(success)
    name, fails = failed.name, f"fails with {as_code(error.message)}"
    if move := re.fullmatch(r"Ran the same line after `cd (.+)`", fix.done):
        name = name if error.clear else program_of(failed)
        folder = paths.relative(paths.normal(history.sessions[error.session].cwd or ""), paths.normal(move[1]))
        where = f"in `{folder}`" if folder else "at the project's top, and mind that an earlier `cd` still holds"
        text, key = f"Run `{name}` {where}. Elsewhere it {fails}.", f"{name} {posixpath.basename(folder) or 'cd'}"
    elif not error.clear:
        return None
    elif fix.how == "detour" and (other := _stand_in(failed, later)):
        name = _without_files(failed, other)
        text, key = f"`{name}` {fails}. Use `{_without_files(other, failed)}` instead.", other.words[0]
    elif fix.how == "commands" and _PREPARES.fullmatch(fix.done) and not _REPAIRS.search(fix.done):
        key = _as_typed(fix.done.removeprefix("Ran ").strip("`"), history.provenance.event(fix.refs[-1]))
        text = f"If `{name}` {fails}, run `{key}` first."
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
