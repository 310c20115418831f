"""All that is stored of one video, in bulk: for rendering, evaluation and training."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, func, select, union_all

from resight.memory.queries.evidence import BOX
from resight.memory.queries.filters import Condition, resolve
from resight.memory.store.schema import boxes, events, objects, sightings, unscaled, videos, views
from resight.memory.store.timeline import VIDEO_ORDER, AnyRow

_OWNED = sightings.join(objects, objects.c.id == sightings.c.object_id)


def video_rows(connection: Connection) -> Sequence[AnyRow]:
    """Every row of `videos`, earliest first."""
    return connection.execute(select(videos).order_by(*VIDEO_ORDER)).all()


def labelled_boxes(connection: Connection, video_id: int) -> Iterable[AnyRow]:
    """By frame: rows for `as_box`, with `label`, `name`, `provisional` and `verdict` as well."""
    return connection.execute(
        select(*BOX, *objects.c["label", "name", "provisional"], sightings.c.verdict)
        .select_from(boxes.join(sightings).join(objects))
        .where(sightings.c.video_id == video_id)
        .order_by(boxes.c.frame, objects.c.id)
    )


def box_table(connection: Connection, video_id: int, label: str | None) -> NDArray[np.float64]:
    """(N, 8): frame, object id, sighting id, time and four edges. A `label` narrows the objects."""
    measures = map(unscaled, boxes.c["time", "left", "top", "right", "bottom"])
    query = select(boxes.c.frame, objects.c.id, sightings.c.id, *measures)
    chosen = query.select_from(_OWNED.join(boxes)).where(*_chosen(connection, video_id, label))
    return np.fromiter(chain.from_iterable(connection.execute(chosen)), np.float64).reshape(-1, 8)


def labels_in(connection: Connection, video_id: int, label: str | None) -> Sequence[str]:
    """The labels of the objects in `box_table`."""
    labels = select(objects.c.label).select_from(_OWNED).distinct()
    return connection.scalars(labels.where(*_chosen(connection, video_id, label))).all()


def sighting_rows(connection: Connection, video_id: int) -> Sequence[AnyRow]:
    return connection.execute(select(sightings).where(sightings.c.video_id == video_id)).all()


def last_revisions(connection: Connection, video_id: int) -> dict[int, float]:
    """By sighting, the time of its latest `revised` event."""
    revisions = select(events.c.sighting_id, func.max(events.c.time).label("time")).where(
        events.c.video_id == video_id, events.c.type == "revised"
    )
    rows = connection.execute(revisions.group_by(events.c.sighting_id))
    return {row.sighting_id: row.time for row in rows}


def successors(connection: Connection) -> dict[int, int]:
    """For each merged object, the one that its id leads to."""
    merged = select(objects.c.id, objects.c.successor_id).where(objects.c.successor_id.is_not(None))
    return {row.id: row.successor_id for row in connection.execute(merged)}


def objects_by_verdict(connection: Connection, video_id: int) -> dict[str, int]:
    """How many objects have a sighting with each verdict."""
    counts = select(sightings.c.verdict, func.count(sightings.c.object_id.distinct()))
    # The `concat` keeps SQLite off the index by verdict, which lists every sighting ever.
    own = counts.where(sightings.c.video_id == video_id).group_by(sightings.c.verdict.concat(""))
    return {verdict: count for verdict, count in connection.execute(own)}  # noqa: C416


def nearest_crop(connection: Connection, sighting_id: int, frame: int) -> bytes | None:
    """The JPEG of the sighting's view that is nearest to a frame."""
    own = select(views.c.crop).where(views.c.sighting_id == sighting_id)
    return connection.scalar(own.order_by(func.abs(views.c.frame - frame)).limit(1))


def last_timed_frame(connection: Connection, video_id: int, number: int) -> tuple[int, float]:
    """The last frame up to `number` whose exact time is known, so that decoding can start there."""
    here = sightings.c.video_id == video_id
    known = union_all(
        select(*views.c["frame", "time"]).join(sightings).where(here),
        select(*sightings.c["first_frame", "first_time"]).where(here),
    ).subquery()
    latest = select(known).where(known.c.frame <= number).order_by(known.c.frame.desc()).limit(1)
    frame, time = connection.execute(latest).first() or (1, 0.0)
    return frame, time


def _chosen(connection: Connection, video_id: int, label: str | None) -> list[Condition]:
    return [sightings.c.video_id == video_id, *resolve(connection, {"label": label}).on_objects()]
