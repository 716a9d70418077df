"""Records as one zstd frame, in which a long string that the log already holds is only pointed at.

Copies in transcripts are re-stamped, so equal lines are rare while equal strings are common. A piece is a run of at
least `SHORTEST_PIECE` bytes without an unescaped quote. Nothing is parsed, so broken records cost nothing extra.
"""

import hashlib
import io
import os
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from itertools import accumulate, groupby, pairwise

import msgspec
import xxhash
import zstandard

SHORTEST_PIECE = 1024
OPENING = 64 << 10
"""A source's first bytes. They hold the instructions that a producer gives every session."""
_BACKSLASH = ord("\\")
_UNESCAPED_QUOTE = re.compile(rb'"(?<!\\")')
_LEVEL = 3
_WINDOW_LOG = 23
_STREAMED_FROM = 8 << 20
_EMPTY_BINARY, _LONG_BINARY = b"\xc4\x00", b"\xc6"  # in MessagePack
_REMEMBERED_FROM, _REMEMBERED_KEYS = 8192, 50_000
_SEED = int.from_bytes(os.urandom(8))
_keys: dict[int, bytes] = {}

Places = tuple[int, ...]
"""The entry that holds a piece and the piece's number in it; then the same of its spare copy, if it has one."""


class Frame(msgspec.Struct, array_like=True):
    lengths: list[int]  # of the records
    held: list[tuple[int, int]]  # start and length in `body` of each piece that was first seen here
    links: list[tuple[int, ...]]  # bytes of `body` since the last link; a piece's place, length and spare's place
    body: memoryview

    @property
    def holders(self) -> set[int]:
        """The entries that the links point at."""
        return {seq for link in self.links for seq in link[1::3]}

    def piece(self, number: int) -> bytes | None:
        """None if the body ends too early."""
        start, length = self.held[number]
        return bytes(self.body[start : start + length]) if start + length <= len(self.body) else None


def _pieces(record: bytes) -> Iterator[tuple[int, int]]:
    """Looking back from the end of the shortest possible piece skips many short strings in one step."""
    start, last = record.find(b'"') + 1, len(record) - SHORTEST_PIECE
    while 0 < start <= last:
        quote = record.rfind(b'"', start, start + SHORTEST_PIECE)
        while quote > 0 and record[quote - 1] == _BACKSLASH:
            quote = record.rfind(b'"', start, quote)
        if quote < 0:
            quote = record.find(b'"', start + SHORTEST_PIECE)
            if quote > 0 and record[quote - 1] == _BACKSLASH:
                quote = match.start() if (match := _UNESCAPED_QUOTE.search(record, quote)) else -1
            yield start, quote if quote > 0 else len(record)
        start = quote + 1


def _key(piece: memoryview) -> bytes:
    """An image that is copied a thousand times is known again by a hash that is ten times as fast as SHA-256.

    That hash is safe against crafted collisions only because its seed is secret, so it is never stored.
    """
    if len(piece) < _REMEMBERED_FROM:
        return hashlib.sha256(piece).digest()[:16]
    if len(_keys) > _REMEMBERED_KEYS:
        _keys.clear()
    quick = xxhash.xxh3_128_intdigest(piece, _SEED)
    return _keys.get(quick) or _keys.setdefault(quick, hashlib.sha256(piece).digest()[:16])


