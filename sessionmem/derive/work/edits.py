"""Changes to files, made by patch or from the shell, and files read."""

import ast
import posixpath
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from sessionmem.derive.work import At, Edit, OutsideEdit, Read, paths
from sessionmem.derive.work.shell import ShellStep, printed
from sessionmem.derive.work.wrappers import operands, values
from sessionmem.text import patches

PATCH_FAILED = re.compile(
    r"(?im)^(?:apply_patch.{0,20}failed|invalid patch|failed to (?:find|apply|read|write)|patch rejected"
    r"|error: patch failed|.*<tool_use_error>)"
)
_DIFF_HEADER = re.compile(r"^--- (?:a/)?(\S++).*\n\+\+\+ (?:b/)?(\S+).*$", re.MULTILINE)
_SUBSTITUTION = re.compile(r"(?<![A-Za-z\\])s([/|#@,:!~])((?:\\.|(?!\1)[^\\\n])*)\1((?:\\.|(?!\1)[^\\])*)\1", re.DOTALL)
_INSERTION = re.compile(r"^(?:\d+|\$|/(?:\\.|[^/\\])*/) ?[aic](?:\\\n?| )(.+)", re.DOTALL)
_SCRIPT_WRITES = re.compile(r"""\.write_(?:text|bytes)\(|\bopen\(.{,400}['"][wa]b?\+?['"]|(?:write|append)FileSync\(""")
_NODE_TARGET = re.compile(r"""(?:write|append)FileSync\(\s*(?:['"]([^'"\n]+)['"]|(\w+))""")
_BY_PRODUCTS = re.compile(
    r"^/dev/|^/proc/|^nul$|\.(?:log|out|tmp|bak|orig|pyc|o|pid|prof)$|\.git/"
    r"|(?:^|/)(?:node_modules|__pycache__|\.?venv|\.\w+_cache|\.next|\.cache)(?:/|$)|^(?:build|dist|target|tmp)(?:/|$)"
)
_WRITERS = {"tee": ("-a", "--append"), "Set-Content": (), "Out-File": ("-Append",), "Add-Content": ("Add-Content",)}
_POWERSHELL_VALUED = ("-Value", "-Encoding", "-TotalCount", "-Tail", "-ItemType")
_READERS = {
    "cat": (), "bat": ("-r", "-l"), "less": (), "more": (), "nl": ("-w", "-s", "-v"), "head": ("-n", "-c"),
    "tail": ("-n", "-c"), "sed": ("-e",), "awk": ("-F", "-v"), "type": (), "Get-Content": _POWERSHELL_VALUED,
    "gc": _POWERSHELL_VALUED,
}  # fmt: skip
_IMPORT = re.compile(r"^\W*(?:\d+\W+)?(?:import|from|use|include|require\w*|source|load) ")
_HEAD = 2000  # characters of a file in which its imports are looked for
_MOST_LINES = 2000
_Change = Literal["add", "update", "write", "delete", "move"]


def _lines(lines: Iterable[str]) -> tuple[str, ...]:
    return tuple(stripped for line in lines if (stripped := line.strip()))[:_MOST_LINES]


def _difference(file: patches.FilePatch) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The added and removed lines, without those that the patch removes only to put them back."""
    added, removed = _lines(file.lines("+")), _lines(file.lines("-"))
    kept = Counter(added) & Counter(removed)
    if not kept or sorted(added) == sorted(removed):
        return added, removed
    return tuple((Counter(added) - kept).elements()), tuple((Counter(removed) - kept).elements())


def from_patch(files: Iterable[patches.FilePatch], at: At, locate: Callable[[str], str]) -> Iterator[Edit]:
    """The edits of a patch's files. `locate` makes a path relative to the repository."""
    for file in files:
        added, removed = _difference(file)
        path, source = locate(file.moved_to or file.path), locate(file.path) if file.moved_to else None
        change: _Change = "move" if file.moved_to else file.action
        yield Edit(**at, path=path, change=change, added=added, removed=removed, source=source)


def from_command(step: ShellStep) -> Iterator[Edit | OutsideEdit]:
    """The edits that a simple command made. Logs, caches and build products are none."""
    reader = _EDITORS.get(step.command.program)
    for edit in (*_redirects(step), *(reader(step) if reader and step.worked else ())):
        if edit.path and paths.is_literal(edit.path) and not _BY_PRODUCTS.search(edit.path):
            is_chore = edit.via == "file" or (edit.via in ("redirect", "heredoc") and not edit.added)
            yield OutsideEdit(**step.at, edit=edit) if is_chore and paths.is_outside(edit.path) else edit


