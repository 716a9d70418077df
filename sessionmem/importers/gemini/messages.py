"""The events of one message: what the person typed, what was added to that, a reply, and calls with their results."""

import re
from collections.abc import Iterator
from itertools import takewhile

from sessionmem.importers import calls
from sessionmem.importers.calls import Place, first
from sessionmem.importers.content import as_dict, as_id, as_list, as_str, as_time
from sessionmem.importers.lines import Json, integer, readable
from sessionmem.importers.protocol import Draft

TOOLS: calls.Tools = {
    "run_shell_command": "shell",
    "replace": "replace",
    "write_file": "write",
    "read_file": "read",
    "write_todos": "plan",
    "activate_skill": "skill",
    **dict.fromkeys(("invoke_agent", "generalist", "codebase_investigator"), "task"),
    "ask_user": "form",
}
OPENINGS = {
    "System: Please continue.": "system",
    "System: Potential loop detected.": "system",
    "[System: You ": "system",
    "User has manually exited Plan Mode.": "system",
    "Here is the user's editor context": "environment",
    "Here is a summary of changes in the user's editor context": "environment",
    "- **Workspace Directories:**": "environment",
    "Background execution update:": "notification",
}
"""Of messages that Gemini CLI sends with the user's role."""

_OPENING = re.compile("|".join(map(re.escape, OPENINGS)))
_FILES = "--- Content from referenced files ---"
_STEERING = re.compile(r"User steering update:\n<user_input>\n(.*)\n</user_input>", re.DOTALL)
_SHELL, _SHELL_RESULT = (
    "I ran the following shell command:\n```sh\n",
    "\n```\n\nThis produced the following result:\n```\n",
)
_SHELL_EXIT = re.compile(r"Command exited with code (-?\d{1,10})\.\n?")
_FOOTER = ("Background PIDs: ", "Signal: ", "Exit Code: ", "Error: (none)")  # from the last line up
_OUTCOMES = {"success": True, "error": False, "cancelled": False}


def drafts(at: Place, pointer: str, key: str, message: Json, *, is_task: bool) -> Iterator[Draft]:
    """`pointer` leads to the message. The prompt of a subagent `is_task`."""
    kind, parts = message.get("type"), _parts(message.get("content"), f"{pointer}/content")
    text = "\n".join(parts.values()).strip()
    at.pointer = f"{pointer}/content"
    if kind == "gemini":
        yield from _reply(at, pointer, key, message, "".join(parts.values()).strip())
    elif kind == "user" and "</state_snapshot>" in text and _is_summary(message, text):
        yield at.draft(key, "compaction", text[text.rfind("<state_snapshot>") :])
    elif kind == "user" and text.startswith(_SHELL):
        yield _own_command(at, key, text)
    elif kind == "user" and (opening := _OPENING.match(text)):
        yield at.draft(key, "context", text, OPENINGS[opening[0]])
    elif kind == "user":
        for draft in _prompt(at, pointer, key, message, parts):
            if is_task and draft.kind == "user":
                draft.kind, draft.name = "context", "task"
            yield draft
    elif kind == "error" and text:
        yield at.draft(key, "other", text, "error")
    elif text.startswith(("Request cancelled", "User cancelled the request")):
        yield at.draft(key, "context", text, "interrupt")


def _parts(content: object, pointer: str) -> dict[str, str]:
    """The text of each part that has any, by its pointer. Results come again as parts, and have none."""
    found = {}
    listed = enumerate(content) if isinstance(content, list) else [(None, content)]
    is_result = any("functionResponse" in as_dict(part) for part in as_list(content))
    for number, part in listed:
        fields = as_dict(part)
        medium = first(as_dict(fields.get("inlineData") or fields.get("fileData")), "mimeType").partition("/")[0]
        text = as_str(part) or first(fields, "text") or (f"[{medium}]" if medium and not is_result else "")
        if text and not fields.get("thought") and (not is_result or _STEERING.match(text)):
            found[pointer if number is None else f"{pointer}/{number}"] = text
    return found


def _is_summary(message: Json, text: str) -> bool:
    """The model writes it, perhaps after some notes or inside a fence. A person who quotes one says more."""
    is_all = text.rstrip("`\n ").endswith("</state_snapshot>") and "<state_snapshot>" in text
    return is_all and not message.get("displayContent") and _FILES not in text


def _own_command(at: Place, key: str, text: str) -> Draft:
    """Its exit code is written only for a failure."""
    parts = text.removeprefix(_SHELL).removesuffix("\n```").partition(_SHELL_RESULT)
    command, _, printed = (re.sub(r"\\([\\`])", r"\1", part) for part in parts)
    draft = at.draft(key, "command", command, "user_shell")
    if code := _SHELL_EXIT.match(printed):
        return at.finish(draft, printed[code.end() :], False, int(code[1]))
    return at.finish(draft, printed, None)


