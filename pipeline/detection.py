"""Running the config's detectors over frames, ahead of whoever uses the result."""

import logging
import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, compress, pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from resight.configs.errors import ResightError, suggest
from resight.configs.schema import OTHER_CLASSES, Config
from resight.models.detectors import load_detector
from resight.models.interface import Detections, Detector, Image
from resight.pipeline.frame import Frame
from resight.pipeline.motchallenge import read_detections
from resight.pipeline.perception import Lane
from resight.pipeline.schedule import Schedule
from resight.pipeline.tracking import MIN_SCORE

LOOKAHEAD = 2  # batches in work at once, so that the hardware never waits for one
STRIDE_WITNESSES = 3  # equal steps between a file's frames, to show that it skips those between
NO_PIXELS = np.empty((0, 0, 3), np.uint8)

logger = logging.getLogger(__name__)

Detected = tuple[Frame, Sequence[Detections | None]]  # None from a detector that skipped it
In = TypeVar("In")
Out = TypeVar("Out")


class Detectors:
    """All of a config's detectors, sharing one decode."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._all = [load_detector(each, config.runtime) for each in config.detector]
        self._adaptive = [each.schedule == "adaptive" for each in config.detector]
        adaptive = compress(config.detector, self._adaptive)
        self._interval = min(
            (each.interval for each in adaptive), default=0
        )  # of their one schedule
        self.labels = [label for detector in self._all for label in detector.labels]
        self.batch_size = max(detector.batch_size for detector in self._all)
        check_classes(config, self.labels)

    def lanes(self) -> list[Lane]:
        return [
            Lane(each.min_score or detector.min_score, detector.query_space)
            for each, detector in zip(self._config.detector, self._all, strict=True)
        ]

    def detect(self, images: Sequence[Image]) -> list[Sequence[Detections]]:
        """For each image, each detector's detections."""
        return list(zip(*(detector.detect(images) for detector in self._all), strict=True))

    def over(
        self, frames: Iterator[Frame], schedule: Schedule | None = None
    ) -> Generator[Detected, None, None]:
        """Detect by the schedule, and in the last frame. `schedule` is the frame before's."""
        batches = self._batches(self._planned(frames, schedule), self.batch_size)
        # After each small job, the spare threads of BLAS and FAISS spin on the detectors' cores.
        with threadpool_limits(1):
            for batch in _map_ahead(self.where_due, batches):
                yield from batch

    def plan(self, frame: Frame, schedule: Schedule | None) -> Frame:
        """The frame with its schedule, given that of the frame before."""
        if not any(self._adaptive):
            return frame
        schedule = schedule or Schedule(self._interval)
        return replace(frame, schedule=schedule.after(frame.time, frame.image))

    def where_due(self, frames: Sequence[Frame]) -> list[Detected]:
        """Run each detector on those of the planned frames that are due for it."""
        lanes = []
        for detector, adaptive in zip(self._all, self._adaptive, strict=True):
            due = [not adaptive or is_due(frame) for frame in frames]
            found = iter(self._run(detector, list(compress(frames, due))))
            lanes.append([next(found) if wanted else None for wanted in due])
        return list(zip(frames, zip(*lanes, strict=True), strict=True))

    def catch_up(self, frame: Frame) -> list[Detections | None]:
        """Run the detectors that skipped this frame."""
        pairs = zip(self._all, self._adaptive, strict=True)
        return [self._run(each, [frame])[0] if skipped else None for each, skipped in pairs]

    def _run(self, detector: Detector, frames: Sequence[Frame]) -> list[Detections]:
        return detector.detect([frame.image for frame in frames])

    def _planned(self, frames: Iterator[Frame], schedule: Schedule | None) -> Iterator[Frame]:
        for frame, following in pairwise(chain(frames, [None])):
            assert frame
            planned = self.plan(frame, schedule)
            schedule = planned.schedule
            if schedule and not following:
                planned = replace(planned, schedule=replace(schedule, due=True))
            yield planned

    def _batches(self, frames: Iterator[Frame], size: int) -> Iterator[list[Frame]]:
        """Runs of frames, of which `size` need detecting. The rest wait without their pixels."""
        batch, needed = [], 0
        for frame in frames:
            skipped = all(self._adaptive) and not is_due(frame)
            batch.append(replace(frame, image=NO_PIXELS) if skipped else frame)
            needed += not skipped
            if needed == size:
                yield batch
                batch, needed = [], 0
        if batch:
            yield batch


class DetectionFile:
    """A user's own boxes, in place of a detector. They are of the config's class, if it has one."""

    def __init__(self, path: str | Path, config: Config) -> None:
        self._config = config
        self._labels = config.classes if len(config.classes) == 1 else ("object",)
        self._frames = read_detections(path, *self._labels)
        self._path = path

    def lanes(self) -> list[Lane]:
        return [own_lane(self._config, self._labels)]

    def over(
        self, frames: Iterator[Frame], schedule: Schedule | None = None
    ) -> Generator[Detected, None, None]:
        """The file has its own schedule: every frame, or every Nth."""
        nothing = Detections.of([], labels=self._labels)
        stride, last = _stride(list(self._frames)), max(self._frames, default=0)
        frame = None
        for frame in frames:
            skipped = (frame.number - last) % stride
            yield frame, [None if skipped else self._frames.get(frame.number, nothing)]
        if frame and last > frame.number:
            logger.warning("%s goes on to frame %d, past the video's end", self._path, last)


def is_due(frame: Frame) -> bool:
    return not frame.schedule or frame.schedule.due


def _stride(numbers: Sequence[int]) -> int:
    """N, if these rising frame numbers plainly come from looking at every Nth frame; else 1."""
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    stride = math.gcd(*steps)
    return stride if steps.count(stride) >= STRIDE_WITNESSES else 1


def own_lane(config: Config, labels: Sequence[str]) -> Lane:
    """The lane for detections that the user brings."""
    check_classes(config, labels)
    return Lane(config.detector[0].min_score or MIN_SCORE, query_space="query-own")


def check_classes(config: Config, labels: Sequence[str]) -> None:
    """Refuse a class that no detector knows, which would otherwise just never be found."""
    named = {"classes": config.classes, "embedder": config.embedder.keys() - {OTHER_CLASSES}}
    known = {label.casefold() for label in labels}
    for key, names in named.items():
        for name in names:
            if name not in known:
                raise ResightError(f"{key}: no detector finds {name!r}; {suggest(name, labels)}")


def _map_ahead(work: Callable[[In], Out], items: Iterable[In]) -> Iterator[Out]:
    """`map`, with the next results made in the background while this one is used."""
    with ThreadPoolExecutor(LOOKAHEAD) as pool:
        pending: deque[Future[Out]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > LOOKAHEAD:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()
