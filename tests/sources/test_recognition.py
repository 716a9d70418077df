"""What is skipped, what is refused, and the limits."""

import os
import sqlite3
import sys
import tempfile
from contextlib import closing

import pytest
import zstandard

from sessionmem.sources import framing, zips
from tests.support.chats import zipped
from tests.support.feeding import CHAT_COMPLETIONS, SDK, jsonl, read, write

CHAT = jsonl(CHAT_COMPLETIONS)
OTHER_FILES = {
    "empty.json": (b"", "empty"),
    "photo.png": (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a transcript"),
    "clip.mp4": (b"\0\0\0\x18ftypmp42" + bytes(range(256)), "not a transcript"),  # It begins as UTF-32 does.
    "package.json": (b'{\n "name": "x",\n "data": [1]\n}', "JSON, but not a transcript"),
    "roles.json": (b'[{"role": "admin", "content": "all"}]', "JSON, but not a transcript"),
    "README.md": (b'# Use\nSend\n{"role": "user", "content": "hi"}\nand wait.\n', "not a transcript"),
    "settings.json": (b'{\n "a": 1,\n}\n', "not valid JSON"),
    "pasted.json": (b"```json\n[\n]\n```\n", "not valid JSON (its first line is a Markdown fence"),
    "photos.zip": (zipped({"a.png": b"x"}), "a zip that holds no transcript"),
}


@pytest.mark.parametrize("name", OTHER_FILES)
def test_another_file_is_skipped_in_a_folder_and_an_error_when_named(tmp_path, name):
    data, reason = OTHER_FILES[name]
    path = write(tmp_path / name, data)
    in_folder = read(tmp_path)
    [skipped] = in_folder.skipped
    assert (skipped.path, skipped.reason[: len(reason)], in_folder.problems) == (str(path), reason, [])
    [problem] = read(path).problems
    assert problem.startswith(reason)


def test_zeros_that_a_crash_left_at_the_start_are_no_sign_of_an_encoding(tmp_path):
    data = bytes(512) + b"\n" + CHAT
    reading = read(write(tmp_path / "chat.jsonl", data))
    assert (b"".join(reading.records), reading.origins[0].encoding) == (data, "utf-8")


def test_another_database_is_skipped(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as connection:
        connection.execute("CREATE TABLE notes (message_data)")
    assert [each.reason[:26] for each in read(tmp_path).skipped] == ["an SQLite database without"]


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("export.zip", zipped({"c.json": CHAT})[:-30], "the zip cannot be read"),
        ("conversations.json", b'[{"title": "cut', "ends before it is complete"),
        ("rollout-1.jsonl.zst", zstandard.compress(CHAT)[:40], "damaged or cut short"),
    ],
)
def test_a_damaged_transcript_is_a_problem_even_in_a_folder(tmp_path, name, data, words):
    write(tmp_path / name, data)
    [problem] = read(tmp_path).problems
    assert words in problem


def test_what_precedes_the_damage_in_a_compressed_file_is_kept(tmp_path):
    reading = read(write(tmp_path / "chat.jsonl.zst", zstandard.compress(CHAT) + zstandard.compress(CHAT)[:40]))
    assert (b"".join(reading.records), reading.origins[0].name) == (CHAT, "chat.jsonl")
    assert ["cut short" in problem for problem in reading.problems] == [True]


def test_a_damaged_member_costs_only_itself(tmp_path):
    data = bytearray(zipped({"a.json": CHAT, "b.json": CHAT}))
    data[60] ^= 0xFF
    reading = read(write(tmp_path / "x.zip", bytes(data)))
    assert ([origin.name for origin in reading.origins], len(reading.problems)) == (["x/b.json"], 1)


def test_a_members_name_cannot_leave_its_folder(tmp_path):
    members = dict.fromkeys(("../../a.json", "/etc/b.json", "C:\\..\\c.json"), CHAT)
    origins = read(write(tmp_path / "x.zip", zipped(members))).origins
    assert sorted(origin.name for origin in origins) == ["x/C_/c.json", "x/a.json", "x/etc/b.json"]
    assert all(origin.partial for origin in origins)


def test_spilled_tool_output_is_text_whatever_it_looks_like(tmp_path):
    session = "0a1b2c3d-0000-4000-8000-000000000001"
    write(tmp_path / session / "tool-results/toolu_1.json", CHAT)
    reading = read(tmp_path)
    [origin] = reading.origins
    assert (origin.importer, origin.framing, reading.records) == ("claude-code", "text", [CHAT])
    assert origin.attrs == {"session": session, "spill": "toolu_1.json"}


def test_temporary_copies_are_removed(tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    inner = zipped({"a.db": (SDK / "custom_tables.db").read_bytes()})
    assert len(read(write(tmp_path / "x.zip", zipped({"inner.zip": inner}))).events) == 2
    assert list((tmp_path / "temp").iterdir()) == []


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf_8(tmp_path):
    write(tmp_path / os.fsdecode(b"caf\xe9.json"), CHAT)
    reading = read(tmp_path)
    assert (len(reading.events), reading.origins[0].name) == (4, "caf\\udce9.json")


def test_the_limits_are_those_that_the_docs_state():
    page = (SDK.parents[1] / "docs/sources.md").read_text("utf-8")
    for figure in (
        f"{framing.RECORD_BYTES >> 20} MiB",
        f"{zips.ZIP_ALLOWANCE >> 30} GiB",
        f"{zips.ZIP_RATIO} times",
    ):
        assert figure in page


@pytest.mark.parametrize("shape", [b"%s\n%s\n", b"[%s,%s]", b"{\n%.0s%s"], ids=["lines", "array", "first value"])
def test_a_record_past_the_limit_is_refused(tmp_path, monkeypatch, shape):
    monkeypatch.setattr(framing, "RECORD_BYTES", framing.MIB)
    large = b'"role": "user", "content": "%s"}' % (b"x" * 3 * framing.MIB)
    small = b'{"role": "user", "content": "small"}'
    reading = read(write(tmp_path / "chat.json", shape % (small, large if b"{" in shape else b"{" + large)))
    assert ["larger than 1 MiB" in problem for problem in reading.problems] == [True]
    assert reading.said == ([] if b"{" in shape else [("user", "small")])


def test_zips_may_nest_four_deep(tmp_path):
    data = CHAT
    for _ in range(4):
        data = zipped({"inner.zip": data})
    assert len(read(write(tmp_path / "x.zip", data)).events) == 4
    [problem] = read(write(tmp_path / "x.zip", zipped({"inner.zip": data}))).problems
    assert "nested more than 4 deep" in problem


def test_a_zip_that_expands_too_far_is_refused_before_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(zips, "ZIP_ALLOWANCE", framing.MIB)
    reading = read(write(tmp_path / "x.zip", zipped({"a.json": CHAT, "b.json": CHAT + b"\n" * 8 * framing.MIB})))
    assert [origin.name for origin in reading.origins] == ["x/a.json"]
    assert ["would unpack to more than" in problem for problem in reading.problems] == [True]
