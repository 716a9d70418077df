"""Statements, and the beliefs that they add up to: a repeat joins its belief, and a correction replaces it."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from msgspec import Struct, field

from sessionmem.derive.facts import lexicon
from sessionmem.text.words import terms, words

FactKind = Literal["fact", "preference", "constraint"]
FactSource = Literal["user", "application"]

_FILLERS = frozenset(terms("always never really like prefer use using get contacted reached things stuff new old lot"))
# Slots among which "X instead of Y" or "no longer Y" can end a belief in Y.
_HABITS = frozenset({"prefer", "like", "use", "have", "drive", "drink", "eat", "take", "play", "ended"})
# Slots that a bare "actually, I prefer X" corrects.
_REVISABLE = frozenset({"prefer", "use"})
_TASTES = frozenset({"like", "prefer"})
_NEVER_ENDED_BY_CHANGE = frozenset({"allergy", "home", "origin", "born", "my name"})


class Assertion(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a clause asserts, in a form that can be compared with others.

    Part of the archive's format: add fields with defaults, and never rename or remove one.
    """

    kind: FactKind
    slot: str
    """What it is about: `home`, `like`, `prefer contact`, `my shoe size`."""
    value: str
    """The words that fill the slot."""
    single: bool = False
    """The slot holds one value at a time, so a new value supersedes the old."""
    positive: bool = True
    replaces: str = ""
    """What the clause says is over: the Y of "X instead of Y", "no longer Y" or "I sold my Y"."""
    corrects: bool = False
    """It is worded as a change of mind: "actually", "these days"."""
    is_instruction: bool = field(default=False, name="standing")
    """It tells the assistant how to behave, whatever the topic."""


