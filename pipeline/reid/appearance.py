"""What a thing looks like: the vectors of its views, summed up in a few prototypes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from resight.models.interface import Floats

PROTOTYPES = 8


@dataclass(eq=False)
class Appearance:
    """Some views of one thing, all in one space, oldest first."""

    space: str
    vectors: Floats  # (V, D)
    qualities: Floats  # (V,)
    nearest: list[int] | None = None  # objects, as the index gave them when first asked

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        vectors = np.concatenate([part.vectors for part in parts])
        return cls(parts[0].space, vectors, np.concatenate([part.qualities for part in parts]))

    @cached_property
    def weight(self) -> float:
        """How much evidence there is, in perfect views."""
        return float(self.qualities.sum())

    @cached_property
    def best(self) -> float:
        return float(self.qualities.max())

    @cached_property
    def mean(self) -> Floats:
        return self.qualities @ self.vectors / np.float32(self.weight)

    @cached_property
    def prototypes(self) -> Floats:
        """(P, D): the means of runs of views of equal weight, so of stretches of its life."""
        before = np.cumsum(self.qualities) - self.qualities / 2
        runs = (before / self.weight * min(PROTOTYPES, np.ceil(self.weight))).astype(int)
        shares = (runs == np.unique(runs)[:, None]) * self.qualities
        return shares @ self.vectors / shares.sum(axis=1, keepdims=True)
