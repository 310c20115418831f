"""One unbroken connection to a camera, which becomes one video."""

import threading
from datetime import UTC, datetime, timedelta
from time import monotonic

import av
from av.video.reformatter import VideoReformatter

from resight.pipeline.sources.display import Display
from resight.pipeline.sources.frame import Frame

MIN_FRAME_GAP_SECONDS = 0.001  # between two frames that came at once


class CameraConnection:
    """Holds only the newest picture, so whatever the run cannot keep up with is dropped.

    Frames are timed as they arrive. A camera's own stamps drift and jump, or are missing.
    """

    def __init__(self, display: Display) -> None:
        self.display = display
        self.over = False
        self.start: datetime | None = None  # the clock time of the first frame taken
        self.origin = 0.0  # the same moment, by `time.monotonic`
        self.frames = 0  # from that one to the last taken, dropped ones included
        self.taken = 0
        self._lock = threading.Lock()
        self._newest: tuple[av.VideoFrame, float, int] | None = None
        self._received = self._before = 0
        self._time = -MIN_FRAME_GAP_SECONDS
        self._reformatter = VideoReformatter()

    @property
    def dropped(self) -> int:
        return self.frames - self.taken

    @property
    def has_frame(self) -> bool:
        return self._newest is not None

    def offer(self, picture: av.VideoFrame | None) -> None:
        with self._lock:
            self._received += 1
            if picture:
                self._newest = picture, monotonic(), self._received

    def take(self) -> Frame:
        with self._lock:
            assert self._newest
            (picture, arrived, number), self._newest = self._newest, None
        if not self.start:
            self.start = datetime.now(UTC) - timedelta(seconds=monotonic() - arrived)
            self.origin, self._before = arrived, number - 1
        self.frames, self.taken = number - self._before, self.taken + 1
        self._time = max(round(arrived - self.origin, 3), self._time + MIN_FRAME_GAP_SECONDS)
        return Frame(self.frames, self._time, self.display.show(picture, self._reformatter))
