"""What every importer needs: JSON as producers really write it, and the text inside content parts."""

import hashlib
import json
import math
import re
from typing import Any

import msgspec

from sessionmem.times import iso

_decode = msgspec.json.Decoder().decode
_lenient = json.JSONDecoder(
    strict=False, parse_constant=lambda _: None, parse_float=lambda text: None if math.isinf(n := float(text)) else n
)

# Escaped backslashes and whole pairs are matched too, so that the scan never starts in the middle of one.
_SURROGATE = re.compile(
    rb"(?i)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2}|\xed[\xa0-\xbf][\x80-\xbf])"
)

_EPOCH = re.compile(r"[0-9]{9,13}(\.[0-9]+)?")
_MILLISECONDS_FROM = 1e11  # as seconds, this would be the year 5138

_TEXT_FIELDS = ("text", "refusal", "transcript")
_MEDIA = ("image", "screenshot", "audio", "video", "file", "document")


def decode(data: bytes | str) -> Any:
    """The JSON value in `data`. Raises `ValueError`, in words fit for a `Fault`, if there is none.

    Lone surrogates and invalid UTF-8 become U+FFFD, NaN becomes null, and strings may hold control characters.
    msgspec refuses all of these, so what it refuses is read again by the standard library's slower parser.
    """
    try:
        try:
            return _decode(data)
        except ValueError:
            raw = data.encode(errors="surrogatepass") if isinstance(data, str) else data
            return _lenient.decode(repair(raw).decode())
    except RecursionError:
        raise ValueError("JSON nested too deeply") from None
    except json.JSONDecodeError as error:
        place = f"its line {error.lineno}, column {error.colno}" if "\n" in error.doc else f"character {error.colno}"
        raise ValueError(f"not valid JSON ({error.msg.removesuffix(' at')} at {place})") from None


def try_decode(data: bytes | str) -> Any:
    """Like `decode`, but None where that raises: for JSON inside a string, which a model may have got wrong."""
    try:
        return decode(data)
    except ValueError:
        return None


def repair(data: bytes) -> bytes:
    """`data` with lone surrogates and invalid UTF-8 replaced, for a second try with a typed msgspec decoder."""
    data = _SURROGATE.sub(lambda match: "\ufffd".encode() if match[1] else match[0], data)
    return data.decode(errors="replace").encode()


def as_dict(value: object) -> dict[str, Any]:
    """`value` if it is an object, else an empty one: a field of an unexpected shape costs only itself."""
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_str(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_int(value: object) -> int | None:
    """`value` if it is a whole number that fits in 64 bits."""
    return value if type(value) is int and abs(value) < 2**63 else None


def as_id(value: object) -> str:
    """An identifier, which applications write as a string or a number."""
    return str(value) if type(value) is int else as_str(value)


def as_time(value: object) -> str | None:
    """The instant in ISO text, or in seconds or milliseconds since 1970, as a number or as digits."""
    if isinstance(value, str) and _EPOCH.fullmatch(value):
        value = float(value)
    if isinstance(value, int | float) and _MILLISECONDS_FROM < value < 2**63:
        value /= 1000
    return iso(value)


def compact(value: object) -> str:
    """A string as it is, nothing for null, and anything else as JSON on one line with sorted keys."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def digest(*values: object) -> str:
    """A short hash of JSON values that ignores key order and spacing."""
    return hashlib.blake2b(json.dumps(values, sort_keys=True).encode(), digest_size=8).hexdigest()


def text_of(content: object) -> str:
    """The words in a message's or a result's content: a string, a part, or a list of parts.

    Media become a placeholder such as `[image]`, never their data. Parts of unknown shape give nothing.
    """
    if isinstance(content, str):
        return content
    parts = content if isinstance(content, list) else [content]
    return "\n".join(text for part in parts if (text := _part_text(part)))


def _part_text(part: object) -> str:
    if not isinstance(part, dict):
        return as_str(part)
    for field in _TEXT_FIELDS:
        text = part.get(field)
        if text := as_str(text) or as_str(as_dict(text).get("value")):
            return text
    kind = as_str(part.get("type")) or as_str(part.get("content_type"))
    for medium in _MEDIA:
        if medium in kind:
            name = as_str(part.get("filename")) or as_str(as_dict(part.get("file")).get("filename"))
            return f"[{medium}: {name}]" if name else f"[{medium}]"
    return ""
