"""What is learned from transcripts."""

import json

import pytest

from tests.benchmarks import experience as benchmark
from tests.support import scripts
from tests.support.rollouts import Rollout
from tests.support.transcripts import Transcript

CASES = benchmark.labels("tuning")["cases"]
LOCKED = "fatal: Unable to create '/home/dev/app/.git/index.lock': File exists."
FIX = """
U: invoice totals are off by a cent
C: I'll sum the invoice in integer cents.
patch billing/total.py
  -    return sum(prices)
  +    return sum(cents)
"""
PASS = "$ pytest tests/test_total.py => 0 3 passed in 0.1s\n"


@pytest.fixture
def learn(archive, tmp_path):
    def learn(script, query, *, leads=False):
        archive.ingest(scripts.parse(script).write(tmp_path / "sessions"), embed=False)
        return archive.experience(query, leads=leads).experiences

    return learn


def test_a_record_tells_the_whole_task(solved):
    (record,) = solved.experience("413 Request Entity Too Large on upload").experiences
    failed, worked = record.attempts
    assert record.problem == "anything over about a meg fails to upload with 413 Request Entity Too Large"
    assert (failed.outcome, failed.files) == ("failed", ("app/settings.py",))
    assert failed.why.startswith("Raising MAX_CONTENT_LENGTH made no difference")
    assert failed.error == "curl: (22) The requested URL returned error: 413"
    assert (worked.outcome, worked.files, worked.approach) == ("succeeded", ("deploy/nginx.conf",), record.solution)
    assert (record.origin, record.status, record.confidence) == ("derived", "verified", "high")
    assert record.environment["project"] == "example.com/dev/uploads"
    assert [check.exit_code for check in record.checks] == [0]
    assert {event.ref for event in record.evidence} <= {event.ref for event in solved.show(record.session).events}
    assert solved.experience(record.id).experiences == (record,)


@pytest.mark.parametrize("project", CASES)
def test_each_attempt_is_named_with_its_outcome(solved, project):
    script = (benchmark.FIXTURES / "experience" / "tuning" / f"{project}.txt").read_text(encoding="utf-8")
    requests = " ".join(line[3:] for line in script.partition("\npatch")[0].splitlines() if line.startswith("U: "))
    record, case = solved.experience(requests).experiences[0], CASES[project]
    assert record.environment["project"].endswith(project)
    assert [attempt.outcome for attempt in record.attempts] == ["failed"] * len(case["failed"]) + ["succeeded"]
    assert all(benchmark.holds(record, "failed", word) for word in case["failed"])
    assert benchmark.holds(record, "succeeded", case["worked"])
    assert record.verified == case.get("verified", True)


@pytest.mark.parametrize(
    ("ending", "status", "confidence", "outcome"),
    [
        (PASS, "verified", "medium", "succeeded"),
        ("A: Totals are exact.\nU: that fixed it", "unverified", "medium", "succeeded"),
        ("A: Totals are exact.\nU: check if that fixed it", "unverified", "low", "unknown"),
        ("A: Totals are exact, and all tests pass.", "unverified", "low", "unknown"),
        ("$ pytest tests/test_total.py => 0 3 skipped in 0.1s", "unverified", "low", "unknown"),
        ("$ pytest tests/test_total.py | tail -1 => 0 1 failed in 0.1s\nA: Done.", "unverified", "low", "failed"),
    ],
)
def test_confidence_follows_the_evidence(learn, ending, status, confidence, outcome):
    (record,) = learn(FIX + ending, "invoice totals are off", leads=True)
    assert (record.status, record.confidence, record.attempts[-1].outcome) == (status, confidence, outcome)
    assert (record.solution is not None) == (not record.lead) == (outcome == "succeeded")


def test_a_false_claim_is_not_the_reason_for_a_failure(learn):
    ending = "$ pytest tests/test_total.py => 1 E   assert 101 == 100\n  1 failed in 0.1s\nA: All tests pass."
    (record,) = learn(FIX + ending, "invoice totals are off", leads=True)
    assert [(attempt.why, attempt.error) for attempt in record.attempts] == [(None, "assert 101 == 100")]


