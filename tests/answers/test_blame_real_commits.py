"""Blame where a commit is not quite what the transcript shows: other folders, formatters, forges, scripts, trailers."""

import json

import pytest

from tests.support.repositories import MAILER, START, SUMMED, Project
from tests.support.rollouts import Rollout
from tests.support.transcripts import Transcript

BOTH, WROTE, MADE, NEITHER = (True, True), (False, True), (True, False), (False, False)
LATER = "2026-03-02T10:00:00"
GO = "func a() {\n\tif ok {\n\t\trun()\n\t}\n}\n\nfunc b() error {\n\treturn nil, err\n}\n"


@pytest.fixture
def app(tmp_path, archive):
    return Project(tmp_path, archive)


def committed(app, name, text):
    app.write(name, text)
    app.person("add", "-A")
    app.person("commit", "-m", f"Change {name}")


def claude_edits(app, archive, cwd, old, new, original=None):
    """A Claude Code session changes cart.py, and a person commits that."""
    session = Transcript(cwd=cwd).user("sum them")
    session.clock = app.agent.clock
    session.use("Edit", {"file_path": f"{cwd}/cart.py", "old_string": old, "new_string": new})
    session.result("Updated.", details={"originalFile": original})
    archive.ingest([session.write(app.top.parent / "claude")], embed=False)
    app.replace("cart.py", old, new)
    app.person("commit", "-am", "Sum the prices")
    return session.id


@pytest.mark.parametrize("cwd", ["/Users/ann/till-hotfix", "C:\\src\\Till", "/srv/x/.claude/worktrees/night"])
@pytest.mark.parametrize("new", [SUMMED, "    return 1"])
def test_a_session_counts_whatever_its_folder_is_called(app, archive, cwd, new):
    session = claude_edits(app, archive, cwd, "    return 0", new, START)
    assert (app.blame().contributors, app.blame("cart.py:5").session) == ((session,), session)


def test_the_same_edit_of_another_repositorys_file_earns_nothing(app, archive):
    claude_edits(app, archive, "/srv/other", "    return 0", SUMMED, "def postage_for(parcel, zone):\n    return 0\n")
    assert app.blame().contributors == ()


def test_an_edit_of_a_part_of_a_line(app, archive):
    session = claude_edits(app, archive, "/srv/till", "total(prices)", "total_with_tax(prices, rate)")
    assert app.blame("cart.py:4").session == session


def test_a_renamed_remote_is_known_by_a_commit(app):
    app.agent = Rollout(cwd="/srv/till", remote="https://example.com/ann/till.git", start=LATER).user("sum them")
    app.run("log", "--oneline")
    app.edit()
    app.person("commit", "-am", "Sum the prices")
    assert app.credit() == WROTE


def test_a_renamed_remote_is_known_by_a_long_subject_at_its_time(app):
    app.agent = Rollout(cwd="/srv/till", remote="https://example.com/ann/till.git", start=LATER).user("sum them")
    app.edit()
    app.run("commit", "-qam", "Add up the amounts of all prices in the cart")
    assert app.credit() == BOTH


def test_a_like_file_in_a_subfolder_is_another_file(app):
    committed(app, "lib/other.py", START)
    app.agent.patch("lib/cart.py", SUMMED, "    return 0")
    committed(app, "cart.py", START.replace("    return 0", SUMMED))
    assert app.credit() == NEITHER


def test_a_commit_made_from_another_project(app):
    app.agent = Rollout(cwd="/srv/shop", remote="https://example.com/dev/shop.git", start=LATER).user("commit it")
    app.replace("cart.py", "    return 0", SUMMED)
    app.run("-C", str(app.top), "commit", "-am", "Sum the prices")
    assert app.credit() == MADE


@pytest.mark.parametrize(
    ("old", "new"), [("\t}", ""), ("\trun()", "\trun()\n}"), ("\trun()", "\trun()\n\treturn nil, err")]
)
def test_a_trivial_line_in_common_earns_nothing(app, old, new):
    committed(app, "a.go", GO)
    app.agent.patch("a.go", new, old)
    committed(app, "a.go", GO.replace(old + "\n", new and new + "\n") + "func written() { byHand(entirely) }\n")
    assert app.credit() == NEITHER


def test_a_deletion_that_says_something_is_credited(app):
    app.edit(new="", old="def total(prices):\n    return 0")
    app.person("commit", "-am", "Drop it")
    assert app.credit() == WROTE


def test_a_brace_goes_with_the_lines_beside_it(app):
    committed(app, "a.go", GO)
    app.edit("a.go", "func a() {\n\tif cart.IsEmpty(strictly) {\n\t\treturn\n\t}", "func a() {")
    app.replace("a.go", "\treturn nil, err", "\tif written.ByHand(entirely) {\n\t\treturn\n\t}\n\treturn nil, err")
    app.run("commit", "-am", "Guard")
    assert [app.credit(f"a.go:{line}") for line in (3, 4, 12, 13)] == [BOTH, BOTH, NEITHER, NEITHER]


