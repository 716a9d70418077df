"""Items of the Responses and Chat Completions APIs, wherever they are stored.

`steps(item)` says what one item holds, and a `Thread` turns the steps of one conversation into drafts:

    thread = Thread(session="s1")
    for draft in thread.read(item, Place.of(record), key="row-7"):
        ...

A `Thread` is a msgspec Struct, so a reader's state can be its threads, encoded.
"""

import shlex
from collections.abc import Iterator
from typing import Any, Literal, Self

from msgspec import Struct
from msgspec.structs import replace

from sessionmem.importers.content import (
    as_dict,
    as_id,
    as_int,
    as_list,
    as_str,
    as_time,
    compact,
    digest,
    text_of,
    try_decode,
)
from sessionmem.importers.lines import Json, trim
from sessionmem.importers.protocol import Draft, Fault, Record, Usage
from sessionmem.model import Kind
from sessionmem.text import patches

SDK_PRODUCER = "agents-sdk"

__all__ = ["SDK_PRODUCER", "Place", "Step", "Thread", "is_item", "steps", "time_of", "token_usage"]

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
_OUTPUTS = ("function_call_output", "custom_tool_call_output", "computer_call_output", "local_shell_call_output")
# Tools that OpenAI ran. One item holds both the arguments and the results, in these fields.
_HOSTED = {
    "web_search_call": ("action", "results"),
    "file_search_call": ("queries", "results"),
    "code_interpreter_call": ("code", "outputs"),
    "image_generation_call": ("revised_prompt", "results"),
    "mcp_call": ("arguments", "output"),
}

_OPEN_CALLS = 512  # more than any model makes at once; older ones will not be answered
_HANDOFF_RESULT = '{"assistant"'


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
    return not item.keys().isdisjoint(("call_id", "id", "summary")) and _typed_steps(item) is not None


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
    if (found := _typed_steps(item)) is not None:
        return found
    if "role" in item:
        return list(_message(item))
    if not (kind := as_str(item.get("type"))):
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


def _call(call_id: str, fields: Json, name: str = "") -> Step:
    name = name or as_str(fields.get("name")) or as_str(fields.get("type")).removesuffix("_call") or "tool"
    arguments = next((fields[field] for field in ("arguments", "input", "action") if field in fields), None)
    return Step(stage="call", call_id=call_id, name=name, text=f"{name} {compact(arguments)}".rstrip())


def _result(call_id: str, content: object, fields: Json) -> Step:
    output = text_of(content) or compact(content or None)
    failed = output.startswith(_FAILURES) or fields.get("status") == "failed" or fields.get("is_error") is True
    name = as_str(fields.get("name")) or None
    return Step(stage="result", call_id=call_id, name=name, output=output, ok=False if failed else None)


def _typed_steps(item: Json) -> list[Step] | None:
    """The steps of an item of the Responses API, by its `type`. None for a message or an unknown type."""
    call_id = as_id(item.get("call_id")) or as_id(item.get("callId")) or as_id(item.get("id"))
    match kind := as_str(item.get("type")):
        case "function_call" | "custom_tool_call" | "computer_call" | "tool_search_call":
            return [_call(call_id, item)]
        case _ if kind in _OUTPUTS or kind == "function_call_result":
            return [_result(call_id, item.get("output"), item)]
        case _ if kind in _HOSTED:
            return [_hosted(call_id, item, *_HOSTED[kind])]
        case "reasoning":
            text = text_of(item.get("summary")) or text_of(item.get("content"))
            return [Step(kind="reasoning", text=text)] if text else []
        case "compaction":
            return [Step(kind="compaction", text=text_of(item.get("summary")), call_id=call_id)]
        case "shell_call" | "local_shell_call":
            return [_shell(call_id, as_dict(item.get("action")))]
        case "shell_call_output":
            return [_shell_result(call_id, item)]
        case "apply_patch_call":
            return [_patch(call_id, as_dict(item.get("operation")))]
        case "apply_patch_call_output":
            step = _result(call_id, item.get("output"), item)
            return [replace(step, ok=_STATUSES.get(as_str(item.get("status")), step.ok))]
        case "tool_search_output":
            return [_result(call_id, _tool_names(item), item)]
        case "mcp_list_tools":
            return [Step(kind="context", name="tools", text="\n".join(_mcp_name(item, n) for n in _tool_names(item)))]
        case "mcp_approval_request":
            return [Step(kind="other", name="approval", text=f"May {_call('', item, _mcp_name(item)).text} run?")]
        case "mcp_approval_response":
            verdict = "Approved." if item.get("approve") else "Not approved."
            return [Step(kind="other", name="approval", text=f"{verdict} {as_str(item.get('reason'))}".rstrip())]
    return [] if kind == "item_reference" else None


def _shell(call_id: str, action: Json) -> Step:
    words = [as_str(word) for word in as_list(action.get("command"))]
    line = words[2] if len(words) == 3 and words[1] in _SHELL_FLAGS else shlex.join(words)
    text = "\n".join(map(as_str, as_list(action.get("commands")))) or line
    return Step(stage="call", kind="command", name="shell", call_id=call_id, text=text)


