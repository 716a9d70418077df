"""Tool calls. A call, its result, and the polls and notices of a background command are one event."""

import re

from sessionmem.importers.claude.state import Call, Cursor, Replacement, ToolResult
from sessionmem.importers.content import as_dict, as_id, as_list, as_str
from sessionmem.importers.lines import Json, absolute, blocks_text, integer, plan_text, readable, trim, without_base64
from sessionmem.importers.protocol import Draft
from sessionmem.text import patches

MAX_OPEN = 96
MAX_EARLY = 16
MAX_TASKS = 100
MAX_OUTPUT = 256 * 1024

SHELLS = frozenset({"Bash", "PowerShell"})
EDITORS = frozenset({"Edit", "MultiEdit", "Write", "NotebookEdit"})
POLLS = frozenset({"BashOutput", "TaskOutput", "KillBash", "KillShell", "TaskStop"})
RENAMED = SHELLS | EDITORS | POLLS | {"Read", "NotebookRead", "Skill", "TodoWrite", "TaskCreate", "TaskUpdate"}
PROSE = {"Task": "prompt", "Agent": "prompt", "ExitPlanMode": "plan"}
"""Tools whose one long argument reads better without JSON around it."""

STOPPED = ("The user doesn't want to", "[Request interrupted", "Claude requested permissions", "Permission to use")
FEEDBACK = "the user said:\n"
STOCK_FEEDBACK = "The user wants to clarify these questions."  # Claude Code's words for a button of its form

_EXIT = re.compile(r"(?:Error: )?Exit code (-?\d{1,10})\b\n?")
_ADVICE = "\n\nNote: The user's next message"  # Claude Code's own, after the feedback
_REMINDER = "<system-reminder>"
_SPILL = re.compile(r"<persisted-output>\n.{0,80}?saved to: (?:[^\n]*[\\/])?([^\n\\/]+)\n")
_BACKGROUND = re.compile(r"Command (?:running in|was manually) background\w* (?:by user )?with ID: ([\w-]+)")
_NOTIFIED_EXIT = re.compile(r"exit code:? (-?\d{1,10})\)?$")

MAX_GROWTH = 16 * 1024 * 1024


def tag(text: str, name: str) -> str | None:
    """What lies between the first `<name>` and the last `</name>`."""
    start, end = text.find(f"<{name}>"), text.rfind(f"</{name}>")
    return text[start + len(name) + 2 : end] if 0 <= start < end else None


def use(at: Cursor, block: Json) -> None:
    state = at.state
    call_id, tool, fields = as_id(block.get("id")), as_str(block.get("name")) or "tool", as_dict(block.get("input"))
    if tool in POLLS and _poll(at, call_id, fields):
        return
    call = Call(at.draft("tool", "", tool, call_id), tool)
    call.draft.pending = True
    _describe(at, call, fields)
    call.draft.text = without_base64(call.draft.text) or f"{tool} {readable(block.get('input'))}".rstrip()
    state.calls[call_id] = call
    trim(state.calls, MAX_OPEN)
    if early := state.early.pop(call_id, None):
        _finish(at, call_id, call, early)


def _describe(at: Cursor, call: Call, fields: Json) -> None:
    draft, tool = call.draft, call.tool
    path = as_str(fields.get("file_path") or fields.get("notebook_path"))
    if tool in SHELLS and (command := as_str(fields.get("command"))):
        draft.kind, draft.name, draft.text = "command", "shell", command
    elif tool in EDITORS and path:
        _describe_edit(call, absolute(path, at.cwd), fields)
    elif tool in ("Read", "NotebookRead") and path:
        draft.name, draft.text, draft.files = "read", f"{tool} {path}", [absolute(path, at.cwd)]
    elif tool == "Skill" and (skill := as_str(fields.get("skill") or fields.get("command"))):
        draft.name, draft.text = "skill", skill
        at.state.skill = skill
    elif tool == "TodoWrite" and (plan := plan_text(fields.get("todos"), "content")):
        draft.name, draft.text = "plan", plan
    elif tool in ("TaskCreate", "TaskUpdate"):
        call.task = (as_id(fields.get("taskId")), as_str(fields.get("subject")), as_str(fields.get("status")))
    elif tool in PROSE and (prose := as_str(fields.get(PROSE[tool]))):
        draft.text = f"{tool} {as_str(fields.get('description'))}".rstrip() + f"\n{prose}"


