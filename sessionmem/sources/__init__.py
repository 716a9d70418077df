"""From files on disk to streams of records: finding files, recognising them and cutting them up."""

from collections.abc import Iterator

from sessionmem.model import Problem
from sessionmem.sources.discovery import default_paths, discover
from sessionmem.sources.framing import value_in
from sessionmem.sources.identity import Origins, on_disk
from sessionmem.sources.protocol import Feed, Found, Journal, Known, Skipped

__all__ = [
    "Feed",
    "Found",
    "Journal",
    "Origins",
    "Skipped",
    "default_paths",
    "discover",
    "feeds",
    "on_disk",
    "value_in",
]


def feeds(found: Found, known: Known, source: str | None = None) -> Iterator[Feed | Journal | Problem | Skipped]:
    """What can be archived from a file. Use up each feed before asking for the next: it may rest on a temporary file.

    `known` gives the origins already archived for an importer, and `source` is the name that the user gave the store.
    """
    from sessionmem.sources.recognition import recognise  # an ingest that finds nothing new opens no file

    return recognise(found, known, source)
