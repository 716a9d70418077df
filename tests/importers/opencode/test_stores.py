"""What OpenCode really wrote, in each of its stores. fixtures/opencode/EXPECTED.md tells the steps."""

import json
import shutil
from collections import Counter

import pytest

from sessionmem.sources import recognition
from tests.support import stores
from tests.support.archives import contents, texts
from tests.support.feeding import events, read, write

PROMPTS = [
    "Make the price test pass. Never change the test.",
    "Ask a helper how many files there are.",
    "Explain @price.py",
    "Leave discounts out for now.",
    "What is left?",
]
UNDONE = ["user", "edit", "assistant"]


def ingest(archive, *paths):
    result = archive.ingest(paths, embed=False)
    assert result.problems == []
    return result


def sessions(archive):
    """The main session, the subagent and the fork."""
    found = {session.relation: session for session in archive.sessions().sessions}
    assert len(found) == len(archive.sessions().sessions)
    return found[None], found.get("subagent"), found.get("fork")


def tokens(archive):
    return list(archive.sql("SELECT sum(input), sum(cached), sum(output) FROM usage").rows[0])


@pytest.mark.parametrize(("name", "persons_code"), [("1.19.5", None), ("2.2.5", 1), ("upgraded", None)])
def test_a_database_gives_what_happened(archive, tmp_path, name, persons_code):
    ingest(archive, stores.opencode(tmp_path / "renamed.bin", name))
    main, helper, fork = sessions(archive)
    assert (main.producer, main.cwd, main.model) == ("opencode", "/home/dev/shop", "scripted")
    assert helper.parent == fork.parent == main.id
    own = events(archive, main.id)
    assert texts(archive, main.id, kind="user") == PROMPTS
    assert [(event.name, event.exit_code, event.ok) for event in own if event.kind == "command"] == [
        *(("shell", 1, False), ("shell", 0, True), ("shell", 0, True)),
        ("user_shell", persons_code, persons_code and False),
    ]
    edits = [event for event in own if event.kind == "edit"]
    assert [event.ok for event in edits] == [False, True, True]
    assert "/shop/price.py\n@@\n def price(net):\n-    return net\n+    return net * 120 // 100\n" in edits[1].text
    assert [event.kind for event in own if event.kind in ("user", "compaction")][-2:] == ["compaction", "user"]
    assert texts(archive, main.id, kind="compaction")[0].endswith("The test passes.")
    assert texts(archive, helper.id, kind="user") == []
    assert texts(archive, helper.id, name="task")[0].endswith("Count the Python files.")
    assert texts(archive, fork.id, kind="user", inherited=True) == PROMPTS
    assert texts(archive, fork.id, kind="user", inherited=False) == ["Wait for the build."]
    assert tokens(archive) == [17_000, 6_800, 850]
    decision = archive.trace("why integer arithmetic instead of floats").decision
    assert (decision.state, decision.evidence[0].session) == ("verified", main.id)


@pytest.mark.parametrize("name", ["1.19.5", "2.2.5"])
def test_an_undone_turn_stays_undone_once_its_rows_are_deleted(archive, tmp_path, name):
    def undone():
        return [event.kind for event in events(archive) if event.undone]

    path = stores.opencode(tmp_path / "opencode.db", f"{name}-staged")
    ingest(archive, path)
    assert undone() == UNDONE
    stores.execute(path, f"UPDATE {'session' if name < '2' else 'session_v2'} SET revert = NULL")
    ingest(archive, path)
    assert undone() == []
    backup = shutil.copy(path, tmp_path / "backup.db")
    ingest(archive, stores.opencode(path, name))
    ingest(archive, backup)
    assert undone() == UNDONE
    assert texts(archive, sessions(archive)[0].id, kind="user", undone=False) == PROMPTS
    before = contents(archive)
    archive.rebuild(embed=False)
    assert contents(archive) == before


def test_version_2_can_undo_a_turn_that_the_old_tables_keep(tmp_path):
    path = stores.opencode(tmp_path / "opencode.db", "upgraded")
    [(main, seq)] = stores.execute(
        path, "SELECT session_id, seq FROM session_message WHERE data LIKE ? ORDER BY id LIMIT 1", "%What is left%"
    )
    stores.execute(path, "DELETE FROM session_message WHERE session_id = ? AND seq >= ?", main, seq)
    assert [draft.text for draft in read(path).events if draft.undone] == ["What is left?", "Only the changelog."]


