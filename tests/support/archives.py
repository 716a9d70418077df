"""Looking at a whole archive from outside."""

import json
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import duckdb
import tantivy
import zstandard

from sessionmem.log import slices

FIXTURES = Path(__file__).parents[2] / "fixtures"
_ZSTD = b"\x28\xb5\x2f\xfd"


def contents(archive, paths=True):
    """All that `sessions` and `show` say, for comparing two archives."""
    found = {s["id"]: archive.show(s["id"]).to_dict() for s in archive.sessions().to_dict()["sessions"]}
    if not paths:
        for event in (event for shown in found.values() for event in shown["events"]):
            del event["source"]["path"]
    return found


def texts(archive, session, **wanted):
    events = archive.show(session).events
    return [e.text for e in events if all(getattr(e, name) == value for name, value in wanted.items())]


def exported(archive, folder, **options):
    archive.export("raw", folder, **options)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_gone(archive, *words):
    archive.close()
    found = everything(archive.path).lower()
    assert [word for word in words if word.lower().encode() in found] == []
    assert archive.check().ok


def chat(name, *messages):
    """A ChatGPT conversation in which the user and the assistant take turns."""
    mapping = {
        f"{name}-{n}": {
            "id": f"{name}-{n}",
            "parent": f"{name}-{n - 1}" if n else None,
            "message": {
                "id": f"{name}-{n}",
                "author": {"role": "assistant" if n % 2 else "user"},
                "content": {"content_type": "text", "parts": [text]},
            },
        }
        for n, text in enumerate(messages)
    }
    return {"id": name, "title": None, "create_time": 1e9, "mapping": mapping, "current_node": list(mapping)[-1]}


def lose(folder, *seqs):
    """Overwrite these entries in the log's file, beyond what parity mends."""
    path = folder / "log.duckdb"
    with duckdb.connect(str(path), read_only=True) as connection:
        rows = connection.execute("SELECT seq, data FROM slices").fetchall()
    data = path.read_bytes()
    for seq in (None, *seqs):
        for part in [part for own, part in rows if own == seq and part]:
            data = data.replace(part, bytes(len(part)))
    path.write_bytes(data)


def everything(folder):
    """Every byte that can be got out of an archive's folder: its files, their cells, and all of that decompressed."""
    found = []
    for path in (path for path in folder.rglob("*") if path.is_file()):
        data = path.read_bytes()
        found += [data, *_frames(data)]
        if data.startswith(b"SQLite format 3"):
            found += _sqlite_cells(path)
        elif path.name.startswith("log."):
            found += _log_cells(path)
        elif path.name == "meta.json":
            found += _index_terms(path.parent)
    return b"\n".join(found)


def _frames(data):
    start = data.find(_ZSTD)
    while start >= 0:
        with suppress(zstandard.ZstdError):
            yield zstandard.ZstdDecompressor().decompressobj().decompress(memoryview(data)[start:])
        start = data.find(_ZSTD, start + 1)


def _sqlite_cells(path):
    with closing(sqlite3.connect(path)) as connection:
        for (table,) in connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
            for cell in (cell for row in connection.execute(f'SELECT * FROM "{table}"') for cell in row):
                yield from (cell, *_frames(cell)) if isinstance(cell, bytes) else (str(cell).encode(),)


def _log_cells(path):
    with suppress(duckdb.Error), duckdb.connect(str(path), read_only=True) as connection:
        yield from (header.encode() for (header,) in connection.execute("SELECT header FROM entries").fetchall())
    scan = slices.Scan(path)  # It also finds what lies in free space.
    for found in scan.found:
        yield from (found.header, *_frames(scan.frame(found)))


def _index_terms(folder):
    searcher = tantivy.Index.open(str(folder)).searcher()
    for field in json.loads((folder / "meta.json").read_text())["schema"]:
        if field["type"] == "text" and field["options"].get("indexing"):
            yield from (term.encode() for term, _ in searcher.terms_with_prefix(field["name"], ""))