def reads(step: ShellStep) -> Iterator[Read]:
    """The files whose text the command showed."""
    command = step.command
    if command.program not in _READERS or command.writes or not step.worked or _in_place(command.words):
        return
    names = operands(command.words[1:], _READERS[command.program])
    has_script = command.program in ("sed", "awk") and "-e" not in command.words
    for name in names[has_script:]:
        if paths.is_literal(name) and not name.isdigit():
            yield read(step.at, step.path(name), step.event.output if len(names) - has_script == 1 else "")


def read(at: At, path: str, text: str) -> Read:
    return Read(**at, path=path, imports=imports(text[:_HEAD].split("\n")) if paths.is_test(path) else ())


def imports(lines: Iterable[str]) -> tuple[str, ...]:
    """The words of those lines that bring in another module."""
    found = " ".join(line for line in lines if "require(" in line or _IMPORT.match(line))
    return tuple(dict.fromkeys(re.findall(r"[\w-]+", found)))


def _written(step: ShellStep, name: str, text: str | None, appended: bool) -> Edit:
    return Edit(
        **step.at,
        path=step.path(name),
        change="update" if appended else "write",
        via="heredoc" if step.command.stdin is not None else "redirect",
        added=_lines((text or "").split("\n")),
    )


def _redirects(step: ShellStep) -> Iterator[Edit]:
    for name, appended in step.command.writes:
        if step.worked and not re.search(rf"(?m)sh:.{{0,400}} {re.escape(name)}(?::|$)", step.output):
            yield _written(step, name, printed(step.command.words, step.command.stdin), appended)


def _tee(step: ShellStep) -> Iterator[Edit]:
    words = step.command.words
    text = next(iter(values(words, ["-Value"])), step.command.stdin)
    for name in operands(words[1:], _POWERSHELL_VALUED):
        if text is not None or paths.language(name):
            yield _written(step, name, text, any(flag in words for flag in _WRITERS[step.command.program]))


def _in_place(words: tuple[str, ...]) -> bool:
    return any(re.match(r"--in-place|-[0-9EnprlaswWz]*i", word) for word in words[1:])


def _literal_parts(pattern: str, wildcard: str) -> tuple[str, ...]:
    """The stretches of a sed pattern or replacement that stand for themselves."""
    text = re.sub(wildcard, "\n", pattern.replace("\\n", "\n").replace("\\t", " "))
    return _lines(re.sub(r"\\(.)", r"\1", part) for part in text.split("\n"))


def _sed(step: ShellStep) -> Iterator[Edit]:
    words = step.command.words
    if not _in_place(words):
        return
    flags = [word for word in words if re.fullmatch(r"-[0-9Enpilrw]*e|--expression", word)]
    scripts, names = values(words, flags), operands(words[1:], flags)
    if "-i" in words and names[:1] in ([".bak"], [".orig"]):
        names = names[1:]
    if not scripts:
        scripts, names = names[:1], names[1:]
    added: list[str] = []
    removed: list[str] = []
    for script in scripts:
        if insertion := _INSERTION.match(script):
            added += _literal_parts(insertion[1], r"\\\n")
            continue
        for _, old, new in _SUBSTITUTION.findall(script):
            removed += _literal_parts(old, r"(?<!\\)(?:\.[*+]?|\[[^\]]*\][*+]?|[$^*])|\\[()bswd+][*+]?")
            added += _literal_parts(new, r"(?<!\\)&|[\\$]\d|\\\n")
    for name in names:
        yield Edit(**step.at, path=step.path(name), via="sed", added=tuple(added), removed=tuple(removed), partial=True)


def file_operation(step: ShellStep, verb: str, arguments: Iterable[str]) -> Iterator[Edit]:
    """The edits of `rm`, `mv` or `cp`, also when git runs them."""
    names = operands(list(arguments), _POWERSHELL_VALUED)
    if verb == "rm":
        yield from (Edit(**step.at, path=step.path(name), change="delete", via="file") for name in names)
        return
    into_folder = len(names) > 2 or (bool(names) and (names[-1].endswith("/") or names[-1] == "."))
    for name in names[:-1]:
        target = posixpath.join(names[-1], posixpath.basename(name)) if into_folder else names[-1]
        path, source = step.path(target), step.path(name)
        change: _Change = "move" if verb == "mv" and paths.is_outside(source) == paths.is_outside(path) else "write"
        yield Edit(**step.at, path=path, change=change, via="file", source=source)


