"""Cut the network's inputs out of a frame, and map its answers back exactly."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from resight.models.blazepalm.variants import STRIDES
from resight.models.interface import Floats, Image


@dataclass(frozen=True)
class Window:
    """A scaled view of a frame, black beyond the frame's edges."""

    size: tuple[int, int]  # width and height, in its own pixels
    centre: tuple[float, float]  # in the frame's pixels
    scale: float  # its pixels to one of the frame's
    mirrored: bool = False

    @classmethod
    def letterbox(cls, image: Image, longer_side: int) -> Self:
        """The whole image, with only as much padding as the network's strides need."""
        height, width = image.shape[:2]
        scale = longer_side / max(width, height)
        return cls(
            (_padded(width * scale), _padded(height * scale)), (width / 2, height / 2), scale
        )

    def to_frame(self, points: Floats) -> Floats:
        """Map points (..., 2). A pixel's corners, not its centre, are at whole numbers."""
        return ((points - np.divide(self.size, 2)) * self.step + self.centre).astype(np.float32)

    @property
    def step(self) -> Floats:
        """How far in the frame one pixel to the right, and one down, lead."""
        return np.array([-1 if self.mirrored else 1, 1], np.float32) / self.scale


class ImagePyramid:
    """A frame and its halvings: shrinking from the nearest is quick and does not alias."""

    def __init__(self, image: Image) -> None:
        self._levels: list[np.ndarray] = [image]

    def cut(self, window: Window) -> Image:
        level = self._level_for(window.scale)
        # OpenCV puts whole numbers at the pixels' centres.
        origin = window.to_frame(np.full(2, 0.5, np.float32)) / 2**level - 0.5
        matrix = np.column_stack([np.diag(window.step / 2**level), origin])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        pixels = cv2.warpAffine(self._levels[level], matrix, window.size, flags=flags)
        return np.asarray(pixels, np.uint8)

    def _level_for(self, scale: float) -> int:
        shortest = min(self._levels[0].shape[:2])
        level = max(0, int(math.log2(min(1 / scale, shortest))))
        while len(self._levels) <= level:
            finer = self._levels[-1]
            height, width = finer.shape[0] // 2, finer.shape[1] // 2
            even = finer[: 2 * height, : 2 * width]
            self._levels.append(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
        return level


def _padded(side: float) -> int:
    return STRIDES[-1] * max(1, math.ceil(round(side) / STRIDES[-1]))
