"""Whole exports: zips, shards, and one export after another."""

import json
import tracemalloc

import pytest

from sessionmem import sources
from tests.support.chats import Chat, export, zipped
from tests.support.feeding import CHAT_COMPLETIONS, events, read, write

UPLOAD = "file-" + "a1" * 11
ACCOUNT = {"user.json": b'{"id": "user-1", "email": "someone@example.com"}', "Billing.csv": b"card,4242\n"}


def chat(name):
    return Chat(name).user(f"Question in {name}")


def test_a_zip_as_downloaded_archives_only_its_conversations(archive, tmp_path):
    shards = {"conversations-001.json": export(chat("a")), "conversations-002.json": export(chat("b"))}
    rest = {
        "chat.html": b"<html><script>var jsonData =\n" + export(chat("a")) + b"\n</script></html>",
        "shared_conversations.json": b'[{"id": "s", "conversation_id": "a", "title": "About a"}]',
        "message_feedback.json": b"[]",
        f"{UPLOAD}.dat": b"\x89PNG\r\n\x1a\n\0\0",
        f"{UPLOAD}-training.json": json.dumps(CHAT_COMPLETIONS).encode(),
        f"{UPLOAD}-broken.zip": b"PK\x03\x04 cut",
    }
    path = write(tmp_path / "export.zip", zipped(shards | ACCOUNT | rest))
    result = archive.ingest([path], embed=False)
    assert (result.problems, [each.reason for each in result.skipped]) == ([], ["8 other files, not transcripts"])
    assert [event.source.path for event in events(archive)] == [f"{path}!{name}" for name in shards]
    archive.export("raw", tmp_path / "out")
    assert {file.name: file.read_bytes() for file in (tmp_path / "out").rglob("*.*")} == shards


@pytest.mark.parametrize(
    "files",
    [
        {"conversations.json": export(chat("a"), chat("b"))} | ACCOUNT,
        {"a.json": chat("a").value, "b.json": chat("b").value},
        {"all.json": {"user": {"data": 1}, "conversations": [chat("a").value, chat("b").value], "more": [False]}},
        {"portal.zip": zipped({"Activity/Conversations__1.zip": zipped({"c.json": export(chat("a"), chat("b"))})})},
        {"x.zip": zipped({"c.json": export(chat("a")), f"{UPLOAD}.dat": zipped({"c.json": export(chat("b"))})})},
    ],
    ids=["unpacked", "single conversations", "wrapped", "zip in a zip", "an older export, uploaded"],
)
def test_every_container(tmp_path, files):
    for name, data in files.items():
        write(tmp_path / "export" / name, data)
    found = read(tmp_path / "export")
    assert (sorted(found.sessions), len(found.events), found.problems) == (["a", "b"], 2, [])


def test_claudes_web_export_is_not_taken_for_one(tmp_path):
    path = write(tmp_path / "conversations.json", [{"uuid": "u", "name": "n", "chat_messages": [{"sender": "human"}]}])
    assert [origin.importer for origin in read(path).origins] == ["claude-ai"]


GOOD = json.dumps(chat("bad").value)


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize(
    "bad",
    ["null", '{"id": "bad", "mapping": 7}', GOOD[:-1], GOOD[:150], GOOD.replace('in bad"', "in bad"), "[" * 5000],
    ids=["null", "odd mapping", "unclosed", "cut", "lost quote", "too deep"],
)
def test_one_bad_conversation_never_loses_the_others(tmp_path, bad, place):
    texts = [json.dumps(chat(name).value) for name in "ab"]
    texts.insert(place, bad)
    data = f"[{', '.join(texts)}]".encode()
    found = read(write(tmp_path / "conversations.json", data))
    assert (sorted(found.sessions), len(found.problems)) == (["a", "b"], 1)
    assert data.startswith(b"".join(found.records))


def test_a_conversation_without_a_mapping_is_listed_empty(tmp_path):
    found = read(write(tmp_path / "c.json", export({"id": "a", "title": "Empty"}, chat("b"))))
    assert (sorted(found.sessions), found.problems) == (["a", "b"], [])


def test_a_download_cut_short_says_so_and_keeps_what_is_whole(tmp_path):
    found = read(write(tmp_path / "c.json", export(chat("a"), chat("b"))[:-200]))
    assert list(found.sessions) == ["a"]
    assert found.problems == ["its JSON ends before it is complete. Copy or download it again."]


@pytest.mark.parametrize("order", [1, -1], ids=["older first", "newer first"])
def test_a_later_export_merges_with_an_earlier_one(archive, tmp_path, order):
    growing = Chat("a", gizmo_id="g-p-garden").user("Q").assistant("First answer")
    older = write(tmp_path / "may.json", export(growing, chat("deleted")))
    growing.back_to("n1").assistant("Second answer").fields["title"] = "Renamed"
    newer = write(tmp_path / "june.json", export(growing))
    for path in [older, newer][::order]:
        archive.ingest([path], embed=False)
    assert [(event.text, event.undone) for event in events(archive)] == [
        ("Q", False),
        ("First answer", True),
        ("Second answer", False),
        ("Question in deleted", False),
    ]
    assert [session.title for session in archive.sessions(project="g-p-garden").sessions] == ["Renamed"]


def test_a_zip_of_json_on_one_line_is_streamed(tmp_path):
    data = export(*(Chat(f"c{number}").user("word " * 20_000) for number in range(300)))
    [found] = sources.discover([write(tmp_path / "export.zip", zipped({"conversations.json": data}))])
    tracemalloc.start()
    try:
        size = sum(
            len(record)
            for feed in sources.feeds(found, lambda importer: sources.Origins())
            for record in feed.records(0)
        )
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert size == len(data)
    assert peak < len(data) / 3
