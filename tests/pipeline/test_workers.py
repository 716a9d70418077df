"""A large ingest gives the same archive with its worker processes, without them, and when they fail."""

import os

import psutil
import pytest

from sessionmem import Archive
from sessionmem.pipeline import ingest, intake, projector, workers
from tests.support.archives import FIXTURES, contents
from tests.support.rollouts import Rollout

pytestmark = pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="one core starts no workers")


@pytest.fixture
def history(tmp_path):
    rollout = Rollout().user("Read the logs.")
    for number in range(40):
        rollout.command(f"cat part{number}", f"line {number}\n" * 4000 + f"api_key = 9f8e7d6c5b4a3f2e1d0c{number}")
    rollout.rollback(1).lines.append(b'{"timestamp": "cut sh')
    return [rollout.user("A closing remark.").write(tmp_path / "in"), FIXTURES / "codex", FIXTURES / "stories"]


@pytest.fixture
def alone(tmp_path, history):
    with Archive(tmp_path / "alone") as archive:
        return archive.ingest(history, embed=False).to_dict(), contents(archive)


@pytest.fixture
def read_here(alone, monkeypatch):
    """Shares every ingest from now on, in many chunks and commits. Lists the chunks that no worker read."""
    monkeypatch.setattr(ingest, "_SHARED_FROM", 0)
    monkeypatch.setattr(intake, "_CHUNK_BYTES", 50_000)
    monkeypatch.setattr(intake, "_COMMIT_BYTES", 200_000)
    found, read_chunk = [], projector.read_chunk
    monkeypatch.setattr(projector, "read_chunk", lambda *given: found.append(given[1]) or read_chunk(*given))
    return found


def assert_equal(archive, history, alone):
    before = psutil.Process().children()
    assert (archive.ingest(history, embed=False).to_dict(), contents(archive)) == alone
    assert [p.behind for p in archive.status().projections if p.name == "exact"] == [0]
    assert [hit.text for hit in archive.search("closing remark", mode="literal").hits] == ["A closing remark."]
    assert psutil.Process().children() == before


def test_workers_read_every_chunk_and_change_nothing(archive, history, alone, read_here):
    assert_equal(archive, history, alone)
    assert read_here == []


def test_the_ingest_goes_on_where_killed_workers_stopped(archive, history, alone, read_here, monkeypatch):
    read = workers.Workers.read

    def killing(self, chunks, catalogue):
        for reading in read(self, chunks, catalogue):
            yield reading
            for process in self._running.values():
                process.kill()

    monkeypatch.setattr(workers.Workers, "read", killing)
    assert_equal(archive, history, alone)
    assert read_here[0].entry.seq > 1


def test_readings_that_were_not_taken_are_given_to_no_other_chunks(archive, history, alone, read_here, monkeypatch):
    read = workers.Workers.read
    monkeypatch.setattr(workers.Workers, "read", lambda *given: [next(read(*given), None)])
    assert_equal(archive, history, alone)
    assert read_here[0].entry.seq == 2


@pytest.mark.parametrize("executable", ["/no/such/python", "/bin/echo"])
def test_a_host_whose_executable_is_not_python_ingests_alone(
    archive, history, alone, read_here, monkeypatch, executable
):
    monkeypatch.setattr("sys.executable", executable)
    assert_equal(archive, history, alone)
    assert read_here[0].entry.seq == 1
