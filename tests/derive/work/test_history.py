import pytest
from msgspec.structs import replace

from sessionmem.derive.provenance import lifecycles
from sessionmem.derive.work.links import link
from tests.support.doing import derived


def commit(do, subject, hash, branch="export"):
    return do.run(f"git commit -am '{subject}'", f"[{branch} {hash}] {subject}")


def last_hashes(do):
    work = do.work
    assert link(work) == work
    return [one.last_hash for one in work.commits]


def entities(do):
    return [(one.name, one.current) for one in lifecycles(derived(do.session, do.events), ["commit"])]


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("git log --oneline -2", "abc1234 (HEAD -> export) Stream rows\n1111111 Older"),
        ("git log --graph --oneline", "* abc1234 Stream rows"),
        ("git show", "commit abc1234\nAuthor: Dev\nDate:   Today\n\n    Stream rows\n"),
        ("git rev-parse --short HEAD", "abc1234"),
        ("git log -1 --format=%h", "abc1234"),
        ('echo "now at $(git rev-parse --short HEAD)"', "now at abc1234"),
        ("git push", "To example.com:dev/app\n   1111111..abc1234  export -> export"),
        ("git push -f origin HEAD:export", " + 1111111...abc1234 HEAD -> export (forced update)"),
        ("git switch main; git branch -D export", "Deleted branch export (was abc1234)."),
        ("tail /home/dev/.claude/projects/app/s/tool-results/b1.txt", "[export abc1234] Stream rows"),
    ],
)
def test_a_quiet_commit_gets_the_hash_that_shows_later(do, line, output):
    do.run("git switch -c export && git commit -qam 'Stream rows'")
    ref = do.run(line, output)
    assert (last_hashes(do), do.work.commits[0].shown_by) == (["abc1234"], ref)


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("git rev-parse origin/main", "abc1234"),
        ("git pull && git rev-parse HEAD", "abc1234"),
        ("git switch main && git rev-parse HEAD", "abc1234"),
        ("git -C /srv/other rev-parse HEAD", "abc1234"),
        ("git push origin main", "   1111111..abc1234  main -> main"),
        ("git log --oneline -1", "abc1234 Something else"),
        ("git log --oneline -1", "9999999 Stream rows"),
    ],
)
def test_another_commits_hash_is_not_taken(do, line, output):
    do.run("git log --oneline -1", "9999999 Stream rows")
    do.run("git switch -c export && git commit -qam 'Stream rows'")
    do.run(line, output)
    assert last_hashes(do) == [None]


def test_amends(do):
    commit(do, "Stream rows", "aaaaaaa")
    do.run("git commit --amend -m 'Stream the rows'", "[export bbbbbbb] Stream the rows")
    do.run("git commit -q --amend --no-edit")
    assert last_hashes(do) == ["bbbbbbb", "bbbbbbb", None]
    do.run("git rev-parse HEAD", "ccccccc")
    assert last_hashes(do) == ["ccccccc"] * 3
    assert entities(do) == [
        ("aaaaaaa Stream rows", "amended"),
        ("bbbbbbb Stream the rows", "amended"),
        ("ccccccc Stream the rows", "made"),
    ]


@pytest.mark.parametrize(
    ("line", "output"),
    [("git switch other", ""), ("git log --oneline -2", "bbbbbbb By hand\naaaaaaa Stream rows")],
)
def test_an_amend_of_another_commit(do, line, output):
    commit(do, "Stream rows", "aaaaaaa")
    do.run(line, output)
    do.run("git commit -q --amend --no-edit && git rev-parse HEAD", "ccccccc")
    assert last_hashes(do) == ["aaaaaaa", "ccccccc"]


@pytest.mark.parametrize("line", ["git rebase main", "git pull --rebase"])
def test_a_rebase(do, line):
    commit(do, "Tidy", "aaaaaaa")
    commit(do, "Tidy", "bbbbbbb")
    do.run(line, "Successfully rebased and updated refs/heads/export.")
    assert last_hashes(do) == ["aaaaaaa", "bbbbbbb"]
    do.run("git push -f", " + bbbbbbb...ddddddd export -> export (forced update)")
    do.run("git log --oneline", "ddddddd Tidy\nccccccc Tidy\n1111111 Tidy")
    assert entities(do) == [("ccccccc Tidy", "pushed"), ("ddddddd Tidy", "pushed")]


