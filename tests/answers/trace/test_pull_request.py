import json
from datetime import timedelta
from itertools import permutations

import pytest

from sessionmem.mcp.replies import trace_lines
from tests.support.rollouts import Rollout
from tests.support.transcripts import Transcript

URL = "https://example.com/dev/app/pull/12"
TITLE = "Stream the ledger export"
REVIEW = {"author": {"login": "kim"}, "state": "CHANGES_REQUESTED", "body": "Close the cursor when the client goes."}


def on(day, **fields):
    return Rollout(start=f"2026-03-{day:02}T10:00:00", **fields)


def written():
    return (
        on(1)
        .user("The ledger export times out on big accounts. Fix it.")
        .commentary("I'll stream the ledger rows instead of loading them all, because the list does not fit in memory.")
        .patch("ledger/export.py", "yield from cursor.stream(rows)", "return list(rows)")
        .command("git switch -c export")
        .command(f"git commit -am '{TITLE}' -m 'Loading all rows does not fit in memory.'", f"[export aaaaaaa] {TITLE}")
        .assistant("The ledger export now streams its rows.")
    )


def opened():
    return (
        on(2)
        .user("Bring the export branch up to date and open a pull request.")
        .command("git switch export && git rebase main", "Successfully rebased and updated refs/heads/export.")
        .command("git log --oneline -2", f"bbbbbbb {TITLE}\n1111111 Add accounts (#3)")
        .command(f"git push -u origin export && gh pr create --title '{TITLE}' --body 'Closes #9'", URL)
        .command("gh pr checks 12", "test\tfail\t1m\thttps://example.com/1", 1)
    )


def reviewed():
    return (
        on(3)
        .user("Close the cursor as the review of PR #12 asks, then merge it.")
        .command("gh pr view 12 --json reviews", json.dumps({"reviews": [REVIEW]}))
        .command("git switch export")
        .patch("ledger/close.py", "cursor.close()")
        .command("git add -A && git commit -m 'Close the cursor' && git push", "[export ccccccc] Close the cursor")
        .command("gh pr checks 12", "test\tpass\t1m\thttps://example.com/2")
        .command("gh pr merge 12 --squash")
    )


def logged():
    return on(4).user("What is new?").command("git log --oneline", f"eeeeeee Mend a typo (#12)\nddddddd {TITLE} (#12)")


@pytest.fixture
def ingest(archive, tmp_path):
    def each(*sessions):
        for session in sessions:
            archive.ingest([session.write(tmp_path / "in")], embed=False)
            archive.entities(kind="commit")

    return each


@pytest.fixture
def merged(ingest):
    ingest(written(), opened(), reviewed(), logged())


def lines(trace):
    return [(step.role, step.text) for step in trace.story]


def test_the_story_across_sessions(archive, merged):
    trace = archive.trace("#12")
    pull = trace.pull_request
    assert (pull.repository, pull.state, pull.branch, pull.url) == ("dev/app", "merged", "export", URL)
    assert (pull.commits, pull.merge_commit, len(pull.sessions)) == (("bbbbbbb", "ccccccc"), "ddddddd", 4)
    assert [line for line in lines(trace) if line[0] not in ("choice", "ci")] == [
        ("request", "The ledger export times out on big accounts. Fix it."),
        ("request", "Close the cursor as the review of PR #12 asks, then merge it."),
        ("commit", f"bbbbbbb {TITLE} (rebased, was aaaaaaa)"),
        ("commit", "ccccccc Close the cursor"),
        ("opened", TITLE),
        ("review", "kim requested changes: Close the cursor when the client goes."),
        ("merge", "squashed and merged by the session as ddddddd"),
    ]
    assert [step.ok for step in trace.story if step.role == "ci"] == [False, True]
    assert pull.not_seen == () and trace.decision.id == pull.decisions[0]
    assert all(archive.show(step.event.ref).focus == step.event.ref for step in trace.story)


def test_every_hash_finds_the_decision_and_the_last_is_shown(archive, merged):
    for hash in ("aaaaaaa1", "bbbbbbb2", "ddddddd3"):
        assert archive.trace(hash).decision.commits == ("ddddddd",)
    assert archive.trace("aaaaaaa1", as_of="2026-03-02T23:00").decision.commits == ("bbbbbbb",)
    commits = archive.entities(kind="commit").entities
    assert {(one.name, one.state) for one in commits} == {
        (f"ddddddd {TITLE}", "merged"),
        ("ddddddd Close the cursor", "merged"),
    }
    assert [(one.name, one.state) for one in archive.entities(kind="pull_request").entities] == [("#12", "merged")]


@pytest.mark.parametrize("order", list(permutations(range(4)))[5::6])
def test_the_order_of_arrival_changes_nothing(archive, ingest, order):
    sessions = [written(), opened(), reviewed(), logged()]
    ingest(*(sessions[place] for place in order))
    before = archive.trace("#12"), archive.entities()
    archive.rebuild(embed=False)
    assert (archive.trace("#12"), archive.entities()) == before
    assert before[0].pull_request.merge_commit == "ddddddd"