def _shell_result(call_id: str, item: Json) -> Step:
    """Several commands are one event, which failed if any of them did."""
    step = _result(call_id, item.get("output"), item)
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
    return step


def _patch(call_id: str, operation: Json) -> Step:
    path, action = as_str(operation.get("path")), _PATCH_ACTIONS.get(as_str(operation.get("type")), "update")
    text = patches.write([patches.FilePatch(action, path, as_str(operation.get("diff")).rstrip("\n"))])
    return Step(stage="call", kind="edit", name="apply_patch", call_id=call_id, text=text, files=[path])


def _hosted(call_id: str, item: Json, arguments: str, results: str) -> Step:
    name = _mcp_name(item) if "server_label" in item else item["type"].removesuffix("_call")
    step = _call(call_id, {"arguments": item.get(arguments)}, name)
    found = item.get(results)
    parts = [as_dict(part).get("logs") or part for part in found] if isinstance(found, list) else found
    ok = False if item.get("error") else _STATUSES.get(as_str(item.get("status")))
    return replace(step, stage="whole", output=compact(item.get("error")) or text_of(parts), ok=ok)


def _mcp_name(item: Json, tool: object = None) -> str:
    return f"mcp__{as_str(item.get('server_label'))}__{as_str(tool or item.get('name'))}"


def _tool_names(item: Json) -> list[str]:
    return [name for tool in as_list(item.get("tools")) if (name := as_str(as_dict(tool).get("name")))]


class Place(Struct, frozen=True, kw_only=True):
    """Where and when an item was found."""

    record: int
    line: int | None = None
    locator: str | None = None
    time: str | None = None
    speaker: str | None = None
    inherited: bool = False
    part: str = ""

    @classmethod
    def of(cls, record: Record, framing: str = "lines", pointer: str = "") -> Self:
        """The place of an item at a JSON `pointer` inside a record."""
        return cls(record=record.index, line=None if framing == "array" else record.line, locator=pointer or None)


class Thread(Struct, kw_only=True, omit_defaults=True):
    """What must be remembered between the items of one conversation."""

    session: str
    calls: dict[str, Draft] = {}  # those without a result yet, by call id
    speaker: str | None = None  # the agent that the last handoff of this turn named
    seen: dict[str, int] = {}  # how often each fingerprint was given a key

    def read(self, item: Any, place: Place, key: str | None = None) -> Iterator[Draft | Fault]:
        """The drafts that an item starts or completes.

        `key` is the item's lasting id. Without one, a step is known by what it says, its own time if it has one,
        and how often that came before, which is the same in every dump that has the same beginning.
        """
        try:
            found = steps(as_dict(item))
        except ValueError as error:
            yield Fault(str(error))
            return
        time = time_of(item)
        place = replace(place, time=time or place.time)
        for number, step in enumerate(found):
            yield self.add(step, place, self.count(step, time) if key is None else self.step_key(key, number))

    @staticmethod
    def step_key(key: str, number: int) -> str:
        """The key of one of an item's steps."""
        return f"{key}/{number}" if number else key

    def count(self, step: Step, time: str | None = None) -> str:
        """Note that a step was seen, and give its key."""
        fingerprint = step.fingerprint + (time or "")
        self.seen[fingerprint] = self.seen.get(fingerprint, 0) + 1
        return f"{fingerprint}-{self.seen[fingerprint]}"

    def add(self, step: Step, place: Place, key: str) -> Draft:
        """The draft for one step. A result whose call is unknown is an event of its own."""
        if step.kind == "user":
            self.speaker = None  # the application chooses who answers
        call = self.calls.pop(step.call_id, None) if step.stage == "result" else None
        draft = self._complete(call, step, place) if call else self._start(step, place, key)
        if step.stage == "call":
            self.calls[step.call_id] = draft
            trim(self.calls, _OPEN_CALLS)
        elif step.stage == "result" and step.output.startswith(_HANDOFF_RESULT):
            self.speaker = as_str(as_dict(try_decode(step.output)).get("assistant")) or self.speaker
        return draft

    def _start(self, step: Step, place: Place, key: str) -> Draft:
        by_agent = step.kind not in ("user", "context")
        return Draft(
            session=self.session,
            key=key,
            kind=step.kind,
            name=step.name,
            text=(step.name or "tool") if step.stage == "result" else step.text,
            output=step.output,
            files=step.files,
            ok=step.ok,
            exit_code=step.exit_code,
            pending=step.stage == "call",
            speaker=step.speaker or (place.speaker or self.speaker if by_agent else None),
            time=place.time,
            records=[place.record],
            lines=[] if place.line is None else [place.line],
            locator=place.locator,
            inherited=place.inherited,
            part=place.part,
        )

    @staticmethod
    def _complete(call: Draft, result: Step, place: Place) -> Draft:
        return replace(
            call,
            output=result.output,
            ok=result.ok,
            exit_code=result.exit_code,
            pending=False,
            ended=place.time,
            records=sorted({*call.records, place.record}),
            lines=call.lines if place.line is None else sorted({*call.lines, place.line}),
        )
