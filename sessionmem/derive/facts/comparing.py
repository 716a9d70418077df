"""Whether a statement repeats an earlier one, replaces it, or leaves it standing."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from sessionmem.derive.facts.statements import SUBJECTS, Statement
from sessionmem.text.words import NEGATION, terms, words

_SURE = 0.85
"""The least chance at which one statement replaces or repeats another."""

_FAMILIES = (
    *("home address", "home timezone", "job employer business", "diet food", "food drink", "diet allergy"),
    *("contact phone email", "health medication access", "partner family", "device software", "style language"),
    *("hobby goal", "study job", "payment account"),
)
AKIN = {name: frozenset({name}).union(*(f for f in map(str.split, _FAMILIES) if name in f)) for name in SUBJECTS}
"""Each subject, with those in which a statement may outdate one of its own."""

_FRAME = """
actually after allergic allergy always anymore back base call correct definitely exactly get go gonna hate im instead
ive keep lately like live longer lot love make mean move name need never new nope old okay ok please prefer really
reach contact right start still stuff sure switch take thing turn use user usually want work yeah yep yes yup dont cant
"""
_DENYING = rf"\b(?:{NEGATION}|hates?|dislikes?|outgr[eo]wn?|grew out)\b"
_DENIAL = re.compile(rf"{_DENYING}|不|没|ない|ません", re.IGNORECASE)
_ALLERGY = re.compile(r"al{1,2}[eé]rg|anaphyla|аллерг|过敏|アレルギー", re.IGNORECASE)
_NO_ALLERGY = re.compile(
    rf"{_DENYING}(?: (?!i\b|im\b|as\b|because|due|cos)\w{{1,20}}){{0,4}} al{{1,2}}[eé]rg", re.IGNORECASE
)
_DEFINITE = re.compile(r"\d| [A-Z]\w")
_BODILY = frozenset({"diet", "health", "medication", "access"})
_SKETCH_BITS = 128
_LEAST_OVERLAP, _LEAST_WITH_A_WORD = 0.15, 0.01
_UNREAD = (0.0,) * 5
_FLAGS = {name: tuple(name == other for other in SUBJECTS) for name in ("", *SUBJECTS)}

Verdict = Literal["related", "repeats", "replaces"]
Judge = Callable[[list[tuple[float, ...]]], list[list[float]]]
"""For each row of `signals`, the chances that both stand, that the new one repeats, and that it replaces."""


class Traits(NamedTuple):
    """A statement in the form in which it is compared."""

    statement: Statement
    subjects: dict[str, float]
    gist: frozenset[str]
    words: frozenset[str]
    sketch: int

    @classmethod
    def of(cls, statement: Statement) -> "Traits":
        claim = statement.claim
        subjects = dict(zip(claim.subjects, claim.chances, strict=True))
        written = frozenset(words(statement.text))
        return cls(statement, subjects, gist(claim.value), written, int(claim.sketch or "0", 16))

    @property
    def is_single(self) -> bool:
        """Whether its matter plainly has one value at a time."""
        return (self.statement.claim.manner or _UNREAD)[1] >= _SURE

    def overlap(self, other: "Traits") -> float:
        """The chance that they have the same subject."""
        return sum(chance * other.subjects.get(name, 0) for name, chance in self.subjects.items())

    def touches(self, other: "Traits") -> bool:
        """Whether they may be on the same matter. Only then is the judge asked."""
        return self.overlap(other) >= (_LEAST_OVERLAP if self.gist.isdisjoint(other.gist) else _LEAST_WITH_A_WORD)


def compare(new: Traits, rivals: Sequence[Traits], judge: Judge) -> Iterator[Verdict]:
    """For each rival, newest first. Some things are ruled out, however sure the judge is."""
    for old, (_, repeats, replaces) in zip(rivals, judge(list(signals(new, rivals))) if rivals else (), strict=True):
        if (replaces >= _SURE or _turns_round(new, old) or _swaps(new, old)) and _may_replace(new, old):
            yield "replaces"
        else:
            yield "repeats" if repeats >= _SURE and _may_repeat(new, old) else "related"


@lru_cache(maxsize=16384)
def gist(value: str) -> frozenset[str]:
    """The stems by which two wordings of one value are known to be the same."""
    found = frozenset(terms(value))
    return found - _frame() or found or frozenset(words(value))


def is_bare(text: str) -> bool:
    """Whether it names no value, as "Yes, always" does not."""
    return _frame().issuperset(terms(text))


def denies(text: str) -> bool:
    return bool(_DENIAL.search(text))


def signals(new: Traits, rivals: Sequence[Traits]) -> Iterator[tuple[float, ...]]:
    """What the judge is told of each rival, newest first."""
    claim, overlaps = new.statement.claim, [new.overlap(old) for old in rivals]
    own = (*(claim.manner or _UNREAD), claim.positive, len(new.gist) ** 0.5, *_FLAGS[next(iter(claim.subjects), "")])
    total, newer = sum(overlaps) + 0.05, 0.0
    for old, overlap in zip(rivals, overlaps, strict=True):
        earlier, shared = old.statement.claim, len(new.gist & old.gist)
        yield (
            *(overlap**0.5, overlap / total, min(newer, 1), claim.subjects[:1] == earlier.subjects[:1]),
            *(shared > 0, shared / (len(old.gist) or 1), shared / (len(new.gist) or 1), new.gist == old.gist),
            len(new.words & old.words) / (len(new.words | old.words) or 1),
            1 - 2 * (new.sketch ^ old.sketch).bit_count() / _SKETCH_BITS,
            *(claim.kind == earlier.kind, claim.positive == earlier.positive, len(old.gist) ** 0.5),
            *(*(earlier.manner or _UNREAD)[:2], *own),
        )
        newer += overlap


def _turns_round(new: Traits, old: Traits) -> bool:
    """The same words on the same subject, once with a denial and once without."""
    claim, earlier = new.statement.claim, old.statement.claim
    return claim.positive != earlier.positive and new.gist == old.gist and new.overlap(old) >= 0.5


def _swaps(new: Traits, old: Traits) -> bool:
    """The same sentence but for its value, on a matter that plainly has one value at a time."""
    if len(new.words ^ old.words) != 2 or not len(new.gist - old.gist) == len(old.gist - new.gist) == 1:
        return False
    return new.overlap(old) >= _SURE and all(one.statement.claim.positive and one.is_single for one in (new, old))


def _may_repeat(new: Traits, old: Traits) -> bool:
    """The newest wording is the one that is shown, so it must say all that the old one did."""
    return new.statement.claim.positive == old.statement.claim.positive and old.gist <= new.gist


def _may_replace(new: Traits, old: Traits) -> bool:
    """An allergy ends only when all of it is denied. A few words amend a long statement, but do not replace it.

    Another bodily need ends only by a change that names it, or that gives another value for a matter that has just one.
    Without a word of change, nothing ends in its own message, and a name or a number does not yield to vaguer words.
    """
    said, earlier = new.statement, old.statement
    is_change = said.claim.corrects or said.claim.positive != earlier.claim.positive
    is_vaguer = _DEFINITE.search(earlier.claim.value) and not _DEFINITE.search(said.claim.value)
    if not is_change and (is_vaguer or said.ref == earlier.ref):
        return False
    is_aimed = bool(new.gist & old.gist) or (new.is_single and old.is_single)
    if _BODILY.intersection(earlier.claim.subjects[:1]) and not (is_change and is_aimed):
        return False
    if old.subjects.get("allergy", 0) >= 0.3 or _ALLERGY.search(earlier.text):
        return old.gist <= new.gist and bool(_NO_ALLERGY.search(said.text) or _NO_ALLERGY.search(earlier.text))
    return 2 * len(new.gist) + 1 >= len(old.gist)


@cache
def _frame() -> frozenset[str]:
    """The stems with which people say a value, and which are no part of it."""
    return frozenset(terms(_FRAME))
