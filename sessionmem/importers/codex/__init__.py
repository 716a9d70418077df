"""Codex: rollouts of every generation, and the index that holds their titles. docs/codex.md says what is kept."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from sessionmem.importers.codex.reader import OPENING, RolloutReader
from sessionmem.importers.codex.state import State
from sessionmem.importers.content import as_dict, as_list, as_str
from sessionmem.importers.lines import UUID, Json, objects
from sessionmem.importers.protocol import Fault, Identity, Item, Reader, Record, SessionDraft
from sessionmem.model import Origin

_FILE_NAME = re.compile(rf"rollout-[^/\\]*?({UUID})(?:_({UUID}))?[^/\\]*$")
_ENVELOPES = ("response_item", "event_msg", "turn_context", "compacted")


class CodexImporter:
    name = "codex"
    version = 1

    def identify(self, path: str, head: Sequence[Any]) -> Identity | None:
        values = [value for value in head if isinstance(value, dict)]
        if not values:
            return None
        first = values[0]
        if {"id", "thread_name"} <= first.keys():
            return Identity(attrs={"file": "titles"})
        if {"session_id", "ts", "text"} <= first.keys():
            return Identity(attrs={"file": "prompts"})
        named = _FILE_NAME.search(path)
        meta = _header(values)
        session = as_str(meta.get("id"))
        if not session and any(value.get("type") in _ENVELOPES and "payload" in value for value in values):
            # The header is damaged or cut off, and the name may still say which thread this is.
            return Identity(key=named[1], attrs={"session": named[1]}) if named else Identity()
        if not session:
            return None
        attrs = {"session": session}
        if cwd := as_str(meta.get("cwd")) or _bare_cwd(values):
            attrs["cwd"] = cwd
        if not as_dict(meta.get("history_base")):
            return Identity(key=session, attrs=attrs)
        if named and named[2]:
            attrs["rollout"] = named[2]
        # A thread that was reverted has several files, and only their times tell their headers apart.
        return Identity(key=f"{session}@{as_str(first.get('timestamp'))}", attrs=attrs)

    def reader(self, origin: Origin, state: bytes | None) -> Reader:
        if "file" in origin.attrs:
            return IndexReader()
        return RolloutReader(origin, state, State(session=origin.attrs.get("session", origin.key)))


def _header(values: list[Json]) -> Json:
    first = values[0]
    if first.get("type") == "session_meta":
        return as_dict(first.get("payload"))
    is_bare = {"id", "timestamp"} <= first.keys() and not first.keys() & {"type", "role"}
    return first if is_bare and ("instructions" in first or any("record_type" in value for value in values)) else {}


def _bare_cwd(values: list[Json]) -> str:
    texts = (as_str(as_dict(part).get("text")) for value in values for part in as_list(value.get("content")))
    return next((cwd[1] for text in texts if (cwd := re.search("<cwd>([^<]+)</cwd>", text))), "")


class IndexReader:
    """session_index.jsonl names threads. history.jsonl only repeats prompts, so it gives nothing."""

    def read(self, record: Record) -> Iterable[Item]:
        values, fault = objects(record.data, OPENING)
        for value in values:
            if (session := as_str(value.get("id"))) and (title := as_str(value.get("thread_name"))):
                yield SessionDraft(id=session, title=title)
        if fault:
            yield Fault(fault)

    def state(self) -> bytes:
        return b""
