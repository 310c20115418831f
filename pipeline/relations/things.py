"""Things: tracks chained by place, so that a broken track does not wait for a verdict."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from resight.common.boxes import iou
from resight.memory.store.visits import ends_visit
from resight.pipeline.detection.classes import HAND
from resight.pipeline.relations.motion import Trajectory
from resight.pipeline.relations.reach import reach_of
from resight.pipeline.sources.frame import FrameTime
from resight.pipeline.tracking.scene import Scene
from resight.pipeline.updates import Step, TrackBox, TrackEnded, TrackExtended, TrackStarted

SAME_PLACE_IOU = 0.5  # IoU with where a thing was lost


@dataclass(eq=False)
class Thing:
    number: int  # of its first track
    track: int  # its latest
    label: str
    box: TrackBox
    lost: bool = False
    in_view: bool = False  # at some time since the previous sample
    hand: Thing | None = None  # that touched it when it was last in view
    holder: Thing | None = None  # the last hand to hold it
    trajectory: Trajectory = field(default_factory=Trajectory)
    opening: FrameTime | None = None  # its first moment, until it has been sampled

    @property
    def is_hand(self) -> bool:
        return self.label == HAND


@dataclass(eq=False)
class Things:
    """Those in view, and those that may yet come back within the same visit."""

    by_track: dict[int, Thing] = field(default_factory=dict)  # by the latest track of each

    def __iter__(self) -> Iterator[Thing]:
        return iter(self.by_track.values())

    def follow(self, step: Step, scene: Scene) -> None:
        for update in step.updates:
            if isinstance(update, TrackStarted):
                self._start(update, scene)
            elif thing := self.by_track.get(update.track):
                if isinstance(update, TrackExtended):
                    thing.box, thing.label = update.box, update.label.casefold()
                elif isinstance(update, TrackEnded):
                    thing.lost = True

    def gone(self, time: float) -> list[Thing]:
        return [thing for thing in self if thing.lost and ends_visit(time - thing.box.time)]

    def drop(self, thing: Thing) -> None:
        del self.by_track[thing.track]
        thing.in_view = False

    def _start(self, start: TrackStarted, scene: Scene) -> None:
        box, label = start.box, start.label.casefold()
        thing = self.by_track.get(start.follows or 0) or self._found_again(label, box)
        if thing:
            del self.by_track[thing.track]
            thing.track, thing.label, thing.box, thing.lost = start.track, label, box, False
        else:
            thing = Thing(
                start.track, start.track, label, box, opening=FrameTime(box.frame, box.time)
            )
            thing.trajectory.extend(scene.place(box))
        self.by_track[start.track] = thing

    def _found_again(self, label: str, box: TrackBox) -> Thing | None:
        """A lost thing that is back in its place, or in the hand that it vanished under."""
        lost = [t for t in self if t.lost and t.label == label and t.box.time < box.time]
        if not lost:
            return None
        overlaps = iou(box.edges[None], np.stack([thing.box.edges for thing in lost]))[0]
        if overlaps.max() >= SAME_PLACE_IOU:
            return lost[int(overlaps.argmax())]
        for thing in lost:
            if thing.hand and not thing.hand.lost and reach_of(thing.hand.box).gap(box) <= 0:
                return thing
        return None
