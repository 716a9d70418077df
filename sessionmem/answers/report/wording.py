"""The titles, phrases and order of sections that the terminal and the page share."""

from typing import NamedTuple

from sessionmem.answers.report.types import Figure, Finding, Report, Section
from sessionmem.terminal import count, folder_name

KIND_NAMES = {"skill": "Skills", "tool": "Tools", "mcp_server": "MCP servers"}
_SECTIONS = {
    "unchecked_claims": ("Claims with no check seen behind them", "of {} that checks pass", "claim"),
    "recurring_errors": ("Errors that recur across sessions", "of {}", "distinct error"),
    "unfinished": ("Unfinished directions", "", "decision"),
    "skipped_steps": ("Where a skill's steps were left out", "in {} whose steps can be seen", "use"),
    "redone_work": ("Work redone after a compaction", "of {}", "compaction"),
}
_OFTEN_WRONG = ("unchecked_claims", "unfinished", "skipped_steps")
"""The sections of which more than one finding in ten is false on real sessions; see docs/report.md."""
LEFT_OUT = "--all adds what is often wrong: claims, unfinished directions, steps left out and a page's decision graph."
_TONES = {
    "bad": ("contradicted", "unbacked", "came back", "no fix seen", "rewritten", "left failing"),
    "good": ("fix held", "verified"),
    "accent": ("chosen for later", "chosen, never applied", "selected", "applied"),
}


class Part(NamedTuple):
    name: str
    title: str
    tally: str
    section: Section


def opening(report: Report) -> list[Part]:
    """The summary, with which the report of a period begins."""
    if report.filters.keys().isdisjoint(("since", "until")):
        return []
    done, decided, left = report.summary.done, report.summary.decided, report.summary.left_open
    return [
        Part("done", "Done", f"in {done.total:,} of {count(done.of, 'session')}", done),
        Part("decided", "Decided", f"the main {decided.total:,} of {decided.of:,}", decided),
        Part("left_open", "Left open", f"{left.total:,} not seen finished", left),
    ]


def parts(report: Report, *, every: bool) -> list[Part]:
    """The sections, but for those that are often wrong unless `every` one is asked for."""
    found = []
    for name, (title, sample, noun) in _SECTIONS.items():
        if name in _OFTEN_WRONG and not every:
            continue
        section: Section = getattr(report, name)
        tally = f"{section.total:,} {sample.format(count(section.of, noun))}".rstrip()
        found.append(Part(name, title, f"{tally}; often wrong" if name in _OFTEN_WRONG else tally, section))
    return found


def title(report: Report) -> str:
    projects = report.activity.projects
    return folder_name(projects[0].name) if len(projects) == 1 else report.filters.get("project", "All projects")


def span(report: Report) -> str:
    first, last = report.activity.first, report.activity.last
    return " to ".join(dict.fromkeys(filter(None, (first, last)))) or "no dates"


def tone(finding: Finding, part: Part) -> str:
    other = "accent" if part.name == "done" else "warn"
    return next((name for name, statuses in _TONES.items() if finding.status in statuses), other)


def amount(figure: Figure) -> str:
    return f"{figure.count:,}{f' of {figure.of:,}' if figure.of else ''} {figure.label}"


def where(finding: Finding) -> str:
    spread = f"{finding.count} times" if finding.count > 1 else ""
    spread += f" in {len(finding.sessions)} sessions" if finding.sessions[1:] else ""
    return " · ".join(
        filter(None, (spread, finding.project and folder_name(finding.project), (finding.time or "")[:10]))
    )


def rate(figure: Figure) -> str:
    return f"{figure.count / figure.of:.0%} ({figure.count:,} of {figure.of:,})" if figure.of else "no cases"


def short(project: str) -> str:
    """The last two names of a project's path, which tell forks of one repository apart."""
    return "/".join(project.replace("\\", "/").strip("/").split("/")[-2:])
