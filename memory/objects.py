"""Changes to objects that keep the memory's rules, for runs and corrections alike."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain

from sqlalchemy import Connection, delete, select, update

from resight.memory.schema import corrections, objects, sightings, videos
from resight.memory.timeline import visits_of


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
        visits = visits_of(connection, [object_id])[object_id]
        if not visits:
            connection.execute(update(objects).where(this).values(forgotten=True, name=None))
            continue

        votes: Counter[str] = Counter()
        for sighting in chain.from_iterable(visits):
            votes[sighting.label] += sighting.last_frame - sighting.first_frame + 1
        connection.execute(update(objects).where(this).values(label=votes.most_common(1)[0][0]))

        last = visits[0][-1]
        first_visit = (sightings.c.video_id == last.video_id) & (
            sightings.c.first_time <= last.first_time
        )
        opening = "unsure" if state.provisional else "new"
        for verdict, which in ((opening, first_visit), ("seen_before", ~first_visit)):
            stale = owned & which & (sightings.c.verdict != verdict)
            connection.execute(update(sightings).where(stale).values(verdict=verdict))
