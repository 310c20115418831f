"""What the verdicts rest on: sightings, their scores, views and boxes."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import batched
from typing import Any

from sqlalchemy import Connection, select

from resight.configs import ResightError
from resight.memory.queries.lookup import identities
from resight.memory.records import Box, Candidate, Evidence, Sighting, View
from resight.memory.store.schema import boxes, sightings, views
from resight.memory.store.timeline import BATCH, AnyRow, first_moment, last_moment

BOX = (sightings.c.object_id, *boxes.c)  # the columns that `as_box` reads
KEYPOINT_DECIMALS = 1  # as for the box's edges


def evidence_for(connection: Connection, sighting_ids: Collection[int]) -> dict[int, Evidence]:
    columns = sightings.c[
        "id", "object_id", "verdict", "reason", "score", "threshold", "candidates"
    ]
    rows = connection.execute(select(*columns).where(sightings.c.id.in_(sighting_ids))).all()
    known = identities(connection, (other for row in rows for other, _ in row.candidates or ()))

    def candidates(row: AnyRow) -> tuple[Candidate, ...]:
        # Since the verdict, some have merged with each other or with the owner, or are forgotten.
        others: dict[int, Candidate] = {}
        for other, score in row.candidates or ():
            if (now := known.get(other)) and now.id != row.object_id:
                others.setdefault(now.id, Candidate(**vars(now), score=score))
        return tuple(others.values())

    return {
        row.id: Evidence(row.verdict, row.reason, row.score, row.threshold, candidates(row))
        for row in rows
    }


def describe_sightings(connection: Connection, rows: Sequence[AnyRow]) -> Iterator[Sighting]:
    """Add evidence and views to rows from `visits_of`."""
    for some in batched(rows, BATCH, strict=False):
        batch = {row.id: row for row in some}
        evidence = evidence_for(connection, list(batch))
        own_views = defaultdict(list)
        for sighting_id, *view in connection.execute(
            select(*views.c["sighting_id", "id", "frame", "time", "quality"])
            .where(views.c.sighting_id.in_(batch))
            .order_by(views.c.quality.desc())
        ):
            own_views[sighting_id].append(View(*view))
        for row in batch.values():
            yield Sighting(
                start=first_moment(row),
                end=last_moment(row),
                id=row.id,
                object_id=row.object_id,
                label=row.label,
                evidence=evidence[row.id],
                views=tuple(own_views[row.id]),
            )


def best_views(connection: Connection, object_id: int, limit: int | None) -> list[View]:
    rows = connection.execute(
        select(*views.c["id", "frame", "time", "quality"])
        .join(sightings)
        .where(sightings.c.object_id == object_id)
        .order_by(views.c.quality.desc(), views.c.id)
        .limit(limit)
    )
    return [View(*row) for row in rows]


def read_crop(connection: Connection, view_id: int) -> bytes:
    crop = connection.scalar(select(views.c.crop).where(views.c.id == view_id))
    if crop is None:
        raise ResightError(f"there is no view {view_id}; an object's sightings list its views")
    return crop


def boxes_in_frame(connection: Connection, video_id: int, frame: int) -> list[Box]:
    rows = connection.execute(
        select(*BOX)
        .join_from(sightings, boxes)
        .where(sightings.c.video_id == video_id, boxes.c.frame == frame)
        .order_by(sightings.c.object_id)
    )
    return [as_box(row) for row in rows]


def as_box(row: Sequence[Any]) -> Box:
    *values, points = row[: len(BOX)]
    if points is not None:
        points = points.astype(float).reshape(-1, 2).round(KEYPOINT_DECIMALS).tolist()
    return Box(*[*values, points])
