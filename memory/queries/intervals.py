"""States and relations, joined up again where the tracker cut the sightings that they lie on."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, func, or_, select

from resight.memory.queries.lookup import identities
from resight.memory.queries.planning import unindexed
from resight.memory.records import Relation, State
from resight.memory.store.schema import relations, sightings, states, videos
from resight.memory.store.timeline import DATING, SPAN, AnyRow, first_moment, last_moment
from resight.memory.store.visits import ends_visit

MAX_BREAK_SECONDS = 0.5  # that a thing may be in view between two intervals that count as one
TOUCHING = ("touches", "holds")


def states_of(connection: Connection, sighting_ids: Collection[int]) -> list[State]:
    rows = connection.execute(
        select(*states.c["state", "zone", *SPAN], *sightings.c["object_id", "video_id"], *DATING)
        .add_columns(
            (states.c.first_time - sightings.c.first_time).label("lead"),
            (sightings.c.last_time - states.c.last_time).label("tail"),
        )
        .join_from(states, sightings)
        .join(videos)
        .where(states.c.sighting_id.in_(sighting_ids))
    )
    return [
        State(first_moment(first), last_moment(last), first.state, first.zone)
        for first, last in _joined(rows, lambda row: (row.object_id, row.state, row.zone))
    ]


def relations_of(connection: Connection, sighting_ids: Collection[int]) -> list[Relation]:
    """The relations that these sightings are on either side of."""
    return _relations(connection, _involving(sighting_ids))


def touches_on(connection: Connection, object_ids: Collection[int]) -> list[Relation]:
    """Every touching or holding of these objects."""
    own = select(sightings.c.id).where(sightings.c.object_id.in_(object_ids))
    touching = unindexed(relations.c.relation).in_(TOUCHING)
    return _relations(connection, relations.c.other_sighting_id.in_(own) & touching)


def relation_rows(connection: Connection, sighting_ids: Collection[int]) -> Sequence[AnyRow]:
    """As stored, with the objects on each side as `subject` and `target`."""
    return connection.execute(_stored().where(_involving(sighting_ids))).all()


def _involving(sighting_ids: Collection[int]) -> ColumnElement[bool]:
    return or_(
        *(side.in_(sighting_ids) for side in relations.c["sighting_id", "other_sighting_id"])
    )


def _relations(connection: Connection, chosen: ColumnElement[bool]) -> list[Relation]:
    rows = connection.execute(_stored().where(chosen)).all()
    who = identities(connection, (side for row in rows for side in (row.subject, row.target)))
    return [
        Relation(
            first_moment(first),
            last_moment(last),
            who[first.subject],
            first.relation,
            who[first.target],
        )
        for first, last in _joined(rows, _relation_key)
    ]


def _stored() -> Select[Any]:
    subject, target = sightings.alias(), sightings.alias()
    together_from = func.max(subject.c.first_time, target.c.first_time)
    together_until = func.min(subject.c.last_time, target.c.last_time)
    return (
        select(*relations.c["relation", *SPAN], subject.c.video_id, *DATING)
        .add_columns(
            subject.c.object_id.label("subject"),
            target.c.object_id.label("target"),
            (relations.c.first_time - together_from).label("lead"),
            (together_until - relations.c.last_time).label("tail"),
        )
        .join_from(relations, subject, subject.c.id == relations.c.sighting_id)
        .join(target, target.c.id == relations.c.other_sighting_id)
        .join(videos, videos.c.id == subject.c.video_id)
    )


def _relation_key(row: AnyRow) -> Hashable:
    pair = row.subject, row.target
    return row.relation, frozenset(pair) if row.relation == "near" else pair


def _joined(
    rows: Iterable[AnyRow], key: Callable[[AnyRow], Hashable]
) -> Iterator[tuple[AnyRow, AnyRow]]:
    """The first and last row of each run of equal intervals with only a cut between them."""
    alike = defaultdict(list)
    for row in rows:
        alike[row.video_id, key(row)].append(row)
    for group in alike.values():
        first, *rest = sorted(group, key=lambda row: row.first_time)
        last = first
        for row in rest:
            if (
                ends_visit(row.first_time - last.last_time)
                or last.tail + row.lead > MAX_BREAK_SECONDS
            ):
                yield first, last
                first = row
            last = row
        yield first, last
