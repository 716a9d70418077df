"""The semantic side of one query."""

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from sessionmem.answers.search.reading import Reading
from sessionmem.indexes.semantic import SemanticIndex, models
from sessionmem.indexes.semantic.chunks import chunks
from sessionmem.model import Scope
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store.event_filter import EventFilter, Match

_CLEAR_WORDS = 0.5  # With less of the query's words in one place, the closest piece is the better passage.


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, ValueError) as error:
        advice = "`sessionmem check` discards it, and the next ingest makes it anew."
        raise models.ModelUnavailableError(f"The semantic index is damaged ({error}). {advice}") from error


class Meaning:
    """Raises `ModelUnavailableError` if there is no model, or nothing that it embedded."""

    def __init__(self, workspace: Workspace, text: str) -> None:
        if models.is_off(workspace.config):
            raise models.ModelUnavailableError("The embedding model is switched off.")
        if workspace.store.scope != Scope():
            raise models.ModelUnavailableError("An application's messages are found by meaning with `Memory.search`.")
        index = workspace.projection(SemanticIndex)
        with _readable():
            made_by = index.model
        if made_by is None:
            raise models.ModelUnavailableError(
                "Nothing is embedded yet. `sessionmem ingest` does that, if it has or can download the model."
            )
        model = models.load_embedder(workspace.config)
        if made_by != model.name:
            raise models.ModelUnavailableError(
                f"The vectors are from {made_by}, not {model.name}. `sessionmem ingest` makes them anew."
            )
        with _readable():
            self._neighbours = index.neighbours(workspace.store)
        self._vector = model.embed([text], query=True)[0]
        self.is_partial = index.backlog(workspace.store) > 0

    @_readable()
    def matches(self, event_filter: EventFilter, copied: Sequence[int] | None, depth: int) -> list[Match]:
        return self._neighbours.nearest(self._vector, event_filter, copied, depth)

    @_readable()
    def read(self, readings: Sequence[Reading]) -> None:
        """Give each reading the similarity of its closest piece, if it has a vector."""
        pieces = [{chunk.key: chunk for chunk in chunks(reading.event)} for reading in readings]
        closeness = self._neighbours.similarities(self._vector, {key for own in pieces for key in own})
        for reading, own in zip(readings, pieces, strict=True):
            if known := [key for key in own if key in closeness]:
                best = max(known, key=lambda key: closeness[key].contrast)
                reading.similarity = max(closeness[key].cosine for key in known)
                reading.contrast, reading.opening_contrast = closeness[best].contrast, closeness[known[0]].contrast
                if reading.together < _CLEAR_WORDS and not reading.verbatim:
                    reading.span = (own[best].start, own[best].end)

    @_readable()
    def episodes(self, episodes: Collection[int]) -> dict[int, float]:
        return self._neighbours.episode_similarities(self._vector, episodes)
