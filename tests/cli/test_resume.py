"""`resume`. Claude Code is never run: a stand-in takes the place of both agents, but for one test with real Codex."""

import io
import json
import os
import shlex
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
import zstandard

from sessionmem import Archive, UsageError
from sessionmem.model import RECALL_MARK
from sessionmem.pipeline import raw
from tests.support import real_codex
from tests.support.archives import FIXTURES, chat, lose
from tests.support.rollouts import Rollout
from tests.support.transcripts import Transcript

CODEX = FIXTURES / "codex" / "0.177.3"
STAND_IN = """#!/bin/sh
printf '%s\\0' "$PWD" "${{0##*/}}" "$@" >> {log}; printf '\\1' >> {log}
exit "${{CODE:-0}}"
"""


@pytest.fixture
def started(tmp_path, monkeypatch):
    """Gives the folder and the words of each run of an agent."""
    (folder := tmp_path / "bin").mkdir()
    (log := tmp_path / "started").touch()
    for name in ("codex", "claude"):
        (folder / name).write_text(STAND_IN.format(log=log))
        (folder / name).chmod(0o700)
    (folder / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(folder))
    return lambda: [run.split("\0")[:-1] for run in log.read_text().split("\1")[:-1]]


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "my app").mkdir()
    return str(folder)


def answer(monkeypatch, *lines):
    keyboard = io.StringIO("".join(f"{line}\n" for line in lines))
    keyboard.isatty = lambda: True
    monkeypatch.setattr(sys, "stdin", keyboard)


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def dashed(path):
    return "".join(char if char.isalnum() else "-" for char in str(path))


def test_a_session_opens_in_its_own_agent_and_folder(cli, archive, home, project, started, monkeypatch):
    rollout, transcript = Rollout(cwd=project).user("Hello."), Transcript(cwd=project).user("Hello.")
    rollout.write(home / ".codex/sessions/2026/03/01")
    transcript.write(home / ".claude/projects/named-otherwise")
    archive.ingest(embed=False)
    before = files(home)

    printed = json.loads(cli("resume", rollout.id, "--print", "--json").out)
    assert printed == archive.resume(rollout.id).to_dict()
    assert (printed["command"], printed["cwd"], printed["warnings"]) == (["codex", "resume", rollout.id], project, [])
    assert cli("resume", transcript.id, "--print").out == f"cd '{project}' && claude --resume {transcript.id}\n"
    assert started() == []

    assert cli("resume", rollout.id) == (0, "", "")
    monkeypatch.setenv("CODE", "7")
    ran = cli("resume", archive.show(transcript.id).events[0].ref)
    assert (ran.code, "opens at its end" in ran.err) == (7, True)
    assert started() == [[project, "codex", "resume", rollout.id], [project, "claude", "--resume", transcript.id]]
    assert files(home) == before


def test_what_is_gone_is_written_back_only_if_the_user_agrees(cli, archive, home, project, started, monkeypatch):
    rollout = Rollout(cwd=project).user("My password is hunter2-Xq9!")
    rollout.write(home / ".codex/sessions/2026/03/01")
    archive.ingest(embed=False)
    before = files(home)
    shutil.rmtree(home / ".codex")

    assert archive.resume(rollout.id).missing == tuple(str(home / name) for name in before)
    assert "The original is gone" in cli("resume", rollout.id, "--print").err
    ran = cli("resume", rollout.id)
    assert (ran.code, "Add --yes" in ran.err) == (2, True)
    answer(monkeypatch, "n", "y")
    assert cli("resume", rollout.id).code == 1
    assert (list(home.iterdir()), started()) == ([], [])

    assert cli("resume", rollout.id).code == 0
    assert (files(home), len(started())) == (before, 1)
    assert [path for path in home.rglob("*") if path.stat().st_mode & 0o077] == []


def test_nothing_is_written_for_an_agent_that_is_not_installed(cli, archive, home, tmp_path, monkeypatch):
    archive.ingest(Rollout().user("Hello.").write(tmp_path / "in"), embed=False)
    monkeypatch.setenv("PATH", str(tmp_path / "in"))
    ran = cli("resume", "last", "--yes")
    assert (ran.code, "`codex` is not on the PATH" in ran.err, files(home)) == (1, True, {})


