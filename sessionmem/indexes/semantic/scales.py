"""Giving the default model fixed scales, so that texts can share a batch and each still gets the vector it gets alone.

As published, the model rounds the input of each product to 8 bits on a scale that it takes from the whole batch.
Those scales hardly vary, since the tokens that open and close every text set most of them.
"""

import re

import numpy as np
from numpy.typing import NDArray

FINGERPRINT = "9e7d2b6d"
"""Of the one graph that this module fits."""

_RANGES = (
    (-2.4, 6.33), (-3.12, 1.85), (-6.08, 19.89), (-0.2, 12.14),
    (-3.78, 8.14), (-1.88, 2.1), (-7.02, 30.3), (-0.16, 20.38),
    (-4.91, 8.01), (-1.72, 1.7), (-13.1, 27.68), (-0.14, 12.28),
    (-4.9, 9.68), (-1.41, 1.41), (-14.97, 28.77), (-0.16, 13.7),
    (-5.43, 10.53), (-1.65, 1.6), (-13.24, 21.58), (-0.17, 5.2),
    (-5.07, 9.82), (-2.16, 2.17), (-10.98, 12.32), (-0.17, 3.86),
)  # fmt: skip
"""A row for each layer. Three in four of the messages in `fixtures/stories` stay within a bound, but for three bounds
that are lower, because that brings the vectors closer to those of the unrounded model."""

# ONNX is a protocol buffer: each field is a tag, a length and its bytes. This is the end of a node that rounds.
_ROUNDING = re.compile(
    rb"\x12(?P<scale>.[/\w.]+_scale)\x12(?P<zero>.[/\w.]+_zero_point)(?P<name>\x1a.[/\w.]+)\x22\x15DynamicQuantizeLinear",
    re.S,
)
_NODES = 160_000  # bytes at the start of the file, before the weights
_FLOAT, _BYTE = b"\x08\x01", b"\x08\x02"


def fixed(graph: bytes) -> tuple[bytes, dict[str, NDArray[np.generic]]]:
    """The graph with each scale and zero point as an input, and the values to give it for those."""
    nodes, inputs = graph[:_NODES], b""
    values: dict[str, NDArray[np.generic]] = {}
    for node, (low, high) in zip(_ROUNDING.finditer(nodes), _RANGES, strict=True):
        scale, zero, step = node["scale"][1:], node["zero"][1:], (high - low) / 255
        values |= {scale.decode(): np.array(step, np.float32), zero.decode(): np.array(round(-low / step), np.uint8)}
        inputs += _scalar_input(scale, _FLOAT) + _scalar_input(zero, _BYTE)
    # Two outputs become inputs. A comment keeps the node's length, and a second graph field is merged into the first.
    nodes = _ROUNDING.sub(b"\x0a\\g<scale>\x0a\\g<zero>\\g<name>\x22\x0eQuantizeLinear\x32\x05fixed", nodes)
    return b"".join([nodes, memoryview(graph)[_NODES:], inputs]), values


def _scalar_input(name: bytes, element: bytes) -> bytes:
    """A model's graph with only this input."""
    return _field(7, _field(11, _field(1, name) + _field(2, _field(1, element + _field(2, b"")))))


def _field(number: int, content: bytes) -> bytes:
    """One that is shorter than 128 bytes."""
    return bytes([number << 3 | 2, len(content)]) + content
