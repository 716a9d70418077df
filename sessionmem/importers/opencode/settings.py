"""What a message does not say of itself, but follows from its session and from the messages before it."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from sessionmem.importers.content import as_dict, as_list, as_str
from sessionmem.importers.lines import Json, integer

_USER_SHELL = "The following tool was executed by the user"
_FORK_TITLE = re.compile(r" \(fork #\d+\)$")
_COPIED_ID = re.compile(r"msg_[^_]+_\d+")


class Setting(Struct, omit_defaults=True):
    """Part of the archive's format: only add fields with defaults."""

    cwd: str = ""
    time: int = 0  # its own, unless the clock was set back since an earlier message
    subagent: bool = False
    inherited: bool = False
    undone: bool = False
    by_user: bool = False  # its command is the person's own
    upgraded: bool = False  # it is version 2's copy of a message that the old tables still hold


def folder(info: Json) -> str:
    return as_str(info.get("directory")) or as_str(as_dict(info.get("location")).get("directory"))


def is_fork(info: Json) -> bool:
    """Version 1 notes a fork only in its title."""
    return bool(info.get("fork") or _FORK_TITLE.search(as_str(info.get("title"))))


def head(message: Json) -> Json:
    """A message's own fields, which version 1 keeps apart from its parts."""
    return as_dict(message.get("info")) or message


def created(fields: Json) -> int:
    return integer(as_dict(fields.get("time")).get("created")) or 0


def settings(info: Json, messages: Iterable[Json]) -> Iterator[tuple[Json, Setting]]:
    """Each of a session's messages with its setting. A fork's copies keep their times, and so are older than it."""
    reverted, forked = as_dict(info.get("revert")), is_fork(info)
    cwd, time, undone, by_user = folder(info), 0, False, False
    for message in messages:
        fields = head(message)
        name = as_str(fields.get("id"))
        is_boundary = name == reverted.get("messageID")
        undone |= is_boundary and not reverted.get("partID")
        inherited = forked and (0 < created(fields) < created(info) or _COPIED_ID.fullmatch(name) is not None)
        time = max(time, created(fields))
        yield message, Setting(cwd, time, bool(info.get("parentID")), inherited, undone, by_user)
        undone |= is_boundary
        texts = (as_dict(part).get("text") for part in as_list(message.get("parts")) or [message])
        by_user = _USER_SHELL in texts and fields.get("role") != "assistant"