def test_a_merge_that_is_rolled_back_leaves_the_commit_as_it_was(archive, ingest):
    merging = reviewed()
    ingest(written(), opened(), merging)
    assert [one.state for one in archive.entities(kind="commit", name=TITLE).entities] == ["merged"]
    ingest(merging.rollback())
    assert [one.state for one in archive.entities(kind="commit", name=TITLE).entities] == ["proposed"]


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("git switch export && git commit --amend --no-edit", f"[export 2222222] {TITLE}"),
        ("git switch release && git cherry-pick aaaaaaa", f"[release 2222222] {TITLE}"),
        ("git merge --squash export && git commit -m Export", "[main 2222222] Export"),
        ("git switch export && git reset --soft main && git commit -m Export", "[export 2222222] Export"),
    ],
)
def test_a_rewrite_in_a_later_session(archive, ingest, line, output):
    ingest(written(), on(2).user("Tidy the history.").command(line, output))
    assert archive.trace("aaaaaaa1").decision.commits == ("2222222",)


@pytest.mark.parametrize(
    "text", ["carry on with the list", "<app_notes>Export the ledger from this folder only.</app_notes>"]
)
def test_a_message_that_does_not_ask_for_the_work_was_only_said(archive, ingest, text):
    session = on(1).user(text).patch("ledger/export.py", "yield row")
    ingest(session.command(f"git add . && git commit -qm '{TITLE}' && gh pr create -f", URL))
    trace = archive.trace("#12")
    assert "request" in trace.pull_request.not_seen and trace.story[0].role == "answer"


def test_a_branchs_name_can_be_used_again(archive, ingest):
    later = on(30).user("Open it.").command("git switch -c export && gh pr create --fill", URL)
    ingest(written(), later)
    assert archive.trace("#12").pull_request.commits == ()


def test_a_subagents_commit_in_a_worktree(archive, ingest):
    parent = Transcript().user("Stream the ledger export, in a worktree.").bash("git worktree add /srv/tree -b export")
    agent = Transcript(parent.id, isSidechain=True, agentId="a" * 17)
    agent.clock, parent.clock = parent.clock, parent.clock + timedelta(minutes=1)
    agent.user("Stream the rows.").bash("cd /srv/tree && echo 'yield row' >> export.py")
    agent.bash(f"git -C /srv/tree commit -am '{TITLE}'", f"[export abc1234] {TITLE}")
    agent.id = "agent-" + "a" * 17
    ingest(agent, parent.bash("git push origin export && gh pr create --head export --fill", URL))
    trace = archive.trace("#12")
    assert (trace.pull_request.commits, trace.story[0].role) == (("abc1234",), "request")


def test_what_is_not_seen(archive, merged, cli):
    pull = archive.trace("#12", as_of="2026-03-02T23:00").pull_request
    assert (pull.state, pull.commits, pull.not_seen) == ("open", ("bbbbbbb",), ("review", "merge"))
    out = cli("trace", "PR", "12", "--as-of", "2026-03-02T23:00").out
    assert "Pull request dev/app#12: open when last seen" in out and "Merge        not seen" in out


@pytest.mark.parametrize("target", ["#9", "#3", "other/app#12"])
def test_an_issue_or_a_number_in_passing_is_no_pull_request(archive, merged, target):
    trace = archive.trace(target)
    assert (trace.status, trace.pull_request) == ("not_found", None) and trace.leads


def test_one_number_in_two_projects(archive, merged, ingest):
    blog = on(9, cwd="/home/dev/blog", remote="https://example.com/dev/blog.git")
    ingest(blog.user("Drop that one.").command("gh pr close 12"))
    latest = archive.trace("#12")
    assert (latest.pull_request.repository, latest.pull_request.state) == ("dev/blog", "closed")
    assert (latest.pull_request.commits, [other.id for other in latest.others]) == ((), ["dev/app#12"])
    for trace in (archive.trace("app#12"), archive.trace(URL), archive.trace("#12", project="app")):
        assert (trace.pull_request.state, trace.others) == ("merged", ())


def test_claude_codes_link_numbers_an_opening_that_printed_nothing(archive, ingest):
    session = Transcript().user("Open it.").bash("git commit -am Stream", "[export abc1234] Stream")
    session.bash("gh pr create --fill >/dev/null")
    for _ in range(2):
        session.note("pr-link", prNumber=12, prUrl=URL, timestamp="2026-03-01T10:01:00.000Z")
    ingest(session)
    assert archive.trace("#12").pull_request.commits == ("abc1234",)
    assert [event.text for event in archive.show(session.id).events if event.name == "pull_request"] == [URL]


def test_every_format_tells_it(archive, merged, cli, tmp_path):
    trace, page = archive.trace("#12"), tmp_path / "page.html"
    assert json.loads(cli("trace", "#12", "--json", "--html", page).out) == trace.to_dict()
    texts = [cli("trace", "#12", "--format", name).out for name in ("text", "markdown", "mermaid")]
    for text in (*texts, page.read_text(), "\n".join(trace_lines(trace, []))):
        assert "squashed and merged" in text and all(step.event.ref in text for step in trace.story)
