"""The tables of columns that end docs/sql.md and docs/datasets.md: `python -m tests.support.columns`."""

from pathlib import Path

from sessionmem.answers.tables import TABLES

DOCS = Path(__file__).parents[2] / "docs"
MARK = "<!-- The rest is written by `python -m tests.support.columns`. -->\n"
PARQUET = ("sessions", "events", "episodes", "entities", "edges", "usage")


def _section(table):
    rows = "".join(f"| `{column.name}` | {column.type} | {column.description} |\n" for column in table.columns)
    return f"\n### {table.name}\n\n{table.description}\n\n| Column | Type | Holds |\n|---|---|---|\n{rows}"


def generate():
    """Each page and its text."""
    pages = {DOCS / "datasets.md": PARQUET, DOCS / "sql.md": [name for name in TABLES if name not in PARQUET]}
    return {
        page: page.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "".join(_section(TABLES[n]) for n in names)
        for page, names in pages.items()
    }


if __name__ == "__main__":
    for page, text in generate().items():
        page.write_text(text, encoding="utf-8", newline="\n")