def test_what_version_1_writes_after_the_upgrade_is_read_too(tmp_path):
    path = stores.opencode(tmp_path / "opencode.db", "upgraded")
    stores.execute(
        path,
        """INSERT INTO message SELECT 'msg_late', max(id), 2e12, 2e12,
           '{"role": "user", "time": {"created": 2e12}}' FROM session;
           INSERT INTO part SELECT 'prt_late', 'msg_late', max(id), 2e12, 2e12, '{"type": "text", "text": "Late."}'
           FROM session;
           DELETE FROM session_message WHERE session_id = (SELECT min(id) FROM session);
           DELETE FROM session_v2 WHERE id = (SELECT min(id) FROM session)""",
    )
    typed = [(draft.text, draft.undone) for draft in read(path).events if draft.kind == "user" and not draft.inherited]
    assert len(typed) == 7 and {("Late.", False), ("Wait for the build.", False)} < set(typed)


@pytest.mark.parametrize("name", ["1.19.5", "2.2.5", "upgraded"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_session_met_in_the_database_and_an_export_is_one(archive, tmp_path, name, order):
    database = stores.opencode(tmp_path / "opencode.db", name)
    exports = list(stores.OPENCODE.glob(f"{'1.19.5' if name == 'upgraded' else name}-*export.json"))
    for paths in [[database], exports][::order]:
        ingest(archive, *paths)
    assert Counter(event.kind for event in events(archive)) == Counter(draft.kind for draft in read(database).events)
    assert tokens(archive) == [17_000, 6_800, 850]
    assert sessions(archive)[2].parent == sessions(archive)[0].id


def test_the_tree_gives_what_its_export_does(archive, tmp_path):
    export = stores.OPENCODE / "1.1.53-export.json"
    ingest(archive, stores.opencode_tree(tmp_path / "opencode"))
    main, helper, fork = sessions(archive)
    own = events(archive, main.id)
    assert [event.kind for event in own if event.undone] == UNDONE
    standing = [(event.kind, event.name, event.ok) for event in own if not event.undone and event.kind != "context"]
    assert standing == [(draft.kind, draft.name, draft.ok) for draft in read(export).events if draft.kind != "context"]
    assert helper.parent == main.id and "New session" not in main.title
    assert texts(archive, helper.id, kind="user") == []
    assert texts(archive, fork.id, kind="user", inherited=False) == ["Wait for the build."]
    ingest(archive, export)
    assert [event.ref for event in events(archive, main.id)] == [event.ref for event in own]
    assert tokens(archive) == [17_000, 6_800, 850]


def test_a_part_away_from_its_tree_is_still_read(tmp_path):
    part = {"id": "prt_1", "messageID": "msg_1", "sessionID": "ses_1", "type": "text", "text": "Alone."}
    assert read(write(tmp_path / "part.json", part)).said == [("user", "Alone.")]
    assert read(write(tmp_path / "part.json", part | {"messageID": "msg_1/../../x"})).events == []


@pytest.mark.parametrize("name", ["1.19.5", "2.2.5"])
def test_an_export_that_is_too_large_for_a_first_try_keeps_its_session(monkeypatch, name):
    whole = read(stores.OPENCODE / f"{name}-export.json")
    monkeypatch.setattr(recognition, "_WHOLE_WRAPPER", 1000)
    assert read(stores.OPENCODE / f"{name}-export.json") == whole


def test_a_broken_export_is_called_so(tmp_path):
    text = (stores.OPENCODE / "1.19.5-export.json").read_bytes().rstrip().removesuffix(b"}") + b",}"
    [problem] = read(write(tmp_path / "export.json", text)).problems
    assert problem.startswith("not valid JSON")


def test_a_row_that_holds_no_json_is_a_problem_and_costs_only_itself(tmp_path):
    path = stores.opencode(tmp_path / "opencode.db", "1.19.5")
    whole = read(path)
    stores.execute(path, "UPDATE part SET data = substr(data, 1, 30) WHERE data LIKE ?", "%Waited.%")
    broken = read(path)
    assert broken.said == whole.said[:-1]
    assert len(broken.problems) == 1 and "holds no JSON object" in broken.problems[0]
    assert any("unreadable" in json.dumps(json.loads(line)) for line in broken.records)
