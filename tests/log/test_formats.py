import base64
import json
import random
import shutil

import duckdb
import pytest

from sessionmem import Archive, ArchiveFormatError, Memory
from sessionmem.log import database, head, migrations
from sessionmem.pipeline import runner
from tests.support import crashes
from tests.support.archives import FIXTURES, contents, exported, texts
from tests.support.rollouts import Rollout

KEPT = sorted((FIXTURES / "archives").glob("format-*"))


def test_an_archive_of_every_format_is_kept():
    assert [folder.name for folder in KEPT] == [f"format-{number}" for number in range(1, head.FORMAT + 1)]
    assert len(migrations.STEPS) == head.FORMAT


@pytest.mark.parametrize("folder", KEPT, ids=lambda folder: folder.name)
def test_a_kept_archive_opens_whole(folder, tmp_path):
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    with Archive(shutil.copytree(folder, tmp_path / "archive")) as archive:
        assert archive.check().ok
        refs = {name: [event["ref"] for event in shown["events"]] for name, shown in contents(archive).items()}
        assert refs == expected["refs"]
        files = exported(archive, tmp_path / "out")
        for name, source in expected["files"].items():
            assert files[name] == (FIXTURES / source).read_bytes()
        assert archive.ingest([FIXTURES / expected["forgotten"]]).events == 0
        assert [e.problem for e in archive.experience(expected["experience"]).experiences] == [expected["experience"]]
        with Archive(archive.path, tenant="acme", user="u1") as scoped:
            assert texts(scoped, "chat") == [expected["message"]]
    with Memory(tmp_path / "archive", tenant="acme") as memory:
        assert "Lisbon" in str(memory.search(user_id="u1", query="Where do I live?"))


def test_a_record_larger_than_the_databases_memory_comes_back(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_idle", [])
    monkeypatch.setitem(database._SETTINGS, "memory_limit", "30MB")
    rollout = Rollout().user("Look at this.")
    rollout.lines.append(b'{"type":"image","payload":"%b"}' % base64.b64encode(random.Random(0).randbytes(32 << 20)))
    path = rollout.write(tmp_path / "in")
    archive.ingest([path])
    assert exported(archive, tmp_path / "out") == {path.name: rollout.data}


def test_a_migration_runs_once_and_keeps_everything(archive, tmp_path, monkeypatch):
    archive.ingest([Rollout().user("Hello.").write(tmp_path / "in")])
    before = contents(archive)
    monkeypatch.setattr(migrations, "STEPS", list(migrations.STEPS))
    for module in (head, runner):
        monkeypatch.setattr(module, "FORMAT", head.FORMAT)
    crashes.add_format()
    assert contents(archive) == before
    assert archive.rebuild().format == len(migrations.STEPS)


@pytest.mark.parametrize("with_head", [True, False])
def test_a_newer_format_is_refused_untouched(archive, tmp_path, with_head):
    path = Rollout().user("Hello.").write(tmp_path / "in")
    archive.ingest([path])
    archive.close()
    with duckdb.connect(str(archive.path / "log.duckdb")) as connection:
        connection.execute("UPDATE meta SET format = 99")
    (archive.path / "head").write_text('{"format": 99}' if with_head else "")

    def files():
        return {path: path.read_bytes() for path in archive.path.rglob("*") if path.is_file() and path.stat().st_size}

    before = files()
    for operation in (archive.sessions, archive.rebuild, archive.check, lambda: archive.ingest([path])):
        with pytest.raises(ArchiveFormatError, match="Upgrade sessionmem"):
            operation()
    with pytest.raises(ArchiveFormatError), Archive(tmp_path / "other") as other:
        other.ingest([archive.path])
    archive.close()
    assert files() == before
