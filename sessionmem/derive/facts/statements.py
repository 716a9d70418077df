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
_WORD = re.compile(r"\w+|[^\w\s]")
_REACH = 24  # words and signs by which a statement's ends may have moved since its id was given out
_REACH_IN_CHARACTERS = 300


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


class Assertion(Struct, frozen=True, kw_only=True, omit_defaults=True):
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
    if not statement.quotes or (at := (message := text_of(statement.ref)).find(quote := statement.quotes[0][1])) < 0:
        return
    end = at + len(quote)
    before = [word.start() for word in _WORD.finditer(message, max(at - _REACH_IN_CHARACTERS, 0), at)][-_REACH:]
    after = [word.end() for word in _WORD.finditer(message, end, end + _REACH_IN_CHARACTERS)][:_REACH]
    inside = [word.span() for word in _WORD.finditer(message, at, end)]
    ends = [last for last in (*(last for _, last in inside), *after) if not message[last - 1 : last + 1].isalnum()]
    questions = [question for _, question in statement.quotes[1:]]
    for first in (*before, *(first for first, _ in inside)):
        is_joined = message[max(first - 4, 0) : first].lower() in ("and ", "but ")
        for words in (message[first:last] for last in (*ends, len(message)) if last > first):
            yield words
            yield from (with_question(words, question) for question in questions)
            yield from (f"{subject} {words}" for subject in ("I", "i", "We", "we") if is_joined)
