"""Where things are once the camera's own movement is taken out."""

import numpy as np

from resight.common.boxes import Array
from resight.pipeline.updates import Step, TrackBox

MAX_ZOOM = 16.0  # in area; past it the summed movement says little, and a new shot starts


class Place:
    __slots__ = ("box", "edges", "shot", "time")

    def __init__(self, box: TrackBox, shot: tuple[int, int], edges: Array) -> None:
        self.box, self.time = box, box.time
        self.shot = shot  # the camera, and its cuts so far; places compare only within a shot
        self.edges = edges  # of the box, in the pixels of the shot's first frame


class Scene:
    def __init__(self, camera_id: int) -> None:
        self._shot = (camera_id, 0)
        self._to_shot: Array | None = None  # (3, 3); None until the camera moves

    def advance(self, step: Step) -> None:
        lost = False
        if step.warp is not None:
            back = np.linalg.pinv(np.vstack([step.warp, (0, 0, 1)]))
            self._to_shot = back if self._to_shot is None else self._to_shot @ back
            lost = not 1 / MAX_ZOOM < np.linalg.det(self._to_shot) < MAX_ZOOM
        if step.cut or lost:
            self._shot, self._to_shot = (self._shot[0], self._shot[1] + 1), None

    def place(self, box: TrackBox) -> Place:
        edges: Array = box.edges
        if (to_shot := self._to_shot) is not None:
            centre = to_shot[:2] @ (*(edges[:2] + edges[2:]) / 2, 1)
            half = (edges[2:] - edges[:2]) / 2 * np.hypot(*to_shot[:2, :2])
            edges = np.concatenate([centre - half, centre + half])
        return Place(box, self._shot, edges)
