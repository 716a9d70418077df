"""Importers turn a producer's records into drafts of events. docs/importers.md says how to write one."""

from sessionmem.importers.agent import Agent, Transcript
from sessionmem.importers.protocol import (
    Draft,
    Drop,
    Fault,
    Identity,
    Importer,
    Item,
    Reader,
    ReadsDatabases,
    Record,
    Row,
    SessionDraft,
    Spill,
    Undo,
    Usage,
)
from sessionmem.model import Origin

__all__ = [
    "Agent",
    "Draft",
    "Drop",
    "Fault",
    "Identity",
    "Importer",
    "Item",
    "Origin",
    "Reader",
    "ReadsDatabases",
    "Record",
    "Row",
    "SessionDraft",
    "Spill",
    "Transcript",
    "Undo",
    "Usage",
]
