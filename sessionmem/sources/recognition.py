"""What a file is, judged by its content: its compression, encoding, framing and importer, and the feeds it gives."""

import io
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from sessionmem.errors import InputError, out_of_memory
from sessionmem.importers import Identity, ReadsDatabases, Row, registry
from sessionmem.importers.agents_sdk.rows import RowImporter
from sessionmem.importers.content import decode, digest, try_decode
from sessionmem.model import Origin, Problem
from sessionmem.sources import connections, database, descriptors, framing, streams, tables, zips
from sessionmem.sources.changes import Changes
from sessionmem.sources.identity import settle
from sessionmem.sources.protocol import Feed, Found, Journal, Known, Opener, Past, Skipped, unreadable
from sessionmem.sources.scanner import MIB, Scanner
from sessionmem.text.decoding import exact_encoding

Outcome = Feed | Journal | Problem | Skipped
_Claim = TypeVar("_Claim")

_SUPPORTED = "Give a transcript of an agent that docs/sources.md lists, or JSON messages with a role and content"
_NO_MESSAGES = "a session database with no messages (a copy needs its -wal file beside it)"

# What the user uploaded to ChatGPT comes back in the export. It is no conversation of theirs, unless an older export.
_UPLOAD = re.compile(r"(^|/)(file-[A-Za-z0-9]{20,}|file_[0-9a-f]{32})")
_OFFICE = (".docx", ".xlsx", ".pptx", ".odt", ".ods", ".odp", ".epub", ".jar", ".whl", ".apk", ".npz")
HEAD_VALUES = 20
"""How many values an importer is shown."""

_SNIFF = 1 << 16
_WHOLE_WRAPPER = 16 * MIB  # a larger object that wraps an array is only read element by element
_FIRST_LIST = 2 * MIB  # a longer array is taken to be the only one
_COMPRESSED = re.compile(r"(?<=[^/])\.(zst|zstd|gz)$")
_DECORATED = re.compile(rb"\s*(```|//).*\n\s*[\[{]")
_TRANSCRIPT_NAME = re.compile(r"(^|/)(conversations(-\d+)?\.json|rollout-[^/]*\.jsonl(\.zst)?)$")


class _Refused(Skipped, frozen=True):
    """By an importer, whose reason says what to do."""


class _Unused(Skipped, frozen=True):
    """An agent's own database, which `ingest` names by itself, before its first conversation."""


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
        return partial(descriptors.opened, content) if isinstance(content, Path) else content.opener

    def on_disk(self) -> AbstractContextManager[Path]:
        return nullcontext(self.content) if isinstance(self.content, Path) else self.content.unpacked()


def recognise(found: Found, known: Known, source: str | None) -> Iterator[Outcome]:
    """See `sources.feeds`."""
    path, name = _printable(str(found.path)), _printable(found.name)
    key = source if found.named or not source else f"{source}/{name}"
    origin = Origin(importer="", key=key or "", path=path, name=name, in_folder=not found.named)
    uploaded = not found.named and _UPLOAD.search(name) is not None
    for outcome in _recognise(_Candidate(origin, found.path, zips.Budget(found.size), uploaded=uploaded), known):
        is_named = found.named and not isinstance(outcome, _Unused) and not _is_sidecar(found.path)
        if isinstance(outcome, Skipped) and is_named and outcome.path == path:
            advice = "" if isinstance(outcome, _Refused) else f". {_SUPPORTED}."
            yield Problem(path, None, outcome.reason + advice)
        else:
            yield outcome