def test_no_file_is_overwritten(archive, home, tmp_path, monkeypatch):
    rollout = Rollout().user("Hello.")
    archive.ingest(rollout.write(tmp_path / "in"), embed=False)
    (path,) = map(Path, archive.resume(rollout.id).missing)
    write_new = raw.write_new

    def overtaken(*arguments):
        path.parent.mkdir(parents=True)
        path.write_bytes(b"mine")
        write_new(*arguments)

    monkeypatch.setattr(raw, "write_new", overtaken)
    with pytest.raises(FileExistsError):
        archive.resume(rollout.id, write_back=True)
    again = archive.resume(rollout.id, write_back=True)
    assert (again.written, "shorter than its archived copy" in again.warnings[-1]) == ((), True)
    assert list(files(home).values()) == [b"mine"]


def test_a_fork_brings_the_files_that_it_continues_and_a_session_its_subagents(archive, home, tmp_path):
    with Archive(tmp_path / "laptop") as laptop:
        laptop.ingest([CODEX / "revert_then_fork", CODEX / "subagent", CODEX / "basic"], embed=False)
    archive.ingest(tmp_path / "laptop", embed=False)
    archive.resume("01a2aba9-f2d3", write_back=True)
    day = home / ".codex/sessions/2026/12/25"
    assert files(day) == files(CODEX / "revert_then_fork")

    shutil.rmtree(day)
    result = archive.resume("01a2aba7-a564", write_back=True)
    assert (result.command[2][:13], "is a subagent" in result.warnings[0]) == ("01a2aba7-9d1f", True)
    assert files(day) == files(CODEX / "subagent")


def test_a_fork_needs_its_parent_whole_in_the_archive_or_with_the_agent(archive, home):
    first, reverted, fork = sorted((CODEX / "revert_then_fork").iterdir())
    archive.ingest(fork, embed=False)
    with pytest.raises(UsageError, match=r"needs rollout-.*96696970\.jsonl.*--fresh"):
        archive.resume("01a2aba9-f2d3", write_back=True)
    archive.ingest([first, reverted], embed=False)
    archive.forget(event=next(event.ref for event in archive.show("01a2aba9-d953").events if event.kind == "user"))
    with pytest.raises(UsageError, match="parts were forgotten or lost"):
        archive.resume("01a2aba9-f2d3", write_back=True)
    assert files(home) == {}
    shutil.copytree(first.parent, home / ".codex/archived_sessions", ignore=lambda *_: [fork.name])
    assert [Path(path).name for path in archive.resume("01a2aba9-f2d3").missing] == [fork.name]


def test_a_compressed_or_renamed_rollout_gets_its_place_and_name(archive, home, tmp_path):
    (packed,) = (CODEX / "archive/archived_sessions").iterdir()
    rollout = Rollout().user("Hello.")
    archive.ingest([packed.parent, rollout.write(tmp_path / "in").rename(tmp_path / "in/kept.jsonl")], embed=False)
    (path,) = archive.resume("01a2aba7-bce8", write_back=True).written
    assert Path(path) == home / ".codex/sessions/2026/12/25" / packed.stem
    assert Path(path).read_bytes() == zstandard.ZstdDecompressor().decompressobj().decompress(packed.read_bytes())
    (path,) = archive.resume(rollout.id).missing
    assert Path(path).match(f".codex/sessions/2026/03/0?/rollout-2026-03-0?T??-??-00-{rollout.id}.jsonl")

    shutil.rmtree(home / ".codex")
    shutil.copytree(packed.parent, home / ".codex/archived_sessions")
    result = archive.resume("01a2aba7-bce8")
    assert (result.missing, result.before) == ((), ["codex", "unarchive", result.session])


@pytest.mark.parametrize(("folder", "is_used"), [("sessions/2020/01/01", True), ("sessions/../../outside", False)])
def test_the_path_that_codex_remembers_is_used_if_it_lies_in_its_folder(archive, home, tmp_path, folder, is_used):
    rollout = Rollout().user("Hello.")
    archive.ingest(rollout.write(tmp_path / "in"), embed=False)
    path = str(home / ".codex" / folder / f"rollout-2020-01-01T00-00-00-{rollout.id}.jsonl")
    (home / ".codex").mkdir()
    with closing(sqlite3.connect(home / ".codex/state_5.sqlite")) as state, state:
        state.execute("CREATE TABLE threads AS SELECT ? AS id, ? AS rollout_path", (rollout.id, path))
    assert (archive.resume(rollout.id).missing == (path,)) is is_used


