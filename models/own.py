"""A caller's own detectors and embedders, completed with defaults and checked at each call."""

from collections.abc import Mapping, Sequence
from threading import Lock
from typing import Any

from resight.common.errors import ResightError
from resight.models.interface import (
    BasicDetector,
    BasicEmbedder,
    Detections,
    Floats,
    Image,
    are_normalised,
)
from resight.models.vectors import checked_vectors, own_space

OWN_MIN_SCORE = 0.7
OWN_QUERY_SPACE = "query-own"  # of query embeddings that come without the name of a space


class DetectionsCheck:
    """Refuses a caller's detections unless they are in pixels, and of one form in all frames."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = tuple(labels)
        self._vectors: str | None = None  # as the first boxes had them

    def __call__(self, detections: object) -> None:
        if not isinstance(detections, Detections):
            raise ResightError(f"got {detections!r:.40} for detections; use `Detections.of`")
        if detections.labels != self.labels:
            raise ResightError(
                f"detections have the labels {list(detections.labels)}; "
                f"give the same labels for every frame, here {list(self.labels)}"
            )
        if not detections.boxes.any():
            return
        # Only the first boxes are judged: later, a lone speck in the corner must not end the video.
        if not self._vectors and are_normalised(detections.boxes):
            raise ResightError(
                "these boxes are in 0 to 1 coordinates; multiply them by the frame's width "
                "and height, to give left, top, right and bottom in pixels"
            )
        vectors = _describe_vectors(detections)
        if vectors != (self._vectors or vectors):
            raise ResightError(
                f"detections had {self._vectors} and now have {vectors}; "
                "keep them the same in all frames"
            )
        self._vectors = vectors


class OwnDetector:
    def __init__(self, detector: BasicDetector, min_score: float | None = None) -> None:
        """`min_score` serves if the detector has none."""
        labels = getattr(detector, "labels", None)
        if not hasattr(detector, "detect") or not _are_names(labels):
            raise ResightError(
                "a detector needs `labels`, a list of class names, and a method `detect(images)`"
            )
        self.name = type(detector).__name__
        self.labels = tuple(detector.labels)
        self.min_score: float = getattr(detector, "min_score", min_score or OWN_MIN_SCORE)
        self.batch_size: int = getattr(detector, "batch_size", 1)
        self.query_space: str = getattr(detector, "query_space", OWN_QUERY_SPACE)
        self._detector, self._check = detector, DetectionsCheck(self.labels)
        self._lock = Lock()  # detection runs in several threads, which few models expect

    def detect(self, images: Sequence[Image]) -> list[Detections]:
        if not images:
            return []
        with self._lock:
            found = self._detector.detect(images)
            if not isinstance(found, list | tuple) or len(found) != len(images):
                raise ResightError(f"{self.name}.detect must return a list, one for each image")
            for detections in found:
                self._check(detections)
        return list(found)

    def __reduce__(self) -> tuple[Any, ...]:
        return OwnDetector, (self._detector, self.min_score)  # for Ray; a lock cannot be sent


class OwnEmbedder:
    def __init__(self, embedder: BasicEmbedder) -> None:
        if not (hasattr(embedder, "embed") and hasattr(embedder, "space")):
            raise ResightError(
                "an embedder needs `space`, a name for its vectors, and a method `embed(crops)`"
            )
        self.name = self.space = own_space(embedder.space)
        self._embedder = embedder

    def embed(self, crops: Sequence[Image]) -> Floats:
        return checked_vectors(self._embedder.embed(crops), len(crops))


def own_embedders(by_class: Mapping[str, BasicEmbedder] | None) -> dict[str, OwnEmbedder]:
    """By label in lower case. Classes that share an embedder still do, and so share its calls."""
    if by_class is None:
        return {}
    if not isinstance(by_class, Mapping):
        raise ResightError("give embedders by class, as {'cow': mine} or {'default': mine}")
    wrapped = {id(each): OwnEmbedder(each) for each in by_class.values()}
    return {label.casefold(): wrapped[id(each)] for label, each in by_class.items()}


def _are_names(labels: Any) -> bool:
    is_list = isinstance(labels, Sequence) and not isinstance(labels, str) and len(labels) > 0
    return is_list and all(isinstance(label, str) for label in labels)


def _describe_vectors(detections: Detections) -> str:
    if detections.queries is None:
        return "no vectors"
    space = detections.space or OWN_QUERY_SPACE
    return f"vectors of {detections.queries.shape[1]} numbers in the space {space}"
