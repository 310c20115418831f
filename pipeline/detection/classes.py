"""Classes by name: those that resight treats specially, and those that a config asks for."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from resight.common.errors import ResightError, suggest
from resight.configs.schema import OTHER_CLASSES, Config
from resight.models.interface import Detections

PEOPLE = frozenset({"person", "pedestrian"})
HAND = "hand"
MIN_CLASS_SCORE = 0.1  # for a wanted class; a box under it shows something else


def keep_classes(detections: Detections, classes: Sequence[str]) -> Detections:
    """Only the scores of `classes`, and the detections that have one worth keeping."""
    if not classes:
        return detections
    wanted = {n: label for n, label in enumerate(detections.labels) if label.casefold() in classes}
    scores = detections.class_scores[:, list(wanted)]
    narrowed = replace(detections, class_scores=scores, labels=tuple(wanted.values()))
    return narrowed[narrowed.scores >= MIN_CLASS_SCORE]


def check_classes(config: Config, labels: Sequence[str]) -> None:
    """Refuse a class that no detector knows, which would otherwise just never be found."""
    check_known("classes", config.classes, labels)
    check_known("embedder", config.embedder.keys() - {OTHER_CLASSES}, labels)
    check_known("detector.min_score", config.class_min_scores, labels)


def check_known(setting: str, names: Iterable[str], labels: Sequence[str]) -> None:
    known = {label.casefold() for label in labels}
    for name in names:
        if name not in known:
            raise ResightError(f"{setting}: no detector finds {name!r}; {suggest(name, labels)}")