def _describe_edit(call: Call, path: str, fields: Json) -> None:
    if call.tool == "Write":
        call.content = as_str(fields.get("content"))
    elif call.tool == "NotebookEdit":
        call.replacements = [Replacement("", ""), Replacement("", as_str(fields.get("new_source")))]
    else:
        call.replacements = [
            Replacement(as_str(edit.get("old_string")), as_str(edit.get("new_string")), edit.get("replace_all") is True)
            for edit in map(as_dict, as_list(fields.get("edits")) or [fields])
        ]
    call.draft.kind, call.draft.files = "edit", [path]
    call.draft.text = _patch(path, call.replacements, call.content)


def _poll(at: Cursor, poll_id: str, fields: Json) -> bool:
    process = as_id(fields.get("bash_id") or fields.get("shell_id") or fields.get("task_id"))
    for call_id, call in reversed(at.state.calls.items()):
        if process and call.process == process:
            at.extend(call.draft)
            at.state.polls[poll_id] = call_id
            trim(at.state.polls, MAX_OPEN)
            return True
    return False


def result(at: Cursor, block: Json, details: Json) -> str:
    """Give a call its result. Returns what the person wrote in it, if anything: feedback or answers."""
    state = at.state
    call_id = as_id(block.get("tool_use_id"))
    original = details.get("originalFile", details.get("originalFileContents"))
    found = ToolResult(
        text=_without_reminders(blocks_text(block.get("content"))),
        failed=block.get("is_error") is True,
        time=at.time,
        index=at.record.index,
        line=at.record.line,
        original=original if isinstance(original, str) else None,
        process=as_id(details.get("backgroundTaskId")),
        interrupted=details.get("interrupted") is True,
        tolerated=bool(details.get("returnCodeInterpretation")),
        task_id=as_id(as_dict(details.get("task")).get("id")),
    )
    if (polled := state.polls.pop(call_id, None)) is not None and polled in state.calls:
        _polled(at, polled, found)
    elif call := state.calls.get(call_id):
        _finish(at, call_id, call, found)
    else:
        # Writes are asynchronous, so the call may still come. Its draft then replaces this one.
        draft = at.draft("tool", "tool", "tool", call_id)
        draft.output, draft.ok = found.text, not found.failed
        state.early[call_id] = found
        trim(state.early, MAX_EARLY)
    if found.failed and found.text.startswith(STOPPED):
        said = found.text.partition(FEEDBACK)[2].partition(_ADVICE)[0].strip()
        return "" if said.startswith(STOCK_FEEDBACK) else said
    return "\n".join(map(readable, as_dict(details.get("answers")).values()))


def _without_reminders(text: str) -> str:
    """Claude Code appends reminders to some results. They are no part of what the tool said."""
    end = len(text.rstrip())
    while text.endswith("</system-reminder>", 0, end) and (start := text.rfind(_REMINDER, 0, end)) > 0:
        end = start
        while end and text[end - 1].isspace():
            end -= 1
    return text[:end] if text.find(_REMINDER, end) > 0 else text


def _finish(at: Cursor, call_id: str, call: Call, found: ToolResult) -> None:
    draft = call.draft
    if found.index not in draft.records:
        draft.records.append(found.index)
        draft.lines.append(found.line)
    at.items.append(draft)
    # A finished call outranks a bare copy of its request, which some versions write again later.
    draft.revision = 1
    draft.output, draft.ok, draft.ended, draft.pending = found.text, not found.failed, found.time, False
    if spill := _SPILL.match(found.text):
        draft.spill = spill[1].strip()
    if draft.kind == "command":
        _command_outcome(call, found)
    elif draft.kind == "edit" and found.original and not found.failed:
        draft.text = without_base64(_patch(draft.files[0], call.replacements, call.content, found.original))
    elif call.task and not found.failed:
        _update_tasks(at, draft, call.task, found.task_id)
    if not draft.pending:
        del at.state.calls[call_id]


