"""What a worker does: perceive one piece of a video. It has no effect, so it can be retried."""

import logging
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from logging.handlers import BufferingHandler
from pathlib import Path

from resight.configs import Config, ResightError
from resight.pipeline import checkpoint
from resight.pipeline.archive.packing import pack
from resight.pipeline.perception import Embedders, Perceiver
from resight.pipeline.pipeline import Pipeline
from resight.pipeline.playing import VideoError, frames_after
from resight.pipeline.sources import Source


@dataclass(frozen=True)
class Baton:
    """All that passes from one piece to the next: the perceiver, as of a frame."""

    state: bytes
    frame: int
    time: float
    ended: bool = False  # the video has no more frames

    def perceiver(self, embedders: Embedders) -> Perceiver:
        if perceiver := checkpoint.load_perceiver(self.state, embedders):
            return perceiver
        raise ResightError("a worker has another resight than this; install the same on all nodes")


@dataclass(frozen=True)
class Piece:
    steps: bytes  # packed; if the video has ended, the last is the perceiver's finish
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Assignment:
    config: Config
    video: Source
    detections: Path | None


def perceive(work: Assignment, baton: Baton, until: int) -> tuple[Piece, Baton]:
    """Go on from the baton up to frame `until`, just as a run in one process would."""
    if baton.ended:
        return Piece(pack([])), baton
    for path in filter(None, (work.video.path, work.detections)):
        if not path.exists():
            raise VideoError(f"a worker cannot find {path}; mount it at that path on all nodes")
    with _warnings() as warnings:
        pipeline = _pipeline(_Key(work.config))
        perceiver, steps, ended = baton.perceiver(pipeline.embedders), [], False
        # One frame more, since the last that a detector gets is taken for the video's last.
        frames = islice(frames_after(work.video, baton.frame, baton.time), until - baton.frame + 1)
        with closing(pipeline.detector(work.detections).over(frames, perceiver.schedule)) as found:
            for frame, detections in found:
                if frame.number > until and steps:
                    break
                steps.append(perceiver.observe(frame, detections))
            else:
                ended = True
                steps += [perceiver.finish()] if steps else []
    last = steps[-1] if steps else baton
    baton = Baton(checkpoint.dump(perceiver), last.frame, last.time, ended)
    return Piece(pack(steps), warnings), baton


@dataclass(frozen=True)
class _Key:
    config: Config

    def __hash__(self) -> int:
        return 0


@lru_cache(1)
def _pipeline(key: _Key) -> Pipeline:
    """Ray keeps its workers between tasks, and so they keep their models."""
    return Pipeline(key.config)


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