def test_an_older_copy_that_was_ingested_later_is_not_the_one_written_back(archive, tmp_path):
    rollout = Rollout().user("First.")
    (tmp_path / "old.jsonl").write_bytes(rollout.data.replace(b"0.130.0", b"0.129.0"))
    archive.ingest(path := rollout.user("Second.").write(tmp_path / "in"), embed=False)
    archive.ingest(tmp_path / "old.jsonl", embed=False)
    archived = rollout.data
    rollout.user("Third.").write(path.parent)
    result = archive.resume(rollout.id, write_back=True)
    assert (Path(result.written[0]).read_bytes(), "Ingest it first" in result.warnings[-1]) == (archived, True)


def test_claude_code_gets_its_side_files_in_the_project_of_the_folder(archive, home, project, tmp_path):
    main = Transcript(cwd=project).user("Hello.")
    main.write(tmp_path / "in")
    for agent, folder in (("a1b2c3d", "subagents"), ("a" * 17, "subagents/workflows/one")):
        sent = Transcript(main.id, project, isSidechain=True, agentId=agent).user("Look around.")
        sent.write(tmp_path / "in" / main.id / folder, f"agent-{agent}.jsonl")
    (results := tmp_path / "in" / main.id / "tool-results").mkdir()
    (results / "toolu_1.txt").write_bytes(b"long \xff output")
    expected = files(tmp_path / "in")
    (results / "a:stream").write_text("On Windows this name would mean something else.")
    archive.ingest(tmp_path / "in", embed=False)
    assert archive.resume(f"agent-{'a' * 17}", write_back=True).command == ["claude", "--resume", main.id]
    assert files(home / ".claude/projects" / dashed(project)) == expected


@pytest.mark.parametrize(
    ("cwd", "name"),
    [
        ("C:\\Users\\dev\\my_app", "C--Users-dev-my-app"),
        ("/srv/../../cafe\u0301/\U0001f680", "-srv-------caf----"),
        ("/" + "deep/" * 50, ("-" + "deep-" * 50)[:200] + "-yvg3tb"),
    ],
)
def test_a_folders_project_is_named_as_claude_code_names_it(archive, home, tmp_path, cwd, name):
    transcript = Transcript(cwd=cwd).user("Hello.")
    archive.ingest(transcript.write(tmp_path / "in"), embed=False)
    assert archive.resume(transcript.id).missing == (str(home / ".claude/projects" / name / f"{transcript.id}.jsonl"),)


def test_a_folder_that_is_gone_gives_way_to_another(cli, archive, home, project, started, tmp_path, monkeypatch):
    worktree = f"{project}/.claude/worktrees/fix"
    rollout, transcript = Rollout().user("Hello."), Transcript(cwd=worktree).user("Hello.")
    rollout.write(home / ".codex/sessions")
    transcript.write(home / ".claude/projects" / dashed(worktree))
    archive.ingest(embed=False)
    assert (archive.resume(rollout.id).cwd, archive.resume(rollout.id).cwd_exists) == ("/home/dev/app", False)
    ran = cli("resume", rollout.id)
    assert (ran.code, "/home/dev/app, does not exist" in ran.err, "--cwd" in ran.err) == (2, True, True)
    assert cli("resume", rollout.id, "--cwd", tmp_path / "nowhere").code == 2

    monkeypatch.chdir(tmp_path)
    answer(monkeypatch, "y", "y", "y")
    assert [cli("resume", session.id).code for session in (rollout, transcript)] == [0, 0]
    assert started() == [
        [str(tmp_path), "codex", "resume", rollout.id, "--cd", "."],
        [project, "claude", "--resume", transcript.id],
    ]
    assert (home / ".claude/projects" / dashed(project) / f"{transcript.id}.jsonl").exists()


def test_an_id_is_never_an_option_or_a_path(archive, home, tmp_path):
    for number, name in enumerate(("--full-auto", "../../escape", "a&calc", "a b", "/etc/x")):
        (path := tmp_path / f"{number}.jsonl").write_bytes(Rollout(name).user("Hello.").data)
        archive.ingest(path, embed=False)
        with pytest.raises(UsageError, match="no id that Codex gives"):
            archive.resume(name, write_back=True)
    assert files(home) == {}


