"""The chance that something which a user said later changes earlier words. No sign is sure, so several are weighed."""

import math
from bisect import bisect_left

import numpy as np

from sessionmem.derive.facts import gist
from sessionmem.indexes.memory import FACT
from sessionmem.indexes.memory.topics import Topics, overlap, subjects_of
from sessionmem.memory.history import Rows, Scores, Seen

WEIGHTS = {
    "bias": -7.1,
    "old is lasting": 2.9,
    "corrects": 0.2,  # The later words take something back.
    "revises": 3.3,  # They do so with something lasting.
    "subject": 7.0,
    "other subject": -1.9,  # The reader is sure of both subjects, and they differ.
    "crowded": -3.1,  # The user has said much on the subject, and most of that stands side by side.
    "rare word": 2.0,
    "next": 2.5,  # They come next, and do not stand alone: "no, the other one".
    "asks": -2.8,
    "vectors": 2.0,
}
"""Of a logistic formula."""
PROBABLE = 0.3
"""The chance from which later words take the place of any line, and are kept with a fact."""
LIKELY, PLAUSIBLE, POSSIBLE = 0.08, 0.006, 0.003
"""Those from which they come with any line, take the place of the best line, and fill spare room."""

_UNTIED = 0.01
_EVEN = 0.5
_SOME_SUBJECT, _SURE_SUBJECT = 0.25, 0.7
_CLOSE = 0.35  # a cosine
_COMPARED = 16  # later sayings of one entry whose vectors are compared
_COMMON = 20  # times; a word that was said more often is no sign
_SOON = 4  # sayings, within which one that takes something back is nearly the next
_NEAR = 20  # sayings, among which the next of the same conversation is sought
_FRAGMENT, _FEW_TERMS = 0.5, 4  # what a message of so few terms counts for, as the next


