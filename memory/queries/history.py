"""One object's life, visit by visit."""

from collections.abc import Collection, Iterator

from sqlalchemy import Connection

from resight.configs import ResightError
from resight.memory.queries.evidence import describe_sightings, evidence_for
from resight.memory.queries.instants import find_instant
from resight.memory.queries.intervals import relations_of, states_of
from resight.memory.queries.listings import summarise
from resight.memory.queries.lookup import identities
from resight.memory.queries.whereabouts import whereabouts
from resight.memory.records import History, Relation, Sighting, State, Visit
from resight.memory.store.timeline import (
    BATCH,
    Sightings,
    first_moment,
    last_moment,
    latest,
    order_of_moments,
    seconds_between,
    sightings_of,
    visits_of,
)


def read_history(connection: Connection, object_id: int, limit: int | None, skip: int) -> History:
    """The latest `limit` visits, after leaving out the very latest `skip`."""
    visits = visits_of(connection, [object_id])[object_id]
    stop = max(len(visits) - skip, 0)
    first = 0 if limit is None else max(stop - limit, 0)

    timeline: list[Visit | State | Relation] = []
    for offset in range(first, stop, BATCH):
        timeline += _describe(connection, visits, range(offset, min(offset + BATCH, stop)))
    order = order_of_moments(connection, {entry.start.video for entry in timeline})
    timeline.sort(key=lambda entry: order(entry.start))  # stable, so a visit leads its contents

    identity = identities(connection, [object_id])[object_id]
    (now,) = whereabouts(connection, [object_id], find_instant(connection, None, None))
    return History(summarise(identity, visits), tuple(timeline), first, now)


def list_sightings(
    connection: Connection,
    object_id: int,
    ids: Collection[int],
    limit: int | None,
    after: int | None,
) -> Iterator[Sighting]:
    rows = [row for row in sightings_of(connection, object_id) if not ids or row.id in ids]
    if after is not None:
        sighting_ids = [row.id for row in rows]
        if after not in sighting_ids:
            raise ResightError(f"object {object_id} has no sighting {after}; leave out --after")
        rows = rows[sighting_ids.index(after) + 1 :]
    return describe_sightings(connection, rows[:limit])


def _describe(
    connection: Connection, visits: list[Sightings], page: range
) -> Iterator[Visit | State | Relation]:
    evidence = evidence_for(connection, [visits[index][0].id for index in page])
    before = latest([visit[-1] for visit in visits[: page.start]]) if page.start else None
    for index in page:
        visit = visits[index]
        start = first_moment(visit[0])
        absent = None if before is None else seconds_between(last_moment(before), start)
        yield Visit(
            start=start,
            end=last_moment(visit[-1]),
            absent_seconds=None if absent is None else round(max(absent, 0), 3),  # two cameras
            evidence=evidence[visit[0].id],
            sighting_ids=tuple(row.id for row in visit),
        )
        before = visit[-1] if before is None else latest([before, visit[-1]])

    own = [row.id for index in page for row in visits[index]]
    yield from states_of(connection, own)
    yield from relations_of(connection, own)
