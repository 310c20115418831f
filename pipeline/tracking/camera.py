"""How the camera moved between two frames, and whether the scene was cut."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from resight.common.boxes import Array
from resight.models.interface import Image
from resight.models.vectors import unit

# Frames are compared as thumbnails. Lengths below are in their pixels.
SIDE = 140  # of a square with a thumbnail's area
CELL = 20  # the side of the patches that are compared
MIN_TEXTURE = 2.0  # grey levels of deviation; a flatter cell says nothing
MIN_CELLS = 4  # textured cells, without which a frame is blank
CORNERS = 60
MIN_CORNERS = 8  # that must agree on a movement
MAX_FIT_ERROR = 0.7  # by which a background corner may miss the fitted movement
MIN_MOVEMENT = 0.15  # smaller movement is noise
STILL_SHARE = 1 / 3  # if this many corners are still, the rest are on things that move
MIN_SPREAD = 0.3  # share of the picture that the background's corners enclose
SAME_CELL_CORRELATION = 0.6  # correlation of two cells that show the same thing
SAME_LAYOUT_CORRELATION = 0.8  # correlation of the cells' brightness, above which there was no cut
CUT_SHARE = 0.15  # a cut leaves a smaller share of the textured cells alike


@dataclass(frozen=True, slots=True)
class CameraStep:
    warp: Array | None = None  # (2, 3), previous frame's pixels to this one's; None: still, unknown
    cut: bool = False


@dataclass(eq=False)
class CameraMotion:
    """Follows the background through a video's frames, given in order."""

    previous: _GreyFrame | None = None

    def update(self, image: Image) -> CameraStep:
        previous = self.previous
        current = _GreyFrame.of(image, previous.size if previous else _thumbnail_size(image))
        if current.textured.sum() < MIN_CELLS:
            return CameraStep()  # the next picture is compared with the last that showed something
        self.previous = current
        if previous is None:
            return CameraStep()

        warp = _background_warp(previous, current, (0, 0))
        if not _same_scene(previous, current, warp):  # perhaps a pan too fast to follow unaided
            guess, _ = cv2.phaseCorrelate(previous.detail.copy(), current.detail.copy())
            warp = _background_warp(previous, current, guess)
            if not _same_scene(previous, current, warp):
                if previous.layout @ current.layout < SAME_LAYOUT_CORRELATION:
                    self.previous = _GreyFrame.of(image, _thumbnail_size(image))
                    return CameraStep(cut=True)
                warp = None
        if warp is None and previous.scale == current.scale:
            return CameraStep()
        in_thumbnails = np.eye(2, 3) if warp is None else warp
        return CameraStep(np.diag(current.scale) @ in_thumbnails / (*previous.scale, 1))


@dataclass(frozen=True, eq=False)
class _GreyFrame:
    """A small grey copy of a frame, in forms that do not depend on the light."""

    size: tuple[int, int]
    scale: tuple[float, float]  # the frame's pixels to one of this copy's
    layout: Array  # each cell's brightness, as a unit vector
    detail: np.ndarray  # brightness less its local mean
    contrast: np.ndarray  # the local mean of that, without its sign
    even: np.ndarray  # detail over contrast, as bytes
    textured: NDArray[np.bool_]  # by cell

    @classmethod
    def of(cls, image: Image, size: tuple[int, int]) -> Self:
        width, height = size
        # Averaging all of a large frame would cost more than the rest together.
        sampled = cv2.cvtColor(cv2.resize(image, (4 * width, 4 * height)), cv2.COLOR_RGB2GRAY)
        grey = cv2.resize(sampled, size, interpolation=cv2.INTER_AREA).astype(np.float32)
        window = (CELL // 2 + 1,) * 2
        detail = grey - cv2.blur(grey, window)
        contrast = cv2.blur(np.abs(detail), window)
        return cls(
            size,
            scale=(image.shape[1] / width, image.shape[0] / height),
            layout=unit(_cell_means(grey - grey.mean())),
            detail=detail,
            contrast=contrast,
            even=cv2.convertScaleAbs(detail / (contrast + MIN_TEXTURE), alpha=32, beta=128),
            textured=_cell_means(detail**2) > MIN_TEXTURE**2,
        )

    @cached_property
    def corners(self) -> np.ndarray:
        mask = (self.contrast > MIN_TEXTURE).view(np.uint8)
        found = cv2.goodFeaturesToTrack(self.even, CORNERS, 0.05, CELL / 2, mask=mask)
        return np.empty((0, 2), np.float32) if found is None else found.reshape(-1, 2)


def _thumbnail_size(image: Image) -> tuple[int, int]:
    stretch = math.sqrt(image.shape[1] / image.shape[0])
    return max(round(SIDE * stretch), CELL), max(round(SIDE / stretch), CELL)


def _background_warp(
    previous: _GreyFrame, current: _GreyFrame, guess: Sequence[float]
) -> Array | None:
    """The pan, zoom and roll that the background's corners agree on; None if still or unclear."""
    before = previous.corners
    if len(before) < MIN_CORNERS:
        return None
    after, _, _ = cv2.calcOpticalFlowPyrLK(
        previous.even,
        current.even,
        before,
        before + np.array(guess, np.float32),
        winSize=(15, 15),
        maxLevel=2,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    still = np.hypot(*(after - before).T) < MIN_MOVEMENT
    if still.mean() > STILL_SHARE:
        return None
    warp, fitted = cv2.estimateAffinePartial2D(before, after, ransacReprojThreshold=MAX_FIT_ERROR)
    if warp is None or (moved := (fitted.ravel() > 0) & ~still).sum() < MIN_CORNERS:
        return None
    # Things move in one part of the picture, and the background all over it.
    least = max(MIN_SPREAD * math.prod(current.size), _spread(before[still]))
    return np.asarray(warp, np.float64) if _spread(before[moved]) > least else None


def _spread(points: np.ndarray) -> float:
    return cv2.contourArea(cv2.convexHull(points)) if len(points) else 0


def _same_scene(previous: _GreyFrame, current: _GreyFrame, warp: Array | None) -> bool:
    before, after = previous.detail, current.detail
    if warp is not None:
        before = np.asarray(cv2.warpAffine(before, warp, current.size))
    power_before, power_after = _cell_means(before**2), _cell_means(after**2)
    alike = _cell_means(before * after) > SAME_CELL_CORRELATION * np.sqrt(
        power_before * power_after
    )
    telling = (power_before > MIN_TEXTURE**2) & current.textured
    return bool((alike & telling).sum() >= CUT_SHARE * max(int(telling.sum()), MIN_CELLS))


def _cell_means(picture: np.ndarray) -> np.ndarray:
    height, width = picture.shape
    return cv2.resize(
        picture, (width // CELL, height // CELL), interpolation=cv2.INTER_AREA
    ).ravel()
