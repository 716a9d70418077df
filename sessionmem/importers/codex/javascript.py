"""Reads the tool calls out of a code-mode script, as far as their arguments are literals. Nothing is run."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from sessionmem.text.decoding import well_formed

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

MAX_DEPTH = 8
MAX_CALLS = 64

_ESCAPE = re.compile(r"\\(u\{[0-9a-fA-F]{1,5}\}|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_REPEATS = frozenset({"for", "while", "map", "forEach", "flatMap", "function"})


class Invocation(Struct):
    """`tools.<tool>(<argument>)`. Any part of the argument that is computed at run time is None."""

    tool: str
    argument: Any


class Script(Struct):
    invocations: list[Invocation]
    repeats: bool  # a loop or a function comes before an invocation, so that one may have run many times


def read(source: str) -> Script:
    script, constants, may_repeat = Script([], False), dict[str, Any](), False
    for node in _nodes(_parser().parse(source.encode(errors="replace")).root_node):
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


@cache
def _parser() -> "Parser":
    import tree_sitter_javascript
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_javascript.language()))


def _nodes(root: "Node") -> Iterator["Node"]:
    """The nodes in the order of the source, without the text inside strings."""
    pending = [root]
    while pending:
        yield (node := pending.pop())
        if node.type != "string":
            pending += [child for child in reversed(node.children) if child.type != "string_fragment"]


def _parts(node: "Node") -> list["Node"]:
    return [child for child in node.named_children if child.type != "comment"]


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _tool(callee: "Node") -> str | None:
    parts = _parts(callee) if callee.type == "member_expression" else []
    return _text(parts[-1]) if parts and parts[0].type == "identifier" and _text(parts[0]) == "tools" else None


def _value(node: "Node", constants: dict[str, Any], depth: int = 0) -> Any:
    """What a literal or the name of a constant stands for; None for anything else."""
    match node.type:
        case "string" | "template_string" if _is_fixed(node):
            return well_formed(_ESCAPE.sub(_unescape, _text(node)[1:-1]))
        case "call_expression" if _text(node.children[0]) == "String.raw" and _is_fixed(node.children[-1]):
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
