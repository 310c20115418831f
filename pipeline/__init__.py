"""Everything that takes pixels to the memory."""

from resight.models.interface import Detections
from resight.pipeline.feed import Feed
from resight.pipeline.pipeline import Pipeline, Summary
from resight.pipeline.recording import InView, Result
from resight.pipeline.reembedding import reembed
from resight.pipeline.search import Finder, Finding

__all__ = [
    "Detections",
    "Feed",
    "Finder",
    "Finding",
    "InView",
    "Pipeline",
    "Result",
    "Summary",
    "reembed",
]