class Cut:
    """Records with their pieces found and hashed, waiting to learn which of those the log has."""

    def __init__(self, records: Sequence[bytes]) -> None:
        self._lengths = [len(record) for record in records]
        self._records = records
        self.pieces: list[tuple[int, int, int, bytes]] = []  # record, start, end, hash
        for number, record in enumerate(records):
            if len(record) > SHORTEST_PIECE:
                view = memoryview(record)
                for start, end in _pieces(record):
                    self.pieces.append((number, start, end, _key(view[start:end])))

    def pack(self, seq: int, places: MutableMapping[bytes, Places], opening: int = 0) -> bytes:
        """The frame of entry `seq`. The pieces that it holds are added to `places`.

        A piece in the first `opening` bytes is held a second time, so that no one entry's loss touches every source.
        """
        parts: list[bytes | memoryview] = []
        held: list[tuple[int, int]] = []
        links: list[tuple[int, ...]] = []
        starts = [0, *accumulate(self._lengths)]
        record = taken = left_out = linked = 0  # `taken` bytes of `record` are in `parts` or linked
        for number, start, end, key in self.pieces:
            position = starts[number] + start - left_out
            known = places.get(key, ())
            if not known or (starts[number] + end <= opening and len(known) == 2 and known[0] != seq):
                places[key] = (*known, seq, len(held))
                held.append((position, end - start))
                continue
            if record < number:
                parts += [memoryview(self._records[record])[taken:], *self._records[record + 1 : number]]
                record, taken = number, 0
            parts.append(self._records[number][taken:start])
            links.append((position - linked, known[0], known[1], end - start, *known[2:]))
            taken, linked, left_out = end, position, left_out + end - start
        if self._records:
            parts += [memoryview(self._records[record])[taken:], *self._records[record + 1 :]]
        return _compressed(Frame(self._lengths, held, links, memoryview(b"")), parts)


def _compressed(frame: Frame, body: list[bytes | memoryview]) -> bytes:
    """The body is given in parts and takes the place of the frame's empty one, so that a huge record is not copied."""
    size = sum(map(len, body))
    start = msgspec.msgpack.encode(frame).removesuffix(_EMPTY_BINARY) + _LONG_BINARY + size.to_bytes(4)
    size += len(start)
    options = zstandard.ZstdCompressionParameters.from_level(_LEVEL, source_size=size, window_log=_WINDOW_LOG)
    compressor = zstandard.ZstdCompressor(compression_params=options)
    if size < _STREAMED_FROM:
        return compressor.compress(b"".join([start, *body]))
    packed = io.BytesIO()
    with compressor.stream_writer(packed, size, closefd=False) as writer:
        for part in (start, *body):
            writer.write(part)
    return packed.getvalue()


def unpack(data: bytes) -> Frame:
    return msgspec.msgpack.decode(zstandard.ZstdDecompressor().decompress(data), type=Frame)


def unpack_beginning(data: bytes) -> Frame | None:
    """What is left of a frame that may be cut short: its body ends early. None if not even its links are left."""
    try:
        start = zstandard.ZstdDecompressor().decompressobj().decompress(data)
        missing = zstandard.frame_content_size(data) - len(start)
        frame = msgspec.msgpack.decode(start + bytes(missing), type=Frame)
    except (zstandard.ZstdError, msgspec.MsgspecError, ValueError):
        return None
    frame.body = frame.body[: len(frame.body) - missing]
    return frame if frame.body or not missing else None


def expand(seq: int, frame: Frame, load: Callable[[int], Frame | None]) -> list[bytes | None]:
    """The records of entry `seq` again, with None for each of which a byte is lost. `load` gives other frames."""
    pieces: dict[Places, bytes | None] = {}
    for place in (slice(1, 3), slice(4, 6)):
        wanted = {(link[place], link[1:3]) for link in frame.links if link[place] and not pieces.get(link[1:3])}
        for holder, some in groupby(sorted(wanted), key=lambda pair: pair[0][0]):
            other = frame if holder == seq else load(holder)
            pieces |= {first: other.piece(number) if other else None for (_, number), first in some}
    parts: list[bytes | memoryview] = []
    holes = []
    position = size = 0
    for link in frame.links:
        piece = pieces[link[1:3]]
        if position + link[0] > len(frame.body) or (piece is None and len(link) < 4):  # Format 1 gives no length.
            parts.append(frame.body[position : position + link[0]])
            break
        if piece is None:
            piece = bytes(link[3])
            holes.append(size + link[0])
        parts += [frame.body[position : position + link[0]], piece]
        position, size = position + link[0], size + link[0] + len(piece)
    else:
        parts.append(frame.body[position:])
    data, bounds = b"".join(parts), list(accumulate(frame.lengths, initial=0))
    lost = {bisect_right(bounds, start) - 1 for start in holes}  # A piece lies within one record.
    return [
        None if n in lost or end > len(data) else data[start:end] for n, (start, end) in enumerate(pairwise(bounds))
    ]
