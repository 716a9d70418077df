"""What a user said about themselves: statements read from messages, and the beliefs that they add up to.

The rules read English. They prefer missing a fact, which is still found as a passage, to making one up.
"""

from sessionmem.derive.facts.beliefs import Assertion, Belief, Beliefs, FactKind, FactSource, Statement, resolve
from sessionmem.derive.facts.extract import Message, extract, interpret, remembered

__all__ = [
    "Assertion",
    "Belief",
    "Beliefs",
    "FactKind",
    "FactSource",
    "Message",
    "Statement",
    "extract",
    "interpret",
    "remembered",
    "resolve",
]
