"""Fuzz OpenCode's and Cursor's stores: `python -m tests.fuzz.stores TARGET -max_total_time=60 -timeout=10`.

Needs atheris. TARGET is `opencode` or `cursor` (databases with cells of other shapes), `tree` (OpenCode's files of
other shapes) or `pieces` (cutting values out of any text).
"""

import atexit
import contextlib
import json
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["sessionmem"]):
    from sessionmem.importers.registry import importers
    from sessionmem.pipeline.privacy import pieces
    from sessionmem.sources import recognition  # noqa: F401

    importers()

from tests.support import feeding, readers, stores

CELLS = [None, 0, -1.5, "", "null", "[]", "x", b"\xff{}"]
TABLES = {
    "opencode": {
        **dict.fromkeys(("session", "session_v2"), ("revert", "time_created", "time_updated", "title", "parent_id")),
        **dict.fromkeys(("message", "part", "session_message"), ("data", "data", "data", "id", "time_created")),
    },
    "cursor": {"cursorDiskKV": ("value", "value", "value", "key")},
}


def chooser(data):
    source = atheris.FuzzedDataProvider(data)
    return lambda n: source.ConsumeIntInRange(0, n - 1), [*readers.ODD_VALUES, source.ConsumeUnicode(8)]


def damaging_cells(name, folder):
    clean, path, tables = folder / "clean", folder / "damaged", TABLES[name]
    if name == "cursor":
        stores.taxing().database(clean)
    else:  # without the fork, for speed
        fork = "SELECT id FROM session WHERE title LIKE '%(fork%'"
        script = "".join(f"DELETE FROM {table} WHERE session_id IN ({fork});" for table in list(tables)[2:])
        stores.execute(stores.opencode(clean, "upgraded"), f"{script} PRAGMA journal_mode = DELETE")

    def run(data):
        choose, values = chooser(data)
        with contextlib.closing(sqlite3.connect(shutil.copyfile(clean, path))) as connection, connection:
            for _ in range(1 + choose(6)):
                table = list(tables)[choose(len(tables))]
                column = tables[table][choose(len(tables[table]))]
                rows = connection.execute(f"SELECT rowid, {column} FROM {table}").fetchall()
                row, cell = rows[choose(len(rows))]
                is_json = isinstance(cell, str) and cell.startswith("{") and choose(8)
                cell = (
                    b"".join(readers.damage([cell.encode()], choose, values)) if is_json else CELLS[choose(len(CELLS))]
                )
                with contextlib.suppress(sqlite3.IntegrityError):
                    connection.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (cell, row))
        reading = feeding.read(path)
        assert not any("failed on it" in problem for problem in reading.problems), reading.problems
        assert b"hush" not in b"".join(reading.records)

    return run


def damaging_files(folder):
    files = sorted(stores.opencode_tree(folder).rglob("*.json"))

    def run(data):
        choose, values = chooser(data)
        at = choose(len(files))
        clean = files[at].read_bytes()
        line = json.dumps(json.loads(clean)).encode()
        files[at].write_bytes(b"\n".join(readers.damage([line], choose, values)))
        for file in (files[at], files[choose(len(files))], files[at - 1]):
            assert not any("failed on it" in problem for problem in feeding.read(file).problems)
        files[at].write_bytes(clean)

    return run


def cut_anything(data):
    pointer, _, text = data.decode(errors="surrogateescape").partition(" ")
    try:
        cut = pieces.without(text, {pointer: "key", "/0": "first", "/a/1": "inner"})
    except ValueError:
        return
    assert cut.count("\n") == text.count("\n")
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return
    json.loads(cut)


def main():
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    name, path = sys.argv[1], Path(folder.name)
    run = cut_anything if name == "pieces" else damaging_files(path) if name == "tree" else damaging_cells(name, path)
    atheris.Setup([sys.argv[0], *sys.argv[2:]], run)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