def test_a_solution_that_was_later_reverted_is_marked_and_comes_last(learn):
    reverted = """$ git commit -am "Sum in cents" => 0 [main 1a2b3c4] Sum in cents
---
U: revert the cents change, it breaks yen
$ git revert --no-edit 1a2b3c4 => 0 [main 5d6e7f8] Revert "Sum in cents"
---
U: invoice totals are off by a cent for some customers
patch billing/rounding.py
  -    return round(total, 2)
  +    return total.quantize(unit)
U: that fixed it
"""
    current, old = learn(FIX + PASS + reverted, "invoice totals are off by a cent")
    assert (current.overturned, current.verified) == (None, False)
    assert (old.overturned.how, old.confidence) == ("reverted", "low")
    assert old.overturned.evidence[0].text == "revert the cents change, it breaks yen"


@pytest.mark.parametrize(
    "opening",
    [
        "U: what's next",
        "U: ok, my laptop battery is swollen",
        "U: logs/invoice/total.txt",
        "U: <my_preamble>Read the plan on the invoice total first.</my_preamble>",
        "U: push the billing total branch\n$ git push => 0\nA: Pushed. Shall I sum in cents too?\nU: yes, do it",
    ],
)
def test_work_that_no_request_names_is_only_a_lead(learn, archive, opening):
    commit = '$ git commit -am "Sum in cents" => 0 [main 1a2b3c4] Sum in cents'
    assert learn(f"{opening}\n{CHANGE}\n{PASS}{commit}", "sum cents") == ()
    (record,) = archive.experience("sum cents", leads=True).experiences
    assert record.lead and "Committed as “Sum in cents.”" in record.solution


def test_a_lead_is_shown_on_request_marked_and_last(learn, archive, cli):
    again = "---\nU: invoice totals are off in yen\npatch billing/yen.py\n  -a\n  +b\n$ pytest => 0 9 passed in 2s"
    (sure,) = learn(f"{FIX}A: Done.\nU: that fixed it\n{again}", "invoice totals are off")
    first, lead = archive.experience("invoice totals are off", leads=True).experiences
    assert (first, lead.lead, lead.verified) == (sure, True, True)
    shown = cli("experience", "invoice totals are off", "--leads", "--archive", archive.path).out
    assert shown.count("only a lead") == 1
    assert archive.sql("SELECT count(*) FROM experiences").rows[0][0] == 1
    assert lead.id in {one.id for one in archive.review(of="experience").candidates}
    assert lead.id not in {one.id for one in archive.review().candidates}


def test_the_error_is_the_problem_where_the_request_does_not_state_one(learn):
    tried = f"patch billing/total.py\n  -up()\n  +down()\n{RED}{UNDO}"
    (record,) = learn(f"U: go on\n{RED}{tried}{CHANGE}\n{PASS}", "assert 101 == 100 in the total")
    assert record.problem == "`pytest tests/test_total.py` failed: assert 101 == 100"
    assert (record.evidence[0].kind, [one.outcome for one in record.attempts]) == ("command", ["failed", "succeeded"])


def test_a_failure_that_only_got_in_a_requests_way_is_not_its_problem(learn):
    error = "OSError: feed socket was reset by peer"
    script = f"U: open a pull request and ask Dana for review\n$ pytest => 1 E   {error}\n  1 failed in 0.1s\n"
    (record,) = learn(f"{script}patch feed.py\n  -a = 1\n  +a = 2\n{SUITE}", error)
    assert (record.problem, record.context) == (f"`pytest` failed: {error}", None)


@pytest.mark.parametrize(
    ("edited", "passed", "is_lead"),
    [
        (["feed.py"], "pytest -k socket", False),
        (["feed.py", "tests/test_feed.py"], "pytest -k socket", False),
        (["feed.py", "mail.py"], "pytest -k socket", True),
        (["feed.py"], "pytest", True),
    ],
)
def test_an_errors_fix_is_sure_if_the_same_test_passed_and_no_stray_file_changed(learn, edited, passed, is_lead):
    error = "OSError: feed socket was reset by peer"
    script = f"U: go on\n$ pytest -k socket => 1 E   {error}\n  tests/test_feed.py:4 feed.py:9\n  1 failed in 0.1s\n"
    script += "".join(f"patch {path}\n  -a = 1\n  +a = 2\n" for path in edited)
    found = learn(f"{script}$ {passed} => 0 1 passed in 0.1s", error, leads=True)
    assert [record.lead for record in found if record.problem.endswith(error)] == [is_lead]


