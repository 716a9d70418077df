"""What follows from the sessions of Gemini CLI, Copilot CLI, pi and claude.ai, and how they are forgotten."""

import shutil

import pytest

from sessionmem import Archive
from tests.support import claude_chats, logs
from tests.support.archives import assert_gone, exported
from tests.support.feeding import events, read, write
from tests.support.logs import ingest

AGENTS = {
    "gemini-cli": (logs.GEMINI, logs.GEMINI_ID),
    "gemini-cli/resumed": (logs.GEMINI_OLD, logs.values(logs.GEMINI_OLD / "resumed.jsonl")[0]["sessionId"]),
    "copilot-cli": (logs.COPILOT, logs.COPILOT_ID),
    "pi": (logs.PI_SESSION.parent, logs.PI_ID),
}
each_agent = pytest.mark.parametrize("name", AGENTS)


def rewritten(folder, target):
    """The same files as their producer might write them again."""
    shutil.copytree(folder, target)
    for path in target.rglob("*.json*"):
        path.write_bytes(path.read_bytes().replace(b'"type":', b'"type" :'))
    return target


def said(archive):
    return {event.ref: (event.text, event.ok, event.undone, event.inherited) for event in events(archive)}


@pytest.fixture(scope="module")
def archived(tmp_path_factory):
    folders = {name: tmp_path_factory.mktemp("logs") for name in AGENTS}
    for name, folder in folders.items():
        with Archive(folder) as archive:
            ingest(archive, AGENTS[name][0])
    return folders


@pytest.fixture
def archive(archived, name, tmp_path):
    with Archive(shutil.copytree(archived[name], tmp_path / "archive")) as archive:
        yield archive


@each_agent
def test_the_decision_is_traced_and_the_session_restored(archive, name):
    session, decision = AGENTS[name][1], archive.trace("why do totals use Decimal").decision
    assert (decision.session, decision.state, sorted(decision.files)) == (session, "verified", ["NOTES.md", "total.py"])
    packet = archive.restore(session).text
    assert "passed: `python3 -m unittest test_total`" in packet
    assert "committed: " in packet
    assert "DRAFT.md" not in packet or name == "gemini-cli/resumed"  # Its copy from before the rewind is read too.


@each_agent
def test_forgotten_events_leave_all_copies_and_stay_out(archive, name, tmp_path):
    words, before = ("Fix the failing test", "floats lose cents", "git add -A"), said(archive)
    for word in words:
        archive.forget(event=next(e.ref for e in events(archive) if word in e.text and not e.inherited))
    kept = {ref: event for ref, event in before.items() if not any(word in event[0] for word in words)}
    assert said(archive) == kept
    ingest(archive, rewritten(AGENTS[name][0], tmp_path / "again"))
    assert said(archive).keys() == kept.keys()
    assert_gone(archive, *words)


@each_agent
def test_a_forgotten_session_leaves_its_forks_and_stays_out(archive, name, tmp_path):
    archive.forget(session=AGENTS[name][1])
    ingest(archive, rewritten(AGENTS[name][0], tmp_path / "again"))
    left = [event.text for event in events(archive) if event.kind == "user"]
    assert left == ([] if name.startswith("gemini") else ["And in the fork?"])
    assert_gone(archive, "Fix the failing test", "floats lose cents", "git add -A", "Count the lines", "AssertionError")


@each_agent
def test_a_forgotten_text_changes_nothing_else(archive, name, tmp_path):
    before = [event.kind for event in events(archive)]
    archive.forget(text="lose cents")
    ingest(archive, rewritten(AGENTS[name][0], tmp_path / "again"))
    assert [event.kind for event in events(archive)] == before
    assert_gone(archive, "lose cents")


def test_each_event_of_a_conversation_can_be_forgotten_alone(tmp_path):
    path = write(tmp_path / "conversations.json", [claude_chats.varied()])
    with Archive(tmp_path / "archive") as archive:
        ingest(archive, path)
        kept = said(archive)
        for ref in list(kept)[:5]:
            archive.forget(event=ref)
            del kept[ref]
            assert said(archive) == kept
        ingest(archive, write(path, [claude_chats.varied() | {"name": "Renamed"}]))
        assert said(archive) == kept
        assert b"80 per cent" in exported(archive, tmp_path / "out")["conversations.json"]
        assert_gone(archive, "How wet", "Flour 500", "Divide the water", "work that out", "ZeroDivision")


@pytest.mark.parametrize(
    "path", [logs.PI_SESSION, logs.COPILOT / logs.COPILOT_ID / "events.jsonl"], ids=["pi", "copilot"]
)
def test_a_file_whose_first_line_is_damaged_goes_by_its_path(path, tmp_path):
    whole, damaged = read(path), read(write(tmp_path / path.relative_to(logs.FIXTURES), path.read_bytes()[40:]))
    assert (list(damaged.drafts), len(damaged.problems)) == (list(whole.drafts), 1)
    assert [each.producer for each in damaged.sessions.values()] == [whole.origins[0].importer]
