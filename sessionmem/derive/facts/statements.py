"""What is kept of a lasting statement, and the id by which it is known."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from msgspec import Struct, field

FactKind = Literal["fact", "preference", "constraint"]
FactSource = Literal["user", "application"]

KINDS: tuple[FactKind, ...] = ("fact", "preference", "constraint")
SUBJECTS = (
    *("name", "pronouns", "age", "home", "address", "origin", "language", "timezone", "employer", "job", "study"),
    *("partner", "family", "pet", "health", "allergy", "medication", "access", "diet", "food", "drink", "contact"),
    *("phone", "email", "schedule", "payment", "budget", "size", "vehicle", "device", "software", "travel", "hobby"),
    *("media", "style", "account", "goal", "business", "other"),
)

_ID = re.compile(r"f-[0-9a-f]{12}")
_WORD = re.compile(r"[\w'’]+|[^\w\s]")
_JOINTS = frozenset({"and", "but", "so", "because", "since", "as", "though", "although", "which", "that"})
_NEAR = 4  # words by which a statement's end may have moved since its id was given out; further only to a clause's end
_MOST_CUTS = 16
_REACH = 300  # characters


class Clause(NamedTuple):
    """Some words of a message, as the reader takes them. The numbers after `end` are chances."""

    start: int
    end: int
    lasting: float
    kind: FactKind
    subjects: dict[str, float]
    """The likeliest first."""
    always: float
    corrects: float
    """It takes back or changes something that was said before."""
    adds: float
    repeats: float
    answers: float
    """It cannot be understood without the assistant's question."""
    single: float
    """It is on a matter that has one value at a time."""


class Assertion(Struct, frozen=True, kw_only=True):
    """What a clause asserts, in a form that can be compared with others.

    Part of the archive's format: add fields with defaults, and never rename or remove one.
    """

    kind: FactKind
    slot: str
    """What it is about: the likeliest subject, or one that an extractor named."""
    value: str
    """The words that say it."""
    single: bool = False
    """The slot is known to hold one value at a time, so a new value supersedes the old."""
    positive: bool = True
    replaces: str = ""
    """Only in stored notes, and no longer read."""
    corrects: bool = False
    """It is worded as a change."""
    is_instruction: bool = field(default=False, name="standing")
    """It tells the assistant how to behave, whatever the topic."""
    always: bool = False
    """It matters whatever the topic, as an allergy does."""
    subjects: tuple[str, ...] = ()
    """The likeliest first."""
    chances: tuple[float, ...] = ()
    """Of each subject."""
    manner: tuple[float, ...] = ()
    """Its clause's `lasting`, `single`, `corrects`, `adds` and `repeats`."""
    sketch: str = ""
    """Bits, in hexadecimal, of which like meanings share many."""


class Statement(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An assertion as it was made in one message.

    Part of the archive's format: add fields with defaults, and never rename or remove one.
    """

    id: str
    claim: Assertion
    text: str
    """What is shown: the quote, with the question that it answers."""
    quotes: tuple[tuple[str, str], ...]
    """Each event's ref with its verbatim words, the user's own first."""
    session: str
    time: str | None
    audience: str = ""
    source: FactSource = "user"
    """An application's statement has no quotes."""
    supersedes: tuple[str, ...] = ()
    """The ids of statements whose beliefs it ends, whatever its words say."""
    vetoes: tuple[str, ...] = ()
    """The ids of statements that are no facts. It is then none itself."""
    targets: tuple[tuple[str, str], ...] = ()
    """Each id that an extractor's statement names, with the ref of its message, by which a later reader finds it."""
    judged: bool = False
    """Its author saw the related facts, so it ends only what it names, and other values of a `single` slot."""

    @property
    def ref(self) -> str:
        return self.quotes[0][0] if self.quotes else ""


def statement_id(ref: str, text: str) -> str:
    return "f-" + hashlib.sha256(f"{ref}\0{text}".encode(errors="replace")).hexdigest()[:12]


def with_question(answer: str, question: str) -> str:
    return f"{answer} (asked: {question})"


def named(name: str, statements: Iterable[Statement], text_of: Callable[[str], str]) -> list[Statement]:
    """The statements that overlap the words for which an id was once given out. `text_of` gives an event's text.

    An id is a hash of those words, and another reader may have cut them otherwise. So the stretches nearby are tried.
    """
    if not _ID.fullmatch(name):
        return []
    return [
        statement
        for statement in statements
        if statement.id == name
        or any(statement_id(statement.ref, text) == name for text in _wordings(statement, text_of))
    ]


def _wordings(statement: Statement, text_of: Callable[[str], str]) -> Iterator[str]:
    """With the question that they answer, too, and with the "I" that they share with a clause before them."""
    if not statement.quotes:
        return
    message, quote = text_of(statement.ref), statement.quotes[0][1]
    if not quote.strip() or (at := message.find(quote)) < 0:
        return
    words = list(_WORD.finditer(message, max(at - _REACH, 0), at + len(quote) + _REACH))
    own = [number for number, word in enumerate(words) if at < word.end() and word.start() < at + len(quote)]
    edges = {-1, len(words), *(n for n, word in enumerate(words) if word[0] in _JOINTS or not word[0][0].isalnum())}
    lasts = [n for n in range(own[0], len(words)) if abs(n - own[-1]) <= _NEAR or n + 1 in edges][:_MOST_CUTS]
    firsts = [n for n in range(own[-1] + 1) if abs(n - own[0]) <= _NEAR or n - 1 in edges][-_MOST_CUTS:]
    for first in firsts:
        subjects = ("I", "i", "We", "we") if first and words[first - 1][0] in ("and", "but") else ()
        for text in (message[words[first].start() : words[last].end()] for last in lasts if last >= first):
            yield text
            yield from (with_question(text, question) for _, question in statement.quotes[1:])
            yield from (f"{subject} {text}" for subject in subjects)
