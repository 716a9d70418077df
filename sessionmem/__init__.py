"""A local archive of agent transcripts that answers with citations.

docs/api.md lists what is public: the names below, and the modules `results`, `memory`, `importers` and `integrations`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from sessionmem.errors import (
    ArchiveBusyError,
    ArchiveDamagedError,
    ArchiveFormatError,
    InputError,
    NotFoundError,
    SessionmemError,
    UsageError,
)

if TYPE_CHECKING:
    from sessionmem.archive import Archive
    from sessionmem.memory import AsyncMemory, Memory
    from sessionmem.model import Event

__version__ = "0.1.0"
__all__ = [
    "Archive",
    "ArchiveBusyError",
    "ArchiveDamagedError",
    "ArchiveFormatError",
    "AsyncMemory",
    "Event",
    "InputError",
    "Memory",
    "NotFoundError",
    "SessionmemError",
    "UsageError",
]

_HOMES = {"Archive": "archive", "AsyncMemory": "memory", "Event": "model", "Memory": "memory"}


def __getattr__(name: str) -> object:
    """Import on first use, so that a hook pays only for what it needs."""
    if name == "results":
        return import_module("sessionmem.results")
    if name not in _HOMES:
        raise AttributeError(f"module 'sessionmem' has no attribute {name!r}")
    import_module("sessionmem.forks").expect()
    return getattr(import_module(f"sessionmem.{_HOMES[name]}"), name)
