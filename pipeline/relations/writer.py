"""Intervals as rows of the memory, cut to the sightings that they lie on."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from resight.memory.store import Connection
from resight.memory.writing.intervals import (
    IntervalKey,
    add_relation,
    add_state,
    delete_interval,
    update_intervals,
)
from resight.pipeline.relations.intervals import FactInterval
from resight.pipeline.relations.sightings import Pair, ThingSightings
from resight.pipeline.sources.frame import FrameTime
from resight.pipeline.tracking.scene import REVISION_SECONDS
from resight.pipeline.updates import TrackBox

# Identity may carry a sighting on through a gap long after it ended, and its rows must follow.
REVIEW_PERIOD_SECONDS = 10.0
MAX_REVIEWED_ROWS = 1000  # the latest rows that stop only because a sighting does

Span = tuple[FrameTime, FrameTime]


def span_on(interval: FactInterval, pair: Pair) -> Span | None:
    """The part of an interval during which its sightings are in view."""
    first: FrameTime | TrackBox = interval.start
    last: FrameTime | TrackBox = interval.end
    for sighting in filter(None, pair):
        if sighting.first.box.frame > first.frame:
            first = sighting.first.box
        if sighting.last.box.frame < last.frame:
            last = sighting.last.box
    if first.frame > last.frame:
        return None
    return FrameTime(first.frame, first.time), FrameTime(last.frame, last.time)


@dataclass(eq=False)
class IntervalRow:
    interval: FactInterval
    pair: Pair
    key: IntervalKey | None = None  # while it is stored
    written: Span | None = None

    def insert(self, connection: Connection, span: Span) -> IntervalKey:
        (subject, other), fact = self.pair, self.interval.fact
        if other:
            return add_relation(connection, subject.id, fact.word, other.id, span)
        return add_state(connection, subject.id, fact.word, fact.zone, span)


@dataclass(eq=False)
class IntervalWriter:
    rows: dict[tuple[FactInterval, Pair], IntervalRow] = field(default_factory=dict)
    cut_short: deque[IntervalRow] = field(default_factory=lambda: deque(maxlen=MAX_REVIEWED_ROWS))
    written: float = 0.0  # the time of the last `write`
    reviewed: float = 0.0  # and of the last `review`

    def due(self, time: float) -> bool:
        """A fast run may commit too seldom to catch every interval while it is still kept."""
        return time - self.written >= REVISION_SECONDS / 2

    def write(
        self,
        time: float,
        intervals: Iterable[FactInterval],
        sightings: ThingSightings,
        connection: Connection,
    ) -> None:
        earlier, self.rows, self.written = self.rows, {}, time
        for interval in intervals:
            for pair in sightings.of(interval.fact):
                key = interval, pair
                self.rows[key] = earlier.pop(key) if key in earlier else IntervalRow(interval, pair)
        _write([*earlier.values(), *self.rows.values()], connection)
        self.cut_short.extend(
            row for row in earlier.values() if row.written and row.written[1] < row.interval.end
        )
        if time - self.reviewed >= REVIEW_PERIOD_SECONDS:
            self.reviewed = time
            self.review(connection)

    def review(self, connection: Connection) -> None:
        _write(self.cut_short, connection)


def _write(rows: Iterable[IntervalRow], connection: Connection) -> None:
    """Insert, change or delete each row whose span is not as it was written."""
    changes = []
    for row in rows:
        if (span := span_on(row.interval, row.pair)) == row.written:
            continue
        if row.key and span:
            changes.append((row.key, span))
        elif row.key:
            delete_interval(connection, row.key)
            row.key = None
        elif span:
            row.key = row.insert(connection, span)
        row.written = span
    update_intervals(connection, changes)
