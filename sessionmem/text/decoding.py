"""Turning bytes into text. The standard library tells the encoding, and no legacy code page is guessed."""

import codecs
import json


def as_text(data: bytes) -> str:
    """A file or standard input in UTF-8, UTF-16 or UTF-32, without its byte order mark. Bad bytes become U+FFFD."""
    return data.decode(json.detect_encoding(data), "replace")


def exact_encoding(start: bytes) -> str:
    """The encoding of a text that begins so, under the name that keeps a byte order mark and the order of the bytes.

    Text decoded with it and `surrogatepass` encodes back to the same bytes.
    """
    name = json.detect_encoding(start).removesuffix("-sig")
    if name in ("utf-16", "utf-32"):
        return f"{name}-le" if start.startswith(codecs.BOM_LE) else f"{name}-be"
    return name


def well_formed(text: str) -> str:
    """The text with U+FFFD for each lone surrogate, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
