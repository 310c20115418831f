"""Have I seen this? The things in a photo, put to the verdict as sightings are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np

from resight.common.boxes import iou
from resight.configs import Config, ResightError
from resight.configs.schema import DetectorConfig, EmbedderName, RuntimeConfig
from resight.memory.queries.listings import summarise
from resight.memory.queries.lookup import identities
from resight.memory.queries.spaces import class_spaces, labels_of, settings_by_video
from resight.memory.records import Object
from resight.memory.store import Connection
from resight.memory.store.database import reader
from resight.memory.store.timeline import visits_of
from resight.models.embedders import load_embedder
from resight.models.interface import Floats, Image
from resight.pipeline.detection.classes import keep_classes
from resight.pipeline.detection.detectors import Detectors
from resight.pipeline.reid.appearance import Appearance
from resight.pipeline.reid.evidence import THRESHOLD, Match, weigh
from resight.pipeline.reid.gallery import Gallery
from resight.pipeline.reid.identities import GallerySighting
from resight.pipeline.reid.verdicts import Verdict, assign
from resight.pipeline.sources import read_image
from resight.pipeline.tracking.candidates import SAME_BOX_IOU, select
from resight.pipeline.tracking.scene import Place
from resight.pipeline.tracklets.crops import cut_out, shrink
from resight.pipeline.updates import TrackBox

CANDIDATES = 5  # given for each thing
CROP_EMBEDDERS = set(get_args(EmbedderName)) - {"auto", "query"}
NOWHERE = 0  # no video's id, nor any camera's, so that place and continuity play no part


@dataclass(frozen=True)
class Ranked(Object):
    score: float


@dataclass(frozen=True)
class Finding:
    """One thing in a photo, and what the memory makes of it."""

    thing: int  # from 1
    label: str | None  # None: the whole photo
    box: list[float]  # left, top, right, bottom, in the upright photo's pixels
    verdict: str  # `new` if no known object matches
    threshold: float
    match: Ranked | None
    candidates: tuple[Ranked, ...]  # the match, then the others, best first


class _PhotoDetection(NamedTuple):
    label: str | None
    box: Floats
    query_space: str | None = None
    query: Floats | None = None


class Finder:
    """Searches one memory by photo, and never writes to it. Models load when first needed."""

    def __init__(self, db: str | Path = "resight.db") -> None:
        self._engine = reader(Path(db).expanduser().absolute())
        self._detectors = cache(lambda detectors: Detectors(Config(detector=detectors)))
        self._embedder = cache(lambda name: load_embedder(name, RuntimeConfig()))

    def find(
        self, photo: str | Path | Image, *, whole: bool = False, limit: int | None = CANDIDATES
    ) -> list[Finding]:
        """Judge each thing detected in a file or an RGB array, or else the `whole` of it."""
        if limit is not None and limit < 1:
            raise ResightError(f"limit cannot be {limit}; give 1 or more, or None for all")
        image = _as_image(photo)
        with self._engine.connect() as connection:
            spaces = {
                k: home.space for k, home in class_spaces(connection, labels_of(connection)).items()
            }
            things = [] if whole or not spaces else self._detect(connection, image)
            things = things or [
                _PhotoDetection(None, np.array([0, 0, *image.shape[1::-1]], np.float32))
            ]
            appearance = [self._appearances(image, thing, spaces) for thing in things]
            if spaces and not any(appearance):
                raise ResightError(
                    "this memory knows things by a detector's query embeddings, and the photo "
                    "gave none; try a wider one, or change embedder with `resight reembed`"
                )
            gallery = Gallery(connection)
            options = [
                _matches(gallery, *each, appearance)
                for each in zip(things, appearance, strict=True)
            ]
            verdicts = assign(options, [None] * len(things))
            return [
                _finding(connection, number, thing, verdict, limit)
                for number, (thing, verdict) in enumerate(zip(things, verdicts, strict=True), 1)
            ]

    def _detect(self, connection: Connection, image: Image) -> list[_PhotoDetection]:
        """What would start a track in any of the memory's videos."""
        runs = settings_by_video(connection).values()
        listed = [DetectorConfig(**each) for run in runs for each in run.get("detector", [{}])]
        detectors = self._detectors(tuple({each.weights: each for each in listed}.values()))
        classes = [run.get("classes", []) for run in runs]
        wanted = [label for each in classes for label in each] if all(classes) else []

        things: list[_PhotoDetection] = []
        for spec, everything in zip(detectors.specs(), detectors.detect([image])[0], strict=True):
            found = keep_classes(everything, wanted)
            if not len(found):
                continue
            sure = select(found, spec.min_score)
            for row in sure.newcomers(taken=np.empty(0, np.intp)):
                box, label = sure.boxes[row], found.labels[sure.class_scores[row].argmax()]
                query = None if sure.queries is None else sure.queries[row]
                if all(iou(box[None], other.box[None]).item() <= SAME_BOX_IOU for other in things):
                    things.append(
                        _PhotoDetection(label, box.astype(np.float32), spec.query_space, query)
                    )
        return things

    def _appearances(
        self, image: Image, thing: _PhotoDetection, spaces: dict[str, str]
    ) -> list[Appearance]:
        """In its class's space; failing one, in all, as it may be known by another label."""
        own = spaces.get(thing.label or "")
        appearance = []
        for space in [own] if own else sorted({*spaces.values()}):
            name = space.partition("-")[0]
            if space == thing.query_space and thing.query is not None:
                vectors = thing.query[None]
            elif name in CROP_EMBEDDERS:
                embedder = self._embedder(name)
                if embedder.space != space:
                    raise ResightError(
                        f"this memory's {name} embedder had other weights or an older recipe; "
                        "move it to the present one with `resight reembed`"
                    )
                vectors = embedder.embed([shrink(cut_out(image, thing.box))])
            else:
                continue
            appearance.append(Appearance(space, vectors.astype(np.float32), np.ones(1, np.float32)))
        return appearance


def _as_image(photo: str | Path | Image) -> Image:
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


def _matches(
    gallery: Gallery,
    thing: _PhotoDetection,
    own: list[Appearance],
    everyone: Sequence[list[Appearance]],
) -> list[Match]:
    """The known objects that a thing might be, best first, each in the space that suits it best."""
    place = Place(TrackBox(1, 0, thing.box, score=1), (NOWHERE, 0), thing.box)
    sighting = GallerySighting(NOWHERE, thing.label or "", place, place)
    matches = []
    for appearance in own:
        space = appearance.space
        near = {
            k: theirs for k in gallery.candidates([appearance]) if (theirs := k.appearance(space))
        }
        others = [o for each in everyone for o in each if o.space == space and o is not appearance]
        matches += weigh(sighting, appearance, near, others)
    best = {match.identity: match for match in sorted(matches, key=lambda match: match.score)}
    return sorted(best.values(), key=lambda match: -match.score)


def _finding(
    connection: Connection, number: int, thing: _PhotoDetection, verdict: Verdict, limit: int | None
) -> Finding:
    matches = [verdict.match, *verdict.others] if verdict.match else verdict.others
    scores = {match.identity.id: round(match.score, 3) for match in matches[:limit]}
    identity, visits = identities(connection, scores), visits_of(connection, list(scores))
    ranked = tuple(
        Ranked(**vars(summarise(identity[object_id], visits[object_id])), score=score)
        for object_id, score in scores.items()
    )
    word = "seen_before" if verdict.match else "unsure" if verdict.unsure else "new"
    box = [round(edge, 1) for edge in thing.box.tolist()]
    match = ranked[0] if verdict.match else None
    return Finding(number, thing.label, box, word, THRESHOLD, match, ranked)
