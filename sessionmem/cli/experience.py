"""`sessionmem experience`."""

from typing import Annotated

from sessionmem.answers.experience.finding import Experiences, lines, status_line
from sessionmem.cli.command import FreeText, Invocation, Option, at_most_one, text_or_stdin
from sessionmem.derive.experience import Experience
from sessionmem.errors import UsageError
from sessionmem.terminal import Printer, Span, count

_STYLES = {"Failed": "red", "Worked": "green", "Check": "green", "Later": "yellow", "Problem": "bold"}


def experience(
    cli: Invocation,
    query: Annotated[str | None, FreeText("a problem, an error or an id; - for standard input", "QUERY")] = None,
    export: Annotated[str | None, Option("write every shared record to a file for another archive", "FILE")] = None,
    source: Annotated[str | None, Option("take in the records of such a file", "FILE", flags=["--import"])] = None,
    limit: Annotated[int, Option("at most this many", "N", min=1)] = 3,
    leads: Annotated[bool, Option("also show unproven records, marked as leads")] = False,
) -> None:
    """Find what was tried for a problem, and what worked.

    sessionmem experience "database is locked"
    sessionmem experience --export lessons.json
    """
    at_most_one({"a query": query, "--export": export, "--import": source})
    if export:
        done = cli.archive.export_experience(export)
        left = f" Left out {done.skipped:,} private or rejected." if done.skipped else ""
        cli.emit(done, f"Wrote {count(done.experiences, 'experience')} to {done.path}.{left}")
    elif source:
        done = cli.archive.import_experience(source)
        known = f" {done.skipped:,} were here already." if done.skipped else ""
        cli.emit(done, f"Imported {count(done.experiences, 'experience')} from {done.path}.{known}")
    elif query is None:
        raise UsageError("Describe the problem, paste its error, or give --export or --import.")
    else:
        cli.emit(cli.archive.experience(text_or_stdin(query), limit, leads=leads), _render)


def print_experience(out: Printer, record: Experience) -> None:
    where = (record.environment.get("project"), record.time and record.time[:10], record.origin)
    out.wrap((record.id, "cyan"), ("  " + " · ".join(filter(None, where)), "dim"))
    sound = record.verified and not (record.overturned or record.lead)
    out.wrap(status_line(record), style="green" if sound else "yellow")
    for label, text, ref in lines(record):
        cited: list[Span] = [(f" {ref}", "cyan")] if ref else []
        out.wrap(text, *cited, lead=(f"  {label}", _STYLES.get(label, "dim")), indent=11)


def _render(out: Printer, result: Experiences) -> None:
    if not result.experiences:
        out.wrap("No experience with this problem. Try `--leads` for unproven work, or `sessionmem search`.")
    for place, record in enumerate(result.experiences):
        if place:
            out.line()
        print_experience(out, record)
