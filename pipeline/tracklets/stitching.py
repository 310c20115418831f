"""Joining tracks where one perceiver takes over a video from another.

The second starts a few seconds early, so at the boundary both are tracking the same things, under
different numbers.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment

from resight.common.boxes import iou
from resight.pipeline.updates import (
    Step,
    TrackBox,
    TrackEnded,
    TrackExtended,
    TrackStarted,
    Update,
    ViewGained,
)

MIN_IOU = 0.6  # IoU between the two perceivers' boxes in one frame
MAX_TRACKS = 2**32  # of one perceiver, so that each has a range of numbers to itself

Extent = tuple[TrackBox, TrackBox]  # a track's first box, and its latest
Extension = TrackStarted | TrackExtended


@dataclass(eq=False)
class TrackStitcher:
    """Rewrites the second perceiver's steps as the first would have gone on."""

    base: int  # added to the numbers of the second's own tracks
    joined: dict[int, int]  # for a track of the second, the first's that it continues
    extents: dict[int, Extent] = field(default_factory=dict)  # of the tracks open at the boundary
    opening: list[Update] = field(default_factory=list)  # to go ahead of the next step's

    @classmethod
    def between(cls, before: Mapping[int, Extent], lead_in: Sequence[Step]) -> Self:
        """`before` has the first's tracks that are open at the boundary, where `lead_in` ends."""
        boxes, views = _open_tracks(lead_in)
        stitcher = cls(lead_in[-1].frame * MAX_TRACKS, joined := _pair(before, boxes))
        ended = [track for track in before if track not in joined.values()]
        stitcher.opening += [TrackEnded(track, before[track][1]) for track in ended]
        for track, own in boxes.items():
            if track in joined:
                stitcher.extents[track] = before[joined[track]]
                stitcher.opening += stitcher._translate(own[1:])
            else:
                stitcher.opening += stitcher._start(own[-1], views.get(track))
        return stitcher

    def number(self, track: int) -> int:
        return self.joined.get(track, self.base + track)

    def translate(self, step: Step) -> Step:
        opening, self.opening = self.opening, []
        updates = [*opening, *self._translate(step.updates)]
        return Step(step.frame, step.time, updates, step.warp, step.cut)

    def _start(self, latest: Extension, gained: ViewGained | None) -> Iterator[Update]:
        """A track that only the second has starts at the boundary, with a view if it had one."""
        track, box = self.number(latest.track), latest.box
        self.extents[latest.track] = box, box
        yield TrackStarted(track, box, latest.label)
        if gained:  # a thing at rest would get no other
            yield ViewGained(track, replace(gained.view, frame=box.frame, time=box.time))

    def _translate(self, updates: Sequence[Update]) -> Iterator[Update]:
        """Tracks reach back in hindsight, but not over what is written, nor past their start."""
        for update in updates:
            track, extent = self.number(update.track), self.extents.get(update.track)
            match update:
                case TrackExtended():
                    if not extent or update.box.frame > extent[1].frame:
                        yield TrackExtended(track, update.box, update.label)
                case ViewGained(_, view):
                    if not extent or view.frame >= extent[0].frame:
                        yield ViewGained(track, view)
                case TrackStarted(_, box, label, follows):
                    yield TrackStarted(track, box, label, follows and self.number(follows))
                case TrackEnded(_, last):
                    too_early = extent and last.frame < extent[0].frame
                    yield TrackEnded(track, extent[0] if extent and too_early else last)


def _open_tracks(steps: Sequence[Step]) -> tuple[dict[int, list[Extension]], dict[int, ViewGained]]:
    """The boxes of each track that these steps leave open, and the last view of each."""
    boxes: dict[int, list[Extension]] = defaultdict(list)
    views = {}
    for update in (update for step in steps for update in step.updates):
        if isinstance(update, TrackEnded):
            del boxes[update.track]
        elif isinstance(update, ViewGained):
            views[update.track] = update
        else:
            boxes[update.track].append(update)
    return boxes, views


def _pair(before: Mapping[int, Extent], after: Mapping[int, Sequence[Extension]]) -> dict[int, int]:
    """For each of the second's tracks, the first's that it is, if any."""
    overlaps = np.zeros((len(after), len(before)))
    for row, own in enumerate(after.values()):
        for column, (_, last) in enumerate(before.values()):
            nearest = min(own, key=lambda update: abs(update.box.frame - last.frame)).box
            if own[0].box.frame <= last.frame:  # or a gap would be left between the two
                overlaps[row, column] = iou(nearest.edges[None], last.edges[None]).item()
    overlaps[overlaps < MIN_IOU] = 0
    pairs = zip(*linear_sum_assignment(overlaps, maximize=True), strict=True)
    return {list(after)[row]: list(before)[col] for row, col in pairs if overlaps[row, col]}