def _recognise(candidate: _Candidate, known: Known) -> Iterator[Outcome]:
    origin, opener = candidate.origin, candidate.opener()
    try:
        if isinstance(candidate.content, zips.Member):
            candidate.content.charge()
        magic = streams.start(opener, len(descriptors.SQLITE_MAGIC))
        feed: Feed | Skipped | None = _side_feed(opener, origin)
        if not feed and magic.startswith(zips.MAGIC) and not origin.name.endswith(_OFFICE):
            yield from _zip(candidate, known)
        elif not feed and magic == descriptors.SQLITE_MAGIC and not candidate.uploaded:
            yield from _database(candidate, known)
        else:
            feed = feed or _text_feed(opener, origin, known)
            is_upload = candidate.uploaded and isinstance(feed, Feed) and feed.origin.importer != "chatgpt"
            yield Skipped(origin.path, "a file that was uploaded to ChatGPT") if is_upload else feed
    except (InputError, OSError) as error:
        message = str(unreadable(error) if isinstance(error, OSError) else error)
        yield Skipped(origin.path, message) if candidate.uploaded else Problem(origin.path, None, message)
    except MemoryError:
        yield Problem(origin.path, None, str(out_of_memory()))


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
    origin = replace(candidate.origin, name=f"{candidate.origin.name}.jsonl", partial=True)
    connect = connections.view if isinstance(candidate.content, Path) else connections.of_copy
    with candidate.on_disk() as file, connect(file) as view:
        if claim := _sole(lambda importer: getattr(importer, "database_tables", lambda _: ())(view.columns)):
            name, wanted = claim
            found = Changes(name, cast(ReadsDatabases, registry.importers()[name]), view, wanted)
            journal = _journal(replace(origin, importer=name), known, found.marks(), found.shares, found.news)
            yield journal or _Unused(origin.path, _NO_MESSAGES)
        elif tables.message_tables(view):  # It is read in several passes, which nothing may come between.
            with nullcontext(view) if view.is_copy else connections.snapshot(file) as copy:
                own, origin = tables.message_tables(copy), replace(origin, importer=RowImporter.name)
                shares, news = partial(database.shares, own), partial(database.news, own)
                yield _journal(origin, known, database.marks(own), shares, news) or Skipped(origin.path, _NO_MESSAGES)
        else:
            yield Skipped(origin.path, "an SQLite database without the tables of any importer")


def _journal(
    origin: Origin,
    known: Known,
    marks: list[str],
    shares: Callable[[list[str]], bool],
    news: Callable[[Past], Iterator[bytes]],
) -> Journal | None:
    archived = known(origin.importer)
    origin = settle(origin, archived, marks, archived.sharing(shares))
    return Journal(origin, news) if marks or origin.key in archived.by_key else None


def _is_sidecar(path: Path) -> bool:
    """A database's log, as `ingest *` names it."""
    stem, _, suffix = str(path).rpartition("-")
    return suffix in ("wal", "shm", "journal") and Path(stem).is_file()


def _printable(path: str) -> str:
    """A path that can be stored: bytes of a file name that are not UTF-8 are written as escapes."""
    return path.encode(errors="backslashreplace").decode()


def _side_feed(opener: Opener, origin: Origin) -> Feed | None:
    """The feed of a file that belongs to a session, where only its path shows what it is."""
    path = re.sub(r"(?i)\\|(?<=\.zip)!", "/", origin.path)
    for name, importer in registry.importers().items():
        if (side_file := getattr(importer, "side_file", None)) and (identity := side_file(path)) and identity.key:
            return Feed(replace(origin, importer=name, key=identity.key, framing="text", attrs=identity.attrs), opener)
    return None


def _text_feed(raw: Opener, origin: Origin, known: Known) -> Feed | Skipped:
    """`origin` has the path and the name, and the key if the user gave one. Raises `InputError` for a damaged file."""
    opener = streams.unpacked(raw)
    if opener is not raw:
        origin = replace(origin, name=_COMPRESSED.sub("", origin.name))
    magic = streams.start(opener, 4)
    encoding = exact_encoding(magic) if any(magic) else "utf-8"  # A crash can leave a run of zeros in a file.
    opener = streams.in_utf8(opener, encoding)
    expected = _TRANSCRIPT_NAME.search(origin.name) is not None
    try:
        start = streams.start(opener, _SNIFF)
    except InputError as error:
        if isinstance(error.__cause__, UnicodeError):
            return Skipped(origin.path, "not a transcript")
        with opener() as stream:  # What lies before the damage may still be a transcript.
            start = stream.readline(_SNIFF)
    is_whole, start = len(start) < _SNIFF, start.removeprefix(BOM_UTF8)
    if not start.strip():
        return Skipped(origin.path, "empty" if is_whole else "not a transcript")
    failure: InputError | None = None
    is_json = False
    begins_well = isinstance(try_decode(start.partition(b"\n")[0]), dict)
    for cut, limit in _framings(start, opener):
        try:
            with opener() as stream:
                head, broken = framing.first_values(stream, cut, HEAD_VALUES, limit)
        except InputError as error:
            failure = failure if limit else error
            continue
        if head and (broken <= len(head) or begins_well):
            is_json = True
            if claim := _claim(origin.path, head):
                if claim[1].refusal:
                    return _Refused(origin.path, claim[1].refusal)
                attrs = {"pointer": f"/{_wrapper(start)}".rstrip("/")} if cut == "array" else {}
                origin = replace(origin, importer=claim[0], framing=cut, encoding=encoding, attrs=attrs)
                return Feed(_identified(origin, claim[1], head, known), opener)
        elif broken and cut != "array" and _wrapper(start):
            is_json = False  # whatever its elements are
    if is_json:
        return Skipped(origin.path, "JSON, but not a transcript")
    if expected and (failure or origin.name.endswith(".json")):
        raise failure or InputError(f"it is {_fault(start, is_whole)}. Copy or download it again.")
    return Skipped(origin.path, str(failure).partition(". ")[0] if failure else _fault(start, is_whole))


