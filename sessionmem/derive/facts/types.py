"""The types of fact extraction."""

from typing import Literal

from msgspec import Struct, field

FactKind = Literal["fact", "preference", "constraint"]


class Assertion(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a clause asserts, in a form that can be compared with others.

    Part of the archive's format: add fields with defaults, and never rename or remove one.
    """

    kind: FactKind
    slot: str
    """What it is about: `home`, `like`, `prefer contact`, `my shoe size`."""
    value: str
    """The words that fill the slot."""
    single: bool = False
    """The slot holds one value at a time, so a new value supersedes the old."""
    positive: bool = True
    replaces: str = ""
    """What the clause says is over: the Y of "X instead of Y", "no longer Y" or "I sold my Y"."""
    corrects: bool = False
    """It is worded as a change of mind: "actually", "these days"."""
    is_instruction: bool = field(default=False, name="standing")
    """It tells the assistant how to behave, whatever the topic."""


class Statement(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An assertion as it was made in one message.

    Part of the archive's format: add fields with defaults, and never rename or remove one.
    """

    id: str
    claim: Assertion
    text: str
    """What is shown: the quote, with the question that it answers or the subject that it left out."""
    quotes: tuple[tuple[str, str], ...]
    """Each event's ref with its verbatim words, the user's own first."""
    session: str
    time: str | None
    audience: str = ""

    @property
    def ref(self) -> str:
        return self.quotes[0][0]