def _prompt(at: Place, pointer: str, key: str, message: Json, parts: dict[str, str]) -> Iterator[Draft]:
    """Where the prompt was expanded, `displayContent` has what was typed. Named files follow the person's words."""
    sent, mark, files = "\n".join(parts.values()).partition(_FILES)
    words = list(takewhile(lambda own: not parts[own].lstrip().startswith(_FILES), parts))
    shown = "\n".join(_parts(message.get("displayContent"), "").values()).strip()
    sent = steering[1] if (steering := _STEERING.match(sent)) else sent
    at.pointer = None
    found = [draft for draft in at.prompt(key, sent) if not (shown and draft.kind == "user")]
    if shown:
        found.append(at.draft(key, "user", shown, "slash_command" if shown.startswith("/") else None))
    for draft in found:
        yield _with_pieces(draft, [*words, f"{pointer}/displayContent"])
    if mark:
        draft = at.draft(f"{key}:files", "context", files.strip(), "environment")
        yield _with_pieces(draft, list(parts)[len(words) :] or words)


def _with_pieces(draft: Draft, pointers: list[str]) -> Draft:
    draft.pieces = [(draft.records[0], pointer) for pointer in pointers]
    return draft


def _reply(at: Place, pointer: str, key: str, message: Json, text: str) -> Iterator[Draft]:
    thoughts = (as_dict(thought) for thought in as_list(message.get("thoughts")))
    said = "\n\n".join(f"{first(one, 'subject')}\n{first(one, 'description')}".strip() for one in thoughts).strip()
    listed = as_list(message.get("toolCalls"))
    if said:
        at.pointer = f"{pointer}/thoughts"
        yield at.draft(f"{key}:thoughts", "reasoning", said)
    if text and not text.startswith("[The previous response was interrupted"):
        at.pointer = f"{pointer}/content"
        yield at.draft(key, "assistant", text, "commentary" if listed else "final")
    for number, fields in enumerate(map(as_dict, listed)):
        if tool := first(fields, "name"):
            at.pointer = f"{pointer}/toolCalls/{number}"
            call = at.call(f"{key}:{number}", tool, fields.get("args"), TOOLS)
            yield _finish(at, call, fields) if first(fields, "status") in _OUTCOMES else call


def _finish(at: Place, call: Draft, fields: Json) -> Draft:
    """A result that was masked to save tokens does not replace the whole one."""
    ok, text, display = _OUTCOMES[fields["status"]], _result(fields), fields.get("resultDisplay")
    call.revision = 0 if text.startswith("<tool_output_masked>") else call.revision
    text = text.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")
    if call.kind == "command" and ok:
        printed, code = _outcome(text, as_str(display))
        at.finish(call, printed, None, code)
    else:
        at.finish(call, text or as_str(display), ok)
    if ok and isinstance(display, dict) and isinstance(display.get("newContent"), str):
        calls.with_versions(call, first(display, "originalContent"), display["newContent"])
    call.ended = as_time(fields.get("timestamp")) or call.ended
    return call


def _result(call: Json) -> str:
    """The results of the calls beside it can be listed too."""
    result = call.get("result")
    answers = [as_dict(as_dict(part).get("functionResponse")) for part in as_list(result) or [result]]
    own = [answer for answer in answers if as_id(answer.get("id")) == as_id(call.get("id"))] or answers
    response = as_dict(own[0].get("response"))
    return as_str(result) or first(response, "error", "output") or readable(response or None)


def _outcome(text: str, display: str) -> tuple[str, int | None]:
    """What a command printed, and its exit code. A failed one is a success too, and newer versions write no 0."""
    body, mark, _ = text.rpartition("\nProcess Group PGID: ")
    if not mark and not text.startswith(("Output: ", "Command: ")):
        return text, None
    body, footer = body or text, {}
    for label in _FOOTER:
        before, _, last = body.rpartition("\n")
        is_printed = display.rstrip().endswith(last) and not before.endswith(last)
        if before and last.startswith(label) and not is_printed:
            body, footer[label] = before, last.removeprefix(label)
    printed = body.partition("\nOutput: ")[2] if body.startswith("Command: ") else body.removeprefix("Output: ")
    is_killed = footer.get("Signal: ", "0") not in ("0", "(none)")
    code = integer(footer.get("Exit Code: ", None if is_killed else 0))
    return "" if printed == "(empty)" else printed, None if is_killed and not code else code
