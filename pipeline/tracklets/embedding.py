"""Turning picked crops into views, with the embedder that suits each class."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence

from resight.configs import Config, ResightError
from resight.configs.schema import OTHER_CLASSES, CropEmbedderName, EmbedderWeights
from resight.models.embedders import load_embedder
from resight.models.interface import Embedder, Floats, Image
from resight.models.trained import Trained
from resight.models.vectors import unit
from resight.models.weights import MissingWeights
from resight.pipeline.detection.classes import PEOPLE
from resight.pipeline.tracklets.crops import to_jpeg
from resight.pipeline.tracklets.tracklet import Tracklet
from resight.pipeline.tracklets.views import Pick
from resight.pipeline.updates import TrackView

logger = logging.getLogger(__name__)


def usual_embedder(label: str) -> CropEmbedderName:
    """What `auto` means for a class, unless a detector was trained to tell it apart."""
    return "osnet" if label.casefold() in PEOPLE else "dinov2"


class Embedders:
    """Those named in the config load at once, so that a run fails early; the rest on demand.

    The caller's `own`, by label, come before the config's.
    """

    def __init__(self, config: Config, own: Mapping[str, Embedder] = {}) -> None:
        self._config, self._own = config, own
        self._loaded: dict[str | EmbedderWeights, Embedder] = {}
        self._recognised = {k for each in config.detector for k in Trained.of(each).recognises}
        for label in config.classes or config.embedder:
            if config.embedder_for(label) != "auto":
                self.for_label(label)

    def own_for(self, label: str) -> Embedder | None:
        return self._own.get(label.casefold(), self._own.get(OTHER_CLASSES))

    def defaults_to_queries(self, label: str) -> bool:
        """Whether `auto` means `query` for a class, as a detector was trained to tell it apart."""
        is_auto = not self.own_for(label) and self._config.embedder_for(label) == "auto"
        return is_auto and label.casefold() in self._recognised

    def for_label(self, label: str) -> Embedder | None:
        """The embedder of a class, or None if its query embeddings serve."""
        if own := self.own_for(label):
            return own
        choice = self._config.embedder_for(label)
        if choice == "query" or self.defaults_to_queries(label):
            return None
        if choice != "auto":
            return self._load(choice)
        return self._for_people() if label.casefold() in PEOPLE else self._load("dinov2")

    def views(self, picks: Sequence[tuple[Tracklet, Pick]]) -> list[TrackView]:
        embedders = [
            self.own_for(track.kind) if track.has_vectors else self.for_label(track.kind)
            for track, _ in picks
        ]
        crops: dict[Embedder, list[Image]] = defaultdict(list)
        for embedder, (_, pick) in zip(embedders, picks, strict=True):
            if embedder:
                crops[embedder].append(pick.crop)
        vectors = {embedder: iter(embedder.embed(batch)) for embedder, batch in crops.items()}
        return [
            _view(track, pick, embedder.space, next(vectors[embedder]))
            if embedder
            else _query_view(track, pick)
            for embedder, (track, pick) in zip(embedders, picks, strict=True)
        ]

    def _load(self, choice: CropEmbedderName | EmbedderWeights) -> Embedder:
        if choice not in self._loaded:
            self._loaded[choice] = load_embedder(choice, self._config.runtime)
        return self._loaded[choice]

    def _for_people(self) -> Embedder:
        if "people" not in self._loaded:
            try:
                self._loaded["people"] = self._load("osnet")
            except MissingWeights as error:
                logger.warning(
                    "people are told apart by colour and texture, so more will be `unsure`: %s",
                    error,
                )
                self._loaded["people"] = self._load("stripes")
        return self._loaded["people"]


def _query_view(track: Tracklet, pick: Pick) -> TrackView:
    if pick.query is None or track.query_space is None:
        raise ResightError("these detections have no query embeddings; choose another embedder")
    return _view(track, pick, track.query_space, unit(pick.query))


def _view(track: Tracklet, pick: Pick, space: str, vector: Floats) -> TrackView:
    box, jpeg = pick.box, to_jpeg(pick.crop)
    query_space = None if pick.query is None else track.query_space
    return TrackView(
        box.frame, box.time, pick.quality, jpeg, space, vector, query_space, pick.query
    )
