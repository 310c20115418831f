"""Replacing a video's results, and telling how far a redo of several videos has come."""

from sqlalchemy import Connection, delete, func, insert, select, tuple_, update

from resight.memory.corrections.anchors import anchor_unanchored
from resight.memory.store.checkpoints import discard_checkpoints
from resight.memory.store.objects import refresh_objects
from resight.memory.store.schema import redo_batches, sightings, videos
from resight.memory.store.timeline import AnyRow

ORDER_STEP = 1e-6  # seconds; enough to change the order of two undated videos


def delete_video(connection: Connection, video_id: int) -> None:
    """Delete a video's results ahead of a redo. What a person said of its objects stays."""
    owners = select(sightings.c.object_id).where(sightings.c.video_id == video_id).distinct()
    object_ids = connection.scalars(owners).all()
    anchor_unanchored(connection, video_id)
    connection.execute(delete(videos).where(videos.c.id == video_id))
    refresh_objects(connection, object_ids)
    discard_checkpoints(connection)


def keep_place(connection: Connection, video: AnyRow) -> None:
    """Let a new row with this video's `follows` stand where it did, though its id is higher."""
    later = tuple_(videos.c.follows, videos.c.id) > (video.follows, video.id)
    connection.execute(update(videos).where(later).values(follows=videos.c.follows + ORDER_STEP))


def begin_batch(connection: Connection, key: str) -> int:
    """Return the highest video id from before the batch first began.

    A redo gives its video a new id, so the videos above that one have been done.
    """
    newest = select(func.coalesce(func.max(videos.c.id), 0)).scalar_subquery()
    begun = insert(redo_batches).prefix_with("OR IGNORE").values(key=key, newest_video=newest)
    connection.execute(begun)
    own = select(redo_batches.c.newest_video).where(redo_batches.c.key == key)
    return connection.execute(own).scalar_one()


def end_batch(connection: Connection, key: str) -> None:
    connection.execute(delete(redo_batches).where(redo_batches.c.key == key))
