"""The calls in flight: starting one as a command, an edit or a tool, finding it again, and giving it its result."""

import re
import shlex
from urllib.parse import unquote

from sessionmem.importers.codex.outputs import Outcome
from sessionmem.importers.codex.state import Call, Cursor, State
from sessionmem.importers.content import as_dict, as_str
from sessionmem.importers.lines import Json, absolute, plan_text, readable, strings, trim, without_base64
from sessionmem.model import Kind
from sessionmem.text import patches

MAX_OPEN = 96
MAX_FINISHED = 12
MAX_FORGOTTEN = 256
MAX_OUTPUT = 256 * 1024
"""Of a command that is polled for ever, this much is kept: its start and its end."""

SHELL_TOOLS = frozenset({"shell", "shell_command", "exec_command", "container.exec", "local_shell", "unified_exec"})

AGENT_TOOLS = frozenset({"spawn_agent", "send_input", "send_message", "followup_task", "wait_agent", "close_agent"})
"""Their arguments and results are prose inside JSON."""

_SHELL = re.compile(r"(?:^|[\\/])(?:(?:ba|z|da|k|fi)?sh|pwsh|powershell|cmd)(?:\.exe)?$", re.IGNORECASE)
_SCRIPT_FLAGS = frozenset({"-c", "-lc", "-command", "/c"})

_INVOCATION = re.compile(r"(?:^|[\s;&|(])apply_?patch\b")
_ALONE = re.compile(
    r"\s*(?:cd\s+(\S+|'[^']*'|\"[^\"]*\")\s*&&\s*)?apply_?patch\s*+(?:<<-?\s*['\"]?\w+['\"]?|['\"])?\s*"
)
_CLOSING = re.compile(r"\s*+(?:\w+|['\"])?\s*")
_HUNK_HEADER = re.compile(r"^@@ -\d.*$", re.MULTILINE)


def find(state: State, call_id: str) -> Call | None:
    return state.open.get(call_id) or state.finished.get(call_id)


def running(state: State, process: object) -> Call | None:
    """The call that polls know as `process`."""
    calls = (*reversed(state.open.values()), *reversed(state.finished.values()))
    return next((call for call in calls if call.process == str(process)), None)


def start(at: Cursor, call_id: str, kind: Kind, name: str, text: str) -> Call:
    state = at.state
    call = Call(call_id, at.draft(kind, text, name, call_id))
    call.draft.pending = True
    state.finished.pop(call_id, None)
    state.open.pop(call_id, None)
    state.open[call_id] = call
    trim(state.open, MAX_OPEN)
    return call


def start_tool(at: Cursor, call_id: str, tool: str, arguments: object) -> Call:
    """Start the command, edit or other event that a call of `tool` stands for."""
    fields = as_dict(arguments)
    if tool in SHELL_TOOLS and (command := command_line(fields.get("cmd") or fields.get("command"))):
        return start_command(at, call_id, command, folder(at, fields))
    if tool == "apply_patch" and (patch := as_str(arguments) or as_str(fields.get("input") or fields.get("patch"))):
        return start_edit(at, call_id, patch, at.state.cwd)
    if tool == "update_plan" and (plan := plan_text(fields.get("plan"), "step")):
        return start(at, call_id, "tool", "plan", plan)
    if tool in ("read_file", "view_image") and (path := as_str(fields.get("path") or fields.get("file_path"))):
        call = start(at, call_id, "tool", "read", f"{tool} {path}")
        call.draft.files = [absolute(path, at.state.cwd)]
        return call
    if "__" in tool and not tool.startswith("mcp__"):
        tool = f"mcp__{tool}"
    if as_str(fields.get("message")).startswith("gAAAAA"):
        arguments = fields | {"message": "[encrypted]"}
    if tool in AGENT_TOOLS and fields:
        arguments = strings(arguments)
    return start(at, call_id, "tool", tool, f"{tool} {readable(arguments)}".rstrip())


def start_command(at: Cursor, call_id: str, command: str, cwd: str | None) -> Call:
    if carried := _patch_in(command, cwd):
        patch, patch_cwd, alone = carried
        edit = start_edit(at, call_id if alone else f"{call_id}/patch", patch, patch_cwd)
        if alone:
            return edit
    call = start(at, call_id, "command", "shell", without_base64(command))
    call.draft.cwd = cwd
    return call


def start_edit(at: Cursor, call_id: str, patch: str, cwd: str | None) -> Call:
    call = start(at, call_id, "edit", "apply_patch", without_base64(patch).strip())
    call.draft.cwd, call.draft.files = cwd, patched_files(patch, cwd)
    return call


