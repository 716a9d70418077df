"""A project over time: its decisions, constraints, skills, recurring errors and ideas. And the report."""

from datetime import datetime
from typing import NamedTuple, cast

from sessionmem.answers.entities import Entity
from sessionmem.answers.report.page import layout
from sessionmem.derive.corrections import CONFIRMED, Judgement
from sessionmem.errors import UsageError
from sessionmem.web.visit import Reply, Visit, day

_KINDS = {
    "decision": "Decisions",
    "constraint": "Constraints",
    "skill": "Skills",
    "error": "Recurring errors",
    "idea": "Ideas",
}
_ROWS = 100  # on a page
_SLOTS = 48  # across the chart
_FEW = 6  # A dot of fewer rows is never drawn at full size.


class Row(NamedTuple):
    """`time` is when the entity first came up. A skill's is when it was first more than on offer."""

    time: str | None
    entity: Entity


class Dot(NamedTuple):
    """The rows of one kind in a slot of time. `place` is that of the latest among its kind's."""

    left: float  # per cent
    rows: list[Row]
    place: int


def project(visit: Visit) -> Reply:
    kind, page = visit.text("kind"), max(visit.number("page", 1), 1)
    if kind and kind not in _KINDS:
        raise UsageError(f"A project's page has no kind {kind!r}. Choose from {', '.join(_KINDS)}.")
    found = {each: visit.archive.entities(each, project=visit.name, evidence=False) for each in _KINDS}
    rows = {each: _latest_first([_row(one) for one in own.entities if _is_told(one)]) for each, own in found.items()}
    listed = rows[kind] if kind else _latest_first([row for own in rows.values() for row in own])
    days: dict[str, list[tuple[int, Entity]]] = {}
    for place, row in list(enumerate(listed))[(page - 1) * _ROWS : page * _ROWS]:
        days.setdefault(day(row.time), []).append((place, row.entity))
    times = sorted(row.time for own in rows.values() for row in own if row.time)
    dots = {each: _dots(own, times[0], times[-1]) for each, own in rows.items()} if times else {}
    return visit.page(
        "project.html",
        *found.values(),
        name=visit.name,
        known=visit.archive.sessions(0),
        kinds=_KINDS,
        kind=kind,
        rows=rows,
        dots=dots,
        fullest=max([_FEW, *(len(dot.rows) for own in dots.values() for dot in own)]),
        span=times[:1] + times[-1:],
        days=days,
        unused=[one for one in found["skill"].entities if not _is_told(one)],
        page=page,
        pages=-(-len(listed) // _ROWS),
        page_size=_ROWS,
        confirmed=CONFIRMED,
    )


def judge(visit: Visit) -> Reply:
    """Confirm or reject a constraint, in each of the events that state it."""
    kind, name, refs, judgement = (visit.text(field) or "" for field in ("kind", "name", "refs", "judgement"))
    for ref in refs.split() or [""]:
        visit.archive.correct(ref, cast(Judgement, judgement), kind=kind, name=name.replace("\r\n", "\n"))
    return visit.page("judged.html", kind=kind, name=name, refs=refs.split(), judgement=judgement)


def report(visit: Visit) -> Reply:
    found = visit.archive.report(**visit.texts("project", "session", "producer", "since", "until"))
    return visit.page(
        "served_report.html", found, **layout(found, every=bool(visit.text("every")), command=visit.command)
    )


def _is_told(entity: Entity) -> bool:
    return entity.count > 1 if entity.kind == "error" else entity.state != "available" and not entity.lead


def _row(entity: Entity) -> Row:
    times = [step.time for step in entity.transitions if step.time and step.state != "available"]
    return Row(min(times, default=None), entity)


def _latest_first(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row.time or "", reverse=True)


def _dots(rows: list[Row], first: str, last: str) -> list[Dot]:
    start = datetime.fromisoformat(first)
    span, slots = datetime.fromisoformat(last) - start, dict[int, Dot]()
    for place, row in enumerate(rows):
        if row.time:
            slot = round(_SLOTS * ((datetime.fromisoformat(row.time) - start) / span if span else 0.5))
            slots.setdefault(slot, Dot(100 * slot / _SLOTS, [], place)).rows.append(row)
    return list(slots.values())
