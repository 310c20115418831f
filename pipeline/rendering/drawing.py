"""Boxes, captions and keypoints on a picture."""

import colorsys
import math
from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from resight.memory.records import Box
from resight.models.interface import Image

SMALLEST_PICTURE = 320  # pixels on the longer side; under it, captions have no room
TEXT_SHARE = 1 / 64  # a capital's height, of the picture's longer side
SMALLEST_TEXT = 9  # pixels
HUE_STEP = (math.sqrt(5) - 1) / 2  # of the colour circle; keeps near ids far apart
FONT = cv2.FONT_HERSHEY_SIMPLEX
INK = (0, 0, 0)

Colour = tuple[int, ...]
Corners = tuple[int, int, int, int]  # left, top, right, bottom


def colour_of(object_id: int) -> Colour:
    """Light enough to write on in black."""
    return tuple(
        round(255 * part) for part in colorsys.hsv_to_rgb(object_id * HUE_STEP % 1, 0.6, 1)
    )


def annotate(image: Image, captioned: Sequence[tuple[Box, str]]) -> Image:
    """Return a copy with the boxes drawn on, dashed where they were carried."""
    zoom = math.ceil(SMALLEST_PICTURE / max(image.shape[:2]))
    canvas = _Canvas(np.asarray(cv2.resize(image, None, fx=zoom, fy=zoom), np.uint8), zoom)
    for box, _ in captioned:
        canvas.outline(box)
    for box, caption in captioned:  # last, so that no line crosses them
        canvas.caption(box, caption)
    return canvas.image


class _Canvas:
    def __init__(self, image: Image, zoom: int) -> None:
        self.image = image
        self._zoom = zoom
        self._text = max(SMALLEST_TEXT, round(max(image.shape[:2]) * TEXT_SHARE))
        self._line = max(2, self._text // 6)
        self._captions: list[Corners] = []

    def outline(self, box: Box) -> None:
        left, top, right, bottom = self._corners(box)
        colour = colour_of(box.object_id)
        corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
        for start, end in pairwise(corners):
            dashes = round(math.dist(start, end) / self._text / 2) + 1 if box.carried else 1
            strokes = np.linspace(start, end, 2 * dashes).round().astype(np.int32).reshape(-1, 2, 2)
            cv2.polylines(self.image, list(strokes), False, colour, self._line)
        for x, y in box.keypoints or ():
            centre = round(x * self._zoom), round(y * self._zoom)
            cv2.circle(self.image, centre, self._line + 2, INK, cv2.FILLED, cv2.LINE_AA)
            cv2.circle(self.image, centre, self._line + 1, colour, cv2.FILLED, cv2.LINE_AA)

    def caption(self, box: Box, text: str) -> None:
        weight, margin = max(1, self._text // 12), self._text // 3
        scale = cv2.getFontScaleFromHeight(FONT, round(self._text * 1.2), weight)
        (width, height), _ = cv2.getTextSize(text, FONT, scale, weight)
        left, top, right, bottom = self._room(box, width + 2 * margin, height + margin)
        cv2.rectangle(
            self.image, (left, top), (right, bottom), colour_of(box.object_id), cv2.FILLED
        )
        origin = left + margin, bottom - margin
        cv2.putText(self.image, text, origin, FONT, scale, INK, weight, cv2.LINE_AA)

    def _room(self, box: Box, width: int, height: int) -> Corners:
        """Above the box, or lower down it if other captions are there; always in the picture."""
        rows, columns = self.image.shape[:2]
        left, top, _, bottom = self._corners(box)
        left = max(0, min(left, columns - width))
        top = max(0, min(top, rows) - height)
        lowest = max(top, min(bottom, rows - height))
        spots = [(left, y, left + width, y + height) for y in range(top, lowest + 1, height + 1)]
        free = (spot for spot in spots if not any(_meet(spot, other) for other in self._captions))
        self._captions.append(next(free, spots[0]))
        return self._captions[-1]

    def _corners(self, box: Box) -> Corners:
        edges = box.left, box.top, box.right, box.bottom
        left, top, right, bottom = (round(edge * self._zoom) for edge in edges)
        return left, top, right, bottom


def _meet(a: Corners, b: Corners) -> bool:
    return a[0] <= b[2] and b[0] <= a[2] and a[1] <= b[3] and b[1] <= a[3]
