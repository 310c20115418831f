"""The steps around a network that embedders share: preparing crops, and joining features."""

from collections.abc import Iterable

import cv2
import numpy as np

from resight.models.interface import Floats, Image
from resight.models.vectors import unit

Size = tuple[int, int]  # width, height

WHITE_QUANTILE = 0.98  # of a crop's pixels, by brightest channel; those above are highlights
MAX_GAIN = 4.0  # beyond this, brightening a dark crop shows only noise


def resized(pictures: Iterable[Image | Floats], size: Size) -> Floats:
    """Stretch each picture to `size`, and stack them."""
    return np.array([_resize(picture, size) for picture in pictures], np.float32)


def _resize(picture: Image | Floats, size: Size) -> cv2.typing.MatLike:
    shrinks = picture.shape[0] * picture.shape[1] > size[0] * size[1]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def exposed(pictures: Floats) -> Floats:
    """Brighten each picture until its lightest part is white, so that dim light changes little."""
    sample = pictures[:, ::4, ::4].max(axis=3)
    white = np.quantile(sample, WHITE_QUANTILE, axis=(1, 2)).clip(min=255 / MAX_GAIN)
    return (pictures * (255 / white[:, None, None, None])).clip(max=255)


def bell(cells: int, spread: float) -> Floats:
    """(cells,) weights that fall from the middle of a side; `spread` is a share of the side."""
    offsets = (np.arange(cells, dtype=np.float32) + 0.5) / cells - 0.5
    return np.exp(-0.5 * (offsets / spread) ** 2)


def joined(learned: Floats, colour: Floats, colour_weight: float) -> Floats:
    """Both (N, ...), to (N, D)."""
    learned, colour = (unit(part.reshape(len(part), -1)) for part in (learned, colour))
    return np.hstack([learned, colour_weight * colour])
