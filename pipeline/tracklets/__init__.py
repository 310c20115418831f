"""Frames and detections in, steps out. Nothing here knows the memory."""

from resight.pipeline.tracklets.embedding import Embedders
from resight.pipeline.tracklets.perceiver import Perceiver, PerceiverState

__all__ = ["Embedders", "Perceiver", "PerceiverState"]
