"""Codex: rollouts of every generation, and the index that holds their titles. docs/codex.md says what is kept."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, TypedDict

import msgspec

from sessionmem.importers.codex import calls, goals, lineage, messages, open_calls, voice
from sessionmem.importers.codex.state import Cursor, State
from sessionmem.importers.content import as_dict, as_list, as_str
from sessionmem.importers.lines import UUID, Json, ObjectReader, ResumableReader, integer, objects
from sessionmem.importers.protocol import Fault, Identity, Item, Reader, Record, SessionDraft, Usage
from sessionmem.model import Origin
from sessionmem.times import iso

_FILE_NAME = re.compile(rf"rollout-[^/\\]{{0,255}}?({UUID})(?:_({UUID}))?[^/\\]{{0,255}}+$")
_ENVELOPES = ("response_item", "event_msg", "turn_context", "compacted")

Handler = Callable[[Cursor, Json], None]

OPENING = re.compile(r'\{\s*"(?:timestamp|record_type)"\s*:')
BULKY = (b'"type":"compacted"', b'"type":"world_state"')
"""Records that repeat the conversation, images included. All but their `message` is skipped unread."""


class CodexImporter:
    name = "codex"
    version = 6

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
            return IndexReader(origin, None, None)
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


class IndexReader(ObjectReader[None]):
    """session_index.jsonl names threads. history.jsonl only repeats prompts, so it gives nothing."""

    opening = OPENING

    def _read(self, record: Record, value: Json) -> Iterable[Item]:
        if (session := as_str(value.get("id"))) and (title := as_str(value.get("thread_name"))):
            yield SessionDraft(id=session, title=title)


class _Summary(TypedDict, total=False):
    message: Any


class _Bulky(TypedDict, total=False):
    timestamp: Any
    ordinal: Any
    type: Any
    payload: _Summary


_decode_bulky = msgspec.json.Decoder(_Bulky).decode


def _turn_started(at: Cursor, event: Json) -> None:
    lineage.turn_started(at, event)
    at.state.usage, at.state.is_set_up, at.state.error = None, False, ""
    messages.forget_unpaired(at)


def _turn_ended(at: Cursor, event: Json) -> None:
    messages.turn_ended(at, event)
    if (error := as_dict(event.get("error"))).get("message") != at.state.error:
        _error(at, error)
    open_calls.end_turn(at.state)
    at.state.turn_start, at.state.imported = None, False


def _turn_context(at: Cursor, payload: Json) -> None:
    state = at.state
    state.cwd = as_str(payload.get("cwd")) or state.cwd
    state.is_set_up = True
    model = as_str(payload.get("model"))
    if model and model != state.model:
        state.model = model
        at.items.append(SessionDraft(id=state.session, model=model))


def _renamed(at: Cursor, event: Json) -> None:
    if (title := as_str(event.get("thread_name"))) and not at.state.inheriting:
        at.items.append(SessionDraft(id=at.state.session, title=title))


def _error(at: Cursor, event: Json) -> None:
    if text := as_str(event.get("message")):
        at.state.error = at.draft("other", text, "error").text


def _usage_record(at: Cursor, payload: Json) -> None:
    at.state.has_usage_records = True
    _add_tokens(at, as_dict(payload.get("usage")))


def _token_count(at: Cursor, event: Json) -> None:
    """These repeat, and a fork's running total starts at its parent's: count only a step that moved the total."""
    state = at.state
    info = event.get("info")
    if state.has_usage_records or not isinstance(info, dict):
        return
    total = integer(as_dict(info.get("total_token_usage")).get("total_tokens")) or 0
    if total != state.total_tokens and not state.awaits_baseline:
        _add_tokens(at, as_dict(info.get("last_token_usage")))
    state.total_tokens = total


def _add_tokens(at: Cursor, tokens: Json) -> None:
    """Add to the usage of the current turn."""
    state = at.state
    if state.inheriting or state.imported:
        return
    if state.usage is None or state.usage.model != state.model:
        key = f"{state.part}{state.time or state.count}:{state.total_tokens}"
        state.usage = Usage(session=state.session, key=key, time=state.time, model=state.model)
    usage = state.usage
    usage.input += integer(tokens.get("input_tokens")) or 0
    usage.cached += integer(tokens.get("cached_input_tokens")) or 0
    usage.output += integer(tokens.get("output_tokens")) or 0
    at.items.append(usage)


def _item_completed(at: Cursor, event: Json) -> None:
    item = as_dict(event.get("item"))
    COMPLETED.get(as_str(item.get("type")), calls.attach_event)(at, item)


MODEL_ITEMS: dict[str, Handler] = {
    "message": messages.message_item,
    "reasoning": messages.reasoning_item,
    "agent_message": messages.agent_message_item,
    "additional_tools": messages.tools_item,
    "function_call": calls.call_item,
    "custom_tool_call": calls.call_item,
    "function_call_output": calls.output_item,
    "custom_tool_call_output": calls.output_item,
    "local_shell_call": calls.action_item,
    "web_search_call": calls.action_item,
    "tool_search_call": calls.action_item,
    "image_generation_call": calls.action_item,
    "tool_search_output": calls.tool_search_output,
}
EVENTS: dict[str, Handler] = {
    "item_completed": _item_completed,
    "token_count": _token_count,
    "task_started": _turn_started,
    "turn_started": _turn_started,
    "task_complete": _turn_ended,
    "turn_complete": _turn_ended,
    "turn_aborted": _turn_ended,
    "thread_settings_applied": lineage.settings_applied,
    "thread_rolled_back": lineage.rolled_back,
    "thread_name_updated": _renamed,
    "thread_goal_updated": goals.updated,
    "user_message": messages.user_event,
    "agent_message": messages.reply_event,
    "agent_reasoning": messages.reasoning_event,
    "context_compacted": messages.compaction_event,
    "exec_command_end": calls.command_end,
    "patch_apply_end": calls.patch_end,
    "mcp_tool_call_end": calls.mcp_end,
    "web_search_end": calls.web_search_end,
    "error": _error,
}
COMPLETED: dict[str, Handler] = {
    "UserMessage": messages.user_event,
    "AgentMessage": messages.reply_event,
    "Reasoning": messages.reasoning_event,
    "ContextCompaction": messages.compaction_event,
    "CommandExecution": calls.command_end,
    "FileChange": calls.patch_end,
    "McpToolCall": calls.mcp_end,
    "ImageView": calls.image_viewed,
    "WebSearch": calls.web_search_end,
}
RECORDS: dict[str, Handler] = {
    "turn_context": _turn_context,
    "compacted": messages.compacted,
    "token_usage_record": _usage_record,
    "inter_agent_communication": messages.agent_message_item,
    "realtime_item": voice.item,
}


class RolloutReader(ResumableReader[State]):
    """Records of a type that it does not know give no event. They stay in the log."""

    def read(self, record: Record) -> Iterable[Item]:
        at = Cursor(self._state, record)
        values, faults = _decode(record.data)
        for value in values:
            self._read(at, value)
        return [*at.items, *faults]

    def _read(self, at: Cursor, value: Json) -> None:
        state = self._state
        self._advance(at, value)
        kind, payload = value.get("type"), value.get("payload")
        cwd = state.cwd
        if not isinstance(payload, dict):  # The first generation has no envelope.
            kind, payload = "response_item" if kind or "id" not in value else "session_meta", value
        if kind == "session_meta":
            lineage.header(at, payload, self._origin.attrs)
            return
        if not state.has_header:
            lineage.header(at, {}, self._origin.attrs)
        if kind == "event_msg":
            EVENTS.get(as_str(payload.get("type")), calls.attach_event)(at, payload)
        elif kind == "response_item":
            if handler := MODEL_ITEMS.get(as_str(payload.get("type"))):
                handler(at, payload)
            if state.awaits_baseline and payload.get("role") not in ("user", "developer"):
                state.awaits_baseline = False
        elif handler := RECORDS.get(as_str(kind)):
            handler(at, payload)
        if cwd is None and state.cwd:
            at.items.append(SessionDraft(id=state.session, cwd=state.cwd))

    def _advance(self, at: Cursor, value: Json) -> None:
        state = self._state
        state.count += 1
        ordinal = integer(value.get("ordinal"))
        state.ordinal = state.ordinal + 1 if ordinal is None else ordinal
        previous, stamp = state.time, value.get("timestamp")
        if stamp != previous:
            state.time = iso(stamp) if "payload" in value else None
            if state.time != previous:
                state.equals = {}
        elif stamp is None:
            state.equals = {}
        if state.inheriting:
            lineage.watch_copy(at, previous)


def _decode(data: bytes) -> tuple[list[Json], list[Fault]]:
    if len(data) > 4096 and any(mark in data[:100] for mark in BULKY):
        with suppress(ValueError, RecursionError):
            return [dict(_decode_bulky(data))], []
    return objects(data, OPENING)
