"""Programs that the sandbox keeps stopping, so that each session first lets them fail."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sessionmem.answers.advice.lessons import Gist, History, Lesson, Occasion, Point, as_code, is_spread, program_of
from sessionmem.derive import grouped
from sessionmem.derive.work import Error, Run
from sessionmem.text import prose

_DENIED = re.compile(
    r"(?i)operation not permitted|could not resolve host|network is unreachable|error connecting to \S+\w"
)
_NEXT = 8  # commands after a failure, among which it may be repeated
_NAMED = 3


class _Denial(NamedTuple):
    met: Occasion
    run: Run
    again: Run | None  # the same words, which then got through


def lessons(history: History) -> Iterator[Lesson]:
    """For a program that was denied in two sessions, whatever it tried, if the same command then got through."""
    denials = (one for work in history.works.values() for error in work.errors for one in _denial(history, error))
    for name, own in grouped(denials, lambda one: program_of(one.run)).items():
        cured = [(one, event) for one in own if one.again and (event := history.provenance.event(one.again.ref))]
        if cured and is_spread(one.met.event for one in own):
            names = list(dict.fromkeys(f"`{one.run.name}`" for one in own))[-_NAMED:]
            last, worked = cured[-1]
            said = as_code(last.met.words if len(names) == 1 else _DENIED.findall(last.met.words)[0])
            fail, them = ("fails", "it") if len(names) == 1 else ("fail", "them")
            text = f"In the sandbox, {' and '.join(names)} {fail} with {said}. Ask to run {them} outside."
            point = Point(text, (Gist(prose.topic(name), one_of=prose.topic("sandbox escalate escalation")),))
            yield Lesson("error", (point,), tuple(one.met for one in own), (Occasion(worked, ""),))


def _denial(history: History, error: Error) -> Iterator[_Denial]:
    event = history.provenance.event(error.ref) if _DENIED.search(error.message) else None
    if event and (runs := [run for run in history.runs_of(event) if run.step <= error.step]):
        later = history.runs_after(event, _NEXT)
        repeats = [(run, history.provenance.event(run.ref)) for run in later if run.words == runs[-1].words]
        through = (run for run, own in repeats if own and own.ok and not _DENIED.search(own.output))
        yield _Denial(Occasion(event, error.message), runs[-1], next(through, None))
