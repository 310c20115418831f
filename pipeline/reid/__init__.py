"""Updates in, verdicts out: which object is each track?"""

from resight.pipeline.reid.reidentifier import Reidentifier

__all__ = ["Reidentifier"]
