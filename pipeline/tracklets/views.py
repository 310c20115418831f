"""Choosing a few sharp, unoccluded and varied crops from a track."""

from dataclasses import dataclass

from resight.models.interface import Floats, Image
from resight.pipeline.tracklets.crops import Glance, shrink
from resight.pipeline.updates import Box

SHORTEST_WINDOW = 0.4  # seconds; each window gives at most one view, its best crop
LONGEST_WINDOW = 1.0  # seconds, so that a jump in looks is caught in time
WINDOW_GROWTH = 0.5  # later windows last this share of the track's age
UNCHANGED = 0.02  # mean difference in brightness, 0 to 1, under which a crop adds nothing
FAR_WORSE = 0.3  # a crop under this share of the track's best quality is not worth embedding
LEAST_QUALITY = 0.02  # a hidden thing's only view still has some weight


@dataclass(frozen=True, slots=True)
class Pick:
    """A crop on its way to being a view."""

    box: Box
    quality: float
    crop: Image
    glance: Glance
    query: Floats | None
    changed: bool  # since the track's last view


class ViewPicker:
    def __init__(self, start: float) -> None:
        self._start = start
        self._window_end = start + SHORTEST_WINDOW
        self._leading: Pick | None = None
        self._glance: Glance | None = None  # at the latest crop
        self._taken: Glance | None = None  # at the latest that became a view
        self._best_quality = 0.0

    def offer(self, box: Box, clarity: float, crop: Image, query: Floats | None) -> float:
        """Consider a crop, and return how much it differs from the one before."""
        glance, earlier = Glance(crop), self._glance
        quality, leading = max(clarity * box.score, LEAST_QUALITY), self._leading
        if not leading or _merit(quality, glance) > _merit(leading.quality, leading.glance):
            changed = not self._taken or glance.change(self._taken) >= UNCHANGED
            self._leading = Pick(box, quality, shrink(crop), glance, query, changed)
        self._glance = glance
        return glance.change(earlier) if earlier else 0

    def due(self, time: float) -> bool:
        return time >= self._window_end

    def take(self, time: float) -> Pick | None:
        """Close the window, and return its best crop unless that is a poor one."""
        window = WINDOW_GROWTH * (time - self._start)
        self._window_end = time + min(max(window, SHORTEST_WINDOW), LONGEST_WINDOW)
        pick, self._leading = self._leading, None
        if not pick or pick.quality < FAR_WORSE * self._best_quality:
            return None
        if pick.changed:
            self._taken, self._best_quality = pick.glance, max(self._best_quality, pick.quality)
        return pick


def _merit(quality: float, glance: Glance) -> float:
    # Sharpness only breaks near ties: an occluder's edges are sharp too.
    return quality * glance.sharpness**0.25
