"""pi's sessions. fixtures/pi/EXPECTED.md says what happened in the recorded ones."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.archives import texts
from tests.support.feeding import events, jsonl, read, write
from tests.support.logs import PI_FORK, PI_ID, PI_SESSION, SHOP, exits, ingest, moment, prompts, tokens, values

HEADER = {"type": "session", "version": 3, "id": "s1", "timestamp": moment(0), "cwd": SHOP}


def entry(number, parent, content, role="user", **fields):
    message = {"role": role, "content": content} | fields
    names = {"id": f"e{number}", "parentId": f"e{parent}" if parent else None}
    return {"type": "message", **names, "timestamp": moment(number), "message": message}


def version_1(entries):
    return [entries[0] | {"version": None}, *({k: e[k] for k in e.keys() - {"id", "parentId"}} for e in entries[1:])]


@pytest.mark.parametrize("order", [(PI_SESSION, PI_FORK), (PI_FORK, PI_SESSION)])
def test_a_recorded_session_and_its_fork(archive, order):
    for path in order:
        ingest(archive, path)
    found, [fork] = events(archive, PI_ID), [each for each in archive.sessions().sessions if each.parent]
    assert (fork.parent, fork.relation, fork.title, fork.cwd) == (PI_ID, "fork", "Exact totals", SHOP)
    assert [text for text, stands in prompts(found) if stands] == [
        *("Fix the failing test in test_total.py.", "Start the slow build.", "/skill:release for version two"),
        *("Hang on to this.", "What would come next?", "Anything else?"),
    ]
    assert prompts(events(archive, fork.id)) == [("And in the fork?", True)]
    assert exits(found) == [*(("shell", code) for code in (1, 0, 0, None, 0)), ("user_shell", 7)]
    assert [event.ok for event in found if event.kind == "edit"] == [True, True, False, True]
    assert "\n-    return round(a + b, 2)\n" in texts(archive, PI_ID, kind="edit")[0]
    assert [event.name or event.kind for event in found if event.kind in ("context", "compaction")] == [
        *("instructions", "skills", "tools", "skill", "interrupt", "compaction")
    ]
    assert tokens(archive) == {PI_ID: (17_000, 6800, 850), fork.id: (1000, 400, 50)}


def test_a_fork_without_its_parent_keeps_what_it_copied(archive):
    ingest(archive, PI_FORK)
    assert len(prompts(events(archive))) == 7


def test_migrating_from_version_1_changes_no_event(archive, tmp_path):
    ingest(archive, write(tmp_path / "session.jsonl", jsonl(version_1(values(PI_SESSION)))))
    before, spent = events(archive), tokens(archive)
    ingest(archive, write(tmp_path / "session.jsonl", PI_SESSION.read_bytes()))
    assert (events(archive), tokens(archive)) == (before, spent)
    assert len(prompts(before)) == 6


def test_a_fork_of_version_1_gives_its_copies_new_times(archive, tmp_path):
    header, *copied = version_1(values(PI_SESSION)[:7])
    header = header | {"id": "fork", "branchedFrom": f"C:\\Users\\dev\\{PI_SESSION.name}"}
    fork = write(tmp_path / "fork.jsonl", jsonl([header, *(each | {"timestamp": moment(9**9)} for each in copied)]))
    ingest(archive, fork, PI_SESSION)
    assert {event.inherited for event in events(archive, "fork")} == {True}
    assert tokens(archive).keys() == {PI_ID}


def test_a_call_in_a_reply_that_failed_was_never_made(tmp_path):
    call = {"type": "toolCall", "id": "c", "name": "edit", "arguments": {"path": "a", "oldText": "x", "newText": "y"}}
    failed = entry(1, 0, [call], "assistant", stopReason="error", errorMessage="Overloaded")
    edit, error = read(write(tmp_path / "s.jsonl", jsonl([HEADER, failed]))).events
    assert (edit.kind, edit.pending, edit.ok, error.name, error.text) == ("edit", True, None, "error", "Overloaded")


def test_files_and_extensions_are_context(tmp_path):
    lines = [
        entry(1, 0, '<file name="/a.py">\nx = 1\n</file>\n<file name="/b.png"></file>\nExplain'),
        entry(2, 1, '<file name="/a.py">\nx = 1\n</file>\n'),
        {"type": "custom_message", "id": "e3", "parentId": "e2", "content": "Lint is on"},
        {"type": "custom", "id": "e4", "parentId": "e3", "data": {"count": 1}},
    ]
    reading = read(write(tmp_path / "s.jsonl", jsonl([HEADER, *lines])))
    assert [kind for kind, _ in reading.said] == ["context", "user", "context", "user", "context"]
    assert prompts(reading.events) == [("Explain", True), ("@/a.py", True)]


def test_returning_to_an_abandoned_branch(archive, tmp_path):
    lines = [HEADER, entry(1, 0, "Start"), entry(2, 1, "Use a queue"), entry(3, 1, "Use a lock")]
    for more, stands in (([], [True, False, True]), ([entry(4, 2, "Back")], [True, True, False, True])):
        ingest(archive, write(tmp_path / "s.jsonl", jsonl(lines + more)))
        assert [each for _, each in prompts(events(archive))] == stands
    archive.forget(event=events(archive)[3].ref)
    assert [each for _, each in prompts(events(archive))] == [True, True, False]


@given(st.lists(st.integers(0, 6) | st.just(0), max_size=25))
def test_the_last_entrys_ancestors_stand(tmp_path_factory, steps_back):
    parents = {number: max(number - 1 - back, 0) for number, back in enumerate(steps_back, 1)}
    lines = [entry(number, parent, str(number)) | {"timestamp": moment(1)} for number, parent in parents.items()]
    standing, number = set(), len(parents)
    while number:
        standing.add(number)
        number = parents[number]
    reading = read(write(tmp_path_factory.mktemp("pi") / "s.jsonl", jsonl([HEADER, *lines])), pause=lambda n: n % 3)
    assert prompts(reading.events) == [(str(number), number in standing) for number in parents]
