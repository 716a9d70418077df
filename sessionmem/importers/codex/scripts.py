"""Code mode: the tool calls in a script, read from its literal arguments. Nothing is executed."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from sessionmem.importers.codex import open_calls
from sessionmem.importers.codex.outputs import Outcome, outcome, printed_parts, printed_result
from sessionmem.importers.codex.state import Call, Cursor
from sessionmem.importers.content import as_dict, as_str
from sessionmem.importers.lines import blocks_text
from sessionmem.text import trees
from sessionmem.text.decoding import well_formed

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_DEPTH = 8
MAX_CALLS = 64

_ESCAPE = re.compile(r"\\(u\{[0-9a-fA-F]{1,5}\}|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_REPEATS = frozenset({"for", "while", "map", "forEach", "flatMap", "function"})
NAME = "script"
PATCH_FAILURE = "apply_patch verification failed"


class Invocation(Struct):
    """`tools.<tool>(<argument>)`. Any part of the argument that is computed at run time is None."""

    tool: str
    argument: Any


class Script(Struct):
    invocations: list[Invocation]
    repeats: bool  # a loop or a function comes before an invocation, so that one may have run many times


def read(source: str) -> Script:
    script, constants, may_repeat = Script([], False), dict[str, Any](), False
    for node in _nodes(trees.parse("javascript", source)):
        if node.type == "lexical_declaration" and node.children[0].type == "const":
            for name, *value in filter(None, map(_parts, _parts(node))):
                found = _value(value[0], constants) if value else None
                # Only plain values are kept: lists of lists of constants could grow without bound when written out.
                constants[_text(name)] = found if _is_flat(found) else None
        elif node.type == "call_expression" and (tool := _tool(node.children[0])):
            arguments = _parts(node.children[-1])
            script.invocations.append(Invocation(tool, _value(arguments[0], constants) if arguments else None))
            script.repeats = may_repeat
            if len(script.invocations) == MAX_CALLS:
                break
        elif not node.child_count and _text(node) in _REPEATS:
            may_repeat = True
    return script


def _nodes(root: "Node | None") -> Iterator["Node"]:
    """The nodes in the order of the source, without the text inside strings."""
    pending = [root] if root else []
    while pending:
        yield (node := pending.pop())
        if node.type != "string":
            pending += [child for child in reversed(node.children) if child.type != "string_fragment"]


def _parts(node: "Node") -> list["Node"]:
    return [child for child in node.named_children if child.type != "comment"]


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _is_named(node: "Node", name: str) -> bool:
    """It copies no text of another length, which may be all the rest of the script."""
    return node.end_byte - node.start_byte == len(name) and _text(node) == name


def _tool(callee: "Node") -> str | None:
    parts = _parts(callee) if callee.type == "member_expression" else []
    return _text(parts[-1]) if parts and _is_named(parts[0], "tools") else None


def _value(node: "Node", constants: dict[str, Any], depth: int = 0) -> Any:
    """What a literal or the name of a constant stands for; None for anything else."""
    match node.type:
        case "string" | "template_string" if _is_fixed(node):
            return well_formed(_ESCAPE.sub(_unescape, _text(node)[1:-1]))
        case "call_expression" if _is_named(node.children[0], "String.raw") and _is_fixed(node.children[-1]):
            return _text(node.children[-1])[1:-1]
        case "number" if _text(node).isdigit() and len(_text(node)) < 16:
            return int(_text(node))
        case "identifier" | "shorthand_property_identifier":
            return constants.get(_text(node))
        case "array" if depth < MAX_DEPTH:
            return [_value(item, constants, depth + 1) for item in _parts(node)]
        case "object" if depth < MAX_DEPTH:
            members = (_parts(member) if member.type == "pair" else [member] for member in _parts(node))
            return {_text(parts[0]).strip("'\""): _value(parts[-1], constants, depth + 1) for parts in members}
    return None


def _is_fixed(string: "Node") -> bool:
    if string.type != "template_string":
        return string.type == "string"
    return all(part.type != "template_substitution" for part in string.children)


def _is_flat(value: object) -> bool:
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return not any(isinstance(member, dict | list) for member in members)


def _unescape(match: re.Match[str]) -> str:
    escape = match[1]
    return chr(int(escape[1:].strip("{}"), 16)) if len(escape) > 1 else _ESCAPES.get(escape, escape)


def answer(at: Cursor, script: Call, output: object) -> None:
    """Give a script its output. What belongs to one of its actions goes to that action, and is not repeated."""
    parts = [blocks_text([part]) for part in output] if isinstance(output, list) else [output]
    result = outcome(parts[0] if parts else "")
    printed = [part for text in (result.text, *map(as_str, parts[1:])) if text for part in printed_parts(text)]
    if script.draft.pending and not result.process:
        source = read(script.draft.text.removeprefix("exec "))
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


def _plans_and_patches(at: Cursor, script: Call, source: Script, printed: list[str]) -> None:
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


def _commands(at: Cursor, script: Call, source: Script, printed: list[str]) -> list[str]:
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
    if not process or not (call := open_calls.running(state, process) or _announced(at, str(process))):
        return False
    if call.settled:
        at.extend(call.draft)
        return result.text in call.draft.output
    open_calls.answer(at, call, result if is_whole else Outcome(result.text, process=call.process))
    return True


def _announced(at: Cursor, process: str) -> Call | None:
    """The command with no result yet whose script printed this process id in a form of its own."""
    for call in reversed(at.state.finished.values()):
        is_open = call.guessed and not call.settled and call.draft.kind == "command" and call.draft.ok is None
        if is_open and process in re.findall(r"\w+", call.draft.output[-200:] + " " + call.draft.output[:200]):
            call.process = process
            call.draft.output += "\n"
            return call
    return None


def _guess(at: Cursor, place: int, script: Call, invocation: Invocation, result: Outcome) -> None:
    """Add the action that the script's invocation at `place` stands for."""
    call = open_calls.start_tool(at, f"{script.id}/{place}", invocation.tool, invocation.argument)
    call.guessed = True
    call.draft.time = script.draft.time
    _link(call, script)
    open_calls.answer(at, call, result)
