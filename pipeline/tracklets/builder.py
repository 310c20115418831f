"""Cutting a tracker's links into tracks that end when in doubt."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from resight.common.boxes import Array
from resight.models.interface import Detections
from resight.pipeline.sources.frame import Frame
from resight.pipeline.tracking import Tracker, TrackLink
from resight.pipeline.tracklets.crops import clarity, closest_overlap, cut_out
from resight.pipeline.tracklets.masking import Mask
from resight.pipeline.tracklets.tracklet import Tracklet
from resight.pipeline.tracklets.views import Pick
from resight.pipeline.updates import (
    TrackBox,
    TrackEnded,
    TrackStarted,
    TrackView,
    Update,
    ViewGained,
)

Moments = Sequence[tuple[int, float]]  # frames' numbers and times

MAX_MISSED_SECONDS = 0.6  # seconds that a track may be looked for in vain; after that it ends
MAX_LEAD_SECONDS = (
    0.1  # seconds, at most, that a thing is taken to come or go before that is detected
)


@dataclass(frozen=True)
class DetectorSpec:
    """What following one detector's boxes needs to know of it."""

    min_score: float
    query_space: str | None


class TrackletBuilder:
    """Follows one detector. A frame takes `follow` or `skip`, `see` for each pick, `release`."""

    def __init__(self, spec: DetectorSpec, numbers: Iterator[int], mask: Mask) -> None:
        self.picks: list[tuple[Tracklet, Pick]] = []  # crops to embed in this frame
        self.carried: dict[int, TrackBox] = {}  # by track, if this frame was skipped
        self._spec = spec
        self._numbers = numbers
        self._mask = mask
        self._hidden: set[int] = set()  # the tracker's ids that the mask hid at the last detection
        self._tracker = Tracker(spec.min_score)
        self._tracks: dict[int, Tracklet] = {}  # by the tracker's id
        self._ended: dict[int, Tracklet] = {}  # likewise; the tracker may yet find them again
        self._ending: list[Tracklet] = []
        self._updates: list[Update] = []
        self._looked = math.inf  # when a frame was last detected in; no box is carried before it
        self._warp: Array | None = None  # of the camera, over the frames just skipped

    def follow(self, frame: Frame, found: Detections, warp: Array | None, past: Moments) -> None:
        """Take a frame's detections. `past` has the frames just before."""
        links = self._tracker.update(found, frame.time, _then(self._warp, warp))
        early, late = self._halves(past, frame.time)
        self._looked, self._warp, self.carried = frame.time, None, {}
        for track in self._tracks.values():
            if track.in_view:
                track.tail = [track.carry(*moment) for moment in early]
        edges = np.reshape([link.box for link in links], (-1, 4))
        crowding = clarity(edges, frame.image).tolist(), closest_overlap(edges).tolist()
        self._hidden = self._mask.hidden(links, frame.time, self._hidden)
        for link, clear, overlap in zip(links, *crowding, strict=True):
            if link.track in self._hidden:
                continue
            row = link.detection
            keypoints = None if found.keypoints is None else found.keypoints[row]
            score, query = float(found.scores[row]), found.queries
            box = TrackBox(frame.number, frame.time, link.box, score, keypoints=keypoints)
            track = self._place(link, box, found, overlap, past, late)
            track.offer(
                clear, cut_out(frame.image, link.box), None if query is None else query[row]
            )
            if link.confirmed:
                self._updates += track.announce()
                if track.views.due(frame.time):
                    self._pick(track)

        live = self._tracker.live
        for key, track in list(self._tracks.items()):
            track.in_view = track.last.frame == frame.number
            if key not in live or frame.time - track.present > MAX_MISSED_SECONDS:
                self._end(key)
        self._ended = {key: track for key, track in self._ended.items() if key in live}

    def skip(self, frame: Frame, warp: Array | None) -> None:
        """Pass a frame that was not detected in. What was in view is taken to be so still."""
        self._warp = _then(self._warp, warp)
        self.carried = {}
        for track in self._tracks.values():
            if track.in_view:
                track.present = frame.time
                self.carried[track.number] = track.carry(frame.number, frame.time)

    def end_all(self) -> None:
        for key in list(self._tracks):
            self._end(key)
        self._tracker, self._ended = Tracker(self._spec.min_score), {}
        self._looked = math.inf  # nothing is carried back across a cut

    def see(self, track: Tracklet, view: TrackView) -> None:
        """Take the view made from a pick. A track whose looks jump is split."""
        if track.jumps(view, [other for other in self._tracks.values() if other is not track]):
            before, track = track, track.split(view, next(self._numbers))
            self._updates += [TrackEnded(before.number, before.last), *track.announce()]
            for tracks in (self._tracks, self._ended):
                tracks.update({key: track for key, each in tracks.items() if each is before})
            self._ending = [track if each is before else each for each in self._ending]
        if track.learn(view):
            self._updates.append(ViewGained(track.number, view))

    def release(self) -> list[Update]:
        updates = [*self._updates, *(TrackEnded(t.number, t.last) for t in self._ending)]
        self._updates, self._ending, self.picks = [], [], []
        return updates

    def _halves(self, past: Moments, time: float) -> tuple[Moments, Moments]:
        """The frames just skipped: those that go with the detection before, and with this one."""
        skipped = [moment for moment in past if self._looked < moment[1] < time]
        turn = max((self._looked + time) / 2, time - MAX_LEAD_SECONDS)
        count = sum(when <= turn for _, when in skipped)
        late = [moment for moment in skipped[count:] if moment[1] >= self._mask.until]
        return skipped[:count], late

    def _place(
        self,
        link: TrackLink,
        box: TrackBox,
        found: Detections,
        overlap: float,
        past: Moments,
        late: Moments,
    ) -> Tracklet:
        """Put the box on its track, or on a new one if there is doubt."""
        class_scores, track = found.class_scores[link.detection], self._tracks.get(link.track)
        if track and not link.doubtful and not track.parts(overlap):
            last = track.last
            between = (moment for moment in past if last.frame < moment[0] < box.frame)
            gap = [last.carried_to(box, *moment) for moment in between]
            track.vote(class_scores, found.labels)
            track.extend([*gap, box])
        else:
            if track:
                self._end(link.track)
            before = self._ended.pop(link.track, None)
            follows = before.number if before else None
            head = (TrackBox(*moment, box.edges, box.score, carried=True) for moment in late)
            first, *rest = *head, box
            start = TrackStarted(next(self._numbers), first, link.label, follows)
            track = self._tracks[link.track] = Tracklet(start, self._spec.query_space)
            track.extend(rest)
        track.kind = link.label
        return track

    def _end(self, key: int) -> None:
        track = self._tracks.pop(key)
        if track.announced:
            track.extend(track.tail)
            self._updates += track.announce()
            self._pick(track)
            self._ending.append(track)
            self._ended[key] = track

    def _pick(self, track: Tracklet) -> None:
        if pick := track.pick():
            self.picks.append((track, pick))


def _then(first: Array | None, second: Array | None) -> Array | None:
    """One (2, 3) warp after another."""
    if first is None or second is None:
        return second if first is None else first
    return second @ np.vstack([first, (0, 0, 1)])
