"""What a worker does: perceive one piece of a video. It has no effect, so it can be retried."""

import logging
import math
import pickle
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from logging.handlers import BufferingHandler
from pathlib import Path

import ray

from resight.configs import ResightError
from resight.models.runtime.cores import limit_cores
from resight.pipeline.checkpoint import pickling
from resight.pipeline.pipeline import Pipeline
from resight.pipeline.runners.playing import VideoError, detected_after
from resight.pipeline.sources import Source
from resight.pipeline.tracklets import Embedders, Perceiver
from resight.pipeline.updates import Step


@dataclass(frozen=True)
class Baton:
    """All that passes from one piece to the next: the perceiver, as of a frame."""

    state: bytes
    frame: int
    time: float
    ended: bool = False  # the video has no more frames

    def perceiver(self, embedders: Embedders) -> Perceiver:
        if perceiver := pickling.load_perceiver(self.state, embedders):
            return perceiver
        raise ResightError("a worker has another resight than this; install the same on all nodes")


class Chunk:
    """If the video has ended, the last step is the perceiver's finish."""

    def __init__(self, steps: Sequence[Step] = (), warnings: Sequence[str] = ()) -> None:
        self.packed = pickle.dumps(steps)  # Ray would give each tiny array a buffer of its own
        self.warnings = warnings

    def steps(self) -> list[Step]:
        return list(pickle.loads(self.packed))


@dataclass(frozen=True)
class Assignment:
    config: bytes  # pickled, which makes it a key
    video: Source
    detections: Path | None


def perceive(work: Assignment, baton: Baton, until: int) -> tuple[Chunk, Baton]:
    """Go on from the baton up to frame `until`, just as a run in one process would."""
    if baton.ended:
        return Chunk(), baton
    for path in filter(None, (work.video.path, work.detections)):
        if not path.exists():
            raise VideoError(f"a worker cannot find {path}; mount it at that path on all nodes")
    with _warnings() as warnings:
        pipeline = _pipeline(work.config)
        perceiver, steps, ended = baton.perceiver(pipeline.embedders), list[Step](), False
        detector = pipeline.detector(work.detections)
        with detected_after(
            work.video, detector, baton.frame, baton.time, perceiver.bookmark
        ) as found:
            for frame, detections in found:
                if frame.number > until and steps:
                    break
                steps.append(perceiver.observe(frame, detections))
            else:
                ended = True
                steps += [perceiver.finish()] if steps else []
    last = steps[-1] if steps else baton
    baton = Baton(pickling.dump(perceiver), last.frame, last.time, ended)
    return Chunk(steps, warnings), baton


@lru_cache(1)
def _pipeline(config: bytes) -> Pipeline:
    """Ray keeps its workers between tasks, and so they keep their models."""
    # Ray sizes the threads of torch and BLAS to the task, but not those of OpenVINO or OpenCV.
    limit_cores(math.ceil(ray.get_runtime_context().get_assigned_resources()["CPU"]))
    return Pipeline(pickle.loads(config))


@contextmanager
def _warnings() -> Iterator[list[str]]:
    """Collect what is logged, for the writer to show."""
    handler, logger = BufferingHandler(sys.maxsize), logging.getLogger("resight")
    messages: list[str] = []
    logger.addHandler(handler)
    try:
        yield messages
    finally:
        messages += [record.getMessage() for record in handler.buffer]
        logger.removeHandler(handler)
