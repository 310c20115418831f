"""Events, as a run announces them and as the memory lists them."""

import json
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    exists,
    func,
    select,
    tuple_,
    union,
    union_all,
)

from resight.configs import ResightError
from resight.memory.queries.filters import Condition, Selection
from resight.memory.queries.lookup import identities
from resight.memory.queries.planning import first_of_few, unindexed
from resight.memory.records import Event
from resight.memory.store.schema import (
    cameras,
    events,
    objects,
    relations,
    sightings,
    states,
    videos,
)
from resight.memory.store.statements import IDS
from resight.memory.store.timeline import BATCH, VIDEO_ORDER, moment

_ORDER = (*VIDEO_ORDER, events.c.time, events.c.id)
_OTHER_OBJECTS = ("runner_up", "other_object_id")  # ids in a detail that may since have merged


def events_by_id(connection: Connection, event_ids: Sequence[int]) -> list[Event]:
    """The events with these ids, in that order."""
    rows = connection.execute(_by_id(), {"ids": json.dumps(list(event_ids))}).all()
    named = [(row.detail, key) for row in rows for key in _OTHER_OBJECTS if row.detail.get(key)]
    known = identities(connection, (detail[key] for detail, key in named))
    for detail, key in named:
        detail[key] = known[detail[key]].id if detail[key] in known else None
    found = {
        row.id: Event(
            **vars(moment(row, row.frame, row.time)),
            id=row.id,
            type=row.type,
            object_id=row.object_id,
            announced_object_id=row.announced,
            label=row.label,
            name=row.name,
            sighting_id=row.sighting_id,
            camera=row.camera,
            detail=row.detail,
        )
        for row in rows
    }
    return [found[event_id] for event_id in event_ids if event_id in found]


def list_events(
    connection: Connection,
    selection: Selection,
    types: Collection[str],
    limit: int | None,
    after: int | None,
) -> Iterator[Event]:
    """Video by video, earliest first."""
    tests, sources = _about(selection)
    kind: ColumnElement[str] = events.c.type
    if (few := first_of_few(connection, sources)) is None:
        tests.append(events.c.video_id == unindexed(videos.c.id))  # walk the videos in order
    else:
        tests += [events.c.sighting_id.in_(few), unindexed(events.c.video_id) == videos.c.id]
        kind = unindexed(kind)
    tests += [*selection.on_videos(), *selection.during(events.c.time, events.c.time)]
    tests += [kind == implied for implied in _implied_types(selection)]
    tests += [kind.in_(types)] if types else []
    if after is not None:
        last = connection.execute(
            select(*_ORDER).join_from(events, videos).where(events.c.id == after)
        ).first()
        if last is None:
            raise ResightError(f"there is no event {after} to go on from; leave out --after")
        tests += [tuple_(*VIDEO_ORDER) >= last[:2], tuple_(*_ORDER) > tuple(last)]
    page = select(events.c.id).where(*tests).order_by(*_ORDER).limit(limit)
    for batch in connection.scalars(page).partitions(BATCH):
        yield from events_by_id(connection, batch)


@cache
def _by_id() -> Select[Any]:
    return (
        select(*events.c["id", "video_id", "frame", "time", "type", "sighting_id", "detail"])
        .add_columns(events.c.object_id.label("announced"), objects.c.id.label("object_id"))
        .add_columns(*objects.c["label", "name"], videos.c.start, cameras.c.name.label("camera"))
        .join_from(events, videos)
        .join(cameras)
        .join(objects, objects.c.id == _object_id())
        .where(events.c.id.in_(IDS))
    )


def _implied_types(selection: Selection) -> list[str]:
    implied = selection.verdict, selection.state and "state", selection.relation and "relation"
    return [kind for kind in implied if kind]


def _about(selection: Selection) -> tuple[list[Condition], list[Select[Any]]]:
    """Tests on an event, and sets of sightings that those which pass must lie on."""
    tests: list[Condition] = []
    sources: list[Select[Any]] = []
    if chosen := selection.on_objects():
        test: Condition = exists().where(objects.c.id == _object_id(), *chosen).correlate(events)
        merged, on = objects.alias(), events.c.sighting_id
        own = select(sightings.c.id).join(objects).where(*chosen)
        parts = [
            own,
            select(on).where(events.c.object_id == objects.c.id, *chosen),
            select(on).where(
                events.c.object_id == merged.c.id, merged.c.successor_id == objects.c.id, *chosen
            ),
        ]
        if selection.object_id is not None:
            # A relation is announced once, on its subject, and is news of the other object too.
            parts += [select(relations.c.sighting_id).where(relations.c.other_sighting_id.in_(own))]
            test |= (
                _successor(events.c.detail["other_object_id"].as_integer()) == selection.object_id
            )
        tests.append(test)
        combine = union if selection.object_id else union_all  # a label's may be too many to sort
        sources.append(select(combine(*parts).subquery()))

    for key, table in (("state", states), ("relation", relations), ("zone", states)):
        if (word := getattr(selection, key)) is None:
            continue
        holders = select(table.c.sighting_id).where(table.c[key] == word)
        test = events.c.detail[key].as_string() == word  # it begins or ends
        if key == "zone":  # or it befalls a thing in the zone
            meanwhile = events.c.time.between(table.c.first_time, table.c.last_time)
            test |= holders.where(table.c.sighting_id == events.c.sighting_id, meanwhile).exists()
        tests.append(test)
        sources.append(holders)
    return tests, sources


def _object_id() -> ColumnElement[int]:
    """Who an event is about: who its id now leads to, or failing that, who has its sighting."""
    owner = select(sightings.c.object_id).where(sightings.c.id == events.c.sighting_id)
    return func.coalesce(_successor(events.c.object_id), owner.correlate(events).scalar_subquery())


def _successor(object_id: ColumnElement[int]) -> ColumnElement[int]:
    """The living object that an id in an event leads to, if any."""
    then, now = objects.alias(), objects.alias()
    leads = now.c.id == func.coalesce(then.c.successor_id, then.c.id)
    query = select(now.c.id).where(then.c.id == object_id, leads, ~now.c.forgotten)
    return query.correlate(events).scalar_subquery()
