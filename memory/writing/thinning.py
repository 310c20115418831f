"""Keeping few views of a settled sighting, since views would be nine tenths of the file."""

from sqlalchemy import Connection, Integer, bindparam, cast, delete, func, select

from resight.memory.store.schema import events, sightings, views

VIEW_WINDOW_SECONDS = 20.0  # of a video, in each of which an object keeps its best view
ARRIVALS = ("new", "seen_before", "unsure")

_settled = sightings.alias("settled")
_stretch = cast(views.c.time / VIEW_WINDOW_SECONDS, Integer)
_arrives = select(events.c.id).where(
    events.c.sighting_id == sightings.c.id, events.c.type.concat("").in_(ARRIVALS)
)  # the `concat` keeps SQLite off the index by type, which lists every arrival ever
_ranked = (
    select(
        views.c.id,
        ((views.c.time <= sightings.c.decided_time) & _arrives.exists()).label("evidence"),
        func.row_number()
        .over(partition_by=(views.c.space_id, _stretch), order_by=(-views.c.quality, views.c.id))
        .label("rank"),
    )
    .join_from(views, sightings)
    .where(
        _settled.c.id == bindparam("sighting"),
        sightings.c.object_id == _settled.c.object_id,
        sightings.c.video_id == _settled.c.video_id,
        sightings.c.first_time.between(
            _settled.c.first_time - 2 * VIEW_WINDOW_SECONDS, _settled.c.first_time
        ),
    )
    .subquery()
)
_THIN = delete(views).where(
    views.c.id.in_(select(_ranked.c.id).where(_ranked.c.rank > 1, ~_ranked.c.evidence))
)


def thin_views(connection: Connection, sighting_id: int) -> None:
    """Delete the views, of this sighting and those just before, that their object can do without.

    Those that an arrival's verdict was given on always stay.
    """
    connection.execute(_THIN, {"sighting": sighting_id})