@pytest.mark.parametrize("afterwards", [False, True])
def test_a_formatter_takes_no_line_away(app, afterwards):
    app.edit(new='    return round(add_up(prices, "net"), 2)\n    log(\n        "summed up all prices"\n    )')
    if afterwards:
        app.run("commit", "-am", "Sum the prices")
    formatted = "    return round(\n        add_up(prices, 'net'),\n        2,\n    )\n    log('summed up all prices')"
    committed(app, "cart.py", START.replace("    return 0", formatted))
    assert [app.credit(f"cart.py:{line}") for line in (4, 5, 6, 7, 9)] == [NEITHER, *[BOTH] * 4]
    assert app.credit() == (False, not afterwards)


def test_a_joined_line_whose_start_the_file_has_elsewhere(app):
    wrapped = "    database.execute(\n        'create table {}'\n    )"
    app.edit(new=f"{wrapped.format('prices')}\n{wrapped.format('taxes')}")
    app.replace("cart.py", wrapped.format("taxes"), "    database.execute('create table taxes')")
    app.person("commit", "-am", "Tables")
    assert app.credit("cart.py:8") == BOTH


@pytest.mark.parametrize(
    "change", [("amount", "amount * 2"), ("prices)", "prices) or 0"), (" for price in prices", "")]
)
def test_a_line_that_a_person_changed_is_theirs(app, change):
    app.edit(new=f"{SUMMED}\n{MAILER}")
    committed(app, "cart.py", START.replace("    return 0", f"{SUMMED.replace(*change)}\n{MAILER}"))
    assert (app.credit("cart.py:5"), app.credit("cart.py:6")) == (NEITHER, BOTH)


def test_an_edit_that_the_agent_stashed_and_a_person_brought_back(app):
    app.edit()
    app.run("stash")
    app.person("stash", "pop")
    app.person("commit", "-am", "Sum the prices")
    assert (app.credit(), app.credit("cart.py:5")) == (WROTE, BOTH)


def test_a_line_with_a_masked_secret(app):
    app.edit(new='    return connect("postgres://till:Zq8vR2mXw7Lp@db.internal/till")')
    app.person("commit", "-am", "Connect")
    assert app.credit("cart.py:5") == BOTH


def test_of_two_sessions_that_wrote_a_line_the_one_that_committed_it_has_it(app, archive):
    app.edit()
    rival = Rollout(start=app.agent.clock.replace(tzinfo=None).isoformat()).user("try too")
    archive.ingest([rival.patch("cart.py", SUMMED, "    return 0").write(app.top.parent / "other")], embed=False)
    app.agent.wait(minutes=1)
    app.run("commit", "-am", "Sum the prices")
    assert app.blame().contributors == (app.agent.id,)


def test_what_a_script_wrote_to_several_files(app):
    writes = f"open('cart.py', 'a').write('''{MAILER}''')\nopen('b.py', 'w').write('b = 1')"
    app.agent.command(f"python - <<'EOF'\n{writes}\nEOF")
    committed(app, "cart.py", START + MAILER)
    assert (app.credit(), app.credit("cart.py:7")) == (WROTE, BOTH)


def test_a_substitution_in_files_that_are_not_named(app):
    app.agent.command("grep -rl total . | xargs sed -i s/total/grand_sum/")
    app.replace("cart.py", "total", "grand_sum")
    app.run("commit", "-am", "Rename")
    assert app.credit("cart.py:4") == BOTH


def test_a_conflict_that_the_agent_resolved(app):
    app.person("checkout", "-qb", "fix")
    committed(app, "mail.py", MAILER)
    app.move_main_on()
    app.run("merge", "--no-commit", "--no-ff", "main")
    app.edit()
    app.run("commit", "-am", "Merge main")
    assert app.credit("cart.py:5") == BOTH


def test_a_transcript_that_ends_before_the_commits_result(app):
    app.edit()
    call = {"type": "function_call", "name": "exec_command", "call_id": "last"}
    app.agent.record("response_item", call | {"arguments": json.dumps({"cmd": "git commit -am 'Sum the prices'"})})
    app.agent.wait(minutes=40)
    app.git("commit", "-am", "Sum the prices")
    assert app.credit() == BOTH


@pytest.mark.parametrize("command", ["git commit -qam 'Sum the prices'", "gt create -am 'SHOP-7 Sum the prices'"])
def test_a_subject_that_a_hook_extended_or_another_tool_was_given(app, command):
    app.edit()
    app.git("commit", "-am", "SHOP-7 Sum the prices")
    app.agent.command(command)
    assert app.credit() == BOTH


