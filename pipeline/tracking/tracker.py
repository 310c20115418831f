"""The online tracker: predict, match, extend, start, end."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from resight.configs.errors import ResightError
from resight.models.interface import Detections
from resight.pipeline.boxes import Array
from resight.pipeline.tracking.candidates import MIN_SCORE, Candidates, select
from resight.pipeline.tracking.matching import assign, close_calls, fits, solve
from resight.pipeline.tracking.motion import Rows, to_boxes
from resight.pipeline.tracking.tracks import Tracks

MAX_GAP = 2.0  # seconds that a confirmed track waits to be found again
DOUBTFUL_GAP = 0.7  # seconds missed, after which another thing may have taken a track's place
MIN_WITNESSES = 3  # tracks needed to tell a shift of the picture from their own movement
CLEAR_SHIFT = 2.0  # deviations; after a larger shift the fits are worked out again
SMOOTHING = 0.25  # the filter's share in a reported box; the rest is the detection's


class Link(NamedTuple):
    """A detection's place in a track."""

    track: int  # never reused
    detection: int  # row in the frame's detections
    box: Array  # the best estimate so far: left, top, right, bottom
    label: str  # the class with most evidence over the track so far
    confirmed: bool  # False while it might be a one-frame false box
    doubtful: bool  # a close call: the track may have passed to another thing here


class Tracker:
    """Links one detector's boxes through one unbroken shot.

    A detection that scores `min_score` may start a track. A weaker one may only extend one.
    """

    def __init__(self, min_score: float = MIN_SCORE) -> None:
        if not 0 < min_score < 1:
            raise ResightError(
                f"the score to start a track is {min_score}; give one between 0 and 1"
            )
        self.min_score = min_score
        self._tracks = Tracks()
        self._time = -math.inf

    @property
    def live(self) -> set[int]:
        """The tracks that may still be extended."""
        return set(self._tracks.ids.tolist())

    def update(self, detections: Detections, time: float, warp: Array | None = None) -> list[Link]:
        """Take the next frame, and return a link for each detection that is kept.

        `time` is in seconds. `warp` maps the previous frame's pixels to this one's, as a 2x3 matrix.
        """
        if not self._time <= time < math.inf:
            raise ResightError(f"time went from {self._time} to {time} s; give the frames in order")
        tracks, found = self._tracks, select(detections, self.min_score)
        seconds = time - self._time if tracks else 0.0
        if warp is not None:
            tracks.motion.warp(warp)
        tracks.motion.predict(seconds)

        links: list[Link] = []
        columns = np.empty(0, np.intp)
        if tracks and found:
            fit = self._steadied_fits(found, seconds)
            rows, columns = assign(fit, found.sure)
            doubtful = close_calls(fit, rows, columns)
            doubtful |= tracks.seen[rows] < self._time - DOUBTFUL_GAP
            filtered = to_boxes(tracks.extend(rows, found, columns, time, seconds))
            boxes = SMOOTHING * filtered + (1 - SMOOTHING) * found.boxes.take(columns, 0)
            links += self._links(rows, found.rows[columns], boxes, doubtful, detections.labels)

        if len(new := found.newcomers(columns)):
            rows, doubtful = tracks.start(found, new, time), np.zeros(len(new), bool)
            links += self._links(
                rows, found.rows[new], found.boxes[new], doubtful, detections.labels
            )

        alive = (time - tracks.seen <= MAX_GAP * tracks.confirmed).nonzero()[0]
        if len(alive) < len(tracks):
            tracks.keep(alive)
        self._time = time
        return links

    def _steadied_fits(self, found: Candidates, seconds: float) -> Array:
        """The fits, after taking out camera movement that only the boxes themselves reveal."""
        fit = fits(self._tracks, found)
        rows, columns = solve(fit[:, : found.sure])
        if len(rows) < MIN_WITNESSES:
            return fit
        poses, confidence = found.poses.take(columns, 0), found.confidence[columns]
        shift = self._tracks.motion.shift(rows, poses, confidence, seconds)
        return fits(self._tracks, found) if shift > CLEAR_SHIFT else fit

    def _links(
        self,
        rows: Rows,
        detections: Rows,
        boxes: Array,
        doubtful: NDArray[np.bool_],
        labels: Sequence[str],
    ) -> Iterator[Link]:
        tracks = self._tracks
        return map(
            Link,
            tracks.ids[rows].tolist(),
            detections.tolist(),
            boxes.astype(np.float32),
            [labels[best] for best in tracks.votes.take(rows, 0).argmax(1).tolist()],
            tracks.confirmed[rows].tolist(),
            doubtful.tolist(),
        )
