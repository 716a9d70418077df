"""`sessionmem sql`."""

import sys
from typing import Annotated

from sessionmem.answers.sql import MOST_ROWS, Rows, Value, as_csv
from sessionmem.answers.tables import TABLES
from sessionmem.cli.command import Argument, Invocation, Option, at_most_one, text_or_stdin
from sessionmem.terminal import NARROWEST, Printer, cells, clip, count


def sql(
    cli: Invocation,
    query: Annotated[str | None, Argument("one SELECT in SQLite's dialect; - for standard input", "QUERY")] = None,
    csv: Annotated[bool, Option("print CSV, in which no cell can act as a formula")] = False,
    limit: Annotated[int, Option("at most this many rows", "N", min=1)] = MOST_ROWS,
) -> None:
    """Run a read-only query.

    With no query it lists the views and their columns.

    sessionmem sql "SELECT kind, count(*) FROM events GROUP BY kind"
    """
    at_most_one({"--csv": csv, "--json": cli.json})
    if query is None:
        rows = tuple((t.name, c.name, c.type, c.description) for t in TABLES.values() for c in t.columns)
        result = Rows(columns=("view", "column", "type", "description"), rows=rows)
    else:
        result = cli.archive.sql(text_or_stdin(query), limit)
    cli.emit(result, _render_csv if csv else _render_views if query is None else _render)


def _render_csv(out: Printer, result: Rows) -> None:
    sys.stdout.buffer.write(as_csv(result).encode())


def _render_views(out: Printer, result: Rows) -> None:
    for table in TABLES.values():
        out.wrap(table.description, lead=(table.name, "bold"), indent=13)
        out.wrap(", ".join(column.name for column in table.columns), indent=13, style="dim")


def _render(out: Printer, result: Rows) -> None:
    """A table whose widest columns give way to fit; or, if they cannot, a paragraph for each row."""
    table = [[clip(_text(value), out.width) for value in row] for row in (result.columns, *result.rows)]
    least = [min(max(map(cells, column)), NARROWEST) for column in zip(*table, strict=True)]
    if sum(least) + 2 * (len(least) - 1) > out.width:
        indent = max(map(cells, table[0])) + 2
        for row in table[1:]:
            for name, value in zip(table[0], row, strict=True):
                out.line((name.ljust(indent), "bold"), clip(value, max(out.width - indent, NARROWEST)))
            out.line()
    else:
        out.table(table[0], table[1:])
    out.line((count(len(result.rows), "row"), "dim"))


def _text(value: Value) -> str:
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) and abs(value) < 1e5 else str(value)