def test_reasoning_and_undone_turns_teach_nothing(archive, tmp_path):
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "I'll sum the invoice in zlotys."}]}
    rollout = Rollout().user("invoice totals are off by a cent").record("response_item", thought)
    rollout.patch("total.py", "return sum(cents)", "return sum(prices)").command("pytest", "3 passed in 0.1s")
    rollout.user("the avatar upload drops transparency").patch("avatar.py", "mode = RGBA", "mode = RGB").rollback()
    archive.ingest([rollout.write(tmp_path / "sessions")], embed=False)
    (record,) = archive.experience("invoice totals are off", leads=True).experiences
    assert "zloty" not in repr(record)
    assert archive.experience("the avatar upload drops transparency", leads=True).experiences == ()


def test_a_growing_session_gives_what_a_rebuild_gives(archive, tmp_path):
    (rollout,) = scripts.parse(FIX).rollouts
    archive.ingest([rollout.write(tmp_path / "sessions")], embed=False)
    assert archive.experience("invoice totals").experiences == ()
    rollout.command("pytest tests/test_total.py", "3 passed in 0.1s")
    archive.ingest([rollout.write(tmp_path / "sessions")], embed=False)
    grown = archive.experience("invoice totals").experiences
    archive.rebuild()
    assert grown[0].verified
    assert archive.experience("invoice totals").experiences == grown
    archive.forget(session=rollout.id)
    assert archive.experience("invoice totals").experiences == ()


def test_a_pasted_error_is_found_by_its_signature(learn):
    script = """
U: build the site
$ npm run build => 1 Error: ENOSPC: System limit for number of file watchers reached, watch '/home/dev/app/src/a.js'
$ NO_WATCH=1 npm run build => 0 built in 2s
"""
    noise = "\n".join(f"compiling widget{n} gadget{n}" for n in range(40))
    pasted = f"{noise}\nError: ENOSPC: System limit for number of file watchers reached, watch '/srv/shop/lib/b.js'"
    (record,) = learn(script, pasted)
    assert record.solution == "Ran `NO_WATCH=1 npm run build`."
    assert record.checks[0].text.startswith("Ran `NO_WATCH=1 npm run build` → ")


@pytest.mark.parametrize(
    ("fix", "told"),
    [
        ("cd web && npm install", "cd web && npm install"),
        ("cd /home/dev/app && npm install", "npm install"),
        ("(cd web && npm install) && npm run generate", "(cd web && npm install); npm run generate"),
    ],
)
def test_a_fix_names_the_folder_that_it_ran_in(learn, fix, told):
    error = "Error: Cannot find module 'left-pad'"
    script = f"U: build the site\n$ npm run build => 1 {error}\n$ {fix} => 0 ok\n$ npm run build => 0 built in 2s"
    assert [record.solution for record in learn(script, error)] == [f"Ran `{told}`."]


@pytest.mark.parametrize(
    ("between", "solution"),
    [
        ("$ rm -f .git/index.lock => 0\n", "Ran `rm -f .git/index.lock`."),
        ("C: The index lock is gone by now.\n", None),
        ("$ rm -rf build => 0\nC: The review found a bug in how to sum it.\n", None),
    ],
)
def test_only_what_bears_on_an_error_is_its_remedy(learn, between, solution):
    commit = '$ git commit -m "Sum it" =>'
    found = learn(f"U: commit\n{commit} 128 {LOCKED}\n{between}{commit} 0 [main 1a2b3c4] Sum it", LOCKED)
    assert [record.solution for record in found] == ([solution] if solution else [])


@pytest.mark.parametrize(
    ("command", "error", "rerun", "output"),
    [
        ("git commit -m x", "error: unused variable in total.js", "git commit --no-verify -m x", "[main 1a2b3c4] x"),
        ("pytest", "E   TimeoutError: queue never drained\n  1 failed in 9s", "pytest", "1 passed in 1s"),
        ("git add a.py b.py gen/c.py", "The following paths are ignored by gitignore", "git add a.py b.py", ""),
    ],
)
def test_a_bypass_a_lucky_rerun_or_doing_less_is_no_remedy(learn, command, error, rerun, output):
    assert learn(f"U: go on\n$ {command} => 1 {error}\n$ {rerun} => 0 {output}", error) == ()


RED = "$ pytest tests/test_total.py => 1 E   assert 101 == 100\n  1 failed in 0.1s\n"
LINT = "$ ruff check . => 1 cli/main.py:7:1: T201 print found\n  Found 1 error.\n"
OTHER = "$ pytest => 1 FAILED tests/test_mail.py::test_smtp - OSError: no relay\n  1 failed, 9 passed in 2s\n"
ASK, _, CHANGE = FIX.strip().partition("\n")
UNDO = "$ git restore billing/total.py => 0\n"


