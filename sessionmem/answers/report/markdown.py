"""The report as Markdown. Transcript text in it cannot become a link, an image or HTML."""

import re
from collections.abc import Iterator

from sessionmem.answers.advice import wording as advising
from sessionmem.answers.advice.types import Advice
from sessionmem.answers.formats import escaped
from sessionmem.answers.report import wording
from sessionmem.answers.report.types import Report
from sessionmem.terminal import clip, harmless, when


def markdown(report: Report, *, every: bool) -> str:
    return "\n\n".join(_blocks(report, every)) + "\n"


def _blocks(report: Report, every: bool) -> Iterator[str]:
    yield f"# {escaped(wording.title(report))}, {wording.span(report)}"
    for part in wording.opening(report):
        yield from _section(part)
    yield "## Activity"
    yield " · ".join(map(wording.amount, report.activity.figures))
    if report.advice or report.unused:
        yield "## Advice"
    for advice in report.advice:
        yield from _advice(advice)
    yield from (f"{lead}: {escaped(names)}" for lead, names in advising.never_used(report.unused))
    for part in wording.parts(report, every=every):
        yield from _section(part) if part.section.total else ()
    if comparison := report.comparison:
        yield f"## Before and after {when(comparison.at)}"
        rows = (f"| {m.name} | {wording.rate(m.before)} | {wording.rate(m.after)} |" for m in comparison.measures)
        yield "\n".join(["| | before | after |", "|---|---|---|", *rows])
        yield comparison.caution


def _section(part: wording.Part) -> Iterator[str]:
    lines = []
    for finding in part.section.findings:
        refs = " ".join(f"`{event.ref}`" for event in finding.evidence[:2])
        facts = escaped(" · ".join(filter(None, (finding.status, wording.where(finding)))))
        lines.append(f"- {escaped(clip(finding.text, 300))} ({facts} · {refs})")
        lines += [f"  - {escaped(clip(finding.detail, 300))}"] if finding.detail else []
    if more := part.section.total - len(part.section.findings):
        lines.append(f"- and {more:,} more")
    yield f"## {part.title}"
    yield "\n".join(lines) or "None found."


def _advice(advice: Advice) -> Iterator[str]:
    refs = " ".join(f"`{event.ref}`" for event in advice.evidence[:3])
    yield f"### {escaped(advice.line)}"
    yield f"{escaped(advising.grounds(advice))}: {refs}. {escaped(advising.standing(advice))}"
    if advice.diff:
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", advice.diff)), default=0))
        yield f"{fence}diff\n{harmless(advice.diff)}{fence}"
