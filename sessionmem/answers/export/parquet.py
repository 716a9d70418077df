"""Tables as Parquet, in folders by month. Files are named for their content, so several archives' can be pooled."""

import glob
import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import duckdb
import msgspec

from sessionmem.answers import tables
from sessionmem.answers.export.datasets import card
from sessionmem.answers.export.job import Job, shared
from sessionmem.answers.export.types import ExportedFile
from sessionmem.answers.filters import as_known
from sessionmem.answers.tables import TABLES, Table, rows
from sessionmem.masking import cleaned

_TYPES = {"text": "VARCHAR", "integer": "BIGINT", "boolean": "BOOLEAN", "time": "TIMESTAMPTZ", "list": "VARCHAR[]"}
_OFFLINE: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "threads": 1,
}
_BUFFER = 4_000_000
_LEAST_OBJECT_SIZE = 16_777_216


def write(job: Job, folder: Path) -> None:
    chosen = list(job.episodes())
    own = [one for one in chosen if not ((first := job.store.event(one.episode.ref)) and first.inherited)]
    job.selected += [summary.episode.ref for summary in own]
    sessions = {summary.session.id: summary.session for summary in chosen}
    taken = {summary.episode.id: summary.episode.ref for summary in chosen}
    withheld: set[str] = set()  # the refs of the episodes that were not chosen

    def events() -> Iterator[rows.EventRow]:
        for name, _ in groupby(job.summaries, key=lambda summary: summary.session.id):
            ids = job.store.shared_ids(name)
            for position, event in enumerate(job.store.events(name), 1):
                if event.episode not in taken:
                    withheld.add(event.ref)
                elif job.event_filter.admits(event) and (kept := job.shareable(as_known(event, job.event_filter))):
                    yield tables.event_row(kept, sessions[name], taken[event.episode], position, ids.get(event.id))

    written: dict[str, Iterable[msgspec.Struct]] = {
        "events": events(),
        "sessions": map(tables.session_row, sessions.values()),
        "episodes": tables.episode_rows(job.workspace, own),
        "entities": (row for row in tables.entities(job.workspace, job.filters) if not withheld.issuperset(row.refs)),
        "edges": (row for row in tables.edges(job.workspace, job.filters) if withheld.isdisjoint(row.refs)),
        "usage": (row for row in tables.usage(job.workspace, job.filters) if row.session in sessions),
    }
    with duckdb.connect(config=_OFFLINE | {"temp_directory": str(folder / "spill")}) as connection:
        filled = [name for name, found in written.items() if _write_table(job, connection, TABLES[name], found, folder)]
    if filled:
        card(job, folder, [{"config_name": name, "data_files": f"{name}/*/*.parquet"} for name in filled])


def _write_table(
    job: Job, connection: duckdb.DuckDBPyConnection, table: Table, found: Iterable[msgspec.Struct], folder: Path
) -> bool:
    """Whether there were any rows."""
    counts, longest = _stage(table, found, folder)
    types = {column.name: _TYPES[column.type] for column in table.columns}
    for month, count in sorted(counts.items()):
        staged = folder / f"{month}.jsonl"
        with staged.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        name = f"{table.name}/month={month}/part-{digest}.parquet"
        (folder / name).parent.mkdir(parents=True)
        connection.execute(
            "COPY (SELECT * FROM read_json($source, columns = $types, format = 'newline_delimited',"
            " hive_partitioning = false, maximum_object_size = $size))"
            " TO $target (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 16384)",
            {
                "source": glob.escape(str(staged)),
                "types": types,
                "size": max(longest + 1, _LEAST_OBJECT_SIZE),
                "target": str(folder / name),
            },
        )
        staged.unlink()
        job.files.append(ExportedFile(name, count))
    return bool(counts)


def _stage(table: Table, found: Iterable[msgspec.Struct], folder: Path) -> tuple[Counter[str], int]:
    """Write the masked rows as JSON Lines, a file for each month. Gives their counts and the longest line's size."""
    timed = next(column.name for column in table.columns if column.type == "time")
    counts, longest = Counter[str](), 0
    for month, run in groupby(found, key=lambda row: (getattr(row, timed) or "unknown")[:7]):
        with (folder / f"{month}.jsonl").open("ab", buffering=_BUFFER) as file:
            for row in run:
                line = msgspec.json.encode({name: _masked(name, getattr(row, name)) for name in row.__struct_fields__})
                file.write(line + b"\n")
                counts[month] += 1
                longest = max(longest, len(line))
    return counts, longest


def _masked(column: str, value: object) -> object:
    """An event's text is masked already, and is most of the work."""
    return value if column == "text" else cleaned(value, shared)