def _fault(text: bytes, is_whole: bool) -> str:
    """Why a text gave no values."""
    if _DECORATED.match(text):
        return "not valid JSON (its first line is a Markdown fence or a comment)"
    if not text.lstrip().startswith((b"{", b"[")):
        return "not a transcript"
    try:
        decode(text)
    except ValueError as error:
        return str(error) if is_whole else "not valid JSON"
    return "JSON, but not a transcript"


def _framings(start: bytes, opener: Opener) -> list[tuple[str, int | None]]:
    """The framings that a stream which begins so may have, likeliest first, each with a limit for trying it."""
    text = start.lstrip()
    line, _, rest = text.partition(b"\n")
    if text.startswith(b"["):
        return [*_run_of_lists(opener), ("array", None)]
    if not text.startswith(b"{"):
        return [("lines", _SNIFF)] if b"\n{" in text else []
    if isinstance(try_decode(line), dict):
        whole = ["lines"]
    elif rest and line.rstrip().endswith((b"{", b"[", b",")):
        whole = ["values", "lines"]
    else:  # the first line is broken or very long, or else values are not separated by lines
        whole = ["lines", "values"]
    if not (wrapper := _wrapper(start)):
        return [(cut, None) for cut in whole]
    tried = whole[:1] if rest else whole  # elements that have a line each must not pass for JSON Lines
    session = tried[:1] if wrapper == "messages" else []  # whose messages may mean nothing without the rest of it
    return [*((cut, _WHOLE_WRAPPER) for cut in tried), ("array", None), *((cut, None) for cut in session)]


def _run_of_lists(opener: Opener) -> list[tuple[str, int | None]]:
    """The framing of a text that is several arrays one after another, each a conversation; nothing for one array."""
    try:
        with opener() as stream:
            first, *others = islice(framing.cut(stream, "values", limit=_FIRST_LIST), 2)
    except (InputError, ValueError):
        return []
    value = framing.value_in("values", first) or b""
    if not others or not others[0].startswith(b"[") or try_decode(value) is None:
        return []
    return [("lines" if first.endswith(b"\n") and b"\n" not in value else "values", None)]


def _wrapper(start: bytes) -> str:
    """The member that holds the array, if the text is an object that wraps one."""
    scanner = Scanner(io.BytesIO(start), _SNIFF)
    scanner.opening()
    return scanner.wrapper


def _claim(path: str, head: list[object]) -> tuple[str, Identity] | None:
    if (row := Row.of(head[0])) and row.importer in registry.importers():  # what `export raw` wrote for a database
        return row.importer, Identity()
    return _sole(lambda importer: importer.identify(path, head))


def _sole(ask: Callable[[Any], _Claim | None]) -> tuple[str, _Claim] | None:
    """The one importer that makes a claim, with that claim."""
    claims = {}
    for name, importer in registry.importers().items():
        try:
            if claim := ask(importer):
                claims[name] = claim
        except Exception as error:
            raise InputError(f"the importer {name} failed on it ({error!r}). Report this to its author.") from error
    if len(claims) > 1:
        claims.pop(registry.FALLBACK, None)
    if len(claims) > 1:
        raise InputError(f"the importers {' and '.join(claims)} each claim it. Uninstall the one you do not need.")
    return next(iter(claims.items()), None)


def _identified(origin: Origin, identity: Identity, head: list[object], known: Known) -> Origin:
    origin = replace(origin, attrs=origin.attrs | identity.attrs)
    if identity.key is not None:
        return replace(origin, key=identity.key)
    archived, marks = known(origin.importer), [digest(value)[:8] for value in head]
    return settle(origin, archived, marks, archived.beginning(marks))
