"""Tying a correction to a spot in a video, and finding that spot again after a redo."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, insert, select, update

from resight.memory.schema import boxes, corrections, objects, sightings, unscaled, videos
from resight.memory.timeline import AnyRow

REACH = 0.5  # seconds; a redo may have no box in the very frame
MIN_OVERLAP = 0.5  # intersection over union, for a new box to be the anchored thing

_EDGES = boxes.c["left", "top", "right", "bottom"]


def anchor(
    connection: Connection,
    kind: str,
    sighting_id: int,
    apart_from: int | None = None,
    at_start: bool = False,
) -> None:
    """Record that this sighting is the object that now owns it."""
    middle = (sightings.c.first_frame + sightings.c.last_frame) // 2
    spot = connection.execute(
        select(sightings.c.object_id, objects.c.name, videos.c.fingerprint, boxes.c.time, *_EDGES)
        .join_from(sightings, boxes)
        .join(objects)
        .join(videos)
        .where(sightings.c.id == sighting_id, boxes.c.frame >= (0 if at_start else middle))
        .order_by(boxes.c.frame)
        .limit(1)
    ).one()
    values = {key: spot._mapping[key] for key in ("object_id", "name", "fingerprint", "time")}
    values |= {"kind": kind, "apart_from_id": apart_from, "box": list(spot[-len(_EDGES) :])}
    connection.execute(insert(corrections), values)


def lift_anchors(connection: Connection, *where: ColumnElement[bool]) -> None:
    """Let go of the spots, and keep what was said of the objects."""
    values = {"fingerprint": None, "time": None, "box": None}
    connection.execute(update(corrections).where(*where).values(values))


def locate(connection: Connection, video_id: int, correction: AnyRow) -> int | None:
    """The sighting that now lies at a correction's spot."""
    since, until = correction.time - REACH, correction.time + REACH
    nearby = connection.execute(
        select(boxes.c.sighting_id, boxes.c.time, *_EDGES)
        .join_from(sightings, boxes)
        .where(sightings.c.video_id == video_id, unscaled(boxes.c.time).between(since, until))
        .where(sightings.c.first_time <= until, sightings.c.last_time >= since)
    )
    fits = [
        (overlap - abs(time - correction.time) / REACH, sighting_id)
        for sighting_id, time, *box in nearby
        if (overlap := _overlap(box, correction.box)) >= MIN_OVERLAP
    ]
    return max(fits)[1] if fits else None


def _overlap(one: Sequence[float], other: Sequence[float]) -> float:
    def area(left: float, top: float, right: float, bottom: float) -> float:
        return max(right - left, 0) * max(bottom - top, 0)

    shared = area(*map(max, one[:2], other[:2]), *map(min, one[2:], other[2:]))
    return shared and shared / (area(*one) + area(*other) - shared)
