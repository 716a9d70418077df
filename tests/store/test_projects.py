"""One repository is one project, and two are two, in whatever order their sessions come."""

import itertools
import subprocess

import pytest

from sessionmem import Archive
from sessionmem.errors import UsageError
from tests.support.rollouts import Rollout
from tests.support.transcripts import Transcript

FIRST = "3f9c2ab7d41e8800c5a6b1f2e3d4c5b6a7980112"
LOG = "3f9c2ab Round fares to the nearest cent\n91be004 Start"


def codex(cwd, remote, commit="0" * 40, start="2026-03-01T10:00:00"):
    git = {"commit_hash": commit, "repository_url": remote}
    return Rollout(cwd=cwd, start=start, git=git).user("Hello.")


def claude(cwd):
    return Transcript(cwd=cwd).user("Hello.")


def line(name):
    return f"def fare_for_{name}(zone, passengers, season_ticket=None):"


def reading(cwd, *names, folder="fares"):
    session = claude(cwd)
    for name in names:
        session.use("Read", {"file_path": f"{cwd}/{folder}/{name}.py"}).result(f"     1→{line(name)}")
    return session


def writing(cwd, *names):
    session = claude(cwd)
    for name in names:
        session.use("Write", {"file_path": f"{cwd}/fares/{name}.py", "content": line(name)}).result("Created.")
    return session


def pushing(cwd, remote, command="git push"):
    return claude(cwd).bash(command, f"To {remote}\n   91be004..3f9c2ab  main -> main")


def ingest(archive, *sessions):
    for session in sessions:
        archive.ingest([session.write(archive.path.parent / "in")], embed=False)
    return projects(archive, *sessions)


def projects(archive, *sessions):
    found = {session.id: session.project for session in archive.sessions().sessions}
    return [found.get(session.id) for session in sessions]


def configure(archive, text):
    archive.path.mkdir(exist_ok=True)
    (archive.path / "config.toml").write_text(text)


ONE = {
    "a rename, by the commit that both began at": lambda: (
        codex("/a/boats", "https://example.org/ann/boats", FIRST),
        codex("/b/ferry", "https://example.org/acme/ferry", FIRST),
    ),
    "a commit that one made and the other began at": lambda: (
        claude("/a/boats").bash("git commit -am Round", "[main 3f9c2ab] Round"),
        codex("/b/ferry", "https://example.org/acme/ferry", FIRST, "2026-04-20T10:00:00"),
    ),
    "a log that both printed": lambda: (
        claude("/a/boats").bash("git log --oneline", LOG),
        claude("/b/ferry").bash("cd /b/ferry && git log --oneline -9", f"77aa001 (HEAD -> main) More\n{LOG}"),
    ),
    "a new owner": lambda: (
        codex("/a/ferry", "git@example.org:ann/ferry"),
        codex("/a/ferry", "git@example.org:b/ferry"),
    ),
    "a remote that git printed": lambda: (
        pushing("/a/boats", "example.org:acme/ferry.git"),
        codex("/b/ferry", "https://example.org/acme/ferry"),
    ),
    "a host's alias": lambda: (codex("/a", "git@work:acme/ferry.git"), codex("/b", "https://example.org/acme/ferry")),
    "ssh over port 443": lambda: (
        codex("/a", "ssh://git@ssh.github.com:443/acme/ferry.git"),
        codex("/b", "https://www.github.com/Acme/Ferry/"),
    ),
    "Azure's addresses": lambda: (
        codex("/a", "git@ssh.dev.azure.com:v3/acme/sea/ferry"),
        codex("/b", "https://acme@dev.azure.com/acme/sea/_git/ferry"),
        codex("/c", "https://acme.visualstudio.com/DefaultCollection/sea/_git/ferry"),
    ),
    "Windows paths": lambda: tuple(
        map(claude, ("C:\\Src\\Ferry", "c:/src/ferry/", "/mnt/c/src/ferry", "\\\\?\\C:\\src\\ferry\\.worktrees\\x"))
    ),
    "worktrees that are gone": lambda: (
        claude("/a/ferry/.claude/worktrees/night"),
        claude("/a/ferry.worktrees/day"),
        codex("/a/ferry", "https://example.org/acme/ferry"),
    ),
    "worktrees that tools keep elsewhere": lambda: (
        claude("/home/dev/conductor/workspaces/ferry/oslo"),
        claude("/home/dev/.codex/worktrees/7c1e/ferry"),
        codex("/a/ferry", "https://example.org/acme/boats"),
    ),
    "a worktree that a session added": lambda: (
        claude("/a/ferry").bash("git worktree add -b night ../timetable"),
        claude("/a/timetable"),
    ),
    "a like name and a line that one wrote": lambda: (writing("/a/ferry", "day"), reading("/b/ferry-hotfix", "day")),
    "a like name and two files": lambda: (reading("/a/ferry", "day", "night"), reading("/b/ferry", "day", "night")),
    "four files that one wrote": lambda: (writing("/a/boats", *"abcd"), reading("/b/ferry", *"abcd")),
}
TWO = {
    "only a name": lambda: (claude("/a/app"), claude("/b/app")),
    "only a name on two forges": lambda: (codex("/a", "https://one.org/x/app"), codex("/b", "https://two.org/x/app")),
    "one file that both read": lambda: (reading("/a/app", "day"), reading("/b/app", "day")),
    "a template's files": lambda: (reading("/a/boats", *"abcde"), reading("/b/ferry", *"abcde")),
    "an agent's own files": lambda: tuple(reading(cwd, *"abc", folder=".claude") for cwd in ("/a/app", "/b/app")),
    "a folder that held both": lambda: (
        pushing("/workspace", "example.org:acme/boats.git"),
        pushing("/workspace", "example.org:acme/ferry.git"),
    ),
    "a look into the other": lambda: (
        claude("/a/boats").bash("git -C ../ferry log --oneline", LOG).bash("cd lib && git log --oneline", LOG),
        claude("/a/ferry").bash("git log --oneline", LOG),
    ),
    "a push to another remote": lambda: (
        pushing("/a/boats", "example.org:acme/ferry.git", "git push pages main"),
        codex("/b/ferry", "https://example.org/acme/ferry"),
    ),
    "worktrees in the home folder": lambda: (
        claude("/home/dev/.worktrees/boats"),
        claude("/home/dev/.worktrees/ferry"),
    ),
}


