"""Putting a user's word on a derived record into the log."""

from typing import get_args

import msgspec

from sessionmem.answers.provenance import Provenance, read_provenance
from sessionmem.answers.trace.answer import of_event
from sessionmem.derive.corrections import NOTE_KIND, QUOTED, Correction, Judgement
from sessionmem.derive.dialogue import Choice
from sessionmem.derive.entities import KINDS
from sessionmem.derive.records import STANDINGS, STATES
from sessionmem.derive.work.skills import bare
from sessionmem.errors import NotFoundError, UsageError
from sessionmem.masking import mask
from sessionmem.model import Result, StoredEvent
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store import pins


class Corrected(Result, frozen=True, kw_only=True):
    """The correction that is now in the log."""

    correction: Correction
    record: str  # what it is about, in that record's words


def correct(workspace: Workspace, given: Correction) -> Corrected:
    """Check that the record exists and that the correction makes sense, and then keep it."""
    _validate(given)
    provenance = read_provenance(workspace)
    ref, _, part = given.target.partition(".")
    event = provenance.event(ref) if not part or part.removeprefix("s").isdecimal() else None
    if event is None and (pin := pins.find(workspace.store, ref)):
        if pin.kind == "idea" and given.state:
            raise UsageError(f"{ref} is a pinned idea. Mark it with `review {pin.id} --done`, --dismiss or --reopen.")
        raise UsageError(f"{ref} is a pinned note. Remove it with `forget --event {ref}`, and pin what is right.")
    if event is None:
        raise NotFoundError(f"No event {given.target!r} is in the archive. `trace` and `entities` show ids and refs.")
    if given.kind == "decision":
        choice = _choice(provenance, event, part, given)
        target, name, passage, record = choice.id, None, choice.what.anchor, choice.text
    else:
        target, passage, (name, record) = event.ref, None, _record(provenance, event, given)
    unseen = f"No {given.kind} rests on {event.ref}, so the correction changes nothing yet. `entities` gives the refs."
    body = {"kind": given.kind, "name": name, "passage": passage, "judgement": given.judgement}
    body |= {field: mask(text) for field in ("summary", "state", "standing", "note") if (text := getattr(given, field))}
    from sessionmem.pipeline.writing import add_notes  # `entities` loads this module too, and only reads.

    (note,) = add_notes(workspace, [(NOTE_KIND, target, body, None)], author=given.author)
    kept = msgspec.convert(body | {"target": target, "author": note.author, "time": note.time}, Correction)
    read_provenance(workspace)  # A hook reads the index as it finds it.
    return Corrected(correction=kept, record=record or name or event.call[:200], warnings=() if record else (unseen,))


def _validate(given: Correction) -> None:
    allowed: dict[str, tuple[str, ...]] = {"judgement": get_args(Judgement), "kind": tuple(KINDS)}
    if given.kind == "decision":
        allowed |= {"state": STATES, "standing": STANDINGS}
    elif given.standing:
        raise UsageError("Only a decision has a standing. Give a state instead.")
    else:
        allowed["state"] = KINDS[given.kind].states if given.kind in KINDS else ()
    for field, values in allowed.items():
        if (value := getattr(given, field)) is not None and value not in values:
            raise UsageError(f"{value!r} is no {field}. Choose from {', '.join(values)}.")
    changes = given.summary or given.state or given.standing
    if given.judgement == "corrected" and not changes:
        raise UsageError("Say what is right: confirm or reject the record, or give a summary, state or standing.")
    if given.judgement != "corrected" and changes:
        raise UsageError(
            f"A record that is {given.judgement} takes no new summary, state or standing. Give one or the other."
        )


def _choice(provenance: Provenance, event: StoredEvent, part: str, given: Correction) -> Choice:
    if not (decisions := of_event(provenance, event, part)):
        raise NotFoundError(f"No decision rests on {given.target}. Give its id from `trace`, or another kind.")
    return decisions[0].choice


def _record(provenance: Provenance, event: StoredEvent, given: Correction) -> tuple[str | None, str]:
    """The name under which the correction is kept, and the record's words, if there is such a record."""
    names = list(dict.fromkeys(provenance.unstored.names(given.kind, event)))
    if not names and given.kind in ("goal", "constraint", "idea"):
        raise NotFoundError(f"No {given.kind} rests on {event.ref}. `entities --kind {given.kind}` lists them.")
    if not names or (given.name is None and given.kind not in QUOTED):
        return given.name, ", ".join(names)
    earlier = provenance.unstored.corrections.get(given.kind, [event.ref], given.name)  # It may have new words.
    fitting = [name for name in names if name == given.name] or [
        name for name in names if earlier and name == earlier.name
    ]
    fitting = fitting or [name for name in names if given.kind == "skill" and bare(name) == bare(given.name or "")]
    fitting = fitting or [name for name in names if (given.name or "").lower() in name.lower()]
    if len(fitting) == 1:
        return fitting[0], fitting[0]
    listed = "; ".join(map(repr, names))
    raise UsageError(f"Name one {given.kind} of {event.ref} by some of its words. It holds: {listed}.")
