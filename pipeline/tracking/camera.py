"""How the camera moved between two frames, and whether the scene was cut."""

from dataclasses import dataclass

import cv2
import numpy as np

from resight.models.interface import Image
from resight.pipeline.boxes import Array

THUMBNAIL = (160, 120)  # pixels, whatever the frame's shape
CELL = 20  # thumbnail pixels on a side of the cells that are followed and compared
MIN_TEXTURE = 2.0  # grey levels of deviation; a flatter cell says nothing
MIN_CELLS = 6  # textured cells needed to say anything
FIT_ERROR = 0.3  # thumbnail pixels by which a background point may miss the fitted warp
STILL = 0.15  # thumbnail pixels; smaller movement is noise
ALIKE = 0.7  # correlation of a cell that shows the same thing in both frames
CUT_SHARE = 0.15  # a cut leaves a smaller share of the textured cells alike

_GRID = (THUMBNAIL[0] // CELL, THUMBNAIL[1] // CELL)
_POINTS = (np.indices(_GRID).T.reshape(-1, 2) * CELL + CELL // 2).astype(np.float32)


@dataclass(frozen=True, slots=True)
class CameraStep:
    warp: Array | None = None  # (2, 3), previous frame's pixels to this one's; None: still, unknown
    cut: bool = False


class CameraMotion:
    """Follows the background through a video's frames, given in order."""

    def __init__(self) -> None:
        self._previous: _Thumbnail | None = None

    def update(self, image: Image) -> CameraStep:
        previous, current = self._previous, _Thumbnail(image)
        if current.textured.sum() < MIN_CELLS:
            return CameraStep()  # dark or blank: the next picture is compared with the last one
        self._previous = current
        if previous is None:
            return CameraStep()
        warp = _background_warp(previous, current)
        if _share_alike(previous, current, None) < CUT_SHARE and (
            warp is None or _share_alike(previous, current, warp) < CUT_SHARE
        ):
            return CameraStep(cut=True)
        if warp is None and previous.scale == current.scale:
            return CameraStep()
        in_thumbnails = np.eye(2, 3) if warp is None else warp
        return CameraStep(np.diag(current.scale) @ in_thumbnails / (*previous.scale, 1))


class _Thumbnail:
    """A small grey copy of a frame, with its brightness and contrast evened out."""

    def __init__(self, image: Image) -> None:
        width, height = THUMBNAIL
        self.scale = (image.shape[1] / width, image.shape[0] / height)
        # Averaging a whole large frame would cost more than all the rest.
        sampled = cv2.cvtColor(cv2.resize(image, (4 * width, 4 * height)), cv2.COLOR_RGB2GRAY)
        grey = cv2.resize(sampled, THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.float32)
        self.detail = grey - cv2.blur(grey, (CELL // 2 + 1,) * 2)
        self.textured = _cell_means(self.detail**2) > MIN_TEXTURE**2
        self.even = cv2.equalizeHist(grey.astype(np.uint8))


def _cell_means(picture: np.ndarray) -> np.ndarray:
    return cv2.resize(picture, _GRID, interpolation=cv2.INTER_AREA).ravel()


def _background_warp(previous: _Thumbnail, current: _Thumbnail) -> Array | None:
    """The movement that most cells agree on, in thumbnail pixels; None if still or unclear."""
    before = _POINTS[previous.textured]
    after, found, _ = cv2.calcOpticalFlowPyrLK(
        previous.even, current.even, before, before.copy(), winSize=(15, 15)
    )
    before, after = before[found.ravel() > 0], after[found.ravel() > 0]
    if len(before) < MIN_CELLS or (np.hypot(*(after - before).T) < STILL).mean() > 1 / 3:
        return None
    warp, agreeing = cv2.estimateAffine2D(before, after, ransacReprojThreshold=FIT_ERROR)
    if warp is None or agreeing.sum() < max(MIN_CELLS, len(before) / 2):
        return None
    return np.asarray(warp, np.float64)


def _share_alike(previous: _Thumbnail, current: _Thumbnail, warp: Array | None) -> float:
    before = previous.detail if warp is None else cv2.warpAffine(previous.detail, warp, THUMBNAIL)
    power_before, power_after = _cell_means(before**2), _cell_means(current.detail**2)
    alike = _cell_means(before * current.detail) > ALIKE * np.sqrt(power_before * power_after)
    telling = (power_before > MIN_TEXTURE**2) & current.textured
    return float((alike & telling).sum() / max(telling.sum(), MIN_CELLS))
