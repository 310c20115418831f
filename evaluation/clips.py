"""What is scored: one video's true boxes beside a tracker's."""

import configparser
import logging
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from resight.common.boxes import Array
from resight.configs import ResightError
from resight.configs.schema import SourceConfig
from resight.evaluation.metrics.frames import Ints
from resight.pipeline.detection.motchallenge import Rows, read_rows, sequence_folder
from resight.pipeline.sources import Source, open_source
from resight.pipeline.tracklets.crops import cut_out, shrink, to_jpeg

IOU = 0.5  # from which a box is on a true one
ASSUMED_FPS = 30.0
NON_MOTORISED_VEHICLE, DISTRACTOR = 6, 8  # classes in MOTChallenge's ground truth

logger = logging.getLogger(__name__)

Stage = Literal["first", "final"]  # the verdict as first given, or as finally revised


@dataclass(frozen=True)
class StoredVerdict:
    """What a memory holds of one sighting. Times are seconds in its video."""

    first_id: int
    unsure: Mapping[Stage, bool]
    decided: float
    settled: float | None  # when it got its final id, if that is known
    score: float  # for its final id, if that was a match; never under the threshold
    candidates: Mapping[int, float]  # the other objects' scores


@dataclass(frozen=True)
class Clip:
    name: str
    truth: Rows
    found: Rows  # with the final ids
    times: Callable[[Ints], Array]  # seconds, for frame numbers
    iou: float = IOU
    picture: Callable[[int], bytes | None] = lambda row: None  # JPEG of a row of `found`
    # Only a memory has these: each row's sighting, and each sighting's verdict.
    sightings: Ints | None = None
    verdicts: Mapping[int, StoredVerdict] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not 0 < self.iou <= 1:
            raise ResightError(f"the IoU is {self.iou}; give one over 0 and at most 1")

    @property
    def stages(self) -> tuple[Stage, ...]:
        return ("final",) if self.sightings is None else ("first", "final")

    def ids(self, stage: Stage) -> Ints:
        """The id of each row of `found`."""
        if stage == "final" or self.sightings is None:
            return self.found.ids
        return np.array([self.verdicts[s].first_id for s in self.sightings.tolist()], np.int64)


def rows_of(frames: Ints, ids: Ints, boxes: Array) -> Rows:
    """Rows that have nothing more to say."""
    absent = np.full(len(frames), -1)
    return Rows(frames, ids, boxes, np.ones(len(frames)), absent, absent.astype(float))


def repeated(frames: Ints, ids: Ints) -> NDArray[np.bool_]:
    """Which rows have the frame and id of an earlier row."""
    again = np.ones(len(frames), bool)
    again[np.unique(np.c_[frames, ids], axis=0, return_index=True)[1]] = False
    return again


def read_truth(path: Path) -> Rows:
    truth = read_rows(path)
    if not truth.scores.any():
        raise ResightError(f"{path} has no box to score; a seventh column of 0 ignores a row")
    _check_ids(truth[truth.scores != 0], path)
    if _is_mot20(path):  # the one benchmark that also excuses a box on such a vehicle
        vehicles = truth.classes == NON_MOTORISED_VEHICLE
        return replace(truth, classes=np.where(vehicles, DISTRACTOR, truth.classes))
    return truth


def clip_of_file(
    truth: Path, tracks: Path, video: Path | None, fps: float | None, iou: float
) -> Clip:
    """A tracker's MOTChallenge file. The `video`, if given, supplies the pictures."""
    true, found = read_truth(truth), read_rows(tracks)
    _check_ids(found, tracks)
    if fps is not None and not 0 < fps < math.inf:
        raise ResightError(f"the frame rate is {fps}; give the video's frames a second, such as 30")
    source = open_source(video, SourceConfig()) if video else None
    rate = fps or _stated_fps(truth) or (source and source.fps)
    if not rate:
        logger.warning("%s is timed at %g frames a second; give its own rate", truth, ASSUMED_FPS)
    period = 1 / (rate or ASSUMED_FPS)
    picture = partial(_cut_from, source, found)
    return Clip(str(tracks), true, found, lambda frames: (frames - 1) * period, iou, picture)


def _check_ids(rows: Rows, path: Path) -> None:
    if len(twice := rows[repeated(rows.frames, rows.ids)]):
        raise ResightError(
            f"{path} has id {twice.ids[0]} twice in frame {twice.frames[0]}; "
            "give tracks with an id each, not detections"
        )


def _seqinfo(truth: Path, key: str) -> str:
    """A value in the sequence's seqinfo.ini, or "" if there is none."""
    info = configparser.ConfigParser()
    info.read(sequence_folder(truth) / "seqinfo.ini", encoding="utf-8-sig")
    return info.get("Sequence", key, fallback="")


def _is_mot20(truth: Path) -> bool:
    """Its rows look like MOT17's, so only a name can tell."""
    names = [truth.name, sequence_folder(truth).name]
    with suppress(configparser.Error, ValueError):  # scoring needs no seqinfo.ini
        names.append(_seqinfo(truth, "name"))
    return any(re.match(r"MOT20(?!\d)", name, re.IGNORECASE) for name in names)


def _stated_fps(truth: Path) -> float | None:
    try:
        fps = float(_seqinfo(truth, "frameRate") or 0)
    except configparser.Error, ValueError:
        path = sequence_folder(truth) / "seqinfo.ini"
        raise ResightError(f"cannot read the frameRate in {path}; give it with --fps") from None
    return fps if 0 < fps < math.inf else None


def _cut_from(source: Source | None, found: Rows, row: int) -> bytes | None:
    number = max(int(found.frames[row]), 1)
    frame = source and next(source.frames(number, (number - 1) / source.fps), None)
    return to_jpeg(shrink(cut_out(frame.image, found.boxes[row]))) if frame else None
