"""One track: boxes that surely show the same thing."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from resight.common.boxes import Array, iou
from resight.models.interface import Floats, Image
from resight.pipeline.tracklets.views import Pick, ViewPicker
from resight.pipeline.updates import TrackBox, TrackExtended, TrackStarted, TrackView, Update

CROSSING_IOU = 0.25  # IoU with another box, from which the two tracks may swap
PARTED_SHARE = 0.5  # share of its peak that the IoU falls to as they come apart
JUMP_RATIO = 1.4  # times a track's usual change from view to view
MIN_JUMP_DISTANCE = 0.05  # cosine distance; a thing at rest has no usual change
MIN_JUMP_QUALITY = 0.3  # quality under which a view shows too little to accuse its track
NEWEST_VIEW_WEIGHT = 0.3  # the newest view's share in the running looks and the usual change
VIEW_SPACING_SHARE = 0.25  # share of the track's age between the views that are kept
CROP_CHANGE_WEIGHT = (
    2.0  # IoU that a whole change of a crop's brightness weighs, in choosing where to split
)
MAX_RECENT_BOXES = 200  # boxes that a split may take back
MAX_COASTING_SECONDS = (
    0.2  # seconds that a carried box keeps its speed; a longer wait means a still picture
)


class Tracklet:
    def __init__(self, start: TrackStarted, query_space: str | None) -> None:
        self.number = start.track
        self.label = start.label  # by its own detections
        self.kind = start.label  # by the tracker's longer record, so steadier; picks the embedder
        self.query_space = query_space
        self.views = ViewPicker(start.box.time)
        self.announced = False
        self.in_view = True  # when its detector last looked
        self.present = start.box.time  # the last time that it was detected, or taken to be there
        self.tail: list[TrackBox] = []  # in skipped frames, should it prove to have gone
        self._speed: Array = np.zeros(2, np.float32)  # pixels a second
        self._born = start.box.time
        self._recent = [start.box]  # since the last view
        self._held: list[Update] = [start]
        self._closest = 0.0
        self._votes: Floats | float = 0.0
        self._crop_changes: deque[tuple[int, float]] = deque(maxlen=MAX_RECENT_BOXES)
        self._means: dict[str, Floats] = {}  # by space, which changes if the label does
        self._usual_change = math.inf
        self._last_kept = -math.inf

    @property
    def last(self) -> TrackBox:
        return self._recent[-1]

    def vote(self, class_scores: Floats, labels: Sequence[str]) -> None:
        self._votes = self._votes + class_scores
        self.label = labels[int(self._votes.argmax())]

    def extend(self, boxes: list[TrackBox]) -> None:
        self._held += [TrackExtended(self.number, box, self.label) for box in boxes]
        self._recent = self._recent[-MAX_RECENT_BOXES:] + boxes
        if boxes:
            before, last = self._recent[-2:]
            moved = last.edges - before.edges
            self._speed = (moved[:2] + moved[2:]) / (2 * (last.time - before.time))
        self.present, self.tail = self.last.time, []

    def carry(self, frame: int, time: float) -> TrackBox:
        """A guess at its box in a later frame."""
        last = self.last
        way = self._speed * min(time - last.time, MAX_COASTING_SECONDS)
        return TrackBox(frame, time, last.edges + np.tile(way, 2), last.score, carried=True)

    def offer(self, clarity: float, crop: Image, query: Floats | None) -> None:
        """Show the crop of the last box."""
        self._crop_changes.append(
            (self.last.frame, self.views.offer(self.last, clarity, crop, query))
        )

    def pick(self) -> Pick | None:
        """The crop to embed next, if there is one that adds something."""
        pick = self.views.take(self.last.time)
        if pick and not pick.changed:
            self._usual_change = min(self._usual_change, MIN_JUMP_DISTANCE)
            self._confirm_until(pick.box.frame)
        return pick if pick and pick.changed else None

    def announce(self) -> list[Update]:
        """Release the updates, which are held back while the track might be a false box."""
        held, self._held, self.announced = self._held, [], True
        return held

    def parts(self, overlap: float) -> bool:
        """Note its greatest IoU with another box, and say whether a crossing has come apart."""
        self._closest = max(self._closest, overlap)
        return self._closest > CROSSING_IOU and overlap < PARTED_SHARE * self._closest

    def jumps(self, view: TrackView, others: list["Tracklet"]) -> bool:
        """Is `view` too unlike this track, or more like another?"""
        change = self._distance(view)
        if not MIN_JUMP_DISTANCE < change < math.inf or view.quality < MIN_JUMP_QUALITY:
            return False
        return change > JUMP_RATIO * self._usual_change or any(
            t._distance(view) < change for t in others
        )

    def learn(self, view: TrackView) -> bool:
        """Take in a view, and say whether it is worth keeping."""
        change, usual = self._distance(view), self._usual_change
        known = math.isfinite(change + usual)
        self._usual_change = usual + NEWEST_VIEW_WEIGHT * (change - usual) if known else change
        faded = (1 - NEWEST_VIEW_WEIGHT) * self._means.get(view.space, np.float32(0))
        self._means[view.space] = faded + view.vector * view.quality
        self._confirm_until(view.frame)
        if math.isfinite(change) and view.time - self._last_kept < VIEW_SPACING_SHARE * (
            view.time - self._born
        ):
            return False
        self._last_kept = view.time
        return True

    def split(self, view: TrackView, number: int) -> "Tracklet":
        """End where the boxes most likely passed to the thing in `view`, and return the rest."""
        seen = [box for box in self._recent if not box.carried and box.frame <= view.frame]
        edges = np.stack([box.edges for box in seen])
        crop_changes = dict(self._crop_changes)
        steadiness = np.diagonal(iou(edges[:-1], edges[1:])) * [box.score for box in seen[1:]]
        at = np.argmin(
            steadiness - [CROP_CHANGE_WEIGHT * crop_changes.get(box.frame, 0) for box in seen[1:]]
        )
        last, first = seen[at], seen[at + 1]
        rest = Tracklet(TrackStarted(number, first, self.label, self.number), self.query_space)
        rest.kind, rest.in_view = self.kind, self.in_view
        rest.extend([box for box in self._recent if box.frame > first.frame])
        self._recent = [last]
        return rest

    def _confirm_until(self, frame: int) -> None:
        self._recent = [box for box in self._recent if box.frame >= frame]

    def _distance(self, view: TrackView) -> float:
        if (mean := self._means.get(view.space)) is None:
            return math.inf
        return 1 - float(view.vector @ mean / np.linalg.norm(mean))
