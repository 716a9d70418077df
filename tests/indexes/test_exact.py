import shutil

import pytest

from sessionmem import Archive
from tests.support.rollouts import Rollout

QUERIES = ["walrus", "why did the walrus build fail?", "tusk error", "make"]


def answers(archive):
    return [archive.search(query, explain=True).to_dict() for query in QUERIES]


@pytest.fixture
def indexed(archive, tmp_path):
    rollout = Rollout().user("build the walrus").command("make", "tusk error", 2).assistant("The walrus has no tusk.")
    archive.ingest([rollout.write(tmp_path / "in")], embed=False)
    return archive


def files(archive, pattern):
    return sorted((archive.path / "derived" / "exact").rglob(pattern))


def test_an_index_grown_line_by_line_answers_as_a_rebuilt_one(archive, tmp_path):
    parent = Rollout().user("build the walrus").command("make", "tusk error", 2).assistant("The walrus has no tusk.")
    parent.user("drop the walrus").command("make clean", "walrus gone").rollback().user("make a tusk")
    child = parent.fork().user("the walrus again").command("make", "tusk error", 2)
    whole = {rollout: rollout.lines for rollout in (child, parent)}
    for count in range(2, len(child.lines) + 6, 6):
        for rollout, lines in whole.items():
            rollout.lines = lines[:count]
            archive.ingest([rollout.write(tmp_path / "in")], embed=False)
    grown = answers(archive)
    assert all(answer["hits"] for answer in grown) and archive.check().ok
    archive.rebuild()
    assert answers(archive) == grown


@pytest.mark.parametrize("pattern", ["*.idx", "*.term", "*.fast", "meta.json", "rows.db"])
@pytest.mark.parametrize("harm", ["delete", "empty", "garble"])
def test_a_query_heals_the_index(indexed, pattern, harm):
    expected = answers(indexed)
    indexed.close()
    for file in files(indexed, pattern):
        size = file.stat().st_size
        file.unlink()
        if harm != "delete":
            file.write_bytes(b"\xff" * size if harm == "garble" else b"")
    assert answers(indexed) == expected


def test_check_finds_a_flipped_bit(indexed):
    expected = answers(indexed)
    indexed.close()
    file = files(indexed, "*.idx")[0]
    data = bytearray(file.read_bytes())
    data[10] ^= 1
    file.write_bytes(data)
    assert file.name in str(indexed.check().to_dict())
    assert answers(indexed) == expected


def test_a_cursor_that_was_not_saved_doubles_nothing(archive, tmp_path):
    rollout = Rollout().user("first walrus")
    archive.ingest([rollout.write(tmp_path / "in")], embed=False)
    archive.close()
    (state,) = files(archive, "rows.db")
    earlier = state.read_bytes()
    archive.ingest([rollout.user("second walrus").write(tmp_path / "in")], embed=False)
    expected = answers(archive)
    archive.close()
    state.write_bytes(earlier)
    assert answers(archive) == expected
    assert "exact" not in str(archive.check().to_dict())


def test_an_open_reader_sees_what_another_writes(indexed, tmp_path):
    assert not indexed.search("heron").hits
    with Archive(indexed.path) as other:
        shutil.rmtree(other.path / "derived" / "exact", ignore_errors=True)
        other.ingest([Rollout().user("a heron").write(tmp_path / "in")], embed=False)
    assert [hit.text for hit in indexed.search("heron").hits] == ["a heron"]
