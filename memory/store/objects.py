"""Changes to objects that keep the memory's rules, for runs and corrections alike."""

from collections.abc import Iterable

from sqlalchemy import Connection, bindparam, func, select, update

from resight.memory.store.schema import corrections, objects, sightings, videos
from resight.memory.store.statements import Prepared, update_rows
from resight.memory.store.timeline import visits_of
from resight.memory.store.visits import ends_visit

VOTING_SIGHTINGS = 256  # an object's latest sightings, which vote on its label by their length

_own = select(sightings).where(sightings.c.object_id == bindparam("object"))
_voters = (
    _own.order_by(sightings.c.video_id.desc(), sightings.c.first_time.desc())
    .limit(VOTING_SIGHTINGS)
    .subquery()
)
_votes = func.sum(_voters.c.last_frame - _voters.c.first_frame + 1)
_winner = select(_voters.c.label).group_by(_voters.c.label)
_RELABEL = Prepared(
    update(objects)
    .where(objects.c.id == bindparam("object"))
    .values(
        label=_winner.order_by(_votes.desc(), func.min(_voters.c.id)).limit(1).scalar_subquery()
    )
)
_here = _own.with_only_columns(*sightings.c["id", "verdict", "first_time", "last_time"]).where(
    sightings.c.video_id == bindparam("video")
)
_is_early = sightings.c.first_time < bindparam("time")
_LAST_BEFORE = Prepared(_here.where(_is_early).order_by(sightings.c.first_time.desc()).limit(1))
_FROM_THEN = Prepared(_here.where(~_is_early).order_by(sightings.c.first_time))
# Its first visit lies in a video that was over before this one began, and so is still the first.
_this, _end = videos.alias(), func.coalesce(videos.c.start + videos.c.duration, videos.c.follows)
_SEEN_EARLIER = Prepared(
    select(sightings.c.id)
    .join(videos)
    .join(_this, _this.c.id == bindparam("video"))
    .where(sightings.c.object_id == bindparam("object"), sightings.c.verdict == "new")
    .where(videos.c.finished, videos.c.id < _this.c.id, _end <= _this.c.position)
    .limit(1)
)


def merge_objects(connection: Connection, source: int, target: int) -> None:
    """Give `target` all that `source` owns. The id `source` leads to `target` from now on."""
    connection.execute(
        update(sightings).where(sightings.c.object_id == source).values(object_id=target)
    )
    leads_to_source = (objects.c.id == source) | (objects.c.successor_id == source)
    connection.execute(update(objects).where(leads_to_source).values(successor_id=target))
    for column in corrections.c["object_id", "apart_from_id"]:
        connection.execute(update(corrections).where(column == source).values({column: target}))

    if name := connection.scalar(select(objects.c.name).where(objects.c.id == source)):
        connection.execute(update(objects).where(objects.c.id == source).values(name=None))
        unnamed = (objects.c.id == target) & objects.c.name.is_(None)
        connection.execute(update(objects).where(unnamed).values(name=name))
    copy_name(connection, target)


def copy_name(connection: Connection, object_id: int) -> None:
    """Keep an object's name with its corrections, for when a redo takes all its sightings."""
    name = select(objects.c.name).where(objects.c.id == object_id).scalar_subquery()
    own = corrections.c.object_id == object_id
    connection.execute(update(corrections).where(own).values(name=name))


def refresh_objects(connection: Connection, object_ids: Iterable[int]) -> None:
    """Recompute what follows from objects' sightings: their life, label and verdicts."""
    for object_id in object_ids:
        this = objects.c.id == object_id
        owned = sightings.c.object_id == object_id
        state = connection.execute(select(objects).where(this)).one()
        if state.successor_id is not None:
            continue
        visits = visits_of(connection, [object_id])[object_id]
        if not visits:
            connection.execute(update(objects).where(this).values(forgotten=True, name=None))
            continue
        _RELABEL(connection, object=object_id)

        last = visits[0][-1]
        first_visit = (sightings.c.video_id == last.video_id) & (
            sightings.c.first_time <= last.first_time
        )
        opening = "unsure" if state.provisional else "new"
        for verdict, which in ((opening, first_visit), ("seen_before", ~first_visit)):
            stale = owned & which & (sightings.c.verdict != verdict)
            connection.execute(update(sightings).where(stale).values(verdict=verdict))


def refresh_since(connection: Connection, object_id: int, video_id: int, time: float) -> None:
    """`refresh_objects`, when only sightings that start from `time` on in one video have changed.

    It reads none of the earlier ones but the last, however long the object has been in view.
    """
    where = {"object": object_id, "video": video_id, "time": time}
    own = _FROM_THEN(connection, **where).fetchall()
    if before := _LAST_BEFORE(connection, **where).fetchone():
        _, verdict, _, end = before
    elif time >= 0 and _SEEN_EARLIER(connection, **where).fetchone():
        verdict, end = "seen_before", 0
    else:
        refresh_objects(connection, [object_id])
        return
    _RELABEL(connection, object=object_id)
    for sighting_id, stored, first_time, last_time in own:
        if ends_visit(first_time - end):
            verdict = "seen_before"
        if stored != verdict:
            update_rows(connection, sightings, [{"id": sighting_id, "verdict": verdict}])
        end = last_time
