"""One track: boxes that surely show the same thing."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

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
NEWEST_VIEW_WEIGHT = 0.3  # the newest view's share in the running mean vector and the usual change
VIEW_SPACING_SHARE = 0.25  # share of the track's age between the views that are kept
# IoU that a whole change of a crop's brightness weighs, in choosing where to split.
CROP_CHANGE_WEIGHT = 2.0
MAX_RECENT_BOXES = 200  # boxes that a split may take back
# Seconds that a carried box keeps its speed; a longer wait means a still picture.
MAX_COASTING_SECONDS = 0.2


@dataclass(eq=False)
class Tracklet:
    number: int
    label: str  # by its own detections
    kind: str  # the label by the tracker's longer record, so steadier; it picks the embedder
    query_space: str | None
    has_vectors: bool  # its detections brought vectors, which stand in for an embedder's
    views: ViewPicker
    present: float  # the last time that it was detected, or taken to be there
    recent: list[TrackBox]  # since the last view
    held: list[Update]  # not yet announced
    announced: bool = False
    in_view: bool = True  # when its detector last ran
    tail: list[TrackBox] = field(default_factory=list)  # in skipped frames, in case it has gone
    speed: Array = field(default_factory=lambda: np.zeros(2, np.float32))  # pixels a second
    peak_overlap: float = 0.0  # its greatest IoU with another box
    votes: Floats | float = 0.0  # class scores, summed
    # By frame, how much the crop differed from the one before.
    crop_changes: deque[tuple[int, float]] = field(
        default_factory=lambda: deque(maxlen=MAX_RECENT_BOXES)
    )
    means: dict[str, Floats] = field(default_factory=dict)  # by space, which follows the label
    usual_change: float = math.inf  # cosine distance from view to view
    last_kept: float = -math.inf  # the time of the last view that was kept

    @classmethod
    def starting(cls, start: TrackStarted, query_space: str | None, has_vectors: bool) -> Self:
        box, label, views = start.box, start.label, ViewPicker.starting(start.box.time)
        return cls(
            start.track, label, label, query_space, has_vectors, views, box.time, [box], [start]
        )

    @property
    def last(self) -> TrackBox:
        return self.recent[-1]

    def vote(self, class_scores: Floats, labels: Sequence[str]) -> None:
        self.votes = self.votes + class_scores
        self.label = labels[int(self.votes.argmax())]

    def extend(self, boxes: list[TrackBox]) -> None:
        self.held += [TrackExtended(self.number, box, self.label) for box in boxes]
        self.recent = self.recent[-MAX_RECENT_BOXES:] + boxes
        if boxes:
            before, last = self.recent[-2:]
            moved = last.edges - before.edges
            self.speed = (moved[:2] + moved[2:]) / (2 * (last.time - before.time))
        self.present, self.tail = self.last.time, []

    def carry(self, frame: int, time: float) -> TrackBox:
        """A guess at its box in a later frame."""
        last = self.last
        way = self.speed * min(time - last.time, MAX_COASTING_SECONDS)
        return TrackBox(frame, time, last.edges + np.tile(way, 2), last.score, carried=True)

    def offer(self, clarity: float, crop: Image, query: Floats | None) -> None:
        """Show the crop of the last box."""
        change = self.views.offer(self.last, clarity, crop, query)
        self.crop_changes.append((self.last.frame, change))

    def pick(self) -> Pick | None:
        """The crop to embed next, if there is one that adds something."""
        pick = self.views.take(self.last.time)
        if pick and not pick.changed:
            self.usual_change = min(self.usual_change, MIN_JUMP_DISTANCE)
            self._confirm_until(pick.box.frame)
        return pick if pick and pick.changed else None

    def announce(self) -> list[Update]:
        """Release the updates, which are held back while the track might be a false box."""
        held, self.held, self.announced = self.held, [], True
        return held

    def parts(self, overlap: float) -> bool:
        """Note its greatest IoU with another box, and say whether a crossing has come apart."""
        self.peak_overlap = max(self.peak_overlap, overlap)
        return self.peak_overlap > CROSSING_IOU and overlap < PARTED_SHARE * self.peak_overlap

    def jumps(self, view: TrackView, others: list[Tracklet]) -> bool:
        """Is `view` too unlike this track, or more like another?"""
        change = self._distance(view)
        if not MIN_JUMP_DISTANCE < change < math.inf or view.quality < MIN_JUMP_QUALITY:
            return False
        return change > JUMP_RATIO * self.usual_change or any(
            t._distance(view) < change for t in others
        )

    def learn(self, view: TrackView) -> bool:
        """Take in a view, and say whether it is worth keeping."""
        change, usual = self._distance(view), self.usual_change
        known = math.isfinite(change + usual)
        self.usual_change = usual + NEWEST_VIEW_WEIGHT * (change - usual) if known else change
        faded = (1 - NEWEST_VIEW_WEIGHT) * self.means.get(view.space, np.float32(0))
        self.means[view.space] = faded + view.vector * view.quality
        self._confirm_until(view.frame)
        spacing = VIEW_SPACING_SHARE * (view.time - self.views.start)
        if math.isfinite(change) and view.time - self.last_kept < spacing:
            return False
        self.last_kept = view.time
        return True

    def split(self, view: TrackView, number: int) -> Tracklet:
        """End where the boxes most likely passed to the thing in `view`, and return the rest."""
        seen = [box for box in self.recent if not box.carried and box.frame <= view.frame]
        edges = np.stack([box.edges for box in seen])
        crop_changes = dict(self.crop_changes)
        steadiness = np.diagonal(iou(edges[:-1], edges[1:])) * [box.score for box in seen[1:]]
        changes = [CROP_CHANGE_WEIGHT * crop_changes.get(box.frame, 0) for box in seen[1:]]
        at = np.argmin(steadiness - changes)
        last, first = seen[at], seen[at + 1]
        start = TrackStarted(number, first, self.label, self.number)
        rest = Tracklet.starting(start, self.query_space, self.has_vectors)
        rest.kind, rest.in_view = self.kind, self.in_view
        rest.extend([box for box in self.recent if box.frame > first.frame])
        self.recent = [last]
        return rest

    def _confirm_until(self, frame: int) -> None:
        self.recent = [box for box in self.recent if box.frame >= frame]

    def _distance(self, view: TrackView) -> float:
        if (mean := self.means.get(view.space)) is None:
            return math.inf
        return 1 - float(view.vector @ mean / np.linalg.norm(mean))
