"""Detecting in a video from any frame on, with the results that an unbroken run gets."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from resight.common.errors import ResightError
from resight.pipeline.detection.detection_file import DetectionFile
from resight.pipeline.detection.detectors import Detected, Detectors
from resight.pipeline.detection.schedule import PlannedFrame
from resight.pipeline.sources import Source, VideoError
from resight.pipeline.sources.frame import Frame, FrameTime

DetectionSource = Detectors | DetectionFile


@contextmanager
def detected_after(
    video: Source, detector: DetectionSource, last: FrameTime, bookmark: PlannedFrame | None
) -> Iterator[Iterator[Detected]]:
    """The frames after the `last` that was run. Detection restarts at the `bookmark` before it."""
    start = (bookmark.number, bookmark.time) if bookmark else (max(last.frame, 1), last.time)
    with closing(detector.over(_frames(video, *start), bookmark)) as detected:
        yield (
            (frame, found)
            for frame, found in detected
            if frame.number > last.frame and (frame.time > last.time or not last.frame)
        )


def _frames(video: Source, first: int, time: float) -> Iterator[Frame]:
    try:
        yield from video.frames(first, time)
    except ResightError as error:
        raise VideoError(str(error)) from error
