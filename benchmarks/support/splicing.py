"""Splicing the real sequences into a long video and a second file, with their ground truth."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, cached_property
from itertools import accumulate, islice
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.support.sequences import SEQUENCES, Footage, Sequence
from resight.common.boxes import MOT_FIRST_PIXEL, Array, sizes
from resight.models.interface import Detections, Image
from resight.pipeline.detection.classes import keep_classes
from resight.pipeline.detection.motchallenge import Rows
from resight.pipeline.sources.frame import Frame

SIZE = 768, 576  # pixels; every sequence is stretched to it
GAPS = (900, 60, 300, 900)  # seconds between a scene's parts; one more part is in the second file
SKIPPED = 3.0  # seconds cut between parts, so that nobody is back just as they left
STAGGER = 30.0  # seconds from one scene's first part to the next scene's
FILLERS_FROM, FILLER_SLOT = 120.0, 60.0  # seconds
EMPTY_PERIOD = 1.0  # seconds from frame to frame where nothing happens
PAUSE = 3  # empty frames that close a piece
GLIMPSE = 1.0  # seconds; whoever a cut leaves in a piece for less is flagged to be ignored there
IDS = 1000  # true ids set aside for each sequence


@dataclass(frozen=True)
class Piece:
    """Some frames of a sequence and a pause after them, or empty footage."""

    times: Array  # of all its frames, in the spliced video
    sequence: Sequence | None = None
    taken: range = range(0)  # frames of the sequence, counted from 0
    part: int = 0  # of its scene


def sequence_of(true_id: int) -> Sequence:
    return list(SEQUENCES.values())[true_id // IDS]


def _cut(sequence: Sequence, taken: range, fps: float, start: float, part: int = 0) -> Piece:
    shown = start + np.arange(len(taken)) / fps
    pause = shown[-1] + EMPTY_PERIOD * np.arange(1, PAUSE + 1)
    return Piece(np.r_[shown, pause], sequence, taken, part)


@dataclass(frozen=True)
class Splice:
    footage: Footage
    name: str
    pieces: list[Piece]

    @cached_property
    def times(self) -> Array:
        return np.concatenate([piece.times for piece in self.pieces])

    @cached_property
    def offsets(self) -> list[int]:
        """How many frames come before each piece, and last how many there are."""
        return list(accumulate((len(piece.times) for piece in self.pieces), initial=0))

    @cached_property
    def truth(self) -> Rows:
        """Its ids hold in both files."""
        parts = []
        for piece, offset in zip(self.pieces, self.offsets, strict=False):
            if piece.sequence:
                rows = self.footage.truth(piece.sequence)
                rows = rows[np.isin(rows.frames - 1, piece.taken)]
                frames = rows.frames - piece.taken.start + offset
                ids = rows.ids + IDS * list(SEQUENCES.values()).index(piece.sequence)
                boxes = rows.boxes * self._scale(piece.sequence)
                # Only MOT17 has classes; the others keep a place in the world in that column.
                classes = rows.classes if "MOT17" in piece.sequence.name else np.ones_like(ids)
                _, who, shown = np.unique(ids, return_inverse=True, return_counts=True)
                counted = rows.scores * (shown[who] * np.diff(piece.times)[0] >= GLIMPSE)
                parts.append((frames, ids, boxes, counted, classes, np.ones(len(ids))))
        return Rows(*map(np.concatenate, zip(*parts, strict=True)))

    def truth_of(self, sequences: Collection[Sequence]) -> Rows:
        return self.truth[np.array([sequence_of(id_) in sequences for id_ in self.truth.ids])]

    def frames(self) -> Iterator[tuple[Frame, Detections]]:
        """Each with the people detected in it."""
        empty = _empty_scene(self.footage), Detections.of([], labels=["person"])
        for piece, offset in zip(self.pieces, self.offsets, strict=False):
            shown = self._shown(piece.sequence, piece.taken) if piece.sequence else iter(())
            for number, time in enumerate(piece.times.tolist(), offset + 1):
                image, found = next(shown, empty)
                yield Frame(number, time, image), found

    def write(self, folder: Path) -> None:
        """Save `video.mp4`, at a variable frame rate, and `gt.txt` in a folder of its name."""
        (folder := folder / self.name).mkdir(parents=True, exist_ok=True)
        truth, tick = self.truth, Fraction(1, 1000)
        place = truth.frames, truth.ids, truth.boxes[:, :2] + MOT_FIRST_PIXEL, sizes(truth.boxes)
        table = np.c_[*place, truth.scores, truth.classes, truth.visibility]
        np.savetxt(folder / "gt.txt", table, "%g", ",")
        with av.open(folder / "video.mp4", "w") as container:
            stream = container.add_stream("libx264", options={"preset": "veryfast", "crf": "18"})
            (stream.cctx.width, stream.cctx.height), stream.cctx.time_base = SIZE, tick
            for frame, _ in self.frames():
                picture = av.VideoFrame.from_ndarray(frame.image, "rgb24")
                picture.pts, picture.time_base = round(frame.time / tick), tick
                container.mux(stream.encode(picture))
            container.mux(stream.encode())

    def _shown(self, sequence: Sequence, taken: range) -> Iterator[tuple[Image, Detections]]:
        video, scale = self.footage.video(sequence), self._scale(sequence)
        detections = self.footage.detections(sequence.name, video)
        for frame in islice(video.frames(taken.start + 1, taken.start / video.fps), len(taken)):
            found = keep_classes(detections[frame.number - 1], ["person"])
            yield cv2.resize(frame.image, SIZE), replace(found, boxes=found.boxes * scale)

    def _scale(self, sequence: Sequence) -> Array:
        video = self.footage.video(sequence)
        return np.tile(np.divide(SIZE, (video.width, video.height), dtype=np.float32), 2)


@cache
def _empty_scene(footage: Footage) -> Image:
    """The PETS lawn with everybody gone: each pixel's median."""
    glimpses = islice(footage.video(SEQUENCES["pets"]).frames(), 0, 300, 30)
    median = np.median([frame.image for frame in glimpses], axis=0)
    return cv2.resize(median.astype(np.uint8), SIZE)


