"""Reading a job's labels, of whichever kinds, and holding some out."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from resight.common.errors import ResightError, suggest
from resight.configs.schema import DetectorConfig
from resight.configs.training import TrainingConfig
from resight.pipeline.detection.motchallenge import truth_in
from resight.training.coco import read_coco
from resight.training.examples import Example
from resight.training.footage import read_memory, read_sequence, teacher_of

HELD_OUT = 0.1  # share of each source, from its end, unless the job names its own validation
SQLITE = b"SQLite format 3"
KINDS = "give a memory, a COCO .json file, or a MOTChallenge gt.txt or its folder"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Labels:
    training: list[Example]
    validation: list[Example]
    classes: tuple[str, ...]
    teacher: tuple[DetectorConfig, ...]  # the detectors that made them, if any did


def read_labels(config: TrainingConfig, size: int) -> Labels:
    """`size` is that of the network's input."""
    sources, held_out = _files(config.labels), _files(config.validation)
    training: list[Example] = []
    validation = [example for file in held_out for example in _read(file, config, size)]
    for file in sources:
        examples = _read(file, config, size)
        end = len(examples) - (0 if held_out else math.ceil(HELD_OUT * len(examples)))
        training += examples[:end]
        validation += examples[end:]
    classes = _classes(training, validation, config)
    memories = list(filter(_is_memory, sources))
    return Labels(training, validation, classes, teacher_of(memories[-1]) if memories else ())


def spread[T](items: Sequence[T], most: int) -> list[T]:
    """At most so many, at even steps."""
    return [items[n] for n in np.linspace(0, len(items) - 1, min(most, len(items)), dtype=int)]


def _files(paths: Iterable[Path]) -> list[Path]:
    """A folder stands for its ground truth, or for that of each sequence in it."""
    files = []
    for path in (path.expanduser().resolve() for path in paths):
        if not path.exists():
            raise ResightError(f"there are no labels at {path}; {KINDS}")
        if not (found := _truths_in(path) if path.is_dir() else [path]):
            raise ResightError(f"{path} holds no gt.txt; {KINDS}")
        files += found
    return files


def _truths_in(folder: Path) -> list[Path]:
    own = truth_in(folder)
    return [own] if own else list(filter(None, map(truth_in, sorted(folder.iterdir()))))


def _is_memory(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(len(SQLITE)) == SQLITE


def _read(file: Path, config: TrainingConfig, size: int) -> list[Example]:
    if _is_memory(file):
        return read_memory(file, config.classes, size)
    if file.suffix.lower() == ".json":
        return read_coco(file, config.images and config.images.expanduser(), config.classes)
    if file.suffix.lower() in (".txt", ".csv", ".tsv"):
        return read_sequence(file, config.classes, size)
    raise ResightError(f"{file} holds no labels; {KINDS}")


def _classes(
    training: list[Example], validation: list[Example], config: TrainingConfig
) -> tuple[str, ...]:
    taught, tested = (Counter(k for e in part for k in e.labels) for part in (training, validation))
    if absent := next((name for name in config.classes if name not in taught + tested), None):
        everything = read_labels(config.model_copy(update={"classes": ()}), size=1).classes
        raise ResightError(
            f"classes: nothing is labelled {absent!r}; {suggest(absent, everything)}"
        )
    if not taught:
        raise ResightError("the labels have no box to learn from; give more of them")
    if not tested:
        raise ResightError(
            "the held-out labels have no box to check the result on; set `validation` to some"
        )
    if untaught := sorted(tested.keys() - taught.keys()):
        logger.warning("only the held-out labels show %s, so it is not learned", untaught[0])
    return tuple(sorted(taught))
