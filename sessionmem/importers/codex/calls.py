"""Tool calls. A call, its polls, its end event and its outputs are joined by id into one event."""

import re

from sessionmem.importers.codex import open_calls, scripts
from sessionmem.importers.codex.outputs import Outcome, outcome
from sessionmem.importers.codex.state import Call, Cursor
from sessionmem.importers.content import as_dict, as_list, as_str, try_decode
from sessionmem.importers.lines import Json, blocks_text, integer, readable, strings, trim

POLLS = {"write_stdin": "session_id", "wait": "cell_id"}
"""The tools that continue an earlier call, and the argument that says which."""

QUESTION = "request_user_input"
"""Its result holds what the person chose or typed."""

KILLED = -1
"""What Codex records for a process that gave no exit code."""

_USER_SHELL = re.compile(r"\s*<user_shell_command>\n<command>\n(.*?)\n</command>\n<result>\n", re.DOTALL)


def call_item(at: Cursor, item: Json) -> None:
    state = at.state
    call_id, tool = as_str(item.get("call_id") or item.get("id")), as_str(item.get("name"))
    namespace = as_str(item.get("namespace"))
    if namespace.startswith("mcp__"):
        tool = f"{namespace.removesuffix('__')}__{tool.removeprefix('__')}"
    state.polls.pop(call_id, None)
    if "input" in item:
        arguments = item["input"]
        if tool == "exec":
            open_calls.start(at, call_id, "tool", scripts.NAME, f"exec {readable(arguments)}")
            state.script = call_id
            return
    else:
        arguments = item.get("arguments")
        if isinstance(arguments, str) and (decoded := try_decode(arguments)) is not None:
            arguments = decoded
    if not (tool in POLLS and _poll(at, call_id, tool, as_dict(arguments))):
        open_calls.start_tool(at, call_id, tool or "tool", arguments)


def _poll(at: Cursor, poll_id: str, tool: str, arguments: Json) -> bool:
    state = at.state
    process = arguments.get(POLLS[tool])
    if process in (None, "") or not (call := open_calls.running(state, process)):
        return False
    state.polls[poll_id] = call.id
    trim(state.polls, open_calls.MAX_OPEN)
    at.extend(call.draft)
    if call.draft.name == scripts.NAME:
        state.script = call.id
    elif typed := as_str(arguments.get("chars")).strip():
        open_calls.answer(at, call, Outcome(f"[input] {readable(typed)}\n", process=call.process))
    return True


def output_item(at: Cursor, item: Json) -> None:
    state = at.state
    own_id, output = as_str(item.get("call_id")), item.get("output")
    call_id = state.polls.pop(own_id, own_id)
    call = open_calls.find(state, call_id)
    if call is None and not own_id:  # A client gives the model context in this form.
        at.draft("context", blocks_text(output), "environment")
    elif call is None:
        call = open_calls.start_tool(at, call_id, as_str(item.get("name")) or "tool", None)
        open_calls.answer(at, call, outcome(output))
    elif call.draft.name == scripts.NAME:
        scripts.answer(at, call, output)
    else:
        result = outcome(output)
        if call_id != own_id and result.exit_code is None and not result.process:
            result = Outcome(result.text + "\n", process=call.process)  # The poll failed, not the command.
        elif call.draft.kind == "tool":
            result.process = ""
            if call.draft.name in open_calls.AGENT_TOOLS:
                result.text = strings(try_decode(result.text)) or result.text
            elif call.draft.name == QUESTION and (answers := _answers(call, result.text)):
                at.draft("user", answers)
        open_calls.answer(at, call, result)


def _answers(call: Call, output: str) -> str:
    """In the order of the questions, which the result does not keep."""
    given = as_dict(as_dict(try_decode(output)).get("answers"))
    asked = as_list(as_dict(try_decode(call.draft.text.partition(" ")[2])).get("questions"))
    order = dict.fromkeys([*(as_str(as_dict(question).get("id")) for question in asked), *given])
    return strings([given[name] for name in order if name in given])


def action_item(at: Cursor, item: Json) -> None:
    """A call of one of the service's own tools, whose arguments are not a JSON string."""
    kind, call_id = as_str(item.get("type")), as_str(item.get("call_id"))
    tool = kind.removesuffix("_call")
    arguments = item.get("action") or item.get("arguments") or item.get("revised_prompt")
    if call_id:
        open_calls.start_tool(at, call_id, tool, arguments)
    else:
        _hosted(at, tool, arguments, is_event=False)


def web_search_end(at: Cursor, event: Json) -> None:
    _hosted(at, "web_search", event.get("action") or {"query": event.get("query")}, is_event=True)


def _hosted(at: Cursor, tool: str, arguments: object, *, is_event: bool) -> None:
    """The event and the model item of a hosted tool are adjacent, and often share no id."""
    last = at.state.finished.get(tool)
    if last and not last.answered and last.settled != is_event and at.record.index - last.draft.records[-1] <= 1:
        last.answered = True
        at.extend(last.draft).text = max(last.draft.text, f"{tool} {readable(arguments)}", key=len)
    else:
        call = open_calls.start_tool(at, tool, tool, arguments)
        call.settled = is_event
        open_calls.finish(at.state, call)


def tool_search_output(at: Cursor, item: Json) -> None:
    output_item(at, {"call_id": item.get("call_id"), "name": "tool_search", "output": tool_names(item.get("tools"))})


