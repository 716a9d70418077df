import os
import threading
import time
from contextlib import closing

import pytest

from sessionmem import Archive, ArchiveBusyError, Memory
from sessionmem.pipeline import ingest, intake
from sessionmem.pipeline.runner import lock
from sessionmem.pipeline.workspace import Workspace
from sessionmem.pipeline.writing import add_notes
from tests.support.archives import FIXTURES, contents, everything, exported, texts
from tests.support.rollouts import Rollout


@pytest.fixture
def other(tmp_path):
    with Archive(tmp_path / "other") as archive:
        yield archive


def note(archive, subject):
    workspace = Workspace(archive.path)
    add_notes(workspace, [("remark", subject, {"text": subject}, None)])
    workspace.close()


def notes(archive):
    workspace = Workspace(archive.path)
    found = workspace.store.notes("remark")
    workspace.close()
    return found


def test_a_merge_into_an_empty_folder_is_a_backup(archive, other, tmp_path):
    migrate = FIXTURES / "codex" / "0.177.3" / "migrate"
    for path in (migrate / "before", migrate, FIXTURES / "agents-sdk" / "get_items.json"):
        other.ingest([path])
    note(other, "a label")
    with Memory(other.path, tenant="acme") as memory:
        memory.add(user_id="u1", session_id="s", messages=[{"role": "user", "content": "I live in Oslo."}])
    log = (other.path / "log.duckdb").read_bytes()

    archive.ingest([other.path])

    assert contents(archive) == contents(other)
    assert exported(archive, tmp_path / "a", versions=True) == exported(other, tmp_path / "b", versions=True)
    assert notes(archive) == notes(other)
    with Archive(archive.path, tenant="acme", user="u1") as scoped:
        assert texts(scoped, "s") == ["I live in Oslo."]
    assert archive.ingest([other.path]).bytes == 0
    assert (other.path / "log.duckdb").read_bytes() == log
    assert archive.check().ok


def test_two_archives_converge(archive, other, tmp_path):
    shared = Rollout().user("Start.").command("make", "building", None)
    path = shared.write(tmp_path / "in")
    path.write_bytes(shared.data[:-1])
    archive.ingest([path, Rollout().user("Only here.").write(tmp_path / "in")])
    other.ingest(
        [shared.assistant("Built.").write(tmp_path / "in"), Rollout().user("Only there.").write(tmp_path / "in")]
    )
    note(archive, "ours")
    note(other, "theirs")

    archive.ingest([other.path])
    other.ingest([archive.path])

    assert contents(archive) == contents(other)
    assert len(contents(archive)) == 3
    assert exported(archive, tmp_path / "out", versions=True)[path.name] == shared.data
    assert notes(archive) == notes(other)
    assert archive.ingest([other.path]).bytes == other.ingest([archive.path]).bytes == 0
    assert archive.ingest([shared.user("Next.").write(tmp_path / "in")]).events == 1
    assert archive.check().ok


@pytest.mark.parametrize("erased_here", [False, True])
def test_erasures_hold_on_both_sides(archive, other, tmp_path, erased_here):
    gone, kept = Rollout().user("About the ocelot."), Rollout().user("The key is zq81Marmoset.")
    for side in (archive, other):
        side.ingest([gone.write(tmp_path / "in"), kept.write(tmp_path / "in")])
    eraser = archive if erased_here else other
    eraser.forget(session=gone.id)
    eraser.forget(text="zq81Marmoset")

    archive.ingest([other.path])
    archive.ingest([tmp_path / "in"], thorough=True)

    assert list(contents(archive)) == [kept.id]
    assert texts(archive, kept.id) == ["The key is [forgotten]."]
    assert archive.ingest([other.path]).bytes == 0
    archive.close()
    found = everything(archive.path).lower()
    assert b"ocelot" not in found
    assert b"marmoset" not in found


@pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="one core indexes after the ingest, not beside it")
def test_an_erasure_is_merged_while_a_large_ingest_is_being_indexed(archive, other, tmp_path, monkeypatch):
    monkeypatch.setattr(ingest, "_SHARED_FROM", 0)
    monkeypatch.setattr(intake, "_COMMIT_BYTES", 1)
    gone, large = Rollout().user("the walrus"), Rollout().user("the heron").command("cat log", "a line\n" * 200_000)
    other.ingest([gone.write(tmp_path / "theirs")])
    other.forget(session=gone.id)
    files = [gone.write(tmp_path / "in"), large.write(tmp_path / "in"), Rollout().user("hi").write(tmp_path / "in")]
    size, indexing = sum(file.stat().st_size for file in files), threading.Event()

    def await_the_indexer(stage, done, total):
        while done >= size and not indexing.is_set():
            time.sleep(0.05)
            try:
                with lock(archive.path, "exact", 0):
                    pass
            except ArchiveBusyError:
                indexing.set()

    def run():
        with closing(Workspace(archive.path)) as workspace:
            ingest.ingest(workspace, [*files, other.path], embed=False, progress=await_the_indexer)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(120)
    assert not thread.is_alive(), "the ingest and its indexer wait for each other"
    assert [hit.session for hit in archive.search("walrus heron").hits] == [large.id]
