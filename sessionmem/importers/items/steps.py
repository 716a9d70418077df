"""What one item holds: messages, calls, results and token counts."""

import shlex
from collections.abc import Callable, Iterator
from typing import Literal

from msgspec import Struct

from sessionmem.importers.content import as_dict, as_id, as_int, as_list, as_str, as_time, compact, digest, text_of
from sessionmem.importers.lines import Json
from sessionmem.importers.protocol import Usage
from sessionmem.model import Kind
from sessionmem.text import patches

_ROLES: dict[str, tuple[Kind, str | None]] = {
    "user": ("user", None),
    "human": ("user", None),
    "assistant": ("assistant", None),
    "model": ("assistant", None),
    "ai": ("assistant", None),
    "system": ("context", "system"),
    "developer": ("context", "system"),
}
_PHASES = {"commentary": "commentary", "final_answer": "final"}
_TIME_FIELDS = ("timestamp", "created_at", "create_time", "time", "created")
_NESTED_HISTORY = ("<CONVERSATION HISTORY>", "</CONVERSATION HISTORY>")
_FAILURES = ("An error occurred while running the tool", "Tool execution was not approved")
_STATUSES = {"completed": True, "failed": False}
_PATCH_ACTIONS: dict[str, patches.Action] = {"create_file": "add", "delete_file": "delete"}
_SHELL_FLAGS = ("-c", "-lc")


class Step(Struct, kw_only=True):
    """A whole event, a call whose result comes in another item, or such a result."""

    stage: Literal["whole", "call", "result"] = "whole"
    kind: Kind = "tool"
    name: str | None = None
    text: str = ""
    output: str = ""
    call_id: str = ""
    speaker: str | None = None
    files: list[str] = []
    ok: bool | None = None
    exit_code: int | None = None

    @property
    def fingerprint(self) -> str:
        """Equal for the same step, however the item around it is shaped."""
        return digest(self.stage, self.kind, self.text, self.output, self.call_id)


def is_item(value: object) -> bool:
    """Whether a value has the shape of a message, a call or a result."""
    item = as_dict(value)
    if "role" in item:
        known = as_str(item["role"]).lower() in (*_ROLES, "tool", "function")
        return known and ("content" in item or "tool_calls" in item)
    return as_str(item.get("type")) in _READERS and not item.keys().isdisjoint(("call_id", "id", "summary"))


def time_of(item: Json) -> str | None:
    """The time that an application put on an item, under one of the usual names."""
    return next((time for field in _TIME_FIELDS if field in item and (time := as_time(item[field]))), None)


def token_usage(value: object, session: str, key: str, time: str | None, model: str | None = None) -> Iterator[Usage]:
    """The `Usage` for a `usage` object, if there is one."""
    if fields := as_dict(value):
        details = fields.get("input_tokens_details") or fields.get("prompt_tokens_details")
        yield Usage(
            session=session,
            key=key,
            time=time,
            model=model,
            input=as_int(fields.get("input_tokens", fields.get("prompt_tokens"))) or 0,
            cached=sum(as_int(as_dict(each).get("cached_tokens")) or 0 for each in as_list(details) or [details]),
            output=as_int(fields.get("output_tokens", fields.get("completion_tokens"))) or 0,
        )


def steps(item: Json) -> list[Step]:
    """Raises `ValueError` for what is no item at all. An item of an unknown type is kept as `other`."""
    kind = as_str(item.get("type"))
    if kind in _READERS:
        return list(_READERS[kind](item))
    if "role" in item:
        return list(_message(item))
    if not kind:
        raise ValueError("not a message: it has neither a role nor a type")
    return [Step(kind="other", name=kind, text=text_of(item.get("content")) or text_of(item) or kind)]


def _message(item: Json) -> Iterator[Step]:
    role, content = as_str(item.get("role")).lower(), item.get("content")
    if role in ("tool", "function"):
        yield _result(as_id(item.get("tool_call_id")) or as_str(item.get("name")), content, item)
        return
    blocks = [as_dict(block) for block in as_list(content)]
    for block in blocks:
        if block.get("type") == "tool_result":
            yield _result(as_id(block.get("tool_use_id")), block.get("content"), block)
    if thought := as_str(item.get("reasoning_content")) or as_str(item.get("reasoning")):
        yield Step(kind="reasoning", text=thought)
    text = text_of(content) or as_str(item.get("refusal")) or as_str(as_dict(item.get("audio")).get("transcript"))
    if text.strip():
        kind, name = _ROLES.get(role, ("other", role or None))
        if kind == "assistant":
            name = _PHASES.get(as_str(item.get("phase")))
            kind = "compaction" if all(tag in text for tag in _NESTED_HISTORY) else kind
        yield Step(kind=kind, name=name, text=text, speaker=as_str(item.get("name")) or None)
    for call in map(as_dict, as_list(item.get("tool_calls"))):
        yield _call(as_id(call.get("id")), as_dict(call.get("function") or call.get("custom")) or call)
    if function := as_dict(item.get("function_call")):
        yield _call(as_str(function.get("name")), function)
    yield from (_call(as_id(block.get("id")), block) for block in blocks if block.get("type") == "tool_use")


def _call_id(item: Json) -> str:
    return as_id(item.get("call_id")) or as_id(item.get("callId")) or as_id(item.get("id"))


def _call(call_id: str, fields: Json, name: str = "") -> Step:
    name = name or as_str(fields.get("name")) or as_str(fields.get("type")).removesuffix("_call") or "tool"
    arguments = next((fields[field] for field in ("arguments", "input", "action") if field in fields), None)
    return Step(stage="call", call_id=call_id, name=name, text=f"{name} {compact(arguments)}".rstrip())


