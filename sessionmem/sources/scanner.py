"""Finding where JSON values end, in a stream too large to parse at once.

The bytes are read as Latin-1, so that a character is a byte whatever they hold, and the standard library's C parser
finds each end. This is not ijson, which gives values but not the bytes that they came from, and which stops for good at
the first error. The log needs records that join up to the same bytes, and the elements after a broken one.
"""

import json
import re
from collections.abc import Iterator
from typing import IO, NamedTuple

from sessionmem.errors import InputError

MIB = 1 << 20
WRAPPER_KEYS = frozenset({"conversations", "data", "items", "messages", "spans"})
"""The members of an object whose array may be read in place of the object."""

_BLOCK = MIB
_LOOKAHEAD = MIB  # a run of good elements this long is taken to be the top level, not a list inside a broken one
_RESUME_ATTEMPTS = 10_000
_WINDOW = 4096
_LONGEST_TOKEN = len(r"\ud83d\ude00")  # an error this near the end may only mean that more is to come

_parse = json.JSONDecoder(strict=False, parse_int=len, parse_float=len).raw_decode
_GAP = re.compile("(?:\xef\xbb\xbf)?[ \t\r\n,:]*")
_NEXT_ELEMENT = re.compile(r',[ \t\r\n]*(?=\{[ \t\r\n]*")')
_UNINDENTED = re.compile(r'\{\r?\n"')
_NEXT_VALUE = re.compile(r"\n(?=\{)")


def too_large(limit: int) -> InputError:
    return InputError(f"a record is larger than {limit / MIB:g} MiB, the limit. Remove it and ingest the file again.")


class _Extent(NamedTuple):
    """Where a value ends; or, if it is not `whole`, where it stops making sense."""

    end: int
    whole: bool


