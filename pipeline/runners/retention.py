"""Holding the memory to the config's `retention` during a run."""

import logging
import math
import time
from collections.abc import Collection

from resight.configs.schema import RetentionConfig
from resight.memory.maintenance import retention
from resight.memory.store.schema import videos
from resight.pipeline.session import Recording

ROUND_EVERY = 5.0  # seconds of video between looks at the memory's size
OVERDUE = 0.02  # share of the age by which footage may outstay it
MOST_OVERDUE = 60.0  # seconds; more would make a batch so large that the run had to wait for it

logger = logging.getLogger(__name__)


class Keeper:
    def __init__(self, config: RetentionConfig) -> None:
        self._age, self._size = config.age, config.size
        self._looked = self._aged = -math.inf
        self._warned = False

    def due(self, now: float) -> bool:
        """`now` is in seconds of the run."""
        return bool(self._age or self._size) and now - self._looked >= ROUND_EVERY

    def tend_alone(self, recording: Recording) -> None:
        """For a video that runs by itself. Call it between steps."""
        if self.due(recording.time):
            recorder = recording.recorder
            recorder.flush()
            recorder.change(videos, recorder.video_id, duration=recording.time)
            self.tend(recording.time, [recording])

    def tend(self, now: float, recordings: Collection[Recording]) -> None:
        """Expire what is too old or too much. `recordings` are all that run, fully written."""
        self._looked = now
        first, *_ = recordings
        connection = first.recorder.connection
        spared = {sighting for each in recordings for sighting in each.in_hand()}
        if self._age and now - self._aged >= min(OVERDUE * self._age, MOST_OVERDUE):
            self._aged = now
            retention.expire(connection, _older_than(self._age, first), spared)
            first.gallery.forget_expired()
        if self._size and retention.used_bytes(connection) > self._size:
            retention.shrink(connection, self._size, spared)
            first.gallery.forget_expired()
            if retention.used_bytes(connection) > self._size and not self._warned:
                self._warned = True
                logger.warning("retention.size is too small for what cannot expire; raise it")


def _older_than(age: float, recording: Recording) -> retention.Cutoff:
    """Counted from the moment being run, so that old footage is not erased as it goes in."""
    recorder, moment = recording.recorder, recording.time
    if recorder.start is None:
        return retention.before_time(recorder.video_id, moment - age)
    return retention.before_clock(min(recorder.start + moment, time.time()) - age)
