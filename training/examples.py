"""What every source of labels is read into."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from resight.common.boxes import Array
from resight.models.interface import Image
from resight.pipeline.sources import read_image


@dataclass(frozen=True)
class Individual:
    """An id means nothing outside its own memory or sequence."""

    source: str
    id: int
    label: str


@dataclass(frozen=True, eq=False)
class Example:
    """One picture, and every thing in it that is to be found."""

    picture: Path | bytes  # a file, or a video's frame as JPEG
    boxes: Array  # (N, 4): left, top, right, bottom, as shares of the picture
    labels: tuple[str, ...]
    individuals: tuple[Individual | None, ...]  # None where the labels do not say
    video: str | None = None
    time: float = 0  # seconds

    def image(self) -> Image:
        if isinstance(self.picture, Path):
            return read_image(self.picture)
        decoded = cv2.imdecode(np.frombuffer(self.picture, np.uint8), cv2.IMREAD_COLOR)
        return np.asarray(decoded, np.uint8)[..., ::-1].copy()

    def boxes_in(self, image: Image) -> Array:
        """The boxes in the pixels of the picture, at any size."""
        return self.boxes * np.tile(image.shape[1::-1], 2)


def as_shares(boxes: Array, size: tuple[float, float]) -> tuple[Array, NDArray[np.intp]]:
    """Clip boxes in pixels to a picture of `size`. Return those that are left, and their rows."""
    shares = (np.reshape(boxes, (-1, 4)) / np.tile(size, 2)).clip(0, 1).astype(np.float32)
    rows = np.flatnonzero((shares[:, 2:] > shares[:, :2]).all(axis=1))
    return shares[rows], rows
