"""What advice is drawn from, and the form in which it is found."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import msgspec

from sessionmem.answers.advice.types import Source
from sessionmem.answers.provenance import Provenance
from sessionmem.derive.annotations import NOTE_KIND, Annotation
from sessionmem.derive.dialogue import phrasing
from sessionmem.derive.work import Error, Run, Work, between, errors
from sessionmem.model import Session, StoredEvent
from sessionmem.terminal import clip

SHELL = r"^(?:\(eval\)|\S{0,40}sh):(?: line)? ?\d{0,6}+:? ?"
"""How a shell's own complaint begins."""
OFTEN = 3
_COMMAND = re.compile(r"[/$]([\w:.-]+)(?:\s+|$)")
_TRAPPINGS = re.compile(r"^[^\s\\/]*[\\/]\S*:(?: line \d+:)? | \[[a-z, ]+\]$")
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
    model: str | None = None  # that worded it
    read: frozenset[str] | None = None  # the sessions in which it was looked for, if not all
    former: tuple[Occasion, ...] = ()  # those of the lessons whose place it took


def is_spread(events: Iterable[StoredEvent]) -> bool:
    """Whether they are of two sessions or more."""
    return len({event.session for event in events}) > 1


def recurs(met: Sequence[Occasion]) -> bool:
    """Whether it was in two sessions, or in several commands that were not just tried again."""
    return is_spread(one.event for one in met) or len({one.event.call for one in met}) >= OFTEN


def program_of(run: Run) -> str:
    """As it was typed, without its folder."""
    return "".join(run.words[:1]).rpartition("/")[2]


def as_code(message: str, longest: int = 110) -> str:
    """A program's message, fit to stand in a line."""
    return f"`{clip(_TRAPPINGS.sub('', message), longest).replace('`', chr(39))}`"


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
    def annotations(self) -> list[Annotation]:
        """Those of `annotate --of advice`, oldest first."""
        notes = (note for name in self.sessions for note in self.store.notes(NOTE_KIND, name))
        own = sorted((note for note in notes if not note.body.get("events")), key=lambda note: note.time)
        return [msgspec.convert(note.body, Annotation) for note in own]

    @cached_property
    def commands(self) -> list[StoredEvent]:
        """Oldest first."""
        every = (event for name in self.sessions for event in self.store.events(name, ("command",)))
        return sorted((event for event in every if event.is_evidence), key=lambda event: event.time or "")

    def runs_of(self, event: StoredEvent) -> Sequence[Run]:
        return between(self.works[event.session].runs, (event.id, -1), (event.id + 1, -1))

    def runs_after(self, event: StoredEvent, most: int) -> Sequence[Run]:
        return between(self.works[event.session].runs, (event.id + 1, -1), first=most)

    def failed_run(self, error: Error) -> Run | None:
        step = (error.event, error.step - 1), (error.event, error.step + 1)
        return next(iter(between(self.works[error.session].runs, *step)), None)

    def worked(self, run: Run) -> bool:
        """Whether it succeeded. Behind a pipe, it is enough that the line did and shows no error."""
        event = self.provenance.event(run.ref) if run.ok is None else None
        return bool(event.ok and not errors.known_message(event.output) if event else run.ok)

    def worked_after(self, failure: StoredEvent, name: str) -> list[Run]:
        """The later successes of a program, or of one of its subcommands."""
        runs = (run for work in self.works.values() for run in work.runs if name in (run.name, program_of(run)))
        later = (run for run in runs if run.ref != failure.ref and (run.time or "") > (failure.time or ""))
        return list(filter(self.worked, later))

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
