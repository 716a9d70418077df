"""A message as tokens, and what is known of each beforehand: a pretrained vector, its letters and its shape."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np

from sessionmem.derive.reader.network import Array, hashed
from sessionmem.text.words import STOPWORDS, UNSPACED, fold, is_unspaced

VECTORS = Path(__file__).with_name("vocabulary.npz")
WIDTH = 128
BUCKETS = 4096  # for runs of letters; 0 stands for none
GRAMS = 12  # of one token
SHAPES = 8
RUNS = 8192  # the buckets of a bag

_MARKS = "\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_TOKEN = rf"(?i)[{UNSPACED}]+|(?:[^\W\d_{UNSPACED}]|[{_MARKS}])+(?:['’](?:[smtd]|re|ve|ll)\b)?|\d+|\n|(\S)\1*"
_LONGEST_WORD = 30
_LONGEST_UNSPACED = 5
_SHORTEST_PART = 4


class Word(NamedTuple):
    vector: Array
    grams: tuple[int, ...]
    shape: tuple[bool, ...]
    runs: tuple[int, ...]
    """Its buckets in a bag of words, that of the whole word first."""


def tokens(text: str) -> Iterator[tuple[int, int]]:
    """Where each word, number, sign and line break starts and ends."""
    for match in re.finditer(_TOKEN, text):
        start, end = match.span()
        while start < end and is_unspaced(text[start]):
            cuts = range(min(end, start + _LONGEST_UNSPACED), start + 1, -1)
            cut = next((cut for cut in cuts if len(_rows([plain(text[start:cut])]))), start + 1)
            yield start, cut
            start = cut
        if start < end:
            yield start, end


def plain(token: str) -> str:
    """The form under which a token is looked up."""
    return re.sub(r"\d", "0", fold(unicodedata.normalize("NFKC", token[:_LONGEST_WORD]))).replace("’", "'")


@lru_cache(maxsize=16384)
def word(token: str) -> Word:
    """An unknown word takes the vectors of those that it may be a slip for, or else of its beginning and end."""
    form = plain(token)
    known = _rows([form])
    rows = known if len(known) or len(form) < _SHORTEST_PART else _alike(form.removesuffix("'s"))
    _, codes, parts = _table()
    vector = parts[np.arange(len(parts)), codes[rows]].reshape(-1, WIDTH).sum(axis=0) / max(len(rows), 1)
    edged = f"<{form}>"
    threes, fours = ([edged[at : at + size] for at in range(len(edged) - size + 1)] for size in (3, 4))
    ends = [edged, edged[:5], edged[-5:], edged[-3:]]
    grams = [1 + hashed(run) % (BUCKETS - 1) for run in dict.fromkeys([*ends, *threes])][:GRAMS]
    capitals = (token.istitle(), token.isupper() and len(token) > 1)
    signs = (token.isdigit(), not token[0].isalnum(), token.isascii(), is_unspaced(token))
    return Word(
        vector,
        (*grams, *[0] * (GRAMS - len(grams))),
        (bool(len(known)), not len(rows), *capitals, *signs),
        tuple(hashed(run) % RUNS for run in (edged, *threes, *fours)),
    )


def written(text: str) -> list[str]:
    return [text[start:end] for start, end in tokens(text)]


def meaning(text: str) -> Array:
    """The direction of its telling words' vectors, of length 1; or noughts."""
    telling = [token for token in written(text) if token[0].isalpha() and plain(token) not in STOPWORDS]
    total = sum((word(token).vector for token in telling), np.zeros(WIDTH))
    return np.asarray(total / (np.linalg.norm(total) or 1), np.float32)


def sketch(text: str) -> str:
    """The signs of its meaning, in hexadecimal."""
    return np.packbits(meaning(text) > 0).tobytes().hex()


def _alike(form: str) -> Array:
    cuts = [(form[:at], form[at:]) for at in range(1, len(form))]
    swapped = [head + tail[1::-1] + tail[2:] for head, tail in cuts]
    shorter = [head + tail[1:] for head, tail in cuts]
    longer = [head + letter + tail for head, tail in cuts for letter in f"{ascii_lowercase}'"]
    for guesses in ([form], swapped, [*shorter, *longer]):
        if len(rows := _rows(guesses)):
            return rows
    heads = _rows([head for head, _ in reversed(cuts) if len(head) >= _SHORTEST_PART])
    tails = _rows([tail for _, tail in cuts if len(tail) > _SHORTEST_PART])
    return np.concatenate([heads[:1], tails[:1]])


def _rows(forms: list[str]) -> Array:
    """The rows of those that are known, in order."""
    names, wanted = _table()[0], np.array([hashed(form) for form in forms], np.uint32)
    rows = np.searchsorted(names, wanted) % len(names)
    return np.asarray(rows[names[rows] == wanted])


@cache
def _table() -> tuple[Array, Array, Array]:
    """The words' sorted hashes. A vector is put together from parts, and each of its codes picks one part."""
    with np.load(VECTORS) as stored:
        return np.cumsum(stored["steps"], dtype=np.uint32), stored["codes"], stored["parts"].astype(np.float64)
