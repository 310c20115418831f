"""Box geometry. A box is left, top, right, bottom; functions take (N, 4) arrays of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]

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
    rows, columns = a.T[:, :, None], np.ascontiguousarray(b.T)[:, None]
    shared = np.minimum(rows[2:], columns[2:], order="C")
    shared -= np.maximum(rows[:2], columns[:2], order="C")
    width, height = np.maximum(shared, 0)
    return width * height


def iou(a: Array, b: Array) -> Array:
    """(N, M): intersection over union."""
    shared = intersection(a, b)
    return shared / (area(a)[:, None] + (area(b) + _TINY) - shared)


def coverage(a: Array, b: Array) -> Array:
    """(N, M): the share of each box of `a` that lies inside each box of `b`."""
    return intersection(a, b) / (area(a) + _TINY)[:, None]
