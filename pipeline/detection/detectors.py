"""Running the config's detectors over frames, ahead of whoever uses the result."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain, compress, islice, pairwise

from threadpoolctl import threadpool_limits

from resight.configs.schema import Config
from resight.models.detectors import load_detector
from resight.models.interface import Detections, Detector, Image
from resight.pipeline.detection.classes import check_classes, keep_classes
from resight.pipeline.detection.schedule import PlannedFrame, Schedule
from resight.pipeline.detection.spans import FrameDetections, agree, fill_in, spans
from resight.pipeline.detection.spec import DetectorSpec
from resight.pipeline.sources.frame import Frame

LOOKAHEAD = 2  # batches in work at once, so that the hardware never waits for one

Detected = tuple[PlannedFrame, FrameDetections]
Pending = Future[list[Detected]]


class Detectors:
    """All of a config's detectors, sharing one decode."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._all = [load_detector(each, config.runtime) for each in config.detector]
        self._adaptive = [each.schedule == "adaptive" for each in config.detector]
        sharing = compress(config.detector, self._adaptive)  # one schedule
        self._interval = min((each.interval for each in sharing), default=0)
        self.labels = [label for detector in self._all for label in detector.labels]
        self.batch_size = max(detector.batch_size for detector in self._all)
        check_classes(config, self.labels)

    def specs(self) -> list[DetectorSpec]:
        return [
            DetectorSpec(
                self._config.classes, each.min_score or detector.min_score, detector.query_space
            )
            for each, detector in zip(self._config.detector, self._all, strict=True)
        ]

    def detect(self, images: Sequence[Image]) -> list[Sequence[Detections]]:
        """For each image, each detector's detections."""
        return list(zip(*(detector.detect(images) for detector in self._all), strict=True))

    def over(
        self, frames: Iterator[Frame], bookmark: PlannedFrame | None = None
    ) -> Generator[Detected, None, None]:
        """Detect by the schedule, and in the last frame. `frames` start at the `bookmark`."""
        planned = self._planned(frames, bookmark)
        cut = spans(planned) if all(self._adaptive) else ([frame] for frame in planned)
        pending: deque[Pending] = deque()
        before = None
        # After each small job, the spare threads of BLAS and FAISS spin on the detectors' cores.
        with threadpool_limits(1), ThreadPoolExecutor(2 * LOOKAHEAD) as pool:
            while batch := list(islice(cut, self.batch_size)):
                ends = pool.submit(self.where_due, [span[-1] for span in batch])
                pending.append(pool.submit(self._between, [*chain(*batch)], before, ends))
                before = ends
                if len(pending) > LOOKAHEAD:
                    yield from pending.popleft().result()
            for future in pending:
                yield from future.result()

    def plan(self, frame: Frame, previous: Schedule | None) -> PlannedFrame:
        """Decide whether a frame is due, given the schedule as of the frame before."""
        schedule = None
        if any(self._adaptive):
            schedule = (previous or Schedule(self._interval)).after(frame.time, frame.image)
        return PlannedFrame(frame.number, frame.time, frame.image, schedule)

    def where_due(self, frames: Sequence[PlannedFrame]) -> list[Detected]:
        """Run each detector on those of the planned frames that are due for it."""
        specs = []
        for detector, adaptive in zip(self._all, self._adaptive, strict=True):
            due = [not adaptive or frame.due for frame in frames]
            found = iter(self._run(detector, list(compress(frames, due))))
            specs.append([next(found) if wanted else None for wanted in due])
        return list(zip(frames, zip(*specs, strict=True), strict=True))

    def catch_up(self, frame: PlannedFrame) -> list[Detections | None]:
        """Run the detectors that skipped this frame."""
        pairs = zip(self._all, self._adaptive, strict=True)
        return [self._run(each, [frame])[0] if skipped else None for each, skipped in pairs]

    def _run(self, detector: Detector, frames: Sequence[PlannedFrame]) -> list[Detections]:
        return detector.detect([frame.image for frame in frames])

    def _planned(
        self, frames: Iterator[Frame], bookmark: PlannedFrame | None
    ) -> Iterator[PlannedFrame]:
        schedule = None
        for frame, following in pairwise(chain(frames, [None])):
            assert frame
            if bookmark and frame.number == bookmark.number:
                planned = PlannedFrame(frame.number, frame.time, frame.image, bookmark.schedule)
            else:
                planned = self.plan(frame, schedule)
            schedule = planned.schedule
            if schedule and not following:
                planned = replace(planned, schedule=replace(schedule, due=True))
            yield planned

    def _between(
        self, frames: list[PlannedFrame], before: Pending | None, ends: Pending
    ) -> list[Detected]:
        """Complete some spans, given what is in their last frames and in the frame `before`."""
        known = [*(before.result()[-1:] if before else ()), *ends.result()]
        bookmarks = {frame.number: found for frame, found in known}
        detections = fill_in(frames, bookmarks, self.where_due, self._agree)
        skipped = [None] * len(self._all)
        return [
            (
                replace(frame, is_bookmark=frame.number in bookmarks),
                detections.get(frame.number, skipped),
            )
            for frame in frames
        ]

    def _agree(self, earlier: FrameDetections, later: FrameDetections) -> bool:
        """All look at the same frames, or a hand and what it holds would seem out of step."""
        wanted = partial(keep_classes, classes=self._config.classes)
        return all(
            a is not None and b is not None and agree(wanted(a), wanted(b), spec.min_score)
            for spec, a, b in zip(self.specs(), earlier, later, strict=True)
        )
