"""What the log remembers of an erasure: enough to keep the same things out, and nothing to read them back from."""

import hashlib
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from sessionmem.log.entries import Chunk
from sessionmem.log.head import KEPT_FILE
from sessionmem.model import Note, Origin, Scope
from sessionmem.pipeline.reading import NOTES
from sessionmem.store import Database, Store

KIND = "tombstone"
ORIGIN = Origin(importer=NOTES, key="tombstones", path="tombstones", name="tombstones.jsonl")

_COPY = "tombstones"
_LONGEST_ANCHOR = 4
_ESCAPED_LETTER = re.compile(rb"\\u00[3-7]")


def hash_of(*parts: str) -> str:
    """A hash by which a name can be recognised, but not read."""
    return hashlib.sha256("\0".join(("sessionmem", *parts)).encode(errors="surrogatepass")).hexdigest()[:24]


class HashedText(msgspec.Struct, frozen=True):
    """A literal text, as its hash and a few of its characters by which candidates are found.

    Part of the archive's format: add fields with defaults, and never rename or remove one.
    """

    hash: str = msgspec.field(name="sealed")
    length: int
    anchor: str
    lead: int  # characters before the anchor

    @classmethod
    def of(cls, text: str) -> "HashedText":
        run = max(re.finditer(r"[A-Za-z0-9]+", text), key=lambda match: len(match[0]), default=None)
        size = min(_LONGEST_ANCHOR, max(len(text) // 4, 1))
        lead = run.start() if run else 0
        return cls(hash_of(text), len(text), (run[0] if run else text)[:size], lead)

    def may_be_in(self, record: bytes) -> bool:
        """JSON has several spellings for any character, but ASCII letters and digits nearly always have one."""
        is_plain = self.anchor.isascii() and self.anchor.isalnum()
        return not is_plain or self.anchor.encode() in record or _ESCAPED_LETTER.search(record) is not None

    def find(self, text: str) -> Iterator[int]:
        position = text.find(self.anchor, self.lead)
        while position >= 0:
            start = position - self.lead
            found = hash_of(text[start : start + self.length]) == self.hash
            if found:
                yield start
            position = text.find(self.anchor, position + (self.length if found else 1))


class Tombstone(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One erasure. It holds every name as its `hash_of`.

    Part of the archive's format: add fields with defaults, and never rename or remove one.
    """

    owner: str
    time: str
    everything: bool = False
    sessions: frozenset[str] = frozenset()
    heirs: frozenset[str] = frozenset()  # sessions that stay, but hold copies of what was erased
    events: frozenset[str] = frozenset()
    notes: frozenset[str] = frozenset()
    strings: frozenset[str] = frozenset()  # whole JSON strings, to be taken out of those copies
    ids: frozenset[str] = frozenset()  # those of the producer that a copy keeps, by which a later fork is known
    copies: frozenset[str] = frozenset()  # the texts of the events
    spills: frozenset[str] = frozenset()  # side files, each by its session and name
    texts: tuple[HashedText, ...] = msgspec.field(default=(), name="needles")


def owner_of(scope: Scope) -> str:
    return hash_of(scope.tenant, scope.user)


def load(database: Database) -> dict[str, Tombstone]:
    """Every tombstone in the store, by its note's id."""
    return {note.id: msgspec.convert(note.body, Tombstone) for note in Store(database, Scope()).notes(KIND)}


def held_in(chunks: Iterable[Chunk]) -> dict[str, Note]:
    """The notes in chunks of the tombstones' stream, by their ids."""
    records = (record for chunk in chunks for record in chunk.readable if record.strip())
    return {note.id: note for note in (msgspec.json.decode(record, type=Note) for record in records)}


def copied(folder: Path) -> dict[str, Note]:
    """The tombstones in an archive's second copy of them, which keeps things forgotten if the log loses its own."""
    notes = []
    with suppress(FileNotFoundError):
        for line in (folder / _COPY).read_bytes().splitlines():
            with suppress(msgspec.MsgspecError, UnicodeError):
                note = msgspec.json.decode(line[9:], type=Note)
                notes += [note] if line + b"\n" == _checked(line[9:]) else []
    return {note.id: note for note in notes}


def keep_copy(folder: Path, database: Database) -> None:
    """Add new tombstones to that copy. A damaged log that healing kept is deleted first: it holds what they erase."""
    known = copied(folder)
    if new := [note for note in Store(database, Scope()).notes(KIND) if note.id not in known]:
        for kept in folder.glob(f"{KEPT_FILE}*"):
            kept.unlink()
        draft = folder / f"{_COPY}.new"
        draft.write_bytes(b"".join(_checked(msgspec.json.encode(note)) for note in (*known.values(), *new)))
        os.replace(draft, folder / _COPY)


def _checked(line: bytes) -> bytes:
    return b"%08x %b\n" % (zlib.crc32(line), line)
