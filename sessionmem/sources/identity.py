"""Which source a file is, when its producer gave it no id: by its path, after a move by shared records, or by name."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePath

from msgspec.structs import replace

from sessionmem.importers.content import digest
from sessionmem.model import Origin

_STORE = "store"
_MARKS = "marks"
_LONGEST_STEM = 24


class Origins:
    """The latest origin of each of one importer's archived sources, found without going through them all."""

    def __init__(self, origins: Iterable[Origin] = ()) -> None:
        self.by_key: dict[str, Origin] = {}
        self.stores: set[str | None] = set()
        self._by_path: dict[str, dict[str, None]] = {}
        self._by_marks: dict[str, dict[str, None]] = {}
        for origin in origins:
            self.add(origin)

    def add(self, origin: Origin) -> None:
        if old := self.by_key.get(origin.key):
            del self._by_path[old.path][old.key], self._by_marks[old.attrs.get(_MARKS, "")][old.key]
        self.by_key[origin.key] = origin
        self.stores.add(origin.attrs.get(_STORE))
        self._by_path.setdefault(origin.path, {})[origin.key] = None
        self._by_marks.setdefault(origin.attrs.get(_MARKS, ""), {})[origin.key] = None

    def at(self, path: str) -> Origin | None:
        """The last to be archived from there."""
        return next((self.by_key[key] for key in reversed(self._by_path.get(path, {}))), None)

    def beginning(self, marks: list[str]) -> Iterator[Origin]:
        """Those whose marks these begin with, the longest first."""
        for count in range(len(marks), 0, -1):
            yield from (self.by_key[key] for key in self._by_marks.get(" ".join(marks[:count]), ()))

    def sharing(self, shares: Callable[[list[str]], bool]) -> Iterator[Origin]:
        return (one for one in self.by_key.values() if (marks := one.attrs.get(_MARKS)) and shares(marks.split()))


def settle(origin: Origin, archived: Origins, marks: list[str], alike: Iterable[Origin]) -> Origin:
    """`origin` with its key, and with the name of its store in `attrs["store"]`.

    A key that it already has is the name that the user gave. `marks` are hashes of some of its records, kept for
    knowing it after a move; `alike` are the origins whose marks stand for records that it holds.
    """
    store = origin.key or _known_store(origin.path, archived, alike) or _new_store(origin.path, archived)
    attrs = origin.attrs | {_STORE: store, _MARKS: " ".join(marks)}
    return replace(origin, key=f"{origin.importer}:{store}", attrs=attrs)


def _known_store(path: str, archived: Origins, alike: Iterable[Origin]) -> str | None:
    """The store archived from this path, or one that moved here.

    A copy whose original is still in place is another source, so that the order of ingestion changes no id.
    """
    origin = archived.at(path) or next((one for one in alike if not on_disk(one.path)), None)
    return origin.attrs.get(_STORE) if origin else None


def _new_store(path: str, archived: Origins) -> str:
    name = PurePath(path.rpartition("!")[2]).name
    stem = re.sub(r"[^\w-]+", "-", name.partition(".")[0])[:_LONGEST_STEM].strip("-") or "source"
    attempt = 0
    while (store := f"{stem}-{digest(path, attempt)[:8]}") in archived.stores:  # One that moved keeps its name.
        attempt += 1
    return store


def on_disk(path: str) -> Path | None:
    """The file at a cited path, or the zip that holds it, if that still exists."""
    ends = (len(path), *(index for index, char in enumerate(path) if char == "!"))
    return next((Path(path[:end]) for end in ends if os.path.isfile(path[:end])), None)
