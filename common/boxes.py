"""Box geometry. A box is left, top, right, bottom; functions take (N, 4) arrays of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]

MOT_FIRST_PIXEL = 1  # MOTChallenge counts left and top from here, and resight from 0
_TINY = 1e-9  # square pixels; keeps a ratio of empty boxes at 0


def sizes(boxes: Array) -> Array:
    """(N, 2): widths and heights."""
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: Array) -> Array:
    """(N, 2): x and y."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def area(boxes: Array) -> Array:
    """(N,): square pixels."""
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersection(a: Array, b: Array) -> Array:
    """(N, M): the area that each box of `a` shares with each box of `b`."""
    return _shared_area(a.T[:, :, None], np.ascontiguousarray(b.T)[:, None])


def iou(a: Array, b: Array) -> Array:
    """(N, M): intersection over union."""
    shared = intersection(a, b)
    return shared / (area(a)[:, None] + (area(b) + _TINY) - shared)


def paired_iou(a: Array, b: Array) -> Array:
    """(N,): intersection over union of each box of `a` with the same row of `b`."""
    shared = _shared_area(a.T, b.T)
    return shared / (area(a) + area(b) + _TINY - shared)


def coverage(a: Array, b: Array) -> Array:
    """(N, M): the share of each box of `a` that lies inside each box of `b`."""
    return intersection(a, b) / (area(a) + _TINY)[:, None]


def pair_iou(a: Sequence[float], b: Sequence[float]) -> float:
    """`iou` of two single boxes. For a loop over pairs, where numpy's overhead would dominate."""
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    if width <= 0 or height <= 0:
        return 0.0
    areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1])
    return width * height / (areas - width * height)


def _shared_area(a: Array, b: Array) -> Array:
    # The four edges lie along the first axis, which keeps numpy's inner loops long.
    sides = np.minimum(a[2:], b[2:], order="C") - np.maximum(a[:2], b[:2], order="C")
    np.maximum(sides, 0, out=sides)
    return sides[0] * sides[1]
