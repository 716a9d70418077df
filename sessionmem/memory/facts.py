"""Beliefs as the public `Fact`, and the places where their words were repeated."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import cast

from sessionmem.derive.facts import Belief, Statement, gist, named
from sessionmem.importers.application import Visibility
from sessionmem.indexes.memory import Entry
from sessionmem.log.entries import ERASED_TEXT
from sessionmem.memory.history import Seen
from sessionmem.memory.results import Fact
from sessionmem.store import Store
from sessionmem.text.prose import split
from sessionmem.text.words import STOPWORDS, terms, words, written

_MOST_CITED = 5  # statements of one fact
_MOST_TRIED = 1000
_ADDRESSED = re.compile(r"\byour?\b", re.IGNORECASE)


def to_fact(store: Store, belief: Belief) -> Fact:
    latest = belief.latest
    evidence, kept_from = [], []
    for statement in belief.statements[: -_MOST_CITED - 1 : -1]:
        cited = [event.cite(quote) for ref, quote in statement.quotes if (event := store.event(ref))]
        evidence += cited
        if statement.quotes and not cited and statement.session not in kept_from:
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
        source=latest.source,
    )


def named_belief(store: Store, seen: Seen, name: str, most: int | None = _MOST_TRIED) -> Belief | None:
    """The belief with this id. One that an earlier reader gave out is sought among the `most` oldest statements."""

    def text_of(ref: str) -> str:
        return event.text if (event := store.event(ref)) else ""

    if known := seen.beliefs.of(name):
        return known
    oldest = islice((said for belief in seen.beliefs.all for said in belief.statements), most)
    return next((seen.beliefs.of(said.id) for said in named(name, oldest, text_of)), None)


def current_words(seen: Seen, row: int, shown: Collection[Belief] = (), part: str = "") -> str:
    """A passage or a `part` of it, less what states an outdated or `shown` fact, or says an outdated one back."""
    entry = seen.history.entries[row]
    request = seen.statements(entry.ref if entry.kind == "user" else seen.request(row))
    outdated = [statement for statement in request if seen.is_outdated(statement)]
    answers = seen.statements(seen.answer(row)) if entry.kind == "assistant" else request
    cuts = [
        quote
        for statement in answers
        if seen.is_outdated(statement) or seen.beliefs.of(statement.id) in shown
        for ref, quote in statement.quotes
        if ref == entry.ref
    ]
    if entry.kind != "user":
        cuts += repetitions(entry.text, outdated, is_reply=True)
        if _ADDRESSED.search(entry.text):
            cuts += repetitions(entry.text, _old_values(seen, entry), is_reply=False)
    text = part or entry.text
    for cut in cuts:
        text = text.replace(cut, "…")
    return re.sub(r"…(?:[\s.,!]*…)*[.,!]*", "…", text) if cuts else text


def has_words(rest: str) -> bool:
    """Whether what is left of a passage is worth showing. Beside a cut, one word is not."""
    words = (word for word in written(rest.replace(ERASED_TEXT, "")) if word.lower() not in STOPWORDS)
    return any(True for _ in islice(words, "…" in rest, None))


def _old_values(seen: Seen, entry: Entry) -> Iterator[Statement]:
    """A statement of each value that the entry holds, which had been stated by then and is outdated now."""
    entries, said = seen.history.entries, entry.own_terms
    for stem in said & seen.history.by_value.keys():
        for value, rows in seen.history.by_value[stem].items():
            if value <= said and (stated := [entries[row] for row in rows if seen.visible[row]]):
                latest = max(stated, key=lambda one: one.order).statement
                if latest and seen.is_outdated(latest) and min(one.time for one in stated) <= entry.time:
                    yield latest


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
