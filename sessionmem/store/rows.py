"""How events, refs and texts are packed into the store's rows."""

import hashlib
import threading
from typing import Any

import msgspec
import zstandard

from sessionmem.model import Source, StoredEvent
from sessionmem.text.decoding import well_formed

REF_LENGTH = 12
_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
_PAIRS = [a + b for a in _ALPHABET for b in _ALPHABET]
_SHORT_TEXT = 200
_codecs = threading.local()

Packed = tuple[int, str | bytes]
"""The length of a text's call, and its stored body."""
Texts = dict[tuple[str, str], tuple[int, Packed | None]]
"""What was worked out ahead for a call and its output: the digest, and perhaps the rest of the row."""


class Extra(msgspec.Struct, array_like=True, omit_defaults=True):
    records: list[int]
    lines: list[int]
    ended: str | None = None
    files: list[str] = []
    pending: bool = False
    locator: str | None = None
    speaker: str | None = None


pack = msgspec.msgpack.encode
unpack_extra = msgspec.msgpack.Decoder(Extra).decode

SELECT_EVENTS = """
SELECT e.id, e.ref, s.name, e.session, e.kind, e.name, e.time, t.body, t.digest, e.ok, e.exit_code, e.inherited,
       e.undone, e.echo, c.value, e.episode, e.segment, e.extra, f.path, f.agent, e.rev, s.owner,
       t.call_length
FROM events e CROSS JOIN sessions s ON s.id = e.session CROSS JOIN texts t ON t.id = e.text
CROSS JOIN streams f ON f.id = e.stream LEFT JOIN folders c ON c.id = e.cwd
"""


def digest(data: bytes) -> int:
    """A signed 64-bit hash, as SQLite stores them."""
    return int.from_bytes(hashlib.sha256(data).digest()[:8], signed=True)


def readable(call: str, output: str) -> tuple[str, int]:
    """An event's text, with secrets masked, and the length of the call in it."""
    from sessionmem.masking import mask  # Queries use this module too, and need not compile its patterns.

    call = mask(well_formed(call))
    return f"{call}\n{mask(well_formed(output))}" if output else call, len(call)


def text_digest(call: str, output: str) -> int:
    """What finds a repeat of a text, before any masking or packing."""
    return digest(f"{call}\0{output}".encode(errors="surrogatepass"))


def packed(call: str, output: str) -> Packed:
    text, call_length = readable(call, output)
    return call_length, pack_text(text)


def ref_number(tenant: str, user: str, session: str, key: str) -> int:
    """The 60 bits that name an event on every machine."""
    name = f"{tenant}\0{user}\0{session}\0{key}".encode(errors="surrogatepass")
    return int.from_bytes(hashlib.sha256(name).digest()[:8]) >> 4


def ref_text(number: int) -> str:
    return "".join([_PAIRS[number >> shift & 1023] for shift in (50, 40, 30, 20, 10, 0)])


def ref_range(prefix: str) -> tuple[int, int] | None:
    """The lowest and highest ref number that begin with `prefix`, or None if no ref can."""
    if not 0 < len(prefix) <= REF_LENGTH or any(char not in _ALPHABET for char in prefix):
        return None
    number = 0
    for char in prefix:
        number = number << 5 | _ALPHABET.index(char)
    free = 5 * (REF_LENGTH - len(prefix))
    return number << free, (number + 1 << free) - 1


def pack_text(text: str) -> str | bytes:
    if len(text) < _SHORT_TEXT and "\0" not in text:
        return text
    if not hasattr(_codecs, "compress"):
        _codecs.compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
    frame: bytes = _codecs.compress(text.encode())
    return frame


def unpack_text(body: str | bytes) -> str:
    if isinstance(body, str):
        return body
    if not hasattr(_codecs, "decompress"):
        _codecs.decompress = zstandard.ZstdDecompressor().decompress
    data: bytes = _codecs.decompress(body)
    return data.decode()


def to_event(row: tuple[Any, ...]) -> StoredEvent:
    """The event in a row of `SELECT_EVENTS`."""
    extra = unpack_extra(row[17])
    return StoredEvent(
        id=row[0],
        ref=ref_text(row[1]),
        session=row[2],
        session_id=row[3],
        kind=row[4],
        name=row[5],
        time=row[6],
        text=unpack_text(row[7]),
        digest=row[8],
        ok=None if row[9] is None else bool(row[9]),
        exit_code=row[10],
        inherited=bool(row[11]),
        undone=bool(row[12]),
        echo=bool(row[13]),
        cwd=row[14],
        episode=row[15],
        segment=row[16],
        source=Source(row[18], tuple(extra.lines), extra.locator),
        agent=row[19],
        call_length=row[22],
        files=tuple(extra.files),
        ended=extra.ended,
        pending=extra.pending,
        speaker=extra.speaker,
    )
