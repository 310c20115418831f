"""Changes to objects that keep the memory's rules, for runs and corrections alike."""

from collections import Counter
from collections.abc import Iterable

from sqlalchemy import Connection, delete, select, update

from resight.memory.schema import VISIT_GAP, objects, sightings, videos


def merge_objects(connection: Connection, source: int, target: int) -> None:
    """Give `target` all that `source` owns. The id `source` leads to `target` from now on."""
    connection.execute(
        update(sightings).where(sightings.c.object_id == source).values(object_id=target)
    )
    leads_to_source = (objects.c.id == source) | (objects.c.successor_id == source)
    connection.execute(update(objects).where(leads_to_source).values(successor_id=target))


def delete_video(connection: Connection, video_id: int) -> None:
    """Delete a video with its sightings, and bring their objects up to date."""
    owners = select(sightings.c.object_id).where(sightings.c.video_id == video_id).distinct()
    object_ids = connection.scalars(owners).all()
    connection.execute(delete(videos).where(videos.c.id == video_id))
    refresh_objects(connection, object_ids)


def refresh_objects(connection: Connection, object_ids: Iterable[int]) -> None:
    """Recompute what follows from objects' sightings: their life, label and verdicts."""
    for object_id in object_ids:
        this = objects.c.id == object_id
        owned = sightings.c.object_id == object_id
        state = connection.execute(select(objects).where(this)).one()
        if state.successor_id is not None:
            continue
        rows = connection.execute(
            select(*sightings.c["video_id", "label", "first_time", "last_time"])
            .add_columns(sightings.c.last_frame - sightings.c.first_frame + 1)
            .where(owned)
            .order_by(sightings.c.video_id, sightings.c.first_time)
        ).all()
        if not rows:
            connection.execute(update(objects).where(this).values(forgotten=True, name=None))
            continue

        votes: Counter[str] = Counter()
        first_video, first_visit_end = rows[0].video_id, rows[0].last_time
        for video_id, label, first_time, last_time, frames in rows:
            votes[label] += frames
            if video_id == first_video and first_time - first_visit_end <= VISIT_GAP:
                first_visit_end = last_time
        connection.execute(update(objects).where(this).values(label=votes.most_common(1)[0][0]))

        first_visit = (sightings.c.video_id == first_video) & (
            sightings.c.first_time <= first_visit_end
        )
        opening = "unsure" if state.provisional else "new"
        for verdict, which in ((opening, first_visit), ("seen_before", ~first_visit)):
            stale = owned & which & (sightings.c.verdict != verdict)
            connection.execute(update(sightings).where(stale).values(verdict=verdict))
