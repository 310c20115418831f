"""Which detectors a run uses, and which classes each of them tracks."""

from collections.abc import Sequence
from dataclasses import dataclass

from resight.configs.schema import Config, DetectorConfig
from resight.models.detectors import load_detector
from resight.models.interface import Detector
from resight.models.own import OwnDetector
from resight.pipeline.detection.classes import check_classes
from resight.pipeline.detection.spec import DetectorSpec, with_class_scores


@dataclass(frozen=True)
class LoadedDetector:
    model: Detector
    config: DetectorConfig  # a caller's own detector follows the schedule of the config's first
    spec: DetectorSpec


def load_detectors(config: Config, own: Sequence[OwnDetector]) -> list[LoadedDetector]:
    """The config's detectors, then the caller's. Any that has no class to track is left out.

    A class of the caller's is taken from the config's detectors, or each thing would count twice.
    They are not even loaded if the caller's cover all of `classes`.
    """
    taken = {label.casefold() for detector in own for label in detector.labels}
    models: list[tuple[Detector, DetectorConfig]] = [(each, config.detector[0]) for each in own]
    if not (config.classes and taken.issuperset(config.classes)):
        models[:0] = [(load_detector(each, config.runtime), each) for each in config.detector]
        check_classes(config, [label for model, _ in models for label in model.labels])

    loaded = []
    for model, settings in models:
        is_own, labels = isinstance(model, OwnDetector), [*map(str.casefold, model.labels)]
        classes = [
            k for k in config.classes or labels if k in labels and (is_own or k not in taken)
        ]
        scores = config.class_min_scores | ({} if is_own else settings.class_min_scores)
        spec = DetectorSpec(
            model.labels,
            () if classes == labels and not config.classes else tuple(classes),
            with_class_scores(model.min_score, scores),
            model.query_space,
            is_own,
        )
        loaded += [LoadedDetector(model, settings, spec)] if classes else []
    return loaded
