"""The scene at one instant, as far as it was known by then."""

from collections.abc import Iterator
from itertools import chain, islice

from sqlalchemy import (
    Connection,
    select,
)

from resight.memory.filters import Selection, among
from resight.memory.instants import Instant, in_view_at
from resight.memory.listings import matching
from resight.memory.records import Whereabouts
from resight.memory.schema import VISIT_GAP, objects, sightings, videos
from resight.memory.timeline import BATCH
from resight.memory.whereabouts import whereabouts


def list_scene(
    connection: Connection,
    instant: Instant,
    selection: Selection,
    limit: int | None,
    after: int | None,
) -> Iterator[Whereabouts]:
    """The objects in view, then the others that were known by then; each group by id."""
    time = instant.in_each_video()
    begun = select(sightings.c.object_id).join(videos).where(sightings.c.first_time <= time)
    running = select(videos.c.id).where(time.between(0, videos.c.duration + VISIT_GAP))
    present = begun.where(sightings.c.video_id.in_(running.correlate(None)), in_view_at(time))
    wanted = matching(connection, selection, None).where(objects.c.id.in_(present))
    in_view = list(connection.scalars(wanted))

    if after in in_view:
        first, after = in_view[in_view.index(after) + 1 :], None
    else:
        first = in_view if after is None else []
    gone = matching(connection, selection, after).where(
        objects.c.id.not_in(in_view), among(connection, objects.c.id, begun)
    )
    object_ids = islice(chain(first, connection.scalars(gone.limit(limit))), limit)
    while batch := list(islice(object_ids, BATCH)):
        yield from whereabouts(connection, batch, instant)
