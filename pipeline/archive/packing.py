"""Steps as bytes, and back."""

import pickle
from collections.abc import Sequence

from resight.pipeline.updates import Step


def pack(steps: Sequence[Step]) -> bytes:
    return pickle.dumps(steps)


def unpack(packed: bytes) -> list[Step]:
    return pickle.loads(packed)
