"""Weighing looks, continuity and place into one score for each candidate.

A score is 1 for the very same looks, about 0 for those of the nearest stranger, and NEUTRAL where
looks say nothing.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from resight.pipeline.boxes import area, centres, iou
from resight.pipeline.identity.known import Known, Sighting
from resight.pipeline.identity.likeness import compare
from resight.pipeline.identity.looks import Looks
from resight.pipeline.scene import Place

THRESHOLD = 0.4  # from which a match is `seen_before`
UNSURE = 0.2  # from which a match that falls short is `unsure`, not `new`
NEUTRAL = 0.25
SCANT = 0.05  # perfect views at which looks count half

ALIKE = 0.65  # plain likeness from which two things may be look-alikes
ELIMINATION = 0.42  # the score of every absent look-alike, so that it takes a lone one to win
SAME_PLACE = 0.15  # added for the look-alike that was last seen right there
PLACE_OVERLAP = 0.3  # IoU

AMPLE = 3.0
WW = 0.0
FOLLOWS = 0.5  # added for the object whose track ended in doubt where this one starts
NEARBY = 0.3  # added at most for one that was in view close by a moment ago
BRIEF_GAP = 3.0  # seconds
SLACK = 0.5  # box sizes that a box may shift in no time
PACE = 1.0  # box sizes a second that things are expected to move
PLAIN = 1


class Space(NamedTuple):
    """What is known beforehand of an embedder's vectors."""

    usual: float  # cosine distance between fairly similar individuals
    strictness: float  # scales distances so that THRESHOLD lets in about 5% of strangers
    trust: float  # how far their say may move a score from NEUTRAL


SPACES = {
    "osnet": Space(0.3, 1, 1),
    "dinov2": Space(0.25, 1.3, 1),
    "stripes": Space(0.2, 1, 0.7),
    "blazepalm": Space(0.4, 1, 0.2),  # no embedder tells hands apart across videos
}
FROZEN_QUERIES = Space(0.2, 1, 0.25)


@dataclass(frozen=True, slots=True)
class Match:
    known: Known
    score: float
    reason: str  # looks, elimination, place or continuity


def weigh(
    first: Sighting, looks: Looks, candidates: Mapping[Known, Looks], bystanders: Sequence[Looks]
) -> list[Match]:
    """Score the candidates, best first, for a thing with these `looks` that came in as `first`.

    `bystanders` are things in view with it that are no candidates: free examples of "different".
    """
    if not candidates:
        return []
    objects = list(candidates)
    space = SPACES.get(looks.space.partition("-")[0], FROZEN_QUERIES)
    distinct, plain = compare(
        looks,
        [*candidates.values(), *bystanders],
        [not known.provisional and theirs.weight >= WW for known, theirs in candidates.items()] + [True] * len(bystanders),
        lambda a, b: max(a, b) < len(objects) and objects[a].seen_with(objects[b]),
        space.usual,
    )
    distinct = 1 - (1 - distinct) * space.strictness
    matches = []
    for n, (known, theirs) in enumerate(candidates.items()):
        weight = min(looks.weight, theirs.weight)
        trust = space.trust * weight / (weight + SCANT)
        by_looks = (NEUTRAL + trust * (float(each[n]) - NEUTRAL) for each in (distinct, plain))
        matches.append(in_context(first, known, *by_looks, weight * space.trust))
    return sorted(matches, key=lambda match: -match.score)


def in_context(
    first: Sighting, known: Known, distinct: float = NEUTRAL, plain: float = NEUTRAL, shown: float = 0
) -> Match:
    """Add to the looks what is known of when and where the object was last seen."""
    score, reason = distinct, "looks"
    before = known.before(first)
    if not before or before.last.shot != first.first.shot:
        return Match(known, score, reason)

    if plain >= ALIKE:
        if score < ELIMINATION:
            score, reason = ELIMINATION, "elimination"
        if iou(before.last.edges[None], first.first.edges[None]).item() > PLACE_OVERLAP:
            score, reason = score + SAME_PLACE, "looks" if reason == "looks" else "place"
    if bonus := _continuity(before, first):
        if PLAIN and first.follows is before:
            score = max(score, plain)  # crowded neighbours are no reason to break a chain
        reason = "continuity" if score < THRESHOLD else reason
        score += bonus * AMPLE / (AMPLE + shown)
    return Match(known, score, reason)


def strain(a: Place, b: Place) -> float:
    """The way from one box to a later one, as a multiple of what is expected in the time."""
    size = math.sqrt(max(area(a.edges), area(b.edges), 1))
    return math.dist(centres(a.edges), centres(b.edges)) / size / (SLACK + PACE * (b.time - a.time))


def _continuity(before: Sighting, after: Sighting) -> float:
    gap = after.first.time - before.last.time
    if before.video_id != after.video_id or gap > BRIEF_GAP:
        return 0
    if after.follows is before:
        return FOLLOWS
    return NEARBY * math.exp(-(strain(before.last, after.first) ** 2)) * (1 - gap / BRIEF_GAP)
