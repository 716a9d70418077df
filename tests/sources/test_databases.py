"""Databases of which an importer names the rows: what is archived of them, what never is, and what a repeat costs."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sessionmem import Archive, sources
from sessionmem.importers import Draft, Row, SessionDraft, registry
from sessionmem.importers.content import decode
from sessionmem.pipeline import journals
from sessionmem.sources import changes, connections
from sessionmem.sources.protocol import Past
from tests.support import stores
from tests.support.archives import assert_gone, contents, exported, texts
from tests.support.chats import zipped
from tests.support.feeding import read, write

SCHEMA = """PRAGMA synchronous = OFF; CREATE TABLE tokens (token); INSERT INTO tokens VALUES ('hush');
            CREATE TABLE entries (diary, entry, text, PRIMARY KEY (diary, entry));"""


class Diary:
    """A plug-in. Its stamp misses a change that keeps the length."""

    name, version, query = "diary", 1, "SELECT entry, text FROM entries WHERE diary = ? ORDER BY entry"

    def __init__(self):
        self.asked = []

    def identify(self, path, head):
        return None

    def database_tables(self, columns):
        return ["entries"] if "diary" in columns.get("entries", ()) else []

    def conversations(self, database, columns):
        return database.execute("SELECT diary, sum(length(text)) FROM entries GROUP BY diary")

    def rows(self, database, columns, conversation):
        self.asked.append(conversation)
        return ((str(entry), {"text": text}) for entry, text in database.execute(self.query, (conversation,)))

    def reader(self, origin, state):
        return self

    def state(self):
        return b""

    def read(self, record):
        if (row := Row.of(decode(record.data))).row:
            yield SessionDraft(id=row.conversation_id, producer="diary")
            yield Draft(session=row.conversation_id, key=row.id, kind="user", undone=row.change == "deleted", **row.row)


@pytest.fixture
def diary(monkeypatch):
    monkeypatch.setitem(registry.importers(), "diary", importer := Diary())
    return importer


@pytest.fixture
def path(tmp_path, diary):
    (tmp_path / "in").mkdir()
    rows = "INSERT INTO entries VALUES ('a', 1, 'Oak.'), ('a', 2, 'Ash.'), ('b', 1, 'Elm.')"
    stores.execute(tmp_path / "in/diary.db", f"{SCHEMA} {rows}; PRAGMA journal_mode = WAL")
    return tmp_path / "in/diary.db"


def ingest(archive, *paths, **options):
    result = archive.ingest(paths, embed=False, **options)
    assert result.problems == []
    return result


def journal(archive, folder):
    [data] = exported(archive, folder).values()
    return [(line["change"], line["conversation_id"], line.get("row")) for line in map(json.loads, data.splitlines())]


@contextmanager
def held_open(path, script):
    """By another process, which has run the script."""
    code = (
        "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.executescript(sys.argv[2]); print(flush=1); input()"
    )
    with subprocess.Popen([sys.executable, "-ISc", code, path, script], stdin=-1, stdout=-1) as process:
        process.stdout.readline()
        yield
        process.communicate(b"\n")


def test_changed_and_deleted_rows_are_later_lines(archive, path, tmp_path):
    ingest(archive, path)
    stores.execute(path, "UPDATE entries SET text = 'Yew.' WHERE entry = 1; DELETE FROM entries WHERE entry = 2")
    ingest(archive, path)
    stores.execute(path, "DELETE FROM entries WHERE diary = 'b'")
    ingest(archive, path)
    assert journal(archive, tmp_path / "out")[3:] == [
        *(("set", "a", {"text": "Yew."}), ("set", "b", {"text": "Yew."})),
        *(("deleted", "a", {"text": "Ash."}), ("gone", "b", None)),
    ]
    assert (texts(archive, "a", undone=True), texts(archive, "b", undone=False)) == (["Ash."], ["Yew."])
    archive.rebuild(embed=False)
    moved = shutil.move(path, tmp_path / "moved.db")
    assert ingest(archive, moved).bytes == 0
    assert [(file.state, file.safe_to_delete) for file in archive.check(sources=True).sources] == [("partial", False)]
    with Archive(tmp_path / "other") as other:
        ingest(other, tmp_path / "out")
        assert contents(other, paths=False) == contents(archive, paths=False)


def test_a_repeat_reads_no_log_and_only_conversations_with_a_new_stamp(archive, path, diary, monkeypatch):
    monkeypatch.setattr(changes, "TRUSTED_FROM", 0)
    ingest(archive, path)
    monkeypatch.setattr(journals, "stored_records", lambda _, spans: pytest.fail("read the log") if spans else iter(()))
    stores.execute(
        path, "INSERT INTO entries VALUES ('b', 2, 'Fir.'); UPDATE entries SET text = 'Yew.' WHERE rowid = 1"
    )
    assert ingest(archive, path).events == 1
    assert diary.asked == ["a", "b", "b"]
    assert ingest(archive, path, thorough=True).events == 1


def test_an_ingest_that_broke_off_is_taken_up_without_doubles(archive, path, diary, tmp_path, monkeypatch):
    monkeypatch.setattr(changes, "TRUSTED_FROM", 0)
    ingest(archive, path)
    stores.execute(path, "INSERT INTO entries VALUES ('a', 3, 'Fir.'), ('b', 2, 'Yew.')")
    with monkeypatch.context() as patch:
        patch.setattr(diary, "rows", lambda *given: Diary.rows(diary, *given) if given[2] == "a" else 1 / 0)
        [problem] = archive.ingest([path], embed=False).problems
    assert "the importer diary failed on it" in problem.message
    ingest(archive, path)
    assert [row["text"] for *_, row in journal(archive, tmp_path / "out")] == ["Oak.", "Ash.", "Elm.", "Fir.", "Yew."]


def test_a_table_that_was_not_named_cannot_be_read(path, diary):
    diary.query = "SELECT 1, token FROM tokens WHERE ? NOT NULL"
    reading = read(path)
    assert reading.records == [] and "the importer diary failed" in reading.problems[0]


@pytest.mark.parametrize("is_live", [True, False])
def test_it_is_read_in_place_and_left_as_it_is(path, monkeypatch, is_live):
    def files():
        return {name: os.stat(path.with_name(name)).st_mtime_ns for name in os.listdir(path.parent)}

    monkeypatch.setattr(connections, "snapshot", pytest.fail)
    script = "INSERT INTO entries VALUES ('b', 2, 'Fir.'); BEGIN; DELETE FROM entries"
    with held_open(path, script if is_live else "SELECT 1"):
        before = files()
        assert len(read(path).events) == 3 + is_live
        assert files() == before and len(before) == 1 + 2 * is_live


def test_a_change_under_an_unlocked_reading_ends_it(path, diary, monkeypatch):
    def rows(*given):
        os.utime(path, (0, 0)) if given[2] == "b" else None
        return Diary.rows(diary, *given)

    monkeypatch.setattr(diary, "rows", rows)
    reading = read(path)
    assert len(reading.events) == 2 and "changed while it was read" in reading.problems[0]


@pytest.mark.parametrize("way", ["log without its index", "zip"])
def test_a_copy_has_no_name_while_it_is_read(path, tmp_path, monkeypatch, way):
    monkeypatch.setattr(tempfile, "tempdir", str(write(tmp_path / "temporary/x", b"").parent))
    with held_open(path, "INSERT INTO entries VALUES ('b', 2, 'Fir.')"):
        files = {name: path.with_name(name).read_bytes() for name in ("diary.db", "diary.db-wal")}
    for name, data in ({"a.zip": zipped(files)} if way == "zip" else files).items():
        write(tmp_path / "copy" / name, data)
    [found] = sources.discover([tmp_path / "copy"])
    for feed in sources.feeds(found, lambda _: sources.Origins()):
        assert [file.name for file in (tmp_path / "temporary").rglob("*") if file.is_file()] == ["x"]
        lines = list(feed.news(Past()))
    assert len(lines) == 4


def test_no_credential_reaches_the_archive_or_an_export(archive, home, tmp_path):
    data, editor = home / ".local/share/opencode", home / ".config/Cursor/User/globalStorage"
    stores.opencode(data / "opencode.db", "upgraded")
    stores.opencode(data / "opencode-dev.db", "2.2.5")
    for name in ("auth.json", "mcp-auth.json"):
        write(data / name, {"provider": {"type": "oauth", "access": stores.SECRETS[0]}})
    shutil.copy(stores.taxing().database(editor / "state.vscdb"), editor / "state.vscdb.backup")
    write(tmp_path / "home.zip", zipped({"state.vscdb": (editor / "state.vscdb").read_bytes()}))
    archive.ingest(embed=False)
    archive.ingest([home, tmp_path / "home.zip", data / "auth.json"], embed=False)
    assert len(archive.sessions().sessions) == 7
    assert b"hush" not in b"".join(exported(archive, tmp_path / "out", versions=True).values())
    assert not any(file.safe_to_delete for file in archive.check(sources=True).sources)
    assert_gone(archive, *stores.SECRETS)


def test_an_agents_database_without_conversations_is_no_problem(archive, home):
    stores.taxing().transcript(home)
    stores.Chat().database(home / ".config/Cursor/User/globalStorage/state.vscdb")
    result = archive.ingest(embed=False)
    assert (result.sessions, result.problems, len(result.skipped)) == (1, [], 1)


def test_a_row_with_a_folder_gets_its_repository(archive, tmp_path):
    write(tmp_path / "shop/.git/config", b'[remote "origin"]\nurl = https://example.com/dev/shop.git\n')
    path = stores.opencode(tmp_path / "opencode.db", "2.2.5")
    stores.execute(path, "UPDATE session_v2 SET directory = ?", str(tmp_path / "shop"))
    ingest(archive, path)
    assert {session.project for session in archive.sessions().sessions} == {"example.com/dev/shop"}


ROW = st.tuples(st.sampled_from("ab"), st.integers(1, 3))


@settings(max_examples=25)
@given(st.lists(st.dictionaries(ROW, st.sampled_from(["Oak.", "Ash."])), min_size=1, max_size=5))
def test_the_journal_always_replays_to_the_rows_that_are_there(versions):
    lines, there = [], {}
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(SCHEMA)
        view = connections.View(connection, {"entries": {"diary"}})
        for rows in [*versions, versions[-1]]:
            connection.execute("DELETE FROM entries")
            connection.executemany(
                "INSERT INTO entries VALUES (?, ?, ?)", [(*name, text) for name, text in rows.items()]
            )
            lines += (news := list(changes.Changes("diary", Diary(), view, ["entries"]).news(Past(lines))))
    for row in (Row.of(json.loads(line)) for line in lines):
        there = {
            name: text
            for name, text in there.items()
            if name[0] != row.conversation_id or row.id not in ("", str(name[1]))
        }
        there |= {(row.conversation_id, int(row.id)): row.row["text"]} if row.change == "set" else {}
    assert there == versions[-1] and news == []
