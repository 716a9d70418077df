import json

import pytest

from sessionmem.text.pull_requests import named

URL = "https://example.com/dev/app/pull/7"
MERGED = {"state": "MERGED", "mergeCommit": {"oid": "ab" * 20}}


def steps(do, *fields):
    return [tuple(getattr(step, name) for name in fields) for step in do.work.pulls]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, ("", 7)) for text in ("#7", "PR 7", "pr #7", "pull request 7", "!7", "MR !7")),
        *((text, ("dev/app", 7)) for text in ("Dev/App#7", "PR dev/app#7", f"{URL}/files#top")),
        ("https://example.com/group/sub/app/-/merge_requests/7", ("group/sub/app", 7)),
        *((text, None) for text in ("7", "why was #7 closed", "https://example.com/dev/app/issues/7", "#" + "9" * 30)),
    ],
)
def test_names(text, expected):
    assert named(text) == expected


@pytest.mark.parametrize(
    ("line", "output", "code", "expected"),
    [
        ("gh pr create -t Stream -b Why 2>&1 | tail -1", URL, 0, [("opened", 7, "open")]),
        ('P=$(gh pr create --fill); echo "P=$P"', f"P={URL}", 0, [("opened", 7, "open")]),
        ("glab mr create -t Stream", "https://example.com/dev/app/-/merge_requests/7", 0, [("opened", 7, "open")]),
        ("gh pr create --fill", f"a pull request for branch already exists:\n{URL}", 1, [("seen", 7, "open")]),
        ("gh pr create --fill", "error connecting to the forge", 1, []),
        ("gh pr view 7", "title:\tStream\nstate:\tOPEN\n--\nstate:\tMERGED", 0, [("seen", 7, "open")]),
        ("gh pr view 7 --json state,mergeCommit", json.dumps(MERGED), 0, [("seen", 7, "merged")]),
        ("gh pr view 7 --json state -q .state", "MERGED", 0, [("seen", 7, "merged")]),
        ("gh pr view 7 --json title -q .title", "Keep the port OPEN", 0, [("seen", 7, None)]),
        ("gh pr view 7 --json state -q .state; gh issue view 3 -q .state", "OPEN\nCLOSED", 0, [("seen", 7, None)]),
        ("gh api repos/dev/app/pulls/7", '{"state": "closed", "merged": true}', 0, [("seen", 7, "merged")]),
        ("gh pr view 7", "GraphQL: Could not resolve to a PullRequest with the number of 7.", 1, []),
        ("gh issue view 7 --json state", '{"state": "OPEN"}', 0, []),
        ("git log --oneline", "abc1234 Mend the export (#7)", 0, []),
        ("gh pr merge 7 --squash 2>&1 | head -3", "", 0, [("merge", 7, "merged")]),
        ("gh pr merge 7 --squash 2>&1 | head -3", "X Pull request #7 is not mergeable", 0, [("merge", 7, None)]),
        ("gh pr merge 7 --squash >/dev/null 2>&1; echo done", "done", 0, [("merge", 7, None)]),
        ("gh pr merge 7 2>&1 | tail", "--squash required when not running interactively", 0, [("merge", 7, None)]),
        ("gh pr merge 7 -s 2>/dev/null; true", "", 0, [("merge", 7, None)]),
        ("gh pr merge 7 -s -d", "failed to delete local branch export", 1, [("merge", 7, "merged")]),
        ("make check && gh pr merge 7 -s", "make: *** Error 1", 2, [("seen", 7, None)]),
        ("gh pr merge 7 --squash --auto", "", 0, [("merge", 7, None)]),
        ("gh pr merge 7", "The user doesn't want to proceed with this tool use.", None, []),
        (
            'for n in 7 8; do echo "== $n"; gh pr merge $n -s; done',
            "== 7\nGraphQL: Pull Request has merge conflicts\n== 8",
            0,
            [("merge", 7, None), ("merge", 8, "merged")],
        ),
        ("gh pr close 7 --comment 'Not now'", "", 0, [("closed", 7, "closed")]),
    ],
)
def test_commands(do, line, output, code, expected):
    do.run(line, output, code)
    assert steps(do, "kind", "number", "state") == expected


