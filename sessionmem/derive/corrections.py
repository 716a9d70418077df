"""What users said about derived records. A correction names its record by kind and ref, so it outlives a rebuild."""

from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sessionmem.derive.dialogue import Choice, Dialogue, Quote
from sessionmem.model import Note

NOTE_KIND = "correction"

CORRECTED, CONFIRMED = "corrected by the user", "confirmed by the user"
"""The rules of the transitions that corrections make."""

QUOTED = {"goal": "requests", "constraint": "constraints", "task": "deferred", "idea": "ideas"}
"""The kinds that a correction names by their words, and the part of a `Dialogue` that holds them."""

Judgement = Literal["confirmed", "rejected", "corrected"]


class Correction(Struct, frozen=True, kw_only=True):
    """A user's word on one derived record. `rejected` says that it is no such record at all.

    Part of the archive's format: add fields with defaults, and never rename or remove one.
    """

    target: str  # a decision's id, or the ref of an event that the record rests on
    kind: str = "decision"
    name: str | None = None  # for an event that bears several records of the kind, such as two skills
    passage: str | None = None  # the `Quote.anchor` of a decision's headline, by which it is found again
    judgement: Judgement
    summary: str | None = None
    state: str | None = None
    standing: str | None = None
    note: str | None = None
    author: str = ""
    time: str = ""


class Corrections:
    """The corrections in force, made from `store.notes(NOTE_KIND)`. The latest on a record wins."""

    def __init__(self, notes: Iterable[Note]) -> None:
        self._latest: dict[tuple[str, str, str | None], Correction] = {}
        for note in notes:
            given = note.body | {"target": note.subject, "author": note.author, "time": note.time}
            correction = msgspec.convert(given, Correction)
            key = (correction.kind, correction.target, correction.name)
            if correction.judgement != "rejected" and (earlier := self._latest.get(key)):
                fields = ("summary", "state", "standing")
                kept = {field: given.get(field) or getattr(earlier, field) for field in fields}
                correction = replace(correction, **kept)
            self._latest[key] = correction
            if correction.name and correction.summary and correction.kind in QUOTED:  # It goes by its new words too.
                self._latest[correction.kind, correction.target, correction.summary] = correction

    def __bool__(self) -> bool:
        return bool(self._latest)

    @property
    def kinds(self) -> set[str]:
        return {kind for kind, _, _ in self._latest}

    def of_kind(self, kind: str) -> list[Correction]:
        return list(dict.fromkeys(one for one in self._latest.values() if one.kind == kind))

    def get(self, kind: str, refs: Iterable[str], *names: str | None) -> Correction | None:
        """The correction of the record of this kind, by any of its names, that rests on any of the refs."""
        found = (self._latest.get((kind, ref, given)) for ref in refs for given in (*names, None))
        return max(filter(None, found), key=lambda correction: correction.time, default=None)

    def names(self, kind: str, ref: str, name: str) -> bool:
        """Whether a correction on the ref singles this record out by name."""
        return (kind, ref, name) in self._latest

    def rejects(self, kind: str, ref: str, name: str | None = None) -> bool:
        correction = self.get(kind, [ref], name)
        return correction is not None and correction.judgement == "rejected"

    def apply(self, dialogue: Dialogue) -> Dialogue:
        """The dialogue without its rejected records, and with corrected summaries for their texts."""
        if not self:
            return dialogue
        return replace(
            dialogue,
            goal=next(iter(self._quotes("goal", filter(None, [dialogue.goal]))), None),
            requests=self._quotes("goal", dialogue.requests),
            constraints=self._quotes("constraint", dialogue.constraints),
            deferred=self._quotes("task", dialogue.deferred),
            ideas=self._quotes("idea", dialogue.ideas),
            decisions=tuple(self._choice(c) for c in dialogue.decisions if not self.rejects("decision", c.id)),
        )

    def _choice(self, choice: Choice) -> Choice:
        return replace(choice, what=_reworded(choice.what, self.get("decision", [choice.id])))

    def _quotes(self, kind: str, quotes: Iterable[Quote]) -> tuple[Quote, ...]:
        kept = (quote for quote in quotes if not self.rejects(kind, quote.ref, quote.text))
        return tuple(dict.fromkeys(_reworded(quote, self.get(kind, [quote.ref], quote.text)) for quote in kept))


def _reworded(quote: Quote, correction: Correction | None) -> Quote:
    return replace(quote, text=correction.summary) if correction and correction.summary else quote
