"""What the pipeline asks of a detector and of an embedder."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from resight.common.errors import ResightError
from resight.models.vectors import checked_vectors, own_space

Image = NDArray[np.uint8]  # (height, width, 3), RGB
Floats = NDArray[np.float32]

USUAL_SIZE = 480  # pixels on the shorter side of a detector's input
MAX_NORMALISED = 2  # no edge of a box in 0 to 1 coordinates lies further out, even if not clipped


def are_normalised(boxes: NDArray[np.floating]) -> bool:
    """Whether (N, 4) boxes are in shares of the picture, as pixels would show nothing there."""
    return bool(0 < np.abs(boxes).max(initial=0) <= MAX_NORMALISED)


@dataclass(frozen=True)
class Detections:
    """The N detections of one detector in one frame."""

    boxes: Floats  # (N, 4): left, top, right, bottom, in the frame's pixels
    class_scores: Floats  # (N, len(labels)), each from 0 to 1
    labels: tuple[str, ...]
    queries: Floats | None = None  # (N, D) query embeddings
    keypoints: Floats | None = None  # (N, K, 2), in the frame's pixels
    space: str | None = None  # if given, `queries` are vectors of it, and no embedder is needed

    @classmethod
    def of(
        cls,
        boxes: ArrayLike,
        scores: ArrayLike = 1,
        classes: ArrayLike = 0,
        labels: Sequence[str] = ("object",),
        *,
        vectors: ArrayLike | None = None,
        space: str | None = None,
    ) -> Self:
        """From the usual output of a detector: for each box, a score and an index into `labels`.

        `vectors` (N, D) tell individuals apart, and `space` names the model that made them.
        """
        edges = np.asarray(boxes, np.float32).reshape(-1, 4)
        class_scores = np.zeros((len(edges), len(labels)), np.float32)
        class_scores[np.arange(len(edges)), np.asarray(classes, np.intp)] = scores
        if vectors is None and space is None:
            return cls(edges, class_scores, tuple(labels))
        if vectors is None:
            raise ResightError(f"the space {space!r} comes without `vectors`; give both or neither")
        vectors = checked_vectors(vectors, len(edges))
        return cls(edges, class_scores, tuple(labels), vectors, space=own_space(space))

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> Self:
        return type(self)(
            self.boxes[rows],
            self.class_scores[rows],
            self.labels,
            None if self.queries is None else self.queries[rows],
            None if self.keypoints is None else self.keypoints[rows],
            self.space,
        )

    @cached_property
    def scores(self) -> Floats:
        """(N,): each detection's score for its best class."""
        return self.class_scores.max(axis=1, initial=0)


class BasicDetector(Protocol):
    """All that a caller's own detector needs. It may also have the attributes of `Detector`."""

    @property
    def labels(self) -> Sequence[str]: ...

    def detect(self, images: Sequence[Image]) -> list[Detections]:
        """Detect in each image. Weak detections are included, down to a floor of its choice."""


class Detector(BasicDetector, Protocol):
    labels: tuple[str, ...]  # no placeholders
    query_space: str  # names the weights and preprocessing behind the query embeddings
    min_score: float  # a detection this sure may start a track; weaker ones only extend one
    batch_size: int  # how many images at once keep the hardware busy


class BasicEmbedder(Protocol):
    """All that a caller's own embedder needs."""

    space: str  # names the weights and preprocessing; vectors compare only within one space

    def embed(self, crops: Sequence[Image]) -> ArrayLike:
        """Return (N, D) vectors for tight crops of any size."""


class Embedder(BasicEmbedder, Protocol):
    name: str  # as in the config

    def embed(self, crops: Sequence[Image]) -> Floats:
        """The vectors are of unit length."""
