"""Matching by meaning: finding candidates in the semantic index, and measuring how close each one is."""

from collections.abc import Collection, Sequence

from sessionmem.answers.search.candidates import Candidate
from sessionmem.indexes.semantic import SemanticIndex, models
from sessionmem.indexes.semantic.chunks import chunks
from sessionmem.model import Scope
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store.event_filter import EventFilter, IndexHit

_ENOUGH_WORDS = 0.5  # With less of the query's words in one place, the closest piece is the better passage.


class Meaning:
    """One query's vector. Raises `ModelUnavailableError` if there is no model, or nothing that it embedded."""

    def __init__(self, workspace: Workspace, text: str) -> None:
        if models.is_off(workspace.config):
            raise models.ModelUnavailableError("The embedding model is switched off.")
        if workspace.store.scope != Scope():
            raise models.ModelUnavailableError("An application's messages are found by meaning with `Memory.search`.")
        index = workspace.projection(SemanticIndex)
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
        self._neighbours = index.neighbours(workspace.store)
        self._vector = model.embed([text], query=True)[0]
        self.is_partial = index.backlog(workspace.store) > 0

    def search(self, event_filter: EventFilter, copied: Sequence[int] | None, depth: int) -> list[IndexHit]:
        return self._neighbours.nearest(self._vector, event_filter, copied, depth)

    def match(self, candidates: Sequence[Candidate]) -> None:
        """Give each candidate the similarity of its closest piece, if it has a vector."""
        pieces = [{chunk.key: chunk for chunk in chunks(candidate.event)} for candidate in candidates]
        closeness = self._neighbours.similarities(self._vector, {key for own in pieces for key in own})
        for candidate, own in zip(candidates, pieces, strict=True):
            if known := [key for key in own if key in closeness]:
                best = max(known, key=lambda key: closeness[key].contrast)
                candidate.similarity = max(closeness[key].cosine for key in known)
                candidate.contrast, candidate.opening_contrast = closeness[best].contrast, closeness[known[0]].contrast
                if candidate.in_passage < _ENOUGH_WORDS and not candidate.verbatim:
                    candidate.span = (own[best].start, own[best].end)

    def episodes(self, episodes: Collection[int]) -> dict[int, float]:
        """The contrast between the query and the digest of each episode that has a vector."""
        return self._neighbours.episode_similarities(self._vector, episodes)
