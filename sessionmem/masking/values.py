"""Telling a secret from what else stands in its place: a word, a name in code, a path or a placeholder."""

import re
import string
from collections.abc import Callable

TOKEN_BYTES = (string.ascii_letters + string.digits + "_-").encode()

Span = tuple[int, int]
Rule = tuple[re.Pattern[bytes], Callable[[bytes, int, re.Match[bytes]], list[Span]]]
"""The pattern that must follow a cue, and what finds the secrets from the text, the cue's start and that match."""

_JUDGED = 96  # characters
# What is rare in words and names: digits among letters, capitals that begin no word, and what cannot be pronounced.
_ODD = re.compile(
    rb"""[A-Za-z](?=\d) | \d(?=[A-Za-z]) | [a-z](?=[A-Z](?![a-z]{2})) | [A-Z](?=[A-Z][a-z](?![a-z]{2}))
       | [b-df-hj-np-tv-xz]{4} | [B-DF-HJ-NP-TV-XZ]{4} | [jqzJQZ](?![aeiouAEIOU]|[sS][oO]|[lL]) | \+""",
    re.VERBOSE,
)
_HEX = re.compile(rb"(?:0x)?[0-9a-f-]+|[0-9A-F-]+")
_MIXED = re.compile(rb"(?=[^a-z]*+[a-z])(?=[^A-Z]*+[A-Z])")
_WORDS = re.compile(
    rb"(?:[_./:=?!-]*+(?:[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])|[A-Za-z](?=[_./-]))++\d{0,3}+)++[_./:?!-]*+",
)
_PLACEHOLDER = re.compile(
    rb"^(?:\$[A-Za-z_][\w:./-]*$|\$[{(]|%[(\w]\w*[%)]|%s|[~.]{1,2}/|[@#]?[{<\[])"
    rb"|(?i:example|your|placeholder|change[_-]?me|redacted|dummy|xxxx)|\*\*\*|\.\.\.|://"
)
_PATH = re.compile(
    rb"(?:^|/)[a-z_.-]{3,}/[a-z_.-]{3,}(?:/|$)|^/[a-z]{3,}/|/[a-z_.-]{8,}/|[./][\w-]++\.[a-z]{2,5}(?::\d+)?$"
)
_STOCK = frozenset(
    b"password passwd pass pwd secret token x-oauth-basic postgres mysql root admin test guest user string none null "
    b"true false required optional undefined hidden".split()
)


def pattern(source: bytes) -> re.Pattern[bytes]:
    """A rule's pattern. Like its cue, it takes either case."""
    return re.compile(source, re.VERBOSE | re.IGNORECASE | re.DOTALL)


def is_random(value: bytes) -> bool:
    """Whether it looks drawn by a machine."""
    value = value[:_JUDGED]
    if len(value) >= 16 and is_hex(value):
        return len(set(value)) > 5 and not value.replace(b"-", b"").isdigit()
    return len(_ODD.findall(value)) >= min(max(3, len(value) / 6), 8) and not _PATH.search(value)


def has_digit(value: bytes) -> bool:
    return len(value.translate(None, b"0123456789")) < len(value)


def is_hex(value: bytes) -> bool:
    """Whether it could as well be a hash or a UUID."""
    return _HEX.fullmatch(value) is not None


def is_mixed(value: bytes) -> bool:
    """Whether it has both cases, as no hash in hex and few ids have."""
    return _MIXED.match(value) is not None


def is_wordy(value: bytes) -> bool:
    """Whether it could be words, a name in code or a path."""
    return bool(_WORDS.fullmatch(value[:_JUDGED]) or _PATH.search(value[:_JUDGED]))


def is_placeholder(value: bytes) -> bool:
    return bool(_PLACEHOLDER.search(value[:_JUDGED])) or value.lower() in _STOCK
