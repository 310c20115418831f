"""Running detectors over frames, ahead of whoever uses the result."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import batched, chain, compress, pairwise

from threadpoolctl import threadpool_limits

from resight.configs.schema import Config
from resight.models.interface import Detections, Image
from resight.models.own import OwnDetector
from resight.pipeline.detection.classes import keep_classes
from resight.pipeline.detection.loading import load_detectors
from resight.pipeline.detection.schedule import PlannedFrame, Schedule
from resight.pipeline.detection.spans import FrameDetections, agree, fill_in, spans
from resight.pipeline.detection.spec import DetectorSpec
from resight.pipeline.sources.frame import Frame

LOOKAHEAD = 2  # batches in work at once, so that the hardware never waits for one

Detected = tuple[PlannedFrame, FrameDetections]
Pending = Future[list[Detected]]


class Detectors:
    """A config's detectors and the caller's own, sharing one decode."""

    def __init__(self, config: Config, own: Sequence[OwnDetector] = ()) -> None:
        loaded = load_detectors(config, own)
        self._all = [each.model for each in loaded]
        self._specs = [each.spec for each in loaded]
        self._adaptive = [each.config.schedule == "adaptive" for each in loaded]
        sharing = compress(loaded, self._adaptive)  # one schedule
        self._interval = min((each.config.interval for each in sharing), default=0)
        self.labels = [label for detector in self._all for label in detector.labels]
        self.batch_size = max(detector.batch_size for detector in self._all)

    def specs(self) -> list[DetectorSpec]:
        return self._specs

    def detect(self, images: Sequence[Image]) -> list[Sequence[Detections]]:
        """For each image, each detector's detections."""
        return list(zip(*(detector.detect(images) for detector in self._all), strict=True))

    def over(
        self, frames: Iterator[Frame], bookmark: PlannedFrame | None = None
    ) -> Generator[Detected]:
        """Detect by the schedule, and in the last frame. `frames` start at the `bookmark`."""
        planned = self._planned(frames, bookmark)
        cut = spans(planned) if all(self._adaptive) else ([frame] for frame in planned)
        pending: deque[Pending] = deque()
        before = None
        # After each small job, the spare threads of BLAS and FAISS spin on the detectors' cores.
        with threadpool_limits(1), ThreadPoolExecutor(2 * LOOKAHEAD) as pool:
            for batch in batched(cut, self.batch_size, strict=False):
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
        by_detector = []
        for detector, adaptive in zip(self._all, self._adaptive, strict=True):
            due = [not adaptive or frame.due for frame in frames]
            found = iter(detector.detect([frame.image for frame in compress(frames, due)]))
            by_detector.append([next(found) if wanted else None for wanted in due])
        return list(zip(frames, zip(*by_detector, strict=True), strict=True))

    def catch_up(self, frame: PlannedFrame) -> list[Detections | None]:
        """Run the detectors that skipped this frame."""
        pairs = zip(self._all, self._adaptive, strict=True)
        return [each.detect([frame.image])[0] if skipped else None for each, skipped in pairs]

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
        """All detectors must agree, so that a hand stays in step with what it holds."""
        return all(
            a is not None
            and b is not None
            and agree(keep_classes(a, spec.classes), keep_classes(b, spec.classes), spec.min_score)
            for spec, a, b in zip(self._specs, earlier, later, strict=True)
        )
