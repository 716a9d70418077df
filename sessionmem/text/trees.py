"""Syntax trees of shell lines and scripts, in linear time.

tree-sitter takes quadratic time or worse on some broken texts: it reads to the end again for each token, or tries each
way around each error. So a text is first parsed on trial, and given up after too much work. Steps are counted and not
seconds, so that a rebuild does the same. A quoted text or a heredoc may be of any length.
"""

from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

Grammar = Literal["bash", "javascript"]

_TRIED_FROM = 400  # bytes
_BLOCK = 128
_MOST_READINGS = 32  # of the whole text. Real ones take up to 5.
_MOST_STEPS = {"bash": 300, "javascript": 100}  # in hundreds. Real texts take up to 20 and 10.
_ESCAPES_A_HUNDRED = 16  # Each is a token of its string, and gets its steps on top.
_MOST_RECOVERY = {"bash": 30, "javascript": 2}  # PowerShell is read as bash, but a broken script never ran.


def parse(grammar: Grammar, text: str) -> "Node | None":
    """None for a text that is too tangled."""
    source = text.encode(errors="replace")
    return _parser(grammar).parse(source).root_node if len(source) < _TRIED_FROM or _is_tame(grammar, source) else None


def _is_tame(grammar: Grammar, source: bytes) -> bool:
    from tree_sitter import Parser

    reads, recovery = _MOST_READINGS * len(source) // _BLOCK, _MOST_RECOVERY[grammar]
    steps = _MOST_STEPS[grammar] + (source.count(b"\\") // _ESCAPES_A_HUNDRED if grammar == "javascript" else 0)

    def read(offset: int, _: object) -> bytes:
        nonlocal reads
        reads -= 1
        return source[offset : offset + _BLOCK] if reads > 0 else b""

    def is_spent(_: int, in_error: bool) -> bool:
        nonlocal steps, recovery
        steps, recovery = steps - 1, recovery - in_error
        return min(reads, steps, recovery) <= 0

    with suppress(ValueError):  # It was broken off. Another thread can run in a callback, so this parser is not shared.
        Parser(_parser(grammar).language).parse(read, progress_callback=is_spent)
    return min(reads, steps, recovery) > 0


@cache
def _parser(grammar: Grammar) -> "Parser":
    from tree_sitter import Language, Parser

    return Parser(Language(import_module(f"tree_sitter_{grammar}").language()))
