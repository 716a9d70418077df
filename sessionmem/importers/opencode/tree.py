"""The oldest store: a JSON file for each session, message and part. A part does not say whose words it holds."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from sessionmem.importers.content import as_dict, as_str, compact, decode, try_decode
from sessionmem.importers.lines import Json
from sessionmem.importers.opencode.messages import Message, State
from sessionmem.importers.opencode.settings import Setting, settings
from sessionmem.importers.protocol import Identity, Item, Record, SessionDraft

_ID = re.compile(r"(ses|msg|prt)_[0-9A-Za-z_-]{1,64}")
_OF_MESSAGE = ("id", "role", "parentID", "time", "path", "finish")
_OF_PART = ("type", "synthetic", "ignored")


def identify(path: str, value: Json) -> Identity | None:
    """Claims a message or a part, and notes what the files beside it say of it.

    Without its message, a text is taken for the agent's if it has a time.
    """
    name, session = _id(value.get("id"), "msg" if "role" in value else "prt"), _id(value.get("sessionID"), "ses")
    owner = name if "role" in value else _id(value.get("messageID"), "msg")
    if not (name and session and owner):
        return None
    storage = Path(path).parent.parent.parent
    info = next(map(_load, storage.glob(f"session/*/{session}.json")), {})
    own = value if "role" in value else _load(storage / "message" / session / f"{owner}.json")
    request = _id(own.get("parentID"), "msg") if value.get("tool") == "bash" else ""
    *_, (_, setting) = settings(info, [{"parts": _parts(storage, request) if request else []}, own])
    is_deleted = bool(info) and not own  # Undo leaves a message's parts behind.
    setting.undone = is_deleted or owner >= (as_str(as_dict(info.get("revert")).get("messageID")) or "~")
    attrs = {"session": session, "setting": msgspec.json.encode(setting).decode()}
    if name != owner:
        is_users = value.get("type") == "text" and (value.get("synthetic") or "time" not in value)
        own = own or {"id": owner if info else name, "role": "user" if is_users else "assistant"}
        flags = {"summary": own.get("summary") is True, "error": "error" in own}
        earlier = [{key: part[key] for key in _OF_PART if key in part} for part in _parts(storage, owner, name)]
        attrs["message"] = compact({"info": {key: own.get(key) for key in _OF_MESSAGE} | flags, "parts": earlier})
    others = {"parent": as_str(info.get("parentID")), "cwd": setting.cwd}
    return Identity(key=f"opencode:{name}", attrs=attrs | {key: text for key, text in others.items() if text})


def read(attrs: dict[str, str], value: Json, record: Record, state: State) -> Iterator[Item]:
    session, setting = attrs["session"], msgspec.json.decode(attrs["setting"], type=Setting)
    message, known = Message(record, session, setting, None, state), decode(attrs.get("message", "{}"))
    yield SessionDraft(id=session, producer="opencode")
    yield from message.part(known["info"], [*known["parts"], value]) if known else message.read({"info": value})


def _id(value: object, prefix: str) -> str:
    """It becomes part of a path, so nothing else passes."""
    return match[0] if (match := _ID.fullmatch(as_str(value))) and match[1] == prefix else ""


def _parts(storage: Path, message: str, before: str = "~") -> list[Json]:
    return [_load(file) for file in sorted(storage.glob(f"part/{message}/prt_*.json")) if file.stem < before]


def _load(file: Path) -> Json:
    try:
        return as_dict(try_decode(file.read_bytes()))
    except OSError:
        return {}
