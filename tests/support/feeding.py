"""Reading files through their feeds and importers without an archive, and a sample of every format."""

import json
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from sessionmem import sources
from sessionmem.errors import InputError
from sessionmem.importers import Draft, Drop, Fault, Record, SessionDraft, Undo, Usage
from sessionmem.importers.registry import importers
from sessionmem.model import Problem
from sessionmem.sources.protocol import Past
from tests.support import chats, claude_chats, logs, stores, transcripts

FIXTURES = Path(__file__).parents[2] / "fixtures"
SDK = FIXTURES / "agents-sdk"

CHAT_COMPLETIONS = [
    {"role": "system", "content": "Answer in one line."},
    {"role": "user", "content": "Weather in Zürich? 🙂"},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"at": "ZRH"}'}}],
    },
    {"role": "tool", "tool_call_id": "c1", "content": "4 degrees"},
    {"role": "assistant", "content": "Cold."},
]


@dataclass
class Reading:
    """What the store would end up with."""

    drafts: dict = field(default_factory=dict)
    sessions: dict = field(default_factory=dict)
    usage: dict = field(default_factory=dict)
    problems: list = field(default_factory=list)
    skipped: list = field(default_factory=list)
    origins: list = field(default_factory=list)
    records: list = field(default_factory=list)

    @property
    def events(self):
        return sorted(self.drafts.values(), key=lambda draft: draft.part)

    @property
    def said(self):
        return [(draft.kind, draft.text) for draft in self.events]

    def add(self, item):
        item = msgspec.json.decode(msgspec.json.encode(item), type=type(item))  # as it is now, and of the right types
        if isinstance(item, Draft):
            self.drafts[item.session, item.key] = item
        elif isinstance(item, SessionDraft):
            given = {name: value for name, value in msgspec.structs.asdict(item).items() if value is not None}
            self.sessions[item.id] = msgspec.structs.replace(self.sessions.get(item.id, item), **given)
        elif isinstance(item, Usage):
            self.usage[item.session, item.key] = item
        elif isinstance(item, Drop):
            self.drafts.pop((item.session, item.key), None)
        elif isinstance(item, Undo) and item.stop is not None:
            for draft in self.drafts.values():
                if draft.session == item.session and item.start <= draft.ordinal < item.stop:
                    draft.undone = not item.redo
        elif isinstance(item, Undo) and not item.before:
            for key in self.drafts.keys() & {(item.session, key) for key in item.keys or ()}:
                self.drafts[key].undone = True
        elif isinstance(item, Fault):
            self.problems.append(item.message)


def read(path, source="store", pause=lambda index: False):
    """Reads on from a saved state before each record for which `pause` is true."""
    reading = Reading()
    for found in sources.discover([path]):
        for feed in sources.feeds(found, lambda importer: sources.Origins(), source):
            if isinstance(feed, Problem):
                reading.problems.append(feed.message)
            elif isinstance(feed, sources.Skipped):
                reading.skipped.append(feed)
            else:
                try:
                    _read_feed(feed, reading, pause)
                except InputError as error:
                    reading.problems.append(str(error))
    return reading


def _read_feed(feed, reading, pause):
    reading.origins.append(feed.origin)
    importer = importers()[feed.origin.importer]
    reader, line = importer.reader(feed.origin, None), 1
    for index, record in enumerate(feed.news(Past()) if isinstance(feed, sources.Journal) else feed.records(0)):
        reading.records.append(record)
        if pause(index):
            reader = importer.reader(feed.origin, reader.state())
        if (value := sources.value_in(feed.origin.framing, record)) is not None:
            for item in reader.read(Record(value, line, index)):
                reading.add(item)
        line += record.count(b"\n")


def write(path, data):
    """Writes bytes as they are, and anything else as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
    return path


def jsonl(values):
    return b"".join(json.dumps(value).encode() + b"\n" for value in values)


def events(archive, session=None):
    """The events of one session, or of all in the order of their ids."""
    names = [session] if session else sorted(each.id for each in archive.sessions().sessions)
    return [event for name in names for event in archive.show(name).events]


def journal(make):
    """The archived lines of the database that `make` writes to a path."""
    with tempfile.TemporaryDirectory() as folder:
        return b"".join(read(make(Path(folder, "database"))).records)


def samples():
    """The bytes of a file in each text format, by `importer` or `importer/variety`."""
    items = json.loads((SDK / "get_items.json").read_bytes())
    newest_first = [item | {"id": f"item_{at}"} for at, item in enumerate(items)][::-1]
    added = {"type": "sessionmem.added", "session": "ticket", "time": "2026-01-02T03:04:05.000Z"}
    return {
        "codex": next((FIXTURES / "codex/0.177.3/basic").glob("*.jsonl")).read_bytes(),
        "claude-code": b"\n".join(transcripts.varied().lines) + b"\n",
        "gemini-cli": (logs.GEMINI_OLD / "resumed.jsonl").read_bytes(),
        "gemini-cli/journal": logs.GEMINI_JOURNAL.read_bytes(),
        "gemini-cli/object": (logs.GEMINI_OLD / "before.json").read_bytes(),
        "copilot-cli": (logs.COPILOT / logs.COPILOT_ID / "events.jsonl").read_bytes(),
        "pi": logs.PI_SESSION.read_bytes(),
        "claude-ai": json.dumps([claude_chats.varied("first"), claude_chats.varied("second")]).encode(),
        "claude-ai/single": json.dumps(claude_chats.varied(), indent=1).encode(),
        "opencode": (stores.OPENCODE / "1.1.53-export.json").read_bytes(),
        "opencode/version-2": (stores.OPENCODE / "2.2.5-export.json").read_bytes(),
        "opencode/rows": journal(lambda path: stores.opencode(path, "upgraded")),
        "cursor": stores.taxing().text({"status": "success"}).encode(),
        "cursor/rows": journal(stores.taxing().database),
        "chatgpt": chats.export(chats.varied("first"), chats.varied("second")),
        "chatgpt/single": json.dumps(chats.varied().value, indent=1).encode(),
        "agents-sdk": (SDK / "run_state.json").read_bytes(),
        "agents-sdk/pages": jsonl({"object": "list", "data": page} for page in (newest_first[:7], newest_first[7:])),
        "agents-sdk-rows": b"".join(read(SDK / "advanced_session.db").records),
        "agents-sdk-traces": (SDK / "traces.jsonl").read_bytes(),
        "agents-sdk-traces/batch": (SDK / "traces_batch.json").read_bytes(),
        "application": jsonl(added | {"id": f"line-{at}", "item": item} for at, item in enumerate(CHAT_COMPLETIONS)),
        "messages": jsonl(CHAT_COMPLETIONS),
        "messages/items": (SDK / "get_items.json").read_bytes(),
        "messages/lists": jsonl({"messages": CHAT_COMPLETIONS[:end]} for end in (2, 5)),
    }
