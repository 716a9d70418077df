"""A stretch's passages as arrays: where each stands, and how alike their words are."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from sessionmem.derive.dialogue import Quote, cues, phrasing
from sessionmem.derive.reader import LAYOUTS, PLACES, ROLES, Passage, Role
from sessionmem.derive.reader.network import Array, chance

_READABLE, _HEADLINE = 240, 300  # characters
_TELLING = -3.5  # the log odds of being a choice, problem or reason, from which a neighbour is worth showing
_PLAIN = 0.9  # the chance from which a neighbour in another group is plainly another choice
_SAME = 0.4  # the likeness from which two passages say one thing


class Sheet:
    """Each array has a row for each passage."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self.passages, self.size = passages, len(passages)
        self.row = np.arange(self.size)
        rows = [(p.event, p.line, p.label, p.under, p.edits, p.commits, PLACES.index(p.place)) for p in passages]
        self.event, line, self.label, under, self.edits, self.commits, self.place = np.array(rows).reshape(-1, 7).T
        self.failures = np.array([passage.failures for passage in passages])
        self.group = np.array([passage.group for passage in passages])
        self.lead = self.row - under  # the row of its heading or lead-in; its own if it has none
        self.is_user = self.place == PLACES.index("user")
        opens = np.diff(self.event, prepend=-1) != 0
        self.message = np.cumsum(opens) - 1
        self.paragraph = np.cumsum(opens | (np.diff(line, prepend=-1) != 0)) - 1
        self.turn = np.cumsum(opens & self.is_user)
        self.first, self.last = ends(self.message)
        self.following = np.minimum(self.last + 1, self.size - 1)  # where the next message begins, or the last row
        counts = Counter(term for passage in passages for term in set(passage.terms))
        self.columns = {term: column for column, term in enumerate(sorted(counts))}
        self.rarity = np.log((self.size + 20) / (np.array([counts[term] for term in self.columns]) + 0.5))

    def holding(self, texts: Iterable[Iterable[str]]) -> Array:
        """For each text, a row with the rarity of each of the sheet's terms that it has."""
        columns = [[self.columns[term] for term in terms if term in self.columns] for terms in texts]
        held = np.zeros((len(columns), len(self.columns)), np.float32)
        flat = np.fromiter((column for own in columns for column in own), int)
        held[np.repeat(np.arange(len(columns)), [len(own) for own in columns]), flat] = self.rarity[flat]
        return held

    @cached_property
    def vectors(self) -> Array:
        """Their product is the cosine of two passages' words. It is damped where either has only a word or two."""
        return unit(self.holding(passage.terms for passage in self.passages))

    @cached_property
    def _shared(self) -> Array:
        return np.ascontiguousarray(self.vectors[:, np.count_nonzero(self.vectors, axis=0) > 1])

    def likeness(self, rows: Array) -> Array:
        """The cosine of each of these rows with every other passage."""
        alike = self._shared[rows] @ self._shared.T
        alike[np.arange(len(rows)), rows] = 0
        return np.asarray(alike)

    def distinct(self, rows: Iterable[int]) -> list[int]:
        """Without those that say again what an earlier one of them does in another message."""
        kept: list[int] = []
        for row in rows:
            if not ((self.message[kept] != self.message[row]) & (self.vectors[kept] @ self.vectors[row] > _SAME)).any():
                kept.append(row)
        return kept

    @cached_property
    def roles(self) -> Array:
        """The stored log odds."""
        packed = np.frombuffer(b"".join(passage.roles for passage in self.passages), np.int8)
        return packed.reshape(self.size, len(ROLES)).astype(np.float32) / 8

    def chance(self, role: Role) -> Array:
        return np.asarray(self._chances[ROLES.index(role)])

    @cached_property
    def _chances(self) -> Array:
        return chance(np.ascontiguousarray(self.roles.T))

    @cached_property
    def traits(self) -> Array:
        """What a passage looks like and where it stands, apart from what it says."""
        texts = [passage.text for passage in self.passages]
        turn_first, turn_last = ends(self.turn)
        spoken = np.where(self.place <= PLACES.index("final"), self.message, -1)
        edits_after = self.edits[self.following] - self.edits
        turn_end = self.edits[np.minimum(turn_last + 1, self.size - 1)]
        columns = [
            self.place[:, None] == np.arange(len(PLACES)),
            np.array([[name in passage.layout for name in LAYOUTS] for passage in self.passages]),
            np.log([(len(passage.text) or 1, len(passage.terms) + 1) for passage in self.passages]),
            np.array([(text.endswith(("?", "？")), text.endswith((":", "：")), "`" in text) for text in texts]),
            np.log1p(np.column_stack([self.row - self.first, self.last - self.row, self.row - self.lead, self.label])),
            np.log1p(np.column_stack([self.row - ends(self.paragraph)[0], ends(self.paragraph)[1] - self.row])),
            np.log1p(np.column_stack([edits_after, turn_end - self.edits, self.edits - self.edits[turn_first]])),
            np.column_stack([self.row == self.first, self.row == self.last, self.turn <= 1]),
            spoken == group_max(spoken, self.turn),  # the turn's last message
        ]
        return np.column_stack(columns).astype(np.float32)

    def span(self, row: int) -> range:
        """The rows that make a passage whole enough to read: more of its paragraph, or what a heading stands over.

        It stops at small talk, and at a way that failed or was not taken, since a label would then be put on both.
        """
        passages, (other_way, telling, plain) = self.passages, self._neighbourly
        telling = telling & ~(plain & (self.group != self.group[row]))
        start, end, length = row, row + 1, len(passages[row].text)
        while end <= self.last[row] and length < _READABLE and not other_way[end]:
            if not (row <= self.lead[end] < end or (self.paragraph[end] == self.paragraph[row] and telling[end])):
                break
            end, length = end + 1, length + len(passages[end].text) + 1
        while start > self.first[row] and self.paragraph[start - 1] == self.paragraph[row] and not other_way[start - 1]:
            if not telling[start - 1] or cues.FAILED.search(passages[start - 1].text):
                break
            if (length := length + len(passages[start - 1].text) + 1) > _HEADLINE:
                break
            start -= 1
        return range(start, end)

    @cached_property
    def _neighbourly(self) -> tuple[Array, Array, Array]:
        """Which passages are a way not taken, which are worth showing, and which are plainly a choice."""
        choice = self.chance("choice")
        other_way = self.chance("alternative") > np.maximum(choice, 0.15)
        return other_way, self.roles[:, :3].max(axis=1) > _TELLING, choice > _PLAIN

    def quote(self, row: int) -> Quote:
        """The passage, with as much around it as `span` gives."""
        return self.passages[row].quote(" ".join(self.passages[other].text for other in self.span(row)))

    @cached_property
    def naming(self) -> Array:
        """For a user's passage, which places in a list it names. Column 0 stands for the last."""
        named = np.zeros((self.size, 10), bool)
        for row in np.flatnonzero(self.is_user & (self.row - self.first < 4)).tolist():
            named[row, phrasing.places_named(self.passages[row].text)] = True
        return named

    @cached_property
    def is_last_item(self) -> Array:
        return np.asarray((self.label > 0) & (self.label == group_max(self.label, self.message)))

    def names(self, answers: Array, items: Array) -> Array:
        """Whether each answer names the item beside it by its place."""
        label = self.label[items]
        by_number = (label > 0) & (label < 10) & self.naming[answers, np.minimum(label, 9)]
        return np.asarray(by_number | (self.naming[answers, 0] & self.is_last_item[items]))


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.sqrt((vectors**2).sum(axis=1, keepdims=True) + 12))


def ends(groups: Array) -> tuple[Array, Array]:
    """For each row of ascending groups, its group's first row and its last."""
    return np.searchsorted(groups, groups), np.searchsorted(groups, groups, "right") - 1


def group_max(values: Array, groups: Array) -> Array:
    """For each row of ascending groups, the greatest value in its group."""
    starts, own = np.unique(groups, return_index=True, return_inverse=True)[1:]
    return np.asarray(np.maximum.reduceat(values, starts)[own])


def shifted(values: Array, by: int, groups: Array, fill: float = 0) -> Array:
    """The values `by` rows further on, or `fill` where that row is in another group."""
    rows = np.arange(len(groups)) + by
    inside = np.clip(rows, 0, len(groups) - 1)
    same = (rows == inside) & (groups[inside] == groups)
    return np.where(same.reshape(-1, *[1] * (values.ndim - 1)), values[inside], fill)


def signed_log(values: Array) -> Array:
    return np.column_stack([np.log1p(np.maximum(values, 0)), np.log1p(np.maximum(-values, 0))])
