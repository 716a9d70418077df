import base64
import os
import random
import shutil
import stat
import subprocess

import pytest
import zstandard

from sessionmem import Archive, ArchiveBusyError, InputError
from sessionmem.pipeline import intake, raw
from tests.support.archives import FIXTURES, contents, exported, texts
from tests.support.rollouts import Rollout


def work():
    return Rollout().user("Fix the parser.").command("pytest", "1 failed", 1).assistant("It fails on commas.")


def test_a_second_ingest_adds_nothing(archive, tmp_path):
    path = work().write(tmp_path / "in")
    first = archive.ingest([path])
    assert (first.sessions, first.events, first.problems) == (1, 3, [])
    os.utime(path, (1, 1))
    again = archive.ingest([path])
    assert (again.sessions, again.events, again.bytes) == (0, 0, 0)


def test_only_the_new_part_of_a_grown_file_is_archived(archive, tmp_path):
    rollout = work()
    archive.ingest([rollout.write(tmp_path / "in")])
    before = len(rollout.data)
    result = archive.ingest([rollout.user("Now the lexer.").write(tmp_path / "in")])
    assert (result.sessions, result.events, result.bytes) == (1, 1, len(rollout.data) - before)


def test_a_last_line_without_a_newline_counts_once_it_parses(archive, tmp_path):
    rollout = Rollout().user("One.").assistant("Two.").user("Three.")
    path, data = rollout.write(tmp_path / "in"), rollout.data
    cut = data.index(b"Two.")
    for end, expected in (
        (cut, ["One."]),
        (data.index(b"\n", cut), ["One.", "Two."]),
        (None, ["One.", "Two.", "Three."]),
    ):
        path.write_bytes(data[:end])
        assert archive.ingest([path]).problems == []
        assert texts(archive, rollout.id) == expected
    assert archive.show(rollout.id).events[-1].source.lines == (8, 9)
    assert exported(archive, tmp_path / "out") == {path.name: data}


@pytest.mark.parametrize("compressed", [False, True])
def test_a_moved_file_is_cited_where_it_now_lies(archive, tmp_path, compressed):
    rollout = work()
    old = rollout.write(tmp_path / "in" / "sessions")
    archive.ingest([tmp_path / "in"])
    new = tmp_path / "in" / (old.name + (".zst" if compressed else ""))
    new.write_bytes(zstandard.compress(rollout.data) if compressed else rollout.data)
    old.unlink()
    assert archive.ingest([tmp_path / "in"]).events == 0
    assert {event.source.path for event in archive.show(rollout.id).events} == {str(new)}
    assert exported(archive, tmp_path / "out") == {old.name: rollout.data}


def test_a_rewrite_keeps_what_the_earlier_version_held(archive, tmp_path):
    rollout = work().user("Drop this turn.")
    path, first = rollout.write(tmp_path / "in"), rollout.data
    archive.ingest([path])
    refs = [event.ref for event in archive.show(rollout.id).events]
    del rollout.lines[-3:]
    archive.ingest([rollout.user("Another turn.").write(tmp_path / "in")])
    assert texts(archive, rollout.id, kind="user") == ["Fix the parser.", "Drop this turn.", "Another turn."]
    assert [event.ref for event in archive.show(rollout.id).events][:4] == refs
    assert "Drop this turn." in archive.show(refs[3], raw=True).records[0]
    files = exported(archive, tmp_path / "out", versions=True)
    assert files == {path.name: rollout.data, f"earlier-versions/1/{path.name}": first}


def test_a_shortened_file_takes_no_result_away(archive, tmp_path):
    rollout = work()
    archive.ingest([rollout.write(tmp_path / "in")])
    del rollout.lines[5:]
    path = rollout.write(tmp_path / "in")
    archive.ingest([path])
    assert texts(archive, rollout.id, exit_code=1) == ["pytest\n1 failed"]
    assert exported(archive, tmp_path / "out") == {path.name: rollout.data}


def test_a_snapshot_and_its_full_file_give_the_same_in_either_order(tmp_path):
    rollout = work()
    early = rollout.write(tmp_path / "in" / "earlier")
    full = rollout.user("More.").assistant("Done.").write(tmp_path / "in")
    seen = []
    for number, order in enumerate(([full], [early, full], [full, early])):
        with Archive(tmp_path / str(number)) as archive:
            for path in order:
                archive.ingest([path])
            seen.append((contents(archive), exported(archive, tmp_path / f"out{number}")))
    assert seen[0] == seen[1] == seen[2]


def test_the_archive_outlives_its_sources(archive, tmp_path):
    folder = shutil.copytree(FIXTURES / "codex" / "0.177.3" / "fork_legacy", tmp_path / "in")
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    archive.ingest([folder])
    before = contents(archive)
    shutil.rmtree(folder)
    shutil.rmtree(archive.path / "derived")
    with Archive(archive.path) as reopened:
        assert contents(reopened) == before
        assert exported(reopened, tmp_path / "out") == files


def test_a_broken_record_is_reported_and_kept(cli, archive, tmp_path):
    rollout = work()
    rollout.lines.insert(4, b'{"timestamp": "2026-03-01T10:00:04Z", "type": "event_m\xff')
    path = rollout.write(tmp_path / "in")
    ran = cli("ingest", path)
    assert ran.code == 3
    assert f"{path}:5: " in ran.err
    assert len(archive.show(rollout.id).events) == 3
    assert [(fault.path, fault.line) for fault in archive.status().faults] == [(str(path), 5)]
    assert exported(archive, tmp_path / "out") == {path.name: rollout.data}


