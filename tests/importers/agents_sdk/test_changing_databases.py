"""Databases that the real SDK changes between ingests."""

import asyncio
import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from agents import SQLiteSession
from agents.extensions.memory import AdvancedSQLiteSession
from hypothesis import given, settings
from hypothesis import strategies as st

from sessionmem import sources
from tests.support.chats import zipped
from tests.support.feeding import SDK, events, read, write

COMPACTION = {"type": "compaction", "id": "cmp", "encrypted_content": "opaque"}


def turn(number):
    return [{"role": "user", "content": f"Q{number}"}, {"role": "assistant", "content": f"A{number}"}]


class App:
    """An application that holds its session open."""

    def __init__(self, archive, path):
        self.archive, self.path = archive, path
        self.session = SQLiteSession("chat", path)

    def do(self, method, *arguments):
        asyncio.run(getattr(self.session, method)(*arguments))
        return self

    def add(self, *items):
        return self.do("add_items", list(items))

    def advance(self):
        self.session.close()
        self.session = AdvancedSQLiteSession(session_id="chat", db_path=self.path, create_tables=True)
        return self

    def sql(self, statement):
        with closing(sqlite3.connect(self.path)) as connection, connection:
            connection.execute(statement)
        return self

    def look(self, session="chat"):
        """Ingests, and gives the texts: `~` before what is undone, `^` before what is inherited."""
        assert self.archive.ingest([self.path], embed=False, source="app").problems == []
        found = events(self.archive, f"app:{session}")
        return " ".join("~" * event.undone + "^" * event.inherited + (event.text or event.kind) for event in found)


@pytest.fixture
def app(archive, tmp_path):
    app = App(archive, tmp_path / "app.db")
    yield app
    app.session.close()


def test_a_retry_of_a_popped_question_is_a_new_event(app):
    assert app.add(*turn(1), *turn(2)).look() == "Q1 A1 Q2 A2"
    assert app.do("pop_item").do("pop_item").add(turn(2)[0], turn(3)[1]).look() == "Q1 A1 ~Q2 ~A2 Q2 A3"


def test_popping_the_only_turn(app):
    app.add(*turn(1)).look()
    assert app.do("pop_item").do("pop_item").look() == "~Q1 ~A1"


def test_a_compaction_that_cleared_and_then_failed_loses_nothing(app):
    app.add(*turn(1), *turn(2)).look()
    assert app.do("clear_session").look() == "Q1 A1 Q2 A2"
    assert app.add(*turn(1), *turn(2)).look() == "Q1 A1 Q2 A2", "the rows that were put back are the same events"
    assert app.do("pop_item").look() == "Q1 A1 Q2 ~A2"


def test_a_compaction_of_only_a_window_loses_nothing_outside_it(app):
    app.add(*turn(1), *turn(2), *turn(3)).look()
    app.do("clear_session").add(turn(3)[0], COMPACTION, *turn(1)[:1])
    assert app.look() == "Q1 A1 Q2 A2 Q3 A3 compaction Q1"
    app.do("clear_session").add(turn(3)[0], turn(1)[0], COMPACTION | {"id": "cmp2"})
    assert app.look() == "Q1 A1 Q2 A2 Q3 A3 compaction Q1 compaction"


def test_rows_that_an_application_expires_are_not_undone(app):
    app.add(*turn(1), *turn(2), *turn(3)).look()
    assert app.sql("DELETE FROM agent_messages WHERE id <= 2").look() == "Q1 A1 Q2 A2 Q3 A3"
    assert app.sql("DELETE FROM agent_messages").look() == "Q1 A1 Q2 A2 Q3 A3"


def test_rows_from_before_a_session_became_advanced_stay_on_main(app):
    assert app.add(*turn(1)).advance().add(*turn(2)).look() == "Q1 A1 Q2 A2"
    assert app.sql("DELETE FROM agent_messages WHERE id <= 2").look() == "Q1 A1 Q2 A2"


