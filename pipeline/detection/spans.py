"""Detecting in few of the frames that the schedule finds due, where the boxes allow it.

The detector runs on the last frame of each span. Then, wherever two such frames disagree, it runs
halfway between them. This needs the frames ahead, so cameras and feeds do without it.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from resight.common.boxes import iou
from resight.models.interface import Detections
from resight.pipeline.detection.classes import HAND
from resight.pipeline.detection.schedule import PlannedFrame
from resight.pipeline.sources.frame import NO_PIXELS
from resight.pipeline.tracking.candidates import SAME_BOX_IOU, MinScore, min_scores

SPAN_SECONDS = 0.3  # of a changing picture
MAX_SPAN_PIXELS = 3840 * 2160  # that a span holds while it waits; several spans wait at once
MIN_IOU = 0.5  # IoU of a box with itself in the next detected frame, for a safe link
MIN_IOU_IN_A_CROWD = 0.7  # the same, for one that overlaps another of its class
CROWD_IOU = 0.05  # IoU from which two such boxes overlap
MIN_SCORE_SHARE = 0.5  # of `min_score`: a box that is this sure next time is still there

# From each detector; None from one that skipped the frame.
FrameDetections = Sequence[Detections | None]


def spans(frames: Iterable[PlannedFrame]) -> Iterator[list[PlannedFrame]]:
    """Cut planned frames into runs that end with a due one. The others lose their pixels."""
    span, opened, pixels = [], -1, 0
    for frame in frames:
        if not frame.due:
            span.append(replace(frame, image=NO_PIXELS))
            continue
        span.append(frame)
        pixels += math.prod(frame.image.shape[:2])
        still = frame.schedule and frame.schedule.changed < frame.time
        # Spans end by the video's clock, so that runs from any start fall in step.
        tick = int(frame.time / SPAN_SECONDS)
        if still or tick > opened or pixels >= MAX_SPAN_PIXELS:
            yield span
            span, opened, pixels = [], tick, 0
    if span:
        yield span


def fill_in(
    frames: Sequence[PlannedFrame],
    known: Mapping[int, FrameDetections],
    detect: Callable[[Sequence[PlannedFrame]], Iterable[tuple[PlannedFrame, FrameDetections]]],
    agreed: Callable[[FrameDetections, FrameDetections], bool],
) -> dict[int, FrameDetections]:
    """Detect in more frames, until neighbours agree or have no due frame between them."""
    detections, gaps = dict(known), list(pairwise(known))
    while gaps:
        halved = []
        for start, end in gaps:
            between = [frame for frame in frames if start < frame.number < end and frame.due]
            if between and not agreed(detections[start], detections[end]):
                halved.append((start, between[len(between) // 2], end))
        detections |= {
            frame.number: found for frame, found in detect([mid for _, mid, _ in halved])
        }
        gaps = [gap for start, mid, end in halved for gap in pairwise((start, mid.number, end))]
    return detections


def agree(earlier: Detections, later: Detections, min_score: MinScore) -> bool:
    """Has nothing come, gone or moved so far that the frames between would tell more?"""
    return _all_kept(earlier, later, min_score) and _all_kept(later, earlier, min_score)


def _all_kept(here: Detections, there: Detections, min_score: MinScore) -> bool:
    sure = here[here.scores >= min_scores(here, min_score)]
    if not len(sure):
        return True
    classes, overlap = sure.class_scores.argmax(axis=1), iou(sure.boxes, sure.boxes)
    if any(sure.labels[n].casefold() == HAND for n in classes):
        return False  # it can snatch a thing out of view in 0.2 s
    neighbours = (classes[:, None] == classes) & (overlap > CROWD_IOU) & (overlap <= SAME_BOX_IOU)
    crowded = neighbours.any(axis=1)
    present = there.scores >= MIN_SCORE_SHARE * min_scores(there, min_score)
    kept = iou(sure.boxes, there.boxes[present]).max(axis=1, initial=0)
    return bool((kept >= np.where(crowded, MIN_IOU_IN_A_CROWD, MIN_IOU)).all())
