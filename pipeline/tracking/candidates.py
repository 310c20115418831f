"""The detections of a frame that are worth matching: in a fixed order, and without duplicates."""

from dataclasses import dataclass

import numpy as np

from resight.common.boxes import Array, coverage, iou
from resight.configs.schema import OTHER_CLASSES
from resight.models.interface import Detections, Floats
from resight.models.vectors import unit
from resight.pipeline.tracking.motion import Rows, to_poses

# Confidence is a score with its odds rescaled so that the detector's `min_score` lands on this
# one. The tracker's constants then suit modest and over-confident detectors alike.
MIN_SCORE = 0.7
MIN_CONFIDENCE = 0.1  # anything weaker is ignored
SAME_BOX_IOU = 0.8  # IoU above which two boxes show one thing, whatever their classes
SAME_THING_IOU = 0.6  # IoU above which a box starts no track beside another of its class
# A part of a thing, or one box round two, is nested with a box of its class and comparable in size.
NESTED_SHARE = 0.9  # share of the smaller box that lies in the larger
NESTED_IOU = 0.2  # IoU
# Confidence at which a nested box is a thing of its own, like a child in front.
NESTED_CONFIDENCE = 0.9

MinScore = float | dict[str, float]  # for all classes, or by label in lower case with a `default`


@dataclass(frozen=True, slots=True)
class Candidates:
    """D detections: those that reach `min_score` first, and each group by falling score."""

    rows: Rows  # (D,) in the frame's detections
    boxes: Array  # (D, 4)
    poses: Array  # (D, 4)
    confidence: Array  # (D,)
    class_scores: Array  # (D, classes)
    queries: Array | None  # (D, dimensions), of unit length
    sure: int  # how many reach `min_score`

    def __len__(self) -> int:
        return len(self.rows)

    def newcomers(self, taken: Rows) -> Rows:
        """The sure candidates that no track has taken, and that show something of their own."""
        free = np.ones(len(self), bool)
        free[taken] = False
        new = free[: self.sure].nonzero()[0]
        if not len(new):
            return new
        label = self.class_scores.argmax(1)
        prior = ~free | (np.arange(len(free)) < new[:, None])
        boxes = self.boxes[new]
        overlap = iou(boxes, self.boxes)
        nested = (
            np.maximum(coverage(boxes, self.boxes), coverage(self.boxes, boxes).T) > NESTED_SHARE
        )
        nested &= (overlap > NESTED_IOU) & (self.confidence[new, None] < NESTED_CONFIDENCE)
        repeats = (nested | (overlap > SAME_THING_IOU)) & (label[new, None] == label) & prior
        return new[~repeats.any(1)]


def min_scores(detections: Detections, min_score: MinScore) -> float | Floats:
    """The score that each detection needs, by its best class, or one score for all."""
    if not isinstance(min_score, dict):
        return min_score
    default = min_score.get(OTHER_CLASSES, MIN_SCORE)
    by_column = [min_score.get(label.casefold(), default) for label in detections.labels]
    return np.array(by_column, np.float32)[detections.class_scores.argmax(1)]


def select(detections: Detections, min_score: MinScore) -> Candidates:
    needed = min_scores(detections, min_score)
    scores, boxes = detections.scores, detections.boxes.astype(np.float64)
    for_it = scores.astype(np.float64) * (MIN_SCORE * (1 - needed))
    confidence = for_it / (for_it + (1 - scores) * ((1 - MIN_SCORE) * needed))
    poses, sure = to_poses(boxes), scores >= needed
    usable = (confidence >= MIN_CONFIDENCE) & (poses[:, 2] > 0) & (poses[:, 3] > 0)

    # Ties go by place and class, so that the detector's own order never matters.
    rows = np.lexsort((detections.class_scores.argmax(1), *boxes.T, -scores, ~sure))
    rows = rows[usable[rows]]
    ordered = boxes.take(rows, 0)
    if len(rows):
        first_alike = (iou(ordered, ordered) > SAME_BOX_IOU).argmax(1)
        rows = rows[first_alike == np.arange(len(rows))]

    queries = None if detections.queries is None else unit(detections.queries.take(rows, 0))
    return Candidates(
        rows,
        boxes.take(rows, 0),
        poses.take(rows, 0),
        confidence[rows],
        detections.class_scores.take(rows, 0),
        queries,
        int(np.count_nonzero(sure[rows])),
    )
