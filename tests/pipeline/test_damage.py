"""Damage to the log costs only what it touches, is named, and is healed."""

import json
import os
import random
import shutil
import zipfile

import pytest

from sessionmem import Archive, Memory
from sessionmem.log import frames
from sessionmem.log.salvage import Salvage
from sessionmem.pipeline import intake
from sessionmem.pipeline.writing import NOTES_ORIGIN, writing
from tests.support.archives import FIXTURES, contents, everything, exported, lose, texts
from tests.support.rollouts import Rollout


def noisy(seed, commands, size=1500, opening="Hello."):
    """A rollout that does not compress."""
    noise, rollout = random.Random(seed), Rollout().user(opening)
    for number in range(commands):
        rollout.command(f"cat {seed}-{number}", noise.randbytes(size).hex())
    return rollout


def without_derived(archive):
    archive.close()
    shutil.rmtree(archive.path / "derived")


@pytest.fixture(scope="module")
def large(tmp_path_factory, _isolated):
    """A log of about 1 MB, and the records of its twelve files, which all begin with the same instructions."""
    folder = tmp_path_factory.mktemp("large")
    rollouts = [noisy(seed, 12, 6000, random.Random(99).randbytes(3000).hex()) for seed in range(12)]
    with Archive(folder / "archive") as archive:
        archive.ingest([rollout.write(folder / "in") for rollout in rollouts], embed=False)
    return folder / "archive", [line for rollout in rollouts for line in rollout.data.splitlines(keepends=True)]


def share_back(large, folder, harm):
    """The share of the records that can be read after `harm`. None of them may be wrong, and no loss unnamed."""
    archive, records = large
    data = bytearray((archive / "log.duckdb").read_bytes())
    harm(data)
    (folder / "log.duckdb").write_bytes(data)
    shutil.copy(archive / "head", folder)
    with Salvage(folder / "log.duckdb") as log:
        back = [record for chunk in log.chunks() for record in chunk.readable]
        assert set(back) <= set(records)
        assert log.faults or len(back) == len(records)
    return len(back) / len(records)


def flipping(*bits):
    def harm(data):
        for bit in bits:
            data[bit >> 3] ^= 1 << (bit & 7)

    return harm


def zeroing(start, size):
    return lambda data: data.__setitem__(slice(start, start + size), bytes(len(data[start : start + size])))


def test_one_flipped_bit_anywhere_costs_nothing(large, tmp_path):
    """A bit in each of DuckDB's three headers and in each of its blocks."""
    seeded, size = random.Random(1), (large[0] / "log.duckdb").stat().st_size
    bits = [8 * start + seeded.randrange(8 * 64) for start in range(0, 12288, 4096)]
    bits += [8 * start + seeded.randrange(8 * 16384) for start in range(12288, size, 16384)]
    assert len(bits) > 60
    assert {share_back(large, tmp_path, flipping(bit)) for bit in bits} == {1}


def test_a_hundred_flipped_bits_cost_little(large, tmp_path):
    seeded, size = random.Random(2), (large[0] / "log.duckdb").stat().st_size
    shares = [share_back(large, tmp_path, flipping(*seeded.sample(range(8 * size), 100))) for _ in range(10)]
    assert (sum(shares) / len(shares) > 0.95, min(shares) > 0.8) == (True, True), shares


@pytest.mark.parametrize(("length", "least"), [(4096, 1), (16384, 1), (65536, 0.8)])
def test_a_zeroed_stretch_costs_what_it_touches(large, tmp_path, length, least):
    size = (large[0] / "log.duckdb").stat().st_size
    starts = [0, size - length, *random.Random(3).sample(range(0, size, 4096), 8)]
    assert min(share_back(large, tmp_path, zeroing(start, length)) for start in starts) >= least


@pytest.mark.parametrize("kept", [0, 0.3, 0.6, 0.99])
def test_a_truncated_log_gives_what_is_left(large, tmp_path, kept):
    assert share_back(large, tmp_path, lambda data: data.__delitem__(slice(int(len(data) * kept), None))) >= kept - 0.15


