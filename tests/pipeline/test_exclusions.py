"""An exclusion in config.toml covers all that belongs to the project, however it comes."""

import json
import shutil
import subprocess
import zipfile

import pytest

from sessionmem import Archive
from sessionmem.hooks import archiving
from tests.support.archives import assert_gone, exported, texts
from tests.support.rollouts import Rollout
from tests.support.transcripts import Transcript

PAYROLL, REMOTE = "/home/dev/payroll", "https://example.com/corp/payroll"


def exclude(archive, **lists):
    archive.path.mkdir(exist_ok=True)
    (archive.path / "config.toml").write_text(
        "[exclude]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in lists.items())
    )


def ingest(archive, *paths):
    with Archive(archive.path) as reopened:
        assert reopened.ingest(paths, embed=False).problems == []


def with_companions(folder, transcript):
    """The transcript, a side file, and a subagent that ran elsewhere."""
    beside = folder / transcript.id
    agent = Transcript(transcript.id, cwd="/tmp", isSidechain=True, agentId="a" * 17).user("Salary of the agent.")
    (side := beside / "tool-results" / "b1.txt").parent.mkdir(parents=True)
    side.write_text("Salary list.")
    return transcript.write(folder), side, agent.write(beside / "subagents", "agent-a.jsonl")


def test_new_turns_stay_out_until_the_exclusion_is_lifted(archive, tmp_path):
    folder = tmp_path / "in"
    codex, claude = Rollout(cwd="/srv/x", remote=REMOTE).user("One."), Transcript(cwd=PAYROLL).user("One.")
    ingest(archive, codex.write(folder), claude.write(folder))
    before = exported(archive, tmp_path / "before")
    exclude(archive, projects=["payroll"])
    ingest(archive, codex.record("event_msg", {"type": "new", "text": "Salary."}).write(folder))
    codex.user("Salary two.").write(folder)
    archiving.archive(archive.path, with_companions(folder, claude.user("Salary two."))[0])
    ingest(archive, folder)
    assert exported(archive, tmp_path / "after") == before
    assert_gone(archive, "salary")

    exclude(archive, projects=[])
    ingest(archive, folder)
    assert texts(archive, codex.id) == texts(archive, claude.id) == ["One.", "Salary two."]


@pytest.mark.parametrize("way", ["backwards", "zip", "merge"])
def test_side_files_and_subagents_stay_out_when_they_come_first(archive, tmp_path, way):
    paths = with_companions(tmp_path / "in", Transcript(cwd=PAYROLL).user("Salary."))[::-1]
    exclude(archive, projects=["payroll"])
    if way == "zip":
        with zipfile.ZipFile(tmp_path / "a.zip", "w") as packed:
            for path in paths:
                packed.write(path, path.relative_to(tmp_path))
        paths = [tmp_path / "a.zip"]
    elif way == "merge":
        with Archive(tmp_path / "other") as other:
            for path in paths:
                other.ingest([path], embed=False)
        shutil.rmtree(tmp_path / "in")
        paths = [other.path]
    for path in paths:
        ingest(archive, path)
    assert_gone(archive, "salary")


def test_a_path_covers_what_lies_beside_it_and_holds_in_a_merge(archive, tmp_path):
    path, *_ = with_companions(tmp_path / "in", Transcript().user("Salary."))
    exclude(archive, paths=[path.name])
    with Archive(tmp_path / "other") as other:
        other.ingest([tmp_path / "in"], embed=False)
    ingest(archive, tmp_path / "in", other.path)
    assert_gone(archive, "salary")


def test_later_titles_prompts_subagents_and_forks_stay_out(archive, tmp_path):
    folder, root, kept = tmp_path / "in", Rollout(cwd="/srv/x", remote=REMOTE).user("Salary."), Rollout().user("Hello.")
    exclude(archive, projects=["payroll"])
    ingest(archive, root.write(folder), kept.write(folder))
    Rollout(parent_thread_id=root.id).user("Salary of the agent.").write(folder)
    root.cwd = "/home/dev/app"
    (fork := root.fork().user("Something else.")).write(folder)
    names = ((root.id, "Salary"), (kept.id, "Greeting"))
    for file, line in {
        "session_index": '"id":"{}","thread_name":"{}"',
        "history": '"session_id":"{}","ts":1,"text":"{}"',
    }.items():
        (folder / f"{file}.jsonl").write_text("".join(f"{{{line.format(*name)}}}\n" for name in names))
    ingest(archive, folder)
    assert {s.id: s.title for s in archive.sessions().sessions} == {kept.id: "Greeting", fork.id: "Something else."}
    assert_gone(archive, "salary")


@pytest.mark.parametrize("name", ["payroll", PAYROLL])
def test_worktrees_subfolders_and_visits_stay_out_and_namesakes_stay_in(archive, tmp_path, name):
    out = [
        Rollout(cwd=PAYROLL, remote=REMOTE),
        Rollout(cwd="/home/dev/hotfix", remote=REMOTE),
        Rollout(cwd="/home/dev/.codex/worktrees/a1b2/payroll", remote=None),
        Transcript(cwd=f"{PAYROLL}/src/tax"),
        Transcript(cwd=f"{PAYROLL}/.claude/worktrees/x"),
        Transcript(cwd="/home/dev/.cursor/worktrees/payroll/xyz"),
    ]
    visitor = Transcript(cwd="/home/dev").user("Hello.").user("Salary.", cwd=PAYROLL)
    kept = [
        Transcript(cwd="/home/payroll/app").user("Hello."),
        Transcript(cwd="/home/dev/payroll-docs").user("Hello."),
        Transcript(cwd="/home/dev/shop").user("Hello.").user("Hello.", cwd="/home/dev/shop/payroll"),
        Rollout(cwd="/home/dev/app/payroll/x").user("Hello."),
    ]
    exclude(archive, projects=[name])
    for session in (*(one.user("Salary.") for one in out), visitor, *kept):
        session.write(tmp_path / "in")
    ingest(archive, tmp_path / "in")
    left = {session.id: session.events for session in archive.sessions().sessions}
    assert left == {visitor.id: 1} | dict(zip((one.id for one in kept), (1, 1, 2, 1), strict=True))
    assert_gone(archive, "salary")


@pytest.mark.parametrize("by_name", [True, False])
def test_a_worktree_on_disk_stays_out(archive, tmp_path, by_name):
    repo, tree = tmp_path / "payroll", tmp_path / "hotfix"
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", "-C", repo]
    (repo / "src").mkdir(parents=True)
    for command in ("init", "commit --allow-empty -m a", "remote add origin https://example.com/corp/hr"):
        subprocess.run([*git, *command.split()], check=True, capture_output=True)
    subprocess.run([*git, "worktree", "add", tree], check=True, capture_output=True)
    exclude(archive, projects=["payroll" if by_name else str(repo)])
    for cwd in (tree, repo / "src"):
        ingest(archive, Transcript(cwd=str(cwd)).user("Salary.").write(tmp_path / "in"))
    assert_gone(archive, "salary")
