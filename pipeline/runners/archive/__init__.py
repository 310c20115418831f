"""Many videos: found in folders, put in recording order, and perceived here or on a cluster."""

from resight.pipeline.runners.archive.archive import Archive
from resight.pipeline.runners.archive.job import Job

__all__ = ["Archive", "Job"]
