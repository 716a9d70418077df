"""Eval cases: their words, their starting commit and their patches."""

import json

import jsonschema
import pytest

from tests.support import schemas
from tests.support.tasks import CHECK, FAILED, FIXED, NEW, OLD, PASSED, REQUEST, TAX, TEST, applied, git, read
from tests.support.transcripts import Transcript

OFFER = "Two ways to stop the drift:\n1. Round the tax to cents.\n2. Keep the totals as integers."
SWE_BENCH = [
    "repo",
    "instance_id",
    "base_commit",
    "patch",
    "test_patch",
    "problem_statement",
    "hints_text",
    "created_at",
    "version",
    "FAIL_TO_PASS",
    "PASS_TO_PASS",
    "environment_setup_commit",
]  # `SWEbenchInstance` in swebench 5.0.2


def test_every_story_case_applies_with_git_alone_and_is_the_work_that_was_committed(stories, story_repos, tmp_path):
    stories.export("evals", tmp_path, validation=0)
    cases = read(tmp_path / "train.jsonl")
    assert len(cases) >= 7 and {case["patches_from"] for case in cases} == {"transcript"}
    for case in cases:
        top = story_repos / case["project"].rpartition("/")[2]
        applied(case, top)
        assert git(top, "write-tree") in git(top, "log", "--all", "--format=%T").split()


def test_a_repository_limits_the_export_and_gives_what_the_transcript_lacks(stories, story_repos, tmp_path):
    result = stories.export("evals", tmp_path, validation=0, repo=story_repos / "ledger-import")
    [case] = read(tmp_path / "train.jsonl")
    assert result.left_out["of another repository"] >= 7 and case["patches_from"] == "repository"
    assert '"cp1252"' in applied(case, story_repos / "ledger-import")["ledger/decode.py"]
    assert case["hints"][0].startswith("Assistant: ") and case["hints"][0].endswith("User: 3, no guessing")


def test_a_case_and_its_swe_bench_instance(bench):
    [case] = bench.export(bench.solved())
    assert bench.applied(case) == {"tax.py": FIXED, "test_tax.py": f"{TEST}\n"}
    expected = {"task": REQUEST, "base_commit": bench.base, "check_command": CHECK, "check_folder": "."}
    expected |= {"failed_before": True, "proved": False, "solution_files": ["tax.py"], "uncommitted_files": []}
    assert case.items() >= (expected | {"test_changes": [case["test_patch"]], "expected_exit_code": 0}).items()
    [instance] = read(bench.out / "swebench/test.jsonl")
    jsonschema.validate(instance, schemas.load("dataset-swebench"))
    assert all(isinstance(instance[name], str) for name in SWE_BENCH)
    assert (instance["repo"], instance["patch"], instance["FAIL_TO_PASS"]) == ("dev/app", case["solution_patch"], "[]")
    assert instance["instance_id"].startswith("dev__app-") and instance["problem_statement"] == REQUEST


def test_a_pick_comes_with_the_offer_and_nothing_private(bench):
    talk = bench.session().user("Why does the tax drift? See /home/dev/notes.txt, ask owner@example.org.")
    [case] = bench.export(bench.solved(talk.assistant(f"<thinking>HIDDEN</thinking>{OFFER}"), request="option 1"))
    assert case["task"] == (
        f"User: Why does the tax drift? See ~/notes.txt, ask [email].\n\nAssistant: {OFFER}\n\nUser: option 1"
    )
    assert not any("/home/dev" in path.read_text() for path in bench.out.rglob("*.*"))


def test_the_interface_names_what_only_the_tests_know(bench):
    test = TEST.replace("import tax", "import tax, to_cents")
    [case] = bench.export(bench.solved(test=test, new=f"{NEW}\n\n\ndef to_cents(amount):\n    return _unused(amount)"))
    assert case["interface"] == ["def to_cents(amount):"]


@pytest.mark.parametrize(
    ("line", "command", "folder"),
    [
        (f"TZ=UTC {CHECK} 2>&1 | tail -3", f"TZ=UTC {CHECK}", "."),
        (f"cd /home/dev/app && export TZ=UTC && {CHECK} > out.log; cat out.log", f"export TZ=UTC && {CHECK}", "."),
        ("cd src && PYTHONPATH=~/app pytest /home/dev/app/test_tax.py", "PYTHONPATH=.. pytest ../test_tax.py", "src"),
        (f"for n in 1 2; do {CHECK}; done", CHECK, "."),
    ],
)
def test_the_check_runs_in_any_clone(bench, line, command, folder):
    [case] = bench.export(bench.solved(check=line))
    assert (case["check_command"], case["check_folder"]) == (command, folder)


