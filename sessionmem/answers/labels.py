"""What reviewers said of episodes and experiences. Each label is a note in the log, so it survives a rebuild."""

from typing import Literal

import msgspec
from msgspec import Struct

from sessionmem.store import REF_LENGTH, Store

NOTE_KIND = "label"
Verdict = Literal["accepted", "rejected"]


class Label(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The body of one note. `cleared` takes an earlier verdict back.

    Part of the archive's format: add fields with defaults, and never rename or remove one.
    """

    verdict: Verdict | Literal["cleared"] | None = None
    tags: tuple[str, ...] = ()
    untags: tuple[str, ...] = ()
    note: str | None = None


class Remark(Struct, frozen=True):
    text: str
    by: str
    time: str


class Labelled(Struct, frozen=True, kw_only=True):
    """The sum of a subject's labels. The last verdict counts, and `by` gave it."""

    verdict: Verdict | None = None
    by: str | None = None
    tags: tuple[str, ...] = ()
    notes: tuple[Remark, ...] = ()

    def has(self, label: str) -> bool:
        """Whether `label` is the verdict or a tag."""
        return label == self.verdict or label in self.tags


class Labels:
    """The current labels of every episode and experience."""

    def __init__(self, store: Store, aliases: dict[str, str] | None = None) -> None:
        self._by_subject: dict[str, Labelled] = {}
        for note in store.notes(NOTE_KIND):
            subject = (aliases or {}).get(note.subject) or _subject(store, note.subject)
            label, old = msgspec.convert(note.body, Label), self.of(subject)
            verdict = label.verdict or old.verdict
            self._by_subject[subject] = Labelled(
                verdict=None if verdict == "cleared" else verdict,
                by=None if verdict == "cleared" else note.author if label.verdict else old.by,
                tags=tuple(tag for tag in dict.fromkeys((*old.tags, *label.tags)) if tag not in label.untags),
                notes=(*old.notes, Remark(label.note, note.author, note.time)) if label.note else old.notes,
            )

    def of(self, subject: str) -> Labelled:
        """For an episode's ref or an experience's id."""
        return self._by_subject.get(subject) or Labelled()


def _subject(store: Store, name: str) -> str:
    """A label follows its event into whichever episode holds it now: a later release may cut episodes otherwise."""
    event = store.event(name) if len(name) == REF_LENGTH else None
    episode = store.episode(event.episode) if event else None
    return episode.ref if episode else name
