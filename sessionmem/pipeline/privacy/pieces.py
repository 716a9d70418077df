"""The pieces of a record that holds several events: finding them by their JSON pointers, and taking some out."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from sessionmem.importers.protocol import Draft
from sessionmem.log.entries import ERASED_TEXT

Span = tuple[int, int]

_skip = json.JSONDecoder(strict=False, parse_int=len, parse_float=len).raw_decode
_GAP = re.compile(r"[\s,:\0\ufeff]*")


def pointers(draft: Draft, record: int) -> list[str]:
    return [pointer for index, pointer in draft.pieces if index == record]


def spans(text: str, wanted: Collection[str]) -> dict[str, Span]:
    """Where those of the values stand that exist. Raises `ValueError` unless the text is one JSON value."""
    above = {pointer[: step.start()] for pointer in wanted for step in re.finditer("/", pointer)}
    found: dict[str, Span] = {}

    def walk(start: int, pointer: str) -> int:
        if pointer not in above or not text.startswith(("{", "["), start):
            end = _skip(text, start)[1]
        else:
            at, count = _after_gap(text, start + 1), 0
            while not text.startswith(("}", "]"), at):
                name: Any = count
                if text[start] == "{":
                    name, at = _skip(text, at)
                step = str(name).replace("~", "~0").replace("/", "~1")
                at, count = _after_gap(text, walk(_after_gap(text, at), f"{pointer}/{step}")), count + 1
            end = at + 1
        if pointer in wanted:
            found[pointer] = start, end
        return end

    try:
        end = walk(_after_gap(text, 0), "")
    except RecursionError:
        raise ValueError("JSON nested too deeply") from None
    if _after_gap(text, end) < len(text):
        raise ValueError("more than one JSON value")
    return found


def without(text: str, keys: Mapping[str, str]) -> str:
    """The text, with as many lines, and a mark for each of these pointers that has the key of its event."""
    return "".join(_kept(text, sorted((span, keys[pointer]) for pointer, span in spans(text, keys).items())))


def _kept(text: str, cuts: list[tuple[Span, str]]) -> Iterator[str]:
    position = 0
    for (start, end), key in cuts:
        if start >= position:  # It is not inside another.
            mark = ERASED_TEXT if text[start] == '"' else {"forgotten": key}
            yield text[position:start] + json.dumps(mark) + "\n" * text.count("\n", start, end)
            position = end
    yield text[position:]


def _after_gap(text: str, at: int) -> int:
    return gap.end() if (gap := _GAP.match(text, at)) else at
