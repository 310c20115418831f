"""Listings of videos and objects."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Select, func, select, tuple_

from resight.memory.queries.evidence import evidence_for
from resight.memory.queries.filters import Selection
from resight.memory.queries.lookup import LIVING, find_video, identities, relation_names
from resight.memory.queries.planning import matching
from resight.memory.records import Identity, Object, Overview, Unsure, Video
from resight.memory.store.schema import cameras, objects, sightings, states, videos
from resight.memory.store.timeline import (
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


def overview(connection: Connection) -> Overview:
    counted = select(objects.c.label, func.count(), func.count().filter(objects.c.provisional))
    counts = connection.execute(counted.where(LIVING).group_by(objects.c.label)).all()
    zones = select(states.c.zone).where(states.c.zone > "").distinct().order_by(states.c.zone)
    return Overview(
        labels={label: count for label, count, _ in counts},
        unsure=sum(unsure for *_, unsure in counts),
        zones=list(connection.scalars(zones)),
        relations=relation_names(connection),
        videos=video_names(connection),
    )


def list_objects(
    connection: Connection, selection: Selection, limit: int | None, after: int | None
) -> Iterator[Object]:
    for batch in _lives(connection, matching(connection, selection, after).limit(limit)):
        yield from (summarise(identity, visits) for identity, visits in batch)


def list_unsure(
    connection: Connection, selection: Selection, limit: int | None, after: int | None
) -> Iterator[Unsure]:
    query = matching(connection, replace(selection, verdict="unsure"), after).limit(limit)
    for batch in _lives(connection, query):
        evidence = evidence_for(connection, [visits[0][0].id for _, visits in batch])
        for identity, visits in batch:
            yield Unsure(**vars(summarise(identity, visits)), evidence=evidence[visits[0][0].id])


def summarise(identity: Identity, visits: list[Sightings]) -> Object:
    return Object(
        **vars(identity),
        visits=len(visits),
        time_in_view=round(sum(visit[-1].last_time - visit[0].first_time for visit in visits), 3),
        first_seen=first_moment(visits[0][0]),
        last_seen=last_moment(latest([visit[-1] for visit in visits])),
    )


def _lives(
    connection: Connection, object_ids: Select[Any]
) -> Iterator[list[tuple[Identity, list[Sightings]]]]:
    for batch in connection.scalars(object_ids).partitions(BATCH):
        known, visits = identities(connection, batch), visits_of(connection, batch)
        yield [(known[object_id], visits[object_id]) for object_id in batch]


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
