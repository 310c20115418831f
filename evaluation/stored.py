"""Reading a video's boxes and verdicts out of a memory."""

import logging
from collections.abc import Callable
from functools import partial
from itertools import chain

import numpy as np
from sqlalchemy import Connection, func, select

from resight.common.boxes import Array
from resight.evaluation.clips import IOU, Clip, StoredVerdict, rows_of
from resight.evaluation.metrics.frames import Ints
from resight.memory.queries.filters import resolve
from resight.memory.queries.lookup import WhichVideo, find_video
from resight.memory.store.schema import boxes, events, objects, sightings, unscaled, views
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
    chosen = [sightings.c.video_id == video.id, *resolve(connection, {"label": label}).on_objects()]
    owned = sightings.join(objects, objects.c.id == sightings.c.object_id)
    labels = connection.scalars(
        select(objects.c.label).select_from(owned).where(*chosen).distinct()
    ).all()
    if len(labels) > 1:
        logger.warning("scoring all of %s; --label picks one", ", ".join(sorted(labels)))

    measures = map(unscaled, boxes.c["time", "left", "top", "right", "bottom"])
    query = select(boxes.c.frame, objects.c.id, sightings.c.id, *measures)
    rows = connection.execute(query.select_from(owned.join(boxes)).where(*chosen))
    table = np.fromiter(chain.from_iterable(rows), np.float64).reshape(-1, 8)
    frames, ids, owners = table[:, :3].T.astype(np.int64)
    return Clip(
        f"{video.name} ({video.id})",
        truth,
        rows_of(frames, ids, table[:, 4:]),
        _timing(frames, table[:, 3], video),
        iou,
        partial(_nearest_view, connection, owners, frames),
        owners,
        read_verdicts(connection, video.id),
    )


def read_verdicts(connection: Connection, video_id: int) -> dict[int, StoredVerdict]:
    """The verdict of each of a video's sightings."""
    ask = connection.execute
    merged = select(objects.c.id, objects.c.successor_id).where(objects.c.successor_id.is_not(None))
    successors = {row.id: row.successor_id for row in ask(merged)}
    revisions = select(events.c.sighting_id, func.max(events.c.time).label("time")).where(
        events.c.video_id == video_id, events.c.type == "revised"
    )
    revised = {row.sighting_id: row.time for row in ask(revisions.group_by(events.c.sighting_id))}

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

    here = select(sightings).where(sightings.c.video_id == video_id)
    return {row.id: verdict(row) for row in ask(here)}


def _timing(frames: Ints, times: Array, video: AnyRow) -> Callable[[Ints], Array]:
    """Exact wherever a box is stored, so it holds at a variable frame rate too."""
    numbers, firsts = np.unique(np.r_[frames, video.frames, 1], return_index=True)
    known = np.r_[times, video.duration, 0][firsts]
    return lambda wanted: np.interp(wanted, numbers, known)


def _nearest_view(connection: Connection, owners: Ints, frames: Ints, row: int) -> bytes | None:
    own = select(views.c.crop).where(views.c.sighting_id == int(owners[row]))
    return connection.scalar(own.order_by(func.abs(views.c.frame - int(frames[row]))).limit(1))
