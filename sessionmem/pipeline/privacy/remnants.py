"""What is left of a forgotten text: the forms of it that a tombstone, which has only its hash, cannot find."""

import base64
import html
import re
import string
import unicodedata
from collections import Counter
from functools import reduce
from typing import Literal
from urllib.parse import unquote

from msgspec import Struct
from msgspec.structs import replace

from sessionmem.log.entries import ERASED_RECORD, ERASED_TEXT, Chunk, Entry, line_ends
from sessionmem.pipeline.privacy.redaction import unescaped
from sessionmem.store import Database
from sessionmem.store.inspection import sole_events

Form = Literal["structure", "case", "escaped", "base64", "hex", "split", "part", "path"]

_WORDING: dict[Form, str] = {
    "structure": "in a time, an id or a field's name",
    "case": "in another case or normal form",
    "escaped": "escaped for a URL or HTML",
    "base64": "in base64",
    "hex": "in hex",
    "split": "with something between its characters",
    "part": "in part",
    "path": "in the path or folder of its source",
}
_LISTED = 20  # places of each form
_TELLING = 8  # Fewer letters and digits meet by chance once all between them is left out.
_DEEPEST = 4
_GAP = "\ufffd"  # in the place of what was erased, so that the words around it do not meet
_PUNCTUATION = bytes(set(range(128)) - set((string.ascii_letters + string.digits).encode()))
# Colour codes, the numbers of lines, and tags. Each pattern begins with a literal, which `re` finds fast.
_DECORATIONS = tuple(
    map(re.compile, (r"\x1b\[[\d;]{0,40}[mK]", r"\n {0,12}\d{1,7}[→\t:|]", r"</?[a-z]{1,8}(?: [^<>\n]{0,80})?>"))
)
_PERCENT, _ENTITY = re.compile(r"%[0-9A-Fa-f]{2}(?:%[0-9A-Fa-f]{2})*"), re.compile(r"&#?\w{2,8};")


class Remnant(Struct, frozen=True):
    """A record in which a forgotten text survives. `ref` is its event, if it has just one."""

    form: Form
    path: str
    line: int | None = None
    ref: str | None = None


class Remnants:
    """Give it each chunk once the text is taken out of it."""

    def __init__(self, text: str) -> None:
        self._text, self._folded = text, _folded(text)
        self._bare = _bare(self._folded)
        half = len(self._bare) // 2
        self._halves = (self._bare[:half], self._bare[half:]) if half >= _TELLING else ()
        data = text.encode(errors="surrogatepass")
        self._encoded: list[tuple[Form, bytes]] = [
            *(
                ("base64", bare)
                for core in _in_base64(data)
                if len(bare := _bare(core)) >= min(_TELLING, len(data) + 1)
            ),
            *(("hex", digits.encode()) for digits in (data.hex(), data.hex().upper()) if len(data) >= _TELLING),
        ]
        self._counts: Counter[Form] = Counter()
        self._places: list[tuple[Remnant, Entry, int | None]] = []
        self._paths: set[str] = set()

    def search(self, chunk: Chunk) -> None:
        entry, line = chunk.entry, chunk.entry.line
        origin = entry.origin
        places = (origin.path, origin.attrs.get("cwd", ""), origin.attrs.get("repository", ""))
        if not origin.appended and origin.path not in self._paths and self._folded in _folded("\n".join(places)):
            self._paths.add(origin.path)
            self._add(Remnant("path", origin.path), entry, None)
        for number, raw in enumerate(chunk.records, entry.record):
            if ERASED_RECORD not in raw[:32] and (form := self._form(raw.decode(errors="replace"))):
                self._add(Remnant(form, origin.path, line + 1 if origin.framing == "lines" else None), entry, number)
            line += line_ends(raw)

    def listed(self, database: Database) -> tuple[Remnant, ...]:
        refs = sole_events(database, [(entry.stream, number) for _, entry, number in self._places])
        return tuple(replace(remnant, ref=refs.get((entry.stream, number))) for remnant, entry, number in self._places)

    def warnings(self) -> tuple[str, ...]:
        return tuple(
            f"The text survives {wording}, in {times:,} {'place' if times == 1 else 'places'}."
            for form, wording in _WORDING.items()
            if (times := self._counts[form])
        )

    def _add(self, remnant: Remnant, entry: Entry, number: int | None) -> None:
        self._counts[remnant.form] += 1
        if self._counts[remnant.form] <= _LISTED:
            self._places.append((remnant, entry, number))

    def _form(self, record: str) -> Form | None:
        """The first form that is in the record. Its structure comes last, so as to hide no other."""
        is_structure = False
        for _ in range(_DEEPEST):
            record = record.replace(ERASED_TEXT, _GAP)
            is_structure = is_structure or self._text in record
            record = record.replace(self._text, _GAP)
            if "\\" not in record:
                break
            record = unescaped(record)
        return self._other_form(record) or ("structure" if is_structure else None)

    def _other_form(self, record: str) -> Form | None:
        if self._folded in (folded := _folded(record)):
            return "case"
        if (decoded := _decoded(_decoded(record))) != record:
            folded = _folded(decoded)
        if self._folded.replace("+", " ") in folded.replace("+", " "):  # A form spells a space so.
            return "escaped"
        if (plain := reduce(lambda text, pattern: pattern.sub("", text), _DECORATIONS, decoded)) != decoded:
            folded = _folded(plain)
        letters = _bare(plain)
        if form := next((form for form, encoded in self._encoded if encoded in letters), None):
            return form
        bare = _bare(folded)
        if self._folded in folded or (len(self._bare) >= _TELLING and self._bare in bare):
            return "split"
        return "part" if any(half in bare for half in self._halves) else None


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKD", text).casefold()


def _bare(text: str) -> bytes:
    return text.encode(errors="surrogatepass").translate(None, _PUNCTUATION)


def _decoded(text: str) -> str:
    return _PERCENT.sub(lambda found: unquote(found[0]), _ENTITY.sub(lambda found: html.unescape(found[0]), text))


def _in_base64(data: bytes) -> list[str]:
    """The text on its own, and the characters that depend on it alone at each of its three places in a longer one."""
    inside = (base64.b64encode(bytes(lead) + data)[(0, 2, 3)[lead] : (lead + len(data)) * 4 // 3] for lead in range(3))
    return [encoded.decode() for encoded in (base64.b64encode(data), *inside)]
