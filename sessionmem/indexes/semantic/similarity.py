"""The arithmetic of vectors: packing them, and comparing them with a query. Importing this loads numpy."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from sessionmem.indexes.projection import IndexDamagedError

Vectors = NDArray[np.float32]
"""One vector, or a vector in each row."""


def quantized(vector: Vectors) -> bytes:
    """The direction of a vector, in 8 bits a dimension."""
    return np.round(vector * (127 / (np.abs(vector).max() or 1))).astype(np.int8).tobytes()


def signs(vector: bytes) -> bytes:
    """One bit a dimension of a quantized vector, filled up to whole 64-bit words."""
    bits = np.packbits(np.frombuffer(vector, np.int8) > 0).tobytes()
    return bits + bytes(-len(bits) % 8)


def unpacked(vectors: Collection[bytes]) -> Vectors:
    """One or more quantized vectors, as rows of unit length."""
    if len(set(map(len, vectors))) > 1:
        raise IndexDamagedError("the stored vectors differ in length")
    return unit(np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1).astype(np.float32))


def unit(vectors: Vectors) -> Vectors:
    units: Vectors = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-6)
    return units


def centre(vectors: Vectors, share: float, prior: int) -> Vectors:
    """A share of the rows' mean. A few rows say little, so `prior` rows of zeros are counted with them.

    What all of an owner's texts have in common tells none of them apart, and is worth subtracting before a comparison.
    """
    mean: Vectors = vectors.sum(axis=0) * (share / (len(vectors) + prior))
    return mean


def cosines(vectors: Vectors, query: Vectors, without: Vectors | float = 0.0) -> list[float]:
    """The cosine of each row with the query, once `without` is subtracted from both."""
    found: list[float] = np.einsum("ij,j->i", unit(vectors - without), unit(query - without)).tolist()
    return found
