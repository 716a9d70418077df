"""What a file is, judged by its content, and the feeds that it gives."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from sessionmem.errors import InputError
from sessionmem.importers.agents_sdk.rows import RowImporter
from sessionmem.model import Origin, Problem
from sessionmem.sources import database, streams, tables, texts, zips
from sessionmem.sources.identity import settle
from sessionmem.sources.protocol import Feed, Found, Journal, Known, Opener, Skipped, unreadable

Outcome = Feed | Journal | Problem | Skipped

_SUPPORTED = "Give a Codex, Claude Code, ChatGPT or Agents SDK transcript, or JSON messages with a role and content"
_BUFFER = 1 << 16

# What the user uploaded to ChatGPT comes back in the export. It is no conversation of theirs, unless an older export.
_UPLOAD = re.compile(r"(^|/)(file-[A-Za-z0-9]{20,}|file_[0-9a-f]{32})")
_OFFICE = (".docx", ".xlsx", ".pptx", ".odt", ".ods", ".odp", ".epub", ".jar", ".whl", ".apk", ".npz")


@dataclass(frozen=True)
class _Candidate:
    """A file or a zip member. Its origin has a path and a name, and a key only if the user gave one."""

    origin: Origin
    content: Path | zips.Member
    budget: zips.Budget
    depth: int = 0  # how many zips it is inside of
    uploaded: bool = False

    def opener(self) -> Opener:
        content = self.content
        return (lambda: content.open("rb", buffering=_BUFFER)) if isinstance(content, Path) else content.opener

    def on_disk(self) -> AbstractContextManager[Path]:
        return nullcontext(self.content) if isinstance(self.content, Path) else self.content.unpacked()


def recognise(found: Found, known: Known, source: str | None) -> Iterator[Outcome]:
    """See `sources.feeds`."""
    path, name = _printable(str(found.path)), _printable(found.name)
    key = source if found.named or not source else f"{source}/{name}"
    origin = Origin(importer="", key=key or "", path=path, name=name)
    uploaded = not found.named and _UPLOAD.search(name) is not None
    for outcome in _recognise(_Candidate(origin, found.path, zips.Budget(found.size), uploaded=uploaded), known):
        if isinstance(outcome, Skipped) and found.named and outcome.path == path and not _is_sidecar(found.path):
            yield Problem(path, None, f"{outcome.reason}. {_SUPPORTED}.")
        else:
            yield outcome


def _recognise(candidate: _Candidate, known: Known) -> Iterator[Outcome]:
    origin, opener = candidate.origin, candidate.opener()
    try:
        if isinstance(candidate.content, zips.Member):
            candidate.content.charge()
        magic = streams.start(opener, len(tables.MAGIC))
        feed: Feed | Skipped | None = texts.spill_feed(opener, origin)
        if not feed and magic.startswith(zips.MAGIC) and not origin.name.endswith(_OFFICE):
            yield from _zip(candidate, known)
        elif not feed and magic == tables.MAGIC and not candidate.uploaded:
            yield from _database(candidate, known)
        else:
            feed = feed or texts.text_feed(opener, origin, known)
            is_upload = candidate.uploaded and isinstance(feed, Feed) and feed.origin.importer != "chatgpt"
            yield Skipped(origin.path, "a file that was uploaded to ChatGPT") if is_upload else feed
    except (InputError, OSError) as error:
        message = str(unreadable(error) if isinstance(error, OSError) else error)
        yield Skipped(origin.path, message) if candidate.uploaded else Problem(origin.path, None, message)


def _zip(candidate: _Candidate, known: Known) -> Iterator[Outcome]:
    """Members that are no transcripts are counted, not listed: an export holds thousands."""
    origin = candidate.origin
    if candidate.depth >= zips.ZIP_DEPTH:
        raise InputError(f"zips are nested more than {zips.ZIP_DEPTH} deep, the limit. Unpack the outer ones first.")
    folder = re.sub(r"(?<=[^/.])\.zip$", "", origin.name, flags=re.IGNORECASE)
    used = skipped = 0
    with candidate.on_disk() as file, zips.members(file, candidate.budget) as members:
        for member in members:
            name = "/".join(member.parts)
            key = origin.key and f"{origin.key}/{name}"
            inner = replace(origin, key=key, path=f"{origin.path}!{member.name}", name=f"{folder}/{name}", partial=True)
            uploaded = candidate.uploaded or _UPLOAD.search(name) is not None
            nested = _Candidate(inner, member, candidate.budget, candidate.depth + 1, uploaded)
            for outcome in _recognise(nested, known):
                if isinstance(outcome, Skipped):
                    skipped += 1
                else:
                    used += 1
                    yield outcome
    if not used:
        yield Skipped(origin.path, "a zip that holds no transcript")
    elif skipped and not candidate.depth:
        yield Skipped(f"{origin.path}!*", f"{skipped} other {'file' if skipped == 1 else 'files'}, not transcripts")


def _database(candidate: _Candidate, known: Known) -> Iterator[Outcome]:
    origin = candidate.origin
    with candidate.on_disk() as file:
        if tables.may_hold_messages(file):
            with tables.snapshot(file) as connection:
                if found := tables.message_tables(connection):
                    yield _journal(origin, found, known)
                    return
    yield Skipped(origin.path, "an SQLite database without the Agents SDK's tables")


def _journal(origin: Origin, found: list[tables.MessageTable], known: Known) -> Journal | Skipped:
    archived, marks = known(RowImporter.name), database.marks(found)
    origin = replace(origin, importer=RowImporter.name, name=f"{origin.name}.jsonl", partial=True)
    origin = settle(origin, archived, marks, lambda old: database.shares(found, old))
    if not marks and all(other.key != origin.key for other in archived):
        return Skipped(origin.path, "a session database with no messages (a copy needs its -wal file beside it)")
    return Journal(origin, partial(database.news, found))


def _is_sidecar(path: Path) -> bool:
    """A database's log, as `ingest *` names it."""
    stem, _, suffix = str(path).rpartition("-")
    return suffix in ("wal", "shm", "journal") and Path(stem).is_file()


def _printable(path: str) -> str:
    """A path that can be stored: bytes of a file name that are not UTF-8 are written as escapes."""
    return path.encode(errors="backslashreplace").decode()
