"""The passages that may answer a question, as the trained networks rank them, and the chance that the best one does."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from sessionmem.answers.search.ranked import Ranked
from sessionmem.answers.trace.matching import Match
from sessionmem.derive.reader.network import Array, Model, Signals, chance
from sessionmem.model import StoredEvent

HITS, ROWS = 40, 40
KINDS = ("user", "assistant", "edit")
"""What search is asked for."""

_STRETCHES = 4
_OF_THE_BEST = (
    *("cover", "cover of the claim", "worst gap", "names lacking", "unknown", "pairs", "terms held"),
    *("roles", "group", "denial", "found", "size"),
)
Key = TypeVar("Key", bound=Hashable)


class Entry(NamedTuple):
    match: Match
    row: int
    share: float  # the chance that it is the answer, if any of them is


def likeliest(hits: Sequence[Ranked], stretch_of: Callable[[StoredEvent], Key | None]) -> list[Key]:
    """The stretches in which search found most."""
    weights: Counter[Key] = Counter()
    for rank, hit in enumerate(hits):
        if (key := stretch_of(hit.event)) is not None:
            weights[key] += 1000 // (rank + 1)
    return [key for key, _ in weights.most_common(_STRETCHES)]


class Shortlist:
    """The most promising passages of some stretches."""

    def __init__(self, matches: Sequence[Match]) -> None:
        promises = [(match.promise[row], n, row) for n, match in enumerate(matches) for row in match.best_rows(ROWS)]
        chosen = sorted((n, row) for _, n, row in sorted(promises, reverse=True)[:ROWS])
        self.places = [(matches[n], row) for n, row in chosen]
        own = [(match, [row for other, row in self.places if other is match]) for match in matches]
        parts = [match.signals(np.array(rows)) for match, rows in own if rows]
        self.signals: Signals = {name: np.concatenate([part[name] for part in parts]) for name in (parts or [{}])[0]}
        if parts:
            self.signals["behind all"] = self.signals["cover"] - self.signals["cover"].max(axis=0)

    def ranked(self, model: Model) -> tuple[list[Entry], Signals]:
        """The entries, best first, and the signals for whether the best one answers. There must be some."""
        odds = model.odds("ranking", self.signals)[:, 0]
        shares = np.exp(odds - odds.max())
        shares /= shares.sum()
        order = np.argsort(-odds, kind="stable")
        best = order[:1]
        together = np.array([match is self.places[best[0]][0] for match, _ in self.places])
        signals: Signals = {name: self.signals[name][best] for name in _OF_THE_BEST}
        signals |= {f"mean {name}": (shares @ self.signals[name])[None] for name in ("cover", "worst gap", "found")}
        signals["lead"] = np.array([[odds.max(), np.log(shares.max()), shares @ together, _entropy(shares)]])
        return [Entry(*self.places[place], float(shares[place])) for place in map(int, order)], signals


def confidence(signals: Signals, model: Model) -> tuple[float, float]:
    """How far the best passage is evidence and not merely similar, and the chance that it states the very choice."""
    found, stated = chance(model.odds("answering", signals))[0].tolist()
    return found, stated


def _entropy(shares: Array) -> float:
    return float(-shares @ np.log(shares + 1e-9))