def test_copies_of_an_image_are_stored_once(archive, tmp_path):
    image = "data:image/png;base64," + base64.b64encode(random.Random(1).randbytes(600_000)).decode()
    rollout = work()
    for _ in range(12):
        content = [{"type": "input_image", "image_url": image}]
        rollout.record("compacted", {"message": "", "replacement_history": [{"role": "user", "content": content}]})
    paths = [rollout.write(tmp_path / "in"), rollout.fork().user("Go on.").write(tmp_path / "in")]
    for path in paths:
        archive.ingest([path])
    assert archive.status().log_bytes < 2 * len(image)
    assert exported(archive, tmp_path / "out") == {path.name: path.read_bytes() for path in paths}


def test_thorough_finds_a_change_that_sampling_passes_over(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(intake, "_CHUNK_BYTES", 200)
    monkeypatch.setattr(raw, "_SAMPLED_FROM", 0)
    monkeypatch.setattr(raw, "_SAMPLED_TAIL", 10)
    rollout = work()
    archive.ingest([rollout.write(tmp_path / "in")])
    path = rollout.user("Again.").write(tmp_path / "in")
    path.write_bytes(rollout.data.replace(b"1 failed", b"2 failed"))
    archive.ingest([path])
    assert [file.state for file in archive.check(sources=True).sources] == ["changed"]
    archive.ingest([path], thorough=True)
    assert [file.state for file in archive.check(sources=True).sources] == ["archived"]


def test_without_a_path_the_agents_folders_are_found(cli, archive, home):
    assert cli("ingest").code == 1
    rollout = work()
    rollout.write(home / ".codex" / "sessions" / "2026" / "03" / "01")
    assert cli("ingest").out.startswith("Archived 3 events in 1 session")
    assert [session.id for session in archive.sessions().sessions] == [rollout.id]


def test_a_folder_without_transcripts_is_no_silent_success(cli, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "notes.txt").write_text("milk")
    ran = cli("ingest", tmp_path / "in")
    assert ran.code == 3
    assert "notes.txt" in ran.err
    assert "no transcript was found" in ran.err


def test_a_missing_path_creates_no_archive(archive, tmp_path):
    with pytest.raises(InputError, match="nowhere"):
        archive.ingest([tmp_path / "nowhere"])
    assert not archive.path.exists()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
def test_the_folder_is_private(archive, tmp_path):
    archive.path.mkdir(mode=0o755)
    archive.ingest([work().write(tmp_path / "in")])
    assert stat.S_IMODE(archive.path.stat().st_mode) == 0o700


def test_the_config_excludes_paths_and_projects(archive, tmp_path):
    archive.path.mkdir()
    (archive.path / "config.toml").write_text('[exclude]\npaths = ["private"]\nprojects = ["payroll", "/srv/hr"]\n')
    kept = work()
    kept.write(tmp_path / "in")
    work().write(tmp_path / "in" / "private")
    Rollout(remote="git@example.com:corp/payroll.git").user("Salaries.").write(tmp_path / "in")
    Rollout(cwd="/srv/hr/reviews", remote=None).user("Reviews.").write(tmp_path / "in")
    assert archive.ingest([tmp_path / "in"]).problems == []
    assert list(exported(archive, tmp_path / "out").values()) == [kept.data]


def test_a_wrong_setting_is_named(cli, archive, tmp_path):
    archive.path.mkdir()
    (archive.path / "config.toml").write_text("[exclude]\npath = []\n")
    ran = cli("ingest", work().write(tmp_path / "in"))
    assert ran.code == 2
    assert "config.toml" in ran.err
    assert "`path`" in ran.err


def test_clones_and_worktrees_are_one_project(archive, tmp_path):
    def git(*args):
        subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *map(str, args)], check=True)

    repo, tree = tmp_path / "repo", tmp_path / "tree"
    git("init", "-q", repo)
    git("-C", repo, "remote", "add", "origin", "ssh://git@example.com:22/Dev/App.git")
    git("-C", repo, "commit", "-qm", "Start", "--allow-empty")
    git("-C", repo, "worktree", "add", "-q", tree)
    for rollout in (
        Rollout(cwd="/a", remote="https://me:hunter2@example.com/dev/app"),
        Rollout(cwd="/b", remote="git@example.com:dev/app.git"),
        Rollout(cwd="/b", remote=None),
        Rollout(cwd=str(tree), remote=None),
    ):
        archive.ingest([rollout.user("Hello.").write(tmp_path / "in")])
    assert [session.project for session in archive.sessions().sessions] == ["example.com/dev/app"] * 4
    assert len(archive.sessions(project=str(repo)).sessions) == len(archive.sessions(project="app").sessions) == 4


def test_tables_that_another_release_empties_meanwhile_archive_nothing_twice(archive, tmp_path, monkeypatch):
    session = work()
    archive.ingest([session.write(tmp_path / "in")])
    path, take = session.user("And semicolons.").write(tmp_path / "in"), intake.Intake.take

    def emptied(self, *args, **kwargs):
        self._workspace.store.database.clear()
        return take(self, *args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(intake.Intake, "take", emptied)
        with pytest.raises(ArchiveBusyError, match="another sessionmem release"):
            archive.ingest([path])
    archive.ingest([path])
    assert list(exported(archive, tmp_path / "out").values()) == [path.read_bytes()]
