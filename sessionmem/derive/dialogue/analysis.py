"""The one way in to the rules that recognise choices.

`analyse` reads an episode turn by turn. `stated`, `rationale` and `quote` read a single passage.
"""

from collections.abc import Sequence
from itertools import groupby

from msgspec.structs import replace

from sessionmem.derive.dialogue import Choice, Dialogue, Offer, announcements, remarks, replies
from sessionmem.derive.dialogue.announcements import rationale, stated
from sessionmem.derive.dialogue.turns import Turn, quote, turns
from sessionmem.model import Session, StoredEvent

__all__ = ["analyse", "quote", "rationale", "stated"]


def analyse(session: Session, events: Sequence[StoredEvent]) -> Dialogue:
    """What an episode's events, in order, say and choose. It needs no model."""
    talk = turns(events)
    steps = list(zip([None, *talk], talk, [*talk[1:], None], strict=False))
    requests = tuple(filter(None, map(remarks.request, talk)))
    offers: list[Offer] = []
    decisions: list[Choice] = []
    for place, (_, turn, after) in enumerate(steps):
        decisions += _choices(turn, talk[:place], after)
        for event in turn.events:
            for offer, choice in replies.forms(event):
                offers.append(offer)
                decisions += [choice] if choice else []
        offers += replies.offered(turn, after)
    decisions.sort(key=lambda choice: choice.made.event)
    settled = groupby(decisions, key=lambda choice: choice.ref)
    return Dialogue(
        goal=next(iter(requests), None),
        requests=requests,
        constraints=tuple(q for place, turn in enumerate(talk) for q in remarks.constraints(turn, talk[:place])),
        corrections=tuple(filter(None, (remarks.correction(turn, before) for before, turn, _ in steps))),
        offers=tuple(offers),
        decisions=tuple(replace(choice, number=n) for _, group in settled for n, choice in enumerate(group, 1)),
        failures=tuple(
            said
            for place, turn in enumerate(talk)
            for said in remarks.failures(turn, tried=any(earlier.edits for earlier in talk[:place]))
        ),
        deferred=tuple(said for turn in talk for said in remarks.deferred(turn)),
        turns=tuple(map(remarks.exchange, talk)),
        question=remarks.question(talk[-1]) if talk else None,
    )


def _choices(turn: Turn, earlier: Sequence[Turn], after: Turn | None) -> list[Choice]:
    found = replies.chosen(turn, earlier[-1] if earlier else None)
    if all(choice.rule in ("acceptance", "instruction") for choice in found) and (
        again := replies.retried(turn, earlier)
    ):
        found = [again]
    settled = any(choice.rule != "veto" and not choice.deferred for choice in found)
    if not found and (idea := replies.suggested(turn)):
        answers = replies.chosen(after, turn) if after else []
        refusal = replies.declined(turn, idea)
        if not answers:
            return [refusal or Choice(rule="suggestion", what=idea, made=idea)]
        if refusal:
            return []  # The user's answer settles it.
    return [*found, *announcements.announced(turn, settled=settled)]
