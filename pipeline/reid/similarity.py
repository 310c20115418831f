"""How alike two things look, judged against the others that look most like them.

No fixed cosine tells "the same" from "another": two tomatoes are closer than two views of one dog.
So each comparison calibrates itself on its neighbours, the nearest things that the memory knows.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular

from resight.common.boxes import Array
from resight.models.interface import Floats
from resight.pipeline.reid.appearance import Appearance

NEIGHBOURS = 12
RIDGE = 0.005  # share of the neighbours' own variation that every direction is assumed to have
IMPOSTORS = 8  # the nearest neighbours, whose mean distance is the unit of a comparison
# Times the usual distance; an impostor further off says no more than one there.
MAX_IMPOSTOR_RATIO = 2.0
# Distance in that unit between different things that are easily told apart.
WELL_SEPARATED_DISTANCE = 0.65
CROWD_SIZE = 5  # neighbours closer than that to another, from which a crowd hems in every match
PROTOTYPE_WEIGHT = 0.3  # the nearest prototype's share in a distance; the rest is the mean's
MIN_DISTANCE = 0.002  # cosine distance that resampling and rounding alone put between equal crops
TINY = 1e-4


class Similarity(NamedTuple):
    """For each of some things. A distance is 0 for the same thing, and about 1 for a stranger."""

    relative: Array  # distance, against the neighbours
    crowding: Floats  # from 1 up: how much closer than usual different things come around there
    plain: Floats  # distance, against the usual one alone, so small for every look-alike


def compare(
    query: Appearance,
    others: Sequence[Appearance],
    apart: Callable[[int, int], bool],
    usual: float,
) -> Similarity:
    """Compare `query` with each of `others`.

    They are taken to be different things, and `apart` says of two that they surely are. `usual`
    is the cosine distance between fairly similar individuals. It counts as one more impostor, and
    so decides alone in an empty memory.
    """
    means = [query.mean, *(other.mean for other in others)]
    points = np.concatenate([means, *(other.prototypes for other in others)])
    starts = np.cumsum([len(means), *(len(other.prototypes) for other in others[:-1])])
    products, squares = points[: len(means)] @ points.T, np.einsum("ij,ij->i", points, points)
    raw, raw_between = _distances(products, squares, starts)
    near = np.argsort(raw)[:NEIGHBOURS].tolist()

    # Not the query's own: a track that passed from one thing to another would hide the difference.
    variation = np.concatenate([others[n].prototypes - others[n].mean for n in near])
    along = _along(variation, points)
    products -= along[:, : len(means)].T @ along
    to_query, between = _distances(products, squares - np.einsum("ij,ij->j", along, along), starts)
    shrunk_usual = usual * float(to_query.sum() / raw.sum())

    impostor = np.zeros(between.shape, bool)
    impostor[:, near] = True
    np.fill_diagonal(impostor, False)
    ours, theirs = (_unit(distances, impostor, shrunk_usual) for distances in (to_query, between))
    room = _room(between / np.sqrt(theirs * theirs[:, None]), near, apart)
    # The twin of a look-alike is one too, even if its few views happen to be less near.
    by_twin = np.maximum(raw, raw_between).min(axis=1)
    return Similarity(
        to_query / np.sqrt(ours * theirs), WELL_SEPARATED_DISTANCE / room, by_twin / usual
    )


def _distances(
    products: Floats, squares: Floats, starts: NDArray[np.intp]
) -> tuple[Floats, Floats]:
    """Cosine distances from the query to the others, and between the others' means.

    The points are the query, the others' means, then from `starts` on each one's prototypes. The
    query's distance to a thing lies between those to its mean and its nearest prototype.
    """
    lengths, means = np.sqrt(squares), starts[0]
    distances = np.maximum(1 - products / lengths / lengths[:means, None], MIN_DISTANCE)
    nearest = np.minimum.reduceat(distances[0], starts)
    return distances[0, 1:means] + PROTOTYPE_WEIGHT * (nearest - distances[0, 1:means]), distances[
        1:, 1:means
    ]


def _along(variation: Floats, points: Floats) -> Floats:
    """(V, N): the part of each point that lies where one thing's own views vary, whitened."""
    scatter, along = variation @ variation.T, variation @ points.T
    scatter[np.diag_indices_from(scatter)] += RIDGE * np.trace(scatter) + TINY
    root = cholesky(scatter, lower=True, check_finite=False)
    return solve_triangular(root, along, lower=True, check_finite=False)


def _unit(distances: Floats, impostor: NDArray[np.bool_], usual: float) -> Array:
    """For each row of `impostor`, the mean distance to the nearest few that it marks."""
    marked = np.where(impostor, np.minimum(distances, MAX_IMPOSTOR_RATIO * usual), np.inf)
    nearest = np.sort(marked, axis=1)[:, :IMPOSTORS]
    real = np.isfinite(nearest)
    return (nearest.sum(axis=1, where=real) + usual) / (real.sum(axis=1) + 1)


def _room(between: Array, near: list[int], apart: Callable[[int, int], bool]) -> Floats:
    """For each thing, how close things known to be different come to it, or to those around it."""
    distances, room = between.tolist(), [WELL_SEPARATED_DISTANCE] * len(between)
    for a, b in combinations(near, 2):
        if (distance := distances[a][b]) < max(room[a], room[b]) and apart(a, b):
            room[a], room[b] = min(room[a], distance), min(room[b], distance)
    crowd = sorted(room + [WELL_SEPARATED_DISTANCE] * CROWD_SIZE)[CROWD_SIZE - 1]
    return np.minimum(room, crowd).astype(np.float32)