def splice(footage: Footage, scenes: list[Sequence], fillers: list[Sequence]) -> list[Splice]:
    """The `scenes` come back part by part. The `fillers` show once. No frame is shown twice."""
    long, second = [], []
    for number, scene in enumerate(scenes):
        fps, start = footage.video(scene).fps, number * STAGGER
        length = int(footage.truth(scene).frames.max()) // (len(GAPS) + 2)
        parts = [
            range(n * length, (n + 1) * length - round(SKIPPED * fps)) for n in range(len(GAPS) + 2)
        ]
        second.append(_cut(scene, parts.pop(), fps, start, len(parts)))
        for part, (taken, gap) in enumerate(zip(parts, (*GAPS, 0), strict=True)):
            long.append(_cut(scene, taken, fps, start, part))
            start += len(taken) / fps + gap
    for number, filler in enumerate(fillers):
        whole = range(footage.truth(filler).frames.max())
        start = FILLERS_FROM + number * FILLER_SLOT
        long.append(_cut(filler, whole, footage.video(filler).fps, start))
    files = {"long": long, "second": second}
    return [Splice(footage, name, list(_filled(pieces))) for name, pieces in files.items()]


def _filled(pieces: list[Piece]) -> Iterator[Piece]:
    """In order, with empty footage between."""
    free = 0.0
    for piece in sorted(pieces, key=lambda piece: piece.times[0]):
        assert piece.times[0] >= free, "two pieces overlap"
        if len(times := np.arange(free, piece.times[0] - EMPTY_PERIOD / 2, EMPTY_PERIOD)):
            yield Piece(times)
        yield piece
        free = piece.times[-1] + EMPTY_PERIOD
