"""Showing an example anew: moved, zoomed, mirrored and in other light."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from resight.common.boxes import Array, area
from resight.models.interface import Image
from resight.models.query_detector import resize_shorter_side
from resight.training.examples import Example

ZOOM = 1.25  # at most, in or out
STRETCH = 1.1  # likewise, of the width against the height
SHIFT = 0.1  # share of the canvas, beyond what it takes to show any part of the picture
EXPOSURE = 1.15  # greatest gain in brightness, up or down
TINT = 1.02  # likewise in one channel
IN_VIEW = 0.25  # share of a box that must stay on the canvas
GREY = (124, 116, 104)  # ImageNet's mean


class Shown(NamedTuple):
    image: Image
    boxes: Array  # (N, 4): corners, as shares of the canvas
    rows: NDArray[np.intp]  # (N,) in the example's boxes


def augment(example: Example, size: int, canvas: tuple[int, int], random: Generator) -> Shown:
    """Draw the example on a canvas of this width and height, at about the scale of `size`."""

    def factor(limit: float, count: int = 1) -> Array:
        return limit ** random.uniform(-1, 1, count)

    image, extent = resize_shorter_side(example.image(), size), np.array(canvas)
    scale = factor(ZOOM) * factor(STRETCH**0.5, 2) * np.array([random.choice([-1, 1]), 1])
    drawn = scale * image.shape[1::-1]
    slack = abs(abs(drawn) - extent) / 2 + SHIFT * extent
    offset = (extent - drawn) / 2 + random.uniform(-slack, slack)

    lit = cv2.transform(image, np.diag(factor(EXPOSURE) * factor(TINT, 3)))
    # OpenCV counts from the centre of the first pixel, and boxes from its corner.
    warp = np.c_[np.diag(scale), offset + (scale - 1) / 2]
    shown = cv2.warpAffine(lit, warp, canvas, borderValue=GREY)

    corners = (example.boxes.reshape(-1, 2, 2) * drawn + offset) / extent
    whole = np.sort(corners, axis=1).reshape(-1, 4)
    clipped = whole.clip(0, 1).astype(np.float32)
    rows = np.flatnonzero(area(clipped) >= IN_VIEW * area(whole))
    return Shown(np.asarray(shown, np.uint8), clipped[rows], rows)
