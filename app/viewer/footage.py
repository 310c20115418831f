"""Single frames of the videos that a memory names, if they are still what they were."""

from functools import lru_cache
from pathlib import Path

from resight.configs import ResightError
from resight.memory import Memory
from resight.memory.queries.footage import last_timed_frame
from resight.memory.queries.lookup import find_video
from resight.memory.store.database import reader
from resight.models.interface import Image
from resight.pipeline.checkpoint.prior import reopen
from resight.pipeline.sources import Source

KEPT_SOURCES = 16  # opening one hashes its file


def read_frame(memory: Memory, video_id: int, number: int) -> Image:
    with reader(memory.path).connect() as connection:
        video = find_video(connection, video_id)
        start = last_timed_frame(connection, video.id, number)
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
    for frame in source.frames(*start):
        if frame.number == number:
            return frame.image
    raise ResightError(f"frame {number} of {path} cannot be read; try another")


@lru_cache(KEPT_SOURCES)
def _open(db: Path, video_id: int, modified: int) -> Source | None:
    with reader(db).connect() as connection:
        return reopen(connection, find_video(connection, video_id))
