"""Hungarian assignment of sightings to objects, with "new" as an option for each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from resight.pipeline.identity.evidence import Match
from resight.pipeline.identity.known import Known

THRESHOLD = 0.4  # the score from which a match is `seen_before`
UNSURE = 0.25  # the score from which a match that falls short is `unsure`, not `new`
MARGIN = 0.05  # by which the best assignment must beat one that gives a sighting another object
LOYALTY = 0.1  # head start of the object that a sighting has, so that ids do not flicker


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


def assign(options: Sequence[Sequence[Match]], owners: Sequence[Known | None]) -> list[Verdict]:
    """Give a verdict to each of some sightings in view together, from each one's matches."""
    columns = {m.known: 0 for matches in options for m in matches}
    columns = {known: column for column, known in enumerate(columns)}
    known = list(columns)
    # Gains over "new", which is worth 0 and has a column for each sighting.
    gains = np.zeros((len(options), len(known) + len(options)))
    gains[:, : len(known)] = -np.inf
    for row, (matches, owner) in enumerate(zip(options, owners, strict=True)):
        for match in matches:
            head_start = LOYALTY if match.known is owner else 0
            gains[row, columns[match.known]] = match.score + head_start - THRESHOLD

    chosen, total = _solve(gains)
    winners: list[Known | None] = []
    for row, column in enumerate(chosen):
        clear = column < len(known) and (
            known[column] is owners[row] or _clear_lead(gains, row, column, total, len(known))
        )
        winners.append(known[column] if clear else None)

    verdicts = []
    for matches, winner in zip(options, winners, strict=True):
        match = next((m for m in matches if m.known is winner), None)
        verdicts.append(Verdict(match, [m for m in matches if m.known not in winners]))
    return verdicts


def _solve(gains: np.ndarray) -> tuple[np.ndarray, float]:
    rows, columns = linear_sum_assignment(gains, maximize=True)
    return columns, gains[rows, columns].sum()


def _clear_lead(gains: np.ndarray, row: int, column: int, total: float, objects: int) -> bool:
    """Is the assignment clearly worse if `row` has to take some other object?"""
    forced = gains.copy()
    forced[row, column] = forced[row, objects:] = -np.inf
    return not np.isfinite(forced[row]).any() or total - _solve(forced)[1] >= MARGIN
