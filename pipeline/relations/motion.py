"""Still or moving, net of the camera's own movement."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from resight.pipeline.sources.frame import START, FrameTime, keep_recent
from resight.pipeline.tracking.scene import REVISION_SECONDS, Place, Shot

WINDOW_SECONDS = 1.0  # over which movement is measured
MOVING_DISTANCE = 0.2  # of a thing's size; moving further within the window is moving
STILL_DISTANCE = 0.08  # of its size; staying within this for the whole window is being still


class Position(NamedTuple):
    moment: FrameTime
    left: float  # in the pixels of the shot's first frame
    top: float
    right: float
    bottom: float

    @property
    def time(self) -> float:
        return self.moment.time

    @property
    def size(self) -> float:
        return max(1.0, math.sqrt(abs((self.right - self.left) * (self.bottom - self.top))))

    def shift(self, earlier: Position) -> complex:
        """As x + iy, by the edges that moved most, since the frame's border may pin the others."""
        across = max(self.left - earlier.left, self.right - earlier.right, key=abs)
        return complex(across, max(self.top - earlier.top, self.bottom - earlier.bottom, key=abs))

    def distance(self, other: Position) -> float:
        """In sizes, by what opposite edges agree on, since covering a thing moves just one."""
        left, top = self.left - other.left, self.top - other.top
        right, bottom = self.right - other.right, self.bottom - other.bottom
        growth = _agreed(right - left, bottom - top)  # it comes closer, or goes away
        return math.hypot(_agreed(left, right), _agreed(top, bottom), growth) / self.size


@dataclass(eq=False)
class Trajectory:
    """Where a thing has lately been."""

    state: str | None = None  # still or moving, once there is enough to go on
    since: FrameTime = START
    samples: deque[Position] = field(default_factory=deque)
    shot: Shot | None = None
    astray: bool = False  # far from its origin, in the last sample

    @property
    def last(self) -> Position:
        return self.samples[-1]

    def at(self, time: float) -> Position:
        """The last sample by then, or else the first."""
        for sample in reversed(self.samples):
            if sample.time <= time:
                break
        return sample

    def extend(self, place: Place) -> None:
        if place.shot != self.shot:
            self.shot, self.samples = place.shot, deque()
        position = Position(FrameTime(place.box.frame, place.time), *place.edges.tolist())
        keep_recent(self.samples, position, REVISION_SECONDS)

    def update_state(self, in_hand: bool) -> None:
        """One stray box is no movement, unless a hand is there to explain it."""
        last = self.last
        origin = self.at(last.time - WINDOW_SECONDS)
        distance = last.distance(origin)
        was_astray, self.astray = self.astray, distance > MOVING_DISTANCE
        if self.state != "moving" and self.astray and (was_astray or in_hand):
            rest = self._rest(origin, self._from(origin))
            self._become("moving", rest.moment)
        elif self.state != "still" and distance < STILL_DISTANCE:
            spans = last.time - origin.time >= WINDOW_SECONDS
            if spans and self._rest(last, self._from(origin)[::-1]) is origin:
                self._become("still", origin.moment)

    def _become(self, state: str, since: FrameTime) -> None:
        self.since = max(since, self.since) if self.state else self.samples[0].moment
        self.state = state

    def _from(self, origin: Position) -> list[Position]:
        return [sample for sample in self.samples if sample.moment >= origin.moment]

    @staticmethod
    def _rest(spot: Position, samples: list[Position]) -> Position:
        """The last of `samples` that is at `spot`, ignoring any single one that strays."""
        rest, strays = spot, 0
        for sample in samples:
            if sample.distance(spot) < STILL_DISTANCE:
                rest = sample
            elif (strays := strays + 1) > 1:
                break
        return rest


def _agreed(a: float, b: float) -> float:
    return min(abs(a), abs(b)) if a * b > 0 else 0.0
