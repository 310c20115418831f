"""Cutting a sighting in two, when only a part of it is to be moved or forgotten."""

from sqlalchemy import ColumnElement, Connection, insert, select, update

from resight.memory.store.schema import (
    boxes,
    events,
    relations,
    sightings,
    states,
    unscaled,
    videos,
    views,
)

_INTERVALS = (states.c.sighting_id, relations.c.sighting_id, relations.c.other_sighting_id)


def cut_sighting(connection: Connection, sighting_id: int, time: float) -> int | None:
    """Make what lies from `time` on a sighting of its own, and return its id.

    Does nothing, and returns None, if either part would be empty.
    """
    own = select(boxes.c.frame, boxes.c.time).where(boxes.c.sighting_id == sighting_id).limit(1)
    early = unscaled(boxes.c.time) < time
    before = connection.execute(own.where(early).order_by(boxes.c.frame.desc())).first()
    after = connection.execute(own.where(~early).order_by(boxes.c.frame)).first()
    if before is None or after is None:
        return None
    ending = {"last_frame": before.frame, "last_time": before.time}
    opening = {"first_frame": after.frame, "first_time": after.time}

    this = sightings.c.id == sighting_id
    whole = connection.execute(select(sightings).where(this)).one()._asdict()
    later_id = connection.execute(insert(sightings), whole | opening | {"id": None}).lastrowid
    connection.execute(update(sightings).where(this).values(ending))

    for table in (boxes, views, events):
        later = (table.c.sighting_id == sighting_id) & (table.c.frame > before.frame)
        connection.execute(update(table).where(later).values(sighting_id=later_id))
    for owner in _INTERVALS:
        table = owner.table
        reaches = (owner == sighting_id) & (table.c.last_frame >= after.frame)
        across = reaches & (table.c.first_frame <= before.frame)
        for row in connection.execute(select(table).where(across)).all():
            connection.execute(insert(table), row._asdict() | opening | {"id": None})
            connection.execute(update(table).where(table.c.id == row.id).values(ending))
        connection.execute(update(table).where(reaches).values({owner: later_id}))
    return later_id


def cut_all(
    connection: Connection, time: ColumnElement[float], *where: ColumnElement[bool]
) -> None:
    """Cut the chosen sightings at `time`, which is a time in each row of `videos`."""
    across = (sightings.c.first_time < time) & (sightings.c.last_time >= time)
    query = select(sightings.c.id, time).join_from(sightings, videos).where(across, *where)
    for sighting_id, local_time in connection.execute(query).all():
        cut_sighting(connection, sighting_id, local_time)