@pytest.mark.parametrize("case", ONE)
def test_one_repository_is_one_project(archive, case):
    assert len(set(ingest(archive, *ONE[case]()))) == 1


@pytest.mark.parametrize("case", TWO)
def test_two_repositories_are_two(archive, case):
    assert len(set(ingest(archive, *TWO[case]()))) == 2


def renamed():
    return (
        codex("/a/boats", "https://example.org/ann/boats", FIRST),
        codex("/b/ferry", "https://example.org/acme/ferry", FIRST, "2026-03-09T10:00:00"),
        claude("/c/copy/.worktrees/night").bash("git log --oneline", LOG),
    )


def test_the_order_does_not_matter_and_a_rebuild_changes_nothing(tmp_path):
    sessions = renamed()
    for number, order in enumerate(itertools.permutations(sessions)):
        with Archive(tmp_path / str(number) / "archive") as archive:
            assert ingest(archive, *order) == ["example.org/acme/ferry"] * 3
    with Archive(archive.path) as archive:
        archive.rebuild(embed=False)
        assert projects(archive, *sessions) == ["example.org/acme/ferry"] * 3


def test_a_folder_that_held_two_repositories_does_not_join_them(archive):
    boats, ferry = (codex("/workspace", f"https://example.org/acme/{name}") for name in ("boats", "ferry"))
    ferry.command("git log --oneline", LOG)
    found = ingest(archive, boats, ferry, claude("/workspace").bash("git log --oneline", LOG))
    assert found == ["example.org/acme/boats", "example.org/acme/ferry", "example.org/acme/ferry"]


def test_a_later_turn_joins_projects_and_forgetting_it_parts_them(archive):
    main, tree = claude("/a/ferry").bash("git log --oneline", LOG), claude("/a/ferry-night")
    tree.use("Write", {"file_path": "/a/ferry-night/night.py", "content": "x = 1"}).result("Created.")
    assert ingest(archive, main, tree) == ["/a/ferry", "/a/ferry-night"]
    assert ingest(archive, main, tree.bash("git log --oneline", LOG)) == ["/a/ferry"] * 2
    assert [entity.project for entity in archive.entities(kind="file").entities] == ["/a/ferry"]
    archive.forget(session=main.id)
    assert projects(archive, tree) == ["/a/ferry-night"]


@pytest.mark.parametrize(
    "name", ["ferry", "boats", "ann/boats", "git@example.org:ann/boats.git", "/a/boats", "/c/copy", "copy", "night"]
)
def test_every_name_that_a_project_had_finds_all_of_it(archive, name):
    ingest(archive, *renamed(), claude("/d/other"))
    assert len(archive.sessions(project=name).sessions) == 3


def test_a_removed_worktree_has_its_repositorys_remote(archive, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path / "ferry"], check=True)
    subprocess.run(["git", "-C", tmp_path / "ferry", "remote", "add", "origin", "example.org:acme/ferry"], check=True)
    assert ingest(archive, claude(f"{tmp_path}/ferry/.claude/worktrees/night")) == ["example.org/acme/ferry"]


def test_aliases_join_and_part_projects_at_once(archive):
    sessions = (*renamed()[:2], claude("/d/trees/sea-1/web"))
    ingest(archive, *sessions)
    configure(archive, '[projects]\nsea = ["acme/ferry", "/d/trees/sea-*"]')
    assert projects(archive, *sessions) == ["sea"] * 3
    assert len(archive.sessions(project="sea").sessions) == len(archive.sessions(project="ferry").sessions) == 3
    configure(archive, '[projects]\nsea = ["acme/ferry"]\nlake = ["https://example.org/ann/boats.git"]')
    assert projects(archive, *sessions) == ["lake", "sea", "/d/trees/sea-1/web"]
    configure(archive, "")
    assert projects(archive, *sessions[:2]) == ["example.org/acme/ferry"] * 2


@pytest.mark.parametrize("setting", ['sea = "ferry"', 'sea = [""]'])
def test_a_wrong_alias_is_named(archive, setting):
    ingest(archive, claude("/a"))
    configure(archive, f"[projects]\n{setting}")
    with pytest.raises(UsageError, match=r"config\.toml.*projects"):
        archive.sessions()


@pytest.mark.parametrize("name", ["boats", "ferry", "sea"])
def test_an_exclusion_holds_under_the_projects_other_names(archive, name):
    ingest(archive, *renamed())
    configure(archive, f'[exclude]\nprojects = ["{name}"]\n[projects]\nsea = ["acme/ferry"]')
    later = (codex("/x", "https://example.org/ann/boats"), codex("/y", "https://example.org/acme/ferry"), claude("/z"))
    with Archive(archive.path) as reopened:
        assert ingest(reopened, *later) == [None, None, "/z"]