def _file(verb: str) -> Callable[[ShellStep], Iterator[Edit]]:
    return lambda step: file_operation(step, verb, step.command.words[1:])


def from_diff(step: ShellStep) -> Iterator[Edit]:
    """The edits of a patch that a heredoc gave to `apply_patch`, `patch` or `git apply`."""
    words = step.command.words
    text = step.command.stdin or words[-1]
    if PATCH_FAILED.search(step.output) or {"--check", "--dry-run", "--cached", "-R", "--reverse"} & set(words):
        return
    try:
        files = patches.parse(text) if patches.BEGIN in text else patches.parse_unified(text)
    except ValueError:  # Models miscount a hunk's lines, and `git apply --recount` lets them.
        files = patches.parse(_DIFF_HEADER.sub(_as_patch_header, text))
    yield from from_patch(files, step.at, step.path)


def _as_patch_header(header: re.Match[str]) -> str:
    old, new = header.groups()
    if new == "/dev/null":
        return f"*** Delete File: {old}"
    return f"*** {'Add' if old == '/dev/null' else 'Update'} File: {new}"


def _script(step: ShellStep) -> Iterator[Edit]:
    """Files that an inline Python or Node program writes to, where it names them outright."""
    source = next(iter(values(step.command.words, ("-c", "-e"))), step.command.stdin or "")
    if not _SCRIPT_WRITES.search(source) or (step.ok is None and re.search(r"Traceback|Error\b", step.output)):
        return
    names, added, removed = _python_writes(source) if step.command.program == "python" else _node_writes(source)
    names = list(filter(None, dict.fromkeys(names)))
    new, old = (_lines(added), _lines(removed)) if len(names) == 1 else ((), ())  # Else a line's file is not known.
    for name in names:
        yield Edit(**step.at, path=step.path(name), via="script", added=new, removed=old, partial=True)


def _node_writes(source: str) -> tuple[list[str], list[str], list[str]]:
    variables = dict(re.findall(r"""\b(\w+)\s*=\s*['"]([^'"\n]+)['"]""", source))
    return [literal or variables.get(variable, "") for literal, variable in _NODE_TARGET.findall(source)], [], []


def _python_writes(source: str) -> tuple[list[str], list[str], list[str]]:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Assign | ast.Call)]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return [], [], []
    variables: dict[str, str] = {}

    def value(node: ast.expr) -> str:
        if isinstance(node, ast.Call) and len(node.args) == 1 and _callee(node) == "Path":
            return value(node.args[0])
        if isinstance(node, ast.Name):
            return variables.get(node.id, "")
        return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""

    names: list[str] = []
    added: list[str] = []
    removed: list[str] = []
    for node in sorted(nodes, key=lambda node: (node.lineno, node.col_offset)):
        if isinstance(node, ast.Assign):
            variables |= {target.id: value(node.value) for target in node.targets if isinstance(target, ast.Name)}
            continue
        callee, arguments = _callee(node), [*map(value, node.args), "", ""]
        if callee == "open" and arguments[1].startswith(("w", "a")):
            names.append(arguments[0])
        elif callee in ("write_text", "write_bytes") and isinstance(node.func, ast.Attribute):
            names.append(value(node.func.value))
        if callee in ("write", "write_text"):
            added += arguments[0].split("\n")
        elif callee == "replace":
            old, new = _lines(arguments[0].split("\n")), _lines(arguments[1].split("\n"))
            removed += [line for line in old if line not in new]
            added += [line for line in new if line not in old]
    return names, added, removed


def _callee(call: ast.Call) -> str:
    return call.func.attr if isinstance(call.func, ast.Attribute) else getattr(call.func, "id", "")


_EDITORS: dict[str, Callable[[ShellStep], Iterator[Edit]]] = {
    **dict.fromkeys(_WRITERS, _tee),
    **dict.fromkeys(("sed", "gsed", "perl"), _sed),
    **dict.fromkeys(("apply_patch", "applypatch", "patch"), from_diff),
    **dict.fromkeys(("python", "node"), _script),
    **dict.fromkeys(("rm", "unlink", "Remove-Item", "del"), _file("rm")),
    **dict.fromkeys(("mv", "Move-Item"), _file("mv")),
    **dict.fromkeys(("cp", "Copy-Item"), _file("cp")),
}
