"""Sharing the detectors among cameras, always on their newest frames."""

import math
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from time import monotonic
from weakref import WeakKeyDictionary

from resight.pipeline.detection.detectors import Detected, Detectors
from resight.pipeline.detection.schedule import PlannedFrame, Schedule
from resight.pipeline.runners.live.camera import Camera
from resight.pipeline.runners.live.connection import CameraConnection

MAX_SLEEP_SECONDS = 0.1  # after which the run wakes even if nothing has come


@dataclass
class _PendingBatch:
    cameras: list[Camera]
    detected: Future[list[Detected]]


class Sampler:
    """A frame is taken only when the hardware is free for it, so none ever waits in a queue."""

    def __init__(
        self, cameras: Sequence[Camera], detectors: Detectors, pool: Executor, news: threading.Event
    ) -> None:
        self._detectors = detectors
        self._pool = pool
        self._news = news
        self._served = dict.fromkeys(cameras, -math.inf)  # when each last gave a frame
        self._schedules: WeakKeyDictionary[CameraConnection, Schedule | None] = WeakKeyDictionary()
        self._batches: deque[_PendingBatch] = deque()
        self._latency = 0.0  # seconds that the last batch took

    def collect(self) -> list[tuple[Camera, Detected]]:
        """Wait a moment, return the frames that have been detected in, and start on the next."""
        self._news.wait(MAX_SLEEP_SECONDS)
        self._news.clear()
        done: list[tuple[Camera, Detected]] = []
        while self._batches and self._batches[0].detected.done():
            batch = self._batches.popleft()
            done += zip(batch.cameras, batch.detected.result(), strict=True)
        if cameras := self._next_cameras():
            future = self._pool.submit(self._detect, [self._take(camera) for camera in cameras])
            future.add_done_callback(lambda _: self._news.set())
            self._batches.append(_PendingBatch(cameras, future))
        return done

    def is_through(self, camera: Camera) -> bool:
        """Has the camera's oldest connection ended, and been collected to its last frame?"""
        if not camera.connections or any(camera in batch.cameras for batch in self._batches):
            return False
        return camera.connections[0].over and not camera.connections[0].has_frame

    def _next_cameras(self) -> list[Camera]:
        """Those that have waited longest. One camera's frames are spread out, not run in pairs."""
        capacity = self._detectors.batch_size
        room = capacity - sum(len(batch.cameras) for batch in self._batches)
        rested = monotonic() - self._latency / capacity
        ready = [
            camera
            for camera, served in self._served.items()
            if served <= rested and camera.connections and camera.connections[0].has_frame
        ]
        return sorted(ready, key=self._served.__getitem__)[:room]

    def _take(self, camera: Camera) -> PlannedFrame:
        connection, self._served[camera] = camera.connections[0], monotonic()
        frame = self._detectors.plan(connection.take(), self._schedules.get(connection))
        self._schedules[connection] = frame.schedule
        return frame

    def _detect(self, frames: list[PlannedFrame]) -> list[Detected]:
        began = monotonic()
        detected = self._detectors.where_due(frames)
        # At most doubled, since a network's first call also compiles it.
        self._latency = min(monotonic() - began, 2 * self._latency + MAX_SLEEP_SECONDS)
        return detected
