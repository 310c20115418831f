"""From the network's answer at each anchor to a few palms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from resight.common.boxes import pair_iou
from resight.models.blazepalm.variants import STRIDES
from resight.models.blazepalm.windows import Window
from resight.models.interface import Floats

PROPOSAL_SCORE = 0.05  # weaker anchors are not decoded
SAME_PALM_IOU = 0.3
LOGIT_LIMIT = 80  # keeps the sigmoid within float32


@dataclass(frozen=True)
class Palm:
    score: float
    box: Floats  # left, top, right, bottom, in the frame's pixels
    keypoints: Floats  # (7, 2)
    query: Floats

    @property
    def side(self) -> float:
        return float(self.box[2] - self.box[0])

    @property
    def centre(self) -> tuple[float, float]:
        left, top, right, bottom = self.box.tolist()
        return (left + right) / 2, (top + bottom) / 2

    def iou(self, other: Palm) -> float:
        return pair_iou(self.box.tolist(), other.box.tolist())


@lru_cache
def anchor_centres(size: tuple[int, int], per_cell: tuple[int, ...]) -> Floats:
    """(anchors, 2), in pixels: by map, then row, then column. Anchors have no size of their own."""
    maps = []
    for stride, count in zip(STRIDES, per_cell, strict=False):
        columns, rows = (np.arange(stride / 2, side, stride, dtype="f4") for side in size)
        maps.append(np.dstack(np.meshgrid(columns, rows)).reshape(-1, 2).repeat(count, axis=0))
    return np.concatenate(maps)


def decode(
    window: Window, anchors: Floats, logits: Floats, regressors: Floats, *maps: Floats
) -> list[Palm]:
    """Return a palm for each anchor that may have one."""
    scores = 1 / (1 + np.exp(-logits.clip(-LOGIT_LIMIT, LOGIT_LIMIT)))
    kept = (scores >= PROPOSAL_SCORE) & (regressors[:, 2:4] > 0).all(axis=1)
    pairs = regressors[kept].reshape(kept.sum(), regressors.shape[1] // 2, 2)
    points = window.to_frame(pairs + anchors[kept, None])
    centres, halves = points[:, 0], pairs[:, 1] / (2 * window.scale)
    boxes = np.hstack([centres - halves, centres + halves])
    queries = _features_at(anchors[kept], maps)
    return list(map(Palm, scores[kept].tolist(), boxes, points[:, 2:], queries, strict=True))


def blend(palms: Sequence[Palm]) -> list[Palm]:
    """Weighted NMS: the best palm takes the mean place of those it overlaps. Best come first."""
    remaining = sorted(palms, key=lambda palm: -palm.score)
    blended = []
    while remaining:
        best = remaining[0]
        same = [palm for palm in remaining if best.iou(palm) > SAME_PALM_IOU]
        remaining = [palm for palm in remaining[1:] if best.iou(palm) <= SAME_PALM_IOU]
        blended.append(average(same))
    return blended


def average(palms: Sequence[Palm]) -> Palm:
    """Move the first palm to the mean place of them all, weighted by score."""
    weights = np.array([palm.score for palm in palms], np.float32)
    box = np.average([palm.box for palm in palms], axis=0, weights=weights)
    keypoints = np.average([palm.keypoints for palm in palms], axis=0, weights=weights)
    return replace(palms[0], box=box, keypoints=keypoints)


def _features_at(points: Floats, maps: Sequence[Floats]) -> Floats:
    """Join every map's feature under each anchor, so that anchors of any map can be compared."""
    columns, rows = points.astype(int).T
    levels = zip(STRIDES, maps, strict=False)
    return np.hstack([cells[:, rows // step, columns // step].T for step, cells in levels])