def test_attempts_that_were_taken_back_are_in_no_patch(bench):
    session = bench.begun().patch("tax.py", "RATE = 15", "RATE = 20").command(CHECK, FAILED, 1)
    session.command("cat tax.py", TAX.replace("20", "15")).command("git checkout -- tax.py")
    session.patch("tax.py", "    return 1.5", OLD).command(CHECK, FAILED, 1).patch("tax.py", NEW, "    return 1.5")
    [case] = bench.export(bench.passing(session))
    assert bench.applied(case)["tax.py"] == FIXED and "1.5" not in case["solution_patch"]


def test_shell_edits_that_the_line_settles(bench):
    bench.base = bench.commit({"old name.py": "A = 1\n", "gone/a.py": "B = 2", "dos.py": "C = 3\r\nD = 4\r\n"})
    session = bench.begun().command("sed -i 's|total \\* RATE / 100$|round(total * RATE / 100)|' tax.py")
    session.command("mv 'old name.py' new.py && rm -r gone && echo 'E = 5' >> new.py").patch("dos.py", "D = 6", "D = 4")
    session.command("cat > run.sh <<'EOF'\n\n  echo $HOME\nEOF\nchmod +x run.sh")
    [case] = bench.export(bench.passing(session), repo=bench.top)
    files = {"tax.py": FIXED, "new.py": "A = 1\nE = 5\n", "dos.py": "C = 3\r\nD = 6\r\n", "run.sh": "\n  echo $HOME\n"}
    assert bench.applied(case) == files | {"test_tax.py": f"{TEST}\n"}
    assert "new file mode 100755" in case["solution_patch"]


@pytest.mark.parametrize(
    "command", ["uv add money", "sed -i -E 's/(RATE) =/\\1 +=/' tax.py", "python3 -c \"open('tax.py', 'a').write(x)\""]
)
def test_other_shell_edits_come_from_the_commit_or_make_no_case(bench, command):
    session = bench.passing(bench.begun().patch("tax.py", NEW, OLD).command(command))
    assert bench.export(session) == bench.export(repo=bench.top) == [] and "a command changed" in bench.left_out
    files = {"tax.py": FIXED, "test_tax.py": TEST, "uv.lock": "money\n"}
    bench.commit(files, "Round the tax", time=session.wait(seconds=5).clock.isoformat())
    [case] = bench.export(session.command("git add -A && git commit -qm 'Round the tax'"), repo=bench.top)
    assert bench.applied(case) == files


def unread(bench):
    session = bench.session().user(REQUEST).patch("test_tax.py", TEST)
    return [bench.passing(session.patch("tax.py", NEW, OLD))]


def after_own_work(bench):
    earlier = bench.session().user("Add a module for the fees.").patch("fee.py", "FEE = 1").assistant("Added fee.py.")
    return [bench.solved(earlier.wait(hours=3), request=f"Next task: {REQUEST}")]


def after_another_session(bench):
    other = bench.session(start="2026-02-28T10:00:00").user("Add a module for the fees.").patch("fee.py", "FEE = 1")
    return [other, bench.solved()]


def on_a_changed_tree(bench):
    return [bench.passing(bench.begun().command("git status --short", " M fee.py\n").patch("tax.py", NEW, OLD))]


def with_unseen_files_in_its_commit(bench):
    report = "[main 1a2b3c4] Round\n 3 files changed, 9 insertions(+), 1 deletion(-)"
    return [bench.solved().command("git add -A && git commit -m Round", report)]


def without_a_failure(bench):
    return [bench.passing(bench.session().user(REQUEST).command("cat tax.py", TAX).patch("tax.py", NEW, OLD), "pytest")]


@pytest.mark.parametrize(
    ("sessions", "reason"),
    [
        (unread, "does not hold enough of a file"),
        (after_own_work, "uncommitted work"),
        (after_another_session, "uncommitted work"),
        (on_a_changed_tree, "uncommitted work"),
        (with_unseen_files_in_its_commit, "a command changed files"),
        (without_a_failure, "no check is seen to fail"),
        (lambda bench: [bench.solved(request="Do https://example.com/app/issues/28")], "does not say what to do"),
        (lambda bench: [bench.solved(bench.session(None))], "does not show the starting commit"),
        (lambda bench: [bench.solved(bench.session().command("git pull"))], "does not show the starting commit"),
        (lambda bench: [bench.solved(bench.session(cwd="/home/dev/app/src"))], "where the repository's top is"),
        (lambda bench: [bench.solved(new=f"{NEW}  # ghp_{'a1B2c3D4e5F6' * 3}")], "would hold a secret"),
        (lambda bench: [bench.solved(new=f"{NEW}  # owner@example.org")], "would hold a secret"),
        (lambda bench: [bench.solved(check=f"PYTHONPATH=/home/dev/other {CHECK}")], "a file in a home folder"),
    ],
)
def test_what_makes_no_true_case_is_counted(bench, sessions, reason):
    assert bench.export(*sessions(bench)) == [] and reason in bench.left_out


