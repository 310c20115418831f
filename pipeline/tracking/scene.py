"""A video's recent frames, and where things are once the camera's own movement is taken out."""

from bisect import bisect_left
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from resight.common.boxes import Array
from resight.pipeline.sources.frame import START, FrameTime, keep_recent
from resight.pipeline.updates import Step, TrackBox

MAX_ZOOM = 16.0  # in area; past it the summed movement says little, and a new shot starts
REVISION_SECONDS = 5.0  # how far back a late verdict, a split track or a late start may reach

Shot = tuple[int, int]  # the camera's id, and its cuts so far


@dataclass(slots=True)
class Place:
    """Where a box is in its shot. Places compare only within one shot."""

    box: TrackBox
    shot: Shot
    edges: Array  # of the box, in the pixels of the shot's first frame

    @property
    def time(self) -> float:
        return self.box.time


@dataclass(eq=False)
class Scene:
    shot: Shot
    to_shot: Array | None = None  # (3, 3), from this frame's pixels; None until the camera moves
    recent: deque[FrameTime] = field(default_factory=deque)  # those of REVISION_SECONDS

    @property
    def now(self) -> FrameTime:
        return self.recent[-1] if self.recent else START

    def advance(self, step: Step) -> None:
        keep_recent(self.recent, FrameTime(step.frame, step.time), REVISION_SECONDS)
        lost = False
        if step.warp is not None:
            back = np.linalg.pinv(np.vstack([step.warp, (0, 0, 1)]))
            self.to_shot = back if self.to_shot is None else self.to_shot @ back
            lost = not 1 / MAX_ZOOM < np.linalg.det(self.to_shot) < MAX_ZOOM
        if step.cut or lost:
            self.shot, self.to_shot = (self.shot[0], self.shot[1] + 1), None

    def place(self, box: TrackBox) -> Place:
        edges: Array = box.edges
        if (to_shot := self.to_shot) is not None:
            centre = to_shot[:2] @ (*(edges[:2] + edges[2:]) / 2, 1)
            half = (edges[2:] - edges[:2]) / 2 * np.hypot(*to_shot[:2, :2])
            edges = np.concatenate([centre - half, centre + half])
        return Place(box, self.shot, edges)

    def frame_before(self, later: FrameTime) -> FrameTime:
        """The recent frame just before that one, or that one itself if there is none."""
        index = bisect_left(self.recent, later)
        return self.recent[index - 1] if index else later
