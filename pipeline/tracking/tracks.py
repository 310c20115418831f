"""What is known of the live tracks, as arrays with a row for each."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from resight.common.boxes import Array
from resight.models.vectors import unit
from resight.pipeline.tracking.candidates import Candidates
from resight.pipeline.tracking.motion import KalmanFilter, Rows

AVERAGING_SECONDS = 0.3  # over which a track's confidence and query embedding are averaged


@dataclass(eq=False)
class Tracks:
    motion: KalmanFilter = field(default_factory=KalmanFilter)
    ids: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    born: Array = field(default_factory=lambda: np.empty(0))  # time of the first detection
    seen: Array = field(default_factory=lambda: np.empty(0))  # and of the last
    confidence: Array = field(default_factory=lambda: np.empty(0))
    confirmed: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, bool))
    votes: Array = field(default_factory=lambda: np.empty((0, 0)))  # class scores, summed
    queries: Array = field(default_factory=lambda: np.empty((0, 0)))  # of unit length
    started: int = 0  # tracks so far

    def __len__(self) -> int:
        return len(self.ids)

    def start(self, found: Candidates, columns: Rows, time: float) -> Rows:
        """Start a track on each of these candidates, and return their rows."""
        count = len(columns)
        self.motion.add(found.poses[columns], found.confidence[columns])
        self.ids = np.concatenate([self.ids, self.started + 1 + np.arange(count)])
        self.born = np.concatenate([self.born, np.full(count, time)])
        self.seen = np.concatenate([self.seen, np.full(count, time)])
        self.confidence = np.concatenate([self.confidence, found.confidence[columns]])
        self.confirmed = np.concatenate([self.confirmed, np.zeros(count, bool)])
        self.votes = _append(self.votes, found.class_scores[columns].astype(np.float64))
        queries = np.empty((count, 0)) if found.queries is None else found.queries[columns]
        self.queries = _append(self.queries, queries)
        self.started += count
        return np.arange(len(self) - count, len(self))

    def extend(
        self, rows: Rows, found: Candidates, columns: Rows, time: float, seconds: float
    ) -> Array:
        """Add a candidate to each of these tracks, and return their filtered poses."""
        kept, confidence = (
            np.exp((self.seen[rows] - time) / AVERAGING_SECONDS),
            found.confidence[columns],
        )
        self.confidence[rows] = confidence + kept * (self.confidence[rows] - confidence)
        if found.queries is not None:
            queries = found.queries[columns]
            self.queries[rows] = unit(queries + kept[:, None] * (self.queries[rows] - queries))
        self.seen[rows] = time
        self.confirmed[rows[columns < found.sure]] = True
        self.votes[rows] = self.votes.take(rows, 0) + found.class_scores.take(columns, 0)
        poses = found.poses.take(columns, 0)
        return self.motion.correct(rows, poses, confidence, seconds)

    def keep(self, rows: Rows) -> None:
        self.motion.keep(rows)
        self.ids, self.seen, self.confirmed = self.ids[rows], self.seen[rows], self.confirmed[rows]
        self.born, self.confidence = self.born[rows], self.confidence[rows]
        self.votes, self.queries = self.votes[rows], self.queries[rows]


def _append(table: Array, rows: Array) -> Array:
    """The first rows decide a table's width."""
    return np.concatenate([table, rows]) if len(table) else rows
