"""One picture of a video, with its place in time."""

from dataclasses import dataclass

import numpy as np

from resight.models.interface import Image
from resight.pipeline.detection.schedule import Schedule

NO_PIXELS = np.empty((0, 0, 3), np.uint8)


@dataclass(frozen=True, slots=True)
class Frame:
    number: int  # from 1
    time: float  # seconds from the video's start, strictly rising
    image: Image  # upright, as displayed
    schedule: Schedule | None = None  # as of this frame, once it has passed the detectors
    bookmark: bool = False  # detecting can start again from here, and give the same

    @property
    def due(self) -> bool:
        return not self.schedule or self.schedule.due
