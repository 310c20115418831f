"""One instant, as it falls in every video at once."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import (
    ColumnElement,
    Connection,
    case,
    func,
    select,
    tuple_,
)

from resight.configs import ResightError
from resight.memory.queries.filters import Condition, require_clock
from resight.memory.queries.lookup import WhichVideo, find_video, fold
from resight.memory.store.schema import sightings, videos
from resight.memory.store.times import ROUNDING, When, format_seconds, parse_time
from resight.memory.store.visits import VISIT_GAP_SECONDS

FOREVER = 1e12  # seconds
OVERRUN_SECONDS = 1.0  # a player shows a video as a little longer than its last frame's time


@dataclass(frozen=True)
class Instant:
    """A point in the order of things, as `timeline.rank` gives it."""

    position: float
    video_id: int = 0
    time: float = 0

    def in_each_video(self) -> ColumnElement[float]:
        """This instant, as a time in each row of `videos`."""
        earlier = tuple_(videos.c.follows, videos.c.id) < (self.position, self.video_id)
        return ROUNDING + case(
            (videos.c.id == self.video_id, self.time),
            (videos.c.start.is_not(None), self.position - videos.c.start),
            (earlier, FOREVER),
            else_=-FOREVER,
        )


def find_instant(connection: Connection, when: When | None, video: WhichVideo | None) -> Instant:
    """With no time, the latest instant of the video, or of the whole memory."""
    time = None if when is None or fold(str(when)) == "now" else parse_time(when)
    if isinstance(time, datetime):
        require_clock(connection)
        if video is not None:
            find_video(connection, video)  # a clock needs none, but a wrong one is still a mistake
        return Instant(time.timestamp())
    if time is None and video is None:
        end = func.coalesce(videos.c.start + videos.c.duration, videos.c.follows)
        video = connection.scalar(select(videos.c.id).order_by(end.desc(), videos.c.id.desc()))
        if video is None:
            return Instant(0)
    row = find_video(connection, video)
    if time is not None and time > row.duration + OVERRUN_SECONDS:
        raise ResightError(
            f"{row.name} ends at {format_seconds(row.duration)}; give an earlier time, or `now`"
        )
    time = row.duration if time is None else min(time, row.duration)
    return Instant(row.follows if row.start is None else row.start + time, row.id, time)


def in_view_at(time: ColumnElement[float]) -> Condition:
    """A sighting that has begun lasts until `time`, or its visit does."""
    later = sightings.alias()
    resumes = select(later.c.id).where(
        later.c.object_id == sightings.c.object_id,
        later.c.video_id == sightings.c.video_id,
        later.c.first_time.between(time, sightings.c.last_time + VISIT_GAP_SECONDS),
    )
    may_resume = ~videos.c.finished & (
        sightings.c.last_time + VISIT_GAP_SECONDS >= videos.c.duration
    )
    lasts = time <= sightings.c.last_time + 2 * ROUNDING
    recent = time <= sightings.c.last_time + VISIT_GAP_SECONDS
    return recent & (lasts | may_resume | resumes.correlate_except(later).exists())
