"""What re-identification reads of stored objects: their latest sightings, with views."""

import json
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, bindparam, select, union

from resight.memory.store.schema import (
    boxes,
    corrections,
    objects,
    sightings,
    spaces,
    videos,
    views,
)
from resight.memory.store.statements import IDS
from resight.memory.store.timeline import SPAN, AnyRow

_any = sightings.alias()
_latest = (
    select(_any.c.id)
    .where(_any.c.object_id == objects.c.id)
    .order_by(_any.c.video_id.desc(), _any.c.first_time.desc())
    .correlate(objects)
)
_has_views = select(views.c.id).where(views.c.sighting_id == _any.c.id).correlate(_any).exists()
_at_end = (boxes.c.sighting_id == sightings.c.id) & (boxes.c.frame == sightings.c.last_frame)
# The very last of an object's sightings counts even with no view.
_among_latest = sightings.c.id.in_(_latest.where(_has_views).limit(bindparam("count"))) | (
    sightings.c.id == _latest.limit(1).scalar_subquery()
)


def _views_of(chosen: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    """A row for each view of some objects' `chosen` sightings."""
    return (
        select(sightings.c.id, sightings.c.object_id, objects.c.provisional, videos.c.camera_id)
        .add_columns(*sightings.c["video_id", "label", "reason", *SPAN])
        .add_columns(*boxes.c["left", "top", "right", "bottom"])
        .add_columns(*views.c["vector", "quality"], spaces.c.name.label("space"))
        .join_from(objects, sightings, chosen)
        .join(videos)
        .join(boxes, _at_end)
        .outerjoin(views)
        .outerjoin(spaces, spaces.c.id == views.c.space_id)
        .where(objects.c.id.in_(IDS))
        .order_by(sightings.c.id, views.c.id)
    )


_LATEST_VIEWS = _views_of(_among_latest)
_STARTS = select(*sightings.c["id", "first_frame", "first_time"]).where(sightings.c.id.in_(IDS))


def latest_views(
    connection: Connection,
    object_ids: Sequence[int],
    count: int,
    also_since: tuple[int, float] | None = None,
) -> Sequence[AnyRow]:
    """A row for each view of these objects' latest `count` sightings, ordered by sighting.

    `also_since`, a video's id and a time, adds that video's sightings from then on.
    """
    query = _LATEST_VIEWS
    if also_since:
        own = sightings.c.object_id == objects.c.id
        query = _views_of(own & (_among_latest | _in_view_since(*also_since)))
    return connection.execute(query, {"ids": json.dumps(object_ids), "count": count - 1}).all()


def sighting_starts(connection: Connection, sighting_ids: Collection[int]) -> dict[int, AnyRow]:
    """The first frame and time of each of these sightings that is still stored."""
    return {row.id: row for row in connection.execute(_STARTS, {"ids": json.dumps(sighting_ids)})}


def objects_in_view_since(connection: Connection, video_id: int, time: float) -> list[int]:
    in_view = select(sightings.c.object_id).where(_in_view_since(video_id, time))
    return sorted(connection.scalars(in_view.distinct()))


def established_objects(
    connection: Connection, object_ids: Collection[int], video_id: int, time: float
) -> set[int]:
    """Those of the objects that were seen before this time in the video, or were corrected."""
    earlier = (sightings.c.video_id != video_id) | (sightings.c.first_time < time)
    seen = select(sightings.c.object_id).where(earlier, sightings.c.object_id.in_(object_ids))
    corrected = union(*map(select, corrections.c["object_id", "apart_from_id"]))
    return {*connection.scalars(seen), *connection.scalars(corrected)} & set(object_ids)


def _in_view_since(video_id: int, time: float) -> ColumnElement[bool]:
    return (sightings.c.video_id == video_id) & (sightings.c.last_time >= time)
