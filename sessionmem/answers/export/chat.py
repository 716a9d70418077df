"""Events as Chat Completions messages. Every producer's commands and patches become calls of the same two tools."""

import json
import re
from collections.abc import Collection, Iterable, Sequence

from sessionmem.answers.export.chat_types import Function, Message, Parameters, Signature, Tool, ToolCall
from sessionmem.model import StoredEvent

OUTPUT_SIZES = (4000, 1500, 500)
"""The characters that are kept of a result: the first that lets the conversation fit."""

_HOUSEKEEPING = re.compile(r"/(?:compact|clear|model|resume|exit|plugin|reload-plugins)(?:\s|$)")
_SHARED = {"command": ("shell", "command"), "edit": ("apply_patch", "patch")}
_DESCRIPTIONS = {
    "shell": "Run a shell command in the project's folder.",
    "apply_patch": "Change files with a patch in the `*** Begin Patch` form.",
}
_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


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
    return None if event.call.strip() else "empty messages"


def call(event: StoredEvent) -> ToolCall:
    arguments: object
    if event.kind in _SHARED:
        name, parameter = _SHARED[event.kind]
        arguments = {parameter: event.call}
    else:
        name = re.sub(r"[^a-zA-Z0-9_-]", "_", event.name or "tool")[:64]
        text = event.call.removeprefix(f"{event.name} ") if event.call != event.name else "{}"
        try:
            arguments = json.loads(text)
        except (ValueError, RecursionError):
            arguments = None
        arguments = arguments if isinstance(arguments, dict) else {"input": text}
    return ToolCall(f"call_{event.ref}", "function", Function(name, json.dumps(arguments, ensure_ascii=False)))


def messages(
    events: Iterable[StoredEvent], unwanted: Collection[str] = (), size: int = OUTPUT_SIZES[0]
) -> list[Message]:
    """Each call is followed by its result. The calls whose refs are `unwanted` get weight 0."""
    found: list[Message] = []
    for event in events:
        if event.kind in ("user", "assistant"):
            text, role = event.text.strip(), event.kind
            if found and found[-1].role == role and not found[-1].tool_calls:
                text = f"{found.pop().content}\n\n{text}"
            found.append(Message(role=role, content=text))
            continue
        spoke = found and found[-1].role == "assistant" and not found[-1].tool_calls
        made = call(event)
        content = found.pop().content if spoke else None
        found.append(
            Message(role="assistant", content=content, tool_calls=(made,), weight=0 if event.ref in unwanted else None)
        )
        found.append(Message(role="tool", tool_call_id=made.id, content=_result(event, size)))
    return found


def _result(event: StoredEvent, size: int) -> str:
    output = event.output.strip()
    if len(output) > size:
        half = size // 2
        output = f"{output[:half]}\n[… {len(output) - 2 * half:,} characters left out …]\n{output[-half:]}"
    status = f"Exit code {event.exit_code}" if event.exit_code else "Failed" if event.ok is False else ""
    return "\n".join(filter(None, (status, output))) or ("(no result was recorded)" if event.pending else "(no output)")


def tools(conversation: Sequence[Message]) -> tuple[Tool, ...]:
    """A definition for each tool that is called, with the parameters that it was called with."""
    seen: dict[str, dict[str, dict[str, object]]] = {}
    for made in (made for message in conversation for made in message.tool_calls or ()):
        properties = seen.setdefault(made.function.name, {})
        for name, value in json.loads(made.function.arguments).items():
            kind = _JSON_TYPES.get(type(value), "string")
            properties.setdefault(name, {"type": kind, "items": {}} if kind == "array" else {"type": kind})
    described = ((name, _DESCRIPTIONS.get(name, f"The {name} tool.")) for name in seen)
    return tuple(Tool("function", Signature(name, text, Parameters("object", seen[name]))) for name, text in described)
