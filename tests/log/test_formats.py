import base64
import json
import random
import shutil

import duckdb
import pytest

from sessionmem import Archive, ArchiveFormatError, Memory
from sessionmem.log import database, head
from tests.support.archives import FIXTURES, contents, exported, texts
from tests.support.rollouts import Rollout

KEPT = sorted((FIXTURES / "archives").glob("format-*"))


def test_an_archive_of_every_format_is_kept():
    assert [folder.name for folder in KEPT] == [f"format-{number}" for number in range(1, head.FORMAT + 1)]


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


def test_a_migration_runs_once_and_keeps_everything(tmp_path):
    folder = shutil.copytree(KEPT[0], tmp_path / "archive")
    log = folder / "log.duckdb"
    with database.Log(log, read_only=True) as old:
        before = list(old.chunks())
    with Archive(folder) as archive:
        archive.sessions()
        migrated = log.read_bytes()
        assert archive.rebuild(embed=False).format == head.read_head(folder).format == head.FORMAT
    with database.Log(log, read_only=True) as new:
        assert (new.format, list(new.chunks()), log.read_bytes()) == (head.FORMAT, before, migrated)


def test_an_earlier_release_is_shut_out_before_its_store_is_emptied(tmp_path):
    """It reads `head` before each commit, and refuses a newer format."""
    folder = shutil.copytree(KEPT[0], tmp_path / "archive")
    head.write_head(folder, head.Head(1, "", 1))
    with Archive(folder) as archive:
        archive.status()
        assert head.read_head(folder).format == head.FORMAT
        assert archive.sessions().sessions
    with database.Log(folder / "log.duckdb", read_only=True) as log:
        assert log.format == head.FORMAT


def test_a_backup_of_an_earlier_format_is_merged_and_not_migrated(archive, tmp_path):
    backup = shutil.copytree(KEPT[0], tmp_path / "backup")
    assert not archive.ingest([backup]).problems
    assert list(contents(archive)) == list(json.loads((backup / "expected.json").read_text(encoding="utf-8"))["refs"])
    assert (backup / "log.duckdb").read_bytes() == (KEPT[0] / "log.duckdb").read_bytes()


def test_a_damaged_log_of_format_1_is_read_past_the_damage_and_healed(tmp_path):
    folder = shutil.copytree(KEPT[0], tmp_path / "archive")
    files = json.loads((folder / "expected.json").read_text(encoding="utf-8"))["files"]
    with duckdb.connect(str(folder / "log.duckdb")) as connection:
        (seq,) = connection.execute("SELECT seq FROM entries WHERE header LIKE '%get_items%'").fetchall()[0]
        connection.execute("UPDATE slices SET data = 'x'::BLOB WHERE seq = ? AND n = 1", [seq])
    with Archive(folder) as archive:
        assert [gap.path.rpartition("/")[2] for gap in archive.export("raw", tmp_path / "part").gaps] == [
            "get_items.json"
        ]
        assert archive.sessions().sessions
        assert "damaged" in archive.status().warnings[0]
        shutil.copytree(KEPT[0], tmp_path / "backup")
        archive.ingest([tmp_path / "backup"])
        assert (archive.check().ok, archive.status().format) == (True, head.FORMAT)
        back = exported(archive, tmp_path / "out")
    assert all(back[name] == (FIXTURES / source).read_bytes() for name, source in files.items())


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
