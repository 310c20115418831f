"""A folder of crops labelled by individual, dealt into sightings and folds."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

from resight.configs import ResightError
from resight.pipeline.detection.motchallenge import truth_in
from resight.pipeline.sources.images import SUFFIXES

VIEWS = 3  # at most, in a sighting
LATER_SIGHTINGS = 3  # at most, of one individual in one fold
FOLDS = 5

# A camera or a recording in a file's name: `0010_c3s3_075919.jpg`, `cam2-17.png`, `s04_012.jpg`.
_OCCASION = re.compile(r"(?:^|[_-])((?:c|cam|camera|s)\d+)", re.IGNORECASE)


class CropSighting(NamedTuple):
    """The crops of one sighting."""

    individual: str
    crops: tuple[Path, ...]


class Fold(NamedTuple):
    remembered: list[CropSighting]  # one for each individual in the memory
    later: list[CropSighting]  # of those, and of strangers


def find_crops(folder: Path) -> dict[str, list[Path]]:
    """Each folder below this one that holds pictures is an individual."""
    if not folder.is_dir():
        raise ResightError(f"{folder} is not a folder; check the path")
    if any(map(truth_in, folder.iterdir())):  # their frames would pass for crops
        raise ResightError(f"{folder} holds sequences, not crops; name each, as {folder / '*'}")
    individuals = defaultdict(list)
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        hidden = any(part.startswith(".") for part in parts)
        if len(parts) > 1 and path.suffix.lower() in SUFFIXES and not hidden:
            individuals["/".join(parts[:-1])].append(path)
    if len(individuals) < 2 or all(len(crops) < 2 for crops in individuals.values()):
        raise ResightError(
            f"{folder} has no gt.txt and too few crops; "
            "give two or more individuals a folder each, with several pictures in it"
        )
    return individuals


def deal(
    individuals: dict[str, list[Path]], folds: int = FOLDS, views: int = VIEWS, seed: int = 0
) -> Iterator[Fold]:
    """Leave each individual out of one fold's memory. A later sighting has up to `views` crops."""
    if folds < 2 or views < 1:
        raise ResightError("give at least 2 folds and 1 view")
    random = Random(seed)
    folds = min(folds, len(individuals))
    for number in range(folds):
        fold = Fold([], [])
        # Neighbours by name are often of one kind. Dealt in turn, a stranger's kind stays known.
        for place, (name, crops) in enumerate(individuals.items()):
            first, *rest = (CropSighting(name, s) for s in _sightings(crops, views, random))
            if place % folds == number:
                fold.later.extend(
                    rest[:LATER_SIGHTINGS] or [CropSighting(name, first.crops[:views])]
                )
            else:
                fold.remembered.append(first)
                fold.later.extend(rest[:LATER_SIGHTINGS])
        random.shuffle(fold.remembered)
        yield fold


def _sightings(crops: Sequence[Path], views: int, random: Random) -> list[tuple[Path, ...]]:
    """One for each camera or recording where the names tell them, else drawn at random."""
    shuffled = random.sample(crops, len(crops))
    occasions = defaultdict(list)
    for crop in shuffled:
        named = _OCCASION.search(crop.stem)
        occasions[named and named[1].lower()].append(crop)
    if None not in occasions:
        first, *rest = random.sample(list(occasions.values()), len(occasions))
        return [tuple(first[:VIEWS]), *(tuple(group[:views]) for group in rest)]
    earlier = max(min(VIEWS, len(crops) - 1), 1)
    starts = range(earlier, len(crops), views)
    return [tuple(shuffled[:earlier]), *(tuple(shuffled[n : n + views]) for n in starts)]
