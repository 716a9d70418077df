"""What advice is drawn from, and the form in which it is found."""

import re
from functools import cached_property
from typing import NamedTuple

from sessionmem.answers.advice.types import Source
from sessionmem.answers.provenance import Provenance
from sessionmem.derive.dialogue import phrasing
from sessionmem.derive.work import Work
from sessionmem.model import Session, StoredEvent

_COMMAND = re.compile(r"[/$]([\w:.-]+)(?:\s+|$)")
_LONGEST_TYPED = 1500  # characters


class Gist(NamedTuple):
    """What a sentence must hold to say the same: most of some terms, one of some others, and a ban or none."""

    terms: frozenset[str]
    forbids: bool | None = None  # None if either will do
    one_of: frozenset[str] = frozenset()


class Point(NamedTuple):
    """One sentence of a line. A file has it if it has any of the gists."""

    text: str
    gists: tuple[Gist, ...]


class Occasion(NamedTuple):
    event: StoredEvent
    words: str


class Lesson(NamedTuple):
    """Something that had to be said or found out more than once."""

    source: Source
    points: tuple[Point, ...]
    occasions: tuple[Occasion, ...]  # oldest first
    remedies: tuple[Occasion, ...] = ()  # what shows an error's cause or its fix
    skill: str | None = None  # if it was only ever said to this skill


class Typed(NamedTuple):
    """A user's own words, and the skill or command that they were given to."""

    event: StoredEvent
    text: str
    skill: str | None


class History:
    """Some sessions of one project, oldest first."""

    def __init__(self, provenance: Provenance, project: str, sessions: list[Session]) -> None:
        self.provenance, self.store, self.project = provenance, provenance.store, project
        self.sessions = {session.id: session for session in sessions}

    @cached_property
    def works(self) -> dict[str, Work]:
        return {name: self.provenance.work(name) for name in self.sessions}

    @cached_property
    def typed(self) -> list[Typed]:
        """Oldest first, without pasted documents and one agent's tasks for another."""
        found = []
        for name, session in self.sessions.items():
            for event in self.store.events(name, ("user",)) if session.relation != "subagent" else ():
                said = phrasing.unwrapped(event.text)
                if event.is_evidence and not phrasing.is_document(said) and not said.lstrip().startswith("<"):
                    text = phrasing.own_words(said)
                    command = _COMMAND.match(text)
                    if len(text) <= _LONGEST_TYPED:
                        found.append(Typed(event, text[command.end() :] if command else text, command and command[1]))
        return sorted(found, key=lambda typed: typed.event.time or "")
