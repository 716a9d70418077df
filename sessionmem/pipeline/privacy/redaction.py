"""Taking words out of one record. It stays valid JSON if it was, and all its other bytes stay as they are."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection
from itertools import accumulate

from sessionmem import sources
from sessionmem.log.entries import ERASED_RECORD, ERASED_TEXT, Entry
from sessionmem.pipeline.privacy.fields import Field, Role, rewritten
from sessionmem.pipeline.tombstones import HashedText

_ESCAPE = re.compile(r"(\\(?:u(?i:d[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}|[\da-f]{4})|.))", re.DOTALL | re.ASCII)
_LETTERS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)("?)', re.DOTALL)
_DEEPEST = 4
_NO_CHANCE = 12  # A text of this length is in no id or number by chance.
_OF_TOOLS = ("arguments", "input", "output")  # members that may hold JSON in a string, which an importer decodes
_ROW = "message_data"  # the member in which an Agents SDK row holds its item


def erased_record(entry: Entry, raw: bytes) -> bytes:
    """What stands in the place of a whole record, with as many lines."""
    value = sources.value_in(entry.origin.framing, raw) or b""
    return raw.replace(value, ERASED_RECORD + b"\n" * value.count(b"\n"), 1) if value else raw


def fields_in(raw: bytes) -> list[Field]:
    found: list[Field] = []

    def note(field: Field) -> bool:
        found.append(field)
        return False

    without_fields(raw, note)
    return found


def without_fields(raw: bytes, is_gone: Callable[[Field], bool], spared: Collection[tuple[int, int]] = ()) -> bytes:
    """The record with `ERASED_TEXT` in the place of some of its content, however broken the rest of it is."""

    def change(field: Field) -> str:
        if not field.name or field.role is Role.STRUCTURE:
            return field.text
        if is_gone(field):
            return ERASED_TEXT
        is_json = field.name == "arguments"  # A copy of a call may hold them in a string.
        return "".join(rewritten(field.text, inner, of_a_tool=True)) if is_json else field.text

    def inner(field: Field) -> str:
        return ERASED_TEXT if field.name and is_gone(field) else field.text

    def loose(string: re.Match[str]) -> str:
        is_value = string[2] and not rest.startswith(":", string.end())
        gone = is_value and is_gone(Field(unescaped(string[1]), Role.CONTENT, "", ""))
        return f'"{ERASED_TEXT}"' if gone else string[0]

    values, rest = rewritten(raw.decode(errors="surrogateescape"), change, spared=spared)
    return (values + _STRING.sub(loose, rest)).encode(errors="surrogateescape")


def without_text(raw: bytes, hashed: HashedText, *, is_json: bool = True) -> bytes:
    """The record with `ERASED_TEXT` for each occurrence of the text in its content, however often that was escaped."""
    text = raw.decode(errors="surrogateescape")
    changed = _cut_json(text, hashed, of_a_tool=False, depth=0) if is_json else _cut_result(text, hashed, 0)
    return raw if changed == text else changed.encode(errors="surrogateescape")


def _cut_json(text: str, hashed: HashedText, *, of_a_tool: bool, depth: int) -> str:
    def change(field: Field) -> str:
        if field.role is Role.STRUCTURE or not (hashed.anchor in field.text or "\\" in field.text):
            return field.text
        if field.role is Role.MADE_UP and hashed.length < min(_NO_CHANCE, len(field.text)):
            return field.text
        if field.name == _ROW and depth < _DEEPEST:
            return _cut_json(field.text, hashed, of_a_tool=False, depth=depth + 1)
        return _cut_result(field.text, hashed, depth + 1) if field.name in _OF_TOOLS else _cut(field.text, hashed)

    values, rest = rewritten(text, change, of_a_tool=of_a_tool)
    return values + _cut(rest, hashed)


def _cut_result(text: str, hashed: HashedText, depth: int) -> str:
    """What a tool took or gave may be JSON, which stays valid unless the text is itself a piece of JSON."""
    spans = _spans(text, hashed)
    if not spans or depth > _DEEPEST:
        return _cut(text, hashed) if spans else text
    changed = _cut_json(text, hashed, of_a_tool=True, depth=depth)
    is_a_name = all(changed[start:end].replace("_", "").isalpha() for start, end in _spans(changed, hashed))
    return changed if is_a_name else _cut(changed, hashed)


def _cut(text: str, hashed: HashedText) -> str:
    kept: list[str] = []
    position = 0
    for start, end in sorted(_spans(text, hashed)):
        is_erased = text.find(ERASED_TEXT, max(end - len(ERASED_TEXT), 0), start + len(ERASED_TEXT)) >= 0
        if not is_erased:
            kept += [text[position:start]] if start >= position else []
            position = max(position, end)
    return ERASED_TEXT.join([*kept, text[position:]])


def _spans(text: str, hashed: HashedText, depth: int = 0) -> list[tuple[int, int]]:
    """Where the hashed text stands, as it is or escaped with backslashes."""
    spans = [(start, start + hashed.length) for start in hashed.find(text)]
    if "\\" not in text or depth == _DEEPEST:
        return spans
    parts = _ESCAPE.split(text)
    plain = [_character(part) if number % 2 else part for number, part in enumerate(parts)]
    if inner := _spans("".join(plain), hashed, depth + 1):
        starts, plain_starts = ([0, *accumulate(map(len, each))] for each in (parts, plain))

        def place(position: int) -> int:
            part = bisect_right(plain_starts, position) - 1
            return starts[part] + position - plain_starts[part]

        spans += [(place(start), place(end)) for start, end in inner]
    return spans


def unescaped(text: str) -> str:
    """The text with one level of backslashes taken off."""
    parts = (part.replace("\\n", "\n").replace('\\"', '"') for part in text.split("\\\\"))  # the commonest, at once
    return "\\".join(_ESCAPE.sub(lambda escape: _character(escape[0]), part) for part in parts)


def _character(escape: str) -> str:
    if len(escape) == 2:
        return _LETTERS.get(escape[1], escape[1])
    return bytes.fromhex(escape.lower().replace("\\u", "")).decode("utf-16-be", "surrogatepass")
