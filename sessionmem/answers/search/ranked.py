"""A ranking and its hits, as `search`, `timeline` and `trace` use them."""

from typing import Literal

from msgspec import Struct

from sessionmem.model import StoredEvent
from sessionmem.text.passages import excerpt

Route = Literal["literal", "regex", "lexical", "semantic", "hybrid"]
"""The mode that ran. `auto` becomes one of these."""


class Ranked(Struct, frozen=True, kw_only=True):
    """An event and how well it matches. Unlike `coverage` and `similarity`, scores compare only within one ranking."""

    event: StoredEvent
    score: float
    parts: dict[str, float] = {}  # what the score is the sum of
    span: tuple[int, int] = (0, 0)  # where in the text it matches best
    words: tuple[str, ...] = ()  # those of the query that it holds
    coverage: float = 1.0  # their share of the query, weighted by rarity
    similarity: float | None = None  # the cosine of its closest piece, if it has a vector
    verbatim: bool = False  # whether it holds the whole query as typed
    folded: int = 0  # how many near-duplicates it stands for

    @property
    def passage(self) -> str:
        return excerpt(self.event.text, *self.span)


class Rarity(Struct, frozen=True):
    """One word of a query: how many events have it, and the weight that follows from that."""

    word: str
    events: int
    weight: float


class Ranking(Struct, frozen=True):
    hits: list[Ranked]
    route: Route
    warnings: tuple[str, ...] = ()
    rarities: tuple[Rarity, ...] = ()
