"""Adding and changing the rows of videos and their cameras."""

from typing import Any

from sqlalchemy import Connection, insert, select, update

from resight.memory.store.schema import cameras, videos
from resight.memory.store.statements import id_by_name, update_rows


def add_video(connection: Connection, camera: str | int | None, **columns: Any) -> int:
    """Return the new video's id.

    `camera` is a name, the id of a camera without one, or None to give the video its own.
    """
    row = {"camera_id": _camera_id(connection, camera), **columns}
    return connection.execute(insert(videos), row).lastrowid


def update_video(connection: Connection, video_id: int, **columns: Any) -> None:
    update_rows(connection, videos, [{"id": video_id, **columns}])


def finish_abandoned_streams(connection: Connection) -> None:
    """Mark as finished the streams whose run was killed, since nothing more can come of them."""
    abandoned = videos.c.fingerprint.is_(None), ~videos.c.finished
    connection.execute(update(videos).where(*abandoned), {"finished": True})


def _camera_id(connection: Connection, camera: str | int | None) -> int:
    if camera and isinstance(camera, str):
        return id_by_name(connection, cameras, camera)
    existing = select(cameras.c.id).where(cameras.c.id == camera)  # it goes with its last video
    return connection.scalar(existing) or connection.execute(insert(cameras)).lastrowid
