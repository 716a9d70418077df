"""The `head` file: how far the log goes, for readers that do not want to open it.

It is written before each commit, so it may promise too much but never too little. Whoever next opens the log mends it.
"""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from sessionmem import __version__
from sessionmem.errors import ArchiveFormatError

FORMAT = 2
LOG_FILE = "log.duckdb"
DRAFT_FILE = "log.new"
KEPT_FILE = "log.damaged"

_PAUSES = (0.001, 0.01, 0.05, 0.2, 0.5, 1.0)

T = TypeVar("T")


class Head(msgspec.Struct, frozen=True):
    format: int
    generation: str  # changes when erasure rewrites the log
    seq: int

    @property
    def settled(self) -> str:
        """What the store notes once this release has derived it from this log, and no older one's traces are left."""
        return f"{self.generation} {__version__}"


def refuse_newer(version: int, folder: Path) -> None:
    if version > FORMAT:
        raise ArchiveFormatError(
            f"{folder} has archive format {version}, and this sessionmem reads up to {FORMAT}. "
            "Upgrade sessionmem. The archive was not changed. If no newer release has used it, delete its `head` file."
        )


def read_head(folder: Path) -> Head | None:
    """None when the file is missing or damaged."""
    try:
        fields = msgspec.json.decode(_patiently((folder / "head").read_bytes))
        if isinstance(fields, dict) and isinstance(fields.get("format"), int):
            refuse_newer(fields["format"], folder)
        return msgspec.convert(fields, Head)
    except (FileNotFoundError, NotADirectoryError, msgspec.MsgspecError, UnicodeError):
        return None


def write_head(folder: Path, head: Head) -> None:
    """Windows replaces no file that a reader has open, so that one is overwritten. A torn read counts as damage."""
    draft, path, data = folder / "head.new", folder / "head", msgspec.json.encode(head)

    def write() -> None:
        draft.write_bytes(data)
        try:
            os.replace(draft, path)
        except PermissionError:
            with path.open("r+b", buffering=0) as file:
                file.write(data.ljust(os.fstat(file.fileno()).st_size))
            draft.unlink()

    _patiently(write)


def _patiently(use: Callable[[], T]) -> T:
    """Windows refuses a file for a moment while it is being replaced, or a virus scanner looks at it."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            return use()
        time.sleep(pause)
    return use()


def remove_drafts(folder: Path) -> None:
    """Delete a new log that never took the place of the old one."""
    for draft in folder.glob(f"{DRAFT_FILE}*"):
        draft.unlink()
