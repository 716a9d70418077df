"""Any embedding model or cross-encoder, through the optional sentence-transformers package."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np
from numpy.typing import NDArray
from sentence_transformers import CrossEncoder, SentenceTransformer
from transformers.utils import logging

_BATCH = 16


@contextmanager
def _bars(*, shown: bool) -> Iterator[None]:
    """A download deserves a progress bar; loading the weights for every query does not."""
    with ExitStack() as stack:
        if not shown and logging.is_progress_bar_enabled():
            logging.disable_progress_bar()  # type: ignore[no-untyped-call, unused-ignore]
            stack.callback(logging.enable_progress_bar)
        yield


class TransformerEmbedder:
    def __init__(self, model: str, device: str, local: bool) -> None:
        self.name = f"{model} (sentence-transformers)"
        with _bars(shown=not local):
            self._model = SentenceTransformer(model, device=device, local_files_only=local)

    def embed(self, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        encode = self._model.encode_query if query else self._model.encode_document
        vectors = encode(list(texts), batch_size=_BATCH, normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vectors, np.float32)


class CrossEncoderReranker:
    def __init__(self, model: str, device: str, local: bool) -> None:
        with _bars(shown=not local):
            self._model = CrossEncoder(model, device=device, local_files_only=local)

    def score(self, query: str, passages: Sequence[str]) -> list[float]:
        pairs = [(query, passage) for passage in passages]
        logits = self._model.predict(pairs, batch_size=_BATCH, activation_fn=lambda x: x, show_progress_bar=False)
        return [float(value) for value in 1 / (1 + np.exp(-np.asarray(logits)))]
