"""Events as Chat Completions messages. Every producer's commands and patches become calls of the same two tools."""

import json
import re
from collections.abc import Collection, Iterable, Sequence, Set
from typing import NamedTuple

from sessionmem.answers.export import excerpts
from sessionmem.answers.export.chat_types import Function, Message, Parameters, Signature, Tool, ToolCall
from sessionmem.answers.export.job import shared
from sessionmem.model import StoredEvent
from sessionmem.text import patches

OUTPUT_SIZES = (24_000, 4000, 1500)
"""The characters that are kept of a result: the first that lets the conversation fit."""

_HOUSEKEEPING = re.compile(r"/(?:compact|clear|context|cost|model|resume|exit|plugin|reload-plugins)(?:\s|$)")
_SHARED = {"command": "shell", "edit": "apply_patch"}
_BOOKKEEPING = ("plan", "TaskUpdate", "ToolSearch")
_NUMBERED = re.compile(r"(?m)^ {0,6}(\d{1,7})[→\t]")
_OPENING = 300  # characters
_DESCRIPTIONS = {
    "shell": "Run a shell command, in the project's folder unless `workdir` is given.",
    "read": "Show a file, or `limit` lines of it from the line `offset`.",
    "apply_patch": "Change files with a patch in the `*** Begin Patch` form.",
}
_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


class Conversation(NamedTuple):
    """Masked events. `earlier` are those that it needs from before its request, and no cut takes a `needed` line.

    `unfounded` are the refs of the steps that use what it does not show.
    """

    earlier: Sequence[StoredEvent]
    events: Sequence[StoredEvent]
    needed: Set[str]
    unfounded: Set[str]
    cwd: str | None


def unfit(event: StoredEvent) -> str | None:
    """Why an event has no place in a conversation, if it has none."""
    if event.undone:
        return "undone turns"
    if event.name == "user_shell":
        return "commands that the user ran"
    if event.kind == "user" and _HOUSEKEEPING.match(event.text):
        return "commands to the agent's program"
    if event.kind == "tool" and event.name == "script":
        return "wrappers of calls that are there themselves"
    if event.kind == "tool" and event.name in _BOOKKEEPING:
        return "the agent's to-do lists and tool look-ups"
    return None if event.call.strip() else "empty messages"


def call(event: StoredEvent, cwd: str | None) -> ToolCall:
    name = _SHARED.get(event.kind) or re.sub(r"[^a-zA-Z0-9_-]", "_", event.name or "tool")[:64]
    arguments = json.dumps(_arguments(event, cwd), ensure_ascii=False)
    return ToolCall(f"call_{event.ref}", "function", Function(name, arguments))


def _arguments(event: StoredEvent, cwd: str | None) -> dict[str, object]:
    if event.kind == "edit":
        return {"patch": event.call}
    if event.kind == "command":
        folder = shared(event.cwd) if event.cwd else cwd
        return {"command": event.call} | ({"workdir": folder} if folder != cwd else {})
    if event.name == "read" and len(event.files) == 1:
        numbers = [int(number) for number in _NUMBERED.findall(event.output)]
        part = {"offset": numbers[0], "limit": len(numbers)} if numbers and numbers[0] > 1 else {}
        return {"path": shared(event.files[0]), **part}
    text = event.call.removeprefix(event.name or "").lstrip() or "{}"
    try:
        arguments = json.loads(text)
    except (ValueError, RecursionError):
        arguments = None
    return arguments if isinstance(arguments, dict) else {"input": text}


def messages(conversation: Conversation, size: int, unwanted: Collection[str] = ()) -> list[Message]:
    """Each call is followed by its result. The calls whose refs are `unwanted` get weight 0."""
    needed = conversation.needed
    found = [Message(role="user", content=_earlier(conversation.earlier, needed))] if conversation.earlier else []
    for event in conversation.events:
        if event.kind in ("user", "assistant"):
            text, role = event.text.strip(), event.kind
            if found and found[-1].role == role and not found[-1].tool_calls:
                text = f"{found.pop().content}\n\n{text}"
            found.append(Message(role=role, content=text))
            continue
        made = call(event, conversation.cwd)
        found.append(Message(role="assistant", tool_calls=(made,), weight=0 if event.ref in unwanted else None))
        found.append(Message(role="tool", tool_call_id=made.id, content=_result(event, size, needed)))
    return found


def _earlier(events: Iterable[StoredEvent], needed: Set[str]) -> str:
    """A quotation, so that it is read and not trained on. Of a call it has only the lines that are needed."""
    parts = []
    for event in events:
        if event.kind in ("user", "assistant"):
            parts.append(f"[{event.kind}]\n{event.text.strip()}")
        elif event.kind == "edit":
            names = ", ".join(file.path for file in patches.parse(event.call))
            parts.append(f"[patch of {names}]\n{excerpts.shortened(event.call, 0, needed)}")
        else:
            opening, _, rest = event.text.partition("\n")
            parts.append(f"[{opening[:_OPENING]}]\n{excerpts.shortened(rest, 0, needed)}")
    return "\n\n".join(["<earlier_in_session>", *parts, "</earlier_in_session>"])


def _result(event: StoredEvent, size: int, needed: Set[str]) -> str:
    output = excerpts.shortened(event.output.strip(), size, needed)
    status = f"Exit code {event.exit_code}" if event.exit_code else "Failed" if event.ok is False else ""
    return "\n".join(filter(None, (status, output))) or ("(no result was recorded)" if event.pending else "(no output)")


def tools(conversation: Sequence[Message], cwd: str | None) -> tuple[Tool, ...]:
    """A definition for each tool that is called, with the parameters that it was called with."""
    seen: dict[str, dict[str, dict[str, object]]] = {}
    for made in (made for message in conversation for made in message.tool_calls or ()):
        properties = seen.setdefault(made.function.name, {})
        for name, value in json.loads(made.function.arguments).items():
            kind = _JSON_TYPES.get(type(value), "string")
            properties.setdefault(name, {"type": kind, "items": {}} if kind == "array" else {"type": kind})
    where = f" The project's folder is {cwd}." if cwd else ""
    described = ((name, _DESCRIPTIONS[name] + where if name in _DESCRIPTIONS else f"The {name} tool.") for name in seen)
    return tuple(Tool("function", Signature(name, text, Parameters("object", seen[name]))) for name, text in described)
