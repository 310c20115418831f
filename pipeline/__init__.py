"""Everything that takes pixels to the memory."""

from resight.models.interface import Detections
from resight.pipeline.archive import Archive
from resight.pipeline.feed import Feed
from resight.pipeline.live import Live
from resight.pipeline.pipeline import Pipeline
from resight.pipeline.playing import VideoError
from resight.pipeline.recording import InView, Result
from resight.pipeline.reembedding import reembed
from resight.pipeline.search import Finder, Finding
from resight.pipeline.summary import Summary

__all__ = [
    "Archive",
    "Detections",
    "Feed",
    "Finder",
    "Finding",
    "InView",
    "Live",
    "Pipeline",
    "Result",
    "Summary",
    "VideoError",
    "reembed",
]
