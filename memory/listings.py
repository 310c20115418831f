"""Listings of videos and objects."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Select, func, select, tuple_

from resight.memory.evidence import evidence_for
from resight.memory.filters import Selection, among, equal
from resight.memory.lookup import IDENTITY, LIVING, find_video
from resight.memory.records import Object, Unsure, Video
from resight.memory.schema import cameras, objects, sightings, videos
from resight.memory.timeline import (
    BATCH,
    VIDEO_ORDER,
    AnyRow,
    Sightings,
    clock,
    first_moment,
    last_moment,
    latest,
    visits_of,
)


def list_videos(connection: Connection, limit: int | None, after: int | None) -> Iterator[Video]:
    query = _videos().order_by(*VIDEO_ORDER).limit(limit)
    if after is not None:
        last = find_video(connection, after)
        query = query.where(tuple_(*VIDEO_ORDER) > (last.position, last.id))
    return map(_video, connection.execute(query))


def get_video(connection: Connection, video_id: int) -> Video:
    return _video(connection.execute(_videos().where(videos.c.id == video_id)).one())


def video_names(connection: Connection) -> dict[int, str]:
    return {row.id: row.name for row in connection.execute(select(*videos.c["id", "name"]))}


def list_objects(
    connection: Connection, selection: Selection, limit: int | None, after: int | None
) -> Iterator[Object]:
    query = matching(connection, selection, after).limit(limit)
    for batch in connection.execute(query).partitions(BATCH):
        visits = visits_of(connection, [row.id for row in batch])
        yield from (summarise(row, visits[row.id]) for row in batch)


def list_unsure(
    connection: Connection, selection: Selection, limit: int | None, after: int | None
) -> Iterator[Unsure]:
    query = matching(connection, selection, after).where(objects.c.provisional).limit(limit)
    for batch in connection.execute(query).partitions(BATCH):
        visits = visits_of(connection, [row.id for row in batch])
        evidence = evidence_for(connection, [own[0][0].id for own in visits.values()])
        for row in batch:
            own = visits[row.id]
            yield Unsure(**vars(summarise(row, own)), evidence=evidence[own[0][0].id])


def matching(connection: Connection, selection: Selection, after: int | None) -> Select[Any]:
    """The living objects that pass the filters, by id."""
    query = select(*IDENTITY).where(LIVING, objects.c.id > (after or 0), *selection.on_objects())
    conditions = equal((sightings.c.verdict, selection.verdict)) + selection.on_intervals()
    if in_videos := selection.on_videos():
        conditions += [videos.c.id == sightings.c.video_id, *in_videos]
        conditions += selection.overlaps(sightings)
    if conditions:
        owners = select(sightings.c.object_id).where(*conditions)
        query = query.where(among(connection, objects.c.id, owners))
    return query.order_by(objects.c.id)


def summarise(identity: Sequence[Any], visits: list[Sightings]) -> Object:
    object_id, label, name, provisional = identity
    return Object(
        object_id,
        label,
        name,
        provisional,
        visits=len(visits),
        time_in_view=round(sum(visit[-1].last_time - visit[0].first_time for visit in visits), 3),
        first_seen=first_moment(visits[0][0]),
        last_seen=last_moment(latest([visit[-1] for visit in visits])),
    )


def _videos() -> Select[Any]:
    owners = select(func.count(sightings.c.object_id.distinct()))
    return select(
        *videos.c["id", "name", "path", "width", "height", "frames", "duration", "start"],
        videos.c.finished,
        cameras.c.name.label("camera"),
        owners.where(sightings.c.video_id == videos.c.id).scalar_subquery().label("objects"),
    ).join(cameras)


def _video(row: AnyRow) -> Video:
    return Video(**{**row._asdict(), "start": clock(row.start)})
