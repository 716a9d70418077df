"""`sessionmem report`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

from sessionmem.answers.advice.types import Unused
from sessionmem.answers.html import brief
from sessionmem.answers.report import wording
from sessionmem.answers.report.markdown import markdown
from sessionmem.answers.report.types import Activity, Comparison, Finding, Funnel, Report
from sessionmem.cli.advice import print_advice
from sessionmem.cli.command import Invocation, Option, SessionFilters
from sessionmem.terminal import Printer, clip, count, when

_IN_TERMINAL, _ELSEWHERE = 5, 20
_STYLES = {"bad": "red", "good": "green", "accent": "cyan", "warn": "yellow"}
_BLOCKS = " ▁▂▃▄▅▆▇█"
_BAR = 30


def report(
    cli: Invocation,
    html: Annotated[str | None, Option("write one self-contained page instead", "FILE")] = None,
    format: Annotated[str, Option("for the terminal, or as Markdown", "FORMAT", ("text", "markdown"))] = "text",
    compare: Annotated[str | None, Option("compare before and after a date or a skill's last change", "WHEN")] = None,
    limit: Annotated[
        int | None, Option("findings in a section (default: 5; 20 in a page, Markdown or JSON)", "N", min=1)
    ] = None,
    every: Annotated[bool, Option("also show the sections that are often wrong", flags=["--all"])] = False,
    **filters: SessionFilters,
) -> None:
    """See what was done, how your agents really behave, and what to tell them.

    sessionmem report --project . --since "last week"
    sessionmem report --since yesterday --format markdown
    sessionmem report --compare March --html report.html
    """
    limit = limit or (_ELSEWHERE if html or cli.json or format != "text" else _IN_TERMINAL)
    result = cli.archive.report(compare=compare, limit=limit, **filters)
    if html:
        from sessionmem.answers.report.page import page

        Path(html).write_text(page(result, every=every), encoding="utf-8")
    written = markdown(result, every=every) if format == "markdown" else html and f"Wrote {html}"
    cli.emit(result, written or partial(_render, limit=limit, every=every))


def _render(out: Printer, report: Report, limit: int, every: bool) -> None:
    if not report.activity.figures[0].count:
        out.wrap("No session fits. `sessionmem sessions` lists what is in the archive.")
        return
    out.wrap((wording.title(report), "bold"), (f"  {wording.span(report)}", "dim"))
    for part in wording.opening(report):
        _section(out, part)
    if wording.opening(report):
        out.line()
    _activity(out, report.activity)
    out.wrap(" · ".join(f"{figure.count:,} {figure.label}" for figure in report.decision_states), lead="Decisions  ")
    if report.advice:
        _heading(out, "Advice", "`sessionmem review ID` shows a line's evidence and diff")
    for advice in report.advice:
        print_advice(out, advice)
    for funnel in report.funnels:
        _funnel(out, funnel, report.unused, limit)
    for part in wording.parts(report, every=every):
        _section(out, part)
    if report.comparison:
        _comparison(out, report.comparison)
    out.line()
    if not every:
        out.wrap(wording.LEFT_OUT, style="dim")
    out.wrap("`sessionmem show REF` opens a ref. With --html, every figure opens onto its evidence.", style="dim")


def _heading(out: Printer, title: str, note: str = "") -> None:
    out.line()
    out.wrap((title, "bold"), (f"  {note}", "dim"))


def _section(out: Printer, part: wording.Part) -> None:
    _heading(out, part.title, part.tally)
    for finding in part.section.findings:
        _finding(out, finding, _STYLES[wording.tone(finding, part)])
    if more := part.section.total - len(part.section.findings):
        out.line((f"  and {more:,} more (--limit)", "dim"))


def _activity(out: Printer, activity: Activity) -> None:
    out.wrap(" · ".join(map(wording.amount, activity.figures)), lead="Activity   ")
    if len(activity.periods) > 1:
        top = max(period.events for period in activity.periods) or 1
        bars = "".join(_BLOCKS[-(-period.events * 8 // top)] for period in activity.periods[-(out.width - 20) :])
        out.line(" " * 11, (bars, "cyan"), (f" by {activity.unit}", "dim"))
    if activity.inherited:
        out.wrap(f"{count(activity.inherited, 'inherited event')} counted only in the parent", indent=11, style="dim")
    tokens = activity.tokens
    if activity.metered_sessions:
        spent = f"{brief(tokens.input)} in ({brief(tokens.cached)} of them cached), {brief(tokens.output)} out"
        out.wrap(f"{spent}, in {count(activity.metered_sessions, 'session')} that report them", lead="Tokens     ")
        spending = sorted(((m.tokens.input + m.tokens.output, m.name) for m in activity.models), reverse=True)
        models = (f"{name} {brief(total)}" for total, name in spending if total)
        out.wrap(" · ".join(models), indent=11, style="dim")
    if len(activity.projects) > 1:
        projects = (f"{wording.short(project.name)} {project.events:,}" for project in activity.projects)
        out.wrap(" · ".join(projects), (" events", "dim"), lead="Projects   ")


def _funnel(out: Printer, funnel: Funnel, unused: Sequence[Unused], limit: int) -> None:
    _heading(out, wording.KIND_NAMES[funnel.kind], "how many reached each rung")
    top = funnel.rungs[0].count or 1
    for rung in funnel.rungs:
        bar = "█" * -(-rung.count * _BAR // top)
        cited = rung.evidence[0].ref if rung.evidence else ""
        out.line(f"  {rung.label:<10}{rung.count:>4} ", (bar.ljust(_BAR), "cyan"), (f"  {cited}", "dim"))
    shown = sorted(funnel.used, key=lambda one: -one.failures)[:limit]
    width = min(max((len(one.name) for one in shown), default=0), 26)
    for one in shown:
        if funnel.kind == "skill":
            told = f"{one.state}; applied in {one.reached['applied']} of {count(one.reached['selected'], 'session')}"
            told += f", declined in {one.declined}" if one.declined else ""
        else:
            told = f"{one.failures:,} of {count(one.calls, 'call')} failed ({one.failures / (one.calls or 1):.0%})"
        cited = one.evidence[0].ref if one.evidence else ""
        out.wrap(told, (f" {cited}", "dim"), lead=f"  {clip(one.name, width):<{width}}  ")
    if names := [one.name for one in (funnel.unused if funnel.kind == "tool" else unused) if one.kind == funnel.kind]:
        more = f" and {len(names) - 3 * limit} more" if names[3 * limit :] else ""
        out.wrap(", ".join(names[: 3 * limit]) + more, lead=("  Never used: ", "yellow"))


def _finding(out: Printer, finding: Finding, style: str) -> None:
    out.wrap(clip(finding.text, 200), lead="  • ")
    if finding.detail:
        out.wrap(clip(finding.detail, 260), indent=4, style="dim")
    refs = " ".join(event.ref for event in finding.evidence[:2])
    where = f" · {wording.where(finding)}" + ("" if finding.command else f" · {refs}")
    out.wrap((finding.status, style), (where, "dim"), indent=4)
    if finding.command:
        out.line("    ", (finding.command, "cyan"))


def _comparison(out: Printer, comparison: Comparison) -> None:
    changed = f", when {comparison.skill} changed" if comparison.skill else ""
    _heading(out, f"Before and after {when(comparison.at)}{changed}", " ".join(e.ref for e in comparison.evidence))
    rows = [["sessions", *map(str, comparison.sessions)], ["episodes", *map(str, comparison.episodes)]]
    rows += [[m.name, wording.rate(m.before), wording.rate(m.after)] for m in comparison.measures]
    out.table(["", "before", "after"], rows)
    out.wrap(comparison.caution, style="dim")
