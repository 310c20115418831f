"""Frames with their times."""

import math
from bisect import bisect_left
from collections import deque
from typing import NamedTuple

HINDSIGHT = 5.0  # seconds; how far back a late verdict, a cut track or a late start may reach


class Moment(NamedTuple):
    frame: int
    time: float


NEVER = Moment(2**62, math.inf)


class Moments:
    """The latest frames, whose numbers and times need not be evenly spaced."""

    def __init__(self) -> None:
        self._recent: deque[Moment] = deque()

    def add(self, moment: Moment) -> None:
        self._recent.append(moment)
        while moment.time - self._recent[0].time > HINDSIGHT:
            self._recent.popleft()

    def before(self, moment: Moment) -> Moment:
        index = bisect_left(self._recent, moment)
        return self._recent[index - 1] if index else moment
