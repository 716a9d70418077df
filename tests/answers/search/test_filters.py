import json
from datetime import UTC, datetime
from functools import partial

import pytest

from sessionmem import Archive, Memory
from sessionmem.errors import NotFoundError, UsageError
from tests.support.rollouts import Rollout

MODES = ["auto", "lexical", "literal", "regex"]


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """One weak match of each sort behind hundreds of strong ones."""
    folder = tmp_path_factory.mktemp("crowded")
    crowd = Rollout(start="2026-03-01T10:00:00").user("go")
    for number in range(200):
        crowd.assistant(f"walrus walrus {number}").command(f"echo walrus {number}", "walrus")
    padding = " and much else" * 20
    old = Rollout(start="2026-01-15T10:00:00", cwd="/home/dev/zoo", remote="https://example.com/dev/zoo.git")
    old.user(f"a walrus{padding}").command("make", f"no walrus{padding}", 2)
    with Archive(folder / "archive") as archive:
        archive.ingest([crowd.write(folder), old.write(folder)], embed=False)
        yield archive, old.id


@pytest.mark.parametrize("mode", MODES)
def test_filters_apply_before_the_cut(crowded, mode):
    archive, old = crowded
    for filters, kinds in [
        ({"project": "zoo"}, {"user", "command"}),
        ({"session": old[-8:]}, {"user", "command"}),
        ({"kind": "user"}, {"user"}),
        ({"failed": True}, {"command"}),
        ({"until": "January 2026", "producer": "codex"}, {"user", "command"}),
        ({"since": "2026-01-15", "until": "2026-01-15"}, {"user", "command"}),
        ({"as_of": datetime(2026, 2, 1, tzinfo=UTC)}, {"user", "command"}),
        ({"until": "2020"}, set()),
        ({"since": "2026-04"}, set()),
    ]:
        hits = archive.search("walrus", 2, mode, **filters).hits
        assert {(hit.session, hit.kind) for hit in hits} == {(old, kind) for kind in kinds}, filters


@pytest.mark.parametrize("mode", MODES)
def test_as_of_hides_a_result_that_came_later(holding, mode):
    rollout = Rollout(start="2026-03-01T23:00:00").user("go")
    call = {"type": "function_call", "name": "exec_command", "arguments": '{"cmd": "make walrus"}', "call_id": "c"}
    rollout.record("response_item", call).wait(hours=2)
    output = "Process exited with code 2\nOutput:\nheron"
    archive = holding(
        rollout.record("response_item", {"type": "function_call_output", "call_id": "c", "output": output})
    )
    assert [(h.text, h.ok) for h in archive.search("walrus", mode=mode, as_of="2026-03-01").hits] == [
        ("make walrus", None)
    ]
    assert not archive.search("heron", mode=mode, as_of="2026-03-01").hits
    assert archive.search("heron", mode=mode, as_of="2026-03-02").hits


@pytest.mark.parametrize("mode", MODES)
def test_a_session_with_no_times_is_kept_and_said_to_be(archive, tmp_path, mode):
    (tmp_path / "items.json").write_text(json.dumps([{"role": "user", "content": "feed the walrus"}]))
    archive.ingest([tmp_path / "items.json"], embed=False)
    found = archive.search("walrus", mode=mode, since="2 weeks ago")
    assert [hit.time for hit in found.hits] == [None]
    assert found.warnings == ("Kept 1 event with no time, which may lie outside the dates you gave.",)


@pytest.mark.parametrize("mode", MODES)
def test_a_search_sees_only_its_own_scope(holding, mode):
    archive = holding(Rollout().user("my walrus"))
    with Memory(archive.path, tenant="acme") as memory:
        for user in ("ann", "bob"):
            memory.add(user_id=user, session_id="s", messages=[{"role": "user", "content": f"{user} walrus"}])
    assert [hit.text for hit in archive.search("walrus", mode=mode).hits] == ["my walrus"]
    with Archive(archive.path, tenant="acme", user="ann") as anns:
        assert [hit.text for hit in anns.search("walrus", mode=mode).hits] == ["ann walrus"]


def test_an_unknown_producer_is_answered_with_the_known_ones(crowded):
    with pytest.raises(NotFoundError, match=r"no producer named 'codx'\. It has: codex"):
        crowded[0].search("walrus", producer="codx")


def test_a_correction_never_comes_from_another_scope(holding):
    archive = holding(Rollout().user("my walrus"))
    with Memory(archive.path, tenant="acme") as memory:
        memory.add(user_id="ann", session_id="s", messages=[{"role": "user", "content": "project nightingale"}])
    found = archive.search("nightingael")
    assert (found.hits, found.warnings) == ((), ())


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"since": "soonish"}, "since: 'soonish' is not a date"),
        ({"since": "2026-03", "until": "2026-01"}, "later than until"),
        ({"kind": "message"}, "Choose from user, assistant"),
    ],
)
def test_a_wrong_filter_says_what_is_right(crowded, filters, message):
    with pytest.raises(UsageError, match=message):
        crowded[0].search("walrus", **filters)


def test_a_negative_limit_is_refused_in_the_same_words(stories):
    for ask in (stories.sessions, stories.timeline, partial(stories.search, "token")):
        with pytest.raises(UsageError, match="The limit must be at least 1, not -1"):
            ask(limit=-1)
