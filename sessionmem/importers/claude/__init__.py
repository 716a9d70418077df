"""Claude Code: sessions, their subagents and their spilled tool results. docs/claude-code.md says what is kept."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from sessionmem.importers.claude.reader import PRODUCER, TranscriptReader, agent_session
from sessionmem.importers.claude.state import State
from sessionmem.importers.content import as_id, as_list, as_str, try_decode
from sessionmem.importers.lines import UUID, Json, blocks_text, without_base64
from sessionmem.importers.protocol import Identity, Item, Reader, Record, Spill
from sessionmem.model import Origin

_FILE_NAME = re.compile(rf"(?:^|[\\/!])({UUID})[^\\/]*$")
_BOOKKEEPING = {"summary": "leafUuid", "file-history-snapshot": "messageId"}
"""Records that can open a file and have no session id, each with a field that only Claude Code gives it."""


class ClaudeImporter:
    name = PRODUCER
    version = 1

    def identify(self, path: str, head: Sequence[Any]) -> Identity | None:
        values = [value for value in head if isinstance(value, dict) and _is_record(value)]
        if not values:
            return None
        cwd = next(filter(None, (as_str(value.get("cwd")) for value in values)), None)
        attrs = {"cwd": cwd} if cwd else {}
        ids = [session for value in values if (session := as_id(value.get("sessionId")))]
        first = next((value for value in values if "uuid" in value), {})
        named = _FILE_NAME.search(path)
        if ids and first.get("isSidechain") is True and (first.get("agentId") or not named):
            session = agent_session(as_id(first.get("agentId") or first["uuid"]), ids[0])
            attrs["parent"] = ids[0]
        elif named or ids:
            # A file can open with the records of the session that it continues, so its name counts for more.
            session = named[1] if named else ids[-1]
        else:
            return Identity(attrs=attrs)
        return Identity(key=session, attrs=attrs | {"session": session})

    def reader(self, origin: Origin, state: bytes | None) -> Reader:
        if "spill" in origin.attrs:
            return SpillReader(origin)
        return TranscriptReader(origin, state, State(origin.attrs.get("session", "")))


def _is_record(value: Json) -> bool:
    kind = as_str(value.get("type"))
    if kind in _BOOKKEEPING:
        return _BOOKKEEPING[kind] in value
    if "uuid" in value:
        return bool(kind) and ("sessionId" in value or "parentUuid" in value)
    return "sessionId" in value and kind.endswith(("-title", "mode", "-prompt", "-operation", "-name", "-session"))


class SpillReader:
    """A file of `tool-results/`, which is one record."""

    def __init__(self, origin: Origin) -> None:
        self._session, self._name = origin.attrs["session"], origin.attrs["spill"]

    def read(self, record: Record) -> Iterable[Item]:
        text = record.data.decode(errors="replace")
        if self._name.endswith(".json"):  # The content blocks of an MCP tool.
            text = blocks_text(as_list(try_decode(text))) or text
        return [Spill(self._session, self._name, without_base64(text))]

    def state(self) -> bytes:
        return b""
