"""What an edit's original records hold beyond its event's text: line numbers, the exact strings, the file before it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from sessionmem.derive.work import paths
from sessionmem.model import StoredEvent
from sessionmem.pipeline.raw import records_of
from sessionmem.pipeline.workspace import Workspace

_DEEPEST = 6


class Recorded(NamedTuple):
    """Nothing in it is masked."""

    original: str | None = None  # the whole file before the edit
    content: str | None = None  # and after it
    diff: str | None = None  # unified, with line numbers
    replacements: tuple[tuple[str, str, bool], ...] = ()  # the old and the new text, and whether in every place


def recorded(workspace: Workspace, event: StoredEvent) -> dict[str, Recorded]:
    """By absolute path, from Codex's `changes` and from the input and result of Claude Code's editors."""
    found: dict[str, Recorded] = {}
    for record in records_of(workspace, [event]):
        try:
            value = msgspec.json.decode(record)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            continue
        for path, fields in (known for part in _objects(value, _DEEPEST) for known in _known(part)):
            name = paths.under(event.cwd or "", path)
            found[name] = found.get(name, Recorded())._replace(**fields)
    return found


def _objects(value: object, depth: int) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for inner in (
        (value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()) if depth else ()
    ):
        yield from _objects(inner, depth - 1)


def _known(part: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    for path, change in changes.items() if isinstance(changes := part.get("changes"), dict) else ():
        if isinstance(change, dict):
            whole = "original" if change.get("type") == "delete" else "content"
            yield path, _texts(change, diff="unified_diff", **{whole: "content"})
    if isinstance(path := part.get("filePath"), str):
        yield path, _texts(part, original="originalFileContents") | _texts(part, original="originalFile")
    if isinstance(path := part.get("file_path"), str):
        edits = edits if isinstance(edits := part.get("edits"), list) else [part]
        given = (edit for edit in edits if isinstance(edit, dict))
        strings = ((one.get("old_string"), one.get("new_string"), one.get("replace_all") is True) for one in given)
        replacements = tuple(one for one in strings if isinstance(one[0], str) and isinstance(one[1], str))
        yield path, _texts(part, content="content") | ({"replacements": replacements} if replacements else {})


def _texts(part: dict[str, Any], **names: str) -> dict[str, Any]:
    return {field: part[name] for field, name in names.items() if isinstance(part.get(name), str)}
