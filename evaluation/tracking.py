"""The standard measures of tracking, through TrackEval, and IDF1 by time horizon."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import linear_sum_assignment
from trackeval.metrics import CLEAR, HOTA, Identity

from resight.evaluation.clips import IOU, Clip, Ints, Stage, repeated
from resight.evaluation.matching import ROUNDING, Matching

HORIZONS = {"1 s": 1, "10 s": 10, "1 min": 60, "15 min": 900, "video": math.inf}  # seconds

Results = list[dict[str, Any]]  # TrackEval's, for each of `_metrics`


@dataclass(frozen=True)
class Scores:
    """Under TrackEval's names. Rates run up to 1."""

    HOTA: float
    DetA: float
    AssA: float
    IDF1: float
    MOTA: float
    MOTP: float
    IDSW: int
    CLR_TP: int
    CLR_FP: int
    CLR_FN: int

    @classmethod
    def of(cls, results: Sequence[Results]) -> Self:
        """Combine some videos' results."""
        every: dict[str, Any] = {}
        for metric, each in zip(_metrics(), zip(*results, strict=True), strict=True):
            every |= metric.combine_sequences(dict(enumerate(each)))
        return cls(**{key: kind(np.mean(every[key])) for key, kind in cls.__annotations__.items()})


def track_eval(matching: Matching, stage: Stage = "final") -> Results:
    clip, overlays = matching.clip, matching.overlays
    data: dict[str, Any] = {
        "num_timesteps": len(overlays),
        "similarity_scores": [overlay.overlaps for overlay in overlays],
    }
    sides = {
        "gt": (clip.truth.ids, [overlay.true for overlay in overlays]),
        "tracker": (_distinct_ids(clip, stage), [overlay.found for overlay in overlays]),
    }
    for side, (ids, frames) in sides.items():
        used = ids[np.concatenate(frames)]
        distinct = np.unique(used)
        data[f"{side}_ids"] = [np.searchsorted(distinct, ids[rows]) for rows in frames]
        data[f"num_{side}_ids"], data[f"num_{side}_dets"] = len(distinct), len(used)
    return [metric.eval_sequence(data) for metric in _metrics(clip.iou)]


def idf1_by_horizon(matchings: Sequence[Matching], stage: Stage, across: bool) -> dict[str, float]:
    """IDF1 when ids need only hold within windows of each length, and `across` all the videos."""
    boxes = 0
    hits = []  # video, time, true id, id
    for video, matching in enumerate(matchings):
        clip = matching.clip
        ids, times = _distinct_ids(clip, stage), clip.times(clip.truth.frames)
        for true, found, overlaps in matching.overlays:
            boxes += len(true) + len(found)
            rows, columns = np.nonzero(overlaps >= clip.iou - ROUNDING)
            near = times[true[rows]], clip.truth.ids[true[rows]], ids[found[columns]]
            hits += [(video, *hit) for hit in zip(*(part.tolist() for part in near), strict=True)]

    def idf1(length: float | None) -> float:
        windows: dict[Hashable, Counter[tuple[int, int]]] = defaultdict(Counter)
        for video, time, true_id, found_id in hits:
            windows[length and (video, time // length)][true_id, found_id] += 1
        return 2 * sum(map(_best_agreement, windows.values())) / boxes

    horizons = {**HORIZONS, "all videos": None} if across else HORIZONS
    return {name: idf1(length) for name, length in horizons.items()}


def _best_agreement(together: Counter[tuple[int, int]]) -> int:
    """The boxes that are right under the best one-to-one reading of the ids."""
    rows, columns = (np.unique(ids, return_inverse=True)[1] for ids in zip(*together, strict=True))
    counts = np.zeros((rows.max() + 1, columns.max() + 1), int)
    counts[rows, columns] = list(together.values())
    return int(counts[linear_sum_assignment(counts, maximize=True)].sum())


def _distinct_ids(clip: Clip, stage: Stage) -> Ints:
    """Where an id was first given to two boxes of one frame, the later verdict took it over."""
    ids = clip.ids(stage)
    if clip.sightings is None:
        return ids
    latest_first = np.argsort(-clip.sightings)
    lost = np.empty(len(ids), bool)
    lost[latest_first] = repeated(clip.found.frames[latest_first], ids[latest_first])
    return np.where(lost, -clip.sightings, ids)


def _metrics(iou: float = IOU) -> list[Any]:
    settings = {"THRESHOLD": iou - ROUNDING, "PRINT_CONFIG": False}
    return [HOTA(), Identity(settings), CLEAR(settings)]
