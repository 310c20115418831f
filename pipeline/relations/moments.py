"""Frames with their times."""

import math
from bisect import bisect_left
from collections import deque
from typing import NamedTuple

REVISION_SECONDS = (
    5.0  # seconds; how far back a late verdict, a cut track or a late start may reach
)


class FrameTime(NamedTuple):
    frame: int
    time: float


NEVER = FrameTime(2**62, math.inf)


class RecentFrames:
    """The latest frames, whose numbers and times need not be evenly spaced."""

    def __init__(self) -> None:
        self._recent: deque[FrameTime] = deque()

    def add(self, moment: FrameTime) -> None:
        self._recent.append(moment)
        while moment.time - self._recent[0].time > REVISION_SECONDS:
            self._recent.popleft()

    def before(self, moment: FrameTime) -> FrameTime:
        index = bisect_left(self._recent, moment)
        return self._recent[index - 1] if index else moment
