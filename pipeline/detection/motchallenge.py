"""MOTChallenge text: one box a line, as `frame, id, left, top, width, height, score, ...`."""

import csv
import logging
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from resight.common.boxes import MOT_FIRST_PIXEL, Array, area
from resight.common.errors import ResightError
from resight.models.interface import Detections, are_normalised

log = logging.getLogger(__name__)

LARGEST = 1e15  # of any number in a file; whole numbers are exact up to here

# The columns in their standard order, with the headings that people give them.
_COLUMNS = {
    "frame": "frame(id|no|number|idx|index)?",
    "id": "(track|object|target)?id(entity)?",
    "left": "(bb(ox)?)?(left|x|xmin)",
    "top": "(bb(ox)?)?(top|y|ymin)",
    "width": "(bb(ox)?)?(width|w)",
    "height": "(bb(ox)?)?(height|h)",
    "score": "score|conf(idence)?|flag",
    "class": "class(id)?",
    "visibility": "vis(ibility)?",
}
_DEFAULTS = {"id": -1.0, "score": 1.0, "class": -1.0, "visibility": -1.0}
_LAYOUT = "write each line as frame, id, left, top, width, height, score"
_STARTS_AS_NUMBER = re.compile(r"[-+]?[.,]?\d")
_SEPARATOR = re.compile("[;\t|]")


@dataclass(frozen=True)
class Rows:
    """The N boxes of a file, in its order."""

    frames: NDArray[np.int64]  # (N,), from 1
    ids: NDArray[np.int64]  # (N,); meaningless for detections
    boxes: Array  # (N, 4): left, top, right, bottom, in pixels from 0
    scores: Array  # (N,) as written, 1 if absent; in ground truth, 0 marks a row to ignore
    classes: NDArray[np.int64]  # (N,), the eighth column: a class from MOT16 on; -1 if absent
    visibility: Array  # (N,), the ninth likewise

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))


def truth_in(folder: Path) -> Path | None:
    """The ground truth of a MOTChallenge sequence folder, if it is one."""
    return next((p for p in (folder / "gt.txt", folder / "gt" / "gt.txt") if p.is_file()), None)


def sequence_folder(truth: Path) -> Path:
    folder = truth.resolve().parent
    return folder.parent if folder.name == "gt" else folder


def read_rows(path: Path | str) -> Rows:
    """Read detections, a tracker's results or ground truth."""
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise ResightError(f"cannot read {path}: {error.strerror}; check the path") from None
    except UnicodeDecodeError:
        raise ResightError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    table: Array = np.fromiter(_parse(lines, path), np.dtype((np.float64, len(_COLUMNS))))
    if not len(table):
        log.warning("%s has no boxes", path)
    frames, ids, classes = table[:, [0, 1, 7]].T.astype(np.int64)
    boxes = np.hstack([table[:, 2:4], table[:, 2:4] + table[:, 4:6]])
    if are_normalised(boxes):  # not scaled here, as such files often give centres for corners
        raise ResightError(
            f"the boxes in {path} are in 0 to 1 coordinates; multiply them by the video's width "
            "and height, to give left, top, width and height in pixels"
        )
    return Rows(frames, ids, boxes - MOT_FIRST_PIXEL, table[:, 6], classes, table[:, 8])


def read_detections(path: Path | str, label: str = "object") -> dict[int, Detections]:
    """Read a detector's boxes, by rising frame number. Frames without a box are absent."""
    rows = read_rows(path)
    if (rows.frames == 0).any():
        log.warning("%s has a frame 0, but a video's frames count from 1", path)
    scores = _probabilities(rows.scores, path)[:, None]
    every = Detections(rows.boxes.astype(np.float32), scores.astype(np.float32), (label,))
    order = np.argsort(rows.frames, kind="stable")
    frames, starts = np.unique(rows.frames[order], return_index=True)
    groups = np.split(order, starts)[1:]
    return {frame: every[group] for frame, group in zip(frames.tolist(), groups, strict=True)}


