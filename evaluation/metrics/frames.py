"""What every measure is computed from: each frame's ids, and the overlaps of their boxes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from resight.common.boxes import Array

ROUNDING = 1e-9  # an IoU this close to a threshold reaches it

Ints = NDArray[np.int64]


class FrameOverlaps(NamedTuple):
    """On each side, ids are numbered from 0 over the video, and none is twice in a frame."""

    true: Ints  # (T,) ids in the ground truth
    found: Ints  # (F,) the tracker's ids
    overlaps: Array  # (T, F) IoU


def boxes_per_id(frames: Sequence[FrameOverlaps]) -> tuple[Ints, Ints]:
    """How many boxes each true id has, and how many each of the tracker's."""
    true, found, _ = zip(*frames, strict=True)
    return np.bincount(np.concatenate(true)), np.bincount(np.concatenate(found))


def pair_up(overlaps: Array, min_iou: float, bonus: Array | float = 0) -> tuple[Ints, Ints]:
    """Rows and columns of the pairs that reach `min_iou` and have most IoU and `bonus` in all."""
    gains = np.where(overlaps >= min_iou - ROUNDING, overlaps + bonus, 0)
    rows, columns = linear_sum_assignment(gains, maximize=True)
    real = gains[rows, columns] > 0
    return rows[real], columns[real]