def answer(at: Cursor, call: Call, result: Outcome) -> None:
    """Add the output of the call or of a poll. An outcome that an end event gave is kept."""
    draft = at.extend(call.draft)
    printed = call.printed or ("" if call.reported else draft.output)
    printed += "\n" + result.text if printed and result.text and draft.kind != "command" else result.text
    if len(printed) > MAX_OUTPUT and call.answered:
        printed = f"{printed[: MAX_OUTPUT // 2]}\n[…]\n{printed[-MAX_OUTPUT // 2 :]}"
    if len(printed) >= call.reported:
        draft.output, call.reported = printed, 0
    call.printed = printed if call.reported and result.process else ""
    call.answered = True
    if not call.settled:
        draft.ended = at.state.time
    if result.process or (result.aborted and draft.kind == "command" and not call.settled):
        call.process = result.process or call.process
        return
    if not call.settled and (draft.pending or result.exit_code is not None):
        draft.ok = result.ok
        draft.exit_code = result.exit_code if draft.kind == "command" else None
        if result.declined:  # A check that never ran has not failed.
            draft.ok = None if draft.kind == "command" else False
        elif draft.kind == "edit" and result.ok is None and not result.aborted:
            draft.ok = "Success. Updated" in result.text if result.text else None
    finish(at.state, call)
    if carried := at.state.open.get(f"{call.id}/patch"):
        applied = "Success. Updated the following files" in draft.output
        answer(at, carried, Outcome("", ok=applied or (False if draft.ok is False else None)))


def settle(at: Cursor, call: Call, output: str, ok: bool | None, exit_code: int | None = None) -> None:
    """Take the outcome from an end event, and also its output if that is longer."""
    draft = at.extend(call.draft)
    if len(output) > len(draft.output):
        call.printed = call.printed or ("" if call.reported else draft.output)
        draft.output, call.reported = without_base64(output), len(output)
    draft.ok, draft.exit_code, draft.ended, draft.pending = ok, exit_code, at.state.time, False
    call.settled = True


def finish(state: State, call: Call) -> None:
    """Keep a finished call for a little while: an end event or a second output can still follow."""
    call.draft.pending = False
    state.open.pop(call.id, None)
    state.finished[call.id] = call
    if len(state.finished) > MAX_FINISHED:
        oldest = next(iter(state.finished))
        del state.finished[oldest]
        state.forgotten[oldest] = None
        trim(state.forgotten, MAX_FORGOTTEN)


def end_turn(state: State) -> None:
    """Stop holding the commands that have ended but that no poll collected."""
    for call in list(state.open.values()):
        if call.settled and call.answered:
            finish(state, call)


def command_line(command: object) -> str:
    """A command as a person would type it, without the `bash -lc` around it."""
    if not isinstance(command, list):
        return as_str(command)
    words = [readable(word) for word in command]
    if len(words) >= 3 and words[-2].lower() in _SCRIPT_FLAGS and _SHELL.search(words[0]):
        return words[-1]
    if len(words) == 2 and words[0] in ("apply_patch", "applypatch"):
        return " ".join(words)
    return shlex.join(words)


def folder(at: Cursor, fields: Json) -> str | None:
    """Where a command ran. Newer end events give a `file://` URI."""
    path = as_str(fields.get("workdir") or fields.get("cwd") or fields.get("working_directory"))
    if path.startswith("file://"):
        path = unquote(path.removeprefix("file://"))
        path = path[1:] if path[2:3] == ":" else path
    return absolute(path, at.state.cwd) if path and path != at.state.cwd else at.state.cwd


def patched_files(patch: str, cwd: str | None) -> list[str]:
    """The absolute paths that a patch names."""
    named = (path for file in patches.parse(patch) for path in (file.path, file.moved_to) if path)
    return list(dict.fromkeys(absolute(path, cwd) for path in named))


def _patch_in(command: str, cwd: str | None) -> tuple[str, str | None, bool] | None:
    """The patch that a command applies, the folder it applies in, and whether the command does nothing else."""
    start, end = command.find(patches.BEGIN), command.rfind(patches.END)
    if not 0 <= start <= end:
        return None
    if not _INVOCATION.search(command, max(0, command.rfind("\n", 0, max(0, start - 1))), start):
        return None
    end += len(patches.END)
    alone = _ALONE.fullmatch(command, 0, start) if start < 1000 else None
    if alone and alone[1]:
        cwd = absolute(alone[1].strip("'\""), cwd)
    return command[start:end], cwd, bool(alone and _CLOSING.fullmatch(command[end:].strip()))


def patch_of(changes: object) -> str:
    """The patch for an end event's `changes`."""
    return patches.write(_file_patch(path, as_dict(change)) for path, change in sorted(as_dict(changes).items()))


def _file_patch(path: str, change: Json) -> patches.FilePatch:
    if change.get("type") == "add":
        return patches.addition(path, as_str(change.get("content")) or "\n")
    if change.get("type") == "delete":
        return patches.FilePatch("delete", path)
    body = _HUNK_HEADER.sub("@@", as_str(change.get("unified_diff"))).removesuffix("\n")
    return patches.FilePatch("update", path, body, as_str(change.get("move_path")))
