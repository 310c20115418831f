"""Reading a video's boxes and verdicts out of a memory."""

import logging
from collections.abc import Callable

import numpy as np

from resight.common.boxes import Array
from resight.evaluation.clips import IOU, Clip, StoredVerdict, rows_of
from resight.evaluation.metrics.frames import Ints
from resight.memory.queries import footage
from resight.memory.queries.lookup import WhichVideo, find_video
from resight.memory.store import Connection
from resight.memory.store.timeline import AnyRow
from resight.pipeline.detection.motchallenge import Rows

logger = logging.getLogger(__name__)


def clip_of_memory(
    connection: Connection,
    which: WhichVideo | None,
    truth: Rows,
    iou: float = IOU,
    label: str | None = None,
) -> Clip:
    """One video, with the objects of that `label` or all. Its pictures need the `connection`."""
    video = find_video(connection, which)
    if truth.frames.max(initial=0) > video.frames:
        logger.warning(
            "the ground truth goes on past frame %d, the last that was run of %s",
            video.frames,
            video.name,
        )
    labels = footage.labels_in(connection, video.id, label)
    if len(labels) > 1:
        logger.warning("scoring all of %s; --label picks one", ", ".join(sorted(labels)))

    table = footage.box_table(connection, video.id, label)
    frames, ids, owners = table[:, :3].T.astype(np.int64)
    return Clip(
        f"{video.name} ({video.id})",
        truth,
        rows_of(frames, ids, table[:, 4:]),
        _timing(frames, table[:, 3], video),
        iou,
        lambda row: footage.nearest_crop(connection, int(owners[row]), int(frames[row])),
        owners,
        read_verdicts(connection, video.id),
    )


def read_verdicts(connection: Connection, video_id: int) -> dict[int, StoredVerdict]:
    """The verdict of each of a video's sightings."""
    successors, revised = (
        footage.successors(connection),
        footage.last_revisions(connection, video_id),
    )

    def verdict(row: AnyRow) -> StoredVerdict:
        kept = row.first_object_id == row.object_id
        return StoredVerdict(
            row.first_object_id,
            {"first": row.first_verdict == "unsure", "final": row.verdict == "unsure"},
            row.decided_time,
            row.decided_time if kept else revised.get(row.id),
            # A join may have been made on another sighting's evidence, or by a person.
            max((s for s in (row.score, row.threshold) if s is not None), default=0.0),
            {successors.get(other, other): s for other, s in reversed(row.candidates or [])},
        )

    return {row.id: verdict(row) for row in footage.sighting_rows(connection, video_id)}


def _timing(frames: Ints, times: Array, video: AnyRow) -> Callable[[Ints], Array]:
    """Exact wherever a box is stored, so it holds at a variable frame rate too."""
    numbers, firsts = np.unique(np.r_[frames, video.frames, 1], return_index=True)
    known = np.r_[times, video.duration, 0][firsts]
    return lambda wanted: np.interp(wanted, numbers, known)
