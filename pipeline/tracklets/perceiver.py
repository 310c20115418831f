"""From each frame's detections to the updates of tracks and their views."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from resight.models.interface import Detections
from resight.pipeline.detection.classes import keep_classes
from resight.pipeline.detection.schedule import PlannedFrame
from resight.pipeline.detection.spec import DetectorSpec
from resight.pipeline.sources.frame import NO_PIXELS, Frame, FrameTime, keep_recent
from resight.pipeline.tracking import CameraMotion, Tracker
from resight.pipeline.tracking.camera import CameraStep
from resight.pipeline.tracking.tracker import MAX_GAP_SECONDS
from resight.pipeline.tracklets.builder import TrackletBuilder, TrackNumbers
from resight.pipeline.tracklets.embedding import Embedders
from resight.pipeline.tracklets.masking import Mask
from resight.pipeline.updates import Step, TrackBox, Update


@dataclass(eq=False)
class PerceiverState:
    """All that perception carries from one frame to the next."""

    builders: list[TrackletBuilder]  # one for each detector
    motion: CameraMotion = field(default_factory=CameraMotion)
    recent: deque[FrameTime] = field(default_factory=deque)  # the frames that a gap may span
    bookmark: PlannedFrame | None = None  # the latest, from which a resumed run detects

    @classmethod
    def initial(cls, specs: Sequence[DetectorSpec], mask: Mask | None = None) -> Self:
        numbers, mask = TrackNumbers(), mask or Mask()
        return cls([TrackletBuilder(s, Tracker(s.min_score), numbers, mask) for s in specs])


class Perceiver:
    def __init__(self, embedders: Embedders, state: PerceiverState) -> None:
        self.state = state
        self._embedders = embedders

    def observe(self, frame: Frame, detections: Sequence[Detections | None]) -> Step:
        """Take a frame with each detector's detections, or None from one that skipped it."""
        state = self.state
        detected = any(found is not None for found in detections)
        camera = state.motion.update(frame.image) if detected else CameraStep()
        for builder, found in zip(state.builders, detections, strict=True):
            if camera.cut:
                builder.end_all()
            if found is None:
                builder.skip(frame, camera.warp)
            else:
                wanted = keep_classes(found, builder.spec.classes)
                builder.follow(frame, wanted, camera.warp, state.recent)
        if isinstance(frame, PlannedFrame) and frame.is_bookmark:
            state.bookmark = replace(frame, image=NO_PIXELS)
        keep_recent(state.recent, FrameTime(frame.number, frame.time), MAX_GAP_SECONDS)
        return Step(frame.number, frame.time, self._release(), camera.warp, camera.cut)

    def carried(self) -> dict[int, TrackBox]:
        """By track, the predicted boxes in the last frame, where a detector skipped it."""
        return {n: box for builder in self.state.builders for n, box in builder.carried.items()}

    def finish(self) -> Step:
        """End every track, at the last frame observed."""
        for builder in self.state.builders:
            builder.end_all()
        return Step(*self.state.recent[-1], self._release())

    def _release(self) -> list[Update]:
        """Embed the crops that the builders have picked, and collect their updates."""
        updates = []
        for builder in self.state.builders:
            views = self._embedders.views(builder.picks)
            for (track, _), view in zip(builder.picks, views, strict=True):
                builder.add_view(track, view)
            updates += builder.release()
        return updates
