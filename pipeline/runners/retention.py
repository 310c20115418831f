"""Holding the memory to the config's `retention` during a run."""

import logging
import math
import time
from collections.abc import Collection

from resight.configs.schema import RetentionConfig
from resight.memory.maintenance import retention
from resight.memory.writing.videos import update_video
from resight.pipeline.session import Session

CHECK_SECONDS = 5.0  # of video between checks of the memory's size
OVERDUE_SHARE = 0.02  # of the age, by which footage may outstay it
MAX_OVERDUE_SECONDS = 60.0  # more would make a batch so large that the run had to wait for it

logger = logging.getLogger(__name__)


class RetentionPolicy:
    def __init__(self, config: RetentionConfig) -> None:
        self._age, self._size = config.age, config.size
        self._checked = self._aged = -math.inf
        self._warned = False

    def due(self, now: float) -> bool:
        """`now` is in seconds of the run."""
        return bool(self._age or self._size) and now - self._checked >= CHECK_SECONDS

    def enforce_alone(self, session: Session) -> None:
        """For a video that runs by itself. Call it between steps."""
        if self.due(session.time):
            writer = session.writer
            writer.write_pending()
            update_video(writer.connection, writer.video_id, duration=session.time)
            self.enforce(session.time, [session])

    def enforce(self, now: float, sessions: Collection[Session]) -> None:
        """Expire what is too old or too much. `sessions` are all that run, fully written."""
        self._checked = now
        first, *_ = sessions
        connection = first.writer.connection
        spared = {sighting for each in sessions for sighting in each.open_sightings()}
        if self._age and now - self._aged >= min(OVERDUE_SHARE * self._age, MAX_OVERDUE_SECONDS):
            self._aged = now
            retention.expire(connection, _older_than(self._age, first), spared)
            first.gallery.forget_expired()
        if self._size and retention.used_bytes(connection) > self._size:
            retention.shrink(connection, self._size, spared)
            first.gallery.forget_expired()
            if retention.used_bytes(connection) > self._size and not self._warned:
                self._warned = True
                logger.warning("retention.size is too small for what cannot expire; raise it")


def _older_than(age: float, session: Session) -> retention.Cutoff:
    """Counted from the moment being run, so that old footage is not erased as it goes in."""
    writer, moment = session.writer, session.time
    if writer.start is None:
        return retention.before_time(writer.video_id, moment - age)
    return retention.before_clock(min(writer.start + moment, time.time()) - age)
