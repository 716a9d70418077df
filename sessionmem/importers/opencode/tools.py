"""Tool calls of either version. A call and its result are one part of a message."""

import re

from sessionmem.importers import calls
from sessionmem.importers.calls import Place, first
from sessionmem.importers.content import as_dict, as_list, as_str, as_time
from sessionmem.importers.lines import Json, blocks_text, integer
from sessionmem.importers.protocol import Draft
from sessionmem.text import patches

TOOLS: calls.Tools = {
    **dict.fromkeys(("bash", "shell"), "shell"),
    **dict.fromkeys(("edit", "multiedit"), "replace"),
    **dict.fromkeys(("apply_patch", "patch"), "patch"),
    **dict.fromkeys(("task", "subagent"), "task"),
    "write": "write",
    "read": "read",
    "todowrite": "plan",
    "skill": "skill",
    "question": "form",
}

_SHELL_NOTE = re.compile(r"Exited with code -?\d+")


def call_of(at: Place, key: str, part: Json, background: dict[str, Draft]) -> Draft:
    """A command that failed is `completed` all the same. So is one that goes on, which is kept in `background`."""
    state, tool = as_dict(part.get("state")), first(part, "tool", "name")
    status, details, arguments = state.get("status"), as_dict(state.get("metadata")), as_dict(state.get("input"))
    call = at.call(key, tool, {"name": arguments["id"]} if tool == "skill" and "id" in arguments else arguments, TOOLS)
    blocks = as_list(state.get("content"))
    if len(blocks) > 1 and _SHELL_NOTE.fullmatch(first(as_dict(blocks[-1]), "text")):
        blocks = blocks[:-1]
    output = first(state, "output") or blocks_text(blocks) or first(details, "output")
    if status == "completed" and details.get("status") == "running" and call.kind == "command":
        return calls.wait(background, first(details, "shellID") or key, call)
    if status == "completed":
        at.finish(call, output, None if call.kind == "command" else True, integer(details.get("exit")))
        _restate(call, tool, arguments, details)
    elif status == "error":
        at.finish(call, "\n".join(filter(None, [reason(state.get("error")), output])), False)
        _keep_sort(call, TOOLS.get(tool))
    call.ended = None if call.pending else time_of(part, "end", "completed")
    return call


def user_shell(at: Place, key: str, message: Json) -> Draft:
    """Version 2's message for a command of the person's own."""
    call = at.draft(key, "command", first(message, "command"), "user_shell")
    if message.get("status") == "running":
        call.pending = True
        return call
    output = first(message, "output") or first(as_dict(message.get("output")), "output")
    at.finish(call, output, None, integer(message.get("exit")))
    call.ended = time_of(message, "completed")
    return call


def time_of(part: Json, *names: str) -> str | None:
    time = as_dict(part.get("time")) or as_dict(as_dict(part.get("state")).get("time"))
    return next(filter(None, (as_time(time.get(name)) for name in names)), None)


def reason(error: object) -> str:
    fields = as_dict(error)
    return as_str(error) or first(fields | as_dict(fields.get("data")), "message", "name", "type")


def _keep_sort(call: Draft, sort: calls.Sort | None) -> None:
    """A command or an edit that failed before it had its arguments is one all the same."""
    if call.kind == "tool" and sort == "shell":
        call.kind, call.name, call.text = "command", "shell", ""
    elif call.kind == "tool" and sort in ("replace", "write", "patch"):
        call.kind, call.text = "edit", patches.write([])


def _restate(call: Draft, tool: str, arguments: Json, details: Json) -> None:
    """The tool's own diff has whole lines, but some are stripped of the indentation that they share."""
    change = as_dict(details.get("filediff")) or as_dict(next(iter(as_list(details.get("files"))), None))
    diff = first(change, "patch") or first(details, "diff")
    if tool == "edit" and "before" in change:
        calls.with_versions(call, first(change, "before"), first(change, "after"))
    elif tool == "edit" and all(line in diff for line in first(arguments, "newString").split("\n", 3)[:3]):
        calls.with_diff(call, diff)
