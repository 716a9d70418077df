"""Beliefs as the public `Fact`, and the places where their words were repeated."""

import re
from collections.abc import Iterable
from typing import cast

from sessionmem.derive.facts import Belief, Statement, resolve
from sessionmem.derive.facts.beliefs import gist
from sessionmem.importers.application import Visibility
from sessionmem.indexes.memory import MemoryIndex
from sessionmem.memory.results import Fact
from sessionmem.memory.scopes import View
from sessionmem.store import Store
from sessionmem.text.prose import split
from sessionmem.text.words import terms, words

_MOST_CITED = 5  # statements of one fact
_ADDRESSED = re.compile(r"\byour?\b", re.IGNORECASE)


def beliefs(index: MemoryIndex, view: View) -> list[Belief]:
    """Resolved from what the view may see, so that a private correction is private too."""
    return resolve(index.statements(view.scope, view.audiences).values())


def to_fact(store: Store, belief: Belief) -> Fact:
    latest = belief.latest
    evidence, kept_from = [], []
    for statement in belief.statements[: -_MOST_CITED - 1 : -1]:
        cited = [event.cite(quote) for ref, quote in statement.quotes if (event := store.event(ref))]
        evidence += cited
        if not cited and statement.session not in kept_from:
            kept_from.append(statement.session)
    return Fact(
        id=belief.id,
        kind=latest.claim.kind,
        text=latest.text,
        time=latest.time,
        visibility=cast(Visibility, latest.audience.partition(":")[0] or "user"),
        mentions=len(belief.statements),
        evidence=tuple(evidence),
        kept_from=tuple(kept_from),
        superseded_by=belief.successor.id if belief.successor else None,
    )


def repetitions(text: str, statements: Iterable[Statement], *, is_reply: bool) -> list[str]:
    """An assistant's sentences that say a value back: in its reply to the statement, or later to the user's face."""
    values = {value for statement in statements if (value := gist(statement.claim.value))}
    return [
        sentence
        for sentence in (split(text) if values else [])
        if is_reply or _ADDRESSED.search(sentence)
        if _holds(sentence, values, is_reply)
    ]


def _holds(sentence: str, values: Iterable[frozenset[str]], is_reply: bool) -> bool:
    """A reply rewords, so half of a value's words are enough there."""
    said = {*terms(sentence), *words(sentence)}
    return any(len(value & said) >= (len(value) / 2 if is_reply else len(value)) for value in values)
