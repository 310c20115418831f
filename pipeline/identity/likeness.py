"""How alike two things look, judged against the others that look most like them.

No fixed cosine tells "the same" from "another": two tomatoes are closer than two views of one dog.
So each comparison calibrates itself on its neighbours, the nearest things that the memory knows.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from resight.models.interface import Floats
from resight.pipeline.identity.looks import Looks

NEIGHBOURS = 12
RIDGE = 0.004  # share of the neighbours' own variation that every direction is assumed to have
IMPOSTORS = 5  # the nearest neighbours, whose mean distance is the unit of a comparison
REMOTE = 2.0  # times the usual distance; an impostor further off says no more than one there
OWN = 1
A = 0.5
CROWD = 3  # quantile of the neighbours' best scores with each other that a match has to beat
SPARSE = 0.25  # that quantile, where nothing looks like anything else
DENSEST = 0.95  # and its limit among exact copies
TINY = 1e-4
BLEND = 0.5


class Likeness(NamedTuple):
    """For each of some things: 1 if it looks the same, and about 0 if it looks like another."""

    distinct: Floats  # measured against the neighbours
    plain: Floats  # measured against the usual distance alone, so high for every look-alike


def compare(
    query: Looks,
    others: Sequence[Looks],
    settled: Sequence[bool],
    apart: Callable[[int, int], bool],
    usual: float,
) -> Likeness:
    """Compare `query` with each of `others`.

    The `settled` ones are taken to be different things, and `apart` says of two that they surely
    are. `usual` is the cosine distance between fairly similar individuals. It counts as one more
    impostor, and so decides alone in an empty memory.
    """
    means = np.stack([query.mean, *(other.mean for other in others)])
    points = np.concatenate([means, *(other.prototypes for other in others)])
    starts = np.cumsum([len(means), *(len(other.prototypes) for other in others[:-1])])

    def measure(products: Floats) -> tuple[Floats, Floats]:
        """Distances from the query, midway between mean and nearest prototype, and all between."""
        lengths = np.sqrt(np.diagonal(products))
        distances = np.maximum(
            1 - products[: len(means)] / lengths / lengths[: len(means), None], 0
        )
        nearest = np.minimum.reduceat(distances[0], starts)
        return (1 - BLEND) * distances[0, 1 : len(means)] + BLEND * nearest, distances[
            1:, 1 : len(means)
        ]

    products = points @ points.T
    raw, _ = measure(products)
    near = [n for n in np.argsort(raw).tolist() if settled[n]][:NEIGHBOURS]
    variation = np.concatenate([x.prototypes - x.mean for x in (query, *(others[n] for n in near))])
    to_query, between = measure(products - _along(variation, points))
    unit = usual * float((to_query.sum() + TINY) / (raw.sum() + TINY))

    impostor = np.zeros(between.shape, bool)
    impostor[:, near] = True
    np.fill_diagonal(impostor, False)
    ours, theirs = _spread(to_query, impostor, unit), _spread(between, impostor, unit)
    rivalry = 1 - between / np.sqrt(theirs * theirs[:, None])
    headroom = (1 - _crowding(rivalry, near, apart)) / (1 - SPARSE)
    return Likeness(1 - to_query / (ours**A * theirs**(1-A)) / headroom, 1 - raw / usual)


def _along(variation: Floats, points: Floats) -> Floats:
    """The part of the points' inner products that lies where one thing's own views vary."""
    scatter, along = variation @ variation.T, variation @ points.T
    scatter[np.diag_indices_from(scatter)] += RIDGE * np.trace(scatter) + TINY
    return along.T @ np.linalg.solve(scatter, along)


def _spread(distances: Floats, impostor: NDArray[np.bool_], usual: float) -> Floats:
    """For each row of `impostor`, the mean distance to the nearest few that it marks."""
    marked = np.where(impostor, np.minimum(distances, REMOTE * usual), np.inf)
    nearest = np.sort(marked, axis=1)[:, :IMPOSTORS]
    real = np.isfinite(nearest)
    return (nearest.sum(axis=1, where=real) + usual) / (real.sum(axis=1) + 1)


def _crowding(rivalry: Floats, near: list[int], apart: Callable[[int, int], bool]) -> float:
    """The score that things known to be different reach with each other around here."""
    scores = rivalry.tolist()
    best = [
        max(
            [
                SPARSE,
                *(scores[a][b] for b in near if a != b and scores[a][b] > SPARSE and apart(a, b)),
            ]
        )
        for a in near
    ]
    crowding = np.full(len(rivalry), sorted([SPARSE] * CROWD + best)[-CROWD])
    if OWN:
        crowding[near] = np.maximum(crowding[near], best)
    return np.minimum(crowding, DENSEST)
