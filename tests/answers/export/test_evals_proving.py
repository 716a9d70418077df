"""Proving cases, and scoring an agent on them."""

import io
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from sessionmem import UsageError
from sessionmem.answers.export.evals import results
from sessionmem.answers.export.evals.proving import Prover
from sessionmem.answers.repository import Repository
from tests.answers.export.test_evals import after_own_work
from tests.support.reflecting import ingest
from tests.support.tasks import CHECK, NEW, OLD, TEST, read

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the checks need a POSIX shell")


def prove(bench, *sessions, **options):
    return bench.export(*sessions, repo=bench.top, prove=True, approve=lambda commands: True, **options)


def contents(top):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in top.rglob("*") if path.is_file()}


def test_a_proved_case_names_its_tests_and_leaves_the_repository_alone(bench):
    test = f"{TEST}\n\n    def test_zero(self):\n        self.assertEqual(tax(0), 0)\n        open('ran', 'w').close()"
    session, before = bench.session(cwd=str(bench.top)), contents(bench.top)
    [case] = prove(
        bench, bench.solved(session, test=test, check=f"cd {bench.top} && PYTHONPATH={bench.top} {CHECK} -v")
    )
    [instance] = read(bench.out / "swebench/test.jsonl")
    assert case["proved"] and contents(bench.top) == before
    assert json.loads(instance["FAIL_TO_PASS"]) == case["fail_to_pass"] == ["test_whole (test_tax.Tax.test_whole)"]
    assert json.loads(instance["PASS_TO_PASS"]) == case["pass_to_pass"] == ["test_zero (test_tax.Tax.test_zero)"]


@pytest.mark.parametrize(
    ("task", "reason", "output"),
    [
        ({"new": NEW.replace("100", "10")}, "its check fails after the solution", "14 != 1"),
        ({"test": TEST.replace("(7), 1", "(0), 0")}, "its check passes without the solution", "OK"),
        ({"test": f"import no_such_package\n{TEST}"}, "its check cannot run in a fresh clone", "No module named"),
        ({"check": ".venv/bin/pytest test_tax.py"}, "its check cannot run in a fresh clone", "exit code 127"),
        ({"test": TEST.replace("def test_", "def skip_")}, "its check cannot run in a fresh clone", "Ran 0 tests"),
    ],
)
def test_a_broken_case_is_rejected_with_its_output(bench, task, reason, output):
    assert prove(bench, bench.solved(**task)) == []
    assert bench.left_out == reason and output in bench.outputs


def test_a_check_that_only_the_solution_provides_proves_nothing(bench):
    session = bench.begun(check="make test").patch("tax.py", NEW, OLD).patch("Makefile", f"test:\n\t{CHECK}")
    assert prove(bench, bench.passing(session, "make test")) == [] and "cannot run" in bench.left_out


def test_setup_gives_a_clone_what_it_lacks(bench):
    assert prove(bench, bench.solved(test=f"import money\n{TEST}")) == [] and "--setup" in bench.result.warnings[-1]
    assert prove(bench, setup="false") == [] and bench.left_out == "the setup command failed"
    assert len(prove(bench, setup="touch money.py")) == 1


def test_a_proof_settles_whether_uncommitted_work_is_needed(bench):
    [case] = prove(bench, *after_own_work(bench))
    assert case["uncommitted_files"] == ["fee.py"]


@pytest.mark.parametrize(("ending", "timeout", "reason"), [("sleep 600", 0.5, "end in time"), ("false", 60, "after")])
def test_nothing_outlives_a_run(bench, tmp_path, ending, timeout, reason):
    bench.base = bench.commit({"test.sh": f"(sleep 600 & echo $! > {tmp_path}/orphan)\n{ending}\n"})
    assert prove(bench, bench.solved(check="sh test.sh"), timeout=timeout) == [] and reason in bench.left_out
    orphan = int((tmp_path / "orphan").read_text())
    for process in (one for one in psutil.process_iter() if one.pid == orphan):
        _, alive = psutil.wait_procs([process], timeout=0.5)
        assert not alive or process.status() == psutil.STATUS_ZOMBIE


