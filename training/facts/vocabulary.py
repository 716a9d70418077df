"""The vectors of common words, taken from two sentence encoders and made small."""

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.linear_model import Ridge

from sessionmem.derive.facts.vocabulary import WIDTH, plain
from sessionmem.derive.reader.network import Array, hashed

_ENGLISH = "sentence-transformers/all-MiniLM-L12-v2"
_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_WORDS = {
    "en": 36_000,
    **dict.fromkeys(("de", "es", "fr", "pt", "it", "ja", "zh"), 5000),
    **dict.fromkeys(("nl", "ru"), 3500),
    **dict.fromkeys(("pl", "tr", "sv", "nb", "id", "ko", "ar", "hi"), 1500),
}
_FOREIGN_RARITY = 6  # for a word that two languages have
_BATCH = 128
_PARTS = 32
_VALUES = 64  # of one part
_COMMON = 12_000  # English words
_SAMPLE = 20_000


def build() -> dict[str, Array]:
    """The arrays of vocabulary.npz. The English encoder knows more, so the other's vectors are mapped onto its."""
    from wordfreq import top_n_list

    ranked = [
        (rank, language != "en", word)
        for language, count in _WORDS.items()
        for rank, word in enumerate(top_n_list(language, count))
    ]
    ranked.sort(key=lambda one: one[0] * (_FOREIGN_RARITY if one[1] else 1), reverse=True)
    chosen = {hashed(plain(word)): (rank, foreign, word) for rank, foreign, word in ranked if word[0].isalpha()}
    names = sorted(chosen)
    ranks, foreign, words = (np.array(column) for column in zip(*map(chosen.__getitem__, names), strict=True))
    common = ~foreign & (ranks < _COMMON)
    vectors, other = np.zeros((2, len(names), 384), np.float32)
    vectors[~foreign] = _encoded(_ENGLISH, words[~foreign].tolist())
    other[foreign | common] = _encoded(_MULTILINGUAL, words[foreign | common].tolist())
    vectors[foreign] = Ridge(0.3).fit(other[common], vectors[common]).predict(other[foreign])
    return {"steps": np.diff(names, prepend=0).astype(np.uint32), **_compressed(vectors, common)}


def _encoded(name: str, words: list[str]) -> Array:
    """Each word is read as a sentence. Words with equally many pieces are read together."""
    from transformers import AutoModel, AutoTokenizer

    encoder = torch.ao.quantization.quantize_dynamic(AutoModel.from_pretrained(name), {torch.nn.Linear})
    pieces = AutoTokenizer.from_pretrained(name)(words)["input_ids"]
    lengths = np.array([len(own) for own in pieces])
    vectors = np.zeros((len(words), encoder.config.hidden_size), np.float32)
    with torch.inference_mode():
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            for batch in np.split(rows, range(_BATCH, len(rows), _BATCH)):
                vectors[batch] = encoder(torch.tensor([pieces[row] for row in batch])).last_hidden_state.mean(dim=1)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _compressed(vectors: Array, common: Array) -> dict[str, Array]:
    """The main components of the common words, half whitened and dealt out to the parts in turn."""
    vectors = vectors - vectors[common].mean(axis=0)
    spread, axes = np.linalg.eigh(vectors[common].T @ vectors[common])
    main = vectors @ axes[:, -WIDTH:] / spread[-WIDTH:] ** 0.25
    main *= WIDTH**0.5 / np.linalg.norm(main, axis=1, keepdims=True)
    parts = [main[:, part::_PARTS] for part in range(_PARTS)]
    fitted = [
        KMeans(_VALUES, init="random", max_iter=20, n_init=1, random_state=0).fit(part[:_SAMPLE]) for part in parts
    ]
    return {
        "codes": np.column_stack([one.predict(part) for one, part in zip(fitted, parts, strict=True)]).astype(np.uint8),
        "parts": np.array([one.cluster_centers_ for one in fitted], np.float16),
    }
