"""Patches: writing and parsing the `*** Begin Patch` form, which every edit's text has, and reading unified diffs."""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

BEGIN, END = "*** Begin Patch", "*** End Patch"

Action = Literal["add", "update", "delete"]

_ACTIONS: dict[str, Action] = {"Add": "add", "Update": "update", "Delete": "delete"}
_MARK = r"\*\*\* (?<![^\n]....)"  # at a line's start. `re` finds a pattern that begins with a literal much faster
_HEADER = re.compile(rf"{_MARK}(Add|Update|Delete) File: (.+)")
_MOVE = re.compile(rf"{_MARK}Move to: (.+)")
_CONTEXT_LINES = 2
_MOST_COMPARISONS = 1_000_000  # Past this, a changed stretch is shown as removed and added whole.


class FilePatch(NamedTuple):
    """What a patch does to one file. `body` has its hunks: lines that begin with `@@`, `+`, `-` or a space."""

    action: Action
    path: str
    body: str = ""
    moved_to: str = ""

    def hunks(self, sign: Literal["+", "-"]) -> list[list[str]]:
        """The lines that each hunk adds, or those that it removes."""
        hunks = re.split(r"(?m)^@@.*", self.body)
        found = ([line[1:].removesuffix("\r") for line in hunk.split("\n") if line[:1] == sign] for hunk in hunks)
        return [lines for lines in found if lines]

    def lines(self, sign: Literal["+", "-"]) -> list[str]:
        return [line for hunk in self.hunks(sign) for line in hunk]


def write(files: Iterable[FilePatch]) -> str:
    lines = [BEGIN]
    for file in files:
        lines += [f"*** {file.action.title()} File: {file.path}", file.moved_to and f"*** Move to: {file.moved_to}"]
        lines.append(file.body)
    return "\n".join(filter(None, [*lines, END]))


def parse(patch: str) -> list[FilePatch]:
    """The files of a patch in the `*** Begin Patch` form. A patch that was cut short gives what it has."""
    parts = _HEADER.split(patch.removesuffix(END))
    return [
        FilePatch(_ACTIONS[verb], path.strip(), _MOVE.sub("", body).strip("\n"), moved[1].strip() if moved else "")
        for verb, path, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True)
        for moved in [_MOVE.search(body)]
    ]


def parse_unified(diff: str) -> list[FilePatch]:
    """The files of a unified diff. Raises `ValueError` if it is malformed, as when a hunk's lines are miscounted."""
    from unidiff.errors import UnidiffParseError
    from unidiff.patch import PatchSet

    try:
        files = PatchSet(diff)
    except UnidiffParseError as error:
        raise ValueError(str(error)) from error
    found = []
    for file in files:
        old, new = (re.sub(r"^[ab](?::/)?/", "", unquoted(name)) for name in (file.source_file, file.target_file))
        body = "".join(map(str, file))
        if new == "/dev/null":
            found.append(FilePatch("delete", old, body))
        elif any(line.startswith("rename to ") for line in file.patch_info or ()):
            found.append(FilePatch("update", old, body, new))
        else:
            found.append(FilePatch("add" if old == "/dev/null" else "update", new, body))
    return found


def unquoted(name: str) -> str:
    """A path as git prints it, without the quotes and escapes that it adds to an unusual one."""
    if not name.startswith('"'):
        return name
    return re.sub(r"\\(.)", lambda escape: {"t": "\t", "n": "\n"}.get(escape[1], escape[1]), name[1:-1])


def without_marks(text: str) -> str:
    """An event's text without a patch's opening line and asterisks, for showing it in a line or two."""
    return text.replace(BEGIN, "").replace("*** ", "")


def addition(path: str, content: str) -> FilePatch:
    return FilePatch("add", path, "\n".join(f"+{line}" for line in _lines(content)))


def update(path: str, versions: Iterable[tuple[str, str]]) -> FilePatch:
    """The patch that turns each old text into its new one."""
    return FilePatch("update", path, "\n".join(line for old, new in versions for line in _hunks(old, new)))


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _hunks(old_text: str, new_text: str) -> Iterator[str]:
    old, new = _lines(old_text), _lines(new_text)
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    start, spare = max(0, head - _CONTEXT_LINES), max(0, tail - _CONTEXT_LINES)
    old, new = old[start : len(old) - spare], new[start : len(new) - spare]
    if len(old) * len(new) > _MOST_COMPARISONS:
        yield from ["@@", *(f"-{line}" for line in old), *(f"+{line}" for line in new)]
        return
    before, after = range(head - start), range(spare - tail, 0)  # As numbers, the context matches only itself.
    compared = ([*before, *lines[len(before) : len(lines) - len(after)], *after] for lines in (old, new))
    for group in SequenceMatcher(None, next(compared), next(compared)).get_grouped_opcodes(_CONTEXT_LINES):
        yield "@@"
        for action, old_start, old_end, new_start, new_end in group:
            mark = " " if action == "equal" else "-"
            yield from (mark + line for line in old[old_start:old_end])
            if action != "equal":
                yield from (f"+{line}" for line in new[new_start:new_end])


def _shared(old: list[str], new: list[str]) -> int:
    """How many lines at the start are the same."""
    return next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
