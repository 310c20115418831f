"""Do a detector's queries tell apart individuals that its identity loss never saw?

Pieces of each individual's track are matched with pieces from other times. The same piece is a
stranger when its own individual is left out.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from resight.models.interface import Floats
from resight.models.vectors import unit
from resight.pipeline.tracklets import Embedders
from resight.pipeline.tracklets.crops import clarity, cut_out
from resight.training.agreement import Found
from resight.training.examples import Example, Individual

PIECE_SECONDS = 3.0
MIN_GAP_SECONDS = 9.0  # at least, between pieces that are matched
MIN_CLARITY = 0.8  # clarity of the boxes that make a piece
SAMPLE_SECONDS = 1 / 3  # between those boxes
MIN_SAMPLES = 3  # in a piece; fewer are a glimpse between occlusions
WITHHELD_EVERY = 3  # individuals
STRANGERS_ACCEPTED = 0.05
MIN_RECOGNISED = 0.8  # share of the withheld that must be recognised
FEWEST_INDIVIDUALS = 2  # withheld ones, and their pieces, for a check to count
FEWEST_PIECES = 20


class IdentitySample(NamedTuple):
    individual: Individual
    video: str | None
    time: float
    vector: Floats


@dataclass(frozen=True)
class Recognition:
    individuals: int = 0
    pieces: int = 0
    rank_1: float = 0
    recognised: float = 0  # first, and past a threshold that at most 5% of strangers pass
    stranger_distance: float = 0  # cosine distance to the nearest other individual; the median

    @property
    def conclusive(self) -> bool:
        return self.individuals >= FEWEST_INDIVIDUALS and self.pieces >= FEWEST_PIECES

    @property
    def passed(self) -> bool:
        return self.conclusive and self.recognised >= MIN_RECOGNISED


class Check(NamedTuple):
    taught: Recognition
    withheld: Recognition
    by_crops: Recognition  # the withheld again, by the crop embedder


def withhold(examples: Sequence[Example]) -> tuple[list[Individual], list[Individual]]:
    """Those to teach, and a third to withhold: of each class, every third by time in view."""
    seen = Counter(each for example in examples for each in example.individuals if each)
    by_class = defaultdict(list)
    for individual, _ in seen.most_common():
        by_class[individual.label].append(individual)
    withheld = [each for ranked in by_class.values() for each in ranked[1::WITHHELD_EVERY]]
    return [each for each in seen if each not in withheld], withheld


def check(
    found: Iterable[Found], withheld: Collection[Individual], embedders: Embedders
) -> dict[str, Check]:
    """For each class, from the detections that plainly show a known individual."""
    by_query, by_crop = defaultdict(list), defaultdict(list)
    for example, image, detections, truths in found:
        assert detections.queries is not None
        clear = clarity(example.boxes_in(image), image) >= MIN_CLARITY
        for box, query, truth in zip(detections.boxes, detections.queries, truths, strict=True):
            if truth >= 0 and clear[truth] and (who := example.individuals[truth]):
                sample = IdentitySample(who, example.video, example.time, query)
                by_query[who.label].append(sample)
                if embedder := embedders.for_label(who.label):
                    [vector] = embedder.embed([cut_out(image, box)])
                    by_crop[who.label].append(sample._replace(vector=vector))
    return {
        label: Check(
            taught=recognise(
                samples, {sample.individual for sample in samples}.difference(withheld)
            ),
            withheld=recognise(samples, withheld),
            by_crops=recognise(by_crop[label], withheld),
        )
        for label, samples in by_query.items()
    }


def recognise(samples: Iterable[IdentitySample], asked: Collection[Individual]) -> Recognition:
    """Match the pieces of those `asked` about with everyone's. All are of one class."""
    grouped = defaultdict(list)
    for sample in samples:
        grouped[
            sample.individual, sample.video, sample.time // PIECE_SECONDS * PIECE_SECONDS
        ].append(sample.vector)
    pieces = {key: each for key, each in grouped.items() if len(each) >= MIN_SAMPLES}
    if not pieces:
        return Recognition()
    vectors = unit(np.stack([np.sum(each, axis=0) for each in pieces.values()]))
    owners, videos, times = map(np.array, zip(*pieces, strict=True))
    cosines, own = vectors @ vectors.T, owners[:, None] == owners
    apart = (videos[:, None] != videos) | (
        abs(times[:, None] - times) >= MIN_GAP_SECONDS + PIECE_SECONDS
    )
    sourced = np.array([owner.source for owner in owners])
    others = apart & ~own & (sourced[:, None] == sourced)  # another source may hold the same one

    usable = (own & apart).any(1) & others.any(1) & [owner in asked for owner in owners]
    if not usable.any():
        return Recognition()
    itself, stranger = (cosines.max(1, where=w, initial=-1)[usable] for w in (own & apart, others))
    threshold = np.quantile(stranger, 1 - STRANGERS_ACCEPTED, method="inverted_cdf")
    first = itself > stranger
    rates = first.mean(), (first & (itself > threshold)).mean(), 1 - np.median(stranger)
    return Recognition(len(set(owners[usable])), int(usable.sum()), *map(float, rates))
