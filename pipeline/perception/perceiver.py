"""From each frame's detections to tracks that end when in doubt, and their views."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from resight.models.interface import Detections
from resight.pipeline.frame import Frame
from resight.pipeline.perception.crops import Glance, clarity, cut_out, entanglement
from resight.pipeline.perception.embedding import Embedders
from resight.pipeline.perception.track import Track
from resight.pipeline.perception.views import Pick
from resight.pipeline.tracking import CameraMotion, Link, Tracker
from resight.pipeline.updates import Box, Step, TrackEnded, TrackStarted, Update, ViewGained

FAINTEST = 0.1  # score for a wanted class, under which a box is something else
LONGEST_GAP = 0.6  # seconds that a track is carried through; after that it ends


@dataclass
class Lane:
    """One detector's share of the work: its tracker, and the track that each of its ids is on."""

    min_score: float
    query_space: str | None

    def __post_init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.tracker = Tracker(self.min_score)
        self.tracks: dict[int, Track] = {}
        self.ended: dict[int, int] = {}  # lost from sight, though the tracker may find them again


class Perceiver:
    def __init__(self, lanes: Sequence[Lane], embedders: Embedders, classes: Sequence[str]) -> None:
        self._classes = classes
        self._lanes = lanes
        self._embedders = embedders
        self._motion = CameraMotion()
        self._numbers = count(1)
        self._moments: deque[tuple[int, float]] = deque()  # the frames that a gap may span
        self._updates: list[Update] = []
        self._ending: list[Track] = []
        self._picks: list[tuple[Track, Pick]] = []

    def observe(self, frame: Frame, detections: Sequence[Detections]) -> Step:
        """Take a frame with each lane's detections in it."""
        camera = self._motion.update(frame.image)
        if camera.cut:
            self._end_all()
        for lane, everything in zip(self._lanes, detections, strict=True):
            found = keep_classes(everything, self._classes)
            links = lane.tracker.update(found, frame.time, camera.warp)
            boxes = np.reshape([link.box for link in links], (-1, 4))
            for link, *crowding in zip(
                links,
                clarity(boxes, frame.image).tolist(),
                entanglement(boxes).tolist(),
                strict=True,
            ):
                self._follow(lane, link, *crowding, found, frame)
            self._end_lost(lane, frame.time)
        self._moments.append((frame.number, frame.time))
        while frame.time - self._moments[0][1] > LONGEST_GAP:
            self._moments.popleft()
        return Step(frame.number, frame.time, self._release(), camera.warp, camera.cut)

    def finish(self) -> Step:
        """End every track, at the last frame observed."""
        self._end_all()
        return Step(*self._moments[-1], self._release())

    def _follow(
        self, lane: Lane, link: Link, clear: float, tangle: float, found: Detections, at: Frame
    ) -> None:
        row = link.detection
        keypoints = None if found.keypoints is None else found.keypoints[row]
        box = Box(at.number, at.time, link.box, float(found.scores[row]), keypoints=keypoints)
        crop = cut_out(at.image, link.box)
        glance = Glance(crop)

        track = lane.tracks.get(link.track)
        if track and (link.doubtful or track.parts(tangle)):
            self._end(lane, link.track)
            track = None
        if track:
            skipped = [moment for moment in self._moments if moment[0] > track.last.frame]
            track.extend(box, link.label, skipped)
        else:
            follows = lane.ended.pop(link.track, None)
            start = TrackStarted(next(self._numbers), box, link.label, follows)
            track = lane.tracks[link.track] = Track(start, lane.query_space)

        query = None if found.queries is None else found.queries[row]
        track.views.offer(box, clear, crop, glance, query)
        if link.confirmed:
            self._updates += track.announce()
            if track.views.due(at.time):
                self._pick_view(track)

    def _end_lost(self, lane: Lane, time: float) -> None:
        live = lane.tracker.live
        for key, track in list(lane.tracks.items()):
            if key not in live or time - track.last.time > LONGEST_GAP:
                self._end(lane, key)
        lane.ended = {key: number for key, number in lane.ended.items() if key in live}

    def _end_all(self) -> None:
        for lane in self._lanes:
            for key in list(lane.tracks):
                self._end(lane, key)
            lane.reset()

    def _end(self, lane: Lane, key: int) -> None:
        track = lane.tracks.pop(key)
        if track.announced:
            self._pick_view(track)
            self._ending.append(track)
            lane.ended[key] = track.number

    def _pick_view(self, track: Track) -> None:
        if pick := track.views.take(track.last.time):
            self._picks.append((track, pick))

    def _release(self) -> list[Update]:
        """This frame's updates, its views embedded together, and the ends last."""
        views = self._embedders.views(self._picks)
        for (track, _), view in zip(self._picks, views, strict=True):
            others = [t for lane in self._lanes for t in lane.tracks.values() if t is not track]
            if track.jumps(view, others):
                self._split(track, view)
            if track.learn(view):
                self._updates.append(ViewGained(track.number, view))
        updates = [*self._updates, *(TrackEnded(t.number, t.last) for t in self._ending)]
        self._updates, self._picks, self._ending = [], [], []
        return updates

    def _split(self, track, view) -> None:
        last, (first, *rest) = track.break_before(view)
        start = TrackStarted(next(self._numbers), first, track.label, follows=track.number)
        self._updates.append(TrackEnded(track.number, last))
        old = track.number
        track.__init__(start, track.query_space)
        for box in rest:
            track.extend(box, track.label, [])
        self._updates += track.announce()
        for lane in self._lanes:
            lane.ended = {k: track.number if n == old else n for k, n in lane.ended.items()}


def keep_classes(detections: Detections, classes: Sequence[str]) -> Detections:
    """Only the scores of `classes`, and the detections that have one worth keeping."""
    if not classes:
        return detections
    wanted = {n: label for n, label in enumerate(detections.labels) if label.casefold() in classes}
    scores = detections.class_scores[:, list(wanted)]
    narrowed = replace(detections, class_scores=scores, labels=tuple(wanted.values()))
    return narrowed[narrowed.scores >= FAINTEST]
