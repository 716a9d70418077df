import io
import json
import shutil
import sqlite3

import pytest

from sessionmem import Archive, Memory, NotFoundError, UsageError
from sessionmem.store import Database
from tests.support.archives import FIXTURES, assert_gone, chat, contents, everything, exported, texts
from tests.support.rollouts import Rollout

SHARED = "a listing that both sessions printed " * 20


def assert_there(archive, *words):
    archive.close()
    found = everything(archive.path).lower()
    assert [word for word in words if word.lower().encode() not in found] == []


def test_a_session_goes_with_its_copies_and_stays_out(archive, tmp_path):
    folder = tmp_path / "in"
    parent = (
        Rollout()
        .user("The zebrafork plan")
        .command("ls", SHARED)
        .command("cat x", "okapiout")
        .assistant("Quagga it is.")
    )
    fork = parent.fork().user("The fork's own words.").compact(history=["The zebrafork plan", "The fork's own words."])
    other = Rollout(start="2026-04-01T10:00:00").user("Unrelated.").command("ls", SHARED)
    paths = [rollout.write(folder) for rollout in (parent, fork, other)]
    (folder / "history.jsonl").write_text(json.dumps({"session_id": parent.id, "ts": 1, "text": "zebrafork"}) + "\n")
    archive.ingest([folder])
    assert_there(archive, "zebrafork", "okapiout", "quagga")
    own = [(e.ref, e.source) for e in archive.show(fork.id).events if not e.inherited]

    result = archive.forget(session=parent.id)

    assert (result.erased, result.sessions, result.events) == (True, [parent.id], 4)
    assert_gone(archive, "zebrafork", "okapiout", "quagga")
    assert [(e.ref, e.source) for e in archive.show(fork.id).events] == own
    assert exported(archive, tmp_path / "out")[paths[2].name] == other.data
    with pytest.raises(NotFoundError):
        archive.show(parent.id)

    parent.user("More on zebrafork.").write(folder)
    later = parent.fork().user("A later fork.")
    later.write(folder)
    assert archive.ingest([folder], thorough=True).problems == []
    assert texts(archive, later.id) == ["A later fork."]
    assert_gone(archive, "zebrafork", "okapiout", "quagga")


def test_a_fork_goes_without_its_parent(archive, tmp_path):
    parent = Rollout().user("Shared start.").command("ls", SHARED)
    fork = parent.fork().user("Only narwhal here.")
    archive.ingest([fork.write(tmp_path / "in")])
    archive.ingest([path := parent.write(tmp_path / "in")])
    archive.forget(session=fork.id)
    assert_gone(archive, "narwhal")
    assert exported(archive, tmp_path / "out") == {path.name: parent.data}


def test_subagents_go_with_their_session(archive):
    archive.ingest([FIXTURES / "codex" / "0.177.3" / "subagent"])
    (root,) = (session.id for session in archive.sessions().sessions if not session.parent)
    assert len(archive.forget(session=root).sessions) == 3
    assert archive.sessions().sessions == []
    assert_gone(archive, "child-1", "child-2")


def test_one_conversation_goes_from_every_export(archive, tmp_path):
    chats = [chat("keep", "About ferns.", "They like shade."), chat("drop", "About pangolins.", "They have scales.")]
    (tmp_path / "a.json").write_text(json.dumps(chats, indent=1))
    (tmp_path / "b.json").write_text(json.dumps(chats[::-1]))
    archive.ingest([tmp_path / "a.json"])
    archive.forget(session="drop")
    archive.ingest([tmp_path / "b.json"])
    assert list(contents(archive)) == ["keep"]
    assert json.loads(exported(archive, tmp_path / "out")["a.json"]) == [chats[0], {"forgotten": True}]
    assert_gone(archive, "pangolin")


def test_one_session_goes_from_a_database(archive, tmp_path):
    path = shutil.copy(FIXTURES / "agents-sdk" / "sqlite_session.db", tmp_path)
    archive.ingest([path])
    before = contents(archive)
    (billing,) = (name for name in before if "billing" in name)
    archive.forget(session=billing)
    archive.ingest([path], thorough=True)
    assert contents(archive) == {name: shown for name, shown in before.items() if name != billing}
    assert_gone(archive, "3 passed in 0.12s", "integer cents")


def test_a_project_goes_whole(archive, tmp_path):
    kept = Rollout().user("Public work.")
    kept.write(tmp_path / "in")
    for words in ("Wombat one.", "Wombat two."):
        Rollout(cwd="/home/dev/hush", remote="https://example.com/dev/hush").user(words).write(tmp_path / "in")
    archive.ingest([tmp_path / "in"])
    assert len(archive.forget(project="hush").sessions) == 2
    assert list(contents(archive)) == [kept.id]
    assert_gone(archive, "wombat", "hush")


