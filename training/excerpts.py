"""Bare excerpts of the invented dialogues.

In whole sessions nearly every choice is said again afterwards, and a network that saw only those would miss a plain
"use X" with its patch. So each piece of work is also learnt from alone, mostly without the agent's closing words, and
often with a single training sentence added to a user's message.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from random import Random

import numpy as np
from msgspec.structs import replace

from sessionmem.model import StoredEvent
from training import singles
from training.labels import Labels

_BARE, _ADDED = 0.75, 0.6  # the shares of excerpts without closing words, and with a further sentence
_CUT_OFF = 0.25  # the share that end with the user's last word on a decision
_CLOSINGS = ("Done.", "Done.", "Added.", "Fixed.", "OK.", "That is in.", "")


def excerpts(
    labels: Labels, events: Sequence[StoredEvent], quoted: Sequence[Sequence[int]], fold: int
) -> Iterator[tuple[Labels, list[StoredEvent]]]:
    """`quoted` has for each decision the events that its labels quote. No cut falls between those."""
    random = Random(labels.project)
    starts = [event.id for event in events if event.kind == "user"]
    cuts = [start for start in starts if not any(own and min(own) < start <= max(own) for own in quoted)]
    for start, end in pairwise([*cuts, np.inf]):
        own = [event for event in events if start <= event.id < end]
        firsts = {min(some) for some in quoted if some}
        own = list(_bare(own, firsts, random)) if random.random() < _BARE else own
        answers = [event.id for event in own if event.kind == "user" and any(event.id in some for some in quoted)]
        if answers and random.random() < _CUT_OFF:
            own = [event for event in own if event.id <= answers[-1]]
        rules = labels.constraints
        if random.random() < _ADDED:
            role, text = random.choice(singles.for_messages(fold))
            rules = [*rules, (0, text)] if role == "constraint" else rules
            gap = " " if own[0].text.endswith((".", "?", "!")) else random.choice((". ", "\n"))
            own[0] = replace(own[0], text=own[0].text + gap + text)
        yield replace(labels, constraints=rules), own


def _bare(events: Sequence[StoredEvent], kept: set[int], random: Random) -> Iterator[StoredEvent]:
    """Without commits, and without what the agent says after a turn's edits, unless a decision begins there."""
    edited = False
    for place, event in enumerate(events):
        edited = event.kind == "edit" or (edited and event.kind != "user")
        is_last = not any(later.kind == "user" for later in events[place:])
        if event.kind == "assistant" and edited and is_last and event.id not in kept:
            yield from (replace(event, text=text) for text in [random.choice(_CLOSINGS)] if text)
        elif "git commit" not in event.call or event.id in kept:
            yield event
