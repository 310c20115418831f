"""Holding the memory to the config's `retention` during a run."""

import logging
import math
import time
from collections.abc import Collection

from resight.configs.schema import RetentionConfig
from resight.memory.maintenance import retention
from resight.memory.store.schema import videos
from resight.pipeline.session import Session

CHECK_SECONDS = 5.0  # seconds of video between looks at the memory's size
OVERDUE_SHARE = 0.02  # share of the age by which footage may outstay it
MAX_OVERDUE_SECONDS = (
    60.0  # seconds; more would make a batch so large that the run had to wait for it
)

logger = logging.getLogger(__name__)


class RetentionPolicy:
    def __init__(self, config: RetentionConfig) -> None:
        self._age, self._size = config.age, config.size
        self._looked = self._aged = -math.inf
        self._warned = False

    def due(self, now: float) -> bool:
        """`now` is in seconds of the run."""
        return bool(self._age or self._size) and now - self._looked >= CHECK_SECONDS

    def tend_alone(self, session: Session) -> None:
        """For a video that runs by itself. Call it between steps."""
        if self.due(session.time):
            writer = session.writer
            writer.flush()
            writer.change(videos, writer.video_id, duration=session.time)
            self.tend(session.time, [session])

    def tend(self, now: float, sessions: Collection[Session]) -> None:
        """Expire what is too old or too much. `sessions` are all that run, fully written."""
        self._looked = now
        first, *_ = sessions
        connection = first.writer.connection
        spared = {sighting for each in sessions for sighting in each.in_hand()}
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
