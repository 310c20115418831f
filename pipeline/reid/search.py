"""Have I seen this? The things in a photo, put to the verdict as sightings are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from resight.configs import ResightError
from resight.memory.queries.listings import summarise
from resight.memory.queries.lookup import identities
from resight.memory.queries.spaces import class_spaces, labels_of, settings_by_video
from resight.memory.records import Object
from resight.memory.store import Connection
from resight.memory.store.database import reader
from resight.memory.store.timeline import visits_of
from resight.models.interface import BasicDetector, BasicEmbedder, Image
from resight.models.vectors import is_own_space
from resight.pipeline.reid.appearance import Appearance
from resight.pipeline.reid.evidence import THRESHOLD, Match, weigh
from resight.pipeline.reid.gallery import Gallery
from resight.pipeline.reid.identities import GallerySighting
from resight.pipeline.reid.photos import PhotoReader, PhotoThing, as_image, needs_own_models
from resight.pipeline.reid.spaces import SpaceCheck
from resight.pipeline.reid.verdicts import Verdict, assign
from resight.pipeline.tracking.scene import Place
from resight.pipeline.updates import TrackBox

CANDIDATES = 5  # given for each thing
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


class Finder:
    """Searches one memory by photo, and never writes to it. Models load when first needed."""

    def __init__(
        self,
        db: str | Path = "resight.db",
        *,
        detectors: Sequence[BasicDetector] = (),
        embedders: Mapping[str, BasicEmbedder] | None = None,
    ) -> None:
        """`detectors` and `embedders` are the caller's own, as they were given to `Pipeline`."""
        self._engine = reader(Path(db).expanduser().absolute())
        self._photos = PhotoReader(detectors, embedders)

    def find(
        self, photo: str | Path | Image, *, whole: bool = False, limit: int | None = CANDIDATES
    ) -> list[Finding]:
        """Judge each thing detected in a file or an RGB array, or else the `whole` of it."""
        if limit is not None and limit < 1:
            raise ResightError(f"limit cannot be {limit}; give 1 or more, or None for all")
        image = as_image(photo)
        with self._engine.connect() as connection:
            things, appearances = self._read(connection, image, whole)
            gallery = Gallery(connection)
            pairs = zip(things, appearances, strict=True)
            options = [_matches(gallery, thing, own, appearances) for thing, own in pairs]
            verdicts = assign(options, [None] * len(things))
            return [
                _finding(connection, number, thing, verdict, limit)
                for number, (thing, verdict) in enumerate(zip(things, verdicts, strict=True), 1)
            ]

    def _read(
        self, connection: Connection, image: Image, whole: bool
    ) -> tuple[list[PhotoThing], list[list[Appearance]]]:
        """The things in the photo, and each one's appearance in the spaces that it may be in."""
        stored = class_spaces(connection, labels_of(connection))
        spaces = {label: each.space for label, each in stored.items()}
        runs = list(settings_by_video(connection).values())
        things = [] if whole or not spaces else self._photos.detect(image, runs)
        things = things or [PhotoThing(None, np.array([0, 0, *image.shape[1::-1]], np.float32))]
        appearances = [list(self._photos.appearances(image, it, spaces, runs)) for it in things]
        if spaces and not any(appearances):
            if own := next(filter(is_own_space, spaces.values()), None):
                raise needs_own_models(own)
            raise ResightError(
                "this memory knows things by a detector's query embeddings, and the photo "
                "gave none; try a wider one, or change embedder with `resight reembed`"
            )
        check = SpaceCheck(connection)
        for appearance in chain(*appearances):
            check.check_length(appearance.space, appearance.vectors.shape[1])
        return things, appearances


def _matches(
    gallery: Gallery,
    thing: PhotoThing,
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
    connection: Connection, number: int, thing: PhotoThing, verdict: Verdict, limit: int | None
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
