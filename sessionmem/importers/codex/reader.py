"""Reads a rollout of any generation, one record at a time."""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypedDict

import msgspec

from sessionmem.importers.codex import calls, lineage, messages, open_calls, usage
from sessionmem.importers.codex.state import Cursor, State
from sessionmem.importers.content import as_dict, as_str
from sessionmem.importers.lines import Json, integer, objects
from sessionmem.importers.protocol import Fault, Item, Record, SessionDraft
from sessionmem.importers.resuming import ResumableReader
from sessionmem.times import iso

Handler = Callable[[Cursor, Json], None]

OPENING = re.compile(r'\{\s*"(?:timestamp|record_type)"\s*:')
BULKY = (b'"type":"compacted"', b'"type":"world_state"')
"""Records that repeat the conversation, images included. All but their `message` is skipped unread."""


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
    at.state.usage, at.state.is_set_up = None, False
    messages.forget_unpaired(at)


def _turn_ended(at: Cursor, event: Json) -> None:
    messages.turn_ended(at, event)
    open_calls.end_turn(at.state)
    at.state.turn_start = None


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
        at.draft("other", text, "error")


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
    "token_count": usage.token_count,
    "task_started": _turn_started,
    "turn_started": _turn_started,
    "task_complete": _turn_ended,
    "turn_complete": _turn_ended,
    "turn_aborted": _turn_ended,
    "thread_settings_applied": lineage.settings_applied,
    "thread_rolled_back": lineage.rolled_back,
    "thread_name_updated": _renamed,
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
    "token_usage_record": usage.usage_record,
}


class RolloutReader(ResumableReader[State]):
    """Records of a type that it does not know give no event. They stay in the log."""

    def read(self, record: Record) -> Iterable[Item]:
        at = Cursor(self._state, record)
        values, fault = _decode(record.data)
        for value in values:
            self._read(at, value)
        if fault:
            at.items.append(Fault(fault))
        return at.items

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


def _decode(data: bytes) -> tuple[list[Json], str | None]:
    if len(data) > 4096 and any(mark in data[:100] for mark in BULKY):
        try:
            return [dict(_decode_bulky(data))], None
        except (ValueError, RecursionError):
            pass
    return objects(data, OPENING)
