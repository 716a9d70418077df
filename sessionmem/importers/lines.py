"""What the built-in readers share: saved state, damaged lines, readable values, paths and plans."""

import ntpath
import posixpath
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, Generic, TypeVar

import msgspec

from sessionmem.importers.content import _lenient, as_dict, as_list, as_str, as_time, decode, repair, text_of
from sessionmem.importers.protocol import Draft, Fault, Item, Record
from sessionmem.model import Origin

_State = TypeVar("_State")

Json = dict[str, Any]

MAX_SALVAGE_STARTS = 64
"""How many places in one damaged line are tried as the start of a record."""

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
MIN_BASE64 = 64
PLAN_MARKS = {"completed": "[x]", "in_progress": "[>]"}

_WHOLE = re.compile(r"-?[0-9]{1,14}")
_WINDOWS = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_DATA_URL = re.compile(r"data:[\w.+/-]{1,80};base64,[A-Za-z0-9+/=]{64,}")
_DATA_FIELD = re.compile(r'("data": ?")[A-Za-z0-9+/]{256,}+=*')


class ResumableReader(Generic[_State]):
    """A reader whose whole memory is one Struct, or None. It starts from `saved`, or without that from `fresh`."""

    def __init__(self, origin: Origin, saved: bytes | None, fresh: _State) -> None:
        self._origin = origin
        self._state = msgspec.msgpack.decode(saved, type=type(fresh)) if saved else fresh

    def state(self) -> bytes:
        return msgspec.msgpack.encode(self._state)


class ObjectReader(ResumableReader[_State]):
    """A reader of JSON objects, which finds those of a damaged line by their `opening`."""

    opening: re.Pattern[str]

    def read(self, record: Record) -> Iterator[Item]:
        values, faults = objects(record.data, self.opening)
        for value in values:
            yield from self._read(record, value)
        yield from faults

    def _read(self, record: Record, value: Json) -> Iterable[Item]:
        raise NotImplementedError


def objects(data: bytes, opening: re.Pattern[str]) -> tuple[list[Json], list[Fault]]:
    """The records in one line, and what was wrong with it, if anything.

    A crash can leave half a record, or fuse two. `opening` matches where a record of this producer starts.
    """
    try:
        value = decode(data)
    except ValueError as error:
        found, is_whole = _salvage(repair(data).decode().strip(), opening)
        if not found:
            return [], [Fault(str(error))]
        if is_whole:
            return found, [Fault(f"{len(found)} records are fused in one line; all were read")]
        return found, [Fault("a broken record is fused with a whole one; the whole one was read")]
    return ([value], []) if isinstance(value, dict) else ([], [Fault("not a JSON object")])


def _salvage(line: str, opening: re.Pattern[str]) -> tuple[list[Json], bool]:
    """The whole objects in a damaged line, and whether they are all that it holds."""
    found: list[Json] = []
    position, is_whole = 0, True
    for _ in range(MAX_SALVAGE_STARTS):
        try:
            value, end = _lenient.raw_decode(line, position)
        except (ValueError, RecursionError):
            value, end = None, position + 1
        is_whole = is_whole and isinstance(value, dict)
        if isinstance(value, dict):
            found.append(value)
        if value is not None and line.startswith("{", end):
            position = end
            continue
        following = opening.search(line, end)
        position = following.start() if following else len(line)
        is_whole = is_whole and not line[end:position].strip()
        if not following:
            return found, is_whole
    return found, False


def integer(value: object) -> int | None:
    """The value, if it is a whole number that a database can hold and add up, however a tool has respelled it."""
    if (isinstance(value, float) and value.is_integer()) or (isinstance(value, str) and _WHOLE.fullmatch(value)):
        value = int(value)
    return value if type(value) is int and abs(value) < 2**48 else None


def seconds(value: object) -> float:
    """A time as seconds since 1970, or 0 if there is none."""
    time = as_time(value)
    return datetime.fromisoformat(time).timestamp() if time else 0.0


def readable(value: object) -> str:
    """A value as readable text: a string as it is, anything else as JSON."""
    if value is None:
        return ""
    try:
        return without_base64(value if isinstance(value, str) else msgspec.json.encode(value).decode())
    except RecursionError:
        return ""


def strings(value: object) -> str:
    """The strings inside a JSON value, a line each, so that long prose is read without its escapes."""
    found, pending = [], [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict | list):
            pending += reversed(item.values() if isinstance(item, dict) else item)
        elif isinstance(item, str):
            found.append(item)
    return without_base64("\n".join(found))


def without_base64(text: str) -> str:
    """`text` without the payloads of data URLs and of media blocks that were printed as JSON."""
    if len(text) < MIN_BASE64:
        return text
    if ";base64," in text:
        text = _DATA_URL.sub("[data]", text)
    return _DATA_FIELD.sub(r"\1[data]", text) if '"data":' in text else text


def blocks_text(content: object) -> str:
    """The text of a string or of a list of content blocks. An image or a file leaves only its kind in brackets."""
    if not isinstance(content, list):
        return readable(content) if not isinstance(content, dict) or "type" not in content else _block_text(content)
    return "\n".join(filter(None, map(_block_text, content)))


def _block_text(block: object) -> str:
    if not isinstance(block, dict):
        return readable(block)
    text = block.get("text")
    if not isinstance(text, str):
        text = text_of(block.get("resource") or block) or as_str(block.get("tool_name"))
    return without_base64(text)


def attach(draft: Draft, record: Record) -> Draft:
    """Count `record` among the draft's own."""
    if not draft.records or draft.records[-1] != record.index:
        draft.records.append(record.index)
        draft.lines.append(record.line)
    return draft


def trim(entries: dict[str, Any], limit: int) -> None:
    """Forget the oldest entries beyond `limit`."""
    while len(entries) > limit:
        del entries[next(iter(entries))]


def absolute(path: str, cwd: str | None) -> str:
    """`path` seen from `cwd`, in the spelling of the machine that wrote the transcript."""
    windows = bool(_WINDOWS.match(path) or (cwd and _WINDOWS.match(cwd) and not path.startswith("/")))
    flavour = ntpath if windows else posixpath
    return str(flavour.normpath(flavour.join(cwd or "", path)))


def plan_text(steps: object, field: str) -> str:
    """One step a line, each with its mark. `field` holds a step's wording."""
    return "\n".join(
        f"{PLAN_MARKS.get(as_str(step.get('status')), '[ ]')} {' '.join(as_str(step.get(field)).split())}"
        for step in map(as_dict, as_list(steps))
    )
