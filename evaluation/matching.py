"""Laying a tracker's boxes over the true ones, frame by frame."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from resight.common.boxes import Array, iou
from resight.evaluation.clips import Clip
from resight.evaluation.metrics.frames import Ints, pair_up
from resight.pipeline.detection.motchallenge import Rows

# MOTChallenge's rule: a box on a rider, a static person, a dummy or a reflection is not counted.
DISTRACTORS = (2, 7, 8, 12)
DISTRACTOR_IOU = 0.5
LAST_CLASS = 13


class Overlay(NamedTuple):
    """The boxes that count in one frame."""

    true: Ints  # (T,) rows of the truth
    found: Ints  # (F,) rows of the tracker's boxes
    overlaps: Array  # (T, F) IoU


@dataclass(frozen=True)
class Matching:
    clip: Clip

    @cached_property
    def overlays(self) -> list[Overlay]:
        """For each frame that has any box."""
        truth, found = self.clip.truth, self.clip.found
        counted, distracting = truth.scores != 0, _distractors(truth)
        frames = np.union1d(truth.frames, found.frames)
        overlays = []
        for true, boxes in zip(_by_frame(truth, frames), _by_frame(found, frames), strict=True):
            overlaps = iou(truth.boxes[true], found.boxes[boxes])
            if distracting[true].any():
                rows, columns = pair_up(overlaps, DISTRACTOR_IOU)
                excused = columns[distracting[true[rows]]]
                boxes, overlaps = np.delete(boxes, excused), np.delete(overlaps, excused, axis=1)
            overlays.append(Overlay(true[counted[true]], boxes, overlaps[counted[true]]))
        return overlays

    @cached_property
    def pairs(self) -> list[tuple[int, int, float]]:
        """Each true row that has a box of its own, that box's row and their IoU, by frame."""
        pairs: list[tuple[int, int, float]] = []
        for true, found, overlaps in self.overlays:
            rows, columns = pair_up(overlaps, self.clip.iou)
            paired = true[rows].tolist(), found[columns].tolist(), overlaps[rows, columns].tolist()
            pairs += zip(*paired, strict=True)
        return pairs


def _by_frame(rows: Rows, frames: Ints) -> list[Ints]:
    order = np.argsort(rows.frames, kind="stable")
    return np.split(order, np.searchsorted(rows.frames[order], frames))[1:]


def _distractors(truth: Rows) -> NDArray[np.bool_]:
    # Before MOT16, the columns of class and visibility held a place in the world.
    classed = (truth.classes >= 1) & (truth.classes <= LAST_CLASS) & (abs(truth.visibility) <= 1)
    return classed.all() & np.isin(truth.classes, DISTRACTORS) & (truth.scores == 0)
