"""The tracker alone, from a file of detections to MOTChallenge lines. It needs no video."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from resight.common.boxes import MOT_FIRST_PIXEL, Array, sizes
from resight.common.errors import ResightError
from resight.models.interface import Detections
from resight.pipeline.detection.motchallenge import check_tracks_can_start, read_detections
from resight.pipeline.tracking import MIN_SCORE, Tracker


def track_file(path: Path | str, fps: float, min_score: float = MIN_SCORE) -> Iterator[str]:
    """Track a file of detections online, and yield MOTChallenge lines without their line ends."""
    if not 0 < fps < math.inf:
        raise ResightError(f"the frame rate is {fps}; give the video's frames a second, such as 30")
    frames = read_detections(path)
    check_tracks_can_start(frames, min_score, path, "--min-score")
    return track_frames(frames, fps, min_score)


def track_frames(
    frames: dict[int, Detections], fps: float, min_score: float = MIN_SCORE
) -> Iterator[str]:
    """As `track_file`, for detections that are already read."""
    tracker = Tracker(min_score)
    numbers: dict[int, int] = {}  # given out as tracks are shown, so that a false box uses up none
    first = previous = min(frames, default=1)
    for frame, detections in frames.items():
        if frame > previous + 1:  # the frames between had no boxes
            tracker.update(detections[np.empty(0, np.intp)], (frame - 1 - first) / fps)
        previous = frame
        for link in tracker.update(detections, (frame - first) / fps):
            if link.confirmed or frame == first:  # nothing can be confirmed in the first
                number = numbers.setdefault(link.track, len(numbers) + 1)
                yield _line(frame, number, link.box, detections.scores[link.detection])
        for track, box in tracker.hidden().items():
            yield _line(frame, numbers[track], box, score=0)


def _line(frame: int, track: int, box: Array, score: float) -> str:
    place = ",".join(f"{value:.2f}" for value in (*(box[:2] + MOT_FIRST_PIXEL), *sizes(box)))
    return f"{frame},{track},{place},{score:.3f},-1,-1,-1"
