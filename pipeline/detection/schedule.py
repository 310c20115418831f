"""The `adaptive` schedule: which frames are worth detecting in."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from resight.models.interface import Image
from resight.pipeline.sources.frame import Frame

MIN_STILL_INTERVAL = 0.09  # seconds between detections in a picture that has just come to rest
MAX_STILL_INTERVAL = 0.96  # seconds between detections in a picture that has long been still
CELLS = 64  # across a square of the frame's area; DETR finds little that is smaller than one
SAMPLES = 4  # along a cell's side; averaging every pixel would cost more than decoding
MIN_CHANGE_LEVELS = 24  # levels of 255 in a cell's colour, beyond noise and compression


@dataclass(frozen=True, slots=True)
class Schedule:
    """Its state as of one frame. Only pictures and times enter it, so a run can be repeated."""

    interval: float = 0  # seconds between detections, at least, however the picture changes
    due: bool = False  # this frame is to be detected in
    detected: float = -math.inf  # the time of the last that was
    changed: float = -math.inf  # and of the last in which the picture had changed
    cells: Image | None = None  # the picture at `detected`

    def after(self, time: float, image: Image) -> Schedule:
        """The state as of the next frame.

        Once the picture is still the intervals double, so that a thing which has just come to
        rest is confirmed and viewed without delay.
        """
        waited = time - self.detected
        if waited >= self.interval:
            cells = _cells(image)
            if self.cells is None or cv2.norm(cells, self.cells, cv2.NORM_INF) > MIN_CHANGE_LEVELS:
                return Schedule(self.interval, True, time, time, cells)
            if waited >= min(
                max(self.detected - self.changed, MIN_STILL_INTERVAL), MAX_STILL_INTERVAL
            ):
                return Schedule(self.interval, True, time, self.changed, cells)
        return replace(self, due=False)


@dataclass(frozen=True, slots=True)
class PlannedFrame(Frame):
    """A frame with the schedule's decision on it."""

    schedule: Schedule | None = None  # None if every detector runs on every frame
    is_bookmark: bool = False  # detection can restart at this frame, with the same results

    @property
    def due(self) -> bool:
        return not self.schedule or self.schedule.due


def _cells(image: Image) -> Image:
    stretch = math.sqrt(image.shape[1] / image.shape[0])
    grid = math.ceil(CELLS * stretch), math.ceil(CELLS / stretch)
    sampled = cv2.resize(image, [SAMPLES * side for side in grid])
    return np.asarray(cv2.resize(sampled, grid, interpolation=cv2.INTER_AREA), np.uint8)
