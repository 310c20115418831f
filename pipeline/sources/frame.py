"""One picture of a video, its place in time, and windows of the latest ones."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from resight.models.interface import Image

NO_PIXELS = np.empty((0, 0, 3), np.uint8)


@dataclass(frozen=True, slots=True)
class Frame:
    number: int  # from 1
    time: float  # seconds from the video's start, strictly rising
    image: Image  # upright, as displayed


class FrameTime(NamedTuple):
    frame: int
    time: float


START = FrameTime(0, 0.0)  # before a video's first frame


class Timed(Protocol):
    @property
    def time(self) -> float: ...


def keep_recent[Item: Timed](window: deque[Item], newest: Item, seconds: float) -> None:
    """Append to a sliding window, and drop what is now more than `seconds` old."""
    window.append(newest)
    while newest.time - window[0].time > seconds:
        window.popleft()