def test_an_event_goes_with_its_echoes_and_the_rest_keep_their_refs(archive, tmp_path):
    rollout = (
        Rollout().user("Hello.").user("My axolotl is ill.").assistant("Sorry.").compact(history=["My axolotl is ill."])
    )
    fork = rollout.fork().user("Go on.")
    paths = [rollout.write(tmp_path / "in"), fork.write(tmp_path / "in")]
    archive.ingest(paths)
    events = archive.show(rollout.id).events
    assert archive.forget(event=events[1].ref).events == 2
    archive.ingest(paths, thorough=True)
    assert archive.show(rollout.id).events == [events[0], *events[2:]]
    assert texts(archive, fork.id, kind="user") == ["Hello.", "Go on."]
    assert_gone(archive, "axolotl")


def test_one_message_goes_from_a_conversation(archive, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([chat("c", "Hello.", "Hi.", "I keep a tapir.", "Nice.")]))
    archive.ingest([tmp_path / "a.json"])
    archive.forget(event=archive.show("c").events[2].ref)
    assert texts(archive, "c") == ["Hello.", "Hi.", "Nice."]
    assert_gone(archive, "tapir")


@pytest.mark.parametrize("secret", ["qx7Lemur99zzTop", 'pa"ss\\qx7Lemur/é日'])
def test_a_text_goes_however_it_was_escaped(archive, tmp_path, secret):
    rollout = Rollout().user(f"Log in with {secret} please.").command(f"login {secret}", f"bad key {secret}", 1)
    rollout.lines.append(b'{"type": "event_msg", "broken": ' + json.dumps(f"half {secret}").encode())
    path = rollout.write(tmp_path / "in")
    archive.ingest([path])
    assert archive.forget(text=secret).sources == [str(path)]
    archive.ingest([rollout.assistant(f"{secret} was refused.").write(tmp_path / "in")])
    assert texts(archive, rollout.id) == [
        "Log in with [forgotten] please.",
        "login [forgotten]\nbad key [forgotten]",
        "[forgotten] was refused.",
    ]
    assert_gone(archive, "lemur")
    assert [file.state for file in archive.check(sources=True).sources] == ["partial"]


def test_a_user_goes_and_may_come_back(cli, archive):
    with Memory(archive.path, tenant="acme") as memory:
        for user, pet in (("u1", "capybara"), ("u2", "gecko")):
            memory.add(user_id=user, session_id="s", messages=[{"role": "user", "content": f"I have a {pet}."}])
    assert cli("forget", "--tenant", "acme", "--user", "u1", "--yes").out.startswith("Erased 1 session")
    assert_gone(archive, "capybara")
    assert_there(archive, "gecko")
    with Memory(archive.path, tenant="acme") as memory:
        memory.add(user_id="u1", session_id="s", messages=[{"role": "user", "content": "I am back."}])
    with Archive(archive.path, tenant="acme", user="u1") as scoped:
        assert texts(scoped, "s") == ["I am back."]


def test_the_command_previews_and_asks(cli, archive, tmp_path, monkeypatch):
    rollout = Rollout().user("Hello.")
    cli("ingest", rollout.write(tmp_path / "in"))
    assert cli("forget", "--session", rollout.id, "--dry-run").out.startswith("Would erase 1 session, 1 event")
    assert cli("forget", "--session", rollout.id).code == 2
    for answer, code, left in (("n\n", 1, [rollout.id]), ("y\n", 0, [])):
        keyboard = io.StringIO(answer)
        keyboard.isatty = lambda: True
        monkeypatch.setattr("sys.stdin", keyboard)
        ran = cli("forget", "--session", rollout.id)
        assert (ran.code, "Would erase" in ran.err, list(contents(archive))) == (code, True, left)


@pytest.mark.parametrize("what", [{}, {"text": "ab"}, {"user": ""}])
def test_a_vague_request_erases_nothing(archive, tmp_path, what):
    archive.ingest([Rollout().user("Hello.").write(tmp_path / "in")])
    with pytest.raises(UsageError):
        archive.forget(**what)
    assert archive.status().events == 1


def test_an_erasure_that_is_interrupted_before_the_store_is_scrubbed_is_finished(archive, tmp_path, monkeypatch):
    connect = sqlite3.connect

    def keeping_deleted_bytes(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA secure_delete = OFF")  # Builds of SQLite differ in this.
        return connection

    def interrupt(database):
        raise KeyboardInterrupt

    monkeypatch.setattr(sqlite3, "connect", keeping_deleted_bytes)
    gone = Rollout()
    for number in range(300):
        gone.user(f"the walrus has {number} tusks, " * 5)
    archive.ingest([gone.write(tmp_path / "in")], embed=False)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Database, "scrub", interrupt)
        archive.forget(session=gone.id)
    assert not archive.sessions().sessions
    assert_gone(archive, "walrus")
