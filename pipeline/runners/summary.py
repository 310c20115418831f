"""What a run found in one video."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from resight.memory.queries.footage import objects_by_verdict
from resight.memory.queries.listings import get_video
from resight.memory.records import VERDICTS, Video
from resight.memory.store import Connection
from resight.pipeline.checkpoint.prior import Prior


@dataclass(frozen=True)
class Summary:
    """A video's objects by verdict. One that was new and came back counts under both."""

    video: Video
    new: int
    seen_before: int
    unsure: int
    skipped: bool  # the memory already held this video
    resumed: int  # frames that had been run before
    changed: tuple[str, ...]  # the settings in which a skipped video's run differs from this one
    forgotten: bool = False  # it was skipped for that, and `video` has no frames
    partial_copy: bool = False  # it was skipped as the start of a longer file


def summarise(connection: Connection, video_id: int, resumed: int = 0) -> Summary:
    found = objects_by_verdict(connection, video_id)
    new, seen_before, unsure = (found.get(verdict, 0) for verdict in VERDICTS)
    return Summary(get_video(connection, video_id), new, seen_before, unsure, False, resumed, ())


def summarise_skipped(connection: Connection, prior: Prior, changed: Sequence[str]) -> Summary:
    if prior.row:
        summary = summarise(connection, prior.row.id, prior.row.frames)
        return replace(
            summary, skipped=True, changed=tuple(changed), partial_copy=prior.is_partial_copy
        )
    source = prior.source
    video = Video(
        id=prior.erased.video_id or 0,
        name=source.name,
        path=str(source.path.resolve()),
        camera=None,
        width=source.width,
        height=source.height,
        frames=0,
        duration=0,
        start=source.start,
        finished=True,
        objects=0,
    )
    return Summary(video, 0, 0, 0, skipped=True, resumed=0, changed=(), forgotten=True)
