"""The hook as agents run it: a process with a payload on standard input."""

import json
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from sessionmem.errors import NotFoundError
from sessionmem.pipeline import hooklog
from sessionmem.pipeline.runner import lock
from tests.conftest import FIXTURES
from tests.support.rollouts import Rollout

CLAUDE_SESSION = "00893aaf-19fa-41d2-8238-13269b9b3ca0"
RULE = "Never touch the ledger tables."


def hook(archive, payload, *words):
    data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    command = [sys.executable, "-m", "sessionmem", "--archive", str(archive.path), "hook", *(words or ["codex"])]
    done = subprocess.run(command, input=data, capture_output=True, timeout=60, check=False)
    assert done.returncode == 0
    return done.stdout.decode()


def compacted(session, path):
    return {"session_id": session, "transcript_path": str(path), "hook_event_name": "SessionStart", "source": "compact"}


def injected(output):
    """Codex discards a reply with any key that it does not know."""
    reply = json.loads(output)
    context = reply["hookSpecificOutput"]["additionalContext"]
    assert reply == {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": context}}
    assert len(context.encode()) < 10_000
    return context


def eventually(condition):
    for _ in range(600):
        with suppress(NotFoundError):
            if found := condition():
                return found
        time.sleep(0.1)
    pytest.fail("it never happened")


def claude_transcript(folder):
    common = {"sessionId": CLAUDE_SESSION, "cwd": "/home/dev/app", "timestamp": "2026-03-01T10:00:00.000Z"}
    reply = {"role": "assistant", "id": "m1", "content": [{"type": "text", "text": "Profiling the export."}]}
    records = [
        {"type": "user", "message": {"role": "user", "content": f"Speed up the export. {RULE}"}},
        {"type": "assistant", "message": reply},
        {"type": "system", "subtype": "compact_boundary", "compactMetadata": {"trigger": "auto", "preTokens": 9}},
        {"type": "user", "isCompactSummary": True, "message": {"role": "user", "content": "A summary."}},
    ]
    chained = [r | common | {"uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n else None} for n, r in enumerate(records)]
    path = folder / f"{CLAUDE_SESSION}.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in chained) + '{"type": "assis')
    return path


def test_claude_gets_its_packet_from_a_session_that_was_never_archived(archive, tmp_path):
    payload = compacted(CLAUDE_SESSION, claude_transcript(tmp_path)) | {"cwd": "/home/dev/app", "model": "m"}

    assert RULE in injected(hook(archive, payload, "claude"))


@pytest.mark.parametrize(
    "extra",
    [
        {"hook_event_name": "Stop", "stop_hook_active": False, "permission_mode": "default"},
        {"hook_event_name": "StopFailure", "error": "rate_limit", "last_assistant_message": "API Error"},
        {"hook_event_name": "PreCompact", "trigger": "manual", "custom_instructions": ""},
        {"hook_event_name": "SessionEnd", "reason": "prompt_input_exit"},
        {"hook_event_name": "SessionStart", "source": "resume"},
    ],
    ids=lambda extra: extra["hook_event_name"],
)
def test_claudes_other_events_print_nothing_and_get_the_transcript_archived(archive, tmp_path, extra):
    payload = {"session_id": CLAUDE_SESSION, "transcript_path": str(claude_transcript(tmp_path)), "cwd": "/"} | extra

    assert hook(archive, payload, "claude") == ""

    assert eventually(lambda: archive.search("ledger").hits)[0].session == CLAUDE_SESSION
    assert [(f.agent, f.event) for f in hooklog.read(archive.path).fired] == [("claude", extra["hook_event_name"])]


@pytest.mark.parametrize("archived", [True, False])
def test_the_unarchived_tail_is_read_while_another_process_holds_the_archive(archive, tmp_path, archived):
    rollout = Rollout().user(f"Speed up the export. {RULE}").assistant("It streams now.")
    archive.ingest([(rollout if archived else Rollout().user("Hello there.")).write(tmp_path)], embed=False)
    rollout.user("Now add gzip compression.").patch("gz.py", "import gzip").command("pytest", "1 failed in 1s", 1)
    path = rollout.compact().write(tmp_path)

    with lock(archive.path, "ingest"), lock(archive.path, "write"):
        context = injected(hook(archive, compacted(rollout.id, path)))

    eventually(lambda: archive.search("gzip").hits)
    assert RULE in context and "FAILED: `pytest`" in context
    assert context == archive.restore(rollout.id).text


def test_a_stored_decision_that_the_tail_takes_back_is_shown_as_undone(archive, tmp_path):
    rollout = Rollout().user("Clients all retry at once.").commentary("I'll add jitter, because that spreads them.")
    rollout.patch("retry.py", "delay = jitter()", "delay = 1").assistant("Done.")
    rollout.user("New topic: what does the ledger service do?").assistant("It sums the entries.")
    archive.ingest([rollout.write(tmp_path)], embed=False)
    assert archive.trace("retry.py").decision.standing == "current"
    path = rollout.user("Go on.").command("git checkout -- retry.py").compact().write(tmp_path)

    with lock(archive.path, "ingest"), lock(archive.path, "write"):
        context = injected(hook(archive, compacted(rollout.id, path)))

    eventually(lambda: archive.trace("retry.py").decision.standing == "reverted")
    assert "undone: I'll add jitter" in context
    assert context == archive.restore(rollout.id).text


def test_a_forks_parent_that_is_older_than_the_hooks_is_found(archive, tmp_path):
    (folder := tmp_path / "sessions/2026/12/25").mkdir(parents=True)
    for source in (FIXTURES / "codex/0.177.3/fork").glob("*.jsonl"):
        (folder / source.name).write_bytes(source.read_bytes())
    oldest, *_, newest = sorted(folder.iterdir())

    context = injected(hook(archive, compacted(newest.stem[-36:], newest)))

    assert next(e.text for e in archive.show(oldest.stem[-36:]).events if e.kind == "user") in context


def test_a_subagent_is_not_given_its_parents_request(archive, tmp_path):
    payload = compacted(CLAUDE_SESSION, claude_transcript(tmp_path)) | {"agent_id": "a1b2c3"}

    assert hook(archive, payload, "claude") == ""


@pytest.mark.parametrize(
    ("payload", "words", "message"),
    [
        (b"secret words, not JSON", ["codex"], "JSON object"),
        (b"[]", ["claude"], "JSON object"),
        (b"{}", ["--nonsense"], "sessionmem install"),
        (compacted("s", "/nowhere/rollout.jsonl"), ["codex"], "rollout.jsonl does not exist"),
    ],
)
def test_a_failure_exits_0_in_silence_and_is_logged(archive, payload, words, message):
    assert hook(archive, payload, *words) == ""

    (failure,) = hooklog.read(archive.path).failures
    assert message in failure.message and "secret" not in failure.message


def test_a_failure_after_the_hook_has_returned_is_shown_by_status(archive, tmp_path, cli):
    archive.ingest([Rollout().user("Hello there.").write(tmp_path)], embed=False)
    (path := tmp_path / "notes.jsonl").write_text("private words\n")

    hook(archive, {"hook_event_name": "Stop", "transcript_path": str(path)})

    eventually(lambda: hooklog.read(archive.path).failures)
    shown = "".join(cli("status").out.split())
    assert "Stop" in shown and "notes.jsonl" in shown and "private" not in shown


def test_only_the_latest_failures_are_kept_and_none_quotes_a_transcript(tmp_path):
    for number in range(15):
        hooklog.failed(tmp_path, "codex", f"event{number}", KeyError("words from a transcript"))

    failures = hooklog.read(tmp_path).failures
    assert [failure.event for failure in failures] == [f"event{number}" for number in range(5, 15)]
    assert failures[0].message == "Unexpected KeyError."
