"""The beliefs that statements add up to: a repeat joins its belief, and a sure correction replaces it."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from sessionmem.derive.facts.comparing import AKIN, Judge, Traits, compare
from sessionmem.derive.facts.statements import Statement

_NEWEST = 4  # of the beliefs under one key, how many are compared with a statement
_MOST_RIVALS = 12


@dataclasses.dataclass(eq=False)
class Belief:
    """One fact, with each time that it was stated, oldest first."""

    statements: list[Statement]
    successor: "Belief | None" = dataclasses.field(default=None, repr=False)
    predecessors: "list[Belief]" = dataclasses.field(default_factory=list, repr=False)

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


class _Step(NamedTuple):
    """What adding one statement did."""

    traits: Traits
    belief: Belief
    ended: list[Belief]
    keys: list[str]


class Beliefs:
    """What statements add up to, when they are added oldest first. The current beliefs have no successor.

    A statement is compared with a few of the newest that share a subject or a word, however many there are.
    """

    def __init__(self, judge: Judge | None = None) -> None:
        from sessionmem.derive.facts.network import shipped

        self.all: list[Belief] = []
        self._judge = judge or shipped().judge
        self._added: list[Statement] = []
        self._steps: list[_Step | None] = []  # for each of those
        self._places: dict[str, int] = {}  # by id, of those that count
        self._vetoed: defaultdict[str, int] = defaultdict(int)
        self._filed: defaultdict[str, list[int]] = defaultdict(list)

    def of(self, name: str) -> Belief | None:
        """The belief that holds the statement with this id."""
        step = self._steps[self._places[name]] if name in self._places else None
        return step.belief if step else None

    def add(self, statement: Statement) -> Belief | None:
        """Returns the belief that holds it; none for a veto, or for what was vetoed."""
        if statement.vetoes:
            self._count(statement.vetoes, 1)
        self._do(statement)
        return self.of(statement.id)

    def pop(self) -> None:
        """Undo the last `add`."""
        if vetoes := self._undo().vetoes:
            self._count(vetoes, -1)

    def _count(self, vetoes: tuple[str, ...], change: int) -> None:
        """Everything since the first of the statements is added again, as if the vetoed ones had never been made."""
        for name in vetoes:
            self._vetoed[name] += change
        first = min((self._places[name] for name in vetoes if name in self._places), default=len(self._added))
        for statement in reversed([self._undo() for _ in self._added[first:]]):
            self._do(statement)

    def _do(self, statement: Statement) -> None:
        place = len(self._added)
        is_new = self._places.setdefault(statement.id, place) == place
        step = self._step(statement) if is_new and not (statement.vetoes or self._vetoed.get(statement.id)) else None
        self._added.append(statement)
        self._steps.append(step)
        if step:
            if not step.belief.statements:
                self.all.append(step.belief)
            step.belief.statements.append(statement)
            step.belief.predecessors += step.ended
            for belief in step.ended:
                belief.successor = step.belief
            for key in step.keys:
                self._filed[key].append(place)

    def _undo(self) -> Statement:
        statement = self._added.pop()
        if self._places[statement.id] == len(self._added):
            del self._places[statement.id]
        if step := self._steps.pop():
            for key in step.keys:
                self._filed[key].pop()
            for _ in step.ended:
                step.belief.predecessors.pop().successor = None
            step.belief.statements.pop()
            if not step.belief.statements:
                self.all.pop()
        return statement

    def _step(self, statement: Statement) -> _Step:
        """Of several beliefs that it seems to replace, a statement ends only those with which it shares a word."""
        new, claim = Traits.of(statement), statement.claim
        wording = "=" + statement.text.casefold()
        slots = [f":{claim.slot}"] if claim.single and claim.positive else []
        keys = [wording, *slots, *(f"#{name}" for name in claim.subjects[:2]), *sorted(new.gist)]
        named = [belief for belief in map(self.of, statement.supersedes) if belief and not belief.successor]
        same = [step.belief for step in self._current([wording])]
        for step in self._current(slots):
            (same if step.traits.gist == new.gist else named).append(step.belief)
        if not same:
            rivals = self.rivals(new)
            verdicts = list(zip(rivals, compare(new, [old for _, old in rivals], self._judge), strict=True))
            same = [belief for (belief, _), verdict in verdicts if verdict == "repeats"]
            if statement.source == "user" and not (statement.judged or statement.supersedes or same):
                ended = [rival for rival, verdict in verdicts if verdict == "replaces"]
                named += [belief for belief, old in ended if len(ended) == 1 or old.gist & new.gist]
        belief = next((belief for belief in same if belief not in named), None) or Belief([])
        return _Step(new, belief, list(dict.fromkeys(named)), keys)

    def rivals(self, new: Traits) -> list[tuple[Belief, Traits]]:
        """The current beliefs that a statement is compared with, newest first."""
        subjects = new.statement.claim.subjects
        akin = sorted(AKIN[subjects[0]].difference(subjects)) if subjects else []
        steps = self._current([*(f"#{name}" for name in (*subjects[:2], *akin)), *sorted(new.gist)])
        return [(step.belief, step.traits) for step in steps if new.touches(step.traits)]

    def _current(self, keys: list[str]) -> list[_Step]:
        """The newest under each key, each as it was last said."""
        places: dict[int, None] = {}
        for back in range(1, _NEWEST + 1):
            places.update((filed[-back], None) for key in keys if len(filed := self._filed.get(key, ())) >= back)
        steps = [(place, step) for place in places if (step := self._steps[place]) and not step.belief.successor]
        latest = [pair for pair in steps if pair[1].belief.latest is pair[1].traits.statement]
        return [step for _, step in sorted(latest[:_MOST_RIVALS], key=lambda pair: -pair[0])]


def resolve(statements: Iterable[Statement]) -> list[Belief]:
    """Every belief that the statements, oldest first, gave rise to."""
    beliefs = Beliefs()
    for statement in statements:
        beliefs.add(statement)
    return beliefs.all
