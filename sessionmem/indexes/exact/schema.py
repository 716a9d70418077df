"""What a document of the exact index holds, and how its text is cut into tokens.

A token is a run of letters and digits, folded but not stemmed; a query asks for each form of a word instead. That is
what lets the same index name every text that can hold a literal. There are no positions: order and nearness are read
from the candidates' texts.
"""

import os
import re
from functools import cache
from pathlib import Path

from tantivy import Index, Query, Schema, SchemaBuilder, Searcher

from sessionmem.text.words import COLOUR, HUMP, UNSPACED, composed, index_analyzer

MESSAGE, CALL, OUTPUT, COPIED = TEXT_FIELDS = ("message", "call", "output", "copied")
"""An event's own document has `message`, or `call` and `output`. A stand-in for copies of a text has `copied`."""

STAND_IN, FAILED, UNTIMED, OVERLONG = "stand-in", "failed", "untimed", "overlong"
"""Tags, which also hold an event's kind. `OVERLONG`: tantivy may have dropped a token for its length."""

_LONGEST_TOKEN = 16_000  # characters; tantivy's limit is 65,530 bytes
_BYTES = [bytes([byte]) for byte in range(256)]
_SHAPES = "".join("A" if c.isupper() else "a" if c.islower() else "0" if c.isdigit() else " " for c in _BYTES).encode()
_HUMPED = re.compile(rb"A(?:(?<=[a0]A)|Aa)[Aa0]*")  # from a word's first hump to its end
_UNSPACED_LEADS = [0xE0, 0xE1, *range(0xE3, 0xEE)]  # the bytes that such characters begin with in UTF-8


@cache
def schema() -> Schema:
    builder = SchemaBuilder()
    for name in TEXT_FIELDS:
        builder.add_text_field(name, tokenizer_name="words", index_option="freq")
    builder.add_text_field("tags", tokenizer_name="raw", index_option="basic")
    for name in ("owner", "session"):
        builder.add_integer_field(name, indexed=True)
    for name in ("event", "digest"):
        builder.add_integer_field(name, indexed=True, fast=True)
    for name in ("time", "mark"):  # `mark` changes whenever the document would.
        builder.add_integer_field(name, fast=True)
    return builder.build()


def open_index(folder: Path, *, create: bool = False) -> Index:
    index = Index(schema(), str(folder)) if create else Index.open(str(folder))
    index.register_tokenizer("words", index_analyzer())
    index.config_reader("manual")
    return index


def open_searcher(folder: Path) -> Searcher:
    """tantivy locks a file even to read. Where it cannot, it is given links to the files in a temporary folder."""
    if os.access(folder, os.W_OK):
        return open_index(folder).searcher()
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="sessionmem-") as links:
        for path in folder.glob("[!.]*"):
            Path(links, path.name).symlink_to(path)
        return open_index(Path(links)).searcher()


def having(field: str, value: str | int) -> Query:
    return Query.term_query(schema(), field, value, "basic")


def tokens(text: str) -> list[str]:
    """The tokens of a text, without the parts of its identifiers."""
    return index_analyzer().analyze(_spaced(text))


def indexable(text: str) -> str:
    """The text, prepared so that its tokens include unspaced characters, coloured and composed words and humps."""
    if composed(text) != text:
        text += " " + " ".join(whole for word in text.split() if (whole := composed(word)) != word)
    if "\x1b" in text:
        text += " " + " ".join(re.findall(rf"{COLOUR}(\w+)", text))
    data = text.encode(errors="replace")
    shapes = data.translate(_SHAPES)
    mixed = {data[shapes.rfind(b" ", 0, hump.start()) + 1 : hump.end()] for hump in _HUMPED.finditer(shapes)}
    return f"{_spaced(text)} {' '.join(HUMP.findall(b' '.join(mixed).decode()))}"


def is_overlong(text: str) -> bool:
    half = _LONGEST_TOKEN // 2  # Such a token covers one of these windows.
    if all(text.find(" ", start, start + half) >= 0 for start in range(0, len(text) - half + 1, half)):
        return False
    return max(map(len, text.split()), default=0) > _LONGEST_TOKEN


def _spaced(text: str) -> str:
    if text.isascii() or not any(map(text.encode(errors="replace").__contains__, _UNSPACED_LEADS)):
        return text
    return re.sub(f"[{UNSPACED}]+", lambda run: f" {' '.join(run[0])} ", text)
