"""The report as one page. This works out what goes where; templates/report.html draws it."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from sessionmem.answers.advice import wording as advising
from sessionmem.answers.html import render
from sessionmem.answers.report import wording
from sessionmem.answers.report.types import DecisionStory, Report
from sessionmem.answers.trace.story import Decision, Step
from sessionmem.model import Event

ROW = 76
"""The height of a row of the decision graph, in pixels."""

_COLUMNS = ("problem", "choice", "edit", "check", "commit")
_TICKS = 5
_APART = 1.6  # per cent of the timeline's width that two marks on one level keep between them
_LEVELS = 3


class Panel(NamedTuple):
    id: str
    title: str
    note: str
    evidence: Sequence[Event]
    decision: str | None


class Panels(list[Panel]):
    """The evidence that the page's links open. The template adds to it, and draws it last."""

    def link(self, title: str, evidence: Sequence[Event], note: str = "", decision: str | None = None) -> str:
        self.append(Panel(f"evidence-{len(self) + 1}", title, note, evidence, decision))
        return f"#{self[-1].id}"


class Mark(NamedTuple):
    decision: Decision
    left: float  # per cent
    level: int


class Arc(NamedTuple):
    """From the middle of one row of the graph to that of the row that replaced it."""

    start: float
    end: float
    reach: int


def page(report: Report, *, every: bool = False) -> str:
    return render("report.html", **layout(report, every=every))


def _command(*words: str) -> str:
    return " ".join(["sessionmem", *words])


def layout(report: Report, *, every: bool, command: Callable[..., str] = _command) -> dict[str, Any]:
    """The values that the template needs. `command` makes a command line of its words."""
    rows = sorted(report.decisions, key=lambda one: one.decision.project or "")
    return dict(
        title=wording.title(report),
        report=report,
        wording=wording,
        advising=advising,
        review=partial(command, "review"),
        every=every,
        panels=Panels(),
        stories={one.decision.id: one for one in report.decisions},
        rows=[(one, _cells(one)) for one in rows],
        sequels={one.decision.superseded_by for one in rows},
        row_height=ROW,
        arcs=_arcs(rows),
        **_timeline([one.decision for one in report.decisions]),
    )


def _cells(one: DecisionStory) -> list[Step | None]:
    """The step to show in each column: the deciding check and the last commit, and otherwise the first."""
    found = ([step for step in one.story if step.role == role] for role in _COLUMNS)
    return [steps[-1 if steps[0].role in ("check", "commit") else 0] if steps else None for steps in found]


def _arcs(rows: Sequence[DecisionStory]) -> list[Arc]:
    places = {one.decision.id: place for place, one in enumerate(rows)}
    pairs = [(place, places.get(one.decision.superseded_by or "")) for place, one in enumerate(rows)]
    return [
        Arc((start + 0.5) * ROW + 6, (end + 0.5) * ROW - 6, min(16 + 6 * abs(end - start), 44))
        for start, end in pairs
        if end is not None and end != start
    ]


def _timeline(decisions: Sequence[Decision]) -> dict[str, object]:
    """A lane of marks for each project, and the dates beneath. Marks that would cover each other stack up."""
    timed = [(datetime.fromisoformat(decision.time), decision) for decision in decisions if decision.time]
    if not timed:
        return {"lanes": {}, "ticks": []}
    first, last = timed[0][0], timed[-1][0]
    lanes: dict[str, list[Mark]] = {}
    for moment, decision in timed:
        lane = lanes.setdefault(decision.project or "no project", [])
        left = 100 * (moment - first) / (last - first) if last > first else 50
        ends = [max((m.left for m in lane if m.level == level), default=-_APART) for level in range(_LEVELS)]
        level = next((level for level, end in enumerate(ends) if left - end >= _APART), None)
        if level is None:
            level = ends.index(min(ends))
            left = min(ends) + _APART
        lane.append(Mark(decision, left, level))
    widest = max(100, *(mark.left for lane in lanes.values() for mark in lane))
    form = "%Y-%m-%d" if (last - first).days >= _TICKS else "%m-%d %H:%M"
    shares = [step / (_TICKS - 1) for step in range(_TICKS)] if last > first else [0.5]
    return {
        "lanes": {name: [m._replace(left=100 * m.left / widest) for m in lane] for name, lane in lanes.items()},
        "ticks": [(1e4 * share / widest, f"{first + (last - first) * share:{form}}") for share in shares],
    }