def test_a_commit_that_a_script_made(app):
    app.replace("cart.py", "import os", "import sys")
    app.agent.command("./release.sh", app.git("commit", "-am", "1.4.0"))
    assert app.credit() == MADE


@pytest.mark.parametrize("flags", ["-m", "-qm"])
def test_a_rebased_commit_with_changes_that_no_edit_shows(app, flags):
    app.run("checkout", "-qb", "fix")
    app.edit()
    app.write("schema_pb2.py", "DESCRIPTOR = generated_by_a_compiler()\n")
    app.run("add", "-A")
    app.run("commit", flags, "Sum the prices")
    app.move_main_on()
    app.person("rebase", "main")
    app.prune()
    assert (app.credit(), app.credit("schema_pb2.py:1")) == (BOTH, NEITHER)


def squash(app, message):
    app.git("checkout", "-q", "main")
    app.git("merge", "--squash", "fix")
    app.git("commit", "-m", message)
    app.git("branch", "-D", "fix")
    app.prune()


@pytest.mark.parametrize(("command", "credit"), [("gh pr merge 7 --squash", MADE), ("gh pr merge 8", NEITHER)])
def test_the_agents_merge_of_a_pull_request(app, command, credit):
    app.person("checkout", "-qb", "fix")
    committed(app, "mail.py", MAILER)
    squash(app, "Send mail (#7)")
    app.agent.command(command)
    assert app.credit() == credit


@pytest.mark.parametrize(
    ("subject", "credit"), [("Regenerate the client from the new schema", WROTE), ("Fix", NEITHER)]
)
def test_a_squash_that_lists_the_agents_commit(app, subject, credit):
    app.run("checkout", "-qb", "fix")
    app.replace("cart.py", "import os", "import generated_client")
    app.run("commit", "-am", subject)
    app.agent.wait(hours=2)
    squash(app, f"New client (#7)\n\n* {subject}")
    assert app.credit() == credit


def test_a_squash_of_the_pull_request_that_the_agent_opened(app):
    app.run("checkout", "-qb", "fix")
    app.replace("cart.py", "import os", "import generated_client")
    app.run("commit", "-am", "Fix")
    app.agent.command("gh pr create --fill", "https://example.com/dev/app/pull/7").wait(hours=2)
    squash(app, "Fix (#7)")
    assert app.credit() == WROTE


@pytest.mark.parametrize(
    ("trailer", "credit"),
    [
        ("Claude-Session-Id: {id}", WROTE),
        ("Entire-Session: 2026-03-01-{id}", WROTE),
        ("Codex-Thread: codex://threads/{id}", WROTE),
        ("Agent-Session: {id:.8}", WROTE),
        ("Agent-Session: 0a1b2c3d", NEITHER),
        ("Request-Id: {id}", NEITHER),
    ],
)
def test_a_trailer_names_the_session_but_not_who_committed(app, trailer, credit):
    app.replace("cart.py", "import os", "import sys")
    app.person("commit", "-am", f"Use sys\n\n{trailer.format(id=app.agent.id)}")
    assert (app.credit(), app.credit("cart.py:1")) == (credit, NEITHER)


@pytest.mark.parametrize(
    ("link", "credit"),
    [("Claude-Session: https://claude.ai/code/session_01AbCdEfGh", WROTE), ("Thread-Safety: unchanged", NEITHER)],
)
def test_a_link_that_the_session_typed_names_it_in_a_squash(app, link, credit):
    app.run("checkout", "-qb", "fix")
    app.replace("cart.py", "import os", "import sys")
    app.run("commit", "-am", f"Use sys\n\n{link}")
    app.agent.wait(hours=2)
    squash(app, f"Use sys (#7)\n\n{link}")
    assert app.credit() == credit


@pytest.mark.parametrize(
    ("ref", "folder"),
    [
        ("refs/remotes/origin/entire/checkpoints/v1", "a1/b2c3d4e5f6/0"),
        ("refs/entire/checkpoints/f6/a1b2c3d4e5f6", "0"),
    ],
)
def test_a_checkpoint_is_looked_up_if_the_clone_has_it(app, ref, folder):
    app.replace("cart.py", "import os", "import sys")
    app.person("commit", "-am", "Use sys\n\nEntire-Checkpoint: a1b2c3d4e5f6")
    assert app.credit() == NEITHER
    (app.top / folder).mkdir(parents=True)
    committed(app, f"{folder}/metadata.json", json.dumps({"session_id": app.agent.id}, indent=2))
    app.git("update-ref", ref, "HEAD")
    assert app.credit("HEAD~1") == WROTE
