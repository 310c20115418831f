"""Where an object was last seen by some instant, and how it stood then."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    func,
    select,
)

from resight.memory.queries.evidence import BOX, as_box
from resight.memory.queries.filters import Condition
from resight.memory.queries.instants import Instant, in_view_at
from resight.memory.queries.intervals import relation_rows, touches_on
from resight.memory.queries.lookup import identities
from resight.memory.records import Link, Moment, Relation, Whereabouts
from resight.memory.store.schema import boxes, objects, sightings, states, unscaled, videos
from resight.memory.store.timeline import AnyRow, moment, order_of_moments


def whereabouts(
    connection: Connection, object_ids: Sequence[int], instant: Instant
) -> list[Whereabouts]:
    spots = _last_seen(connection, object_ids, instant)
    seen = {key: moment(spot, spot.frame, spot.time) for key, spot in spots.items()}
    sighting_ids = [spot.sighting_id for spot in spots.values()]

    own_states = defaultdict(list)
    of_spots = select(states, sightings.c.object_id).join(sightings)
    for row in connection.execute(of_spots.where(sightings.c.id.in_(sighting_ids))):
        if _covers(row, seen[row.object_id]):
            own_states[row.object_id].append(row)

    related = relation_rows(connection, sighting_ids)
    sides = [side for row in related for side in (row.subject, row.target)]
    who = identities(connection, [*object_ids, *sides])
    links = defaultdict(list)
    for row in related:
        for side in {row.subject, row.target} & seen.keys():
            if row.video_id == seen[side].video and _covers(row, seen[side]):
                links[side].append(Link(who[row.subject], row.relation, who[row.target]))

    touches = _last_touches(connection, seen)
    return [
        Whereabouts(
            **vars(who[key]),
            in_view=spots[key].in_view,
            last_seen=seen[key],
            box=as_box(spots[key]),
            zones=tuple(row.zone for row in own_states[key] if row.zone),
            states=tuple(row.state for row in own_states[key] if not row.zone),
            relations=tuple(links[key]),
            last_touch=touches.get(key),
        )
        for key in object_ids
    ]


def _covers(interval: AnyRow, seen: Moment) -> bool:
    return interval.first_frame <= seen.frame <= interval.last_frame


def _last_seen(
    connection: Connection, object_ids: Sequence[int], instant: Instant
) -> dict[int, AnyRow]:
    """Each object's last box by `instant`."""
    time = instant.in_each_video()
    until = func.coalesce(videos.c.start + func.min(sightings.c.last_time, time), videos.c.follows)
    last = (
        select(sightings.c.id)
        .join(videos)
        .where(sightings.c.object_id == objects.c.id, sightings.c.first_time <= time)
        .order_by(until.desc(), videos.c.id.desc(), sightings.c.first_time.desc())
        .limit(1)
    )
    lasts = select(last.scalar_subquery()).where(objects.c.id.in_(object_ids)).select_from(objects)
    rows = connection.execute(
        select(*BOX, sightings.c.video_id, videos.c.start, in_view_at(time).label("in_view"))
        .join_from(sightings, videos)
        .join(boxes, (boxes.c.sighting_id == sightings.c.id) & (boxes.c.frame == _frame_at(time)))
        .where(sightings.c.id.in_(connection.scalars(lasts).all()))
    )
    return {row.object_id: row for row in rows}


def _frame_at(time: ColumnElement[float]) -> ColumnElement[int]:
    """A sighting's last frame by `time`. Boxes are keyed by frame, so search from a good guess."""

    def frame(box: FromClause, pick: ColumnElement[int], *where: Condition) -> ColumnElement[int]:
        query = select(pick).where(box.c.sighting_id == sightings.c.id, *where)
        return query.correlate_except(box).scalar_subquery()

    first_frame, last_frame = sightings.c["first_frame", "last_frame"]
    share = (time - sightings.c.first_time) / (sightings.c.last_time - sightings.c.first_time)
    guess = first_frame + share * (last_frame - first_frame)
    ahead, behind = boxes.alias(), boxes.alias()
    too_late = ahead.c.frame >= guess, unscaled(ahead.c.time) > time
    bound = func.coalesce(frame(ahead, func.min(ahead.c.frame), *too_late), last_frame)
    in_time = behind.c.frame <= bound, unscaled(behind.c.time) <= time
    return frame(behind, func.max(behind.c.frame), *in_time)


def _last_touches(connection: Connection, seen: dict[int, Moment]) -> dict[int, Relation]:
    touches = touches_on(connection, list(seen))
    video_ids = {touch.start.video for touch in touches} | {last.video for last in seen.values()}
    order = order_of_moments(connection, video_ids)
    known = []
    for touch in touches:
        last = seen[touch.target.id]
        if order(touch.start) <= order(last):
            unfinished = touch.end.video == last.video and touch.end.frame > last.frame
            known.append(replace(touch, end=last) if unfinished else touch)
    return {touch.target.id: touch for touch in sorted(known, key=lambda touch: order(touch.end))}
