import io
import sys

import pytest

from sessionmem import Archive, Memory, UsageError
from tests.benchmarks import experience as benchmark
from tests.support import scripts
from tests.support.model import use_default_model


@pytest.mark.parametrize("ask", ["error", "it doesn't work", "the tests fail", "?"])
def test_an_empty_complaint_gets_nothing(solved, ask):
    assert solved.experience(ask).experiences == ()


def test_what_was_never_met_rarely_gets_an_answer(solved):
    answered = [ask for ask in benchmark.labels("tuning")["never_met"] if solved.experience(ask).experiences]
    assert len(answered) <= 4, answered  # of 51, by words alone


def test_without_the_model_a_record_is_found_by_synonyms(solved):
    (record,) = solved.experience("sideways pictures in the album").experiences
    assert record.problem.startswith("portrait photos")


def test_the_language_of_the_changed_files_helps_to_find_a_record(solved):
    assert solved.experience("panic in Haskell").experiences == ()
    (record,) = solved.experience("panic in Rust").experiences
    assert "char boundary" in record.problem


def test_a_record_is_found_by_the_code_that_changed(solved):
    (record,) = solved.experience("UseForwardedHeaders").experiences
    assert "ERR_TOO_MANY_REDIRECTS" in record.problem


@pytest.mark.network
def test_a_problem_in_other_words_is_found_by_meaning(tmp_path, monkeypatch):
    use_default_model(monkeypatch)
    for name in ("thumbnails", "uploads", "slugs"):
        scripts.load(benchmark.FIXTURES / "experience" / "tuning")[name].write(tmp_path / "sessions")
    with Archive(tmp_path / "archive") as archive:
        assert not archive.ingest([tmp_path / "sessions"]).warnings
        (record,) = archive.experience("smartphone snapshots appear tilted").experiences
        assert "sideways" in record.problem
        assert archive.experience("Kafka consumers rebalance all the time").experiences == ()
    with Memory(tmp_path / "archive", embed=False) as by_words:
        assert by_words.retrieve("smartphone snapshots appear tilted").items == ()


@pytest.mark.parametrize(("query", "limit", "message"), [(" ", 3, "Describe the problem"), ("slug", 0, "at least 1")])
def test_a_wrong_argument_is_refused(solved, query, limit, message):
    with pytest.raises(UsageError, match=message):
        solved.experience(query, limit)


def test_the_command_reads_a_pasted_error(solved, cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"\xff\nfatal error: concurrent map writes\n")))
    ran = cli("experience", "-", "--archive", solved.path)
    labels = [line[2:11].strip() for line in ran.out.splitlines()[2:] if line[2:11].strip()]
    assert (ran.code, labels) == (
        0,
        ["Problem", "Failed", "Before", "After", "Why", "Worked", "Commit", "Before", "After", "Check"],
    )
    assert "verified; high confidence" in ran.out
    assert cli("experience", "sourdough", "--archive", solved.path).out.startswith("No experience")
    assert cli("experience", "--archive", solved.path).code == 2
