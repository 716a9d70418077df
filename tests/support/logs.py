"""What Gemini CLI, Copilot CLI and pi wrote with a scripted model, and ways to look at their sessions."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

FIXTURES = Path(__file__).parents[2] / "fixtures"
SHOP = "/home/dev/shop"

GEMINI_ID, GEMINI_HELPER = "f1a714a2-e064-40b1-8dc8-be54b1f3044e", "c7ffed77-ee48-4cc0-bf2a-4fe7acc47b0b"
GEMINI, GEMINI_OLD = FIXTURES / "gemini-cli/0.72.0/chats", FIXTURES / "gemini-cli/0.37.2"
GEMINI_JOURNAL = next(GEMINI.glob("*.jsonl"))
COPILOT_ID, COPILOT_FORK = "00eccef7-96bd-48cb-af5b-3b9083042aef", "61d9e811-09cb-47a1-a429-e435e256612c"
COPILOT = FIXTURES / "copilot-cli/session-state"
PI_SESSION, PI_FORK = sorted((FIXTURES / "pi").glob("*.jsonl"))
PI_ID = PI_SESSION.stem.partition("_")[2]


def moment(seconds):
    return (datetime(2026, 3, 1, tzinfo=UTC) + timedelta(seconds=seconds)).isoformat(timespec="milliseconds")


def values(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def ingest(archive, *paths):
    assert archive.ingest(paths, embed=False).problems == []


def prompts(events):
    """The session's own, each with whether it stands."""
    return [(event.text, not event.undone) for event in events if event.kind == "user" and not event.inherited]


def exits(events):
    return [(event.name, event.exit_code) for event in events if event.kind == "command"]


def tokens(archive):
    """Input, cached and output, by session."""
    rows = archive.sql("SELECT session, sum(input), sum(cached), sum(output) FROM usage GROUP BY 1").rows
    return {session: tuple(amounts) for session, *amounts in rows}
