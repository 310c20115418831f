"""Finding what passes the filters, quickly whether a little or a lot does.

SQLite plans without knowing how rare a word is. So we look: if some filter matches few sightings,
the query starts from those. Otherwise it walks an index in the listing's order, and a page soon
fills.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    Table,
    UnaryExpression,
    exists,
    or_,
    select,
    union_all,
)
from sqlalchemy.sql.operators import custom_op

from resight.memory.queries.filters import Condition, Selection
from resight.memory.queries.lookup import LIVING
from resight.memory.store.schema import objects, relations, sightings, states, videos

FEW_SIGHTINGS = 2000  # sightings

Criterion = tuple[Select[Any], Condition]  # the ids of the sightings that pass; a test of one


def matching(connection: Connection, selection: Selection, after: int | None) -> Select[Any]:
    """The ids of the objects that pass, in order."""
    if not any(criteria(replace(selection, object_id=None, labels=None))):
        living = select(objects.c.id).where(LIVING, *selection.on_objects())
        return living.where(objects.c.id > (after or 0)).order_by(objects.c.id)

    sources, tests = zip(*criteria(selection), strict=True)
    owner: ColumnElement[int] = sightings.c.object_id
    if (few := first_of_few(connection, sources)) is not None:
        owner, tests = unindexed(owner), (sightings.c.id.in_(few), *tests)
    elif selection.verdict:
        tests = (sightings.c.verdict == selection.verdict, *tests)  # its index is in order too
    return select(owner).where(owner > (after or 0), *tests).distinct().order_by(owner)


def criteria(selection: Selection) -> Iterator[Criterion]:
    """One for each filter, cheapest test first. No test can draw a query to an index."""
    if in_videos := selection.on_videos():
        chosen = select(videos.c.id).where(*in_videos).correlate(None)
        timely = videos.c.id == sightings.c.video_id, *selection.overlaps(sightings)
        yield (
            select(sightings.c.id).where(sightings.c.video_id.in_(chosen), *timely),
            unindexed(sightings.c.video_id).in_(chosen) & _exists(*timely),
        )
    if selection.verdict:
        yield (
            select(sightings.c.id).where(sightings.c.verdict == selection.verdict),
            unindexed(sightings.c.verdict) == selection.verdict,
        )
    if on_objects := selection.on_objects():
        owned = objects.c.id == sightings.c.object_id, *on_objects
        yield select(sightings.c.id).where(*owned), _exists(*owned)

    def in_range(table: Table) -> list[Condition]:
        overlaps = selection.overlaps(table)
        return [videos.c.id == sightings.c.video_id, *overlaps] if overlaps else []

    for column, word in ((states.c.zone, selection.zone), (states.c.state, selection.state)):
        if word:
            yield (
                select(states.c.sighting_id).where(column == word),
                _exists(states.c.sighting_id == sightings.c.id, column == word, *in_range(states)),
            )
    if word := selection.relation:
        sides, kind = relations.c["sighting_id", "other_sighting_id"], relations.c.relation
        either = union_all(*(select(side).where(kind == word) for side in sides))
        fits = unindexed(kind) == word, *in_range(relations)
        yield (
            select(either.subquery()),
            or_(*(_exists(side == sightings.c.id, *fits) for side in sides)),
        )


def first_of_few(connection: Connection, sources: Iterable[Select[Any]]) -> Select[Any] | None:
    for source in sources:
        if connection.scalar(source.offset(FEW_SIGHTINGS).limit(1)) is None:
            return source.correlate(None)
    return None


def unindexed(column: ColumnElement[Any]) -> ColumnElement[Any]:
    """SQLite's `+column`: the same value, but no index is used for it."""
    return UnaryExpression(column, operator=custom_op("+"), type_=column.type)


def _exists(*conditions: Condition) -> Condition:
    return exists().where(*conditions).correlate(sightings)
