"""The order of things: by the clock where there is one, else as the videos were run."""

from collections import defaultdict
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row, select

from resight.memory.records import Moment
from resight.memory.store.schema import sightings, videos
from resight.memory.store.visits import ends_visit

AnyRow = Row[*tuple[Any, ...]]
Rank = tuple[float, int, float]
Sightings = list[AnyRow]  # of one visit, in order

BATCH = 250  # records built from one round of queries
VIDEO_ORDER = (videos.c.position, videos.c.id)
SPAN = ("first_frame", "first_time", "last_frame", "last_time")
DATING = (videos.c.start, videos.c.follows)  # what a row needs, with `video_id`, to be placed


def clock(start: float | None, time: float = 0) -> datetime | None:
    return None if start is None else datetime.fromtimestamp(round(start + time, 3), UTC)


def moment(row: AnyRow, frame: int, time: float) -> Moment:
    """A moment of the video that `row` is in."""
    return Moment(row.video_id, frame, time, clock(row.start, time))


def first_moment(row: AnyRow) -> Moment:
    return moment(row, row.first_frame, row.first_time)


def last_moment(row: AnyRow) -> Moment:
    return moment(row, row.last_frame, row.last_time)


def rank(row: AnyRow, time: float) -> Rank:
    """A sort key for a time in `row`'s video, which holds across videos."""
    return (row.follows if row.start is None else row.start + time, row.video_id, time)


def order_of_moments(
    connection: Connection, video_ids: Collection[int]
) -> Callable[[Moment], Rank]:
    """`rank`, for moments of these videos."""
    query = select(videos.c.id.label("video_id"), *DATING).where(videos.c.id.in_(video_ids))
    rows = {row.video_id: row for row in connection.execute(query)}
    return lambda moment: rank(rows[moment.video], moment.time)


def latest(rows: Collection[AnyRow]) -> AnyRow:
    """The interval that ends last."""
    return max(rows, key=lambda row: rank(row, row.last_time))


def seconds_between(earlier: Moment, later: Moment) -> float | None:
    if earlier.video == later.video:
        return later.time - earlier.time
    if earlier.clock and later.clock:
        return (later.clock - earlier.clock).total_seconds()
    return None


def sightings_of(connection: Connection, object_id: int) -> list[AnyRow]:
    """One object's sightings, visit by visit."""
    return [row for visit in visits_of(connection, [object_id])[object_id] for row in visit]


def visits_of(connection: Connection, object_ids: Collection[int]) -> dict[int, list[Sightings]]:
    """Each object's sightings, joined into visits, in the order that those began."""
    rows = connection.execute(
        select(*sightings.c["object_id", "video_id", *SPAN, "id", "label"], *DATING)
        .join(videos)
        .where(sightings.c.object_id.in_(object_ids))
        .order_by(*sightings.c["object_id", "video_id", "first_time"])
    )
    visits: dict[int, list[Sightings]] = defaultdict(list)
    where, end = None, 0.0
    for row in rows.all():
        object_id, video_id, _, first_time, _, last_time = row[:6]  # names cost four times this
        if (object_id, video_id) != where or ends_visit(first_time - end):
            visits[object_id].append([])
        visits[object_id][-1].append(row)
        where, end = (object_id, video_id), last_time
    for own in visits.values():
        own.sort(key=lambda visit: rank(visit[0], visit[0].first_time))
    return visits
