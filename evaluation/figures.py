"""Every figure of one evaluation, as plain records."""

from dataclasses import dataclass, field
from typing import NamedTuple

from resight.evaluation.clips import Stage
from resight.evaluation.measures import (
    Point,
    Verdicts,
)
from resight.evaluation.outcomes import Arrival
from resight.evaluation.tracking import Scores


class Mistake(NamedTuple):
    arrival: Arrival
    crops: dict[str, bytes]  # JPEG, by caption


@dataclass(frozen=True)
class Tracking:
    overall: Scores
    videos: list[Scores]
    idf1_by_horizon: dict[str, float]


@dataclass(frozen=True)
class Figures:
    """A memory is scored at the stages `first` and `final`; a tracker's file has only the last."""

    names: list[str]  # of the videos, or of the folder of crops
    tracking: dict[Stage, Tracking]  # empty for crops
    verdicts: dict[Stage, Verdicts]
    curve: list[Point]
    at_5_percent: Point | None
    arrivals: list[Arrival] = field(repr=False)
    worst: list[Mistake] = field(repr=False)
