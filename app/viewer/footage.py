"""Single frames of the videos that a memory names, if they are still what they were."""

from functools import lru_cache
from pathlib import Path

from sqlalchemy import Connection, select, union_all

from resight.configs import ResightError
from resight.memory import Memory
from resight.memory.queries.lookup import find_video
from resight.memory.store.database import reader
from resight.memory.store.schema import sightings, views
from resight.models.interface import Image
from resight.pipeline.checkpoint.prior import reopen
from resight.pipeline.sources import Source

KEPT_SOURCES = 16  # opening one hashes its file


def read_frame(memory: Memory, video_id: int, number: int) -> Image:
    with reader(memory.path).connect() as connection:
        video = find_video(connection, video_id)
        landmark = _landmark(connection, video.id, number)
    if not 1 <= number <= video.frames:
        raise ResightError(f"{video.name} has no frame {number}; it has 1 to {video.frames}")
    if video.path is None:
        raise ResightError(f"{video.name} did not come from a file; only its crops are kept")
    path = Path(video.path)
    if not (path.is_file() or path.is_dir()):
        raise ResightError(f"{video.name} is no longer at {path}; put it back to see its frames")

    source = _open(memory.path, video.id, path.stat().st_mtime_ns)
    if source is None:
        raise ResightError(f"{path} has changed since it was run; put the original back")
    for frame in source.frames(*landmark):
        if frame.number == number:
            return frame.image
    raise ResightError(f"frame {number} of {path} cannot be read; try another")


def _landmark(connection: Connection, video_id: int, number: int) -> tuple[int, float]:
    """The last frame up to `number` whose exact time is known, so that decoding can start there."""
    here = sightings.c.video_id == video_id
    known = union_all(
        select(*views.c["frame", "time"]).join(sightings).where(here),
        select(*sightings.c["first_frame", "first_time"]).where(here),
    ).subquery()
    latest = select(known).where(known.c.frame <= number).order_by(known.c.frame.desc()).limit(1)
    frame, time = connection.execute(latest).first() or (1, 0.0)
    return frame, time


@lru_cache(KEPT_SOURCES)
def _open(db: Path, video_id: int, modified: int) -> Source | None:
    with reader(db).connect() as connection:
        return reopen(connection, find_video(connection, video_id))