def _command_outcome(call: Call, found: ToolResult) -> None:
    """Claude Code records no exit code for a success, and before 2.0 none for a failure."""
    draft = call.draft
    background = _BACKGROUND.match(found.text)
    if found.failed and (code := _EXIT.match(found.text)):
        draft.exit_code, draft.output = int(code[1]), found.text[code.end() :]
    elif found.interrupted or (found.failed and found.text.startswith(STOPPED)):
        draft.ok = None
    elif found.process or (background and not found.failed):
        call.process = found.process or (background[1] if background else "")
        draft.ok, draft.pending = None, True
    elif not found.failed and not found.tolerated:
        draft.exit_code = 0


def _update_tasks(at: Cursor, draft: Draft, change: tuple[str, str, str], created: str) -> None:
    """The task tools change one step at a time. Each event shows the whole plan as it then stood."""
    tasks = at.state.tasks
    task_id, subject, status = change
    task_id = task_id or created or str(len(tasks) + 1)
    old_subject, old_status = tasks.get(task_id, ("", ""))
    if status == "deleted":
        tasks.pop(task_id, None)
    elif subject or old_subject:
        tasks[task_id] = (subject or old_subject, status or old_status)
        trim(tasks, MAX_TASKS)
    if tasks:
        draft.name = "plan"
        draft.text = plan_text([{"step": step, "status": state} for step, state in tasks.values()], "step")


def _polled(at: Cursor, call_id: str, found: ToolResult) -> None:
    draft = at.extend(at.state.calls[call_id].draft)
    header = re.split("<(?:stdout|stderr|output)>", found.text, maxsplit=1)[0]
    streams = ((tag(found.text, name) or "").strip() for name in ("stdout", "stderr", "output"))
    printed = "\n".join(filter(None, streams))
    if printed and printed not in draft.output:
        output = f"{draft.output}\n{printed}"
        draft.output = output if len(output) <= MAX_OUTPUT else output[: MAX_OUTPUT // 2] + output[-MAX_OUTPUT // 2 :]
    if (code := integer(tag(header, "exit_code"))) is not None:
        _ended(at, draft, code)
    elif tag(header, "status") == "killed" or re.search("Successfully (?:killed|stopped)", header):
        _ended(at, draft, None)


def notified(at: Cursor, notice: str) -> bool:
    """Whether a task notification told the end of a background command."""
    call_id, process = tag(notice, "tool-use-id"), tag(notice, "task-id")
    for known, call in reversed(at.state.calls.items()):
        if call.process and (known == call_id or call.process == process) and (status := tag(notice, "status")):
            code = _NOTIFIED_EXIT.search((tag(notice, "summary") or "").strip())
            _ended(at, at.extend(call.draft), int(code[1]) if code else None)
            if status == "failed":
                call.draft.ok = False
            return True
    return False


def _ended(at: Cursor, draft: Draft, code: int | None) -> None:
    """The call stays open, since its output can still be fetched."""
    if code is not None:
        draft.exit_code, draft.ok = code, code == 0
    if draft.pending:
        draft.ended, draft.pending = at.time, False


def _patch(path: str, replacements: list[Replacement], content: str | None, original: str | None = None) -> str:
    """An edit in the `*** Begin Patch` form. Claude Code's own `structuredPatch` turns tabs into spaces.

    With the `original` file, hunks hold whole lines and only what changed. Without it, the strings as given.
    """
    if content is None and len(replacements) == 1 and not replacements[0].old and not original:
        content = replacements[0].new
    if content is not None and not original:
        return patches.write([patches.addition(path, content)])
    after = content if content is not None or not original else _applied(original, replacements)
    versions = [(original, after)] if original and after is not None else [(r.old, r.new) for r in replacements]
    return patches.write([patches.update(path, versions)])


def _applied(text: str, replacements: list[Replacement]) -> str | None:
    for change in replacements:
        count = (text.count(change.old) if change.everywhere else int(change.old in text)) if change.old else 0
        if not count or len(text) + count * len(change.new) > MAX_GROWTH:
            return None
        text = text.replace(change.old, change.new, count)
    return text
