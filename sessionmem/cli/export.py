"""`sessionmem export`."""

from typing import Annotated

from sessionmem.answers.episodes import ANY, EPISODE_STATES
from sessionmem.answers.export import FORMATS, VALIDATION
from sessionmem.answers.export.types import Exported
from sessionmem.cli.command import AllFilters, Argument, Invocation, Option
from sessionmem.terminal import Printer, count

_UNITS = {"raw": "source file", "parquet": "episode", "markdown": "session"}


def export(
    cli: Invocation,
    format: Annotated[str, Argument("the original files, a dataset, tables or readable sessions", "FORMAT", FORMATS)],
    dir: Annotated[str, Argument("the folder to write to", "DIR")],
    versions: Annotated[bool, Option("raw: also write each file's earlier versions")],
    state: Annotated[str | None, Option(f"episodes that are {', '.join(EPISODE_STATES)}, or {ANY}", "STATE")] = None,
    label: Annotated[str | None, Option("episodes with this verdict or tag from `review`", "LABEL")] = None,
    validation: Annotated[float, Option("the share of sessions in a dataset's validation split", "SHARE")] = VALIDATION,
    **filters: AllFilters,
) -> None:
    """Write the original files, a dataset or tables.

    Without --state or --label, a dataset takes the episodes that are verified or accepted.

    sessionmem export raw backup
    sessionmem export sft dataset --project . --since March
    """
    wanted = {"state": state, "label": label, **filters}
    cli.emit(cli.archive.export(format, dir, validation=validation, versions=versions, **wanted), _render)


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