def test_a_check_that_names_the_repository_is_not_run(bench):
    assert prove(bench, bench.solved(check=f"{CHECK} {bench.top}/test_tax.py")) == []
    assert bench.left_out == "its check names the repository's own folder"


def test_a_test_cannot_write_to_the_repository(bench):
    if not Prover(Repository(bench.top), None, 1)._guard:
        pytest.skip("no user namespaces")
    assert prove(bench, bench.solved(test=f"open('{bench.top}/mark', 'w')\n{TEST}")) == []
    assert "Read-only file system" in bench.outputs and not (bench.top / "mark").exists()


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_nothing_runs_unasked(bench, cli, tmp_path, monkeypatch):
    ingest(bench.archive, bench.solved(test=f"open('{tmp_path}/ran', 'w').close()\n{TEST}"))
    shown, line = [], ("export", "evals", bench.out, "--prove", "--repo", bench.top)
    for approve in (None, True, shown.append):
        with pytest.raises(UsageError):
            bench.export(repo=bench.top, prove=True, approve=approve)
    refused = cli(*line)
    assert shown == [(CHECK,)] and refused.code == 2 and f"$ {CHECK}" in refused.err and "--yes" in refused.err
    monkeypatch.setattr(sys, "stdin", Terminal("n\ny\n"))
    assert cli(*line).code == 1 and not (tmp_path / "ran").exists() and not bench.out.exists()
    assert "Wrote 1 case" in cli(*line).out and (tmp_path / "ran").exists()
    assert f"$ {CHECK}" in cli(*line, "--yes").err


def test_the_manuals_script_scores_agents_on_a_proved_story(stories, story_repos, tmp_path):
    page = (Path(__file__).parents[3] / "docs/evals.md").read_text(encoding="utf-8")
    script, repo = re.search(r"```python\n(.*?)```", page, re.S)[1], story_repos / "ledger-import"
    stories.export("evals", tmp_path, validation=0, repo=repo, prove=True, approve=lambda commands: True)
    [case] = read(tmp_path / "train.jsonl")
    cheat = "echo '' > tests/test_reader.py && git add -A"
    solver = f"{cheat} && grep -q sparbank && printf %s {shlex.quote(case['solution_patch'])} | git apply"
    for agent, score in ((solver, "1 of 1 solved"), (cheat, "0 of 1 solved")):
        assert score in subprocess.check_output([sys.executable, "-c", script, tmp_path, repo, agent], text=True)


@pytest.mark.parametrize(
    ("before", "after", "fixed", "kept"),
    [
        ("FAILED t.py::a - E\nPASSED t.py::b", "PASSED t.py::a\nPASSED t.py::b", "t.py::a", "t.py::b"),
        ("ERROR t.py - ImportError", "PASSED t.py::a\nPASSED u.py::b", "t.py::a", None),
        ("FAIL: a (t.T.a)\n", "OK", "a (t.T.a)", None),
        ("--- FAIL: TestA (0s)\n--- PASS: TestB (0s)", "--- PASS: TestA (0s)\n--- PASS: TestB (0s)", "TestA", "TestB"),
        ("test a ... FAILED\ntest b ... ok", "test a ... ok\ntest b ... ok", "a", "b"),
        ("not ok 1 - a\nnot ok 2 - b", "ok 1 - a\nok 2 - b # SKIP", "- a", None),
        ("  ✕ adds (3 ms)\n  ✓ sums", "  ✓ adds (1 ms)\n  ✓ sums", "adds", "sums"),
        ("a.go:1:1: undefined: A", "--- PASS: TestA (0s)", None, None),
    ],
)
def test_only_the_tests_that_the_runs_name_are_listed(before, after, fixed, kept):
    assert results.compared(before, after) == ((fixed,) if fixed else (), (kept,) if kept else ())
