"""Frames and detections in, updates out. Nothing here knows the memory."""

from resight.pipeline.tracklets.builder import DetectorSpec
from resight.pipeline.tracklets.embedding import Embedders
from resight.pipeline.tracklets.perceiver import Perceiver

__all__ = ["DetectorSpec", "Embedders", "Perceiver"]
