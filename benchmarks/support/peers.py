"""Other trackers behind one call. Neither library sends usage statistics.

pip install boxmot trackers        # in an environment of their own that also sees resight
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from resight.common.boxes import Array
from resight.evaluation.clips import rows_of
from resight.models.interface import Detections, Floats, Image
from resight.pipeline.detection.motchallenge import Rows

Tracked = tuple[Array, Array]  # one frame's ids and boxes; a negative id is no track


class Roboflow:
    """A tracker of the `trackers` package. `prepare` is kept apart so that it goes untimed."""

    def __init__(self, name: str, fps: float) -> None:
        import trackers

        self._tracker = getattr(trackers, name)(frame_rate=fps)

    def prepare(
        self, found: Detections, image: Image | None = None, vectors: Floats | None = None
    ) -> tuple[Any, ...]:
        import supervision

        return (supervision.Detections(found.boxes, confidence=found.scores),)

    def update(self, *prepared: Any) -> Tracked:
        tracked = self._tracker.update(*prepared)
        return tracked.tracker_id, tracked.xyxy


class BoxMot:
    def __init__(self, name: str, fps: float, **options: float) -> None:
        from boxmot import create_tracker
        from boxmot.trackers.specs import TrackerSpec

        self._tracker = create_tracker(TrackerSpec(name, options=tuple(sorted(options.items()))))

    def prepare(
        self, found: Detections, image: Image | None = None, vectors: Floats | None = None
    ) -> tuple[Any, ...]:
        if image is None or vectors is None:
            return (np.c_[found.boxes, found.scores, np.zeros(len(found))],)
        import torch
        from boxmot import structures

        boxes, scores = structures.Boxes(torch.tensor(found.boxes)), torch.tensor(found.scores)
        classes = torch.zeros(len(found), dtype=torch.int64)
        seen = structures.Detections(boxes, scores, classes, "0", embeddings=torch.tensor(vectors))
        return seen, np.ascontiguousarray(image[..., ::-1])

    def update(self, *prepared: Any) -> Tracked:
        tracked = self._tracker.update(*prepared)
        if isinstance(tracked, np.ndarray):
            return tracked[:, 4], tracked[:, :4]
        return tracked.track_ids.numpy(), tracked.geometry.values.numpy()


Peer = Callable[[float], Roboflow | BoxMot]  # made for a frame rate


def as_rows(frames: Iterable[Tracked]) -> Rows:
    """From what a tracker gave in each frame, from the first on."""
    table = np.concatenate(
        [
            np.c_[np.full(len(ids), number), ids, np.reshape(boxes, (-1, 4))]
            for number, (ids, boxes) in enumerate(frames, 1)
        ]
    )
    table = table[table[:, 1] >= 0]
    return rows_of(*table[:, :2].T.astype(np.int64), table[:, 2:])
