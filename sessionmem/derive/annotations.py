"""What a user's own model pointed at in a session, as the log keeps it.

`Annotation` and its parts belong to the archive's format: add fields with defaults, and never rename or remove one.
"""

from typing import Any, Literal

from msgspec import Struct

NOTE_KIND = "annotation"
TAKEN = " (taken by the user)"
"""Follows such an option of a form where a model is shown it."""
TIED = "a check that a model tied to the change passed after its last edit"
"""The rule of such a `Verdict`."""

Outcome = Literal["chosen", "deferred", "turned_down", "discussed"]


class Title(Struct, frozen=True):
    """A model's own words, and no quotation. Show it as written by that model."""

    text: str
    model: str


class Pointers(Struct, frozen=True):
    """What an annotation says of a choice besides its passages. See `AnnotatedDecision`."""

    model: str
    until: int  # the row number of the last message that the model read with it
    is_last: bool  # no model has read on from there
    title: str
    questions: tuple[str, ...]
    edits: tuple[str, ...]
    checks: tuple[str, ...]


class Cited(Struct, frozen=True):
    """Words that are said to stand in an event."""

    ref: str
    quote: str


class AnnotatedDecision(Struct, frozen=True, kw_only=True, omit_defaults=True):
    title: str = ""
    questions: tuple[str, ...] = ()  # that it would answer. They only help to find it
    outcome: Outcome = "chosen"
    choice: tuple[Cited, ...]  # the headline first
    answer: Cited | None = None  # the user's words that settled it
    problem: Cited | None = None
    reason: Cited | None = None
    alternatives: tuple[Cited, ...] = ()
    edits: tuple[str, ...] = ()  # the refs of the edits and commands that carried it out
    checks: tuple[str, ...] = ()


class AnnotatedAdvice(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a user kept saying in a project. The line is a model's own words: show it as written by that model."""

    line: str
    key_words: str = ""  # that a file has in one sentence if it says so already
    said: tuple[Cited, ...]  # one for each message


class Annotation(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The answer to one request, without what was refused. Its note's subject is the session.

    One that looked for `advice` has no `events`. Its `context` is of several sessions, and its subject is the last.
    """

    model: str = ""
    events: tuple[str, ...] = ()  # the refs of those that it is about
    context: tuple[str, ...] = ()  # and of the earlier ones that the model was shown
    erased: int = 0  # how many texts had been erased from all those by then
    whole: bool = False  # no decision, constraint or idea of the answer was refused
    title: str = ""
    decisions: tuple[AnnotatedDecision, ...] = ()
    constraints: tuple[Cited, ...] = ()
    ideas: tuple[Cited, ...] = ()
    advice: tuple[AnnotatedAdvice, ...] = ()


def shown(body: dict[str, Any]) -> list[str]:
    """The refs of all that the model was shown, from the body of an annotation's note."""
    return [*body.get("context", ()), *body.get("events", ())]