def _result(call_id: str, content: object, fields: Json) -> Step:
    output = text_of(content) or compact(content or None)
    failed = output.startswith(_FAILURES) or fields.get("status") == "failed" or fields.get("is_error") is True
    name = as_str(fields.get("name")) or None
    return Step(stage="result", call_id=call_id, name=name, output=output, ok=False if failed else None)


def _plain_call(item: Json) -> Iterator[Step]:
    yield _call(_call_id(item), item)


def _plain_result(item: Json) -> Iterator[Step]:
    yield _result(_call_id(item), item.get("output"), item)


def _reasoning(item: Json) -> Iterator[Step]:
    if text := text_of(item.get("summary")) or text_of(item.get("content")):
        yield Step(kind="reasoning", text=text)


def _compaction(item: Json) -> Iterator[Step]:
    yield Step(kind="compaction", text=text_of(item.get("summary")), call_id=_call_id(item))


def _shell(item: Json) -> Iterator[Step]:
    action = as_dict(item.get("action"))
    words = [as_str(word) for word in as_list(action.get("command"))]
    line = words[2] if len(words) == 3 and words[1] in _SHELL_FLAGS else shlex.join(words)
    text = "\n".join(map(as_str, as_list(action.get("commands")))) or line
    yield Step(stage="call", kind="command", name="shell", call_id=_call_id(item), text=text)


def _shell_result(item: Json) -> Iterator[Step]:
    """Several commands are one event, which failed if any of them did."""
    step = _result(_call_id(item), item.get("output"), item)
    if runs := [as_dict(run) for run in as_list(item.get("output"))]:
        streams = (as_str(run.get(stream)) for run in runs for stream in ("stdout", "stderr"))
        step.output = "\n".join(stream.rstrip("\n") for stream in streams if stream)
        outcomes = [as_dict(run.get("outcome")) for run in runs]
        codes = [as_int(outcome.get("exit_code")) for outcome in outcomes]
        step.exit_code = next(filter(None, codes), None if None in codes else 0)
        if step.exit_code is not None:
            step.ok = step.exit_code == 0
        elif any(outcome.get("type") == "timeout" for outcome in outcomes):
            step.ok = False
    yield step


def _patch(item: Json) -> Iterator[Step]:
    operation = as_dict(item.get("operation"))
    path, action = as_str(operation.get("path")), _PATCH_ACTIONS.get(as_str(operation.get("type")), "update")
    text = patches.write([patches.FilePatch(action, path, as_str(operation.get("diff")).rstrip("\n"))])
    yield Step(stage="call", kind="edit", name="apply_patch", call_id=_call_id(item), text=text, files=[path])


def _patch_result(item: Json) -> Iterator[Step]:
    step = _result(_call_id(item), item.get("output"), item)
    step.ok = _STATUSES.get(as_str(item.get("status")), step.ok)
    yield step


def _hosted(arguments: str, results: str) -> Callable[[Json], Iterator[Step]]:
    """A reader for a tool that OpenAI ran, whose one item holds both call and result in the fields named."""

    def read(item: Json) -> Iterator[Step]:
        name = _mcp_name(item) if "server_label" in item else item["type"].removesuffix("_call")
        step = _call(_call_id(item), {"arguments": item.get(arguments)}, name)
        found = item.get(results)
        parts = [as_dict(part).get("logs") or part for part in found] if isinstance(found, list) else found
        step.stage, step.output = "whole", compact(item.get("error")) or text_of(parts)
        step.ok = False if item.get("error") else _STATUSES.get(as_str(item.get("status")))
        yield step

    return read


def _mcp_name(item: Json, tool: object = None) -> str:
    return f"mcp__{as_str(item.get('server_label'))}__{as_str(tool or item.get('name'))}"


def _tool_names(item: Json) -> list[str]:
    return [name for tool in as_list(item.get("tools")) if (name := as_str(as_dict(tool).get("name")))]


def _mcp_tools(item: Json) -> Iterator[Step]:
    yield Step(kind="context", name="tools", text="\n".join(_mcp_name(item, tool) for tool in _tool_names(item)))


def _found_tools(item: Json) -> Iterator[Step]:
    yield _result(_call_id(item), _tool_names(item), item)


def _approval_request(item: Json) -> Iterator[Step]:
    yield Step(kind="other", name="approval", text=f"May {_call('', item, _mcp_name(item)).text} run?")


def _approval_response(item: Json) -> Iterator[Step]:
    verdict = "Approved." if item.get("approve") else "Not approved."
    yield Step(kind="other", name="approval", text=f"{verdict} {as_str(item.get('reason'))}".rstrip())


_READERS: dict[str, Callable[[Json], Iterator[Step]]] = {
    "reasoning": _reasoning,
    "compaction": _compaction,
    "function_call": _plain_call,
    "function_call_output": _plain_result,
    "function_call_result": _plain_result,
    "custom_tool_call": _plain_call,
    "custom_tool_call_output": _plain_result,
    "computer_call": _plain_call,
    "computer_call_output": _plain_result,
    "tool_search_call": _plain_call,
    "tool_search_output": _found_tools,
    "shell_call": _shell,
    "shell_call_output": _shell_result,
    "local_shell_call": _shell,
    "local_shell_call_output": _plain_result,
    "apply_patch_call": _patch,
    "apply_patch_call_output": _patch_result,
    "web_search_call": _hosted("action", "results"),
    "file_search_call": _hosted("queries", "results"),
    "code_interpreter_call": _hosted("code", "outputs"),
    "image_generation_call": _hosted("revised_prompt", "results"),
    "mcp_call": _hosted("arguments", "output"),
    "mcp_list_tools": _mcp_tools,
    "mcp_approval_request": _approval_request,
    "mcp_approval_response": _approval_response,
    "item_reference": lambda _: iter(()),
}
