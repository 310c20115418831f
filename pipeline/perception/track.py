"""One track: boxes that surely show the same thing."""

from collections.abc import Iterator

import numpy as np

from resight.models.interface import Floats
from resight.pipeline.boxes import iou
from resight.pipeline.perception.views import ViewPicker
from resight.pipeline.updates import Box, TrackExtended, TrackStarted, Update, View

CROSSING = 0.25
PARTING = 0.5
JUMP = 1.4
LEAST_JUMP = 0.05
FADE = 0.3
SPACING = 0.25
MOST_RECENT = 200
QUAL = 0.3


class Track:
    def __init__(self, start: TrackStarted, query_space: str | None) -> None:
        self.number = start.track
        self.label = start.label
        self.query_space = query_space
        self.views = ViewPicker(start.box.time)
        self.announced = False
        self.recent = [start.box]
        self._start = start.box.time
        self._held: list[Update] = [start]
        self._closest = 0.0
        self._mean: Floats | None = None
        self._space = None
        self._usual = None
        self._kept = -np.inf

    @property
    def last(self) -> Box:
        return self.recent[-1]

    def extend(self, box: Box, label: str, skipped: list[tuple[int, float]]) -> None:
        """Add `box`, carrying the track through the `skipped` frames (number, time) before it."""
        boxes = [*(self.last.carried_to(box, frame, time) for frame, time in skipped), box]
        self._held += [TrackExtended(self.number, each, label) for each in boxes]
        self.recent = [*self.recent[-MOST_RECENT:], *boxes]
        self.label = label

    def announce(self) -> Iterator[Update]:
        """Release the updates held back while the track might have been a false box."""
        self.announced = True
        held, self._held = self._held, []
        yield from held

    def parts(self, entanglement: float) -> bool:
        """Note the overlap with others, and say whether a crossing has just come apart."""
        self._closest = max(self._closest, entanglement)
        return self._closest > CROSSING and entanglement < PARTING * self._closest

    def distance(self, view: View):
        if self._mean is None or self._space != view.space:
            return None
        return 1 - float(view.vector @ self._mean / np.linalg.norm(self._mean))

    def jumps(self, view: View, others) -> bool:
        distance = self.distance(view)
        if distance is None or distance < LEAST_JUMP or view.quality < QUAL:
            return False
        if any((d := other.distance(view)) is not None and d < distance for other in others):
            return True
        return self._usual is not None and distance > JUMP * self._usual

    def learn(self, view: View) -> bool:
        distance = self.distance(view)
        if distance is None:
            self._mean, self._space, self._usual = view.vector * view.quality, view.space, None
        else:
            self._mean = (1 - FADE) * self._mean + view.vector * view.quality
            self._usual = (
                distance if self._usual is None else self._usual + FADE * (distance - self._usual)
            )
        self.recent = [box for box in self.recent if box.frame >= view.frame] or self.recent[-1:]
        if keep := view.time - self._kept >= SPACING * (view.time - self._start):
            self._kept = view.time
        return keep

    def break_before(self, view: View) -> tuple[Box, list[Box]]:
        """Part the boxes where they most likely passed to the thing that `view` shows."""
        seen = [box for box in self.recent if not box.carried]
        upto = [box for box in seen if box.frame <= view.frame]
        edges = np.stack([box.edges for box in upto])
        steadiness = np.diagonal(iou(edges[:-1], edges[1:])) * [box.score for box in upto[1:]]
        at = int(steadiness.argmin())
        return seen[at], [box for box in self.recent if box.frame >= seen[at + 1].frame]
