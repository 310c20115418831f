"""From each frame's detections to the updates of tracks and their views."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

from resight.models.interface import Detections
from resight.pipeline.sources.frame import NO_PIXELS, Frame
from resight.pipeline.tracking import CameraMotion
from resight.pipeline.tracking.camera import CameraStep
from resight.pipeline.tracking.tracker import MAX_GAP_SECONDS
from resight.pipeline.tracklets.builder import DetectorSpec, TrackletBuilder
from resight.pipeline.tracklets.embedding import Embedders
from resight.pipeline.tracklets.masking import Mask
from resight.pipeline.updates import Step, TrackBox, Update

MIN_CLASS_SCORE = 0.1  # score for a wanted class, under which a box is something else


class Numbers(Iterator[int]):
    """1, 2, 3 and so on. Unlike `itertools.count`, it can be pickled."""

    _last = 0

    def __next__(self) -> int:
        self._last += 1
        return self._last


class Perceiver:
    def __init__(
        self,
        specs: Sequence[DetectorSpec],
        embedders: Embedders,
        classes: Sequence[str],
        mask: Mask | None = None,
    ) -> None:
        numbers, mask = Numbers(), mask or Mask()
        self.bookmark: Frame | None = None  # the latest, for a resumed run to detect from
        self._builders = [TrackletBuilder(spec, numbers, mask) for spec in specs]
        self._embedders = embedders
        self._classes = classes
        self._motion = CameraMotion()
        self._past: deque[tuple[int, float]] = deque()  # the frames that a gap may span

    def observe(self, frame: Frame, detections: Sequence[Detections | None]) -> Step:
        """Take a frame with each lane's detections in it, or None where a lane skipped it."""
        looked = any(found is not None for found in detections)
        camera = self._motion.update(frame.image) if looked else CameraStep()
        for builder, found in zip(self._builders, detections, strict=True):
            if camera.cut:
                builder.end_all()
            if found is None:
                builder.skip(frame, camera.warp)
            else:
                builder.follow(frame, keep_classes(found, self._classes), camera.warp, self._past)
        if frame.bookmark:
            self.bookmark = replace(frame, image=NO_PIXELS)
        self._past.append((frame.number, frame.time))
        while frame.time - self._past[0][1] > MAX_GAP_SECONDS:
            self._past.popleft()
        return Step(frame.number, frame.time, self._release(), camera.warp, camera.cut)

    def carried(self) -> dict[int, TrackBox]:
        """By track, where things probably are in the last frame, if their lane skipped it."""
        return {number: box for each in self._builders for number, box in each.carried.items()}

    def finish(self) -> Step:
        """End every track, at the last frame observed."""
        for builder in self._builders:
            builder.end_all()
        return Step(*self._past[-1], self._release())

    def _release(self) -> list[Update]:
        updates = []
        for builder in self._builders:
            views = self._embedders.views(builder.picks)
            for (track, _), view in zip(builder.picks, views, strict=True):
                builder.see(track, view)
            updates += builder.release()
        return updates


def keep_classes(detections: Detections, classes: Sequence[str]) -> Detections:
    """Only the scores of `classes`, and the detections that have one worth keeping."""
    if not classes:
        return detections
    wanted = {n: label for n, label in enumerate(detections.labels) if label.casefold() in classes}
    scores = detections.class_scores[:, list(wanted)]
    narrowed = replace(detections, class_scores=scores, labels=tuple(wanted.values()))
    return narrowed[narrowed.scores >= MIN_CLASS_SCORE]
