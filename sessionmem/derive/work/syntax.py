"""A command line as a flat run of commands, groups and operators.

tree-sitter-bash finds the words, quotes and heredocs. Its tree binds `a && b 2>&1 | c` the wrong way round, so only
the order of the pieces is taken from it.
"""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sessionmem.derive.work.wrappers import SHELLS, inline_script, program, unwrap, wordset
from sessionmem.text import trees

if TYPE_CHECKING:
    from tree_sitter import Node

_PLAIN = re.compile(r"[\w./:,@%+][\w./:,@%+= -]*")
_OPERATORS = {"&&": "&&", "||": "||", "|": "|", "|&": "|", ";": ";", ";;": ";", "&": "&"}
_BRANCHES = wordset("if_statement case_statement")
_OPAQUE = _BRANCHES | {"for_statement", "c_style_for_statement", "while_statement", "negated_command"}
_SEQUENCES = wordset("program list pipeline do_group elif_clause else_clause case_item ERROR")
_POWERSHELL = re.compile(
    r"\b(?:Get|Set|New|Remove|Move|Copy|Add|Select|Out|Test|Write)-[A-Z]\w+|\$env:|[A-Z]:\\|\.\\\w"
)
_HERE_STRING = re.compile(r"@(['\"])\r?\n((?:(?!@\1\r?\n).)*?)\r?\n\1@", re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t"}
_DEEPEST = 8
_MOST_COMMANDS, _MOST_WORDS = 256, 2000  # of a line, with the scripts inside it
_EXPANSION = 8  # times a line's length


@dataclass(slots=True)
class Simple:
    words: tuple[str, ...]
    writes: list[tuple[str, bool]] = field(default_factory=list)  # standard output's files, and whether appended to
    stdin: str | None = None


@dataclass(slots=True)
class Group:
    items: "list[Item]"
    isolated: bool = True  # a `cd` inside it ends with it
    opaque: bool = False  # its exit code is not that of its last command
    branches: bool = False  # its commands may not run


Item = Simple | Group | str


class _Budget:
    """What is left for one line. What follows from its commands takes time for each pair of them."""

    def __init__(self, line: str) -> None:
        self._left = [_MOST_COMMANDS, _MOST_WORDS, _EXPANSION * len(line) + 10_000]

    def spend(self, commands: int = 0, words: int = 0, characters: int = 0) -> None:
        self._left = [left - spent for left, spent in zip(self._left, (commands, words, characters), strict=True)]
        if min(self._left) < 0:
            raise OverflowError


def pieces(line: str) -> list[Item]:
    """The commands and groups of a line, with an operator between each two. Nothing for a line past the limits."""
    try:
        return _pieces(line, 0, _Budget(line))
    except (RecursionError, OverflowError):
        return []


def _pieces(line: str, depth: int, budget: _Budget) -> list[Item]:
    if _PLAIN.fullmatch(line):
        return [_simple(tuple(line.split()), depth, budget)]
    if _POWERSHELL.search(line.partition("\n")[0]) or _HERE_STRING.search(line):
        line = _as_bash(line)
    items: list[Item] = []
    if root := trees.parse("bash", line):
        _TreeReader(depth, budget).statement(root, items)
    return items


def _as_bash(line: str) -> str:
    """PowerShell respelled, so that its simple commands, pipes and here-strings parse."""
    parts = _HERE_STRING.split(line)
    for place in range(0, len(parts), 3):
        text = re.sub(r"\$env:\w+\s*=\s*(?:'[^']*'|\"[^\"]*\"|[^\s;]+)\s*;?", "", parts[place])
        text = re.sub(r"\$(\w+) *= *(?=['\"])", r"\1=", text)
        parts[place] = re.sub(r"(^|[;\n][^\S\n]*)& ", r"\1", text).replace("\\", "/").replace("`\n", " ")
        if place + 2 < len(parts):
            starts_command = not parts[place].strip() or parts[place].rstrip(" ")[-1] in ";\n"
            parts[place + 1] = "echo " if starts_command else ""
            parts[place + 2] = "'" + parts[place + 2].replace("'", "'\\''") + "'"
    return "".join(parts)


def _simple(words: tuple[str, ...], depth: int, budget: _Budget) -> Item:
    budget.spend(words=len(words))
    words = unwrap(words)
    script = inline_script(words) if words and depth < _DEEPEST else None
    return Simple(words) if script is None else Group(_pieces(script, depth + 1, budget))


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _heredoc(node: "Node") -> str:
    return next((_text(child) for child in node.children if child.type == "heredoc_body"), "")


class _TreeReader:
    def __init__(self, depth: int, budget: _Budget) -> None:
        self._depth, self._budget = depth, budget
        self._variables: dict[str, str] = {}

    def statement(self, node: "Node", items: list[Item]) -> None:
        kind = node.type
        if kind in _OPERATORS:
            if items and not isinstance(items[-1], str):
                items.append(_OPERATORS[kind])
        elif kind in _SEQUENCES:
            for child in node.children:
                self.statement(child, items)
        elif kind == "command":
            self._command(node, items)
        elif kind == "redirected_statement":
            for child in node.children:
                (self._redirect if child.type.endswith("_redirect") else self.statement)(child, items)
        elif kind in ("subshell", "compound_statement") or kind in _OPAQUE:
            inner: list[Item] = []
            for child in node.children:
                self.statement(child, inner)
            self._add(Group(inner, kind == "subshell", kind in _OPAQUE, kind in _BRANCHES), items)
        elif kind == "test_command":
            self._add(Simple(("test",)), items)
        elif kind in ("variable_assignment", "declaration_command", "unset_command"):
            for assignment in (node, *node.named_children):
                name, value = assignment.child_by_field_name("name"), assignment.child_by_field_name("value")
                if assignment.type == "variable_assignment" and name and value:
                    self._variables[_text(name)] = self._word(value)
                    self._captured(value, items)
            self._add(Simple(("export",)), items)

    def _captured(self, value: "Node", items: list[Item]) -> None:
        """The commands of `name=$(…)`, as if they were piped to `read`."""
        if value.type == "command_substitution":
            inner: list[Item] = []
            for child in value.named_children:
                self.statement(child, inner)
            if inner and not isinstance(inner[-1], str):
                self._add(Group([*inner, "|", Simple(("read",))]), items)

    def _add(self, item: Item, items: list[Item]) -> None:
        self._budget.spend(commands=1)
        if items and not isinstance(items[-1], str):
            items.append(";")
        items.append(item)

    def _command(self, node: "Node", items: list[Item]) -> None:
        """After a long pipeline, the parser can take the following lines for further words of its last command."""
        source, start, end = node.text or b"", node.start_byte, node.start_byte
        lines: list[list[Node]] = [[]]
        for child in node.named_children:
            lines += [[]] if re.search(rb"(?<!\\)\n", source[end - start : child.start_byte - start]) else []
            lines[-1] += [child] if child.type != "variable_assignment" else []
            end = child.end_byte
        for parts in lines:
            self._line(parts, items)

    def _line(self, parts: "list[Node]", items: list[Item]) -> None:
        words = [self._word(part).strip("\n") for part in parts if not part.type.endswith("_redirect")]
        self._add(_simple(tuple(words[1:] if words[:1] == [""] else words), self._depth, self._budget), items)
        for part in parts:
            if part.type.endswith("_redirect"):
                self._redirect(part, items)

    def _redirect(self, node: "Node", items: list[Item]) -> None:
        last = next((item for item in reversed(items) if not isinstance(item, str)), None)
        while isinstance(last, Group):
            last = next((item for item in reversed(last.items) if not isinstance(item, str)), None)
        if last is None:
            return
        if node.type == "file_redirect":
            operator = next((child.type for child in node.children if not child.is_named), "")
            descriptor = node.child_by_field_name("descriptor")
            targets = [self._word(child) for child in node.children_by_field_name("destination")]
            self._budget.spend(words=len(targets))
            last.words += tuple(targets[1:])
            if targets and operator in (">", ">>", ">|", "&>", "&>>") and (not descriptor or _text(descriptor) == "1"):
                last.writes.append((targets[0], operator.endswith(">>")))
        elif node.type == "herestring_redirect":
            last.stdin = self._word(node.named_children[-1]) if node.named_children else ""
        else:
            last.stdin = _heredoc(node)
            arguments = node.children_by_field_name("argument")
            self._budget.spend(words=len(arguments) + 1)
            last.words += tuple(map(self._word, arguments))
            if items[-1] is last and self._is_bare_shell(last.words):
                items[-1] = Group(_pieces(last.stdin, self._depth + 1, self._budget))
            for child in node.children:
                (self._redirect if child.type.endswith("_redirect") else self.statement)(child, items)

    def _is_bare_shell(self, words: tuple[str, ...]) -> bool:
        is_shell = bool(words) and program(words[0]) in SHELLS and self._depth < _DEEPEST
        return is_shell and all(word.startswith("-") for word in words[1:])

    def _word(self, node: "Node") -> str:
        """A word's value. An expansion stays as it was written, unless the line itself gives its value."""
        kind = node.type
        if kind in ("command_name", "concatenation"):
            return "".join(self._word(child) for child in node.children)
        text = _text(node)
        if kind == "word":
            return re.sub(r"\\\n|\\(.)", r"\1", text) if "\\" in text else text
        if kind == "raw_string":
            return text[1:-1]
        if kind == "ansi_c_string":
            return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text[2:-1])
        if kind == "string":
            return self._string(node)
        if kind in ("simple_expansion", "expansion"):
            value = self._variables.get(text.strip("${}"), text)
            self._budget.spend(characters=len(value))
            return value
        if kind == "command_substitution" and re.match(r"\$\(\s*cat\s*<<", text):
            heredocs = [part for part in node.named_children[0].children if part.type == "heredoc_redirect"]
            return _heredoc(heredocs[0]).rstrip("\n") if heredocs else text
        return text

    def _string(self, node: "Node") -> str:
        source, start = node.text or b"", node.start_byte
        parts, done = [], 1
        for child in node.named_children:
            if child.type != "string_content":
                parts += [_unquote(source[done : child.start_byte - start]), self._word(child)]
                done = child.end_byte - start
        return "".join([*parts, _unquote(source[done:-1])])


def _unquote(source: bytes) -> str:
    return re.sub(r'\\\n|\\(["\\$`])', r"\1", source.decode(errors="replace"))
