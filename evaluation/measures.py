"""Counting arrivals: by outcome, length of absence, threshold, delay and size of the memory."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np

from resight.evaluation.clips import Stage
from resight.evaluation.outcomes import OF_RETURNS, OF_STRANGERS, Arrival, Offer, Outcome

ABSENCES = {"under 10 s": 10, "under 1 min": 60, "under 15 min": 900, "longer": math.inf}  # seconds
ELSEWHERE = "another video"
MEMORY_SIZES = (3, 10, 30, 100, 300, 1000, 3000, 10_000)  # individuals; where each band ends
STRANGERS_ACCEPTED = 0.05  # the point of the curve that is quoted
PROMPT_SECONDS = 2.0  # within which a verdict is due


@dataclass(frozen=True)
class Share:
    count: int
    total: int
    rate: float | None  # None of nothing

    @classmethod
    def of(cls, count: int, total: int) -> Self:
        return cls(count, total, count / total if total else None)

    def __str__(self) -> str:
        return "-" if self.rate is None else f"{self.count}/{self.total} {self.rate:.1%}"


Tally = dict[Outcome, Share]


@dataclass(frozen=True)
class Point:
    """What a threshold on the score would give."""

    threshold: float | None  # None: nothing is accepted
    recognised: Share
    accepted: Share


@dataclass(frozen=True)
class Delay:
    """Seconds from an arrival's first box to its verdict."""

    median: float
    ninth_decile: float
    longest: float
    prompt: Share


@dataclass(frozen=True)
class Verdicts:
    """How the verdicts of one stage fared."""

    returns: Tally
    by_absence: dict[str, Tally]
    strangers: Tally
    by_memory_size: dict[str, dict[Outcome, Share]]  # recognised and accepted
    delay: Delay | None


def count_verdicts(
    arrivals: Sequence[Arrival], stage: Stage, earlier: Sequence[Arrival] = ()
) -> Verdicts:
    """`earlier` arrivals, at a smaller memory, count only by memory size."""
    return Verdicts(
        tally(arrivals, stage, returning=True),
        {
            name: tally([a for a in arrivals if _absence(a) == name], stage, returning=True)
            for name in (*ABSENCES, ELSEWHERE)
        },
        tally(arrivals, stage, returning=False),
        _by_memory_size([*earlier, *arrivals], stage),
        _delay([d for a in arrivals if (d := a.answers[stage].delay) is not None]),
    )


def tally(arrivals: Sequence[Arrival], stage: Stage, returning: bool) -> Tally:
    """The outcomes of the returns among `arrivals`, or of the strangers."""
    counts = Counter(a.answers[stage].outcome for a in arrivals if a.returning == returning)
    outcomes = OF_RETURNS if returning else OF_STRANGERS
    return {outcome: Share.of(counts[outcome], counts.total()) for outcome in outcomes}


def curve(arrivals: Sequence[Arrival]) -> list[Point]:
    """Recognised against strangers accepted, as the threshold falls. Empty without scores."""
    return trade_off(*([a.offer for a in arrivals if a.returning == r] for r in (True, False)))


def trade_off(returns: Sequence[Offer | None], strangers: Sequence[Offer | None]) -> list[Point]:
    gains = [(offer.score, offer.right, False) for offer in returns if offer]
    losses = [(offer.score, False, True) for offer in strangers if offer]
    if not (returns and strangers and (gains or losses)):
        return []
    recognised = accepted = 0
    points = [Point(None, Share.of(0, len(returns)), Share.of(0, len(strangers)))]
    for score, tied in groupby(sorted(gains + losses, reverse=True), lambda each: each[0]):
        for _, right, wrong in tied:
            recognised, accepted = recognised + right, accepted + wrong
        shares = Share.of(recognised, len(returns)), Share.of(accepted, len(strangers))
        points.append(Point(score, *shares))
    return points


def quoted_point(points: Sequence[Point]) -> Point | None:
    """The most that is recognised with at most `STRANGERS_ACCEPTED`."""
    allowed = (point for point in points if (point.accepted.rate or 0) <= STRANGERS_ACCEPTED)
    return max(allowed, key=lambda point: point.recognised.count, default=None)


def _absence(arrival: Arrival) -> str:
    if arrival.absence is None:
        return ELSEWHERE
    return list(ABSENCES)[bisect_right(list(ABSENCES.values()), arrival.absence)]


def _by_memory_size(arrivals: Sequence[Arrival], stage: Stage) -> dict[str, Tally]:
    def band(arrival: Arrival) -> str:
        limit = next((size for size in MEMORY_SIZES if arrival.known <= size), None)
        return f"up to {limit}" if limit else "more"

    bands: dict[str, Tally] = {}
    for name, group in groupby(sorted(arrivals, key=lambda arrival: arrival.known), band):
        within = list(group)
        bands[name] = {
            "recognised": tally(within, stage, returning=True)["recognised"],
            "accepted": tally(within, stage, returning=False)["accepted"],
        }
    return bands


def _delay(seconds: Sequence[float]) -> Delay | None:
    if not seconds:
        return None
    median, ninth, longest = np.quantile(seconds, (0.5, 0.9, 1), method="inverted_cdf").tolist()
    return Delay(
        median, ninth, longest, Share.of(sum(s <= PROMPT_SECONDS for s in seconds), len(seconds))
    )
