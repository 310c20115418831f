"""Steps in, verdicts out: which object is each track?"""

from resight.pipeline.reid.reidentifier import Reidentifier, ReidState

__all__ = ["ReidState", "Reidentifier"]
