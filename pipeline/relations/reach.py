"""Where a hand's fingers can be, given its palm."""

import math
from typing import NamedTuple

from resight.models.blazepalm.variants import KEYPOINTS
from resight.pipeline.updates import TrackBox

WRIST, MIDDLE_KNUCKLE = 0, 2  # among BlazePalm's keypoints
FORWARD = 0.5  # palms from the palm's centre to that of the whole hand, as in MediaPipe
RADIUS = 0.8  # palms; MediaPipe's 1.3 is for a crop, with a margin all round


class Reach(NamedTuple):
    """A disc, in pixels."""

    x: float
    y: float
    radius: float

    def gap(self, box: TrackBox) -> float:
        """From the rim to the box, in radii: -1 if the centre is in the box."""
        left, top, right, bottom = box.edges.tolist()
        across, down = max(left - self.x, 0, self.x - right), max(top - self.y, 0, self.y - bottom)
        return math.hypot(across, down) / self.radius - 1


def reach_of(hand: TrackBox) -> Reach:
    """A box without a palm's keypoints is taken to be round the whole hand."""
    left, top, right, bottom = hand.edges.tolist()
    x, y, side = (left + right) / 2, (top + bottom) / 2, max(right - left, bottom - top, 1)
    if hand.keypoints is None or len(hand.keypoints) != KEYPOINTS:
        return Reach(x, y, side / 2)
    across, down = (hand.keypoints[MIDDLE_KNUCKLE] - hand.keypoints[WRIST]).tolist()
    step = FORWARD * side / max(math.hypot(across, down), 1)
    return Reach(x + across * step, y + down * step, RADIUS * side)
