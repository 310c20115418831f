"""Keeping detections and vectors between runs of a benchmark."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from resight.configs import Config
from resight.models.cache import staged
from resight.models.interface import Detections, Detector, Embedder, Floats, Image
from resight.pipeline.detection.detectors import Detectors
from resight.pipeline.sources import Source
from resight.pipeline.sources.frame import Frame
from resight.pipeline.tracklets import Embedders

DEFAULT_CACHE = Path("~/.cache/resight-benchmarks").expanduser()
DROPPED = 0.005  # share of the detections


def save(path: Path, **arrays: np.ndarray) -> None:
    """Write an .npz whole or not at all."""
    with staged(path) as draft:
        np.savez(draft, **arrays)


def save_detections(path: Path, frames: Sequence[Detections]) -> None:
    save(
        path,
        counts=np.array([len(found) for found in frames]),
        labels=np.array(frames[0].labels),
        boxes=np.concatenate([found.boxes for found in frames]),
        class_scores=np.concatenate([found.class_scores for found in frames]),
        queries=np.concatenate([found.queries for found in frames], dtype=np.float16),
    )


def cached_detections(path: Path, detector: Detector, video: Source) -> list[Detections]:
    """Each frame's detections. Delete the file when the detector changes."""
    if not path.exists():
        save_detections(path, [detector.detect([frame.image])[0] for frame in video.frames()])
    with np.load(path) as saved:
        labels, ends = tuple(saved["labels"].tolist()), saved["counts"].cumsum()[:-1]
        columns = (saved[name].astype(np.float32) for name in ("boxes", "class_scores", "queries"))
        frames = zip(*(np.split(column, ends) for column in columns), strict=True)
        return [Detections(boxes, scores, labels, queries) for boxes, scores, queries in frames]


class CachedDetectors(Detectors):
    """Follows the config's schedule, but looks each frame's detections up.

    A `seed` other than 0 drops a few detections at random, which shows how much of a score is luck.
    """

    def __init__(self, config: Config, detections: Sequence[Detections], seed: int = 0) -> None:
        super().__init__(config)
        self.asked: list[int] = []  # frame numbers
        chance, share = np.random.default_rng(seed), DROPPED if seed else 0
        self._detections = [found[chance.random(len(found)) >= share] for found in detections]

    def _run(self, detector: Detector, frames: Sequence[Frame]) -> list[Detections]:
        self.asked += [frame.number for frame in frames]
        return [self._detections[frame.number - 1] for frame in frames]


class CachedEmbedder:
    """Knows a crop by its pixels, so it stays right when other crops come to be picked."""

    def __init__(self, embedder: Embedder, folder: Path) -> None:
        self.name, self.space = embedder.name, embedder.space
        self._embedder = embedder
        self._path = folder / f"{embedder.name}-{digest(embedder.space.encode())}.npz"
        self._vectors: dict[str, Floats] = {}
        if self._path.exists():
            with np.load(self._path) as saved:
                self._vectors = dict(zip(saved["keys"].tolist(), saved["vectors"], strict=True))
        self._saved = len(self._vectors)

    def embed(self, crops: Sequence[Image]) -> Floats:
        keys = [digest(bytes(str(crop.shape), "ascii") + crop.tobytes()) for crop in crops]
        if new := {k: crop for k, crop in zip(keys, crops, strict=True) if k not in self._vectors}:
            self._vectors.update(zip(new, self._embedder.embed(list(new.values())), strict=True))
        return np.stack([self._vectors[key] for key in keys])

    def save(self) -> None:
        if len(self._vectors) > self._saved:
            keys, vectors = zip(*self._vectors.items(), strict=True)
            save(self._path, keys=np.array(keys), vectors=np.stack(vectors))
            self._saved = len(keys)


class CachedEmbedders(Embedders):
    def __init__(self, config: Config, cache: Path) -> None:
        super().__init__(config)
        self._folder = cache / "vectors"
        self._cached: dict[str, CachedEmbedder] = {}

    def for_label(self, label: str) -> CachedEmbedder | None:
        if not (embedder := super().for_label(label)):
            return None
        if embedder.space not in self._cached:
            self._cached[embedder.space] = CachedEmbedder(embedder, self._folder)
        return self._cached[embedder.space]

    def save(self) -> None:
        for embedder in self._cached.values():
            embedder.save()


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
