"""However an operation is cut short, `check` passes and running it again gives what an undisturbed run gives."""

import itertools
import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest

from sessionmem import Archive
from sessionmem.pipeline import intake, projector
from tests.support import crashes
from tests.support.archives import FIXTURES, contents, everything, exported, lose

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")

SOURCE = FIXTURES / "codex" / "0.130.0" / "fork"
OPERATIONS = ["ingest", "rebuild", "forget", "forget-in-application", "migrate", "heal"]
KILLS = int(os.environ.get("SESSIONMEM_TEST_KILLS", "20"))


class Scene:
    """An archive before an operation, and what it must look like after it."""

    def __init__(self, name, folder, monkeypatch):
        self.name, self.folder, self._monkeypatch = name, folder, monkeypatch
        self._runs = itertools.count()
        self._processes = multiprocessing.get_context("forkserver")
        self._processes.set_forkserver_preload(["duckdb", "tantivy", "filelock", "tests.support.crashes"])
        self.argument = SOURCE
        if name == "migrate":
            shutil.copytree(FIXTURES / "archives" / "format-1", folder / "before")
        elif name != "ingest":
            with Archive(folder / "before", **crashes.scope(name)) as archive:
                archive.ingest([SOURCE], embed=False)
                self.argument = SOURCE if name == "heal" else min(s.id for s in archive.sessions().sessions)
        if name == "heal":
            lose(folder / "before", 2)
        self.expected = self._finish(self.copy())

    def start(self, target, first):
        self.archive = self.copy()
        process = self._processes.Process(target=target, args=(first, self.name, self.archive, self.argument))
        process.start()
        return process

    def signalled(self, number, delay):
        """The exit code after a signal at `delay` seconds into the work, and the seconds that the work took."""
        started = self._processes.Event()
        process = self.start(crashes.announced, started)
        started.wait()
        begin = time.monotonic()
        process.join(delay)
        if process.is_alive():
            os.kill(process.pid, number)
        process.join()
        return process.exitcode, time.monotonic() - begin

    def after_each_commit(self):
        """The archive wherever one run stands still, and at its end. A kill there would leave the same files."""
        running = self.copy()
        code = "import sys; from tests.support import crashes; crashes.stopping_at_commits(*sys.argv[1:])"
        process = subprocess.Popen([sys.executable, "-c", code, self.name, running, self.argument], cwd=FIXTURES.parent)
        try:
            while os.WIFSTOPPED(status := os.waitpid(process.pid, os.WUNTRACED)[1]):
                yield running
                os.kill(process.pid, signal.SIGCONT)
            assert status == 0
            yield running
        finally:
            process.kill()

    def assert_recovers(self):
        assert self._finish(self.archive, check=True) == self.expected
        shutil.rmtree(self.archive, ignore_errors=True)  # A thread of tantivy may still make its lock file.

    def copy(self, source=None):
        source, copy = source or self.folder / "before", self.folder / f"run{next(self._runs)}"
        return shutil.copytree(source, copy) if source.exists() else copy

    def _finish(self, folder, check=False):
        with self._monkeypatch.context() as patch:
            for module, name in (
                (intake, "_CHUNK_BYTES"),
                (intake, "_COMMIT_BYTES"),
                (projector, "_COMMIT_BYTES"),
            ):
                patch.setattr(module, name, getattr(module, name))
            with Archive(folder, **crashes.scope(self.name)) as archive:
                if check and (folder / "log.duckdb").exists() and self.name != "heal":
                    result = archive.check()
                    assert (result.ok, result.repaired) == (True, [])
                crashes.operate(self.name, folder, self.argument)
                assert self.name != "heal" or archive.check().ok
                hits = [hit.ref for hit in archive.search("question", limit=50).hits]
                found = contents(archive), hits, exported(archive, folder / "out"), archive.status().format
            shutil.rmtree(folder / "out")
            if self.name.startswith("forget"):
                assert b"question three" not in everything(folder)
            return found


@pytest.fixture(params=OPERATIONS)
def scene(request, tmp_path, monkeypatch):
    return Scene(request.param, tmp_path, monkeypatch)


def test_killed_at_every_commit_point(scene):
    seen = set()
    for folder in scene.after_each_commit():
        state = hash(frozenset((path, path.is_file() and path.read_bytes()) for path in folder.rglob("*")))
        if state not in seen:
            seen.add(state)
            scene.archive = scene.copy(folder)
            scene.assert_recovers()
    assert len(seen) > (3 if scene.name == "migrate" else 6)


@pytest.mark.parametrize(
    ("number", "times"), [(signal.SIGKILL, KILLS // len(OPERATIONS)), (signal.SIGINT, 4)], ids=["kill", "ctrl-c"]
)
def test_stopped_at_random_moments(scene, number, times):
    moments = random.Random(number)
    code, seconds = scene.signalled(number, None)
    assert code == 0
    stopped = 0
    while stopped < times:
        code, took = scene.signalled(number, moments.uniform(0, seconds))
        scene.assert_recovers()
        stopped += code != 0
        seconds = seconds if code else min(seconds, took)


def test_a_full_disk(scene):
    codes = []
    for size in (1, 10_000, 50_000, 100_000, 200_000):
        process = scene.start(crashes.on_a_full_disk, size)
        process.join()
        codes.append(process.exitcode)
        scene.assert_recovers()
    assert any(codes)
