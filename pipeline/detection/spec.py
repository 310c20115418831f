"""What the rest of the pipeline needs to know of a source of detections."""

from collections.abc import Sequence
from dataclasses import dataclass

from resight.configs.schema import OTHER_CLASSES, Config, by_class
from resight.models.own import OWN_MIN_SCORE, OWN_QUERY_SPACE
from resight.pipeline.detection.classes import check_classes
from resight.pipeline.tracking.candidates import MinScore


@dataclass(frozen=True)
class DetectorSpec:
    labels: tuple[str, ...]  # all that it finds
    classes: tuple[str, ...]  # those to track, in lower case; empty for all
    min_score: MinScore  # from which a detection may start a track
    query_space: str | None
    is_own: bool = False  # a caller's, whose detections may bring vectors

    def tracks(self, label: str) -> bool:
        label = label.casefold()
        return label in map(str.casefold, self.labels) and label in (self.classes or (label,))

    def min_score_of(self, label: str) -> float:
        scores: dict[str, float] = by_class(self.min_score)
        return scores.get(label.casefold(), scores[OTHER_CLASSES])


def with_class_scores(default: float, by_label: dict[str, float]) -> MinScore:
    return by_label | {OTHER_CLASSES: default} if by_label else default


def own_boxes_spec(config: Config, labels: Sequence[str]) -> DetectorSpec:
    """For detections that the user brings."""
    check_classes(config, labels)
    default = config.detector[0].user_min_score or OWN_MIN_SCORE
    min_score = with_class_scores(default, config.class_min_scores)
    return DetectorSpec(tuple(labels), config.classes, min_score, OWN_QUERY_SPACE, is_own=True)
