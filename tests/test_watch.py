import json
import os
import queue
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager

import pytest

from sessionmem.pipeline.runner import lock
from sessionmem.pipeline.workspace import Workspace
from sessionmem.watch import Watcher
from tests.conftest import FIXTURES
from tests.support.rollouts import Rollout

PATIENCE = 60


@contextmanager
def watching(archive, *paths, **options):
    """Gives a queue of the batches, once the watcher has caught up."""
    batches, ready = queue.Queue(), threading.Event()
    with closing(Workspace(archive.path)) as workspace:
        watcher = Watcher(workspace, paths, batches.put, batches.put, embed=False, **options)
        thread = threading.Thread(target=watcher.run, args=[ready.set])
        thread.start()
        try:
            assert ready.wait(PATIENCE)
            yield batches
        finally:
            watcher.stop()
            thread.join()


def wait_for(archive, batches, word):
    while not archive.search(word, mode="literal").hits:
        batches.get(timeout=PATIENCE)


@pytest.mark.parametrize("poll", [False, True])
def test_it_catches_up_then_follows_growth_and_new_folders(archive, tmp_path, poll):
    rollout = Rollout().user("An aardvark came first.")
    path = rollout.write(tmp_path / "sessions")

    with watching(archive, tmp_path / "sessions", poll=poll) as batches:
        assert archive.search("aardvark").hits
        with path.open("ab") as file:
            file.write(rollout.assistant("Then a badger.").data[path.stat().st_size :])
            file.flush()
            wait_for(archive, batches, "badger")
        Rollout().user("A capybara, elsewhere.").write(tmp_path / "sessions/2026/03/02")
        wait_for(archive, batches, "capybara")

    assert len(archive.show(rollout.id).events) == 2


def test_it_follows_an_sqlite_store_through_its_write_ahead_log(archive, tmp_path):
    store = shutil.copy(FIXTURES / "agents-sdk/sqlite_session.db", tmp_path / "agents.db")
    message = json.dumps({"role": "user", "content": "A dugong in the log."})

    with closing(sqlite3.connect(store, isolation_level=None)) as writer:
        writer.execute("PRAGMA journal_mode = WAL")
        with watching(archive, store) as batches:
            insert = "INSERT INTO agent_messages (session_id, message_data) SELECT session_id, ? FROM agent_sessions"
            writer.execute(insert, (message,))
            wait_for(archive, batches, "dugong")


def test_a_folder_that_is_made_anew_is_still_followed(archive, tmp_path):
    folder = Rollout().user("An aardvark.").write(tmp_path / "sessions").parent

    with watching(archive, folder) as batches:
        shutil.rmtree(folder)
        rollout = Rollout().user("A badger.")
        rollout.write(folder)
        wait_for(archive, batches, "badger")
        rollout.assistant("A capybara.").write(folder)
        wait_for(archive, batches, "capybara")

    assert archive.search("aardvark").hits


def test_it_holds_no_lock_between_batches_and_outwaits_another_writer(archive, tmp_path):
    rollout = Rollout().user("An aardvark.")
    folder = rollout.write(tmp_path / "sessions").parent

    with watching(archive, folder) as batches:
        with lock(archive.path, "ingest", 0), lock(archive.path, "write", 0):
            rollout.assistant("A badger.").write(folder)
            batches.get_nowait()
            with pytest.raises(queue.Empty):
                batches.get(timeout=1.5)
        wait_for(archive, batches, "badger")


def test_a_broken_file_is_reported_once_and_the_rest_goes_on(archive, tmp_path):
    rollout = Rollout().user("An aardvark.")
    folder = rollout.write(tmp_path / "sessions").parent
    (folder / "rollout-broken.jsonl.zst").write_bytes(b"\x28\xb5\x2f\xfd broken")

    with watching(archive, folder) as batches:
        assert len(batches.get_nowait().problems) == 1
        rollout.assistant("A badger.").write(folder)
        assert batches.get(timeout=PATIENCE).problems == []


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_the_command_runs_once_per_archive_and_stops_cleanly(archive, tmp_path, cli):
    folder = Rollout().user("An aardvark.").write(tmp_path / "sessions").parent
    command = [sys.executable, "-m", "sessionmem", "watch", str(folder), "--json"]

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr.readline().startswith("Watching")
            second = cli("watch", folder)
        finally:
            process.send_signal(signal.SIGTERM)
        out, _ = process.communicate(timeout=PATIENCE)

    assert (second.code, process.returncode) == (1, 0)
    assert "already running" in second.err
    assert json.loads(out)["events"] == 1


def test_with_nothing_to_watch_it_says_so(cli, tmp_path):
    assert "sessionmem watch PATH" in cli("watch").err
    assert "does not exist" in cli("watch", tmp_path / "nowhere").err
