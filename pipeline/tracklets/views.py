"""Choosing a few sharp, unoccluded and varied crops from a track."""

from dataclasses import dataclass
from typing import Self

from resight.models.interface import Floats, Image
from resight.pipeline.tracklets.crops import Thumbnail, shrink
from resight.pipeline.updates import TrackBox

MIN_WINDOW_SECONDS = 0.4  # each window gives at most one view, its best crop
MAX_WINDOW_SECONDS = 1.0  # so that a jump in appearance is caught in time
WINDOW_GROWTH = 0.5  # later windows last this share of the track's age
MIN_CROP_CHANGE = 0.02  # mean difference in brightness, 0 to 1, under which a crop adds nothing
# A crop under this share of the track's best quality is not worth embedding.
MIN_QUALITY_SHARE = 0.3
MIN_QUALITY = 0.02  # a hidden thing's only view still has some weight


@dataclass(frozen=True, slots=True)
class Pick:
    """A crop on its way to being a view."""

    box: TrackBox
    quality: float
    crop: Image
    thumbnail: Thumbnail
    query: Floats | None
    changed: bool  # since the track's last view


@dataclass(eq=False)
class ViewPicker:
    """Cuts a track's life into windows, and keeps the best crop of the open one."""

    start: float  # the track's first time
    window_end: float
    leading: Pick | None = None  # the best crop of the open window
    latest: Thumbnail | None = None  # of the last crop offered
    taken: Thumbnail | None = None  # of the last that became a view
    best_quality: float = 0.0

    @classmethod
    def starting(cls, time: float) -> Self:
        return cls(time, time + MIN_WINDOW_SECONDS)

    def offer(self, box: TrackBox, clarity: float, crop: Image, query: Floats | None) -> float:
        """Consider a crop, and return how much it differs from the one before."""
        thumbnail, earlier = Thumbnail.of(crop), self.latest
        quality, leading = max(clarity * box.score, MIN_QUALITY), self.leading
        if not leading or _merit(quality, thumbnail) > _merit(leading.quality, leading.thumbnail):
            changed = not self.taken or thumbnail.change(self.taken) >= MIN_CROP_CHANGE
            self.leading = Pick(box, quality, shrink(crop), thumbnail, query, changed)
        self.latest = thumbnail
        return thumbnail.change(earlier) if earlier else 0

    def due(self, time: float) -> bool:
        return time >= self.window_end

    def take(self, time: float) -> Pick | None:
        """Close the window, and return its best crop unless that is a poor one."""
        window = WINDOW_GROWTH * (time - self.start)
        self.window_end = time + min(max(window, MIN_WINDOW_SECONDS), MAX_WINDOW_SECONDS)
        pick, self.leading = self.leading, None
        if not pick or pick.quality < MIN_QUALITY_SHARE * self.best_quality:
            return None
        if pick.changed:
            self.taken, self.best_quality = pick.thumbnail, max(self.best_quality, pick.quality)
        return pick


def _merit(quality: float, thumbnail: Thumbnail) -> float:
    # Sharpness only breaks near ties: an occluder's edges are sharp too.
    return quality * thumbnail.sharpness**0.25