def test_a_frame_that_is_cut_short_gives_its_first_records():
    records = noisy(1, 200).data.splitlines(keepends=True)
    data = frames.Cut(records + records[:9]).pack(1, {})
    back = frames.expand(1, frames.unpack_beginning(data[: len(data) * 3 // 4]), lambda seq: None)
    kept = back.index(None)
    assert (back[:kept], set(back[kept:]), kept > len(records) / 2) == (records[:kept], {None}, True)


def test_what_all_sessions_begin_with_outlasts_its_first_holder(archive, tmp_path):
    rollouts = [noisy(seed, 1, opening=random.Random(99).randbytes(3000).hex()) for seed in range(4)]
    paths = [rollout.write(tmp_path / "in") for rollout in rollouts]
    for path in paths:
        archive.ingest([path], embed=False)
    lose(archive.path, 1)
    files = exported(archive, tmp_path / "out")
    assert [files[path.name] for path in paths[1:]] == [rollout.data for rollout in rollouts[1:]]


def test_a_lost_piece_costs_only_the_records_that_hold_it(archive, tmp_path):
    shared = random.Random(99).randbytes(3000).hex()
    rollouts = [noisy(seed, 30).command("cat shared", shared).assistant("The end.") for seed in range(2)]
    first, second = (rollout.write(tmp_path / "in") for rollout in rollouts)
    for path in (first, second):
        archive.ingest([path], embed=False)
    lose(archive.path, 1)
    lines = rollouts[1].data.splitlines(keepends=True)
    holding = [number for number, line in enumerate(lines, 1) if shared.encode() in line]
    gaps = archive.export("raw", tmp_path / "out").gaps
    named = [n for gap in gaps if gap.path == str(second) for n in range(gap.lines[0], gap.lines[1] + 1)]
    assert named == holding != []
    assert (tmp_path / "out" / second.name).read_bytes() == b"".join(x for x in lines if shared.encode() not in x)


class Scene:
    """Three sessions of several entries each, a label, an application's message, an erasure, and a backup before it."""

    def __init__(self, folder):
        self.rollouts = [noisy(seed, 6).user("The key is zq81Marmoset.") for seed in range(3)]
        self.sources, self.backup = folder / "in", folder / "backup"
        self.paths = [rollout.write(self.sources) for rollout in self.rollouts]
        gone = Rollout().user("About the ocelot.")
        with Archive(folder / "archive") as archive, pytest.MonkeyPatch.context() as patch:
            patch.setattr(intake, "_CHUNK_BYTES", 8000)
            archive.ingest([*self.paths, gone.write(self.sources)], embed=False)
            archive.review(archive.show(self.rollouts[0].id).events[0].ref, tags="keep", by="ann")
            with Memory(archive.path, tenant="acme") as memory:
                memory.add(user_id="u1", session_id="s", messages=[{"role": "user", "content": "I live in Oslo."}])
            with Archive(self.backup) as backup:
                backup.ingest([archive.path], embed=False)
            archive.forget(session=gone.id)
            archive.forget(text="zq81Marmoset")
            self.contents, self.files = contents(archive), exported(archive, folder / "out", versions=True)
        self.archive = folder / "archive"
        with Salvage(self.archive / "log.duckdb") as log:
            self.entries = log.entries()

    def seqs(self, *keys):
        return [entry.seq for entry in self.entries if entry.origin.key in keys or entry.origin.importer in keys]

    def assert_whole(self, archive, folder):
        assert archive.check().damage == []
        assert (contents(archive), exported(archive, folder, versions=True)) == (self.contents, self.files)
        assert len(archive.review(label="keep").candidates) == 1
        archive.ingest([self.sources], embed=False, thorough=True)
        assert contents(archive) == self.contents
        archive.close()
        found = everything(archive.path).lower()
        assert (b"ocelot" in found, b"marmoset" in found) == (False, False)


@pytest.fixture(scope="module")
def _scene(tmp_path_factory, _isolated):
    return Scene(tmp_path_factory.mktemp("scene"))


@pytest.fixture
def scene(_scene, archive):
    shutil.copytree(_scene.archive, archive.path)
    return _scene


@pytest.mark.parametrize("derived", [True, False])
def test_the_sources_heal_and_nothing_forgotten_comes_back(scene, archive, tmp_path, derived):
    lose(archive.path, *scene.seqs(scene.rollouts[1].id, "tombstones"), *([] if not derived else scene.seqs("notes")))
    if not derived:
        without_derived(archive)
    assert archive.ingest([scene.sources], embed=False, thorough=True).warnings[-1] == "Nothing is lost."
    scene.assert_whole(archive, tmp_path / "out")


def test_a_lost_tombstone_lets_nothing_in_before_the_damage_is_known(scene, archive, tmp_path):
    lose(archive.path, *scene.seqs("tombstones"))
    without_derived(archive)
    archive.ingest([scene.sources], embed=False)
    scene.assert_whole(archive, tmp_path / "out")


@pytest.mark.parametrize("harm", ["entries", "end", "file", "everything"])
def test_a_backup_heals(scene, archive, tmp_path, harm, monkeypatch):
    monkeypatch.setattr("sessionmem.sources.on_disk", lambda path: None)
    log = archive.path / "log.duckdb"
    if harm == "entries":
        lose(archive.path, *(entry.seq for entry in scene.entries))
    elif harm == "file":
        log.unlink()
    else:
        os.truncate(log, log.stat().st_size // 2 if harm == "end" else 0)
    if harm == "everything":
        without_derived(archive)
    assert not archive.ingest([scene.backup], embed=False).problems
    monkeypatch.undo()
    with Archive(archive.path, tenant="acme", user="u1") as scoped:
        assert texts(scoped, "s") == ["I live in Oslo."]
    scene.assert_whole(archive, tmp_path / "out")


def test_a_stretch_that_is_lost_without_trace_is_named_and_healed(scene, archive, tmp_path):
    middle = scene.seqs(scene.rollouts[1].id)[1]
    entry = next(entry for entry in scene.entries if entry.seq == middle)
    lose(archive.path, middle)
    with (archive.path / "log.duckdb").open("r+b") as file:
        file.write(bytes(12288))
    without_derived(archive)
    gaps = [(gap.path, gap.lines) for gap in archive.check().damage if gap.path]
    assert gaps == [(str(scene.paths[1]), (entry.line + 1, entry.line + entry.lines))]
    archive.ingest([scene.sources], embed=False)  # After `check`, any ingest heals.
    scene.assert_whole(archive, tmp_path / "out")


def test_what_nothing_heals_stays_a_named_gap_until_something_does(archive, tmp_path):
    harmed, sound = noisy(1, 3).user("The ocelot."), noisy(2, 3)
    paths = [rollout.write(tmp_path / "in") for rollout in (harmed, sound)]
    archive.ingest(paths[:1], embed=False)
    archive.ingest(paths[1:], embed=False)
    before = contents(archive)
    moved = paths[0].rename(tmp_path / paths[0].name)
    lose(archive.path, 1)

    assert "last readable copy" in archive.rebuild(embed=False).warnings[-1]
    assert str(paths[0]) in archive.ingest([tmp_path / "in"], embed=False).warnings[1]
    archive.rebuild(embed=False)
    assert contents(archive) == before
    assert [hit.session for hit in archive.search("ocelot").hits] == [harmed.id]
    checked = archive.check(sources=True)
    assert [damage.path for damage in checked.damage] == [str(paths[0])]
    assert [file.path for file in checked.sources if file.safe_to_delete] == [str(paths[1])]
    assert len(list(archive.path.glob("log.damaged*"))) == 1

    without_derived(archive)
    assert str(paths[0]) in archive.rebuild(embed=False).warnings[0]
    assert archive.show(sound.id).to_dict() == before[sound.id]

    with zipfile.ZipFile(tmp_path / "old.zip", "w") as packed:
        packed.write(moved, moved.name)
    archive.ingest([tmp_path / "old.zip"], embed=False, thorough=True)
    assert archive.check().ok
    assert texts(archive, harmed.id) == [event["text"] for event in before[harmed.id]["events"]]
    archive.forget(session=sound.id)
    assert not list(archive.path.glob("log.damaged*"))


def test_a_merge_carries_on_past_damage(scene, archive, tmp_path, monkeypatch):
    monkeypatch.setattr("sessionmem.sources.on_disk", lambda path: None)
    lose(archive.path, scene.seqs(scene.rollouts[1].id)[1], *scene.seqs("tombstones"))
    log = (archive.path / "log.duckdb").read_bytes()
    with Archive(tmp_path / "new") as new:
        problems = new.ingest([archive.path], embed=False).problems
        assert str(scene.paths[1]) in [problem.path for problem in problems]
        assert exported(new, tmp_path / "a") == exported(archive, tmp_path / "b")
        assert [damage.path for damage in new.check().damage] == [str(scene.paths[1])]
        assert new.ingest([archive.path], embed=False).bytes == 0
        monkeypatch.undo()
        new.ingest([scene.sources], embed=False, thorough=True)
        scene.assert_whole(new, tmp_path / "out")
    assert (archive.path / "log.duckdb").read_bytes() == log


def test_an_ingest_that_meets_damage_heals_it_and_a_program_is_told_how(scene, archive, tmp_path, caplog):
    with (archive.path / "log.duckdb").open("r+b") as file:
        file.write(bytes(12288))
    with Memory(archive.path, tenant="acme") as memory:
        memory.add(user_id="u1", session_id="t", messages=[{"role": "user", "content": "Hi."}])
    assert "ingest --thorough" in caplog.text
    new = Rollout().user("A new day.")
    assert archive.ingest([new.write(tmp_path / "new")], embed=False).warnings[-1] == "Nothing is lost."
    assert archive.check().ok
    assert {name: shown for name, shown in contents(archive).items() if name != new.id} == scene.contents


def test_a_log_that_ends_earlier_than_it_did_is_healed(archive, tmp_path):
    rollout, log = Rollout().user("One."), archive.path / "log.duckdb"
    archive.ingest([rollout.write(tmp_path / "in")], embed=False)
    earlier = log.read_bytes()
    archive.ingest([rollout.user("Two.").write(tmp_path / "in")], embed=False)
    log.write_bytes(earlier)
    path = rollout.user("Three.").write(tmp_path / "in")
    archive.ingest([path], embed=False)
    assert (archive.check().ok, exported(archive, tmp_path / "out", versions=True)) == (True, {path.name: rollout.data})


def test_a_write_ahead_file_holds_no_records_and_its_damage_costs_nothing(scene, archive, tmp_path):
    wal, line = archive.path / "log.duckdb.wal", json.dumps({"type": "later"}).encode() + b"\n"
    with Archive(shutil.copytree(archive.path, tmp_path / "copy")) as copy, writing(copy._workspace) as current:
        chunks = current.continuations([(copy._workspace.scope, NOTES_ORIGIN, [line])])
        current.log.append(chunks)
        assert not list(copy.path.glob("*.wal*"))
    wal.write_bytes(random.Random(1).randbytes(5000))
    assert exported(archive, tmp_path / "before", versions=True) == scene.files
    archive.ingest([scene.sources], embed=False, thorough=True)
    scene.assert_whole(archive, tmp_path / "out")


@pytest.mark.parametrize("name", ["agents-sdk/custom_tables.db", "agents-sdk/get_items.json"])
def test_other_kinds_of_source_heal(archive, tmp_path, name):
    source = shutil.copy(FIXTURES / name, tmp_path)
    archive.ingest([source], embed=False)
    before = exported(archive, tmp_path / "before")
    lose(archive.path, 1)
    without_derived(archive)
    archive.ingest([source], embed=False, thorough=True)
    assert (archive.check().ok, exported(archive, tmp_path / "out", versions=True)) == (True, before)
