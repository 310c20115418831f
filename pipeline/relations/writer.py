"""Spells as rows of the memory, cut to the sightings that they lie on."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import Connection, Table, delete

from resight.memory.store.schema import relations, states
from resight.memory.store.statements import insert_row, update_rows
from resight.pipeline.relations.intervals import FactInterval
from resight.pipeline.relations.moments import REVISION_SECONDS, FrameTime
from resight.pipeline.relations.sightings import Pair, ThingSightings
from resight.pipeline.updates import TrackBox

# Identity may carry a sighting on through a gap long after it ended, and its rows must follow.
REVIEW_EVERY = 10.0  # seconds
MAX_REVIEWED_ROWS = 1000  # the latest rows that stop only because a sighting does

Span = tuple[FrameTime, FrameTime]


def span_on(interval: FactInterval, pair: Pair) -> Span | None:
    """The part of a spell during which its sightings are in view."""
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
    id: int = 0
    written: Span | None = None

    @property
    def table(self) -> Table:
        return relations if self.pair[1] else states

    def names(self) -> dict[str, object]:
        (subject, other), fact = self.pair, self.interval.fact
        if other:
            return {"sighting_id": subject.id, "relation": fact.word, "other_sighting_id": other.id}
        return {"sighting_id": subject.id, "state": fact.word, "zone": fact.zone}


class IntervalWriter:
    def __init__(self) -> None:
        self._rows: dict[tuple[FactInterval, Pair], IntervalRow] = {}
        self._cut_short: deque[IntervalRow] = deque(maxlen=MAX_REVIEWED_ROWS)
        self._written = self._reviewed = 0.0

    def due(self, time: float) -> bool:
        """A fast run may commit too seldom to catch every spell while it is still kept."""
        return time - self._written >= REVISION_SECONDS / 2

    def write(
        self,
        time: float,
        intervals: Iterable[FactInterval],
        sightings: ThingSightings,
        connection: Connection,
    ) -> None:
        earlier, self._rows, self._written = self._rows, {}, time
        for interval in intervals:
            for pair in sightings.of(interval.fact):
                key = interval, pair
                self._rows[key] = (
                    earlier.pop(key) if key in earlier else IntervalRow(interval, pair)
                )
        _write([*earlier.values(), *self._rows.values()], connection)
        self._cut_short.extend(
            row for row in earlier.values() if row.written and row.written[1] < row.interval.end
        )
        if time - self._reviewed >= REVIEW_EVERY:
            self._reviewed = time
            self.review(connection)

    def review(self, connection: Connection) -> None:
        _write(self._cut_short, connection)


def _write(rows: Iterable[IntervalRow], connection: Connection) -> None:
    """Insert, change or delete each row whose span is not as it was written."""
    changes: dict[Table, list[dict[str, object]]] = {}
    for row in rows:
        if (span := span_on(row.interval, row.pair)) == row.written:
            continue
        if span is None:
            connection.execute(delete(row.table).where(row.table.c.id == row.id))
        elif row.written:
            changes.setdefault(row.table, []).append({"id": row.id, **_columns(span)})
        else:
            row.id = insert_row(connection, row.table, row.names() | _columns(span))
        row.written = span
    for table, values in changes.items():
        update_rows(connection, table, values)


def _columns(span: Span) -> dict[str, object]:
    first, last = span
    frames = {"first_frame": first.frame, "last_frame": last.frame}
    return {**frames, "first_time": first.time, "last_time": last.time}
