"""What a run looks for besides the built-in states and relations."""

from collections.abc import Mapping

import numpy as np

from resight.configs.schema import Polygon
from resight.pipeline.relations.intervals import DEBOUNCE


class Rules:
    def __init__(self, zones: Mapping[str, Polygon] = {}) -> None:
        self.zones = {name: np.array(corners, np.float32) for name, corners in zones.items()}
        self.debounce = DEBOUNCE
