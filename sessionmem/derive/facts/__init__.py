"""What a user said about themselves: statements read from messages, and the beliefs that they add up to.

A small trained reader finds and compares them. docs/facts.md explains it.
"""

from pathlib import Path
from zlib import crc32

from sessionmem.derive.facts.beliefs import Belief, Beliefs, resolve
from sessionmem.derive.facts.comparing import AKIN, gist
from sessionmem.derive.facts.reading import Message, Reading, asked, interpret, read, refreshed, remembered
from sessionmem.derive.facts.statements import Assertion, Clause, FactKind, FactSource, Statement, named

_RULES = 2
"""Raise it when `read` gives other results. New weights are noticed without it."""
VERSION = crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.npz")))), _RULES) % 2**29

__all__ = [
    "AKIN",
    "VERSION",
    "Assertion",
    "Belief",
    "Beliefs",
    "Clause",
    "FactKind",
    "FactSource",
    "Message",
    "Reading",
    "Statement",
    "asked",
    "gist",
    "interpret",
    "named",
    "read",
    "refreshed",
    "remembered",
    "resolve",
]
