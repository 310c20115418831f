"""How alike two things look, measured against how alike they look to others."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from resight.models.interface import Floats

IMPOSTORS = 5
PRIOR_WEIGHT = 1.0
CAP = 2.0
BLEND = 0.5
SCALE = 1.0
TOP = 1
USUAL = {"osnet": 0.3, "dinov2": 0.25, "stripes": 0.15, "query": 0.05}


@dataclass(frozen=True)
class Looks:
    """Some views of one thing, all in one space."""

    space: str
    vectors: Floats  # (V, D)
    qualities: Floats  # (V,)

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        vectors = np.concatenate([part.vectors for part in parts])
        return cls(parts[0].space, vectors, np.concatenate([part.qualities for part in parts]))

    @cached_property
    def weight(self) -> float:
        return float(self.qualities.sum())

    @cached_property
    def mean(self) -> Floats:
        total = self.qualities @ self.vectors
        return total / np.linalg.norm(total)


class Likeness(NamedTuple):
    distinct: Floats
    alike: Floats


def compare(query: Looks, others: Sequence[Looks], telling: NDArray[np.bool_]) -> Likeness:
    usual = USUAL.get(query.space.partition("-")[0], USUAL["query"]) * SCALE
    means = np.stack([other.mean for other in others])
    nearest = np.array([(other.vectors @ query.mean).max() for other in others])
    distance = 1 - ((1 - BLEND) * (means @ query.mean) + BLEND * nearest)

    def spread(rows):
        rows = np.where(
            telling & ~np.eye(len(others), dtype=bool), np.minimum(rows, CAP * usual), np.inf
        )
        nearest = np.sort(rows, axis=1)[:, :IMPOSTORS]
        real = np.isfinite(nearest)
        return (np.where(real, nearest, 0).sum(1) + PRIOR_WEIGHT * usual) / (
            real.sum(1) + PRIOR_WEIGHT
        )

    scale = np.sqrt(spread(distance[None]) * spread(1 - means @ means.T))
    return Likeness(1 - distance / scale, 1 - distance / usual)