@pytest.mark.parametrize(
    ("line", "output", "expected"),
    [
        (
            "gh pr view 7 --json body,author,reviews",
            '{"author": {"login": "dev"}, "body": "Mine", "reviews": [{"author": {"login": "kim"}, "body": "",'
            ' "state": "APPROVED"}, {"author": {"login": "lee"}, "body": "", "state": "COMMENTED"}]}',
            ("kim approved",),
        ),
        (
            "gh api repos/dev/app/pulls/7/comments",
            '[{"user": {"login": "lint[bot]"}, "path": "a.py", "body": "<!-- x -->### Close the **cursor**"}, {"us',
            ("lint on a.py: Close the cursor",),
        ),
        (
            "gh pr view 7 --comments",
            "author:\tkim\nedited:\tfalse\nstatus:\tchanges requested\n--\nAdd a test.\n--\n",
            ("kim requested changes: Add a test.",),
        ),
        (
            "gh api graphql -F n=7 -f query='query($n: Int!) { pullRequest(number: $n) { reviewThreads } }'",
            '{"data": {"nodes": [{"author": {"login": "kim"}, "body": "Add a test."}]}}',
            ("kim: Add a test.",),
        ),
        ("gh pr view 7 --json reviews -q '.reviews[].body'", "Add a test.", ("read by the session: Add a test.",)),
        ("gh pr view 7 --json body -q .body", "My description", ()),
        ("gh api repos/dev/app/pulls/7/reviews", '[{"user": "kim", "body": "Good \\ud83d"}]', ("kim: Good ?",)),
        ("gh api -X GET repos/dev/app/pulls/7/comments -F per_page=99", "[]", ()),
        ("gh pr review 7 --approve -b 'Looks right'", "", ("the session approved: Looks right",)),
        ("gh api repos/dev/app/pulls/7/comments -f body=Done", "{}", ("the session commented: Done",)),
        ("gh pr view 7 --json comments", '{"comments": ' + "[" * 5000, ()),
    ],
)
def test_reviews(do, line, output, expected):
    do.run(line, output)
    assert steps(do, "comments") == [(expected,)]


def test_mcp_tools(do):
    def call(tool, output, **given):
        name = f"mcp__github__{tool}"
        do.add("tool", f"{name} {json.dumps({'owner': 'dev', 'repo': 'app'} | given)}", json.dumps(output), name=name)

    do.run("git commit -am Stream", "[export abc1234] Stream")
    call("create_pull_request", {"url": URL}, title="Stream", head="export")
    runs = [{"status": "completed", "conclusion": "success"}, {"status": "completed", "conclusion": "failure"}]
    call("pull_request_read", {"check_runs": runs}, method="get_check_runs", pullNumber=7)
    call("merge_pull_request", {"sha": "cd" * 20, "merged": True}, pullNumber=7, merge_method="squash")
    assert steps(do, "kind", "state") == [("opened", "open"), ("seen", None), ("ci", None), ("merge", "merged")]
    assert (do.work.checks[0].outcome, do.work.commits[0].last_hash) == ("failed", "cd" * 20)


def test_a_merge_that_was_only_queued_rewrites_nothing(do):
    do.run("git commit -am Stream && gh pr create --fill", f"[export abc1234] Stream\n{URL}")
    do.run("gh pr merge --squash")
    assert [rewrite.how for rewrite in do.work.commits[0].rewrites] == ["merge"]
    do.run("gh pr view --json state", '{"state": "OPEN"}')
    assert (do.work.commits[0].rewrites, steps(do, "number")) == ((), [(7,)] * 3)


def test_each_commit_goes_to_the_request_that_was_open_for_its_branch(do):
    for number in (7, 8):
        do.run(f"git commit -am Part{number} && git push", f"[dev {number}bc1234] Part{number}")
        do.run("gh pr create --fill", f"https://example.com/dev/app/pull/{number}")
        do.run(f"gh pr merge {number} --merge")
    do.run("git commit -am Later", "[dev abc1234] Later")
    assert [commit.pull for commit in do.work.commits] == ["#7", "#8", None]


def test_a_commit_that_had_to_be_copied_missed_the_merge(do):
    do.run("git commit -am Stream && git push && gh pr create --fill", f"[export abc1234] Stream\n{URL}")
    do.run("git commit -am Late && git push", "[export bcd2345] Late")
    do.run("gh pr view 7 --json state", '{"state": "MERGED"}')
    do.run("git switch -c late main && git cherry-pick bcd2345", "[late cde3456] Late")
    assert [commit.pull for commit in do.work.commits] == ["#7", None, None]


@pytest.mark.parametrize(("branch", "kinds"), [("export", ["opened", "ci"]), ("main", ["opened"])])
def test_a_run_of_ci_is_that_of_its_branchs_request(do, branch, kinds):
    do.run("git commit -am Stream && git push && gh pr create --fill", f"[export abc1234] Stream\n{URL}")
    do.run(f"gh run list --branch {branch} --limit 1 --json conclusion", '[{"conclusion": "failure"}]')
    assert [step.kind for step in do.work.pulls] == kinds


def test_another_repositorys_request_is_kept_apart(do):
    do.run("git commit -am Stream && gh pr create --fill", f"[export abc1234] Stream\n{URL}")
    do.run("gh pr merge 7 --squash --repo other/lib")
    do.run("cd /srv/tools && gh pr close 7")
    assert [step.name for step in do.work.pulls] == ["#7", "other/lib#7", "/srv/tools#7"]
    assert do.work.commits[0].rewrites == ()
