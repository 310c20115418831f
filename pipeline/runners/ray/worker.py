"""What a worker does: perceive one chunk of a video. It has no effect, so it can be retried."""

import logging
import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from logging.handlers import BufferingHandler
from pathlib import Path
from pickle import PicklingError

import ray
from ray import cloudpickle

from resight.common.errors import first_sentence
from resight.configs import ResightError
from resight.models.runtime.cores import limit_cores
from resight.pipeline.checkpoint.codec import Codec
from resight.pipeline.checkpoint.records import PERCEIVER_STATE, STEP_BATCH, StepBatch
from resight.pipeline.detection.resuming import detected_after
from resight.pipeline.runners.components import Components
from resight.pipeline.sources import Source, VideoError
from resight.pipeline.sources.frame import FrameTime
from resight.pipeline.tracklets import Perceiver, PerceiverState
from resight.pipeline.updates import Step


@dataclass(frozen=True)
class Assignment:
    components: bytes  # from `pack`; as bytes they are also the key of a worker's loaded models
    video: Source
    detections: Path | None


@dataclass(frozen=True)
class ChunkStart:
    """All that passes from one chunk to the next."""

    perceiver: bytes  # its state
    last: FrameTime  # that it has observed
    ended: bool = False  # the video has no more frames

    def state(self) -> PerceiverState:
        return _load(PERCEIVER_STATE, self.perceiver)


class Chunk:
    """A worker's result. If the video has ended, the last step is the perceiver's finish."""

    def __init__(self, steps: Sequence[Step] = (), warnings: Sequence[str] = ()) -> None:
        self.packed = STEP_BATCH.dump(StepBatch(list(steps)))
        self.warnings = warnings

    def steps(self) -> list[Step]:
        return _load(STEP_BATCH, self.packed).steps


def pack(components: Components) -> bytes:
    """What a worker needs in order to perceive. The addresses of cameras stay here."""
    config = components.config.model_copy(update={"videos": (), "cameras": {}})
    remote = Components(config)
    remote.plug_ins.detectors = components.plug_ins.detectors
    remote.plug_ins.embedders = components.plug_ins.embedders
    try:
        return bytes(cloudpickle.dumps(remote))
    except (TypeError, PicklingError) as error:
        raise ResightError(
            f"your detectors and embedders cannot be sent to Ray ({first_sentence(error)}); "
            "have them load their models on first use, or run without ray.address"
        ) from error


def perceive(work: Assignment, start: ChunkStart, until: int) -> tuple[Chunk, ChunkStart]:
    """Go on from `start` up to frame `until`, just as a run in one process would."""
    if start.ended:
        return Chunk(), start
    for path in filter(None, (work.video.path, work.detections)):
        if not path.exists():
            raise VideoError(f"a worker cannot find {path}; mount it at that path on all nodes")
    with _warnings() as warnings:
        components, steps, ended = _unpack(work.components), list[Step](), False
        perceiver = Perceiver(components.embedders, start.state())
        detector = components.detector(work.detections)
        with detected_after(work.video, detector, start.last, perceiver.state.bookmark) as detected:
            for frame, detections in detected:
                if frame.number > until and steps:
                    break
                steps.append(perceiver.observe(frame, detections))
            else:
                ended = True
                steps += [perceiver.finish()] if steps else []
    last = FrameTime(steps[-1].frame, steps[-1].time) if steps else start.last
    return Chunk(steps, warnings), ChunkStart(PERCEIVER_STATE.dump(perceiver.state), last, ended)


@lru_cache(1)
def _unpack(packed: bytes) -> Components:
    """Ray keeps its workers between tasks, and so they keep their models."""
    # Ray sizes the threads of torch and BLAS to the task, but not those of OpenVINO or OpenCV.
    limit_cores(math.ceil(ray.get_runtime_context().get_assigned_resources()["CPU"]))
    components: Components = cloudpickle.loads(packed)
    return components


def _load[Record](codec: Codec[Record], data: bytes) -> Record:
    if record := codec.load(data):
        return record
    raise ResightError("a worker has another resight than this; install the same on all nodes")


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
