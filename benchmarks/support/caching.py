"""Keeping detections and vectors between runs of a benchmark."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from resight.configs import Config
from resight.configs.schema import OTHER_CLASSES
from resight.models.cache import staged
from resight.models.interface import Detections, Detector, Embedder, Floats, Image
from resight.pipeline.sources import Source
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


class CachedDetector:
    """A plug-in in place of `detector`, which knows each frame of one video by its pixels.

    A `seed` other than 0 drops a few detections at random, which shows how much of a score is luck.
    """

    def __init__(
        self, detector: Detector, video: Source, detections: Sequence[Detections], seed: int = 0
    ) -> None:
        self.labels, self.query_space = detector.labels, detector.query_space
        self.min_score, self.batch_size = detector.min_score, detector.batch_size
        self.frames_asked = 0
        chance, share = np.random.default_rng(seed), DROPPED if seed else 0
        self._detections = {
            image_digest(frame.image): found[chance.random(len(found)) >= share]
            for frame, found in zip(video.frames(), detections, strict=True)
        }

    def detect(self, images: Sequence[Image]) -> list[Detections]:
        self.frames_asked += len(images)
        return [self._detections[image_digest(image)] for image in images]


class CachedEmbedder:
    """A plug-in that knows a crop by its pixels, so it stays right when others are picked."""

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
        keys = [image_digest(crop) for crop in crops]
        if new := {k: crop for k, crop in zip(keys, crops, strict=True) if k not in self._vectors}:
            self._vectors.update(zip(new, self._embedder.embed(list(new.values())), strict=True))
        return np.stack([self._vectors[key] for key in keys])

    def save(self) -> None:
        if len(self._vectors) > self._saved:
            keys, vectors = zip(*self._vectors.items(), strict=True)
            save(self._path, keys=np.array(keys), vectors=np.stack(vectors))
            self._saved = len(keys)


@contextmanager
def cached_embedders(config: Config, cache: Path) -> Iterator[dict[str, CachedEmbedder]]:
    """Plug-ins in place of the config's embedders, by class. New vectors are saved at the end."""
    built_in = Embedders(config)
    cached = {
        label: CachedEmbedder(embedder, cache / "vectors")
        for label in config.classes or ("person", OTHER_CLASSES)
        if (embedder := built_in.for_label(label))
    }
    yield cached
    for embedder in cached.values():
        embedder.save()


def image_digest(image: Image) -> str:
    return digest(bytes(str(image.shape), "ascii") + image.tobytes())


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
