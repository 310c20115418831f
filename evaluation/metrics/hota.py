"""Higher Order Tracking Accuracy (Luiten et al., 2021)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from resight.common.boxes import Array
from resight.evaluation.metrics.frames import ROUNDING, FrameOverlaps, Ints, boxes_per_id

THRESHOLDS = np.linspace(0.05, 0.95, 19)  # IoU; the paper's alpha


class HotaCounts(NamedTuple):
    """For each of the thresholds. They add up over videos."""

    matches: Array  # true positives
    association: Array  # summed over the matches: how far the two ids coincide, from 0 to 1


def count_hota(frames: Sequence[FrameOverlaps]) -> HotaCounts:
    true_lengths, found_lengths = boxes_per_id(frames)
    lengths = true_lengths[:, None] + found_lengths
    true, found, overlaps = _match(frames, _alignment(frames, lengths))
    pairs, pair_of_match = np.unique(np.c_[true, found], axis=0, return_inverse=True)

    matches, association = [], []
    for threshold in THRESHOLDS:
        reached = overlaps >= threshold - ROUNDING
        shared = np.bincount(pair_of_match.ravel(), reached, len(pairs))
        matches.append(reached.sum())
        association.append(shared @ _jaccard(shared, lengths[*pairs.T]))
    return HotaCounts(np.array(matches), np.array(association))


def hota_scores(counts: HotaCounts, boxes: int) -> tuple[float, float, float]:
    """HOTA, DetA and AssA, given the number of true and found `boxes` together."""
    detection = _jaccard(counts.matches, boxes)
    association = counts.association / np.maximum(counts.matches, 1)
    hota = np.sqrt(detection * association)
    return float(hota.mean()), float(detection.mean()), float(association.mean())


def _alignment(frames: Sequence[FrameOverlaps], lengths: Ints) -> Array:
    """(true ids, found ids): how far two ids coincide, estimated before any box is matched."""
    shared = np.zeros(lengths.shape)
    for true, found, overlaps in frames:
        claims = overlaps.sum(axis=1, keepdims=True) + overlaps.sum(axis=0)
        shared[np.ix_(true, found)] += _jaccard(overlaps, claims)
    return _jaccard(shared, lengths)


def _match(frames: Sequence[FrameOverlaps], alignment: Array) -> tuple[Array, ...]:
    """The true id, found id and IoU of each match. One matching serves all the thresholds."""
    matches = []
    for true, found, overlaps in frames:
        gains = alignment[np.ix_(true, found)] * overlaps
        rows, columns = linear_sum_assignment(gains, maximize=True)
        matches.append((true[rows], found[columns], overlaps[rows, columns]))
    return tuple(map(np.concatenate, zip(*matches, strict=True)))


def _jaccard(shared: Array | Ints, both: Array | Ints | int) -> Array:
    """Intersection over union of two sets that have `both` members between them, or 0 if none."""
    return shared / np.maximum(both - shared, ROUNDING)
