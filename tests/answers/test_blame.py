"""Blame on the stories, and on repositories that an agent and a person work in side by side."""

import json
import subprocess

import pytest

from sessionmem.answers.repository import change_status
from sessionmem.errors import InputError, NotFoundError, UsageError
from tests.conftest import FIXTURES
from tests.support.doing import Doing
from tests.support.repositories import MAILER, REMOTE, SUMMED, Project
from tests.support.rollouts import Rollout


@pytest.fixture
def app(tmp_path, archive):
    return Project(tmp_path, archive)


@pytest.mark.parametrize("story", sorted(path.parent.name for path in FIXTURES.glob("stories/*/truth.json")))
def test_the_stories(stories, tmp_path, story):
    folder = FIXTURES / "stories" / story
    truth = json.loads((folder / "truth.json").read_text(encoding="utf-8"))
    subprocess.run(["git", "clone", "-q", folder / "repo.bundle", tmp_path / "clone"], check=True)
    expected = {commit["sha"]: commit["session"] for commit in truth["commits"]}
    expected |= {f"{line['file']}:{line['line']}": line["session"] for line in truth["lines"]}
    assert {target: stories.blame(target, repo=tmp_path / "clone").session for target in expected} == expected


@pytest.mark.parametrize("flags", ["-am", "-qam"])
def test_the_agents_commit_leads_to_the_request(app, flags):
    app.edit()
    app.run("commit", flags, "Sum the prices")
    found = app.blame()
    assert (found.session, found.contributors) == (app.agent.id, (app.agent.id,))
    assert found.request.text == "make total add up the prices"
    assert [event.kind for event in found.evidence] == ["command", "edit"]
    assert app.credit("cart.py:5") == (True, True)
    assert app.credit("cart.py:4") == app.credit("HEAD~1") == (False, False)


def test_a_persons_commit_of_the_agents_edit_is_not_the_agents_even_if_it_looks_at_it(app):
    app.edit()
    app.git("commit", "-am", "Sum the prices")
    app.run("log", "--oneline")
    assert (app.credit(), app.credit("cart.py:5")) == ((False, True), (True, True))


def test_a_commit_that_failed_earns_nothing(app):
    app.edit()
    app.agent.command("git commit -qam 'Sum the prices'", "fatal: Unable to create '.git/index.lock'", 128)
    app.git("commit", "-am", "Sum the prices")
    assert app.credit() == (False, True)


def test_a_persons_commit_in_the_same_second_is_not_the_quiet_one(app):
    app.edit()
    app.run("commit", "-qam", "Sum the prices")
    app.replace("cart.py", "import os", "import decimal")
    app.git("commit", "-am", "Use decimals")
    assert app.credit() == (False, False)


def test_a_persons_line_in_the_agents_commit(app):
    app.replace("cart.py", "import os", "from decimal import Decimal")
    app.edit()
    app.run("commit", "-am", "Sum the prices")
    found = app.blame("cart.py:1")
    assert (found.session, found.commit.session) == (None, app.agent.id)


def test_rewriting_a_file_does_not_earn_the_lines_that_were_in_it(app):
    app.replace("cart.py", "import os", "from decimal import Decimal")
    app.agent.command("cat cart.py", (app.top / "cart.py").read_text())
    app.replace("cart.py", "    return 0", SUMMED)
    app.agent.command(f"cat > cart.py <<'EOF'\n{(app.top / 'cart.py').read_text()}EOF")
    assert (app.credit("cart.py:1"), app.credit("cart.py:5")) == ((False, False), (True, True))


def test_the_agents_quiet_amend(app):
    app.edit()
    app.run("commit", "-qam", "Sum the prices")
    app.agent.wait(minutes=5)
    app.edit(new="from decimal import Decimal", old="import os")
    app.run("commit", "-qa", "--amend", "--no-edit")
    assert app.credit() == (True, True)


@pytest.mark.parametrize("flags", ["-am", "-qam"])
@pytest.mark.parametrize("pruned", [False, True])
def test_a_persons_amend_is_theirs(app, flags, pruned):
    app.edit()
    app.run("commit", flags, "Sum the prices")
    app.replace("cart.py", "import os", "from decimal import Decimal")
    app.git("commit", "-a", "--amend", "--no-edit")
    if pruned:
        app.prune()
    assert (app.credit(), app.credit("cart.py:5")) == ((False, True), (True, True))


@pytest.mark.parametrize("flags", ["-am", "-qam"])
@pytest.mark.parametrize("pruned", [False, True])
def test_a_rebased_commit_stays_the_agents(app, flags, pruned):
    app.run("checkout", "-qb", "fix")
    app.edit()
    app.run("commit", flags, "Sum the prices")
    app.move_main_on()
    app.person("rebase", "main")
    if pruned:
        app.prune()
    assert (app.credit(), app.credit("HEAD~1")) == ((True, True), (False, False))


def test_a_persons_commit_that_the_agent_rebased_stays_the_persons(app):
    app.person("checkout", "-qb", "fix")
    app.replace("cart.py", "    return 0", SUMMED)
    app.person("commit", "-am", "Sum the prices")
    app.move_main_on()
    app.run("rebase", "main")
    assert app.credit() == (False, False)


def two_commits(app):
    app.run("checkout", "-qb", "fix")
    app.edit()
    app.run("commit", "-am", "Sum the prices")
    app.edit("mail.py", MAILER, None)
    app.run("add", "-A")
    app.run("commit", "-m", "fixup! Sum the prices")


@pytest.mark.parametrize("by_agent", [False, True])
def test_a_squash_is_whose_who_ran_it(app, by_agent):
    two_commits(app)
    (app.run if by_agent else app.person)("rebase", "-i", "--autosquash", "main")
    app.prune()
    assert (app.credit(), app.credit("mail.py:2")) == ((by_agent, True), (True, True))


