"""Where a session ran. Its header has only a hash of that folder's path."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath

from sessionmem.importers.calls import first
from sessionmem.importers.content import as_dict, as_list, as_str, text_of, try_decode
from sessionmem.importers.lines import Json

_LONGEST_FILE = 1 << 20
_LONGEST_PATH = 1024
_WORKSPACE = re.compile(r"(?:\*\*Workspace Directories:\*\*\n +- |I'm currently working in the directory: )(.+)")


def working_directory(path: str, header: Json, head: list[Json]) -> str | None:
    """A folder with the header's hash, or else the first that is named as the session's."""
    lists = (as_list((as_dict(value.get("$set")) or value).get("messages")) or [value] for value in head)
    messages = [as_dict(message) for listed in lists for message in listed]
    texts = (text_of(message.get("content")) for message in messages[:3])
    project = next((folder.parent for folder in Path(path).parents[:2] if folder.name == "chats"), None)
    named = [_small_file(project / ".project_root").strip()] if project else []
    named += [found[1] for text in texts if text.startswith("<session_context>") and (found := _WORKSPACE.search(text))]
    named += map(as_str, as_list(header.get("directories")))
    registry = as_dict(try_decode(_small_file(project.parent.parent / "projects.json"))) if project else {}
    for folder in (*named, *as_dict(registry.get("projects")), *_folders_of_files(messages)):
        if hashlib.sha256(folder.encode(errors="replace")).hexdigest() == header["projectHash"]:
            return folder
    return next(filter(None, named), None)


def _small_file(path: Path) -> str:
    try:
        return path.read_text("utf-8") if os.path.isfile(path) and path.stat().st_size < _LONGEST_FILE else ""
    except (OSError, ValueError):
        return ""


def _folders_of_files(messages: list[Json]) -> Iterator[str]:
    calls = (as_dict(call) for message in messages for call in as_list(message.get("toolCalls")))
    holders = (as_dict(call.get(name)) for call in calls for name in ("args", "resultDisplay"))
    for file in {first(holder, "file_path", "absolute_path", "filePath")[:_LONGEST_PATH] for holder in holders}:
        yield from map(str, (PurePosixPath if file.startswith("/") else PureWindowsPath)(file).parents)
