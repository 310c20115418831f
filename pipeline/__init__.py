"""Everything that takes pixels to the memory."""

from resight.models.interface import Detections
from resight.pipeline.feed import Feed
from resight.pipeline.pipeline import Pipeline, Summary
from resight.pipeline.recording import InView, Result

__all__ = ["Detections", "Feed", "InView", "Pipeline", "Result", "Summary"]
