"""An episode's turns, and what the user asked for and complained of in them. It needs no model."""

from collections.abc import Sequence

from sessionmem.derive.dialogue import Dialogue, remarks
from sessionmem.derive.dialogue.turns import turns
from sessionmem.model import StoredEvent


def analyse(events: Sequence[StoredEvent]) -> Dialogue:
    """The dialogue of an episode's events, in order, without what `derive.reader` finds."""
    talk = turns(events)
    requests = tuple(filter(None, map(remarks.request, talk)))
    first_try = next((place for place, turn in enumerate(talk) if turn.edits), len(talk))
    return Dialogue(
        goal=next(iter(requests), None),
        requests=requests,
        corrections=tuple(filter(None, map(remarks.correction, talk, [None, *talk]))),
        failures=tuple(
            said for place, turn in enumerate(talk) for said in remarks.failures(turn, tried=place > first_try)
        ),
        deferred=tuple(said for turn in talk for said in remarks.deferred(turn)),
        turns=tuple(map(remarks.exchange, talk)),
        question=remarks.question(talk[-1]) if talk else None,
    )
