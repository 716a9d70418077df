"""Finds patches in commands, and writes applied changes back in the `*** Begin Patch` form."""

import re

from sessionmem.importers.content import as_dict, as_str
from sessionmem.importers.lines import Json, absolute
from sessionmem.text import patches

_INVOCATION = re.compile(r"(?:^|[\s;&|(])apply_?patch\b")
_ALONE = re.compile(r"\s*(?:cd\s+(\S+|'[^']*'|\"[^\"]*\")\s*&&\s*)?apply_?patch\s*(?:<<-?\s*['\"]?\w+['\"]?|['\"])?\s*")
_CLOSING = re.compile(r"\s*(?:\w+|['\"])?\s*")
_HUNK_HEADER = re.compile(r"^@@ -\d.*$", re.MULTILINE)


def files(patch: str, cwd: str | None) -> list[str]:
    """The absolute paths that a patch names."""
    named = (path for file in patches.parse(patch) for path in (file.path, file.moved_to) if path)
    return list(dict.fromkeys(absolute(path, cwd) for path in named))


def in_command(command: str, cwd: str | None) -> tuple[str, str | None, bool] | None:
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


def from_changes(changes: object) -> str:
    """The patch for an end event's `changes`."""
    return patches.write(_file(path, as_dict(change)) for path, change in sorted(as_dict(changes).items()))


def _file(path: str, change: Json) -> patches.FilePatch:
    if change.get("type") == "add":
        return patches.addition(path, as_str(change.get("content")) or "\n")
    if change.get("type") == "delete":
        return patches.FilePatch("delete", path)
    body = _HUNK_HEADER.sub("@@", as_str(change.get("unified_diff"))).removesuffix("\n")
    return patches.FilePatch("update", path, body, as_str(change.get("move_path")))
