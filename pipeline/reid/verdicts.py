"""Hungarian assignment of sightings to objects, with "new" as an option for each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from resight.pipeline.reid.evidence import THRESHOLD, UNSURE, Match
from resight.pipeline.reid.identities import GalleryIdentity

MARGIN = 0.05  # by which an assignment must beat one that gives a sighting another object
OWNER_BONUS = 0.1  # head start of the object that a sighting has, so that ids do not flicker


@dataclass(frozen=True, slots=True)
class Verdict:
    match: Match | None  # None: it gets an object of its own
    others: list[Match]  # best first

    @property
    def unsure(self) -> bool:
        return not self.match and bool(self.others) and self.others[0].score >= UNSURE

    def grounds(self) -> dict[str, object]:
        best = self.match or next(iter(self.others), None)
        score, reason = best and round(best.score, 3), self.match and self.match.reason
        return {"score": score, "threshold": THRESHOLD, "reason": reason}


def assign(
    options: Sequence[Sequence[Match]], owners: Sequence[GalleryIdentity | None]
) -> list[Verdict]:
    """Give a verdict to each of some sightings in view together, from each one's matches."""
    objects = list(dict.fromkeys(match.identity for matches in options for match in matches))
    # Gains over "new", which is worth 0 and has a column for each sighting.
    gains = np.zeros((len(options), len(objects) + len(options)))
    gains[:, : len(objects)] = -np.inf
    for row, (matches, owner) in enumerate(zip(options, owners, strict=True)):
        for match in _without_echoes(matches, owner):
            head_start = OWNER_BONUS if match.identity is owner else 0
            gains[row, objects.index(match.identity)] = match.score + head_start - THRESHOLD

    columns, total = _solve(gains)
    winners: list[GalleryIdentity | None] = []
    for row, column in enumerate(columns):
        identity = objects[column] if column < len(objects) else None
        clear = identity and (
            identity is owners[row] or _leads(gains, row, column, total, len(objects))
        )
        winners.append(identity if clear else None)
    return [
        Verdict(
            next((match for match in matches if match.identity is winner), None),
            [match for match in matches if match.identity not in winners],
        )
        for matches, winner in zip(options, winners, strict=True)
    ]


def _without_echoes(matches: Sequence[Match], owner: GalleryIdentity | None) -> list[Match]:
    """Drop provisional objects that only tie with a settled one, which they probably are.

    Left in, one `unsure` would make every later return `unsure` too.
    """
    settled = max((match.score for match in matches if not match.identity.provisional), default=0)
    bar = settled + MARGIN if settled >= THRESHOLD else -np.inf
    return [
        m for m in matches if not m.identity.provisional or m.identity is owner or m.score > bar
    ]


def _solve(gains: NDArray[np.float64]) -> tuple[list[int], float]:
    rows, columns = linear_sum_assignment(gains, maximize=True)
    return columns.tolist(), gains[rows, columns].sum()


def _leads(gains: NDArray[np.float64], row: int, column: int, total: float, objects: int) -> bool:
    """Is the assignment clearly worse if `row` has to take some other object?"""
    forced = gains.copy()
    forced[row, column] = forced[row, objects:] = -np.inf
    return not np.isfinite(forced[row]).any() or total - _solve(forced)[1] >= MARGIN
