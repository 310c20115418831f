"""One picture of a video, with its place in time."""

from dataclasses import dataclass

from resight.models.interface import Image
from resight.pipeline.schedule import Schedule


@dataclass(frozen=True, slots=True)
class Frame:
    number: int  # from 1
    time: float  # seconds from the video's start, strictly rising
    image: Image  # upright, as displayed
    schedule: Schedule | None = None  # as of this frame, once it has passed the detectors
