"""The report as one page. This works out what goes where; templates/report.html draws it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from sessionmem.answers.html import render
from sessionmem.answers.report import outline
from sessionmem.answers.report.types import Report, Told
from sessionmem.answers.trace.results import Step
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


@dataclass
class Panels:
    """The evidence that the page's links open. The template adds to it, and draws it last."""

    all: list[Panel] = field(default_factory=list)

    def link(self, title: str, evidence: Sequence[Event], note: str = "", decision: str | None = None) -> str:
        self.all.append(Panel(f"evidence-{len(self.all) + 1}", title, note, evidence, decision))
        return f"#{self.all[-1].id}"


class Mark(NamedTuple):
    told: Told
    left: float  # per cent
    level: int


class Arc(NamedTuple):
    """From the middle of one row of the graph to that of the row that replaced it."""

    start: float
    end: float
    reach: int


def page(report: Report) -> str:
    rows = sorted(report.decisions, key=lambda told: told.decision.project or "")
    return render(
        "report.html",
        title=outline.title(report),
        report=report,
        outline=outline,
        panels=Panels(),
        told={told.decision.id: told for told in report.decisions},
        rows=[(told, _cells(told)) for told in rows],
        sequels={told.decision.superseded_by for told in rows},
        row_height=ROW,
        arcs=_arcs(rows),
        **_timeline(report.decisions),
    )


def _cells(told: Told) -> list[Step | None]:
    """The step to show in each column: the deciding check and the last commit, and otherwise the first."""
    found = ([step for step in told.story if step.role == role] for role in _COLUMNS)
    return [steps[-1 if steps[0].role in ("check", "commit") else 0] if steps else None for steps in found]


def _arcs(rows: Sequence[Told]) -> list[Arc]:
    places = {told.decision.id: place for place, told in enumerate(rows)}
    pairs = [(place, places.get(told.decision.superseded_by or "")) for place, told in enumerate(rows)]
    return [
        Arc((start + 0.5) * ROW + 6, (end + 0.5) * ROW - 6, min(16 + 6 * abs(end - start), 44))
        for start, end in pairs
        if end is not None and end != start
    ]


def _timeline(decisions: Sequence[Told]) -> dict[str, object]:
    """A lane of marks for each project, and the dates beneath. Marks that would cover each other stack up."""
    timed = [(datetime.fromisoformat(told.decision.time), told) for told in decisions if told.decision.time]
    if not timed:
        return {"lanes": {}, "ticks": []}
    first, last = timed[0][0], timed[-1][0]
    lanes: dict[str, list[Mark]] = {}
    for moment, told in timed:
        lane = lanes.setdefault(told.decision.project or "no project", [])
        left = 100 * (moment - first) / (last - first) if last > first else 50
        ends = [max((m.left for m in lane if m.level == level), default=-_APART) for level in range(_LEVELS)]
        level = next((level for level, end in enumerate(ends) if left - end >= _APART), None)
        if level is None:
            level = ends.index(min(ends))
            left = min(ends) + _APART
        lane.append(Mark(told, left, level))
    widest = max(100, *(mark.left for lane in lanes.values() for mark in lane))
    form = "%Y-%m-%d" if (last - first).days >= _TICKS else "%m-%d %H:%M"
    shares = [step / (_TICKS - 1) for step in range(_TICKS)] if last > first else [0.5]
    return {
        "lanes": {name: [m._replace(left=100 * m.left / widest) for m in lane] for name, lane in lanes.items()},
        "ticks": [(1e4 * share / widest, f"{first + (last - first) * share:{form}}") for share in shares],
    }
