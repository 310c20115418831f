"""Frames and detections in, updates out. Nothing here knows the memory."""

from resight.pipeline.perception.embedding import Embedders
from resight.pipeline.perception.follower import Lane
from resight.pipeline.perception.perceiver import Perceiver

__all__ = ["Embedders", "Lane", "Perceiver"]
