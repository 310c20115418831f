"""Labels on video: a memory's own boxes and ids, or a MOTChallenge sequence's ground truth."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from resight.configs import ResightError
from resight.configs.schema import DetectorConfig, SourceConfig
from resight.memory.queries.footage import labelled_boxes, video_rows
from resight.memory.queries.spaces import settings_by_video
from resight.memory.store import Connection
from resight.memory.store.database import reader
from resight.memory.store.timeline import AnyRow
from resight.models.query_detector import resize_shorter_side
from resight.pipeline.checkpoint.prior import reopen
from resight.pipeline.detection.motchallenge import read_rows, sequence_folder
from resight.pipeline.sources import Source, open_source
from resight.pipeline.sources.folder import SEQUENCE_FRAMES
from resight.pipeline.sources.video import SUFFIXES
from resight.pipeline.tracklets.crops import FINE_JPEG
from resight.training.examples import Example, Individual, as_shares

MAX_FRAMES = 3000  # kept from one memory or sequence, spread evenly
CLOSEST_FRAMES = 0.1  # seconds; frames any closer teach the same
DETAIL = 2  # times the network's input size at which frames are kept, for their crops' sake
HIDDEN = 0.1  # share of a thing in view, under which no detector can be asked to find it

logger = logging.getLogger(__name__)


class _LabelledBox(NamedTuple):
    box: tuple[float, ...]  # pixels
    label: str
    individual: Individual | None


Things = Mapping[int, list[_LabelledBox] | None]  # by frame; None where no detector ran


def read_memory(path: Path, classes: tuple[str, ...], size: int) -> list[Example]:
    """The frames of the memory's videos, which must still be where they were run."""
    examples: list[Example] = []
    with reader(path.absolute()).connect() as connection:
        rows = video_rows(connection)
        found = [(row, source) for row in rows if (source := _reopen(connection, row))]
        if not found:
            raise ResightError(
                f"{path} has no video whose file is still there; put them back, or run some first"
            )
        period = sum(row.duration for row, _ in found) / MAX_FRAMES
        for row, source in found:
            things = _remembered(connection, row.id, str(path), classes)
            examples += _examples(source, things, row.frames, period, size)
    return examples


def teacher_of(path: Path) -> tuple[DetectorConfig, ...]:
    """The detectors of the memory's latest video. It has none if the boxes were brought to it."""
    with reader(path.absolute()).connect() as connection:
        *_, latest = settings_by_video(connection).values()
    listed = (
        []
        if latest.get("detections") or latest.get("own_detectors")
        else latest.get("detector", [])
    )
    return tuple(DetectorConfig(**each) for each in listed)


def read_sequence(truth: Path, classes: tuple[str, ...], size: int) -> list[Example]:
    """The frames beside a gt.txt, up to the last that it labels."""
    source = _footage_in(sequence_folder(truth))
    rows = read_rows(truth)
    if (rows.frames == 0).any():
        raise ResightError(f"{truth} has a frame 0; number the frames from 1")
    last = int(rows.frames.max(initial=0))
    # Before MOT16, the columns of class and visibility held a place in the world.
    graded = (abs(rows.visibility) <= 1).all() and rows.visibility.any()
    rows = rows[
        (rows.scores != 0) & ~(graded & (rows.visibility >= 0) & (rows.visibility < HIDDEN))
    ]

    things = defaultdict(list)
    labels = _class_names(truth, rows.classes.tolist(), classes)
    for frame, number, box, label in zip(rows.frames, rows.ids, rows.boxes, labels, strict=True):
        if not classes or label in classes:
            individual = Individual(str(truth), int(number), label) if number >= 0 else None
            things[int(frame)].append(_LabelledBox(tuple(box), label, individual))
    if source.expected_frames and last > source.expected_frames:
        logger.warning("%s goes on to frame %d, past the end of %s", truth, last, source.path)
    return list(_examples(source, things, last, last / source.fps / MAX_FRAMES, size))


def _reopen(connection: Connection, video: AnyRow) -> Source | None:
    if not (source := reopen(connection, video)):
        logger.warning("leaving out %s, whose file is gone or has changed", video.name)
    return source


def _remembered(
    connection: Connection, video_id: int, source: str, classes: tuple[str, ...]
) -> Things:
    """An unsure object's boxes are as good as any, but its id is not."""
    things, detected = defaultdict(list), set()
    for row in labelled_boxes(connection, video_id):
        label = row.label.casefold()
        if not row.carried:
            detected.add(row.frame)
        if not classes or label in classes:
            individual = None if row.provisional else Individual(source, row.object_id, label)
            box = row.left, row.top, row.right, row.bottom
            things[row.frame].append(_LabelledBox(box, label, individual))
    return {frame: each if frame in detected else None for frame, each in things.items()}


def _footage_in(folder: Path) -> Source:
    files = [file for file in folder.iterdir() if file.suffix.lower() in SUFFIXES]
    if (folder / SEQUENCE_FRAMES).is_dir():
        return open_source(folder, SourceConfig())
    if len(files) != 1:
        raise ResightError(
            f"{folder} holds {len(files)} videos; put the one that is labelled there, "
            f"or its frames in {SEQUENCE_FRAMES}"
        )
    return open_source(files[0], SourceConfig())


def _class_names(truth: Path, numbers: list[int], classes: tuple[str, ...]) -> list[str]:
    """By the labels.txt that annotation tools write, or else all of one class."""
    listing = truth.with_name("labels.txt")
    if not listing.is_file():
        return [classes[0] if len(classes) == 1 else "person"] * len(numbers)
    lines = listing.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    names = dict(enumerate((line.strip().casefold() for line in lines if line.strip()), 1))
    if unnamed := set(numbers) - names.keys():
        raise ResightError(
            f"{truth} has class {min(unnamed)}, which {listing.name} does not name; "
            "list the classes there, one a line, for the numbers from 1"
        )
    return [names[number] for number in numbers]


def _examples(
    source: Source, things: Things, last: int, period: float, size: int
) -> Iterator[Example]:
    """Keep a frame every `period` seconds, up to frame `last`."""
    due = -math.inf
    for frame in takewhile(lambda frame: frame.number <= last, source.frames()):
        present = things.get(frame.number, [])
        if present is None or frame.time < due:
            continue
        due = frame.time + max(period, CLOSEST_FRAMES)
        shares, rows = as_shares(np.array([t.box for t in present]), (source.width, source.height))
        image = resize_shorter_side(frame.image, min(DETAIL * size, *frame.image.shape[:2]))
        jpeg = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), FINE_JPEG)[1]
        labels = tuple(present[row].label for row in rows)
        individuals = tuple(present[row].individual for row in rows)
        yield Example(jpeg.tobytes(), shares, labels, individuals, source.fingerprint, frame.time)
