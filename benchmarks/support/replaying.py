"""Perceiving a spliced video once, to play it into a memory many times."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import islice

import numpy as np
from sqlalchemy import Connection

from benchmarks.support.caching import CachedEmbedders
from benchmarks.support.sequences import LOOSE_IOU
from benchmarks.support.splicing import SIZE, Splice
from resight.common.boxes import iou
from resight.configs import Config
from resight.evaluation.clips import Clip
from resight.evaluation.stored import clip_of_memory
from resight.memory.store.schema import videos
from resight.memory.writing.writer import MemoryWriter
from resight.pipeline.detection.detectors import own_boxes_spec
from resight.pipeline.detection.motchallenge import Rows
from resight.pipeline.reid import Reidentifier
from resight.pipeline.tracklets import Perceiver
from resight.pipeline.updates import Step, TrackExtended, TrackStarted

TOUCHING = 0.1  # IoU from which a box may show a part of a person
TAINTED = 0.25  # share of a track's boxes on a person, from which it is left out with them


class Perceived:
    """A spliced video's steps, piece by piece, and whom each track is on."""

    def __init__(self, video: Splice, config: Config) -> None:
        embedders = CachedEmbedders(config, video.footage.cache)
        perceiver = Perceiver([own_boxes_spec(config, ["person"])], embedders, config.classes)
        steps = (perceiver.observe(frame, [found]) for frame, found in video.frames())
        self.video = video
        self.pieces = [list(islice(steps, len(piece.times))) for piece in video.pieces]
        self.pieces[-1].append(perceiver.finish())
        self._tracks_on = _tracks_on([step for piece in self.pieces for step in piece], video.truth)
        embedders.save()

    def without(self, person: int, piece: int) -> Iterator[Step]:
        gone = self._tracks_on[person]
        for step in self.pieces[piece]:
            updates = [
                replace(u, follows=None) if isinstance(u, TrackStarted) and u.follows in gone else u
                for u in step.updates
                if u.track not in gone
            ]
            yield replace(step, updates=updates)


class Replay:
    """One spliced video on its way into a memory."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._recorder = MemoryWriter(connection, None, name=name, width=SIZE[0], height=SIZE[1])
        self._recogniser = Reidentifier(self._recorder)

    def play(self, steps: Iterable[Step]) -> None:
        for step in steps:
            self._recogniser.apply(step)
        self._recorder.flush()

    def branch(self) -> "Replay":
        """A copy that goes its own way, in the same memory."""
        connection = self._recorder.connection
        return deepcopy(self, {id(connection): connection})

    def finish(self, truth: Rows, times: np.ndarray) -> Clip:
        recorder = self._recorder
        self._recogniser.finish()
        recorder.flush()
        recorder.change(videos, recorder.video_id, frames=len(times))
        clip = clip_of_memory(recorder.connection, recorder.video_id, truth, LOOSE_IOU)
        return replace(clip, times=lambda frames: times[frames - 1])


def _tracks_on(steps: list[Step], truth: Rows) -> dict[int, set[int]]:
    """For each true id, the tracks that show that person."""
    in_frame, nearest = defaultdict(list), defaultdict(list)
    for row, frame in enumerate(truth.frames.tolist()):
        in_frame[frame].append(row)
    for update in (update for step in steps for update in step.updates):
        if not isinstance(update, TrackStarted | TrackExtended):
            continue
        if rows := in_frame[update.box.frame]:
            [overlaps] = iou(update.box.edges[None], truth.boxes[rows])
            if overlaps.max() >= TOUCHING:
                nearest[update.track].append(truth.ids[rows[overlaps.argmax()]])
    tracks = defaultdict(set)
    for track, people in nearest.items():
        for person, count in zip(*np.unique(people, return_counts=True), strict=True):
            if count >= TAINTED * len(people):
                tracks[int(person)].add(track)
    return tracks
