import json
import random
import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest

from sessionmem import Archive
from tests.support.archives import FIXTURES, contents, exported, lose
from tests.support.rollouts import Rollout


@pytest.fixture
def filled(archive):
    archive.ingest([FIXTURES / "stories" / "citas" / "sessions"])
    archive.close()
    return archive


def test_a_flipped_byte_is_found_unless_it_lies_in_free_space(filled, tmp_path):
    log = filled.path / "log.duckdb"
    sound, files = log.read_bytes(), exported(filled, tmp_path / "sound")
    used = [offset for offset in range(len(sound)) if sound[offset]]
    found = 0
    for offset in random.Random(1).sample(used, 25):
        log.write_bytes(sound[:offset] + bytes([sound[offset] ^ 0x10]) + sound[offset + 1 :])
        if filled.check().ok:
            assert exported(filled, tmp_path / str(offset)) == files
        else:
            found += 1
    assert found >= 15


def test_damage_is_named_by_source_and_session(cli, archive, tmp_path):
    rollouts = [Rollout().user(f"Session {number}.") for number in range(3)]
    paths = [rollout.write(tmp_path / "in") for rollout in rollouts]
    archive.ingest(paths)
    lose(archive.path, 2)
    ran = cli("check", "--json")
    (gap,) = (damage for damage in json.loads(ran.out)["damage"] if damage["path"])
    assert (ran.code, gap["path"], gap["lines"], gap["sessions"]) == (1, str(paths[1]), [1, 4], [rollouts[1].id])
    assert f"{paths[1]}, lines 1 to 4" in cli("check").out
    ran = cli("export", "raw", tmp_path / "out")
    assert (ran.code, "lines 1 to 4" in " ".join(ran.err.split())) == (1, True)
    assert [(tmp_path / "out" / path.name).read_bytes() for path in paths] == [rollouts[0].data, b"", rollouts[2].data]


@pytest.mark.parametrize("name", ["events", "exact", "provenance"])
@pytest.mark.parametrize("harm", ["deleted", "overwritten", "holed"])
def test_damaged_derived_data_is_made_anew(filled, name, harm):
    def answers(archive):
        return contents(archive), archive.search("citas").to_dict(), archive.entities().to_dict()

    expected = answers(filled)
    filled.close()
    folder = filled.path / "derived" / name
    if harm == "deleted":
        shutil.rmtree(folder)
    else:
        path = max((path for path in folder.rglob("*") if path.is_file()), key=lambda path: path.stat().st_size)
        data = path.read_bytes()
        kept = len(data) // 2 if harm == "holed" else 0
        path.write_bytes(data[:kept] + b"\xa5" * (len(data) - kept))
    with Archive(filled.path) as archive:
        result = archive.check()
        assert result.ok
        assert [repair.partition(":")[0] for repair in result.repaired] == ([] if harm == "deleted" else [name])
        assert answers(archive) == expected


def test_a_missing_log_is_not_replaced_by_an_empty_one(cli, filled):
    (filled.path / "log.duckdb").unlink()
    ran = cli("ingest", FIXTURES / "stories" / "citas" / "sessions")
    assert (ran.code, "log.duckdb is missing" in ran.err) == (1, True)


def test_only_what_is_archived_in_full_is_safe_to_delete(archive, tmp_path):
    folder = tmp_path / "in"
    whole, grown, gone, unfinished = (Rollout().user("Hello.").write(folder) for _ in range(4))
    unfinished.write_bytes(unfinished.read_bytes() + b'{"timestamp": "2026-')
    database = folder / "agents.db"
    shutil.copy(FIXTURES / "agents-sdk" / "custom_tables.db", database)
    with zipfile.ZipFile(folder / "export.zip", "w") as packed:
        packed.writestr("rollout.jsonl", Rollout().user("Zipped.").data)
        packed.writestr("photo.png", b"\x89PNG")
    archive.ingest([folder])
    grown.write_bytes(grown.read_bytes() + b"{}\n")
    gone.unlink()
    files = archive.check(sources=True).sources
    assert {file.path: file.state for file in files} == {
        str(whole): "archived",
        str(grown): "changed",
        str(unfinished): "changed",
        str(gone): "gone",
        str(database): "partial",
        str(folder / "export.zip"): "partial",
    }
    assert [file.path for file in files if file.safe_to_delete] == [str(whole)]


@pytest.mark.parametrize(("table", "column"), [("texts", "body"), ("streams", "state")])
def test_a_changed_byte_in_the_store_is_repaired(archive, tmp_path, table, column):
    rollout = Rollout().user("Hello.").command("cat key", random.Random(0).randbytes(500).hex())
    archive.ingest([rollout.write(tmp_path / "in")])
    before = contents(archive)
    archive.close()
    with closing(sqlite3.connect(archive.path / "derived/events/events.db")) as store, store:
        number, data = store.execute(f"SELECT id, {column} FROM {table} ORDER BY length({column}) DESC").fetchone()
        changed = data[:-40] + bytes([data[-40] ^ 1]) + data[-39:]
        store.execute(f"UPDATE {table} SET {column} = ? WHERE id = ?", (changed, number))
    assert archive.check().repaired[0].startswith("events")
    assert contents(archive) == before


@pytest.mark.parametrize(
    "harm",
    [
        "UPDATE texts SET body = 'Hellp.' WHERE body = 'Hello.'",
        "UPDATE sessions SET cwd = CAST(x'ff' AS TEXT)",
        "UPDATE events SET extra = x'c1'",
        "ALTER TABLE events RENAME COLUMN kind TO kine",
        "DROP TABLE folders",
    ],
)
@pytest.mark.parametrize("checked", [True, False])
def test_damage_that_sqlite_does_not_notice_is_repaired(archive, tmp_path, harm, checked):
    archive.ingest([Rollout().user("Hello.").write(tmp_path / "in")], embed=False)
    before = contents(archive)
    archive.close()
    with closing(sqlite3.connect(archive.path / "derived/events/events.db")) as store, store:
        store.execute(harm)
    if checked or "Hellp" in harm:
        assert archive.check().repaired[0].startswith("events")
    assert contents(archive) == before
