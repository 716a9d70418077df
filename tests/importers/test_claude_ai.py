"""claude.ai's export, and single conversations as its web application serves them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.archives import assert_gone, exported
from tests.support.chats import zipped
from tests.support.claude_chats import ROOT, conversation, message, varied
from tests.support.feeding import events, read, write
from tests.support.logs import ingest, prompts


def test_a_conversation(tmp_path):
    reading = read(write(tmp_path / "conversations.json", [conversation("empty", []), varied()]))
    assert [(each.producer, each.title) for each in reading.sessions.values()] == [("claude-ai", "Rye bread")] * 2
    assert [(draft.kind, draft.name, draft.locator) for draft in reading.events[:7]] == [
        *(("user", None, "m1"), ("context", "environment", "m1"), ("reasoning", None, "m2")),
        *(("assistant", None, "m2"), ("tool", "bash_tool", "m2"), ("tool", "artifacts", "m2")),
        ("assistant", None, "m2"),
    ]
    ran, page = reading.events[4:6]
    assert (ran.ok, ran.exit_code, ran.output) == (False, 1, "ZeroDivisionError: division by zero")
    assert (page.ok, page.output, "table\nEighty per cent" in page.text) == (True, "OK", True)
    assert [draft.locator for draft in reading.events if draft.undone] == ["m3", "m4"]


def test_the_web_application_names_the_current_branch(tmp_path):
    reading = read(write(tmp_path / "chat.json", varied() | {"current_leaf_message_uuid": "m4", "model": "sonnet"}))
    assert [draft.locator for draft in reading.events if draft.undone] == ["m5", "m6"]
    assert reading.sessions["bread"].model == "sonnet"


def test_an_export_of_2024(tmp_path):
    text = ' Here.<antThinking>It is long.</antThinking>\n<antArtifact title="Timer">\nring()\n</antArtifact>'
    listed = [message("b", "assistant", 1, text), message("a", "human", 1, files=[{"file_name": "oven.png"}])]
    for each in listed:
        del each["content"]
    assert read(write(tmp_path / "conversations.json", [conversation("old", listed)])).said == [
        *(("user", "[file: oven.png]"), ("reasoning", "It is long.")),
        ("assistant", "Here.\nTimer\n```\nring()\n```"),
    ]


def test_a_root_that_every_message_names_is_no_branch(tmp_path):
    listed = [each | {"parent_message_uuid": ROOT} for each in varied()["chat_messages"]]
    assert not any(draft.undone for draft in read(write(tmp_path / "c.json", [conversation("c", listed)])).events)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
@pytest.mark.parametrize("names", ["aa", "ab"])
def test_two_exports_lose_nothing_and_double_nothing(archive, tmp_path, order, names):
    plain = [{name: each[name] for name in each.keys() - {"content"}} for each in varied()["chat_messages"][:4]]
    exports = [conversation("bread", plain) | {"name": "Untitled"}, varied("deleted")], [varied()]
    for number in order:
        ingest(archive, write(tmp_path / names[number] / "conversations.json", exports[number]))
    kept, deleted = (sorted((e.kind, e.text, e.undone) for e in events(archive, s)) for s in ("bread", "deleted"))
    assert kept == deleted
    assert {each.title for each in archive.sessions().sessions} == {"Rye bread"}


def test_the_account_is_not_archived(archive, tmp_path):
    members = {
        "conversations.json": [varied()],
        "users.json": [{"uuid": "account-1", "full_name": "Ada Quill", "email_address": "ada@example.com"}],
        "projects.json": [{"uuid": "p", "name": "Baking", "docs": [{"content": "Quill's notes"}]}],
    }
    ingest(archive, write(tmp_path / "data.zip", zipped({n: json.dumps(v).encode() for n, v in members.items()})))
    assert exported(archive, tmp_path / "out") == {"data/conversations.json": json.dumps([varied()]).encode()}
    assert_gone(archive, "Quill", "ada@example.com")


def test_a_manifest_says_what_to_download(archive, tmp_path):
    names = ("light_metadata-000.zip", "conversations-000.zip", "conversations-001.zip")
    files = [{"filename": name, "export_url": "https://claude.ai/export/onetimelink"} for name in names]
    manifest = write(tmp_path / "downloads" / "manifest-1.json", {"total_files": 3, "data_files": files})
    [problem] = archive.ingest([manifest], embed=False).problems
    assert "Download conversations-000.zip, conversations-001.zip from" in problem.message
    write(manifest.with_name(names[1]), zipped({"conversations.json": json.dumps([varied()]).encode()}))
    ingest(archive, manifest.parent)
    assert len(archive.sessions().sessions) == 1
    assert_gone(archive, "onetimelink")


@given(st.lists(st.integers(0, 4), max_size=8), st.randoms())
def test_the_newest_branch_stands_in_whatever_order_it_is_listed(tmp_path_factory, steps_back, random):
    parents, listed = {turn: max(turn - 1 - back, 0) for turn, back in enumerate(steps_back, 1)}, []
    for turn, parent in parents.items():
        listed.append(
            message(f"q{turn}", "human", turn, str(turn), parent_message_uuid=f"a{parent}" if parent else ROOT)
        )
        listed.append(message(f"a{turn}", "assistant", turn, "Yes.", parent_message_uuid=f"q{turn}"))
    random.shuffle(listed)
    standing, turn = set(), len(parents)
    while turn:
        standing.add(turn)
        turn = parents[turn]
    reading = read(write(tmp_path_factory.mktemp("claude") / "c.json", conversation("c", listed)))
    assert prompts(reading.events) == [(str(turn), turn in standing) for turn in parents]
    assert [draft.kind for draft in reading.events] == ["user", "assistant"] * len(parents)
