"""What ingest needs from a file on disk."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

from msgspec import Struct

from sessionmem.errors import InputError
from sessionmem.model import Origin
from sessionmem.sources import framing
from sessionmem.sources.identity import Origins

Opener = Callable[[], AbstractContextManager[IO[bytes]]]
"""Gives the same bytes from their start, as often as it is called."""

Known = Callable[[str], Origins]
"""Gives the origins that an archive holds for one importer."""


class Found(Struct, frozen=True):
    """A file that may hold transcripts."""

    path: Path  # absolute
    name: str  # relative to the folder that was given, with `/`; the file's own name if it was given itself
    named: bool  # given itself, not met in a folder
    stamp: str  # changes whenever the content may have
    size: int


class Skipped(Struct, frozen=True):
    """A file, met in a folder or a zip, that is no transcript."""

    path: str
    reason: str


class Feed(Struct, frozen=True):
    """A stream of bytes that grows or is replaced: a file, a decompressed file or a zip member."""

    origin: Origin
    open: Opener
    """Gives the bytes as the log holds them, in UTF-8. Only `read` and forward `seek` are used."""

    def records(self, offset: int) -> Iterator[bytes]:
        """The bytes from `offset` on, cut into records that join up to the same bytes again.

        `offset` is 0 or the end of an earlier record. An unfinished last record is left for a later call.
        Raises `InputError` when the rest cannot be read; what was yielded before that is kept.
        """
        try:
            with self.open() as stream:
                yield from framing.cut(stream, self.origin.framing, offset)
        except OSError as error:
            raise unreadable(error) from error


class Past:
    """A journal's archived records, and its own memos of them. This one has records at hand and keeps no memos."""

    def __init__(
        self,
        records: Iterable[bytes] = (),
        *,
        repository_at: Callable[[str], str | None] = lambda folder: None,
        thorough: bool = False,
    ) -> None:
        self._records, self.repository_at, self.thorough = list(records), repository_at, thorough

    def __iter__(self) -> Iterator[bytes]:
        """The records since memos were last kept."""
        return iter(self._records)

    def backwards(self) -> Iterator[bytes]:
        """All records, the last one first."""
        return reversed(self._records)

    def recall(self, name: str) -> str | None:
        return None

    def keep(self, name: str, memo: str) -> None:
        """To be recalled by a later ingest, if this one archives all the news."""


class Journal(Struct, frozen=True):
    """A store whose rows change in place, archived as JSON Lines that tell what changed."""

    origin: Origin
    news: Callable[[Past], Iterator[bytes]]
    """Takes its `Past`, and gives the records that bring it up to date."""


def unreadable(error: OSError) -> InputError:
    return InputError(f"it cannot be read: {error.strerror or error}. Check that it is there and that you may read it.")
