"""An episode's turns, and what the user asked for and complained of in them. It needs no model."""

from collections.abc import Sequence

from sessionmem.derive.dialogue import Dialogue, remarks
from sessionmem.derive.dialogue.turns import turns
from sessionmem.model import StoredEvent


def analyse(events: Sequence[StoredEvent]) -> Dialogue:
    """The dialogue of an episode's events, in order, without what `derive.reader` finds."""
    talk = turns(events)
    requests = tuple(filter(None, map(remarks.request, talk)))
    return Dialogue(
        goal=next(iter(requests), None),
        requests=requests,
        corrections=tuple(filter(None, map(remarks.correction, talk, [None, *talk]))),
        failures=tuple(
            said
            for place, turn in enumerate(talk)
            for said in remarks.failures(turn, tried=any(earlier.edits for earlier in talk[:place]))
        ),
        deferred=tuple(said for turn in talk for said in remarks.deferred(turn)),
        turns=tuple(map(remarks.exchange, talk)),
        question=remarks.question(talk[-1]) if talk else None,
    )