class Statement(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An assertion as it was made in one message.

    Part of the archive's format: add fields with defaults, and never rename or remove one.
    """

    id: str
    claim: Assertion
    text: str
    """What is shown: the quote, with the question that it answers or the subject that it left out."""
    quotes: tuple[tuple[str, str], ...]
    """Each event's ref with its verbatim words, the user's own first."""
    session: str
    time: str | None
    audience: str = ""
    source: FactSource = "user"
    """An application's statement has no quotes."""
    supersedes: tuple[str, ...] = ()
    """The ids of statements whose beliefs it ends, whatever its words say."""

    @property
    def ref(self) -> str:
        return self.quotes[0][0] if self.quotes else ""


@dataclasses.dataclass(eq=False)
class Belief:
    """One fact, with each time that it was stated, oldest first."""

    statements: list[Statement]
    successor: "Belief | None" = dataclasses.field(default=None, repr=False)

    @property
    def id(self) -> str:
        return self.statements[0].id

    @property
    def latest(self) -> Statement:
        return self.statements[-1]

    @property
    def head(self) -> "Belief":
        """The current belief at the end of this one's line of corrections."""
        belief = self
        while belief.successor:
            belief = belief.successor
        return belief


class Beliefs:
    """What statements add up to, when they are added oldest first. The current beliefs have no successor."""

    def __init__(self) -> None:
        self.all: list[Belief] = []
        self._current: defaultdict[str, list[Belief]] = defaultdict(list)  # by slot
        self._by_statement: dict[str, Belief] = {}

    def of(self, name: str) -> Belief | None:
        """The belief that holds the statement with this id."""
        return self._by_statement.get(name)

    def add(self, statement: Statement) -> Belief:
        """An application's statement ends only what it names."""
        if known := self.of(statement.id):
            return known
        assertion, current = statement.claim, self._current
        ended = [one for one in dict.fromkeys(map(self.of, statement.supersedes)) if one and not one.successor]
        rivals = [rival for rival in current[assertion.slot] if rival not in ended]
        belief = next((rival for rival in rivals if _repeats(assertion, rival.latest.claim)), None)
        if belief is None:
            belief = Belief([])
            self.all.append(belief)
            current[assertion.slot].append(belief)
        belief.statements.append(statement)
        self._by_statement[statement.id] = belief
        if statement.source == "user" and not ended:
            others = [other for slot in _reach(assertion, current) for other in current[slot] if other is not belief]
            ended = [other for other in others if _contradicts(assertion, other.latest.claim)]
            ended = ended or _revised(statement, [rival for rival in rivals if rival is not belief])
        for other in ended:
            other.successor = belief
            current[other.latest.claim.slot].remove(other)
        return belief


def resolve(statements: Iterable[Statement]) -> list[Belief]:
    """Every belief that the statements, oldest first, gave rise to."""
    beliefs = Beliefs()
    for statement in statements:
        beliefs.add(statement)
    return beliefs.all


def _reach(assertion: Assertion, slots: Iterable[str]) -> list[str]:
    """The slots in which an assertion may end a belief."""
    if assertion.replaces:
        return list(slots)
    if not assertion.positive and _family(assertion.slot) in _TASTES:
        return [slot for slot in slots if _family(slot) in _TASTES]
    return [assertion.slot]


@lru_cache(maxsize=16384)
def gist(value: str) -> frozenset[str]:
    """The stems by which two wordings of one value are known to be the same."""
    return frozenset(terms(value)) - _FILLERS or frozenset(words(value))


def _same_value(new: Assertion, old: Assertion) -> bool:
    if new.single and old.single and "prefer " in new.slot:
        return lexicon.options(new.value) == lexicon.options(old.value) and (
            new.positive or gist(new.value) == gist(old.value)
        )
    return gist(new.value) == gist(old.value)


def _repeats(new: Assertion, old: Assertion) -> bool:
    return new.positive == old.positive and _same_value(new, old)


def _contradicts(new: Assertion, old: Assertion) -> bool:
    if _whose(new) != _whose(old):
        return False
    if new.slot == old.slot:
        if new.positive and old.positive and new.single and old.single:
            return True
        if new.positive != old.positive and gist(new.value) and _overlaps(new, old):
            return True
    if not old.positive:
        return False
    if not new.positive and {_family(new.slot), _family(old.slot)} == _TASTES:
        return gist(new.value) == gist(old.value)
    if not new.replaces or not gist(new.replaces) <= gist(f"{old.slot} {old.value}"):
        return False
    if new.slot == "ended":
        return old.slot not in _NEVER_ENDED_BY_CHANGE and old.slot != "like"
    return new.slot == old.slot or {_family(new.slot), _family(old.slot)} <= _HABITS


def _overlaps(new: Assertion, old: Assertion) -> bool:
    """A denial ends what is at least as narrow: "not tea" ends "green tea", but "not green tea" leaves "tea"."""
    denied, held = (old, new) if new.positive else (new, old)
    if new.single and "prefer " in new.slot and not any(char.isdigit() for char in denied.value):
        return lexicon.options(denied.value) == lexicon.options(held.value)
    return gist(denied.value) == gist(held.value) if new.positive else gist(denied.value) <= gist(held.value)


def _revised(statement: Statement, rivals: list[Belief]) -> list[Belief]:
    """The belief that a change of mind replaces when it names no old value: one worded alike, or else the only one."""
    assertion = statement.claim
    if not (
        assertion.corrects and assertion.positive and (assertion.slot in _REVISABLE or assertion.slot.startswith("my "))
    ):
        return []
    rivals = [rival for rival in rivals if rival.latest.claim.positive and rival.latest.ref != statement.ref]
    alike = [rival for rival in rivals if gist(rival.latest.claim.value) & gist(assertion.value)]
    if alike or len(rivals) != 1:
        return alike[-1:]
    values = (assertion.value, rivals[0].latest.claim.value)
    return rivals if assertion.slot.startswith("my ") or all(len(gist(value)) == 1 for value in values) else []


def _whose(assertion: Assertion) -> str:
    return assertion.slot.rpartition(": ")[0]


@lru_cache(maxsize=4096)
def _family(slot: str) -> str:
    return slot.rpartition(": ")[2].partition(" ")[0]
