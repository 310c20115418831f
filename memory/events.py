"""Events, as a run announces them and as the memory lists them."""

from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import Connection, Select, exists, or_, select, tuple_

from resight.configs import ResightError
from resight.memory.filters import Condition, Selection, among, equal
from resight.memory.lookup import identities
from resight.memory.records import Event
from resight.memory.schema import events, objects, relations, sightings, states, videos
from resight.memory.timeline import BATCH, VIDEO_ORDER, clock

_ORDER = (*VIDEO_ORDER, events.c.time, events.c.id)
_OTHER_OBJECTS = ("runner_up", "other_object_id")  # ids in a detail that may since have merged


def events_by_id(connection: Connection, event_ids: Collection[int]) -> list[Event]:
    """The events with these ids, in the order that they were announced."""
    query = _events().where(events.c.id.in_(event_ids)).order_by(events.c.id)
    return list(_records(connection, query))


def list_events(
    connection: Connection,
    selection: Selection,
    types: Collection[str],
    limit: int | None,
    after: int | None,
) -> Iterator[Event]:
    """Video by video, earliest first."""
    conditions = [
        *selection.on_videos(),
        *selection.during(events.c.time, events.c.time),
        *equal((events.c.type, selection.verdict)),
        *([events.c.type.in_(types)] if types else []),
        *_about_objects(connection, selection),
        *_about_intervals(connection, selection),
    ]
    if after is not None:
        last = connection.execute(
            select(*_ORDER).join_from(events, videos).where(events.c.id == after)
        ).first()
        if last is None:
            raise ResightError(f"there is no event {after} to go on from; leave out --after")
        conditions += [tuple_(*VIDEO_ORDER) >= last[:2], tuple_(*_ORDER) > tuple(last)]
    return _records(connection, _events().where(*conditions).order_by(*_ORDER).limit(limit))


def _about_objects(connection: Connection, selection: Selection) -> list[Condition]:
    if not selection.on_objects():
        return []
    own = select(sightings.c.id).join(objects).where(*selection.on_objects())
    if selection.object_id is None:
        return [among(connection, events.c.sighting_id, own)]

    # A relation is announced once, on its subject, and is news of the other object too.
    own = own.correlate(None)
    subjects = select(relations.c.sighting_id).where(relations.c.other_sighting_id.in_(own))
    aliases = select(objects.c.id).where(
        (objects.c.id == selection.object_id) | (objects.c.successor_id == selection.object_id)
    )
    names_it = events.c.detail["other_object_id"].as_integer().in_(aliases.correlate(None))
    return [
        events.c.sighting_id.in_(own.union(subjects)),
        events.c.sighting_id.in_(own) | names_it,
    ]


def _about_intervals(connection: Connection, selection: Selection) -> list[Condition]:
    """A state or relation begins or ends. For a zone, also all that befalls a thing in it."""
    conditions = []
    for key, table in (("state", states), ("relation", relations), ("zone", states)):
        if (word := getattr(selection, key)) is None:
            continue
        holders = select(table.c.sighting_id).where(table.c[key] == word)
        says_so = events.c.detail[key].as_string() == word
        if key == "zone":
            meanwhile = events.c.time.between(table.c.first_time, table.c.last_time)
            inside = holders.where(table.c.sighting_id == events.c.sighting_id, meanwhile)
            conditions.append(or_(says_so, exists(inside)))
        else:
            conditions += [events.c.type == key, says_so]
        conditions.append(among(connection, events.c.sighting_id, holders))
    return conditions


def _events() -> Select[Any]:
    owner = objects.alias()
    sighting = sightings.alias()
    return (
        select(events, videos.c.start, owner.c.id.label("owner_id"), owner.c.label, owner.c.name)
        .join_from(videos, events)
        .join(sighting, sighting.c.id == events.c.sighting_id)
        .join(owner, owner.c.id == sighting.c.object_id)
    )


def _records(connection: Connection, query: Select[Any]) -> Iterator[Event]:
    for batch in connection.execute(query).partitions(BATCH):
        named = [
            (row.detail, key) for row in batch for key in _OTHER_OBJECTS if row.detail.get(key)
        ]
        known = identities(connection, (detail[key] for detail, key in named)) if named else {}
        for detail, key in named:
            detail[key] = known[detail[key]].id if detail[key] in known else None
        for row in batch:
            yield Event(
                video=row.video_id,
                frame=row.frame,
                time=row.time,
                clock=clock(row.start, row.time),
                id=row.id,
                type=row.type,
                object_id=row.owner_id,
                announced_object_id=row.object_id,
                label=row.label,
                name=row.name,
                sighting_id=row.sighting_id,
                detail=row.detail,
            )