def test_without_a_rebase_the_same_subject_is_another_commit(do):
    commit(do, "Tidy", "aaaaaaa")
    do.run("git log --oneline main", "bbbbbbb Tidy")
    assert last_hashes(do) == ["aaaaaaa"]


@pytest.mark.parametrize(
    ("second", "rebase"),
    [
        ("fixup! Stream rows", "git rebase -i --autosquash main"),
        ("Mend a typo", "GIT_SEQUENCE_EDITOR=\"sed -i '2s/pick/fixup/'\" git rebase -i HEAD~3"),
    ],
)
def test_a_rebase_that_squashes(do, second, rebase):
    commit(do, "Stream rows", "aaaaaaa")
    commit(do, second, "bbbbbbb")
    commit(do, "Describe it", "ccccccc")
    do.run(rebase, "Successfully rebased and updated refs/heads/export.")
    do.run("git log --oneline", "eeeeeee Describe it\nddddddd Stream rows")
    assert last_hashes(do) == ["ddddddd", "ddddddd", "eeeeeee"]
    assert [state for _, state in entities(do)] == ["made", "squashed", "made"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("git reset --soft HEAD~1", ["aaaaaaa", "ccccccc"]),
        ("git reset aaaaaaa", ["aaaaaaa", "ccccccc"]),
        ("git reset bbbbbbb^", ["aaaaaaa", "ccccccc"]),
        ("git reset --soft bbbbbbb~2", ["ccccccc", "ccccccc"]),
        ("git reset --soft main", ["ccccccc", "ccccccc"]),
        ("git reset --soft $(git merge-base main HEAD)", ["ccccccc", "ccccccc"]),
        ("git switch main && git merge --squash export", ["ccccccc", "ccccccc"]),
        ("git reset --hard HEAD~2", ["aaaaaaa", "bbbbbbb"]),
    ],
)
def test_squashing_by_a_new_commit(do, line, expected):
    commit(do, "One", "aaaaaaa")
    commit(do, "Two", "bbbbbbb")
    do.run(line)
    commit(do, "All", "ccccccc", "main" if "switch" in line else "export")
    assert last_hashes(do) == [*expected, "ccccccc"]


def test_a_reset_drops_a_commit_and_opens_its_edits(do):
    do.edit("a.py")
    commit(do, "One", "aaaaaaa")
    do.run("git reset HEAD~1")
    assert (entities(do), do.work.edits[0].committed_in) == ([("aaaaaaa One", "dropped")], None)


def test_a_hard_reset_to_another_branch_takes_nothing_back(do):
    do.edit("a.py")
    commit(do, "One", "aaaaaaa")
    do.run("git reset --hard origin/main")
    assert (entities(do), do.work.files) == ([("aaaaaaa One", "made")], ("a.py",))


def test_a_renamed_branch_keeps_its_commits(do):
    commit(do, "One", "aaaaaaa")
    do.run("git branch -m stream && git push -u origin stream")
    assert [(one.on_branch, one.pushed_by) for one in do.work.commits] == [("stream", "e2")]


def test_cherry_picks(do):
    commit(do, "One", "aaaaaaa")
    commit(do, "Two", "bbbbbbb")
    do.run("git switch release && git cherry-pick aaaaaaa bbbbbbb", "[release ccccccc] One\n[release ddddddd] Two")
    assert [one.hashes for one in do.work.commits[:2]] == [("aaaaaaa", "ccccccc"), ("bbbbbbb", "ddddddd")]


def test_a_commit_moves_to_the_branch_that_is_made_for_it(do):
    do.session = replace(do.session, branch="main")
    commit(do, "Pushed", "aaaaaaa", "main")
    do.run("git push")
    commit(do, "Proposed", "bbbbbbb", "main")
    do.run("git switch -c export && git push -u origin export")
    assert [(one.on_branch, one.pushed_by) for one in do.work.commits] == [("main", "e2"), ("export", "e4")]
