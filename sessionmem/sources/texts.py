"""Recognising a text: its compression, its encoding, its framing and the importer that claims its first values."""

import io
import re
from codecs import BOM_UTF8
from itertools import islice

from msgspec.structs import replace

from sessionmem.errors import InputError
from sessionmem.importers import Identity, registry
from sessionmem.importers.content import decode, digest, try_decode
from sessionmem.importers.lines import UUID
from sessionmem.model import Origin
from sessionmem.sources import framing, streams
from sessionmem.sources.identity import settle
from sessionmem.sources.protocol import Feed, Known, Opener, Skipped
from sessionmem.sources.scanner import MIB, Scanner
from sessionmem.text.decoding import exact_encoding

HEAD_VALUES = 20
"""How many values an importer is shown."""

_SNIFF = 1 << 16
_WHOLE_WRAPPER = 16 * MIB  # a larger object that wraps an array is only read element by element
_FIRST_LIST = 2 * MIB  # a longer array is taken to be the only one
_COMPRESSED = re.compile(r"(?<=[^/])\.(zst|zstd|gz)$")
_DECORATED = re.compile(rb"\s*(```|//).*\n\s*[\[{]")
_TRANSCRIPT_NAME = re.compile(r"(^|/)(conversations(-\d+)?\.json|rollout-[^/]*\.jsonl(\.zst)?)$")
_SPILL = re.compile(rf"[/\\!]({UUID})[/\\]tool-results[/\\]([^/\\]+)$")


def spill_feed(opener: Opener, origin: Origin) -> Feed | None:
    """The feed of a tool's output that Claude Code kept in a file of its own. Only its path shows what it is."""
    if not (match := _SPILL.search(origin.path)):
        return None
    session, name = match.groups()
    key, attrs = f"{session}/tool-results/{name}", {"session": session, "spill": name}
    return Feed(replace(origin, importer="claude-code", key=key, framing="text", attrs=attrs), opener)


def text_feed(raw: Opener, origin: Origin, known: Known) -> Feed | Skipped:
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
                attrs = {"pointer": f"/{_wrapper(start)}".rstrip("/")} if cut == "array" else {}
                origin = replace(origin, importer=claim[0], framing=cut, encoding=encoding, attrs=attrs)
                return Feed(_identified(origin, claim[1], head, known), opener)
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
    if not _wrapper(start):
        return [(cut, None) for cut in whole]
    tried = whole[:1] if rest else whole  # elements that have a line each must not pass for JSON Lines
    return [*((cut, _WHOLE_WRAPPER) for cut in tried), ("array", None)]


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
    claims = {}
    for name, importer in registry.importers().items():
        try:
            if identity := importer.identify(path, head):
                claims[name] = identity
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
    marks = [digest(value)[:8] for value in head]
    return settle(origin, known(origin.importer), marks, lambda old: marks[: len(old)] == old)
