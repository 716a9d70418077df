"""Code mode: the actions inside a script, where no end event shows them."""

from sessionmem.importers.codex import javascript, open_calls
from sessionmem.importers.codex.javascript import Invocation
from sessionmem.importers.codex.outputs import Outcome, outcome, printed_parts, printed_result
from sessionmem.importers.codex.state import Call, Cursor
from sessionmem.importers.content import as_dict, as_str
from sessionmem.importers.lines import blocks_text

NAME = "script"
PATCH_FAILURE = "apply_patch verification failed"


def answer(at: Cursor, script: Call, output: object) -> None:
    """Give a script its output. What belongs to one of its actions goes to that action, and is not repeated."""
    parts = [blocks_text([part]) for part in output] if isinstance(output, list) else [output]
    result = outcome(parts[0] if parts else "")
    printed = [part for text in (result.text, *map(as_str, parts[1:])) if text for part in printed_parts(text)]
    if script.draft.pending and not result.process:
        source = javascript.read(script.draft.text.removeprefix("exec "))
        _plans_and_patches(at, script, source, printed)
        printed = _commands(at, script, source, printed)
    result.text = "\n".join(text for text in printed if not _shown(at, script, text))
    open_calls.answer(at, script, result)


def adopt(at: Cursor, call: Call) -> None:
    """Mark an action as the running script's. Only their places connect them."""
    if script := at.state.open.get(at.state.script):
        _link(call, script)


def _link(call: Call, script: Call) -> None:
    call.script = script.id
    if script.draft.records[0] != call.draft.records[0]:
        call.draft.records.insert(0, script.draft.records[0])
        call.draft.lines.insert(0, script.draft.lines[0])


def _actions(at: Cursor, script: Call) -> list[Call]:
    return [call for calls in (at.state.finished, at.state.open) for call in calls.values() if call.script == script.id]


def _shown(at: Cursor, script: Call, text: str) -> bool:
    """Whether an action already holds this printed text. If so, this record is one of that action's."""
    result = printed_result(text)
    body = result.text if result else text
    for call in _actions(at, script):
        if body == call.draft.output or (result and body and body in call.draft.output):
            at.extend(call.draft)
            return True
    return False


def _plans_and_patches(at: Cursor, script: Call, source: javascript.Script, printed: list[str]) -> None:
    """Add the actions that have no end event: plans, failed patches, and patches in a subagent's copy of its parent."""
    applied = [set(call.draft.files) for call in _actions(at, script) if call.draft.kind == "edit"]
    failures = [text for text in printed if PATCH_FAILURE in text[:200]]
    for place, invocation in enumerate(source.invocations):
        if invocation.tool == "update_plan" and as_dict(invocation.argument).get("plan"):
            result = Outcome("")
        elif invocation.tool == "apply_patch" and (patch := as_str(invocation.argument)):
            if (files := set(open_calls.patched_files(patch, at.state.cwd))) in applied:
                applied.remove(files)
                continue
            if not failures and not at.state.inheriting:
                continue
            result = Outcome(failures.pop(0), ok=False) if failures else Outcome("")
        else:
            continue
        _guess(at, place, script, invocation, result)


def _commands(at: Cursor, script: Call, source: javascript.Script, printed: list[str]) -> list[str]:
    """Join printed results with the commands and polls in the source, in order. Returns the rest of the output."""
    state = at.state
    runs = [run for run in enumerate(source.invocations) if run[1].tool in (*open_calls.SHELL_TOOLS, "write_stdin")]
    places = [place for place, text in enumerate(printed) if printed_result(text)]
    if not places and printed and len(runs) == len(source.invocations) == 1:
        printed = ["\n".join(printed)]
    if len(places) != len(runs):
        places = list(range(len(printed))) if len(printed) == len(runs) == len(source.invocations) else []
    if source.repeats:
        places = []
    taken = set()
    for turn, (place, invocation) in enumerate(runs):
        text = printed[places[turn]] if places else ""
        whole = printed_result(text)
        result = whole or Outcome(text)
        if invocation.tool == "write_stdin":
            used = _poll(at, as_dict(invocation.argument).get("session_id"), script, result, whole is not None)
        else:
            fields = as_dict(invocation.argument)
            command = open_calls.command_line(fields.get("cmd") or fields.get("command"))
            ended = any(call.draft.text == command and call.settled for call in _actions(at, script))
            # Where commands have end events, one without an event is still running or was never reached.
            used = bool(command) and not ended and (not state.has_command_events or bool(result.process))
            used = used and not (result.process and open_calls.running(state, result.process))
            if used:
                _guess(at, place, script, invocation, result)
        if used and places:
            taken.add(places[turn])
    return [text for place, text in enumerate(printed) if place not in taken]


def _poll(at: Cursor, process: object, script: Call, result: Outcome, is_whole: bool) -> bool:
    state = at.state
    if process is None:  # The id came from a variable, so the process is this script's latest.
        process = next((call.process for call in reversed(_actions(at, script)) if call.draft.pending), None)
    if not process or not (call := open_calls.running(state, process)):
        return False
    if call.settled:
        at.extend(call.draft)
        return result.text in call.draft.output
    open_calls.answer(at, call, result if is_whole else Outcome(result.text, process=call.process))
    return True


def _guess(at: Cursor, place: int, script: Call, invocation: Invocation, result: Outcome) -> None:
    """Add the action that the script's invocation at `place` stands for."""
    call = open_calls.start_tool(at, f"{script.id}/{place}", invocation.tool, invocation.argument)
    call.guessed = True
    call.draft.time = script.draft.time
    _link(call, script)
    open_calls.answer(at, call, result)
