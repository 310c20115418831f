"""What the rest of the pipeline needs to know of a source of detections."""

from collections.abc import Sequence
from dataclasses import dataclass

from resight.configs.schema import Config
from resight.pipeline.detection.classes import check_classes
from resight.pipeline.tracking import MIN_SCORE


@dataclass(frozen=True)
class DetectorSpec:
    classes: tuple[str, ...]  # those to track; empty for all
    min_score: float  # from which a detection may start a track
    query_space: str | None


def own_boxes_spec(config: Config, labels: Sequence[str]) -> DetectorSpec:
    """For detections that the user brings."""
    check_classes(config, labels)
    min_score = config.detector[0].user_min_score or MIN_SCORE
    return DetectorSpec(config.classes, min_score, query_space="query-own")