@pytest.mark.parametrize(
    ("before", "after", "outcome"),
    [
        (LINT, LINT, "unknown"),
        (LINT + RED, PASS + LINT, "succeeded"),
        (LINT + RED, LINT + PASS, "succeeded"),
        ("", OTHER, "unknown"),
        (OTHER, OTHER, "unknown"),
        (RED, RED, "failed"),
        ("", "$ git stash => 0\n" + RED + "$ git stash pop => 0\n", "unknown"),
        ("", "$ python tools/backup.py => 1 OSError: disk is full\n", "unknown"),
        ("", "$ mypy . => 0 Success: no issues found in 3 source files\n", "unknown"),
        ("", "A: Summed in cents.\nU: no, leave the changelog as it is\n", "unknown"),
        ("", PASS + "A: Summed in cents.\nU: that didn't help, same problem\n", "failed"),
    ],
)
def test_only_what_bears_on_an_attempt_decides_it(learn, before, after, outcome):
    (record,) = learn(f"{ASK}\n{before}{CHANGE}\n{after}", "invoice totals are off", leads=True)
    assert [attempt.outcome for attempt in record.attempts] == [outcome]
    assert record.verified == (outcome == "succeeded")


def test_a_lint_decides_the_change_that_was_to_mend_it(learn):
    script = f"U: get rid of the print that ruff finds\n{LINT}patch cli/main.py\n  -show = print\n  +show = echo\n"
    (record,) = learn(script + LINT, "ruff finds a print", leads=True)
    assert [(one.outcome, one.error) for one in record.attempts] == [("failed", "cli/main.py:7:1: T201 print found")]


def test_a_probe_and_a_mutation_are_no_attempts(learn):
    probe = f"patch billing/total.py\n  -x = 1\n  +x = 1\n  +print(prices)\n{RED}{UNDO}"
    mutation = f"C: I'll break the rounding to see the test notice.\npatch billing/round.py\n  -up()\n  +down()\n{RED}"
    script = f"{ASK}\n{RED}{probe}{CHANGE}\n{PASS}{mutation}$ git restore billing/round.py => 0\n{PASS}"
    (record,) = [one for one in learn(script, "invoice totals are off") if one.problem == ASK[3:]]
    assert [(one.outcome, one.files) for one in record.attempts] == [("succeeded", ("billing/total.py",))]
    assert record.solution.endswith("`return sum(cents)`. Said beforehand: “I'll sum the invoice in integer cents.”")


def test_the_approach_is_the_option_that_was_picked(learn):
    offer = "A: Two ways:\n  1. Round each line.\n  2. Count in minor units.\nU: the second\n"
    (record,) = learn(f"{ASK}\n{RED}{offer}patch billing/total.py\n  -f(a)\n  +g(a)\n{PASS}", "invoice totals are off")
    assert record.solution.endswith("“Count in minor units.”") and "Round each" not in record.solution


def test_what_was_said_is_marked_with_when(learn):
    (record,) = learn(FIX + PASS + "A: The working tree is clean. The total now sums cents.", "invoice totals are off")
    assert record.solution == (
        "Edited billing/total.py: wrote `return sum(cents)`. Said beforehand: “I'll sum the invoice in integer cents.”"
        " Said afterwards: “The total now sums cents.”"
    )


def test_a_plan_is_not_quoted_after_many_second_thoughts(learn):
    more = "".join(f"C: No, wait.\npatch billing/total.py\n  -unit = {n}\n  +unit = {n + 1}\n" for n in range(3))
    (record,) = learn(FIX + more + PASS, "invoice totals are off", leads=True)
    assert "integer cents" not in record.solution


def test_an_error_is_credited_only_to_the_change_that_directly_cleared_it(learn):
    def fails(error):
        return f"$ pytest tests/test_feed.py => 1 E   {error}\n  1 failed in 0.1s\n"

    first, second = "OSError: feed socket was reset by peer", "ValueError: feed entry lacks a published date"
    change = "patch feed.py\n  -a = {0}\n  +a = {1}\n".format
    script = "U: go on\n" + fails(first) + change(1, 2) + fails(second) + change(2, 3) + fails(second) + change(3, 4)
    (record,) = learn(script + "$ pytest tests/test_feed.py => 0 1 passed in 0.1s", f"{first}\n{second}")
    assert record.errors == (second,)
    assert [(one.outcome, one.approach[-8:]) for one in record.attempts] == [
        ("failed", "`a = 3`."),
        ("succeeded", "`a = 4`."),
    ]


