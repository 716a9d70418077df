"""A program that ingests its own open database keeps its locks on it."""

import fcntl
import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from sessionmem.pipeline.workspace import Workspace
from sessionmem.sources import descriptors
from sessionmem.watch import Watcher

_TABLE = "CREATE TABLE agent_messages (id INTEGER PRIMARY KEY, session_id, message_data, created_at)"
_ROW = """INSERT INTO agent_messages (session_id, message_data) VALUES ('s', '{"role": "user", "content": "hi"}')"""
_LOCKED = """import fcntl, sys
for name in sys.argv[1:]:
    try:
        fcntl.lockf(open(name, "r+b"), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        print(name)"""


def locked(folder):
    """The files in which another process meets a lock."""
    done = subprocess.run(
        [sys.executable, "-I", "-S", "-c", _LOCKED, *folder.iterdir()], capture_output=True, text=True
    )
    return {Path(line).name for line in done.stdout.splitlines()}


def watch(archive, folder):
    with closing(Workspace(archive.path)) as workspace:
        watcher = Watcher(workspace, [folder], lambda _: None, pytest.fail, embed=False)
        watcher.run(watcher.stop)


def by_a_link(archive, folder):
    (link := folder.with_name("link.jsonl")).symlink_to(folder / "app.db")
    archive.ingest(link, embed=False)


USES = {
    "the file": lambda archive, folder: archive.ingest(folder / "app.db", embed=False),
    "every file": lambda archive, folder: archive.ingest(folder.iterdir(), embed=False),
    "a link": by_a_link,
    "check": lambda archive, folder: (archive.ingest(folder, embed=False), archive.check(sources=True)),
    "watch": watch,
}


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "live").mkdir()
    return folder


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(("journal", "locks"), [("WAL", {"app.db", "app.db-shm"}), ("DELETE", {"app.db"})])
def test_the_locks_stay(archive, folder, use, journal, locks):
    with closing(sqlite3.connect(folder / "app.db", isolation_level=None)) as own:
        own.executescript(f"PRAGMA journal_mode = {journal}; {_TABLE}; {_ROW}; BEGIN IMMEDIATE")
        USES[use](archive, folder)
        assert locked(folder) == locks
    assert len(archive.sessions().sessions) == 1


def test_so_do_locks_that_this_sqlite_knows_nothing_of(archive, folder):
    with closing(sqlite3.connect(folder / "other.db")) as other:
        other.execute("CREATE TABLE t (n)")
    with (folder / "other.db").open("r+b") as database, (folder / "empty").open("wb") as empty:
        for file in (database, empty):
            fcntl.lockf(file, fcntl.LOCK_EX)
        archive.ingest(folder, embed=False)
        assert locked(folder) == {"other.db", "empty"}


def test_descriptors_do_not_pile_up(archive, folder):
    with closing(sqlite3.connect(folder / "0.db")) as first:
        first.execute("CREATE TABLE t (n)")
    archive.ingest(folder, embed=False)
    for number in range(1, 100):
        shutil.copy(folder / "0.db", folder / f"{number}.db")
    before = len(os.listdir("/dev/fd"))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(archive.ingest, folder, embed=False).result()
    archive.close()
    assert len(os.listdir("/dev/fd")) <= before + descriptors._LINGERING
