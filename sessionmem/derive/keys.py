"""The keys under which an episode is indexed: the files, commits and words that it touches."""

from typing import NamedTuple

REVERT = "git:revert"
"""The key of an episode that reverts a commit."""


class Wanted(NamedTuple):
    """The episodes that have at least `least` of the keys. A word is its own key."""

    keys: frozenset[str]
    least: int = 1


def path(path: str) -> str:
    return f"path:{path}"


def file_name(path: str) -> str:
    return f"name:{path.rpartition('/')[2]}"


def commit(hash: str) -> str:
    return f"commit:{hash[:7]}"


def subject(subject: str) -> str:
    return f"subject:{subject}"


def committing(session: str) -> str:
    """The key of a session's episodes that make a commit."""
    return f"commits:{session}"
