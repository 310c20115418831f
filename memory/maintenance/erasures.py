"""What was forgotten of each file, so that running the file again does not bring it back.

An erasure is a stretch of time or a rough trajectory. It has no picture, vector, label or name.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, delete, insert, select

from resight.memory.store.schema import boxes, erasures, sightings, videos

TRAJECTORY_STEP_SECONDS = 0.2  # between the boxes that are kept of a forgotten sighting

_COLUMNS = boxes.c["time", "left", "top", "right", "bottom"]
_FROM_A_FILE = videos.c.fingerprint.is_not(None) & videos.c.path.is_not(None)  # not a stream


@dataclass(frozen=True)
class Erased:
    """All that was forgotten of one file. It is false if nothing was."""

    until: float = 0  # seconds; everything earlier
    trajectories: Sequence[NDArray[np.float32]] = ()  # each (N, 5): a time and a box's edges
    video_id: int | None = None  # that the file had, if all of it was forgotten

    def __bool__(self) -> bool:
        return bool(self.until or self.trajectories)


def erased_from(connection: Connection, fingerprint: str) -> Erased:
    own = select(erasures).where(erasures.c.fingerprint == fingerprint).order_by(erasures.c.id)
    rows = connection.execute(own).all()
    return Erased(
        max((row.until for row in rows if row.trajectory is None), default=0),
        [row.trajectory.reshape(-1, len(_COLUMNS)) for row in rows if row.trajectory is not None],
        max((row.video_id for row in rows if row.whole), default=None),
    )


def erase_object(connection: Connection, object_id: int) -> None:
    own = connection.execute(
        select(*sightings.c["id", "video_id", "last_time"], videos.c.fingerprint)
        .join(videos)
        .where(sightings.c.object_id == object_id, _FROM_A_FILE)
    )
    for row in own.all():
        query = select(*_COLUMNS).where(boxes.c.sighting_id == row.id).order_by(boxes.c.frame)
        path = np.array([tuple(box) for box in connection.execute(query)])
        _, kept = np.unique(path[:, 0] // TRAJECTORY_STEP_SECONDS, return_index=True)
        erasure = {"fingerprint": row.fingerprint, "video_id": row.video_id, "until": row.last_time}
        trajectory = path[np.union1d(kept, [len(path) - 1])]
        connection.execute(insert(erasures), erasure | {"trajectory": trajectory})


def erase_until(
    connection: Connection,
    time: ColumnElement[float],
    whole: ColumnElement[bool],
    chosen: ColumnElement[bool],
) -> None:
    """Erase the `chosen` videos up to `time`. All three are expressions on a row of `videos`."""
    columns = videos.c.fingerprint, videos.c.id.label("video_id"), time.label("until")
    query = select(*columns, whole.label("whole")).where(chosen, _FROM_A_FILE)
    for erasure in connection.execute(query).all():
        covered = erasures.c.fingerprint == erasure.fingerprint, erasures.c.until <= erasure.until
        connection.execute(delete(erasures).where(*covered))
        connection.execute(insert(erasures), erasure._asdict())


def lift_erasures(connection: Connection, fingerprint: str) -> None:
    connection.execute(delete(erasures).where(erasures.c.fingerprint == fingerprint))