def test_the_start_is_the_commit_in_which_a_person_took_the_earlier_work(bench):
    [session] = after_own_work(bench)
    assert bench.export(session, repo=bench.top) == []
    taken = bench.commit({"fee.py": "FEE = 1\n"}, time="2026-03-01T11:00:00Z")
    bench.commit({"later.py": "X = 1\n"}, time="2026-03-02T11:00:00Z")
    assert [case["base_commit"] for case in bench.export(repo=bench.top)] == [taken]


def test_the_sessions_own_folder_is_read_and_paths_start_at_its_top(bench):
    bench.base = bench.commit({"src/tax.py": TAX})
    [case] = bench.export(bench.solved(bench.session(None, cwd=str(bench.top / "src"))))
    assert (case["base_commit"], case["check_folder"], case["solution_files"]) == (bench.base, "src", ["src/tax.py"])


def test_an_edit_above_the_sessions_folder_is_not_lost_in_silence(bench):
    bench.base = bench.commit({"src/tax.py": TAX})
    session = bench.begun(bench.session(cwd=str(bench.top / "src"))).patch(f"{bench.top}/rates.py", "LOW = 7")
    assert bench.export(bench.passing(session.patch("tax.py", NEW, OLD))) == [] and "above" in bench.left_out


def test_documentation_with_uncommitted_changes_is_in_no_patch(bench):
    session = bench.session().user("Start a page of notes.").patch("NOTES.md", "Tax").assistant("Added NOTES.md.")
    session = bench.begun(session.wait(hours=3), f"Next task: {REQUEST}").command("cat NOTES.md", "Tax\n")
    [case] = bench.export(bench.passing(session.patch("NOTES.md", "Whole", "Tax").patch("tax.py", NEW, OLD)))
    assert case["uncommitted_files"] == ["NOTES.md"] and bench.applied(case)["tax.py"] == FIXED


def claude(*, original, cwd="/home/dev/app"):
    session = Transcript(cwd=cwd).user(REQUEST)
    session.use("Write", {"file_path": f"{cwd}/test_tax.py", "content": TEST}).result("File created successfully")
    edit = {"file_path": f"{cwd}/tax.py", "old_string": "total * RATE / 100", "new_string": "round(total * RATE / 100)"}
    details = {"filePath": edit["file_path"], "originalFile": original}
    return session.use("Edit", edit).result("Updated.", details=details).bash(CHECK, PASSED).assistant("Rounded.")


@pytest.mark.parametrize("original", [TAX, None])
def test_claude_codes_start_is_found_in_the_repository(bench, original):

    git(bench.top, "rm", "-q", "tax.py")
    base = bench.commit({"src/tax.py": TAX}, time="2026-02-03T10:00:00Z")
    git(bench.top, "checkout", "-qb", "other")
    bench.commit({"src/tax.py": "RATE = 0\n"}, time="2026-02-04T10:00:00Z")
    assert bench.export(claude(original=original, cwd="/srv/shop/src")) == []
    assert "--repo" in bench.result.warnings[-1]
    [case] = bench.export(repo=bench.top)
    assert case["base_commit"] == base and bench.applied(case) == {"src/tax.py": FIXED, "src/test_tax.py": TEST}


def test_claude_codes_start_is_the_parent_that_a_log_shows(bench):
    session = claude(original=TAX).bash("git add -A && git commit -m Round", "[main 1a2b3c4] Round\n 2 files changed")
    [case] = bench.export(session.bash("git log --oneline -2", f"1a2b3c4 Round\n{bench.base[:7]} Change"))
    assert bench.applied(case) == {"tax.py": FIXED, "test_tax.py": TEST}


def test_a_file_that_is_not_the_commits_makes_no_case(bench):
    session = claude(original=TAX.replace("20", "21"), cwd=str(bench.top))
    assert bench.export(session) == [] and "was not as the starting commit" in bench.left_out


def test_wrong_usage(bench, cli):
    bench.export(bench.solved())
    for wrong in (("--prove",), ("--setup", "make"), ("--prove", "--repo", bench.top, "--timeout", "0")):
        assert cli("export", "evals", bench.out, *wrong).code == 2
    assert cli("export", "sft", bench.out, "--repo", bench.top).code == 2
    assert "not in a git working tree" in cli("export", "evals", bench.out, "--repo", bench.out).err
    assert json.loads(cli("export", "evals", bench.out, "--repo", bench.top, "--json").out)["selected"] == 1
