import pytest

from sessionmem.derive.provenance import work_of as located_work
from sessionmem.derive.records import Reading
from tests.support.doing import Doing, work_of

PASSED = "3 passed in 0.2s"


def fix(do, folder):
    do.edit(f"{folder}/src/export.py")
    do.run("pytest tests/test_export.py", PASSED, cwd=folder)
    do.run("git commit -am Stream", "[fix/export abc1234] Stream", cwd=folder)


def assert_relative(do):
    work = do.work
    assert (work.files, work.checks[0].targets) == (("src/export.py",), ("tests/test_export.py",))
    assert (work.commits[0].folder, work.commits[0].files) == ("", ("src/export.py",))
    assert do.verdict.verified
    assert work_of(do.session, *([event] for event in do.events)) == work
    assert located_work(do.session, [Reading(0, None, work)]) == work


@pytest.mark.parametrize(
    ("line", "output", "folder"),
    [
        ("git worktree add ../app-export -b export", "", "/home/dev/app-export"),
        ("git worktree add -b export /private/tmp/export main", "", "/tmp/export"),
        ('W=~/trees/export; git worktree add --detach "$W" abc1234 | tail -1', "", "/home/dev/trees/export"),
        ("git worktree add .worktrees/fix/export", "", "/home/dev/app/.worktrees/fix/export"),
        ("git worktree list", "/home/dev/app  1a2b3c4 [main]\n/srv/my tree  5d6e7f8 [export]", "/srv/my tree"),
        ("git worktree list --porcelain", "worktree /srv/export\nHEAD 5d6e7f8", "/srv/export"),
        ("git switch export", "fatal: 'export' is already used by worktree at '/srv/export'", "/srv/export"),
    ],
)
def test_a_worktree_that_git_shows(do, line, output, folder):
    do.run(line, output)
    fix(do, folder)
    assert_relative(do)


@pytest.mark.parametrize(
    ("start", "folder"),
    [
        ("/home/dev/app", "/home/dev/app/.claude/worktrees/export"),
        ("/home/dev/app", "/home/dev/app/.worktrees/export"),
        ("/home/dev/app", "/home/dev/app.worktrees/export"),
        ("/home/dev/app", "/home/dev/.codex/worktrees/4f2a/app"),
        ("/home/dev/app/.claude/worktrees/other", "/home/dev/app"),
        ("/home/dev/app/.worktrees/other", "/home/dev/app/.worktrees/export"),
        ("/home/dev/app/.worktrees/team/other", "/home/dev/app/.worktrees/team/other"),
        ("/home/dev/app", "/home/dev/app/.worktrees/fix/export"),
    ],
)
def test_a_worktree_that_its_name_shows(start, folder):
    do = Doing(start)
    fix(do, folder)
    assert_relative(do)


@pytest.mark.parametrize(
    ("kind", "name", "text", "output"),
    [
        ("tool", "EnterWorktree", "EnterWorktree {}", "Created worktree at /srv/export on branch export."),
        ("context", "task", "Work in the worktree `/srv/export`, and keep notes in /srv/notes.", ""),
        ("user", None, "Carry on in my worktree at /srv/export.", ""),
    ],
)
def test_a_worktree_that_is_named_as_one(do, kind, name, text, output):
    do.add(kind, text, output, name=name)
    fix(do, "/srv/export")
    do.edit("/srv/notes/plan.txt")
    assert_relative(do)


@pytest.mark.parametrize("folder", ["/home/dev/app-docs", "/home/dev/lib/.worktrees/a", "/home/dev/lib-a"])
def test_another_repository_stays_outside(do, folder):
    do.run("git -C ../lib worktree add ../lib-a")
    fix(do, folder)
    assert (do.work.files, do.work.commits[0].files) == ((), (f"{folder}/src/export.py",))


def test_worktrees_on_windows():
    do = Doing("C:\\Users\\dev\\app")
    do.run('$tree = "C:\\Temp\\export"; git worktree add $tree -b export')
    do.edit("c:\\temp\\export\\src\\export.py")
    do.run("cd /c/Temp/export && pytest tests/test_export.py", PASSED)
    do.run("git -C /c/Temp/export commit -am Stream", "[export abc1234] Stream")
    assert_relative(do)


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("git rev-parse --show-toplevel", "/home/dev/app"),
        ("git diff", "diff --git a/src/export.py b/src/export.py"),
        ("git diff --stat", " src/export.py | 2 +-"),
    ],
)
def test_a_session_in_a_subfolder(line, output):
    do = Doing("/home/dev/app/src")
    do.edit("export.py")
    do.run(line, output)
    do.run("pytest ../tests/test_export.py", PASSED)
    do.run("cd ~/app && git commit -am Stream", "[export abc1234] Stream")
    work = do.work
    assert (work.files, work.checks[0].targets) == (("src/export.py",), ("tests/test_export.py",))
    assert work.commits[0].files == ("src/export.py",)
    assert located_work(do.session, [Reading(0, None, work)]) == work


def test_a_package_named_like_its_repository_is_no_subfolder(do):
    do.edit("app/models.py")
    do.edit("models.py")
    do.run("git diff", "diff --git a/app/models.py b/app/models.py")
    assert do.work.files == ("app/models.py", "models.py")


def test_each_worktree_has_its_own_changes(do):
    do.run("git worktree add ../other")
    do.edit("a.py")
    do.edit("/home/dev/other/b.py")
    do.run("cd ../other && rm old.py /tmp/scratch.py && git add -A && git commit -qm Other")
    do.edit("/home/dev/other/c.py")
    do.run("git reset --hard")
    assert (do.work.commits[0].files, do.work.files) == (("b.py", "old.py"), ("b.py", "old.py", "c.py"))


def test_a_stash_carries_changes_to_another_worktree(do):
    do.edit("a.py")
    do.run("git stash && git worktree add ../other && cd ../other && git stash pop && git commit -qam Other")
    assert do.work.commits[0].files == ("a.py",)


def test_a_check_in_another_worktree_does_not_see_an_uncommitted_edit(do):
    do.run("git worktree add ../other")
    do.edit("/home/dev/other/src/export.py")
    do.run("pytest tests/test_export.py", PASSED)
    assert not do.verdict.verified
