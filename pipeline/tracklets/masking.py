"""Leaving out what a person has had forgotten, before any crop is taken of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment

from resight.common.boxes import Array, iou
from resight.pipeline.tracking import TrackLink

MIN_IOU = 0.5  # with a forgotten box, for a link to be that thing
MIN_IOU_TO_STAY = 0.2  # likewise, if its track was that thing at the last detection
MARGIN_SECONDS = 0.5  # before and after a trajectory, as another run may detect a thing for longer


@dataclass(frozen=True, eq=False)
class Mask:
    """Hides all before the time `until`, and whatever follows one of the `trajectories`."""

    until: float = 0
    trajectories: tuple[Array, ...] = ()  # each (N, 5): a time, then a box's edges

    @cached_property
    def _spans(self) -> Array:
        return np.reshape([each[[0, -1], 0] for each in self.trajectories], (-1, 2))

    def hidden(self, links: Sequence[TrackLink], time: float, before: set[int]) -> set[int]:
        """The tracker's ids of the links to leave out, given those left out the time `before`."""
        if time < self.until:
            return {link.track for link in links}
        if not (links and self.trajectories) or not len(forgotten := self._boxes_at(time)):
            return set()
        overlap = iou(np.stack([link.box for link in links]), forgotten)
        staying = np.array([link.track in before for link in links])
        overlap[overlap < np.where(staying, MIN_IOU_TO_STAY, MIN_IOU)[:, None]] = 0
        # One link for each box, so that someone who passes in front is not hidden too.
        pairs = zip(*linear_sum_assignment(overlap, maximize=True), strict=True)
        return {links[row].track for row, column in pairs if overlap[row, column]}

    def _boxes_at(self, time: float) -> Array:
        first, last = self._spans.T
        near = (first - MARGIN_SECONDS <= time) & (time <= last + MARGIN_SECONDS)
        current = (self.trajectories[n].T for n in near.nonzero()[0])
        return np.array([[np.interp(time, times, e) for e in edges] for times, *edges in current])