def check_tracks_can_start(
    frames: dict[int, Detections], min_score: float, path: Path | str, setting: str
) -> None:
    """Refuse boxes that would give no result. `setting` is the user's name for `min_score`."""
    if not frames:  # the detector saw nothing, which is a result
        return
    scores = [score for found in frames.values() for score in found.scores[area(found.boxes) > 0]]
    if not scores:
        raise ResightError(f"{path} has no boxes with a width and a height; {_LAYOUT}")
    if (best := max(scores)) < min_score:
        raise ResightError(
            f"no box in {path} can start a track: that takes a score of {min_score:g}, "
            f"and the best is {best:g}; lower {setting}"
        )


def _probabilities(scores: Array, path: Path | str) -> Array:
    """Bring scores of any kind between 0 and 1, in the same order."""
    if len(distinct := np.unique(scores)) < 2 and not (distinct > 0).any():
        return np.ones_like(scores)  # a placeholder, 0 or -1
    if distinct[0] >= 0 and distinct[-1] <= 1:
        return scores
    percent = distinct[0] >= 0 and 50 < distinct[-1] <= 100
    kind = "percentages" if percent else "log-odds"
    log.warning("the scores in %s are not between 0 and 1, so they are read as %s", path, kind)
    return scores / 100 if percent else expit(scores)


def _parse(lines: list[str], path: Path | str) -> Iterator[list[float]]:
    """Yield the columns of each box, passing over titles, headings, comments and empty rows."""
    places = {name: place for place, name in enumerate(_COLUMNS)}
    begun = titled = False
    for number, line in enumerate(lines, 1):
        try:
            cells = _cells(line)
            if not any(cells):
                continue
            numeric = [bool(_STARTS_AS_NUMBER.match(cell)) for cell in cells]
            if not any(numeric) and (headed := _headed_places(cells)):
                places = headed
            elif cells[0].startswith(("#", "```")):
                continue
            elif begun or sum(numeric) > len(cells) / 2:
                begun = True
                yield [_value(name, cells, places.get(name)) for name in _COLUMNS]
            else:
                titled = True
        except (ValueError, csv.Error) as error:
            raise ResightError(f"{path}, line {number}: {error}; {_LAYOUT}") from None
    if titled and not begun:
        raise ResightError(f"{path} has text but no boxes; {_LAYOUT}")


def _cells(line: str) -> list[str]:
    """Split at semicolons, tabs or bars, else at commas, else at spaces."""
    found = _SEPARATOR.search(line.strip())
    separator = found.group() if found else "," if "," in line else " "
    cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip().replace("\N{MINUS SIGN}", "-") for cell in cells]


def _headed_places(cells: list[str]) -> dict[str, int] | None:
    """Where each column stands, if these cells are headings that name all that is needed."""
    words = [re.sub("[^a-z0-9]", "", cell.lower()) for cell in cells]
    places = {  # the longer heading wins: beside `left`, `x` is a world coordinate
        name: place
        for place, word in sorted(enumerate(words), key=lambda pair: len(pair[1]))
        for name, heading in _COLUMNS.items()
        if re.fullmatch(heading, word)
    }
    if {"x2", "xmax", "right"}.intersection(words) and "width" not in places:
        raise ValueError("the boxes are given by their corners")
    return places if places.keys() | _DEFAULTS.keys() == _COLUMNS.keys() else None


def _value(name: str, cells: list[str], place: int | None) -> float:
    cell = cells[place] if place is not None and place < len(cells) else ""
    if not cell:
        if name not in _DEFAULTS:
            raise ValueError(f"the {name} is missing")
        return _DEFAULTS[name]
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        value = math.nan
    if not abs(value) < LARGEST:
        if name in ("class", "visibility"):  # other tools keep what they like there
            return _DEFAULTS[name]
        raise ValueError(f"the {name} is {cell[:20]!r}, which is not a usable number")
    if name in ("frame", "id") and not value.is_integer():
        raise ValueError(f"the {name} is {cell}, which is not a whole number")
    if name in ("frame", "width", "height") and value < 0:
        raise ValueError(f"the {name} is {cell}, which is negative")
    return value