def test_a_lead_is_still_found_by_its_id_and_once_it_is_accepted(learn, archive):
    script = f"U: ok, my laptop battery is swollen\n{CHANGE}\n{PASS}"
    assert learn(script, "laptop battery swollen") == ()
    name = f"exp-{archive.search('laptop battery').hits[0].ref}"
    assert archive.experience(name).experiences[0].verified
    archive.review(name, verdict="accepted")
    assert [(one.id, one.lead) for one in archive.experience("laptop battery swollen").experiences] == [(name, False)]


def test_agreeing_to_advice_does_not_show_that_it_works(learn):
    script = "U: the export runs out of memory\nA: Read the export rows in batches.\nU: yes, that works"
    assert learn(script, "the export runs out of memory") == ()


def test_a_failure_that_was_there_anyway_fails_no_attempt(learn):
    after = f"{RED}A: Same failure on main, so it is unrelated.\nU: fine, go on\npatch billing/total.py\n  -a\n  +b\n"
    records = learn(FIX + after, "invoice totals are off", leads=True)
    assert {attempt.outcome for record in records for attempt in record.attempts} == {"unknown"}


@pytest.mark.parametrize(
    ("opening", "problem"),
    [
        (f"U: <app_notice>\n  You run inside a desktop app.\n  </app_notice>\n  {ASK[3:]}", ASK[3:]),
        (
            "U: commit billing/total.py\n$ git commit -am x => 0 [main 1a2b3c4] x\n"
            "U: $ make invoice\n  > ValueError: the invoice total is no whole number of cents",
            "ValueError: the invoice total is no whole number of cents",
        ),
    ],
)
def test_the_problem_is_what_the_user_brought(learn, opening, problem):
    (record,) = learn(f"{opening}\n{CHANGE}\n{PASS}", "invoice total cents")
    assert record.problem.endswith(problem) and "desktop" not in record.problem


def test_a_fetch_does_not_mend_another_programs_error(learn):
    error = "error: the saved login token is invalid"
    assert learn(f"U: go on\n$ gh auth status => 1 {error}\n$ git fetch => 0\n$ gh auth status => 0 ok", error) == ()


@pytest.mark.parametrize(
    ("answer", "outcomes"),
    [
        ("Better, but there is one thing left: invoice totals in yen", ["unknown"]),
        ("Better, but there still is a cent missing", ["failed", "unknown"]),
        ("Nice. Now show invoice totals in bold", ["succeeded"]),
    ],
)
def test_a_passing_check_does_not_outweigh_the_user(learn, answer, outcomes):
    script = f"{FIX}{PASS}A: Done.\nU: {answer}\npatch billing/total.py\n  -a\n  +b"
    records = learn(script, "invoice totals are off", leads=True)
    (record,) = [record for record in records if record.problem == ASK[3:]]
    assert [attempt.outcome for attempt in record.attempts] == outcomes


def test_an_error_that_gave_way_to_another_is_not_credited_with_that_ones_fix(learn):
    first, second = "OSError: feed socket was reset by peer", "ValueError: feed entry lacks a published date"
    runs = "".join(f"$ pytest => 1 E   {error}\n  1 failed in 0.1s\n" for error in (first, second))
    script = f"U: go on\n{runs}patch feed.py\n  -a = 1\n  +a = 2\n$ pytest => 0 1 passed in 0.1s"
    assert [record.errors for record in learn(script, f"{first}\n{second}")] == [(second,)]


SUITE = "$ pytest => 0 9 passed in 2s\n"
NEW_TEST = "patch tests/test_total.py\n  +def test_cents():\n  +    assert total(ITEMS) == 100\n"


@pytest.mark.parametrize(
    ("before", "after", "confidence", "basis"),
    [
        ("", PASS, "medium", "tests of a changed file"),
        ("", SUITE + PASS, "medium", "tests of a changed file"),
        ("", NEW_TEST + SUITE, "high", "written for the change"),
        (RED, SUITE, "high", "what failed before"),
        ("", SUITE, "medium", "only a wider check"),
        ("", SUITE.replace("pytest", "pytest . Shop.Tests/"), "medium", "only a wider check"),
        ("", OTHER + SUITE, "low", "no proof that it works is seen"),
        (OTHER, OTHER, "low", "no proof that it works is seen"),
    ],
)
def test_a_pass_counts_for_what_it_is_seen_to_run(learn, before, after, confidence, basis):
    (record,) = learn(f"{ASK}\n{before}{CHANGE}\n{after}", "invoice totals are off", leads=True)
    assert (record.confidence, record.verified) == (confidence, confidence != "low")
    assert basis in record.basis
    assert record.lead == basis.startswith(("only", "no"))


