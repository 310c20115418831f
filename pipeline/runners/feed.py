"""A video that the caller feeds a frame at a time."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from threadpoolctl import ThreadpoolController

from resight.configs import ResightError
from resight.memory.records import Event
from resight.models.interface import Detections, Image, are_normalised
from resight.pipeline.detection.detectors import Detectors
from resight.pipeline.runners.retention import RetentionPolicy
from resight.pipeline.session import Result, Session
from resight.pipeline.sources.frame import Frame
from resight.pipeline.sources.source import check_size


class Feed:
    """Made by `Pipeline.feed`."""

    def __init__(
        self,
        begin: Callable[[Image, Detections | None], Session],
        detectors: Callable[[], Detectors],
        keeper: RetentionPolicy,
    ) -> None:
        self.last_events: list[Event] = []  # those that the end of the video brought
        self._begin = begin
        self._detectors = detectors  # not loaded for a caller who brings detections
        self._keeper = keeper
        self._threads = ThreadpoolController()
        self._recording: Session | None = None
        self._previous: Frame | None = None
        self._labels: tuple[str, ...] | None = None  # of the caller's detections
        self._in_pixels = False  # whether the caller's boxes have been seen to be
        self._sound = True  # False while a step is half done

    def step(self, image: Image, time: float, detections: Detections | None = None) -> Result:
        """Take an RGB frame at `time` seconds, with the caller's own detections if given."""
        previous = self._previous
        frame = Frame(previous.number + 1 if previous else 1, float(time), image)
        self._check(frame, detections)
        found: Sequence[Detections | None] = [detections]
        if detections is None:
            frame = self._detectors().plan(frame, previous.schedule if previous else None)
            [(_, found)] = self._detectors().where_due([frame])
        self._recording = self._recording or self._begin(image, detections)
        self._sound = False
        with self._threads.limit(limits=1):  # only here: the caller's own work may want them
            result = self._recording.add(frame, found)
        self._keeper.tend_alone(self._recording)
        self._sound, self._previous = True, frame
        return result

    def close(self) -> None:
        if self._recording and self._sound:
            self._sound = False
            if self._previous and not self._previous.due:  # only now known to be the last
                detected = self._detectors().catch_up(self._previous)
                self.last_events += self._recording.add(self._previous, detected).events
            self.last_events += self._recording.finish().events

    def _check(self, frame: Frame, detections: Detections | None) -> None:
        image, previous = frame.image, self._previous
        if not self._sound:
            raise ResightError("this feed has ended; start another")
        if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.shape[2:] != (3,):
            raise ResightError("a frame must be a uint8 array of shape (height, width, 3), in RGB")
        check_size("a frame", image.shape[1], image.shape[0])
        if previous and image.shape != previous.image.shape:
            raise ResightError(f"a frame's shape is {image.shape}; resize it to that of the first")
        if not 0 <= frame.time < math.inf or (previous and frame.time <= previous.time):
            raise ResightError(f"a frame's time is {frame.time}; give rising seconds from 0 on")
        labels = None if detections is None else detections.labels
        if previous and labels != self._labels:
            raise ResightError("give detections with the same labels for every frame, or for none")
        self._labels = labels
        # Only the first boxes are judged: later, a lone speck in the corner must not end the video.
        if detections is not None and not self._in_pixels:
            if are_normalised(detections.boxes):
                raise ResightError(
                    "these boxes are in 0 to 1 coordinates; multiply them by the frame's width "
                    "and height, to give left, top, right and bottom in pixels"
                )
            self._in_pixels = bool(detections.boxes.any())
