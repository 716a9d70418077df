"""`sessionmem export` and `sql`: getting data out."""

import sys
from functools import partial
from typing import Annotated, Any

from sessionmem.answers.episodes import ANY, EPISODE_STATES
from sessionmem.answers.export import FORMATS, VALIDATION
from sessionmem.answers.export.types import TIMEOUT, Exported
from sessionmem.answers.sql import MOST_ROWS, Rows, Value, as_csv
from sessionmem.answers.tables import TABLES
from sessionmem.cli.command import AllFilters, Argument, Invocation, Option, at_most_one, confirm, text_or_stdin
from sessionmem.terminal import NARROWEST, Printer, cells, clip, count

_evals = partial(Option, panel="For evals")
_UNITS = {"evals": "case", "raw": "source file", "parquet": "episode", "markdown": "session"}


def export(
    cli: Invocation,
    format: Annotated[str, Argument("the original files, a dataset, tables or readable sessions", "FORMAT", FORMATS)],
    dir: Annotated[str, Argument("the folder to write to", "DIR")],
    versions: Annotated[bool, Option("raw: also write each file's earlier versions")],
    state: Annotated[str | None, Option(f"episodes that are {', '.join(EPISODE_STATES)}, or {ANY}", "STATE")] = None,
    label: Annotated[str | None, Option("episodes with this verdict or tag from `review`", "LABEL")] = None,
    validation: Annotated[float, Option("the share of sessions in a dataset's validation split", "SHARE")] = VALIDATION,
    repo: Annotated[str | None, _evals("take this repository's tasks, and read their commits from it", "DIR")] = None,
    prove: Annotated[bool, _evals("keep the cases whose check fails before the solution and passes after")] = False,
    setup: Annotated[str | None, _evals("run this in each clone before the check, such as `npm ci`", "COMMAND")] = None,
    timeout: Annotated[float, _evals("how long one run may take", "SECONDS")] = TIMEOUT,
    yes: Annotated[bool, _evals("run the checks without asking", flags=("--yes", "-y"))] = False,
    **filters: AllFilters,
) -> int:
    """Write the original files, a dataset or tables.

    Without --state or --label, a dataset takes the episodes that are verified or accepted.

    sessionmem export raw backup
    sessionmem export sft dataset --project . --since March
    sessionmem export evals cases --repo . --prove
    """

    def approve(commands: tuple[str, ...]) -> bool:
        cli.progress.close()
        out = Printer(sys.stderr)
        out.wrap(f"These commands come from transcripts. They run as you, in scratch clones of {repo}:")
        for line in (line for command in commands for line in f"$ {command}".split("\n")):
            out.line(f"  {line}")
        out.wrap("They also run the code and the tests that the agent wrote.")
        if not yes:
            confirm("Run them?", "Nothing was run.", "Add --yes to run them.")
        return True

    wanted: dict[str, Any] = {"state": state, "label": label, "repo": repo, **filters}
    wanted |= {"prove": prove, "approve": approve, "setup": setup, "timeout": timeout, "progress": cli.progress}
    result = cli.archive.export(format, dir, validation=validation, versions=versions, **wanted)
    cli.emit(result, _render)
    return 1 if result.gaps else 0


def _render(out: Printer, result: Exported) -> None:
    out.line(f"Wrote {count(result.selected, _UNITS.get(result.format, 'example'))} to {result.folder}")
    rows: dict[str, int] = {}
    for file in result.files:
        name = file.path.partition("/month=")[0]
        if file.rows is not None and not name.startswith("refs/"):
            rows[name] = rows.get(name, 0) + file.rows
    for name, number in rows.items():
        out.line(f"{number:>8,}  {name}")
    if result.left_out:
        out.line("Left out (manifest.json has the ids):")
    for reason, number in sorted(result.left_out.items(), key=lambda pair: -pair[1]):
        out.line((f"{number:>8,}  {reason}", "dim"))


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
    cli.emit(result, _render_csv if csv else _render_views if query is None else _render_rows)


def _render_csv(out: Printer, result: Rows) -> None:
    sys.stdout.buffer.write(as_csv(result).encode())


def _render_views(out: Printer, result: Rows) -> None:
    for table in TABLES.values():
        out.wrap(table.description, lead=(table.name, "bold"), indent=13)
        out.wrap(", ".join(column.name for column in table.columns), indent=13, style="dim")


def _render_rows(out: Printer, result: Rows) -> None:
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
