"""Updates in, verdicts out: which object is each track?"""

from resight.pipeline.reid.reidentifier import Recogniser

__all__ = ["Recogniser"]
