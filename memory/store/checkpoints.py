"""The row that lets a video's run resume from its last commit. The pipeline fills in the state."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, insert, select, update

from resight.memory.store.schema import checkpoints
from resight.memory.store.timeline import AnyRow


def save_checkpoint(
    connection: Connection, video_id: int, state: bytes, event_ids: Sequence[int]
) -> None:
    """`event_ids` are those of this commit, which a crash may keep from the run's listener."""
    row = {"video_id": video_id, "events": list(event_ids), "state": state}
    connection.execute(insert(checkpoints).prefix_with("OR REPLACE"), row)


def read_checkpoint(connection: Connection, video_id: int) -> AnyRow | None:
    """A row with `state`, `events` and `overtaken`."""
    return connection.execute(select(checkpoints).where(checkpoints.c.video_id == video_id)).first()


def delete_checkpoint(connection: Connection, video_id: int) -> None:
    connection.execute(delete(checkpoints).where(checkpoints.c.video_id == video_id))


def mark_overtaken(connection: Connection, by_video_id: int) -> None:
    """Tell the other interrupted runs that their objects may have gained sightings."""
    others = checkpoints.c.video_id != by_video_id
    connection.execute(update(checkpoints).where(others).values(overtaken=True))


def discard_checkpoints(connection: Connection) -> None:
    """Interrupted runs hold copies of objects, which any change to the originals makes wrong."""
    connection.execute(delete(checkpoints))
