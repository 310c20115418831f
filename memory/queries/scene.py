"""The scene at one instant, as far as it was known by then."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import batched, chain, islice

from sqlalchemy import (
    Connection,
    select,
)

from resight.memory.queries.filters import Selection
from resight.memory.queries.instants import Instant, in_view_at
from resight.memory.queries.planning import criteria, matching
from resight.memory.queries.whereabouts import whereabouts
from resight.memory.records import Whereabouts
from resight.memory.store.schema import sightings, videos
from resight.memory.store.timeline import BATCH
from resight.memory.store.times import ROUNDING
from resight.memory.store.visits import VISIT_GAP_SECONDS


def list_scene(
    connection: Connection,
    instant: Instant,
    selection: Selection,
    limit: int | None,
    after: int | None,
) -> Iterator[Whereabouts]:
    """The objects in view, then the others that were known by then; each group by id."""
    time = instant.in_each_video()
    running = select(videos.c.id).where(time.between(0, videos.c.duration + VISIT_GAP_SECONDS))
    present = (
        select(sightings.c.object_id)
        .join(videos)
        .where(sightings.c.video_id.in_(running.correlate(None)), sightings.c.first_time <= time)
        .where(in_view_at(time), *(test for _, test in criteria(selection)))
    )
    in_view = sorted(set(connection.scalars(present)))

    if after in in_view:
        first, after = in_view[in_view.index(after) + 1 :], None
    else:
        first = in_view if after is None else []
    known = matching(connection, replace(selection, until=time - ROUNDING), after)
    gone = known.where(sightings.c.object_id.not_in(in_view)).limit(limit)
    object_ids = islice(chain(first, connection.scalars(gone)), limit)
    for batch in batched(object_ids, BATCH, strict=False):
        yield from whereabouts(connection, batch, instant)
