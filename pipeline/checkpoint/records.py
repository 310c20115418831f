"""What is saved of a run: with each commit, in a redo's journal, and between Ray's workers."""

from dataclasses import dataclass

from resight.pipeline.checkpoint.codec import Codec
from resight.pipeline.reid.gallery import GalleryState
from resight.pipeline.session import SessionState
from resight.pipeline.tracklets import PerceiverState
from resight.pipeline.updates import Step

# Adding, renaming or moving a field discards saved states by itself. Raise this when a field keeps
# its name and changes its type or meaning.
VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    """With the rows of its commit, all that a run needs to go on as if it had never stopped."""

    perceiver: PerceiverState
    session: SessionState
    gallery: GalleryState


@dataclass(frozen=True)
class StepBatch:
    steps: list[Step]


CHECKPOINT = Codec(Checkpoint, VERSION)
PERCEIVER_STATE = Codec(PerceiverState, VERSION)
STEP_BATCH = Codec(StepBatch, VERSION)
