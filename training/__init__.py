"""Training a detector: a student on a memory's own footage, or a fine-tune on labelled data."""

from resight.training.api import train
from resight.training.loop import Progress
from resight.training.report import TrainingReport

__all__ = ["Progress", "TrainingReport", "train"]
