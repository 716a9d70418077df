"""The folders of the agents beyond Codex and Claude Code: finding their sessions, and opening one again."""

import json
import shutil
import sys

import pytest

from sessionmem import Archive, sources
from tests.support import stores
from tests.support.archives import FIXTURES
from tests.support.feeding import jsonl, write

GEMINI, COPILOT, PI = (
    "f1a714a2-e064-40b1-8dc8-be54b1f3044e",
    "00eccef7-96bd-48cb-af5b-3b9083042aef",
    "01a2cbf2-bfb2-7493-89c6-6556acb71ffc",
)
BYSTANDERS = [
    ".gemini/tmp/shop/checkpoint-one.json",
    ".copilot/session-state/00eccef7-96bd-48cb-af5b-3b9083042aef/files/chat.json",
    ".cursor/projects/shop/mcps/chat.json",
    ".local/share/opencode/tool-output/chat.json",
]


@pytest.fixture
def installed(home):
    """Each agent has sessions, and beside them a file that looks like a transcript."""
    shutil.copytree(FIXTURES / "gemini-cli/0.72.0", home / ".gemini/tmp/shop")
    shutil.copytree(FIXTURES / "copilot-cli/session-state", home / ".copilot/session-state")
    shutil.copytree(FIXTURES / "pi", home / ".pi/agent/sessions/--shop--", ignore=shutil.ignore_patterns("*.md"))
    stores.opencode(home / ".local/share/opencode/opencode.db", "2.2.5")
    chat = stores.Chat().user("Hello.").reply("Hi.")
    write(home / f".cursor/projects/shop/agent-transcripts/{chat.name}/{chat.name}.jsonl", jsonl(chat.lines))
    for name in BYSTANDERS:
        write(home / name, [{"role": "user", "content": "No session."}])
    return home


def test_ingest_finds_every_agents_sessions_and_nothing_else(archive, installed):
    result = archive.ingest(embed=False)
    assert (result.problems, result.skipped) == ([], [])
    producers = {session.producer for session in archive.sessions().sessions}
    assert producers == {"opencode", "gemini-cli", "copilot-cli", "pi", "cursor"}
    states = {file.path: file.state for file in archive.check(sources=True).sources}
    assert [states[str(installed / name)] for name in BYSTANDERS[:3]] == ["unarchived"] * 3
    assert states[str(installed / ".local/share/opencode/opencode.db")] == "partial"
    assert {state for path, state in states.items() if path.endswith(".jsonl")} == {"archived"}


@pytest.mark.parametrize(
    ("variable", "value", "place"),
    [
        ("GEMINI_CLI_HOME", "moved", "moved/.gemini/tmp"),
        ("COPILOT_HOME", "moved", "moved/session-state"),
        ("PI_CODING_AGENT_DIR", "moved", "moved/sessions"),
        ("PI_CODING_AGENT_SESSION_DIR", "moved", "moved"),
        ("XDG_DATA_HOME", "moved", "moved/opencode/opencode-dev.db"),
        ("OPENCODE_DB", "moved/mine.db", "moved/mine.db"),
        ("XDG_CONFIG_HOME", "moved", "moved/Cursor/User/globalStorage/state.vscdb"),
    ],
)
def test_a_variable_moves_the_folder(home, monkeypatch, variable, value, place):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setenv(variable, str(home / value))
    (home / place).mkdir(parents=True)
    assert sources.default_paths() == [home / place]


@pytest.mark.parametrize(("system", "folder"), [("darwin", "Library/Application Support"), ("win32", ".")])
def test_cursors_database_is_found_on_each_system(home, monkeypatch, system, folder):
    path = write(home / folder / "Cursor/User/globalStorage/state.vscdb", b"")
    sources.default_paths()  # The importers are loaded for the real system.
    monkeypatch.setattr(sys, "platform", system)
    assert sources.default_paths() == [path]


@pytest.mark.parametrize(
    ("session", "command", "folder", "count"),
    [
        (GEMINI, ["gemini", "--resume", GEMINI], ".gemini/tmp/named/chats", 2),
        (COPILOT, ["copilot", f"--resume={COPILOT}"], f".copilot/session-state/{COPILOT}", 2),
        (PI, ["pi", "--session", PI], ".pi/agent/sessions/--{dashed}--", 1),
    ],
)
def test_a_deleted_session_is_written_back_as_it_was(archive, installed, tmp_path, session, command, folder, count):
    archive.ingest(embed=False)
    before = {
        path.name: path.read_bytes() for path in installed.rglob("*") if path.is_file() and session[:8] in str(path)
    }
    for name in (".gemini/tmp", ".copilot", ".pi"):
        shutil.rmtree(installed / name)
    write(installed / ".gemini/projects.json", json.dumps({"projects": {str(tmp_path): "named"}}).encode())
    plan = archive.resume(session, cwd=tmp_path, write_back=True)
    place = installed / folder.format(dashed=str(tmp_path)[1:].replace("/", "-"))
    written = {path.name: path.read_bytes() for path in place.rglob("*") if path.is_file()}
    assert (plan.command, len(plan.written), len(written)) == (command, count, count)
    assert written.items() <= before.items()
    assert archive.resume(session, cwd=tmp_path).missing == ()


def test_nothing_is_written_back_to_a_database(archive, installed, tmp_path):
    archive.ingest(embed=False)
    session = next(one.id for one in archive.sessions().sessions if one.producer == "opencode" and not one.parent)
    plan = archive.resume(session, cwd=tmp_path)
    assert (plan.command, plan.warnings) == (["opencode", "--session", session], ())
    assert archive.resume(stores.CHAT).command == ["cursor-agent", "--resume", stores.CHAT]
    assert archive.resume(session, cwd=tmp_path, agent="gemini").command[:2] == ["gemini", "--prompt-interactive"]

    shutil.rmtree(installed / ".local")
    plan = archive.resume(session, cwd=tmp_path, write_back=True)
    assert (plan.written, "add --fresh" in plan.warnings[0]) == ((), True)


def test_a_file_that_was_named_is_exported_to_its_place_in_the_agents_tree(installed, tmp_path):
    paths = [installed / f".copilot/session-state/{COPILOT}/events.jsonl", *installed.glob(".gemini/tmp/*/chats/s*")]
    with Archive(tmp_path / "archive") as archive:
        archive.ingest(paths, embed=False)
        archive.export("raw", tmp_path / "out")
    assert {path.parent.relative_to(tmp_path / "out").as_posix() for path in tmp_path.glob("out/**/*.jsonl")} == {
        COPILOT,
        "shop/chats",
    }
