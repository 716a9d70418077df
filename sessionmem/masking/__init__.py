"""Hiding secrets in everything that is derived from the log.

All text passes through here, so nothing scans it with a large pattern: one search for many literals, the cues,
locates the few places that could hold a secret, and a pattern of bounded reach is tried only there.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from itertools import accumulate
from typing import Any

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from sessionmem.masking import keys, names, places
from sessionmem.masking.values import Span

MASK = "[secret]"
EMAIL = "[email]"

_ESCAPE = 0x1B
_COLOUR = re.compile(rb"(\x1b(?:\[[\d;?]{0,40}[A-Za-z]|\(B))")
_SPELLED_COLOUR = re.compile(rb"((?:\x1b|\\{1,4}(?:u001[bB]|x1[bB]|033|e)|\^\[)(?:\[[\d;?]{0,40}[A-Za-z]|\(B))")
_SPELLED_ESCAPES = ("\\u001b[", "\\x1b[", "\\033[", "\\e[", "^[[")

_RULES = keys.RULES | names.RULES | places.RULES
_RULE_OF_CUE = list(_RULES.values())
_CUES = [cue.encode() for cue in (*_RULES, *_SPELLED_ESCAPES)]
# For 64 cues or fewer, the library chooses a search that is a third slower with cues as short as these.
_find_cues = BytesAhoCorasick(_CUES, MatchKind.LeftmostLongest).find_matches_as_indexes


def mask(text: str) -> str:
    """The text with each secret replaced by `MASK`."""
    data = text.encode(errors="surrogatepass")
    spans = _through_colours(data, _COLOUR) if _ESCAPE in data else _secrets(data)
    if not spans:
        return text
    kept: list[bytes] = []
    position = 0
    for start, end in sorted(spans):
        if start > position or not kept:
            kept.append(data[position:start])
        position = max(position, end)
    return MASK.encode().join([*kept, data[position:]]).decode(errors="surrogatepass")


def _secrets(data: bytes, removed: re.Pattern[bytes] | None = None) -> list[Span]:
    """`removed` is the sort of colour code that was taken out of the text already."""
    spans = keys.find(data)
    first = last = 0  # of the secret that a cue last pointed to. No other is looked for inside it.
    for cue, start, end in _find_cues(data.lower()):
        if cue < len(_RULE_OF_CUE):
            after, find = _RULE_OF_CUE[cue]
            if (match := after.match(data, end)) and not first <= start < last and (found := find(data, start, match)):
                spans += found
                first, last = found[-1]
        elif removed is not _SPELLED_COLOUR:
            return _through_colours(data, _SPELLED_COLOUR)
    return spans


def _through_colours(data: bytes, colour: re.Pattern[bytes]) -> list[Span]:
    """The secrets that a terminal would show. A colour code can stand anywhere, also inside one."""
    parts = colour.split(data)
    spans = _secrets(b"".join(parts[::2]), colour)
    if not spans:
        return spans
    ends, hidden = list(accumulate(map(len, parts[::2]))), [0, *accumulate(map(len, parts[1::2]))]
    return [(start + hidden[bisect_right(ends, start)], end + hidden[bisect_left(ends, end)]) for start, end in spans]


def anonymous(text: str) -> str:
    """The text with secrets masked, home folders as `~`, and e-mail addresses as `EMAIL`."""
    from sessionmem.masking.people import without_people  # Only exports need its patterns compiled.

    return without_people(mask(text), EMAIL)


def cleaned(value: Any, clean: Callable[[str], str]) -> Any:
    """A JSON value with `clean` applied to every string in it."""
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, dict):
        return {clean(name): cleaned(item, clean) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [cleaned(item, clean) for item in value]
    return value
