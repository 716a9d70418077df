"""What an agent runs at its hook events. The agent must never be harmed: a hook exits 0 whatever happens."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sessionmem import config
from sessionmem.errors import InputError, UsageError
from sessionmem.pipeline import hooklog
from sessionmem.text.decoding import as_text

AGENTS = ("codex", "claude")
_EVENTS = (
    "SessionStart", "PreCompact", "PostCompact", "Stop", "SubagentStop", "Interrupt", "StopFailure", "SessionEnd"
)  # fmt: skip
_UNKNOWN = "unknown"


def main(argv: Sequence[str]) -> int:
    """Answer the hook payload on standard input. `argv` is the whole command line: `[--archive DIR] hook AGENT`."""
    started = time.monotonic()
    root, agent, event = None, _UNKNOWN, _UNKNOWN
    try:
        folder, rest = _archive_and_rest(argv)
        root = config.archive_folder(folder)
        if len(rest) != 1 or rest[0] not in AGENTS:
            raise UsageError(
                "The hook's command should end in `hook codex` or `hook claude`. Run `sessionmem install`."
            )
        agent, payload = rest[0], _payload()
        if payload.get("hook_event_name") in _EVENTS:
            event = payload["hook_event_name"]
            with suppress(OSError):  # A read-only archive can still give a packet.
                hooklog.fired(root, agent, event)
            _answer(root, agent, event, payload, started)
    except (Exception, KeyboardInterrupt) as error:
        with suppress(Exception):
            if root:
                hooklog.failed(root, agent, event, error)
        with suppress(Exception):
            print(f"sessionmem: {hooklog.describe(error)}", file=sys.stderr)
    return 0


def _archive_and_rest(argv: Sequence[str]) -> tuple[str | None, list[str]]:
    folder, rest, words = None, [], iter(argv)
    for word in words:
        if word == "--archive":
            folder = next(words, None)
        elif word.startswith("--archive="):
            folder = word.partition("=")[2]
        elif word not in ("hook", "--json"):
            rest.append(word)
    return folder, rest


def _payload() -> dict[str, Any]:
    try:
        payload = None if sys.stdin.isatty() else json.loads(as_text(sys.stdin.buffer.read()))
    except ValueError:
        payload = None
    if not isinstance(payload, dict):
        raise InputError("A hook expects the agent's JSON object on standard input. Agents run it, not people.")
    return payload


def _answer(root: Path, agent: str, event: str, payload: dict[str, Any], started: float) -> None:
    path = payload.get("agent_transcript_path") or payload.get("transcript_path")
    transcript = Path(path).expanduser().absolute() if isinstance(path, str) and path else None
    try:
        if event == "SessionStart" and payload.get("source") == "compact":
            from sessionmem.hooks.restoring import packet

            session = str(payload.get("agent_id") or payload.get("session_id") or "")
            if text := packet(root, session, transcript, started):
                reply = {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}
                os.write(sys.stdout.fileno(), json.dumps(reply).encode() + b"\n")
    finally:
        if transcript and transcript.exists():  # A session that was closed before its first prompt has none.
            _archive_later(root, agent, event, transcript)


def _archive_later(root: Path, agent: str, event: str, transcript: Path) -> None:
    """Start a process that outlives the hook and shares none of its pipes, so that the agent waits for nothing."""
    command = [sys.executable, "-P", "-m", "sessionmem.hooks.archiving", str(root), agent, event, str(transcript)]
    null = subprocess.DEVNULL
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        subprocess.Popen(command, stdin=null, stdout=null, stderr=null, cwd=Path.home(), creationflags=flags)
    else:
        subprocess.Popen(command, stdin=null, stdout=null, stderr=null, cwd="/", start_new_session=True)