class Sayings:
    """The user's passages that a view may see, and the statements that have none, oldest first."""

    def __init__(self, seen: Seen) -> None:
        self._seen, history = seen, seen.history
        is_saying = history.of_kind("user") | (history.of_kind(FACT) & history.in_session(""))
        rows = np.flatnonzero(seen.visible & is_saying)
        self.rows = rows[np.argsort(history.ranks[rows], kind="stable")]
        self._ranks, self._columns = history.ranks[self.rows], history.columns.take(self.rows)
        self._places = np.full(len(history.entries), -1)
        self._places[self.rows] = np.arange(len(rows))
        topics = history.topics.take(self.rows)
        self._subjects = subjects_of(topics)
        self._own = {name: topics[name].copy() for name in ("lasting", "corrects", "revises")}
        self._amounts = np.einsum("ij,i->j", self._subjects, self._own["lasting"])[None]  # of each subject
        self._sureness = self._subjects.max(axis=1)
        self._own["asks"] = self._columns["asks"].astype(np.float32)
        self._holders: dict[str, list[int]] = {}

    def after(self, row: int) -> list[tuple[float, int]]:
        """The chance and the row of the sayings that may bear on an entry, likeliest first."""
        first, signs = self.signs(row)
        odds = np.zeros(len(self.rows) - first, np.float32)
        for name, sign in signs.items():
            odds += WEIGHTS[name] * sign
        last = self._last_changes(row, first, signs["subject"])
        odds[last] = odds[last].clip(0)
        places = np.flatnonzero(odds > _odds(POSSIBLE) - WEIGHTS["vectors"])
        if len(places) > _COMPARED:
            newest = np.flatnonzero(odds > _odds(LIKELY))[-1:]
            places = np.array([*{*places[np.argpartition(-odds[places], _COMPARED)[:_COMPARED]], *newest}])
        rows = self.rows[first + places]
        cosines = self._seen.history.cosines_between(row, rows)
        found = 1 / (1 + np.exp(-odds[places] - WEIGHTS["vectors"] * cosines))
        # Words that change something, with no sign that it is this, are never more than possible.
        is_tied = (signs["subject"] >= _SOME_SUBJECT) | (signs["rare word"] > 0) | (signs["next"] >= _FRAGMENT / 2)
        found = np.where(np.asarray(is_tied)[places] | (cosines >= _CLOSE), found, found / (1 + found / _UNTIED))
        order = np.lexsort((places, found))[::-1]
        return list(zip(found[order].tolist(), rows[order].tolist(), strict=True))

    def _last_changes(self, row: int, first: int, subject: Scores | float) -> Rows:
        """However crowded a subject with one value at a time is, these count. For a fact, any other value is one."""
        history = self._seen.history
        if min(history.topics["lasting"][row], history.topics["single"][row]) < _EVEN:
            return np.empty(0, np.intp)
        changes = self._own["revises"] >= _EVEN
        if said := history.entries[row].statement:
            is_other = np.zeros_like(changes)
            for term in gist(said.claim.value):
                lacks = np.ones(len(changes) + 1, bool)
                lacks[self._places[history.postings(term)]] = False
                is_other |= lacks[:-1]
            changes |= is_other & (self._own["lasting"] >= _EVEN)
        return np.flatnonzero(changes[first:] & (subject >= _SURE_SUBJECT))[-2:]

    def signs(self, row: int) -> tuple[int, dict[str, Scores | float]]:
        """The place of the first saying after an entry, and each sign for it and for all that follow."""
        history, old = self._seen.history, self.topic(row)
        first = int(np.searchsorted(self._ranks, history.ranks[row], "right"))
        new = {name: values[first:] for name, values in self._own.items()}
        subjects = subjects_of(old)
        subject = np.sqrt(np.minimum(overlap(self._subjects[first:], subjects), 1))
        rare = np.zeros(len(self.rows), np.float32)
        for term in history.entries[row].own_terms:
            for place in (places := self._holding(term))[bisect_left(places, first) :]:
                rare[place] = max(rare[place], 1 / max(len(places) - 1, 1))
        lasting = new.pop("lasting")
        is_next, near = np.zeros_like(new["corrects"]), self._columns[first : first + _NEAR]
        for at, corrects in enumerate(new["corrects"][:_SOON].tolist()):
            is_next[at] = corrects ** (1 + 3 * at) * (1 - at / _SOON)  # The further on, the surer the reader must be.
        for at in np.flatnonzero(near["session"] == history.columns["session"][row])[:1]:
            is_next[at] = new["corrects"][at] + _FRAGMENT * (near["length"][at] <= _FEW_TERMS) * (1 - lasting[at])
        signs: dict[str, Scores | float] = {
            "bias": 1,
            "old is lasting": float(old["lasting"]),
            "subject": subject,
            "other subject": subjects.max() * self._sureness[first:] * np.square(np.square(1 - subject)),
            "crowded": math.log1p(overlap(self._amounts, subjects)[0]),
            "rare word": rare[first:],
            "next": is_next * (1 - new["revises"]),
        }
        return first, signs | new

    def topic(self, row: int) -> Topics:
        """A reply that takes up the user's words is also about what they are about."""
        history, entry = self._seen.history, self._seen.history.entries[row]
        topic: Topics = history.topics[row].copy()
        for other in () if entry.kind in (FACT, "user") else history.by_ref.get(self._seen.request(row), ()):
            if history.entries[other].kind == "user" and entry.own_terms & history.entries[other].own_terms:
                for name in ("lasting", "subjects"):
                    topic[name] = np.maximum(topic[name], history.topics[name][other])
        return topic

    def _holding(self, term: str) -> list[int]:
        """The places of the sayings that have the term, unless it is common."""
        if term not in self._holders:
            places = self._places[self._seen.history.postings(term)]
            places = places[places >= 0]
            self._holders[term] = sorted(set(places.tolist())) if len(places) <= _COMMON else []
        return self._holders[term]


def _odds(chance: float) -> float:
    return math.log(chance / (1 - chance))
