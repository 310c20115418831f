"""How well a detector's boxes agree with the labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from resight.common.boxes import iou
from resight.models.interface import Detections, Detector, Image
from resight.training.examples import Example

IOU = 0.5  # from which a box is on a true one


class Found(NamedTuple):
    example: Example
    image: Image
    detections: Detections
    truths: NDArray[np.intp]  # for each detection, the example's row that it is on, or -1


@dataclass(frozen=True)
class Agreement:
    """Over all classes together. All but `ap` are at `min_score`, where `f1` is highest."""

    ap: float = 0  # average precision
    f1: float = 0
    precision: float = 0
    recall: float = 0
    min_score: float | None = None  # None if nothing was found


def detect(detector: Detector, examples: Sequence[Example]) -> Iterator[Found]:
    """Each true box goes to the surest detection of its class that is on it."""
    for example in examples:
        image = example.image()
        [detections] = detector.detect([image])
        labels = np.array(detections.labels)[detections.class_scores.argmax(1)]
        alike = labels[:, None] == np.array(example.labels, str)
        overlaps = iou(detections.boxes, example.boxes_in(image)) * alike
        truths = np.full(len(detections), -1)
        for row in np.argsort(-detections.scores):
            if overlaps[row].max(initial=0) >= IOU:
                truths[row] = overlaps[row].argmax()
                overlaps[:, truths[row]] = 0
        yield Found(example, image, detections, truths)


def agreement(detector: Detector, examples: Sequence[Example]) -> Agreement:
    found = [(each.detections.scores, each.truths >= 0) for each in detect(detector, examples)]
    scores, right = map(np.concatenate, zip(*found, strict=True))
    if not right.any():
        return Agreement()
    order, true = np.argsort(-scores), sum(len(example.boxes) for example in examples)
    hits, given = right[order].cumsum(), np.arange(1, len(order) + 1)
    precision, f1 = hits / given, 2 * hits / (given + true)
    ap = np.maximum.accumulate(precision[::-1])[::-1][right[order]].sum() / true
    best = f1.argmax()
    between = scores[order][best : best + 2].mean()  # the last to be taken, and the next
    return Agreement(*map(float, (ap, f1[best], precision[best], hits[best] / true, between)))