def test_a_squash_merge(app):
    two_commits(app)
    app.person("checkout", "-q", "main")
    app.person("merge", "--squash", "fix")
    app.person("commit", "-m", "Sum the prices (#7)")
    assert (app.credit(), app.credit("cart.py:5")) == ((False, True), (True, True))


def test_the_agents_merge_commit(app):
    two_commits(app)
    app.run("checkout", "-q", "main")
    app.run("merge", "--no-ff", "--no-edit", "fix")
    assert app.credit() == (True, False)


def test_a_line_that_a_person_put_back_is_theirs(app):
    app.edit()
    app.run("commit", "-am", "Sum the prices")
    app.replace("cart.py", SUMMED, "    return 1")
    app.person("commit", "-am", "Out")
    app.replace("cart.py", "    return 1", SUMMED)
    app.person("commit", "-am", "In again")
    assert app.credit() == app.credit("cart.py:5") == (False, False)


def test_an_edit_that_was_undone_or_failed_earns_nothing(app):
    app.edit()
    app.run("checkout", "--", "cart.py")
    app.agent.patch("cart.py", SUMMED, "    return 0", ok=False)
    app.replace("cart.py", "    return 0", SUMMED)
    app.person("commit", "-am", "Sum the prices")
    found = app.blame("cart.py:5")
    assert (found.session, found.evidence, len(found.leads)) == (None, (), 1)


def test_a_line_is_followed_through_a_rename_and_new_spacing(app):
    app.edit()
    app.run("commit", "-am", "Sum the prices")
    app.person("mv", "cart.py", "basket é.py")
    app.person("commit", "-m", "Rename")
    app.replace("basket é.py", "    ", "\t")
    app.person("commit", "-am", "Tabs")
    app.replace("basket é.py", "import os", "import os\nimport sys")
    assert (app.credit("basket é.py:6"), app.credit("basket é.py:2")) == ((True, True), (False, False))


def test_a_line_that_is_not_committed(app):
    app.edit("mail.py", MAILER, None)
    found = app.blame("mail.py:2")
    assert (found.session, found.commit) == (app.agent.id, None)


def test_a_session_in_a_subfolder(app):
    app.agent = Rollout(cwd="/home/dev/app/lib", remote=REMOTE, start="2026-03-02T10:00:00").user("add a mailer")
    app.write("lib/mail.py", MAILER)
    app.write("other/mail.py", MAILER)
    app.agent.patch("mail.py", MAILER)
    assert (app.credit("lib/mail.py:2"), app.credit("other/mail.py:2")) == ((True, True), (False, False))


def test_another_projects_session_earns_nothing(app):
    app.agent = Rollout(cwd="/home/dev/shop", remote="https://example.com/dev/shop.git").user("sum them")
    app.edit()
    app.run("commit", "-qam", "Sum the prices")
    assert app.credit() == (False, False)


def test_a_rejected_commit_is_no_longer_credited(app, cli):
    app.edit()
    app.run("commit", "-am", "Sum the prices")
    assert cli("correct", app.blame().evidence[0].ref, "--kind", "commit", "--reject").code == 0
    assert app.credit() == (False, True)


def test_the_repository_is_only_read_and_its_configured_programs_never_run(app):
    app.edit()
    app.run("commit", "-am", "Sum the prices")
    app.write(".gitattributes", "* diff=spy filter=spy\n")
    for key in ("diff.external", "diff.spy.textconv", "filter.spy.clean", "core.fsmonitor", "core.pager"):
        app.git("config", key, "touch ran; cat")
    app.replace("cart.py", "import os", "import sys")

    def state():
        return {path: path.stat().st_mtime_ns for path in app.top.rglob("*")}

    before = state()
    assert app.credit() == app.credit("cart.py:5") == (True, True)
    assert state() == before


@pytest.mark.parametrize(
    ("target", "error", "words"),
    [
        ("deadbeef", NotFoundError, "has no commit 'deadbeef'"),
        ("--output=x", NotFoundError, "has no commit"),
        ("gone.py:1", NotFoundError, "no file gone.py"),
        ("cart.py:99", UsageError, "has 5 lines"),
        ("cart.py", UsageError, "as in cart.py:1"),
        (" ", UsageError, "Give a commit"),
    ],
)
def test_targets_that_make_no_sense(app, target, error, words):
    with pytest.raises(error, match=words):
        app.blame(target)


def test_a_folder_that_is_no_repository(stories, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    with pytest.raises(InputError, match="not in a git working tree"):
        stories.blame("HEAD", repo=tmp_path)


def test_the_command(app, cli):
    app.edit()
    app.person("commit", "-am", "Sum the prices")
    app.blame()
    out = cli("blame", "HEAD", "--repo", app.top).out
    assert out.splitlines()[2] == f"Written by  {app.agent.id}"
    assert "Session     none\n" in cli("blame", "HEAD~1", "--repo", app.top).out
    assert json.loads(cli("blame", "cart.py:5", "--repo", app.top, "--json").out)["session"] == app.agent.id


def test_whether_a_change_is_still_there(tmp_path):
    do = Doing()
    do.edit("a.py", "first = 1\ndraft = 0")
    do.edit("a.py", "second = 2", "draft = 0")
    states = []
    for text in ("first=1\nsecond = 2", "first = 1", "other"):
        (tmp_path / "a.py").write_text(text)
        states.append(change_status(str(tmp_path), do.work.edits).state)
    assert states == ["present", "partly", "gone"]
    assert change_status(str(tmp_path / "elsewhere"), do.work.edits) is None
