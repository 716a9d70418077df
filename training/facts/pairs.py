"""Fitting the judge that compares two statements, on what a reader found in exchanges that it never saw."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from sessionmem.derive.facts import Beliefs, Message, Statement, interpret, read
from sessionmem.derive.facts.comparing import Traits, signals
from sessionmem.derive.facts.network import Network
from sessionmem.derive.reader.network import Array
from sessionmem.model import Kind, Source, StoredEvent
from training.facts.exchanges import Block, Mark, Turn

Found = list[tuple[Statement, list[Mark]]]
"""One person's statements, each with the labelled facts that it overlaps."""

_OUTCOMES = "~=>"
_MEMBERS, _WIDTH, _PASSES = 3, 24, 60
_DECAY = 0.03


def found(block: Block, reader: Network) -> Found:
    statements = []
    for number, turn in enumerate(block.turns):
        earlier = [_message(f"a{number}", "assistant", turn.assistant)] if turn.assistant else []
        for said in read(_message(f"u{number}", "user", turn.text), earlier, reader).statements:
            statements.append((said, _overlapped(turn, said.quotes[0][1])))
    return statements


def fit(people: Sequence[Found]) -> dict[str, Array]:
    cases = [case for person in people for case in _cases(person)]
    blank = Traits.of(interpret(_message("", "user", ""), "", "fact"))
    cases += [(next(signals(blank, [blank])), outcome) for outcome in range(len(_OUTCOMES))]  # Each must occur.
    rows, outcomes = zip(*cases, strict=True)
    members = [
        MLPClassifier((_WIDTH,), alpha=_DECAY, learning_rate_init=0.005, max_iter=_PASSES, random_state=seed)
        for seed in range(_MEMBERS)
    ]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        members = [member.fit(np.array(rows), outcomes) for member in members]
    arrays = {}
    for layer in range(2):
        arrays[f"pairs {layer}"] = np.stack([member.coefs_[layer] for member in members])
        arrays[f"pairs {layer} bias"] = np.stack([member.intercepts_[layer][None] for member in members])
    return arrays


def link(new: Sequence[Mark], old: Sequence[Mark]) -> str:
    """The sign between two statements. What corrects a repeat corrects the original, and so on down the line."""
    signs = {
        sign if earlier in old else max(sign, further)
        for mark in new
        for earlier, sign in mark.links.items()
        if sign != "~" and (earlier in old or (further := link([earlier], old)) != "~")
    }
    return max(signs, default="~")


def _cases(person: Found) -> Iterator[tuple[tuple[float, ...], int]]:
    """Each statement meets the beliefs that the labels leave current."""
    beliefs, marks = Beliefs(lambda rows: [[1, 0, 0]] * len(rows)), {said.id: own for said, own in person}
    for said, own in person:
        new = Traits.of(said)
        rivals = [old for _, old in beliefs.rivals(new)]
        signs = {old.statement.id: link(own, marks[old.statement.id]) for old in rivals}
        yield from zip(signals(new, rivals), map(_OUTCOMES.index, signs.values()), strict=True)
        beliefs.add(replace(said, supersedes=tuple(name for name, sign in signs.items() if sign != "~")))


def _overlapped(turn: Turn, quote: str) -> list[Mark]:
    start = turn.text.index(quote)
    return [mark for mark in turn.marks if mark.start < start + len(quote) and start < mark.end]


def _message(ref: str, kind: Kind, text: str) -> Message:
    return Message(StoredEvent(ref=ref, session="", kind=kind, time=None, text=text, source=Source("")))
