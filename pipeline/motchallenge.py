"""MOTChallenge text: one box a line, as `frame, id, left, top, width, height, score, ...`."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from resight.models.interface import Detections
from resight.pipeline.boxes import Array, sizes
from resight.pipeline.tracking import Tracker

log = logging.getLogger(__name__)

LAYOUT = "frame, id, left, top, width, height, score"
_DEFAULTS = (1.0, -1.0, -1.0)  # of the optional columns: score, class, visibility


@dataclass(frozen=True)
class Rows:
    """The N boxes of a file, in its order."""

    frames: NDArray[np.int64]  # (N,), from 1
    ids: NDArray[np.int64]  # (N,); meaningless for detections
    boxes: Array  # (N, 4): left, top, right, bottom
    scores: Array  # (N,) as written, 1 if absent; in ground truth, 0 marks a row to ignore
    classes: NDArray[np.int64]  # (N,) as in MOT16 ground truth and later; -1 if absent
    visibility: Array  # (N,) likewise

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))


def read_rows(path: Path | str) -> Rows:
    """Read detections, a tracker's results or ground truth."""
    text = Path(path).read_text(encoding="utf-8-sig")
    table = np.array([[*map(float, line.split(",")), *_DEFAULTS][:9] for line in text.split()])
    frames, ids, classes = table[:, [0, 1, 7]].T.astype(np.int64)
    boxes = np.hstack([table[:, 2:4], table[:, 2:4] + table[:, 4:6]])
    return Rows(frames, ids, boxes, table[:, 6], classes, table[:, 8])


def read_detections(path: Path | str, label: str = "object") -> dict[int, Detections]:
    """Read a detector's boxes, by rising frame number. Frames without a box are absent."""
    rows = read_rows(path)
    rows = rows[np.argsort(rows.frames, kind="stable")]
    every = Detections(
        rows.boxes.astype(np.float32), rows.scores[:, None].astype(np.float32), (label,)
    )
    frames, starts = np.unique(rows.frames, return_index=True)
    groups = np.split(np.arange(len(rows)), starts[1:])
    return {frame: every[group] for frame, group in zip(frames.tolist(), groups, strict=False)}


def track_file(path: Path | str, fps: float, min_score: float = 0.7) -> Iterator[str]:
    """Track a file of detections, and yield MOTChallenge lines without their line ends."""
    tracker = Tracker(min_score)
    for frame, detections in read_detections(path).items():
        for link in tracker.update(detections, (frame - 1) / fps):
            if link.confirmed:
                box = ",".join(f"{value:.2f}" for value in (*link.box[:2], *sizes(link.box)))
                yield f"{frame},{link.track},{box},{detections.scores[link.detection]:.3f},-1,-1,-1"