def tool_names(tools: object) -> str:
    """The names in a list of tool definitions, a line each."""
    names = []
    for tool in map(as_dict, as_list(tools)):
        name = as_str(tool.get("name") or tool.get("type"))
        prefix = f"{name.removesuffix('__')}__" if name.startswith("mcp__") else ""
        inner = [prefix + as_str(as_dict(member).get("name")) for member in as_list(tool.get("tools"))]
        names += inner or [name]
    return "\n".join(filter(None, names))


def command_end(at: Cursor, event: Json) -> None:
    state = at.state
    state.has_command_events = True
    call_id = _event_id(event)
    if call_id in state.polls or event.get("source") == "unified_exec_interaction":
        attach_event(at, event)
        return
    call = open_calls.find(state, call_id)
    if call is None or (call.settled and not call.process):
        command = open_calls.command_line(event.get("command"))
        if claimed := _claim(at, command, event.get("process_id")):
            call = claimed
        elif (call_id in state.forgotten) or not command or (call and call.draft.text == command):
            return
        else:
            call = open_calls.start_command(at, call_id, command, open_calls.folder(at, event))
            call.answered = True
            if event.get("source") == "user_shell":
                call.draft.name = "user_shell"
            else:
                scripts.adopt(at, call)
    code = integer(event.get("exit_code"))
    ok = None if code is None else code == 0
    if code == KILLED:
        never_ended = (call.answered and call.draft.pending) or event.get("status") == "declined"
        code, ok = None, None if never_ended else False
    output = as_str(event.get("aggregated_output")) or as_str(event.get("stdout")) + as_str(event.get("stderr"))
    awaited = call.process and not call.guessed  # A poll may yet collect it.
    open_calls.settle(at, call, output, ok, code if call.draft.kind == "command" else None)
    call.process = call.process or str(event.get("process_id") or "")
    if call.answered and not awaited:
        open_calls.finish(state, call)


def _claim(at: Cursor, command: str, process: object) -> Call | None:
    """The command, known so far only from a script's source, that this end event belongs to."""
    for call in (*at.state.open.values(), *at.state.finished.values()):
        if call.guessed and not call.settled and call.draft.kind == "command":
            same = call.process == process if call.process else call.draft.text == command and call.draft.ok is None
            if same:
                return call
    return None


def patch_end(at: Cursor, event: Json) -> None:
    call_id = _event_id(event)
    call = open_calls.find(at.state, f"{call_id}/patch") or open_calls.find(at.state, call_id)
    if call is None:
        call = open_calls.start_edit(at, call_id, open_calls.patch_of(event.get("changes")), at.state.cwd)
        _adopt_finished(at, call)
    ok = event["success"] is True if "success" in event else _succeeded(event)
    if call.draft.kind == "edit":
        open_calls.settle(at, call, as_str(event.get("stdout")) + as_str(event.get("stderr")), ok)


def mcp_end(at: Cursor, event: Json) -> None:
    call_id, invocation = _event_id(event), as_dict(event.get("invocation")) or event
    call = open_calls.find(at.state, call_id)
    if call is None:
        tool = f"mcp__{as_str(invocation.get('server'))}__{as_str(invocation.get('tool'))}"
        call = open_calls.start_tool(at, call_id, tool, invocation.get("arguments"))
        _adopt_finished(at, call)
    wrapped = as_dict(event.get("result"))
    result = as_dict(wrapped.get("Ok")) or wrapped
    error = as_str(wrapped.get("Err")) or as_str(as_dict(event.get("error")).get("message"))
    ok = not (error or result.get("isError") or result.get("is_error")) and _succeeded(event) is not False
    open_calls.settle(at, call, error or blocks_text(result.get("content") or result.get("structuredContent")), ok)


def image_viewed(at: Cursor, event: Json) -> None:
    call_id = _event_id(event)
    if call := open_calls.find(at.state, call_id):
        at.extend(call.draft)
    else:
        path = open_calls.folder(at, {"cwd": event.get("path")})
        _adopt_finished(at, open_calls.start_tool(at, call_id, "view_image", {"path": path}))


def _adopt_finished(at: Cursor, call: Call) -> None:
    scripts.adopt(at, call)
    open_calls.finish(at.state, call)


def _succeeded(event: Json) -> bool | None:
    return {"completed": True, "failed": False, "declined": False}.get(as_str(event.get("status")))


def attach_event(at: Cursor, event: Json) -> None:
    """An event that only repeats a call."""
    call_id = _event_id(event)
    if call_id and (call := open_calls.find(at.state, at.state.polls.get(call_id, call_id))):
        at.extend(call.draft)


def _event_id(event: Json) -> str:
    return as_str(event.get("call_id") or event.get("id"))


def user_shell(at: Cursor, text: str) -> bool:
    """A command that the person ran, as it is told to the model. False if the text is not of that form."""
    match = _USER_SHELL.match(text)
    if not match:
        return False
    for call in reversed(at.state.finished.values()):
        draft = call.draft
        if call.settled and draft.name == "user_shell" and draft.text == match[1] and len(draft.lines) == 1:
            at.extend(draft)
            return True
    call = open_calls.start(at, "user_shell", "command", "user_shell", match[1])
    open_calls.answer(at, call, outcome(text[match.end() :].rpartition("\n</result>")[0]))
    return True
