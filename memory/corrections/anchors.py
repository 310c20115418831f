"""Tying a correction to a spot in a video, and finding that spot again after a redo."""

from sqlalchemy import ColumnElement, Connection, and_, exists, func, insert, select, update

from resight.common.boxes import pair_iou
from resight.memory.store.schema import boxes, corrections, objects, sightings, unscaled, videos
from resight.memory.store.timeline import AnyRow, Sightings, visits_of
from resight.memory.store.times import ROUNDING

MAX_OFFSET_SECONDS = 0.5  # a redo may have no box in the very frame
MIN_IOU = 0.5  # intersection over union, for a new box to be the anchored thing

_EDGES = boxes.c["left", "top", "right", "bottom"]


def anchor(
    connection: Connection,
    kind: str,
    sighting_id: int,
    apart_from: int | None = None,
    at_start: bool = False,
) -> None:
    """Record that this sighting is the object that now owns it."""
    middle = (sightings.c.first_frame + sightings.c.last_frame) // 2
    spot = connection.execute(
        select(sightings.c.object_id, objects.c.name, videos.c.fingerprint, boxes.c.time, *_EDGES)
        .join_from(sightings, boxes)
        .join(objects)
        .join(videos)
        .where(sightings.c.id == sighting_id, boxes.c.frame >= (0 if at_start else middle))
        .order_by(boxes.c.frame)
        .limit(1)
    ).one()
    values = {key: spot._mapping[key] for key in ("object_id", "name", "fingerprint", "time")}
    values |= {"kind": kind, "apart_from_id": apart_from, "box": list(spot[-len(_EDGES) :])}
    connection.execute(insert(corrections), values)


def anchor_visits(
    connection: Connection, kind: str, object_id: int, apart_from: int | None = None
) -> None:
    """Anchor each of an object's visits that has no anchor yet, so that a redo keeps them all."""
    for visit in visits_of(connection, [object_id])[object_id]:
        _anchor_visit(connection, kind, visit, apart_from)


def anchor_unanchored(connection: Connection, video_id: int) -> None:
    """Anchor the visits of this video's corrected objects that have no anchor anywhere.

    Their anchors went with forgotten footage, or they are the side of a split that stayed.
    """
    owner = sightings.c.object_id
    anchored = select(corrections.c.object_id).where(corrections.c.fingerprint.is_not(None))
    about = (corrections.c.object_id == owner) | (corrections.c.apart_from_id == owner)
    kinds = connection.execute(
        select(owner, func.min(corrections.c.kind))
        .join(corrections, about)
        .where(sightings.c.video_id == video_id, owner.not_in(anchored))
        .group_by(owner)
    )
    for object_id, kind in kinds.all():
        anchor_visits(connection, kind, object_id)


def lift_anchors_before(connection: Connection, time: ColumnElement[float]) -> None:
    """Lift the anchors before a time in each row of `videos`, at which sightings have been cut.

    A visit that goes on past that time gets a new anchor in what is left of it.
    """
    early = videos.c.fingerprint == corrections.c.fingerprint, corrections.c.time < time
    lifted = select(corrections.c.object_id, corrections.c.kind, videos.c.id, time).where(*early)
    cut = connection.execute(lifted.where(videos.c.duration >= time).distinct()).all()
    lift_anchors(connection, select(videos.c.id).where(*early).exists())
    for object_id, kind, video_id, cutoff in cut:
        for visit in visits_of(connection, [object_id])[object_id]:
            rest = [row for row in visit if row.first_time >= cutoff]
            if visit[0].video_id == video_id and 0 < len(rest) < len(visit):
                _anchor_visit(connection, kind, rest)


def lift_anchors(connection: Connection, *where: ColumnElement[bool]) -> None:
    """Let go of the spots, and keep what was said of the objects."""
    values = {"fingerprint": None, "time": None, "box": None}
    connection.execute(update(corrections).where(*where).values(values))


def locate(connection: Connection, video_id: int, correction: AnyRow) -> int | None:
    """The sighting that now lies at a correction's spot."""
    since, until = correction.time - MAX_OFFSET_SECONDS, correction.time + MAX_OFFSET_SECONDS
    nearby = connection.execute(
        select(boxes.c.sighting_id, boxes.c.time, *_EDGES)
        .join_from(sightings, boxes)
        .where(sightings.c.video_id == video_id, unscaled(boxes.c.time).between(since, until))
        .where(sightings.c.first_time <= until, sightings.c.last_time >= since)
    )
    fits = [
        (overlap - abs(time - correction.time) / MAX_OFFSET_SECONDS, sighting_id)
        for sighting_id, time, *box in nearby
        if (overlap := pair_iou(box, correction.box)) >= MIN_IOU
    ]
    return max(fits)[1] if fits else None


def longest(rows: Sightings) -> AnyRow:
    return max(rows, key=lambda row: row.last_time - row.first_time)


def anchors_within(rows: Sightings) -> ColumnElement[bool]:
    """Chooses the anchors of an object that lie on these consecutive sightings of it."""
    first, last = rows[0], rows[-1]
    file = select(videos.c.fingerprint).where(videos.c.id == first.video_id).scalar_subquery()
    return and_(
        corrections.c.object_id == first.object_id,
        corrections.c.fingerprint == file,
        corrections.c.time.between(first.first_time - ROUNDING, last.last_time + ROUNDING),
    )


def _anchor_visit(
    connection: Connection, kind: str, visit: Sightings, apart_from: int | None = None
) -> None:
    from_file = select(videos.c.fingerprint.is_not(None)).where(videos.c.id == visit[0].video_id)
    if connection.scalar(from_file.where(~exists().where(anchors_within(visit)))):
        anchor(connection, kind, longest(visit).id, apart_from)
