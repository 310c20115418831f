"""Perceiving a spliced video once, to play it into a memory many times."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Self

import numpy as np

from benchmarks.support.caching import cached_embedders
from benchmarks.support.sequences import LOOSE_IOU
from benchmarks.support.splicing import SIZE, Splice
from resight.common.boxes import iou
from resight.configs import Config
from resight.evaluation.clips import Clip
from resight.evaluation.stored import clip_of_memory
from resight.memory.store import Connection
from resight.memory.writing.videos import add_video, update_video
from resight.memory.writing.writer import MemoryWriter
from resight.pipeline import Pipeline
from resight.pipeline.checkpoint.records import CHECKPOINT, Checkpoint
from resight.pipeline.detection.motchallenge import Rows
from resight.pipeline.detection.spec import own_boxes_spec
from resight.pipeline.reid.gallery import Gallery
from resight.pipeline.runners.commits import ManualCommits
from resight.pipeline.session import Session
from resight.pipeline.tracklets import PerceiverState
from resight.pipeline.updates import Step, TrackExtended, TrackStarted

TOUCHING = 0.1  # IoU from which a box may show a part of a person
TAINTED = 0.25  # share of a track's boxes on a person, from which it is left out with them


class Perceived:
    """A spliced video's steps, piece by piece, and whom each track is on."""

    def __init__(self, video: Splice, config: Config) -> None:
        self.video = video
        with cached_embedders(config, video.footage.cache) as embedders:
            pipeline = Pipeline(config, embedders=embedders)
            perceiver = pipeline.perceiver([own_boxes_spec(config, ["person"])])
            steps = (perceiver.observe(frame, [found]) for frame, found in video.frames())
            self.pieces = [list(islice(steps, len(piece.times))) for piece in video.pieces]
            self.pieces[-1].append(perceiver.finish())
        self._tracks_on = _tracks_on([step for piece in self.pieces for step in piece], video.truth)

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
    """One spliced video on its way into a memory, in a transaction that is never committed."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @classmethod
    def of(cls, connection: Connection, name: str) -> Self:
        video_id = add_video(connection, None, name=name, width=SIZE[0], height=SIZE[1])
        return cls(Session(MemoryWriter(connection, video_id), ManualCommits()))

    def play(self, steps: Iterable[Step]) -> None:
        for step in steps:
            self._session.apply(step)
        self._session.flush()

    def branch(self) -> Replay:
        """A copy that goes its own way in the same memory, as a run does from a checkpoint."""
        session, connection = self._session, self._session.writer.connection
        saved = CHECKPOINT.dump(
            Checkpoint(PerceiverState([]), session.state, session.gallery.state)
        )
        copy, writer = CHECKPOINT.load(saved), MemoryWriter(connection, session.writer.video_id)
        gallery = Gallery(connection, copy.gallery)
        return Replay(Session(writer, ManualCommits(), gallery=gallery, state=copy.session))

    def finish(self, truth: Rows, times: np.ndarray) -> Clip:
        session, writer = self._session, self._session.writer
        session.finish(Step(session.frame, session.time, []))
        update_video(writer.connection, writer.video_id, frames=len(times))
        clip = clip_of_memory(writer.connection, writer.video_id, truth, LOOSE_IOU)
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
