"""Putting a new log in the place of the old one: to create, migrate, erase or heal. The caller holds the write lock."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sessionmem.log.database import Log
from sessionmem.log.entries import Chunk
from sessionmem.log.head import DRAFT_FILE, LOG_FILE, remove_drafts, write_head

_COMMIT_BYTES, _COMMIT_CHUNKS = 32 << 20, 2000


@contextmanager
def replacement(folder: Path, generation: str | None = None) -> Iterator[Log]:
    """An empty log that takes the place of the archive's, in one step, if the block ends well.

    Derived data is made anew afterwards, unless the old log's `generation` is given.
    """
    remove_drafts(folder)
    try:
        with Log(folder / DRAFT_FILE, generation=generation or os.urandom(8).hex()) as log:
            yield log
            log.checkpoint()
            head = log.head
        (folder / DRAFT_FILE).chmod(0o600)
        write_head(folder, head)
        for stale in folder.glob(f"{LOG_FILE}.wal*"):  # DuckDB would apply it to the new file.
            stale.unlink()
        os.replace(folder / DRAFT_FILE, folder / LOG_FILE)
    finally:
        remove_drafts(folder)


def fill(log: Log, chunks: Iterable[Chunk]) -> None:
    """Append any number of chunks, in the order of their `seq`."""
    batch: list[Chunk] = []
    size = 0
    for chunk in chunks:
        batch.append(chunk)
        size += chunk.entry.size
        if size >= _COMMIT_BYTES or len(batch) >= _COMMIT_CHUNKS:
            log.append(batch)
            batch, size = [], 0
    if batch:
        log.append(batch)


def migrate(folder: Path) -> None:
    """Copy a log of an earlier format into one of the current format. A damaged one raises, and stays as it is."""
    with replacement(folder) as new, Log(folder / LOG_FILE, read_only=True) as old:
        fill(new, old.chunks())
