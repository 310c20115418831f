"""What a run found in one video."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from resight.memory.listings import get_video
from resight.memory.records import VERDICTS, Video
from resight.memory.schema import sightings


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


def summarise(
    connection: Connection,
    video_id: int,
    resumed: int = 0,
    changed: Sequence[str] = (),
    skipped: bool = False,
) -> Summary:
    counts = select(sightings.c.verdict, func.count(sightings.c.object_id.distinct()))
    own = counts.where(sightings.c.video_id == video_id).group_by(sightings.c.verdict.concat(""))
    found = {verdict: count for verdict, count in connection.execute(own)}  # noqa: C416
    new, seen_before, unsure = (found.get(verdict, 0) for verdict in VERDICTS)
    video = get_video(connection, video_id)
    return Summary(video, new, seen_before, unsure, skipped, resumed, tuple(changed))