class Scanner:
    """Cuts one stream. Positions count from the start of the record being cut."""

    def __init__(self, stream: IO[bytes], limit: int) -> None:
        self._stream = stream
        self._limit = limit
        self._text = ""
        self._start = 0
        self._is_broken = False
        self.wrapper = ""  # the member whose array `opening` found

    def values(self) -> Iterator[bytes]:
        """A run of values. A broken one reaches to the next line that opens an object; an unfinished one waits."""
        while self._char(0):
            first = self._skip_gap(0)
            end, whole = self._extent(first) if self._char(first) else (first, True)
            if whole:
                yield self._take(self._skip_gap(end))
            elif not self._char(end) and _UNINDENTED.match(self._text, self._start + first):
                return  # Its inner objects open lines too.
            elif resume := self._search(_NEXT_VALUE, first):
                yield self._take(resume)
            elif self._char(end):
                yield self._take(self._size())
            else:
                return

    def elements(self) -> Iterator[bytes]:
        """An array, bare or wrapped in an object. A broken element is a record of its own."""
        opening = self.opening()
        if opening is None:
            raise InputError("it changed while it was read. Ingest it again.")
        yield self._take(self._skip_gap(opening))
        closed = False
        while char := self._char(0):
            if char == "]":
                yield self._take(self._size() if self._is_tail(0) else self._skip_gap(1))
                closed = True
            elif char == "[" and closed:  # two files, joined
                yield self._take(self._skip_gap(1))
                closed = False
            else:
                end, whole = self._extent(0)
                yield self._take(self._skip_gap(end) if whole else self._resume(end))
        if not closed:
            raise _cut_short()

    def opening(self) -> int | None:
        """The position after the `[` of the stream's array, if it is one or wraps one."""
        at = self._skip_gap(0)
        if self._char(at) != "{":
            return at + 1 if self._char(at) == "[" else None
        at = self._skip_gap(at + 1)
        while self._char(at) == '"':
            end, whole = self._extent(at)
            key, at = self._slice(at + 1, end - 1), self._skip_gap(end)
            if whole and key in WRAPPER_KEYS and self._char(at) == "[":
                self.wrapper = key
                return at + 1
            end, whole = self._extent(at)
            if not whole:
                break
            at = self._skip_gap(end)
        return None

    def _resume(self, error: int) -> int:
        """Where the good elements go on after the broken one at position 0, which stops making sense at `error`."""
        at = 0
        for _ in range(_RESUME_ATTEMPTS):
            candidate = self._search(_NEXT_ELEMENT, at)
            if candidate is None:
                if not self._char(error):
                    raise _cut_short()
                bracket = self._text.rfind("]") - self._start
                return bracket if bracket > 0 else self._size()
            at, extent = candidate, _Extent(candidate, True)
            while self._char(at) == "{" and at - candidate < _LOOKAHEAD and (extent := self._extent(at)).whole:
                at = self._skip_gap(extent.end)
            broken_again = not extent.whole and at > candidate > error and self._char(extent.end)
            if at - candidate >= _LOOKAHEAD or broken_again or self._is_tail(at):
                return candidate
        raise InputError("its JSON is broken, and nothing after the break can be read. Export it again.")

    def _is_tail(self, at: int) -> bool:
        """Whether the array closes at `at`, and only the rest of its wrapper follows."""
        if self._char(at) != "]" or self._char(at + _LOOKAHEAD):
            return False
        rest = self._slice(at + 1, self._size()).strip()
        try:
            return not rest or _parse('{"":0' + rest)[1] == len('{"":0' + rest)
        except (ValueError, RecursionError):
            return False

    def _extent(self, at: int) -> _Extent:
        if self._is_broken:  # Each error counts the lines before it, so after the first a short text is tried.
            window = self._slice(at, at + _WINDOW)
            try:
                _parse(window)
            except RecursionError:
                return _Extent(at, False)
            except json.JSONDecodeError as error:
                if not error.msg.startswith("Unterminated") and error.pos + _LONGEST_TOKEN < len(window):
                    return _Extent(at + error.pos, False)
        while True:
            try:
                extent = _Extent(_parse(self._text, self._start + at)[1] - self._start, True)
            except RecursionError:
                return _Extent(at, False)
            except json.JSONDecodeError as error:
                open_ended = error.msg.startswith("Unterminated")
                extent = _Extent(self._size() if open_ended else error.pos - self._start, False)
            if extent.end + _LONGEST_TOKEN < self._size():
                self._is_broken |= not extent.whole
                return extent
            if not self._read():
                rest = self._slice(extent.end, self._size())
                return extent if extent.whole or "}" in rest or "]" in rest else _Extent(self._size(), False)

    def _search(self, pattern: re.Pattern[str], at: int) -> int | None:
        while not (match := pattern.search(self._text, self._start + at)):
            if not self._read():
                return None
        return match.end() - self._start

    def _skip_gap(self, at: int) -> int:
        self._char(at + 2)  # all of a byte order mark
        while True:
            match = _GAP.match(self._text, self._start + at)
            end = match.end() - self._start if match else at
            if end < self._size() or not self._read():
                return end

    def _char(self, at: int) -> str:
        """The character at a position; empty past the end of the stream."""
        while at >= self._size() and self._read():
            pass
        return self._slice(at, at + 1)

    def _slice(self, start: int, stop: int) -> str:
        return self._text[self._start + start : self._start + stop]

    def _size(self) -> int:
        return len(self._text) - self._start

    def _take(self, size: int) -> bytes:
        if size > self._limit:
            raise too_large(self._limit)
        record = self._slice(0, size).encode("latin-1")
        self._start += size
        return record

    def _read(self) -> bool:
        """Read on, doubling what is held so that a long value is parsed only a few times. False at the end."""
        size = self._size()
        if size > self._limit + _LOOKAHEAD:
            raise too_large(self._limit)
        block = self._stream.read(max(_BLOCK, min(size, self._limit - size)))
        if block:
            self._text, self._start = self._text[self._start :] + block.decode("latin-1"), 0
        return bool(block)


def _cut_short() -> InputError:
    return InputError("its JSON ends before it is complete. Copy or download it again.")
