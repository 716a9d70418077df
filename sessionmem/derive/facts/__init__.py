"""What a user said about themselves: statements read from messages, and the beliefs that they add up to.

The rules read English. They prefer missing a fact, which is still found as a passage, to making one up.
"""

from sessionmem.derive.facts.beliefs import Assertion, Belief, FactKind, Statement, resolve
from sessionmem.derive.facts.extract import Message, extract, interpret

__all__ = ["Assertion", "Belief", "FactKind", "Message", "Statement", "extract", "interpret", "resolve"]