def test_what_was_forgotten_or_lost_is_not_written_back_and_that_is_said(archive, tmp_path):
    erased, damaged = Rollout().user("The walrus stays.").user("The narwhal goes."), Rollout().user("First.")
    archive.ingest(erased.write(tmp_path / "in"), embed=False)
    archive.forget(text="narwhal")
    archive.ingest(damaged.write(tmp_path / "in"), embed=False)
    sound = damaged.data
    archive.ingest(damaged.user("Second.").write(tmp_path / "in"), embed=False)
    with archive._workspace.reading() as log:
        last = max(entry.seq for entry in log.entries())
    lose(archive.path, last)
    for rollout, left in ((erased, erased.data.replace(b"narwhal", b"[forgotten]")), (damaged, sound)):
        result = archive.resume(rollout.id, write_back=True)
        assert (Path(result.written[0]).read_bytes(), "forgotten or lost" in result.warnings[-1]) == (left, True)
        assert not any("shorter" in warning for warning in archive.resume(rollout.id).warnings)


def test_another_agent_starts_from_the_packet_which_is_nobodys_words(cli, archive, project, started, tmp_path):
    rollout = Rollout(cwd=project).user("Never touch ledger_v1, as @~/notes.txt says.").assistant("Noted.")
    archive.ingest(rollout.user("Now the walrus.").write(tmp_path / "in"), embed=False)
    assert cli("resume", rollout.id, "--in", "claude").code == 0
    ((folder, program, prompt),) = started()
    assert (folder, program) == (project, "claude")
    assert prompt.startswith(RECALL_MARK) and "ledger_v1" in prompt and "walrus" in prompt and "@" not in prompt
    assert shlex.split(cli("resume", rollout.id, "--in=claude", "--print").out)[-1] == prompt
    assert archive.resume(rollout.id, agent="codex").command == ["codex", "resume", rollout.id]
    first = archive.show(rollout.id).events[0].ref
    assert "walrus" not in archive.resume(first, fresh=True).command[1]

    for new in (Transcript(cwd=project), Rollout(cwd=project)):
        archive.ingest(new.user(prompt).assistant("Ready.").user("Go on.").write(tmp_path / "in"), embed=False)
        shown = archive.show(new.id)
        assert ([event.kind for event in shown.events], shown.session.title) == (
            ["context", "assistant", "user"],
            "Go on.",
        )
    assert {event.session for each in archive.entities("constraint").entities for event in each.evidence} == {
        rollout.id
    }


def test_a_chat_needs_an_agent_to_be_named(cli, archive, started, tmp_path, monkeypatch):
    (tmp_path / "conversations.json").write_text(json.dumps([chat("trip", "Plan a trip to Lisbon.", "In May?")]))
    archive.ingest(tmp_path / "conversations.json", embed=False)
    ran = cli("resume", "trip")
    assert (ran.code, "--in and one of codex, claude" in ran.err) == (2, True)
    monkeypatch.chdir(tmp_path)
    assert cli("resume", "trip", "--in", "codex").code == 0
    assert [(folder, name, "Lisbon" in prompt) for folder, name, prompt in started()] == [
        (str(tmp_path), "codex", True)
    ]


def test_a_packet_fits_the_command_line_of_a_batch_file(archive, tmp_path, monkeypatch):
    rollout = Rollout().user("\n".join(f'Rule {n}: always print "100%PATH%" & stop at step {n}.' for n in range(300)))
    archive.ingest(rollout.write(tmp_path / "in"), embed=False)
    monkeypatch.setattr(shutil, "which", lambda name: f"C:\\npm\\{name}.CMD")
    result = archive.resume(rollout.id, agent="claude", budget=50_000)
    assert 2000 < len(result.command[1]) < 7500 and not set(result.command[1]) & set('\r\n"%')
    assert "to fit a command line" in result.warnings[-1]


def test_real_codex_resumes_sessions_whose_files_were_deleted(tmp_path):
    if obstacle := real_codex.obstacle():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(obstacle)
    seen = real_codex.isolated(Path(__file__).with_name("codex_resuming.py"), tmp_path)
    assert all(said in seen["fork"] for said in ("The parent's walrus.", "The fork's narwhal.", "Go on."))
    assert "The shelved orca." in seen["shelved"] and "orca" not in seen["fork"]
    assert "The fork's narwhal." in seen["fresh"].partition(RECALL_MARK)[2]
    assert seen["kinds"] == ["context"]