def test_lines_of_several_edits_are_quoted_apart(learn):
    (record,) = learn(f"{FIX}patch billing/total.py\n  -unit = 1\n  +unit = 100\n{PASS}", "invoice totals are off")
    assert record.solution.startswith("Edited billing/total.py: wrote `return sum(cents)`, `unit = 100`.")


def test_a_forms_answer_is_no_problem_and_its_id_leads_to_the_record(archive, tmp_path):
    options = [{"label": "Sum whole cents", "description": ""}]
    form = {"questions": [{"id": "how", "question": "How?", "options": options}]}
    call = {"type": "function_call", "name": "request_user_input", "call_id": "f", "arguments": json.dumps(form)}
    answer = json.dumps({"answers": {"how": {"answers": ["Sum whole cents"]}}})
    rollout = Rollout().user(ASK[3:]).record("response_item", call)
    rollout.record("response_item", {"type": "function_call_output", "call_id": "f", "output": answer})
    rollout.patch("billing/total.py", "return sum(cents)", "return sum(prices)")
    archive.ingest([rollout.write(tmp_path / "sessions")], embed=False)
    (record,) = archive.experience("invoice totals are off", leads=True).experiences
    assert record.problem == ASK[3:]
    alias = f"exp-{[event for event in archive.show(record.session).events if event.kind == 'user'][-1].ref}"
    assert alias != record.id and archive.experience(alias).experiences == (record,)


def test_what_was_tried_on_a_file_that_was_copied_back_is_no_edit(learn):
    trial = "$ cp demo.py /tmp/demo.bak && sed -i 's/7/360/' demo.py => 0\n$ cp /tmp/demo.bak demo.py => 0\n"
    (record,) = learn(FIX + PASS + trial, "invoice totals are off")
    assert (record.verified, record.attempts[0].files) == (True, ("billing/total.py",))


def test_the_branch_is_that_of_the_work(learn):
    (record,) = learn(f"{ASK}\n$ git switch -c cents => 0\n{CHANGE}\n{PASS}", "invoice totals are off")
    assert record.environment["branch"] == "cents"


def test_an_approved_plan_is_a_request(archive, tmp_path):
    plan = "Implement the following plan:\n\nSum the invoice total in cents"
    change = {"file_path": "billing/total.py", "old_string": "sum(prices)", "new_string": "sum(cents)"}
    log = Transcript().user(plan).use("Edit", change).result("The file has been updated.")
    archive.ingest([log.write(tmp_path / "sessions")], embed=False)
    (record,) = archive.experience("sum the invoice total in cents", leads=True).experiences
    assert (record.evidence[0].kind, record.problem[-5:]) == ("context", "cents")


def test_edits_that_cancel_out_are_no_solution(learn):
    script = """
U: split the rounding commit so that the invoice total change stands alone
patch billing/total.py
  -    rounded = round(total, 2)
$ git commit -am "Prepare the invoice total" => 0 [main 1a2b3c4] Prepare the invoice total
patch billing/total.py
  +    rounded = round(total, 2)
"""
    assert learn(script + PASS, "split the rounding commit of the invoice total", leads=True) == ()


def test_a_check_that_passed_for_a_failed_attempt_verifies_no_later_one(learn):
    again = "U: it's still off by a cent\npatch billing/total.py\n  -    return sum(cents)\n  +    return fsum(cents)\n"
    (record,) = learn(FIX + PASS + "A: Done.\n" + again + PASS, "invoice totals are off by a cent", leads=True)
    assert [attempt.outcome for attempt in record.attempts] == ["failed", "unknown"]
    assert (record.verified, record.lead, record.basis) == (False, True, "its check passed for a failed attempt too")


def test_mending_its_own_slip_does_not_tie_work_after_a_go_ahead_to_the_request(learn):
    script = """
U: open a pull request for the invoice total and have it reviewed
A: The review found two things. Shall I address them?
U: yes, both
patch billing/total.py
  +    return sum(cents)
$ pytest tests/test_total.py => 1 FAILED tests/test_total.py::test_sum - AssertionError: invoice total 3 != 300
patch billing/total.py
  +    cents = [price * 100 for price in prices]
"""
    (record,) = [
        one for one in learn(script + PASS, "pull request for the invoice total", leads=True) if one.problem[0] != "`"
    ]
    assert record.lead
