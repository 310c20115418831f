"""Updates in, verdicts out: which object is each track?"""

from resight.pipeline.identity.recogniser import Recogniser

__all__ = ["Recogniser"]
