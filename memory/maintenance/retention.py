"""Letting the oldest footage go, while a run may be writing the newest."""

from collections.abc import Collection, Iterator

from sqlalchemy import ColumnElement, Connection, and_, case, delete, func, or_, select, update

from resight.memory.maintenance.forgetting import forget_sightings
from resight.memory.queries.instants import FOREVER, Instant
from resight.memory.store.schema import (
    boxes,
    corrections,
    events,
    objects,
    relations,
    sightings,
    states,
    unscaled,
    videos,
    views,
)
from resight.memory.store.timeline import VIDEO_ORDER

ALWAYS_KEPT_SECONDS = 60.0  # of a running video, which its run may still revise
FIRST_STEP_SECONDS = 60.0  # of footage that go at once to make room
MAX_STEP_SHARE = 0.02  # share of all the footage, likewise

Cutoff = ColumnElement[float]  # a time in each row of `videos`


def used_bytes(connection: Connection) -> int:
    """The file's size, less the pages that deletions have freed for use again."""
    pages, free, size = (
        connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * size


def before_clock(clock: float) -> Cutoff:
    """Undated videos have no age."""
    return func.coalesce(clock - videos.c.start, -FOREVER)


def before_time(video_id: int, time: float) -> Cutoff:
    return case((videos.c.id == video_id, time), else_=-FOREVER)


def shrink(connection: Connection, size: int, spared: Collection[int]) -> None:
    """Expire the oldest footage until the memory is within `size` bytes, or none is left."""
    for instant in _oldest_first(connection):
        if used_bytes(connection) <= size:
            return
        expire(connection, instant.in_each_video(), spared)


def expire(connection: Connection, cutoff: Cutoff, spared: Collection[int]) -> None:
    """Delete all from before the cutoff. Unlike `forget_before`, it leaves every id as it is.

    A sighting that runs across the cutoff loses its start. The `spared` ones, which a run has in
    hand, keep at least their last box. A file keeps its row, so that it still counts as done.
    """
    running = ~videos.c.finished
    cutoff = case(
        (running, func.min(cutoff, videos.c.duration - ALWAYS_KEPT_SECONDS)), else_=cutoff
    )
    begun = select(sightings.c.id).join(videos).where(sightings.c.first_time < cutoff)
    over = and_(sightings.c.last_time < cutoff, sightings.c.id.not_in(spared))
    streams = select(videos.c.id).where(videos.c.fingerprint.is_(None), videos.c.duration < cutoff)

    early = begun.where(over).correlate(None)
    spent = connection.scalars(streams).all()
    if spent or connection.scalar(early.limit(1)):
        chosen = or_(sightings.c.id.in_(early), sightings.c.video_id.in_(spent))
        forget_sightings(connection, chosen, spent)
        _drop_forgotten_ids(connection)
    across = begun.add_columns(func.min(cutoff, sightings.c.last_time))
    for sighting_id, time in connection.execute(across).all():
        _trim_start(connection, sighting_id, time)


def _oldest_first(connection: Connection) -> Iterator[Instant]:
    """Small steps at first, since a run waits for each. They grow if much has to go."""
    first = select(func.min(sightings.c.first_time)).where(sightings.c.video_id == videos.c.id)
    since = first.scalar_subquery().label("since")
    columns = videos.c["id", "start", "position", "duration"]
    query = select(*columns, since).where(since.is_not(None)).order_by(*VIDEO_ORDER)
    held = connection.execute(query).all()
    longest = max(MAX_STEP_SHARE * sum(video.duration - video.since for video in held), 1)
    step = min(FIRST_STEP_SECONDS, longest)
    for video in held:
        time = video.since
        while time <= video.duration:
            time, step = time + step, min(2 * step, longest)
            yield Instant(video.position + (0 if video.start is None else time), video.id, time)


def _trim_start(connection: Connection, sighting_id: int, time: float) -> None:
    own = boxes.c.sighting_id == sighting_id
    later = select(boxes.c.frame, boxes.c.time).where(own, unscaled(boxes.c.time) >= time - 1e-6)
    frame, time = connection.execute(later.order_by(boxes.c.frame).limit(1)).one()
    opening = {"first_frame": frame, "first_time": time}
    connection.execute(update(sightings).where(sightings.c.id == sighting_id), opening)

    # A thing at rest gets no new views, and could not be recognised without its last.
    newest = select(func.max(views.c.id)).where(views.c.sighting_id == sighting_id).correlate(None)
    for table, *tests in (boxes,), (events,), (views, views.c.id != newest.scalar_subquery()):
        early = table.c.sighting_id == sighting_id, table.c.frame < frame, *tests
        connection.execute(delete(table).where(*early))
    for owner in (states.c.sighting_id, relations.c.sighting_id, relations.c.other_sighting_id):
        spans = owner.table
        connection.execute(delete(spans).where(owner == sighting_id, spans.c.last_frame < frame))
        begun = owner == sighting_id, spans.c.first_frame < frame
        connection.execute(update(spans).where(*begun), opening)


def _drop_forgotten_ids(connection: Connection) -> None:
    """Their rows would pile up. Any missing id below the newest is known to be a forgotten one."""
    newest = select(func.coalesce(objects.c.successor_id, objects.c.id)).order_by(
        objects.c.id.desc()
    )
    apart = select(corrections.c.apart_from_id).where(corrections.c.apart_from_id.is_not(None))
    gone = select(objects.c.id).where(
        objects.c.forgotten,
        objects.c.id != connection.scalar(newest.limit(1)),
        objects.c.id.not_in(apart.union(select(corrections.c.object_id))),
    )
    for column in objects.c["successor_id", "id"]:
        connection.execute(delete(objects).where(column.in_(gone.correlate(None))))
