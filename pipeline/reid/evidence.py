"""Weighing appearance, continuity and place into one score for each candidate.

A score is 1 for the very same appearance, about 0 for that of the nearest stranger, and NEUTRAL
where appearance says nothing.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from resight.pipeline.reid.appearance import Appearance
from resight.pipeline.reid.identities import GalleryIdentity, GallerySighting
from resight.pipeline.reid.similarity import compare
from resight.pipeline.tracking.scene import Place

THRESHOLD = 0.4  # from which a match is `seen_before`
UNSURE = 0.2  # from which a match that falls short is `unsure`, not `new`
NEUTRAL = 0.25
FULL_STRICTNESS_WEIGHT = 3.0  # perfect views
HALF_TRUST_WEIGHT = 0.05  # perfect views at which appearance counts half

# Score against the usual distance, from which two things may be look-alikes.
LOOK_ALIKE_SCORE = 0.65
ELIMINATION_SCORE = 0.42  # the score of every absent look-alike, so that it takes a lone one to win
SAME_PLACE_BONUS = 0.15  # added for the look-alike that was last seen right there

# Added for the object whose track ends in doubt where this one starts, or vice versa.
FOLLOWS_BONUS = 0.4
NEARBY_BONUS = 0.25  # added at most for one that was in view close by a moment ago
# Perfect views at which those two count half, since appearance can then speak.
HALF_CONTINUITY_WEIGHT = 3.0
BRIEF_GAP_SECONDS = 3.0
SAME_PLACE_SIZES = 0.5  # box sizes that are still the same place
SIZES_PER_SECOND = 1.0  # box sizes a second that things are expected to move


class SpacePrior(NamedTuple):
    """What is known beforehand of an embedder's vectors."""

    usual: float  # cosine distance between fairly similar individuals
    # Scales a return's distance so that about 5% of strangers get in: with one view, and with
    # FULL_STRICTNESS_WEIGHT, whose mean brings a near twin as close as the thing itself.
    strictness: tuple[float, float] = (1, 1)
    trust: float = 1  # how far their say may move a score from NEUTRAL


OWN_VECTORS = SpacePrior(0.15, strictness=(1.2, 2.1))  # a caller's; as strict as any built-in
SPACE_PRIORS = {
    "own": OWN_VECTORS,
    "query": OWN_VECTORS,
    "osnet": SpacePrior(0.3, strictness=(1.1, 1.1)),
    "dinov2": SpacePrior(0.25, strictness=(1.2, 2.1)),
    "stripes": SpacePrior(0.12, trust=0.8),
    "identity": SpacePrior(0.3, strictness=(1.1, 1.1)),  # queries that `resight train` has taught
    "blazepalm": SpacePrior(0.4, trust=0.15),  # too little ever to reach THRESHOLD
}
# A detector's untrained queries tell more of a box's place than of what is in it.
FROZEN_QUERIES = SpacePrior(0.1, trust=0.22)


@dataclass(frozen=True, slots=True)
class Match:
    identity: GalleryIdentity
    score: float
    reason: str  # looks, elimination, place or continuity
    claim: float  # the score without continuity, which a swap gives to the wrong thing


def weigh(
    first: GallerySighting,
    appearance: Appearance,
    candidates: Mapping[GalleryIdentity, Appearance],
    bystanders: Sequence[Appearance],
) -> list[Match]:
    """Score the candidates, best first, for a thing whose first sighting is `first`.

    `bystanders` are things in view with it that are no candidates: free examples of "different".
    """
    if not candidates:
        return []
    objects = list(candidates)
    space = SPACE_PRIORS.get(appearance.space.partition("-")[0], FROZEN_QUERIES)
    similarity = compare(
        appearance,
        [*candidates.values(), *bystanders],
        lambda a, b: max(a, b) < len(objects) and objects[a].seen_with(objects[b]),
        space.usual,
    )
    strictness = float(np.interp(appearance.weight, (1, FULL_STRICTNESS_WEIGHT), space.strictness))
    matches = []
    for identity, relative, crowding, plain in zip(
        objects, *np.array(similarity).tolist(), strict=False
    ):
        score, alike = 1 - relative, 1 - plain
        # One that was just here only has to be picked out; a return has to rule out strangers too.
        # In a crowd that takes more, but what plainly looks alike is not called new for it.
        if first.opens_visit(identity.before(first)):
            score = max(1 - relative * strictness * crowding, min(alike, NEUTRAL))
        shown = min(appearance.weight, candidates[identity].weight)
        trust = space.trust * shown / (shown + HALF_TRUST_WEIGHT)
        score, alike = (NEUTRAL + trust * (max(x, -space.trust) - NEUTRAL) for x in (score, alike))
        matches.append(in_context(first, identity, score, alike, shown * space.trust))
    return sorted(matches, key=lambda match: -match.score)


def in_context(
    first: GallerySighting,
    identity: GalleryIdentity,
    score: float = NEUTRAL,
    alike: float = NEUTRAL,
    shown: float = 0,
) -> Match:
    """Add to a score for appearance what is known of when and where the object was last seen."""
    reason, before = "looks", identity.before(first)
    if not before or before.last.shot != first.first.shot:
        return Match(identity, score, reason, claim=score)

    if alike >= LOOK_ALIKE_SCORE:
        if score < ELIMINATION_SCORE:
            score, reason = ELIMINATION_SCORE, "elimination"
        if min(_way(before.last, place) for place in (first.first, first.last)) < SAME_PLACE_SIZES:
            score, reason = score + SAME_PLACE_BONUS, "looks" if reason == "looks" else "place"
    leads_to = first.followed_by and first.followed_by.owner is identity
    bonus = (
        (FOLLOWS_BONUS if leads_to else _continuity(before, first))
        * HALF_CONTINUITY_WEIGHT
        / (HALF_CONTINUITY_WEIGHT + shown)
    )
    return Match(
        identity, score + bonus, "continuity" if score < THRESHOLD else reason, claim=score
    )


def strain(a: Place, b: Place) -> float:
    """The way from one box to a later one, as a multiple of what is expected in the time."""
    return _way(a, b) / (SAME_PLACE_SIZES + SIZES_PER_SECOND * (b.time - a.time))


def _way(a: Place, b: Place) -> float:
    """From centre to centre, in box sizes."""
    (left, top, right, bottom), (x0, y0, x1, y1) = a.edges.tolist(), b.edges.tolist()
    size = math.sqrt(max((right - left) * (bottom - top), (x1 - x0) * (y1 - y0), 1))
    return math.hypot(left + right - x0 - x1, top + bottom - y0 - y1) / 2 / size


def _continuity(before: GallerySighting, after: GallerySighting) -> float:
    gap = after.first.time - before.last.time
    if before.video_id != after.video_id or gap > BRIEF_GAP_SECONDS:
        return 0
    if after.follows is before:
        return FOLLOWS_BONUS
    return (
        NEARBY_BONUS
        * math.exp(-(strain(before.last, after.first) ** 2))
        * (1 - gap / BRIEF_GAP_SECONDS)
    )
