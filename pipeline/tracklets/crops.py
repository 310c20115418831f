"""Cutting things out of frames, and judging how well a crop shows its thing."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from resight.common.boxes import Array, area, coverage, iou
from resight.models.interface import Image

LONGEST_SIDE = 256  # pixels of a kept crop; no embedder looks at more
SMALL_CROP = 128 * 128  # pixels; up to here the usual JPEG's blocks would move a crop's vector
USUAL_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 85)
FINE_JPEG = (
    *(cv2.IMWRITE_JPEG_QUALITY, 95),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
)
THUMBNAIL_SIZE = (24, 24)  # pixels
# Times a thing's area; a box that large, such as a table's, does not hide it.
BACKDROP_AREA_RATIO = 5.0
BEHIND_WEIGHT = 0.4  # weight of an overlap with a thing that stands further back
EDGE_SHARE = 0.005  # share of the frame within which a box counts as cut off
CUT_OFF_CLARITY = 0.5  # clarity left to such a box


def cut_out(image: Image, box: Array) -> Image:
    """The pixels of `box`, not copied. Never empty, even for a box outside the image."""
    size = np.array(image.shape[1::-1])
    left, top = first = np.clip(box[:2].round().astype(int), 0, size - 1)
    right, bottom = np.clip(box[2:].round().astype(int), first + 1, size)
    return image[top:bottom, left:right]


def shrink(crop: Image) -> Image:
    """A copy of `crop`, no larger than is worth keeping."""
    scale = min(1, LONGEST_SIDE / max(crop.shape[:2]))
    size = [max(1, round(side * scale)) for side in crop.shape[1::-1]]
    return np.asarray(cv2.resize(crop, size, interpolation=cv2.INTER_AREA), np.uint8)


def to_jpeg(crop: Image) -> bytes:
    options = FINE_JPEG if crop.shape[0] * crop.shape[1] <= SMALL_CROP else USUAL_JPEG
    return cv2.imencode(".jpg", cv2.cvtColor(crop, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def closest_overlap(boxes: Array) -> Array:
    """(N,) from 0 to 1: each box's greatest IoU with another."""
    overlap = iou(boxes, boxes)
    np.fill_diagonal(overlap, 0)
    return overlap.max(axis=1, initial=0)


def clarity(boxes: Array, image: Image) -> Array:
    """(N,) from 0 to 1: how far each box is clear of the others and of the frame's edge."""
    overlap = coverage(boxes, boxes) * (area(boxes) < BACKDROP_AREA_RATIO * area(boxes)[:, None])
    np.fill_diagonal(overlap, 0)
    in_front = boxes[:, 3] >= boxes[:, 3:]  # the lower foot is the nearer
    hidden = (overlap * np.where(in_front, 1, BEHIND_WEIGHT)).sum(axis=1).clip(0, 1)
    shares = boxes / np.tile(image.shape[1::-1], 2)
    at_edge = ((shares < EDGE_SHARE) | (shares > 1 - EDGE_SHARE)).any(axis=1)
    return (1 - hidden) ** 2 * np.where(at_edge, CUT_OFF_CLARITY, 1)


@dataclass(frozen=True, slots=True)
class Thumbnail:
    """A tiny copy of a crop, to tell cheaply whether it is sharp and whether it has changed."""

    pixels: np.ndarray
    sharpness: float

    @classmethod
    def of(cls, crop: Image) -> Self:
        sampled = cv2.resize(crop, [2 * side for side in THUMBNAIL_SIZE])
        pixels = cv2.resize(sampled, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)
        return cls(pixels, cv2.norm(cv2.Laplacian(sampled[..., 1], cv2.CV_16S), cv2.NORM_L1))

    def change(self, other: Thumbnail) -> float:
        """The mean difference in brightness, from 0 to 1."""
        return cv2.norm(self.pixels, other.pixels, cv2.NORM_L1) / self.pixels.size / 255