def test_branches_of_branches_and_a_deleted_one(app):
    app.advance().add(*turn(1), *turn(2)).do("create_branch_from_turn", 2, "b").add(*turn(3), *turn(4))
    app.do("create_branch_from_turn", 3, "c").add(*turn(5))
    assert app.look("chat/c") == "^Q1 ^A1 ^Q3 ^A3 Q5 A5"
    parents = {session.id: session.parent for session in app.archive.sessions().sessions}
    assert parents == {"app:chat": None, "app:chat/b": "app:chat", "app:chat/c": "app:chat/b"}
    app.sql("DELETE FROM message_structure WHERE branch_id = 'c'")
    assert (app.look(), app.look("chat/c")) == ("Q1 A1 Q2 A2", "~^Q1 ~^A1 ~^Q3 ~^A3 ~Q5 ~A5")


def test_a_row_that_is_no_json_costs_only_itself(app):
    app.add(*turn(1)).sql("UPDATE agent_messages SET message_data = CAST(x'7bff' AS TEXT) WHERE id = 1")
    reading = read(app.path)
    assert reading.said == [("assistant", "A1")]
    assert [problem[:40] for problem in reading.problems] == ["row 1 of agent_messages is not a message"]


def test_forgotten_words_do_not_make_a_row_look_changed(app):
    app.add({"role": "user", "content": "Code swordfish99 opens it"}).look()
    app.archive.forget(text="swordfish99")
    erased = app.look()
    assert "swordfish99" not in erased
    assert app.add(*turn(1)).look() == f"{erased} Q1 A1"


def test_exported_rows_can_be_ingested_again(app, tmp_path):
    app.add(*turn(1)).look()
    app.do("pop_item").look()
    app.archive.export("raw", tmp_path / "out")
    found = read(tmp_path / "out/app.db.jsonl").events
    assert [(event.text, event.undone) for event in found] == [("Q1", False), ("A1", True)]


def test_a_database_in_a_zip_is_read_with_its_log(tmp_path):
    members = {path.name: path.read_bytes() for path in (SDK / "wal_live").iterdir()}
    assert len(read(write(tmp_path / "backup.zip", zipped(members))).events) == 2


@pytest.mark.parametrize("damage", [lambda data: data[:5000], lambda data: data.replace(b"CREATE T", b"CREATE \xff")])
def test_a_damaged_database_is_a_problem(tmp_path, damage):
    [problem] = read(write(tmp_path / "app.db", damage((SDK / "sqlite_session.db").read_bytes()))).problems
    assert problem.startswith("the database cannot be read")


@settings(max_examples=25)
@given(st.lists(st.sampled_from(["yes", "no", "pop", "clear", "look"]), max_size=14))
def test_the_journal_always_replays_to_the_rows_that_are_there(tmp_path_factory, actions):
    path = shutil.copyfile(SDK / "nested_handoff.db", tmp_path_factory.getbasetemp() / "changing.db")
    app, lines = App(None, path), []

    def news():
        [found] = sources.discover([path])
        known = read(SDK / "nested_handoff.db").origins
        feeds = sources.feeds(found, lambda importer: sources.Origins(known), "store")
        return [line for journal in feeds for line in journal.news(iter(lines))]

    for action in [*actions, "look"]:
        if action == "look":
            lines += news()
        elif action in ("pop", "clear"):
            app.do("pop_item" if action == "pop" else "clear_session")
        else:
            app.add({"role": "user", "content": action})
    rows = {}
    for line in (line for line in map(json.loads, lines) if line["session_id"] == "chat"):
        if line["change"] in ("added", "kept"):
            rows[line["id"]] = json.loads(line["message_data"])
        else:
            del rows[line["id"]]
    assert list(rows.values()) == asyncio.run(app.session.get_items())
    assert news() == []
    app.session.close()
