"""Everything that takes pixels to the memory."""

from resight.models.interface import Detections
from resight.pipeline.pipeline import Pipeline
from resight.pipeline.reid.reembedding import reembed
from resight.pipeline.reid.results import InView, Result
from resight.pipeline.reid.search import Finder, Finding
from resight.pipeline.relations.rules import RelationRule, VisibleThing
from resight.pipeline.runners.archive import Archive
from resight.pipeline.runners.feed import Feed
from resight.pipeline.runners.live import Live
from resight.pipeline.runners.summary import Summary
from resight.pipeline.sources import VideoError

__all__ = [
    "Archive",
    "Detections",
    "Feed",
    "Finder",
    "Finding",
    "InView",
    "Live",
    "Pipeline",
    "RelationRule",
    "Result",
    "Summary",
    "VideoError",
    "VisibleThing",
    "reembed",
]
