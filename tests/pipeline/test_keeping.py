"""What an export, `check --sources` and a merge promise to someone who deletes the originals."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from sessionmem import Archive
from sessionmem.hooks import archiving
from tests.support.archives import FIXTURES, contents, exported
from tests.support.rollouts import Rollout

SESSION = "aaaaaaaa-0000-4000-8000-000000000001"


def claude_session(project):
    """A transcript, with a side file that is archived and one that is not."""
    side = project / SESSION / "tool-results"
    side.mkdir(parents=True)
    (side / "b1.txt").write_text("the whole output\n")
    (project / SESSION / "notes.md").write_text("# Notes\n")
    line = f'{{"parentUuid":null,"sessionId":"{SESSION}","type":"user","uuid":"u1","cwd":"/app","version":"2.1.0",'
    path = project / f"{SESSION}.jsonl"
    path.write_text(line + '"timestamp":"2026-03-01T10:00:00.000Z","message":{"role":"user","content":"Hi."}}\n')
    return path


@pytest.mark.parametrize("ways", [["hook"], ["name"], ["folder", "hook"], ["name", "folder"]], ids="-".join)
def test_an_export_has_the_agents_tree_however_a_file_came_in(archive, home, tmp_path, ways):
    projects, sessions = home / ".claude" / "projects", home / ".codex" / "sessions"
    transcript, rollout = claude_session(projects / "-app"), Rollout().user("One.")
    spill = transcript.with_suffix("") / "tool-results" / "b1.txt"
    for way in ways:
        path = rollout.user("More.").write(sessions / "2026" / "03" / "01")
        if way == "hook":
            archiving.archive(archive.path, transcript)
            archiving.archive(archive.path, path)
        else:
            archive.ingest([transcript, spill, path] if way == "name" else None, embed=False)
    tree = {file.relative_to(projects).as_posix(): file.read_bytes() for file in (transcript, spill)}
    assert exported(archive, tmp_path / "out") == tree | {f"2026/03/01/{path.name}": rollout.data}


def test_a_file_that_was_named_keeps_its_place_in_a_folder_that_was_ingested(archive, tmp_path):
    rollout = Rollout().user("One.")
    path = rollout.write(tmp_path / "in" / "old" / "work")
    archive.ingest([tmp_path / "in"], embed=False)
    archive.ingest([rollout.user("Two.").write(path.parent)], embed=False)
    assert exported(archive, tmp_path / "out") == {f"old/work/{path.name}": rollout.data}


@pytest.mark.parametrize("order", [1, -1])
def test_a_file_and_a_folder_of_one_name_are_both_exported(archive, tmp_path, order):
    rollouts = [Rollout().user(f"Number {number}.") for number in range(4)]
    names = ["a/chat", "b/chat/one.jsonl", "c/CHAT", "d/2"]
    for name, rollout in list(zip(names, rollouts, strict=True))[::order]:
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(rollout.data)
        archive.ingest([tmp_path / name[0]], embed=False)
    assert sorted(exported(archive, tmp_path / "out").values()) == sorted(rollout.data for rollout in rollouts)


def states(archive):
    return {file.path: file.state for file in archive.check(sources=True).sources}


def test_check_names_all_that_is_not_archived(archive, home, tmp_path):
    hooked = claude_session(home / ".claude" / "projects" / "-app")
    archiving.archive(archive.path, hooked)
    whole, named = Rollout().user("One.").write(tmp_path / "in"), Rollout().user("Two.").write(tmp_path / "downloads")
    archive.ingest([tmp_path / "in", named], embed=False)
    late = [Rollout().user("Late.").write(tmp_path / place) for place in ("in", "in/deeper", "downloads")]
    late.append(Rollout().user("Never.").write(home / ".codex" / "sessions"))
    others = [tmp_path / "in" / ".env", hooked.parent / "memory.md", hooked.with_suffix("") / "tool-results" / "b2.txt"]
    for path in (*others, tmp_path / "downloads" / "holiday.jpg"):
        path.write_text("text")
    (tmp_path / "in" / ".git").mkdir()
    unarchived = [*late, *others, tmp_path / "in" / ".git", hooked.with_suffix("") / "notes.md"]
    archived = [whole, named, hooked, hooked.with_suffix("") / "tool-results" / "b1.txt"]
    expected = dict.fromkeys(map(str, unarchived), "unarchived") | dict.fromkeys(map(str, archived), "archived")
    assert states(archive) == expected


def test_check_says_when_the_archive_would_be_the_only_copy(cli, archive, tmp_path):
    twice = Rollout().user("Twice.")
    single, *copies = Rollout().user("Once.").write(tmp_path / "in"), *(twice.write(tmp_path / n) for n in "ab")
    archive.ingest([single, *copies], embed=False)
    assert [file.path for file in archive.check(sources=True).sources if file.only_copy] == [str(single)]
    assert "the archive is the only copy" in " ".join(cli("check", "--sources").err.split())


def test_safe_is_proved_by_the_log_and_not_by_derived_data(archive, tmp_path):
    rollout = Rollout().user("One.")
    path = rollout.write(tmp_path / "in")
    archive.ingest([path], embed=False)
    with Archive(tmp_path / "other") as other:
        path.write_bytes(rollout.data.replace(b"One.", b"Two."))
        other.ingest([path], embed=False)
    archive.close()
    with closing(sqlite3.connect(archive.path / "derived/events/events.db")) as store, store:
        store.execute("ATTACH ? AS other", [str(other.path / "derived/events/events.db")])
        store.execute("UPDATE spans SET digest = (SELECT digest FROM other.spans)")
    checked = archive.check(sources=True)
    assert ([file.state for file in checked.sources], checked.repaired[0][:6]) == (["changed"], "events")


def version(rollout, wording, folder):
    path = rollout.write(folder)
    path.write_bytes(rollout.data.replace(b"WORDING", wording.encode()))
    return path


@pytest.mark.parametrize("history", ["ab", "ba", "aba", "bab", "abba"])
def test_a_merge_orders_versions_by_their_time(tmp_path, history):
    """The letters say which archive saw each version. All merges end as the archive that saw them all."""
    rollout = Rollout().user("The WORDING.").command("ls", "WORDING")
    with Archive(tmp_path / "a") as a, Archive(tmp_path / "b") as b, Archive(tmp_path / "all") as whole:
        for number, letter in enumerate(history):
            path = version(rollout, f"version {number}", tmp_path / "in")
            for archive in ({"a": a, "b": b}[letter], whole):
                archive.ingest([path], embed=False)
        expected = contents(whole), exported(whole, tmp_path / "out", versions=True)
        for one, other in ((a, b), (b, a)):
            one.ingest([other.path], embed=False)
            assert (contents(one), exported(one, one.path.with_suffix(".out"), versions=True)) == expected
        assert a.ingest([b.path, path], embed=False).bytes == 0
        assert a.check().ok


def test_a_backup_follows_a_file_that_went_back_to_its_earlier_content(archive, tmp_path):
    rollout = Rollout().user("The WORDING.")
    with Archive(tmp_path / "backup") as backup:
        for wording in ("first", "second", "first"):
            archive.ingest([path := version(rollout, wording, tmp_path / "in")], embed=False)
            backup.ingest([archive.path], embed=False)
        assert exported(backup, tmp_path / "out") == {path.name: path.read_bytes()}
        assert backup.ingest([archive.path], embed=False).bytes == 0


@pytest.mark.skipif(os.name == "nt", reason="Windows allows few of these")
def test_a_path_is_never_taken_for_a_url_or_for_sql(tmp_path):
    odd = tmp_path / 'why? #1 100%41 it\'s "so" [a-z]* {x};é'
    odd.mkdir()
    rollout = Rollout().user("About the heron.").user("And the walrus.")
    database = shutil.copy(FIXTURES / "agents-sdk" / "custom_tables.db", odd)
    with Archive(odd / "archive?") as archive, Archive(odd / "backup?x=1") as backup:
        assert not archive.ingest([rollout.write(odd / "in"), database], embed=False).problems
        archive.forget(text="walrus")
        backup.ingest([archive.path], embed=False)
        assert [hit.session for hit in backup.search("heron").hits] == [rollout.id]
        assert backup.check(sources=True).ok
        assert backup.sql("SELECT count(*) FROM sessions").rows[0][0] > 1
        assert all(backup.export(format, odd / format).files for format in ("raw", "parquet", "markdown"))
    assert os.listdir(tmp_path) == [odd.name]
