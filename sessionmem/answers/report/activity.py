"""How much was done and what it cost, by period, project and model."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Literal

from sessionmem.answers.report.reader import QUOTED, Cited, ReportReader
from sessionmem.answers.report.types import Activity, ActivityGroup, Figure, Tokens
from sessionmem.answers.tables import usage

Unit = Literal["day", "week", "month"]
_MOST_BARS = 60


@dataclass
class _Tally:
    events: Counter[str] = field(default_factory=Counter)  # by session
    tokens: Counter[str] = field(default_factory=Counter)


def activity(reader: ReportReader) -> Activity:
    counts = [count for count in reader.store.query(reader.event_filter).counts() if count.session in reader.sessions]
    days = sorted({count.day for count in counts if count.day and not count.inherited})
    unit = _unit(days)
    tallies: defaultdict[str, defaultdict[str, _Tally]] = defaultdict(lambda: defaultdict(_Tally))

    def tallies_of(session: str, day: str | None, model: str | None) -> list[_Tally]:
        names = {"all": "", "project": reader.sessions[session].project or "no project", "model": model}
        names["period"] = day and _period(day, unit)
        return [tallies[group][name] for group, name in names.items() if name is not None]

    for count in (count for count in counts if not count.inherited):
        for tally in tallies_of(count.session, count.day, reader.sessions[count.session].model):
            tally.events[count.session] += count.events
    metered = set()
    for row in usage(reader.workspace, reader.filters):
        metered.add(row.session)
        for tally in tallies_of(row.session, row.time and row.time[:10], row.model or "unknown"):
            tally.events[row.session] += 0  # It counts as a session even with no event here.
            tally.tokens.update(input=row.input, cached=row.cached, output=row.output)

    requests = _requests(reader)

    def summed(name: str, tally: _Tally, period: bool = False) -> ActivityGroup:
        busiest = (requests[session] for session, _ in tally.events.most_common(QUOTED))
        firsts = (next((c for day, c in asked if not period or _period(day, unit) == name), None) for asked in busiest)
        quoted = reader.quote(filter(None, firsts))
        sizes = {"sessions": len(tally.events), "events": tally.events.total()}
        return ActivityGroup(name=name, **sizes, tokens=Tokens(**tally.tokens), evidence=quoted)

    def leading(group: str) -> tuple[ActivityGroup, ...]:
        ranked = sorted(tallies[group].items(), key=lambda pair: (-pair[1].events.total(), pair[0]))
        return tuple(summed(name, tally) for name, tally in ranked[: reader.limit])

    return Activity(
        first=days[0] if days else None,
        last=days[-1] if days else None,
        figures=_figures(reader, requests),
        inherited=sum(count.events for count in counts if count.inherited),
        tokens=Tokens(**tallies["all"][""].tokens),
        metered_sessions=len(metered),
        unit=unit,
        periods=tuple(summed(name, tallies["period"][name], period=True) for name in _periods(days, unit)),
        projects=leading("project"),
        models=leading("model"),
    )


def _requests(reader: ReportReader) -> defaultdict[str, list[tuple[str, Cited]]]:
    """Each session's own user messages, with their days."""
    found: defaultdict[str, list[tuple[str, Cited]]] = defaultdict(list)
    for name, session in reader.sessions.items():
        for event in reader.store.events(name, ("user",)):
            if not event.inherited and reader.event_filter.overlaps(event.time):
                found[name].append(((event.time or session.started or "")[:10], (event.ref, "")))
    return found


def _figures(reader: ReportReader, requests: dict[str, list[tuple[str, Cited]]]) -> tuple[Figure, ...]:
    work = reader.work
    passed = [(check.ref, check.summary) for check in work.checks if check.passed]
    openings = [asked[0][1] for asked in requests.values() if asked]
    return (
        Figure("sessions", len(reader.sessions), None, reader.quote(reversed(openings))),
        reader.figure("requests", [cited for asked in requests.values() for _, cited in asked]),
        reader.figure("edits", [(edit.ref, edit.path) for edit in work.edits]),
        reader.figure("checks passed", passed, len(work.checks)),
        reader.figure("commits", [(commit.ref, commit.subject) for commit in work.commits]),
    )


def _unit(days: list[str]) -> Unit:
    span = (date.fromisoformat(days[-1]) - date.fromisoformat(days[0])).days if days else 0
    return "day" if span < _MOST_BARS else "week" if span < 7 * _MOST_BARS else "month"


def _period(day: str, unit: Unit) -> str:
    """A day, the Monday of its week, or its month."""
    if unit == "week" and day:
        moment = date.fromisoformat(day)
        return (moment - timedelta(moment.weekday())).isoformat()
    return day[:7] if unit == "month" else day


def _periods(days: list[str], unit: Unit) -> list[str]:
    """Every period from the first day to the last, idle ones too."""
    numbers = [date.fromisoformat(day).toordinal() for day in days]
    every = range(numbers[0], numbers[-1] + 1) if numbers else ()
    return list(dict.fromkeys(_period(date.fromordinal(number).isoformat(), unit) for number in every))
