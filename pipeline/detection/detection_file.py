"""A user's own boxes, in place of a detector."""

import logging
import math
from collections.abc import Generator, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from resight.configs.schema import Config
from resight.models.interface import Detections
from resight.pipeline.detection.detectors import Detected
from resight.pipeline.detection.motchallenge import check_tracks_can_start, read_detections
from resight.pipeline.detection.schedule import PlannedFrame
from resight.pipeline.detection.spec import DetectorSpec, own_boxes_spec
from resight.pipeline.sources.frame import Frame

MIN_STRIDE_STEPS = 3  # equal steps between a file's frames, to show that it skips those between

logger = logging.getLogger(__name__)


class DetectionFile:
    """A MOTChallenge file. Its boxes are of the config's class, if it has one."""

    def __init__(self, path: str | Path, config: Config) -> None:
        self._config = config
        self._labels = config.classes if len(config.classes) == 1 else ("object",)
        self._frames = read_detections(path, *self._labels)
        self._path = path

    def specs(self) -> list[DetectorSpec]:
        spec = own_boxes_spec(self._config, self._labels)
        min_score = spec.min_score_of(self._labels[0])
        check_tracks_can_start(self._frames, min_score, self._path, "detector.min_score")
        return [spec]

    def over(
        self, frames: Iterator[Frame], bookmark: PlannedFrame | None = None
    ) -> Generator[Detected]:
        """The file has its own schedule: every frame, or every Nth."""
        nothing = Detections.of([], labels=self._labels)
        stride, last = _stride(list(self._frames)), max(self._frames, default=0)
        frame = None
        for frame in frames:
            skipped = (frame.number - last) % stride
            found = None if skipped else self._frames.get(frame.number, nothing)
            yield PlannedFrame(frame.number, frame.time, frame.image), [found]
        if frame and last > frame.number:
            logger.warning("%s goes on to frame %d, past the video's end", self._path, last)


def _stride(numbers: Sequence[int]) -> int:
    """N, if these rising frame numbers plainly come from looking at every Nth frame; else 1."""
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    stride = math.gcd(*steps)
    return stride if steps.count(stride) >= MIN_STRIDE_STEPS else 1
