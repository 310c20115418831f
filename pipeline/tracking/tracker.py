"""The online tracker: predict, match, extend, start, end."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from resight.common.boxes import Array, coverage
from resight.common.errors import ResightError
from resight.configs.schema import by_class
from resight.models.interface import Detections
from resight.pipeline.tracking.candidates import MIN_SCORE, Candidates, MinScore, select
from resight.pipeline.tracking.matching import MATURE_SECONDS, add_weak, close_calls, fits, solve
from resight.pipeline.tracking.motion import Rows, to_boxes
from resight.pipeline.tracking.tracks import Tracks

BLANK_GRACE_SECONDS = 1.0  # that a new track outlives blank frames, which may be skipped ones
MAX_GAP_SECONDS = 2.0  # that a confirmed track waits to be found again
DOUBTFUL_GAP_SECONDS = 0.5  # missed, after which another thing may have taken a track's place
CONVINCING_FIT = 4.0  # a track that was missed for less than that needs this to be beyond doubt
MIN_TRACKS_FOR_SHIFT = 3  # tracks needed to tell a shift of the picture from their own movement
CLEAR_SHIFT = 2.0  # deviations; after a larger shift the fits are worked out again
HIDDEN_SHARE = 0.8  # of a missed track that lies inside a detected one, for it to count as hidden
HIDDEN_ERROR = 0.2  # widths of deviation, beyond which a hidden track's place is unknown
SMOOTHING = 0.3  # the filter's share in a reported box; the rest is the detection's


class TrackLink(NamedTuple):
    """A detection's place in a track."""

    track: int  # never reused
    detection: int  # row in the frame's detections
    box: Array  # the best estimate so far: left, top, right, bottom
    label: str  # the class with most evidence over the track so far
    confirmed: bool  # False while it might be a one-frame false box
    doubtful: bool  # a close call: the track may have passed to another thing here


@dataclass(eq=False)
class Tracker:
    """Links one detector's boxes through one unbroken shot.

    A detection that scores `min_score` may start a track. A weaker one may only extend one.
    """

    min_score: MinScore = MIN_SCORE
    tracks: Tracks = field(default_factory=Tracks, repr=False)
    time: float = -math.inf  # of the last frame
    last_boxes_time: float = -math.inf  # of the last frame that had any
    form: tuple[tuple[str, ...], tuple[int, ...] | None] | None = None  # labels and query shape

    def __post_init__(self) -> None:
        if not all(0 < score < 1 for score in by_class(self.min_score).values()):
            raise ResightError(
                f"the score to start a track is {self.min_score}; give one between 0 and 1"
            )

    @property
    def live(self) -> set[int]:
        """The tracks that may still be extended."""
        return set(self.tracks.ids.tolist())

    def hidden(self) -> dict[int, Array]:
        """The predicted boxes of tracks that have just gone behind another, in the last frame."""
        tracks, motion = self.tracks, self.tracks.motion
        detected = tracks.seen == self.time
        placed = motion.variance[:, 0] < (HIDDEN_ERROR * motion.pose[:, 2]) ** 2
        rows = (~detected & placed & (tracks.seen - tracks.born >= MATURE_SECONDS)).nonzero()[0]
        if not len(rows):
            return {}
        boxes = to_boxes(motion.pose)
        rows = rows[
            (coverage(boxes.take(rows, 0), boxes.compress(detected, 0)) > HIDDEN_SHARE).any(1)
        ]
        return dict(zip(tracks.ids[rows].tolist(), boxes[rows], strict=True))

    def update(
        self, detections: Detections, time: float, warp: Array | None = None
    ) -> list[TrackLink]:
        """Take the next frame, and return a link for each detection that is kept.

        `time` is in seconds. `warp` (2x3) maps the previous frame's pixels to this one's.
        """
        self._check(detections, time)
        tracks, found = self.tracks, select(detections, self.min_score)
        seconds = time - self.time if tracks else 0.0
        if warp is not None:
            tracks.motion.warp(warp)
        tracks.motion.predict(seconds)

        links: list[TrackLink] = []
        columns = np.empty(0, np.intp)
        if tracks and found:
            fit, rows, columns = self._match(found, seconds)
            doubtful = self._doubtful(fit, rows, columns, time)
            filtered = to_boxes(tracks.extend(rows, found, columns, time, seconds))
            boxes = SMOOTHING * filtered + (1 - SMOOTHING) * found.boxes.take(columns, 0)
            links += self._links(rows, found.rows[columns], boxes, doubtful, detections.labels)

        if len(new := found.newcomers(columns)):
            rows, doubtful = tracks.start(found, new, time), np.zeros(len(new), bool)
            links += self._links(
                rows, found.rows[new], found.boxes[new], doubtful, detections.labels
            )

        grace = 0 if len(detections) else BLANK_GRACE_SECONDS
        alive = (
            time - tracks.seen <= np.where(tracks.confirmed, MAX_GAP_SECONDS, grace)
        ).nonzero()[0]
        if len(alive) < len(tracks):
            tracks.keep(alive)
        self.time = time
        if len(detections):
            self.last_boxes_time = time
        return links

    def _check(self, detections: Detections, time: float) -> None:
        if not self.time <= time < math.inf:
            raise ResightError(f"time went from {self.time} to {time} s; give the frames in order")
        if len(detections):
            queries = detections.queries
            form = (detections.labels, None if queries is None else queries.shape[1:])
            self.form = self.form or form
            if form != self.form:
                raise ResightError(
                    "the detections' labels or query size changed; keep them the same in all frames"
                )

    def _match(self, found: Candidates, seconds: float) -> tuple[Array, Rows, Rows]:
        """The fits and the links, allowing for camera movement that only the boxes reveal."""
        fit = fits(self.tracks, found, self.last_boxes_time)
        rows, columns = solve(fit[:, : found.sure])
        if len(rows) >= MIN_TRACKS_FOR_SHIFT:
            poses, confidence = found.poses.take(columns, 0), found.confidence[columns]
            if self.tracks.motion.shift(rows, poses, confidence, seconds) > CLEAR_SHIFT:
                fit = fits(self.tracks, found, self.last_boxes_time)
                rows, columns = solve(fit[:, : found.sure])
        return fit, *add_weak(fit, found.sure, rows, columns)

    def _doubtful(self, fit: Array, rows: Rows, columns: Rows, time: float) -> NDArray[np.bool_]:
        seen = self.tracks.seen[rows]
        patience = np.where(fit[rows, columns] < CONVINCING_FIT, 0, DOUBTFUL_GAP_SECONDS)
        # Only frames that were detected in count as missed, unless the video itself has a hole.
        gap = (self.time - seen > patience) | (time - seen > MAX_GAP_SECONDS)
        return gap | close_calls(fit, rows, columns)

    def _links(
        self,
        rows: Rows,
        detections: Rows,
        boxes: Array,
        doubtful: NDArray[np.bool_],
        labels: Sequence[str],
    ) -> Iterator[TrackLink]:
        tracks = self.tracks
        return map(
            TrackLink,
            tracks.ids[rows].tolist(),
            detections.tolist(),
            boxes.astype(np.float32),
            [labels[best] for best in tracks.votes.take(rows, 0).argmax(1).tolist()],
            tracks.confirmed[rows].tolist(),
            doubtful.tolist(),
            strict=True,
        )
