"""Weighing looks, continuity and place into one score for each candidate."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from resight.pipeline.boxes import area, centres, iou
from resight.pipeline.identity.known import Known, Sighting
from resight.pipeline.identity.looks import Looks, compare
from resight.pipeline.scene import Place

ELIMINATION = 0.35
FOLLOWS = 0.3
NEARBY = 0.3
BRIEF_GAP = 3.0  # seconds
PACE = 1.0  # sizes a second
LEAP = 0.3
TOO_FAR = 3.0
SAME_PLACE = 0.15
POOR = 0.3
POOR_GAIN = 1.0


@dataclass(frozen=True, slots=True)
class Match:
    known: Known
    score: float
    reason: str
    looks: float


def weigh(
    first: Sighting, looks: Looks, candidates: Mapping[Known, Looks], bystanders: Sequence[Looks]
) -> list[Match]:
    if not candidates:
        return []
    telling = np.array([not known.provisional for known in candidates] + [True] * len(bystanders))
    likeness = compare(looks, [*candidates.values(), *bystanders], telling)
    matches = []
    for (known, theirs), distinct, alike in zip(
        candidates.items(), *np.array(likeness).tolist(), strict=False
    ):
        score, reason = distinct, "looks"
        before = known.before(first)
        if alike - ELIMINATION > score:
            score, reason = alike - ELIMINATION, "elimination"
            if before and _same_place(before.last, first.first):
                score, reason = score + SAME_PLACE, "place"
        if before and before.video_id == first.video_id:
            bonus = _continuity(before, first)
            if bonus > 0:
                bonus *= 1 + POOR_GAIN * POOR / (POOR + min(looks.weight, theirs.weight))
            if bonus > 0.1 and score < 0.4:
                reason = "continuity"
            score += bonus
        matches.append(Match(known, score, reason, max(distinct, alike - ELIMINATION)))
    return sorted(matches, key=lambda match: -match.score)


def _same_place(a: Place, b: Place) -> bool:
    return a.shot == b.shot and iou(a.edges[None], b.edges[None]).item() > 0.3


def strain(a: Place, b: Place) -> float:
    size = math.sqrt(max(area(a.edges), area(b.edges), 1))
    return math.dist(centres(a.edges), centres(b.edges)) / size / (0.5 + PACE * (b.time - a.time))


def _continuity(before: Sighting, after: Sighting) -> float:
    a, b = before.last, after.first
    gap = b.time - a.time
    if a.shot != b.shot or gap > BRIEF_GAP:
        return 0
    if after.follows is before:
        return FOLLOWS
    if (effort := strain(a, b)) > TOO_FAR:
        return -LEAP
    return NEARBY * math.exp(-(effort**2)) * (1 - gap / BRIEF_GAP)
