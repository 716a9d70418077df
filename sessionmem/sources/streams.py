"""Bytes as the log holds them: decompressed, and in UTF-8."""

import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING

from sessionmem.errors import InputError
from sessionmem.sources.protocol import Opener

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_BLOCK = 1 << 16
_ZSTD = b"\x28\xb5\x2f\xfd"
_GZIP = b"\x1f\x8b"
_ZSTD_WINDOW = 1 << 31  # what `zstd --long=31` writes
ZSTD_ALLOWANCE, ZSTD_RATIO = 2 << 30, 2000  # It may unpack to the allowance plus the ratio times what has been read.


def start(opener: Opener, size: int) -> bytes:
    with opener() as stream:
        return stream.read(size)


def unpacked(opener: Opener) -> Opener:
    """The content of a zstd or gzip stream; `opener` itself for anything else."""
    magic = start(opener, len(_ZSTD))
    if magic == _ZSTD:
        return _filtered(opener, _unzstd)
    if magic.startswith(_GZIP):
        return _filtered(opener, lambda stream: _blocks(gzip.GzipFile(fileobj=stream)))
    return opener


def guarded(opener: Opener) -> Opener:
    """`opener`, raising `InputError` where a zip member's compression or checksum is damaged."""
    return _filtered(opener, _blocks)


def in_utf8(opener: Opener, encoding: str) -> Opener:
    """The text in UTF-8, such that encoding it back with `surrogatepass` gives the same bytes."""

    def transcode(stream: IO[bytes]) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(encoding)("surrogatepass")
        return (decoder.decode(block).encode(errors="surrogatepass") for block in _blocks(stream))

    return opener if encoding == "utf-8" else _filtered(opener, transcode)


def _blocks(stream: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    return iter(lambda: stream.read(_BLOCK), b"")


def _unzstd(stream: IO[bytes]) -> Iterator[bytes]:
    """Frame by frame, because zstandard's own reader takes a file that was cut short for a whole one."""
    import zstandard

    context = zstandard.ZstdDecompressor(max_window_size=_ZSTD_WINDOW)
    frame, data, left = None, b"", ZSTD_ALLOWANCE
    try:
        while data := data or stream.read(1024):  # at most 32 MiB once unpacked
            frame = frame or context.decompressobj()
            yield (content := frame.decompress(data))
            frame, data, given = (None, frame.unused_data, data) if frame.eof else (frame, b"", data)
            if (left := left + ZSTD_RATIO * (len(given) - len(data)) - len(content)) < 0:
                raise InputError(
                    f"it unpacks to more than {ZSTD_ALLOWANCE >> 20:,} MiB plus {ZSTD_RATIO:,} times its size, the "
                    "limit. If it is genuine, unpack it yourself and ingest that."
                )
    except zstandard.ZstdError as error:
        if "Allocation error" in str(error):
            raise MemoryError from error
        raise EOFError(str(error)) from error
    if frame:
        raise EOFError("the compressed data ends early")


def _filtered(opener: Opener, convert: Callable[[IO[bytes]], Iterator[bytes]]) -> Opener:
    @contextmanager
    def open_filtered() -> Iterator[IO[bytes]]:
        with opener() as stream, io.BufferedReader(_Chunks(convert(stream)), _BLOCK) as reader:
            yield reader

    return open_filtered


class _Chunks(io.RawIOBase):
    """An iterator of bytes as a stream that can seek forward."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = offset + self._position if whence == io.SEEK_CUR else offset
        if whence == io.SEEK_END or target < self._position:
            raise io.UnsupportedOperation("this stream only seeks forward")
        while self._position < target and self._take(target - self._position):
            pass
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        data = self._take(len(view))
        view[: len(data)] = data
        return len(data)

    def _take(self, size: int) -> memoryview:
        try:
            while not self._rest and (chunk := next(self._chunks, None)) is not None:
                self._rest = memoryview(chunk)
        except (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            raise InputError(f"damaged or cut short ({error}). Copy or download it again.") from error
        data, self._rest = self._rest[:size], self._rest[size:]
        self._position += len(data)
        return data
