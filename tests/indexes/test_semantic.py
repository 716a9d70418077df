"""With the real default model, which the first run downloads."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from sessionmem import Archive
from sessionmem.config import Config
from sessionmem.indexes.semantic import SemanticIndex, models
from sessionmem.indexes.semantic.onnx import OnnxEmbedder
from tests.support.archives import FIXTURES
from tests.support.model import use_default_model
from tests.support.rollouts import Rollout

pytestmark = pytest.mark.network
GIST = "which animal doctor do we see?"
ANSWER = "The veterinarian for the puppy is on Elm Street."


@pytest.fixture
def embedded(monkeypatch):
    """Switches the default model on, and lists the texts that it is given to index."""
    use_default_model(monkeypatch)
    texts, embed = [], OnnxEmbedder.embed

    def listing(self, given, *, query=False):
        texts.extend([] if query else given)
        return embed(self, given, query=query)

    monkeypatch.setattr(OnnxEmbedder, "embed", listing)
    return texts


@pytest.fixture
def sessions(tmp_path):
    Rollout(start="2026-01-01T10:00:00").user("note an address").assistant(ANSWER).write(tmp_path / "in")
    Rollout(start="2026-02-01T10:00:00").user("tune the database").assistant("Added an index.").write(tmp_path / "in")
    return [tmp_path / "in"]


def vectors(archive):
    with closing(sqlite3.connect(archive.path / "derived" / "semantic" / "vectors.sqlite")) as connection:
        return connection.execute("SELECT count(*) FROM vectors").fetchone()[0]


def test_a_question_finds_a_text_that_shares_no_word(embedded, archive, sessions):
    archive.ingest(sessions)
    for mode, ran in [("auto", "hybrid"), ("hybrid", "hybrid"), ("semantic", "semantic")]:
        found = archive.search(GIST, mode=mode)
        assert (found.mode, found.warnings, found.hits[0].text) == (ran, (), ANSWER)
    assert not archive.search(GIST, mode="lexical").hits
    assert not archive.search("quantum chromodynamics").hits


def test_the_end_of_a_long_answer_is_found_and_shown(embedded, archive, tmp_path):
    filler = "".join(f"Step {number} moves the rows of table {number} to the new schema.\n\n" for number in range(120))
    archive.ingest([Rollout().user("migrate").assistant(filler + f"{ANSWER} " * 6).write(tmp_path / "in")])
    assert ANSWER in archive.search(GIST, mode="semantic").hits[0].text


def test_filters_apply_before_the_cut(embedded, archive, sessions):
    crowd = Rollout(start="2026-03-01T10:00:00").user("go")
    for number in range(60):
        crowd.assistant(f"We see animal doctor {number}.")
    crowd.write(sessions[0])
    archive.ingest(sessions)
    assert [hit.text for hit in archive.search(GIST, 1, "semantic", until="January 2026").hits] == [ANSWER]


def test_calls_are_found_by_words_alone(embedded, archive, tmp_path):
    archive.ingest([Rollout().user("go").command("make puppy", "no such puppy", 2).write(tmp_path / "in")])
    found = archive.search("where is the puppy?", failed=True)
    assert (found.mode, found.hits[0].exit_code) == ("lexical", 2)
    assert "by their words only" in archive.search("puppy", mode="semantic", kind="command").warnings[0]


def test_embedding_is_skipped_then_caught_up_newest_first_and_once(embedded, archive, sessions):
    Rollout(start="2025-12-01T10:00:00").user("again").assistant(ANSWER).write(sessions[0])
    archive.ingest(sessions, embed=False)
    found = archive.search("where is the veterinarian?")
    assert (found.mode, found.hits[0].text, embedded) == ("lexical", ANSWER, [])
    assert "Nothing is embedded yet" in found.warnings[0]
    archive.ingest(sessions)
    assert embedded.index("tune the database") < embedded.index("note an address") < embedded.index("again")
    assert embedded.count(ANSWER) == 1


def test_an_interrupted_embedding_goes_on_where_it_stopped(embedded, archive, tmp_path):
    rollout = Rollout().user("count")
    for number in range(100):
        rollout.assistant(f"Sheep {number}")

    def interrupt(stage, done, total):
        if stage == "Embedding":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        archive.ingest([rollout.write(tmp_path / "in")], progress=interrupt)
    assert "Sheep 99" in embedded and "Sheep 1" not in embedded
    assert "found by their words only" in archive.search("how many lambs?").warnings[0]
    archive.ingest([tmp_path / "in"])
    assert "Sheep 1" in embedded and embedded.count("Sheep 99") == 1


def test_vectors_outlive_a_rebuild_but_not_their_text(embedded, archive, sessions):
    archive.ingest(sessions)
    before = archive.search(GIST, explain=True)
    embedded.clear()
    archive.rebuild()
    assert archive.search(GIST, explain=True) == before and ANSWER not in embedded
    assert vectors(archive) == 6
    archive.forget(session=before.hits[0].session)
    assert vectors(archive) == 3 and not archive.search(GIST).hits


def test_an_ingest_embeds_experience_so_that_a_query_need_not(embedded, archive):
    archive.ingest([FIXTURES / "stories" / "authgate" / "sessions"])
    assert not any(projection.behind for projection in archive.status().projections)
    problem = "users are logged out when two tabs refresh the token"
    embedded.clear()
    assert archive.experience(problem).experiences
    assert not any("refresh" in text for text in embedded)


def test_two_models_are_never_mixed(embedded, archive, sessions, tmp_path, monkeypatch):
    archive.ingest(sessions)
    shutil.copytree(models._default_folder(), tmp_path / "mine")
    monkeypatch.setenv("SESSIONMEM_MODEL", str(tmp_path / "mine"))
    with Archive(archive.path) as changed:
        found = changed.search(GIST)
        assert found.mode == "lexical" and "vectors are from all-MiniLM-L6-v2" in found.warnings[0]
        changed.ingest(sessions)
        assert embedded.count(ANSWER) == 2 and changed.search(GIST).hits[0].text == ANSWER


def test_the_vectors_of_an_earlier_release_are_kept(embedded, archive, sessions, monkeypatch):
    with monkeypatch.context() as earlier, Archive(archive.path) as old:
        earlier.setattr(SemanticIndex, "version", 2)
        old.ingest(sessions)
    archive.ingest(sessions)
    found = archive.search(GIST, mode="semantic")
    assert (found.warnings, found.hits[0].text, embedded.count(ANSWER)) == ((), ANSWER, 1)


def test_a_long_episode_gets_its_vector_without_being_read_twice(embedded, archive, tmp_path):
    said = [f"{text} " * 8 for text in ("Please book the puppy a visit.", "I am calling the clinic now.", ANSWER)]
    archive.ingest([Rollout().user(said[0]).assistant(said[1]).assistant(said[2]).write(tmp_path / "in")])
    assert sorted(embedded) == sorted(text.strip() for text in said)
    assert vectors(archive) == 4 and archive.check().ok


def test_a_text_gets_the_same_vector_in_any_company(embedded):
    model = models.load_embedder(Config())
    texts = [f"The {thing} is late." for thing in ("train", "build", "cat", "rent")] + ["", ANSWER, "go on " * 300]
    assert np.array_equal(model.embed(texts * 2), np.concatenate([model.embed([text]) for text in texts * 2]))
    assert not len(model.embed([]))


def test_fixed_scales_keep_the_vectors_and_other_models_run_as_published(embedded):
    folder, texts = models._default_folder(), [GIST, ANSWER, "KeyError: 'user_id' in src/app.py", "请重启服务器"]
    other = OnnxEmbedder("other", folder, models._graph(folder), "another fingerprint")
    assert 0.98 < (models.load_embedder(Config()).embed(texts) * other.embed(texts)).sum(axis=1).min() < 0.9999


def test_a_damaged_index_leaves_words_and_is_made_anew(embedded, archive, sessions):
    archive.ingest(sessions)
    archive.close()
    (archive.path / "derived" / "semantic" / "vectors.sqlite").write_bytes(b"ruined" * 1000)
    found = archive.search("where is the veterinarian?")
    assert found.hits[0].text == ANSWER and "Nothing is embedded" in found.warnings[0]
    archive.ingest(sessions)
    assert archive.search(GIST).hits[0].text == ANSWER


def test_offline_with_no_model_search_uses_words_and_says_so(archive, sessions, tmp_path, monkeypatch):
    monkeypatch.delenv("SESSIONMEM_MODEL")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "HF_HUB_OFFLINE is set" in " ".join(archive.ingest(sessions).warnings)
    found = archive.search("where is the veterinarian?")
    assert (found.mode, found.hits[0].text) == ("lexical", ANSWER)
    assert found.warnings[0].startswith("Searched by words only.")
    assert "can download the model" in found.warnings[0]


def test_exact_queries_load_no_model(embedded, archive, sessions):
    archive.ingest(sessions)
    queries = ["9fceb02d", "src/app.py", '"Elm Street"', "KeyError: 'puppy'", "veterinarian for the puppy is on"]
    script = f"""
import sys, sessionmem
for query in {queries!r}:
    sessionmem.Archive(sys.argv[1]).search(query)
print(sorted({{"numpy", "onnxruntime", "duckdb"}} & sys.modules.keys()))"""
    assert subprocess.check_output([sys.executable, "-c", script, archive.path], text=True).strip() == "[]"
