"""Which source a file is, when its producer gave it no id: by its path, after a move by shared records, or by name."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path, PurePath

from msgspec.structs import replace

from sessionmem.importers.content import digest
from sessionmem.model import Origin

_STORE = "store"
_MARKS = "marks"
_LONGEST_STEM = 24


def settle(origin: Origin, archived: Sequence[Origin], marks: list[str], shares: Callable[[list[str]], bool]) -> Origin:
    """`origin` with its key, and with the name of its store in `attrs["store"]`.

    A key that it already has is the name that the user gave. `marks` are hashes of some of its records, kept for
    knowing it after a move; `shares` tells whether it holds the records that another origin's marks stand for.
    """
    store = origin.key or _known_store(origin.path, archived, shares) or _new_store(origin.path, archived)
    attrs = origin.attrs | {_STORE: store, _MARKS: " ".join(marks)}
    return replace(origin, key=f"{origin.importer}:{store}", attrs=attrs)


def _known_store(path: str, archived: Sequence[Origin], shares: Callable[[list[str]], bool]) -> str | None:
    """The store archived from this path, or one that moved here.

    A copy whose original is still in place is another source, so that the order of ingestion changes no id.
    """
    for origin in reversed(archived):
        if origin.path == path:
            return origin.attrs.get(_STORE)
    for origin in archived:
        marks = origin.attrs.get(_MARKS, "").split()
        if marks and shares(marks) and not on_disk(origin.path):
            return origin.attrs.get(_STORE)
    return None


def _new_store(path: str, archived: Sequence[Origin]) -> str:
    name = PurePath(path.rpartition("!")[2]).name
    stem = re.sub(r"[^\w-]+", "-", name.partition(".")[0])[:_LONGEST_STEM].strip("-") or "source"
    taken = {origin.attrs.get(_STORE) for origin in archived}  # a source that moved away keeps its first name
    attempt = 0
    while (store := f"{stem}-{digest(path, attempt)[:8]}") in taken:
        attempt += 1
    return store


def on_disk(path: str) -> Path | None:
    """The file at a cited path, or the zip that holds it, if that still exists."""
    ends = (len(path), *(index for index, char in enumerate(path) if char == "!"))
    return next((Path(path[:end]) for end in ends if os.path.isfile(path[:end])), None)
