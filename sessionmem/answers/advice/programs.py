"""Programs that do not work by their bare name: they are missing, or need a launcher, a path or a variable."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sessionmem.answers.advice.lessons import (
    SHELL,
    Gist,
    History,
    Lesson,
    Occasion,
    Point,
    as_code,
    is_spread,
    program_of,
)
from sessionmem.derive import grouped
from sessionmem.derive.work import Run, between
from sessionmem.text import prose

_MISSING = re.compile(rf"{SHELL}(?:command not found: ([\w.+-]+)|([\w.+-]+): (?:command )?not found)$", re.M)
_NEXT = 6  # commands after a failure, among which it may be put right
_KEPT_UP = 3  # later uses of a way round, each of which shows that the cause was still there
_LONGEST_LEAD = 60  # characters


class _Failure(NamedTuple):
    met: Occasion
    name: str  # the program if it is missing, else with its subcommand
    is_missing: bool
    way_round: Run | None


def lessons(history: History) -> Iterator[Lesson]:
    """For what failed in two sessions, or once if the way round was then kept up. Not if it has worked bare since."""
    failures = sorted([*_missing(history), *_failed(history)], key=lambda one: one.met.event.time or "")
    for (name, is_missing), own in grouped(failures, lambda one: (one.name, one.is_missing)).items():
        met, way = tuple(one.met for one in own), next((one.way_round for one in own[::-1] if one.way_round), None)
        since = history.worked_after(met[-1].event, name)
        leads = [_lead(history, run) for run in since]
        lead = _lead(history, way) if way else None
        if "" in leads or not (is_spread(one.event for one in met) or (lead and leads.count(lead) > _KEPT_UP)):
            continue
        if way and lead and (worked := history.provenance.event(way.ref)):
            fails = "is not on the `PATH`" if is_missing else f"fails with {as_code(met[-1].words)}"
            point = Point(f"Bare `{name}` {fails}. Call it as `{lead}{name}`.", (Gist(prose.topic(lead + name)),))
            yield Lesson("error", (point,), met, (Occasion(worked, ""),))
        elif is_missing and not since:
            gists = Gist(prose.topic(name), forbids=True), Gist(prose.topic(f"{name} unavailable"))
            yield Lesson("error", (Point(f"`{name}` is not installed here, so do not call it.", gists),), met)


def _missing(history: History) -> Iterator[_Failure]:
    """A pipe often hides that the shell found no such program. Markdown that it took for a command is none."""
    for event in history.commands:
        if " found" in event.output and (said := _MISSING.search(event.output)):
            name = said[1] or said[2]
            if name in event.call and f"`{name}" not in event.call:
                later = [run for run in history.runs_after(event, _NEXT) if program_of(run) == name]
                yield _Failure(Occasion(event, said[0]), name, True, _led(history, later))


def _failed(history: History) -> Iterator[_Failure]:
    """Where the very same words worked with something before them, and nothing was changed or installed in between."""
    for error in (error for work in history.works.values() for error in work.errors):
        if not error.clear or error.is_circumstance or error.fixed_by:
            continue
        event, failed = history.provenance.event(error.ref), history.failed_run(error)
        if not (event and failed) or _MISSING.search(event.output) or _lead(history, failed) != "":
            continue
        later = history.runs_after(event, _NEXT)
        way = _led(history, [run for run in later if (run.name, run.words[1:]) == (failed.name, failed.words[1:])])
        if way and not between(history.works[error.session].edits, error.place, way.place, first=1):
            yield _Failure(Occasion(event, error.message), failed.name, False, way)


def _led(history: History, runs: Sequence[Run]) -> Run | None:
    return next((run for run in runs if history.worked(run) and _lead(history, run)), None)


def _lead(history: History, run: Run) -> str | None:
    """What was typed before its program's name, such as `uv run ` or `.venv/bin/`. None if that cannot be quoted."""
    event, name = history.provenance.event(run.ref), re.escape(program_of(run))
    pattern = rf"(?:^|[;&|(\n])\s*+((?:[^;&|(\n\"'`$]{{0,{_LONGEST_LEAD}}}?[ /])??){name}(?![\w./-])"
    typed = re.search(pattern, event.call) if event and name else None
    return re.sub(r"^(?:(?:do|then|time|g?timeout \S+) )+", "", typed[1]) if typed else None
