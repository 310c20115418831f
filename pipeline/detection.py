"""Running the config's detectors over frames, ahead of whoever uses the result."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import TypeVar

from resight.configs.errors import ResightError, suggest
from resight.configs.schema import OTHER_CLASSES, Config
from resight.models.detectors import load_detector
from resight.models.interface import Detections, Image
from resight.pipeline.frame import Frame
from resight.pipeline.motchallenge import read_detections
from resight.pipeline.perception import Lane
from resight.pipeline.tracking import MIN_SCORE

LOOKAHEAD = 2  # batches in work at once, so that the hardware never waits for one

logger = logging.getLogger(__name__)

Detected = tuple[Frame, Sequence[Detections]]
In = TypeVar("In")
Out = TypeVar("Out")


class Detectors:
    """All of a config's detectors, sharing one decode."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._all = [load_detector(each, config.runtime) for each in config.detector]
        check_classes(config, [label for detector in self._all for label in detector.labels])

    def lanes(self) -> list[Lane]:
        return [
            Lane(each.min_score or detector.min_score, detector.query_space)
            for each, detector in zip(self._config.detector, self._all, strict=True)
        ]

    def detect(self, images: Sequence[Image]) -> list[Sequence[Detections]]:
        """For each image, each detector's detections."""
        return list(zip(*(detector.detect(images) for detector in self._all), strict=True))

    def over(self, frames: Iterator[Frame]) -> Generator[Detected, None, None]:
        def detect(batch: list[Frame]) -> Iterable[Detected]:
            return zip(batch, self.detect([frame.image for frame in batch]), strict=True)

        size = max(detector.batch_size for detector in self._all)
        for batch in _map_ahead(detect, iter(lambda: list(islice(frames, size)), [])):
            yield from batch


class DetectionFile:
    """A user's own boxes, in place of a detector. They are of the config's class, if it has one."""

    def __init__(self, path: str | Path, config: Config) -> None:
        self._config = config
        self._labels = config.classes if len(config.classes) == 1 else ("object",)
        self._frames = read_detections(path, *self._labels)
        self._path = path

    def lanes(self) -> list[Lane]:
        return [own_lane(self._config, self._labels)]

    def over(self, frames: Iterator[Frame]) -> Generator[Detected, None, None]:
        nothing = Detections.of([], labels=self._labels)
        for frame in frames:
            yield frame, [self._frames.get(frame.number, nothing)]
        if (last := max(self._frames, default=0)) > frame.number:
            logger.warning("%s goes on to frame %d, past the video's end", self._path, last)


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
    with ThreadPoolExecutor(1) as pool:
        pending: deque[Future[Out]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > LOOKAHEAD:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()
