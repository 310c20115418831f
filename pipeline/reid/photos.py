"""Finding and embedding the things in a photo, with the models that a memory was made with."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np

from resight.common.boxes import iou
from resight.configs import Config, ResightError
from resight.configs.schema import (
    OTHER_CLASSES,
    CropEmbedderName,
    DetectorConfig,
    EmbedderWeights,
    RuntimeConfig,
)
from resight.models.embedders import load_embedder
from resight.models.interface import BasicDetector, BasicEmbedder, Embedder, Floats, Image
from resight.models.own import OwnDetector, own_embedders
from resight.models.vectors import is_own_space
from resight.pipeline.detection.classes import keep_classes
from resight.pipeline.detection.detectors import Detectors
from resight.pipeline.detection.spec import with_class_scores
from resight.pipeline.reid.appearance import Appearance
from resight.pipeline.settings import Settings
from resight.pipeline.sources import read_image
from resight.pipeline.tracking.candidates import SAME_BOX_IOU, select
from resight.pipeline.tracklets.crops import cut_out, shrink


class PhotoThing(NamedTuple):
    label: str | None  # None: the whole photo
    box: Floats
    query_space: str | None = None
    query: Floats | None = None


class PhotoReader:
    """Models load when first needed. `runs` are the settings of each of the memory's videos."""

    def __init__(
        self, detectors: Sequence[BasicDetector], embedders: Mapping[str, BasicEmbedder] | None
    ) -> None:
        self._own_detectors = [OwnDetector(each) for each in detectors]
        self._own_embedders = {each.space: each for each in own_embedders(embedders).values()}
        self._detectors = dict[Hashable, Detectors]()
        self._built_in = cache(lambda choice: load_embedder(choice, RuntimeConfig()))

    def detect(self, image: Image, runs: Sequence[Settings]) -> list[PhotoThing]:
        """What would start a track in any of the memory's videos."""
        listed = [DetectorConfig(**each) for run in runs for each in run.get("detector", [{}])]
        classes = [run.get("classes", []) for run in runs]
        wanted = sorted({label for each in classes for label in each}) if all(classes) else []
        detectors = self._load_detectors({each.weights: each for each in listed}.values(), wanted)
        class_scores = {k: score for each in listed for k, score in each.class_min_scores.items()}

        things: list[PhotoThing] = []
        for spec, everything in zip(detectors.specs(), detectors.detect([image])[0], strict=True):
            found = keep_classes(keep_classes(everything, spec.classes), wanted)
            if not len(found):
                continue
            sure = select(found, with_class_scores(spec.min_score_of(OTHER_CLASSES), class_scores))
            for row in sure.newcomers(taken=np.empty(0, np.intp)):
                box, label = sure.boxes[row], found.labels[sure.class_scores[row].argmax()]
                query = None if sure.queries is None else sure.queries[row]
                if all(iou(box[None], other.box[None]).item() <= SAME_BOX_IOU for other in things):
                    space = found.space or spec.query_space
                    things.append(PhotoThing(label, box.astype(np.float32), space, query))
        return things

    def appearances(
        self, image: Image, thing: PhotoThing, spaces: Mapping[str, str], runs: Sequence[Settings]
    ) -> Iterator[Appearance]:
        """In its class's space; failing one, in all, as it may be known by another label."""
        own = spaces.get(thing.label or "")
        for space in [own] if own else sorted({*spaces.values()}):
            if space == thing.query_space and thing.query is not None:
                vectors = thing.query[None]
            elif embedder := self._embedder_of(space, runs):
                vectors = embedder.embed([shrink(cut_out(image, thing.box))])
            elif is_own_space(space) and (own or not thing.label):  # it would seem new
                raise needs_own_models(space)
            else:
                continue
            yield Appearance(space, vectors.astype(np.float32), np.ones(1, np.float32))

    def _load_detectors(self, configs: Iterable[DetectorConfig], wanted: list[str]) -> Detectors:
        """The config gets `wanted` only if that spares loading the built-in detectors.

        Otherwise it would refuse the classes of boxes that were brought without a detector.
        """
        own = {label.casefold() for each in self._own_detectors for label in each.labels}
        plain = [each.model_copy(update={"min_score": each.default_min_score}) for each in configs]
        key = tuple(plain), tuple(wanted) if own.issuperset(wanted) else ()
        if key not in self._detectors:
            config = Config(detector=key[0], classes=key[1])
            self._detectors[key] = Detectors(config, self._own_detectors)
        return self._detectors[key]

    def _embedder_of(self, space: str, runs: Sequence[Settings]) -> Embedder | None:
        """None for vectors that come from a detector, or from an embedder that was not given."""
        name = space.partition("-")[0]
        if space in self._own_embedders or name not in get_args(CropEmbedderName):
            return self._own_embedders.get(space)
        named = [each for run in reversed(runs) for each in run.get("embedder", {}).values()]
        with_weights = [EmbedderWeights(**each) for each in named if isinstance(each, dict)]
        for choice in [*(each for each in with_weights if each.name == name), name]:
            if (embedder := self._built_in(choice)).space == space:
                return embedder
        raise ResightError(
            f"this memory's {name} embedder had other weights or an older recipe; "
            "move it to the present one with `resight reembed`"
        )


def needs_own_models(space: str) -> ResightError:
    return ResightError(
        f"this memory has vectors of your own, in the space {space}; to search them, the photo "
        "needs one too, from Finder(db, detectors=..., embedders=...)"
    )


def as_image(photo: str | Path | Image) -> Image:
    if isinstance(photo, str | Path):
        return read_image(Path(photo).expanduser())
    if (
        not isinstance(photo, np.ndarray)
        or photo.dtype != np.uint8
        or photo.shape[2:] != (3,)
        or not photo.size
    ):
        raise ResightError(
            "a photo must be a path, or a uint8 RGB array of shape (height, width, 3)"
        )
    return photo
