"""Cutting a tracker's links into tracks that end when in doubt."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from resight.common.boxes import Array
from resight.models.interface import Detections
from resight.pipeline.detection.spec import DetectorSpec
from resight.pipeline.sources.frame import Frame, FrameTime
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

MAX_MISSED_SECONDS = 0.6  # that a track may go undetected; after that it ends
MAX_LEAD_SECONDS = 0.1  # at most, that a thing is taken to come or go before that is detected


@dataclass(eq=False)
class TrackNumbers:
    """Counts a video's tracks from 1, across all its detectors."""

    last: int = 0

    def take(self) -> int:
        self.last += 1
        return self.last


@dataclass(eq=False)
class TrackletBuilder:
    """Follows one detector. For each frame: `follow` or `skip`, `add_view` for each of the
    `picks`, then `release`."""

    spec: DetectorSpec
    tracker: Tracker
    numbers: TrackNumbers
    mask: Mask
    hidden: set[int] = field(default_factory=set)  # the tracker's ids that the mask last hid
    tracks: dict[int, Tracklet] = field(default_factory=dict)  # by the tracker's id
    ended: dict[int, Tracklet] = field(default_factory=dict)  # which the tracker may find again
    detected: float = math.inf  # the time of the last detection; no box is carried before it
    warp: Array | None = None  # of the camera, over the frames skipped since then
    # The output of the current frame.
    picks: list[tuple[Tracklet, Pick]] = field(default_factory=list)  # crops to embed
    carried: dict[int, TrackBox] = field(default_factory=dict)  # by track, if it was skipped
    ending: list[Tracklet] = field(default_factory=list)
    updates: list[Update] = field(default_factory=list)

    def follow(
        self, frame: Frame, found: Detections, warp: Array | None, past: Sequence[FrameTime]
    ) -> None:
        """Take a frame's detections. `past` has the frames just before."""
        links = self.tracker.update(found, frame.time, _then(self.warp, warp))
        early, late = self._halves(past, frame.time)
        self.detected, self.warp, self.carried = frame.time, None, {}
        for track in self.tracks.values():
            if track.in_view:
                track.tail = [track.carry(*moment) for moment in early]
        edges = np.reshape([link.box for link in links], (-1, 4))
        crowding = clarity(edges, frame.image).tolist(), closest_overlap(edges).tolist()
        self.hidden = self.mask.hidden(links, frame.time, self.hidden)
        for link, clear, overlap in zip(links, *crowding, strict=True):
            if link.track in self.hidden:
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
                self.updates += track.announce()
                if track.views.due(frame.time):
                    self._pick(track)

        live = self.tracker.live
        for key, track in list(self.tracks.items()):
            track.in_view = track.last.frame == frame.number
            if key not in live or frame.time - track.present > MAX_MISSED_SECONDS:
                self._end(key)
        self.ended = {key: track for key, track in self.ended.items() if key in live}

    def skip(self, frame: Frame, warp: Array | None) -> None:
        """Pass a frame that was not detected in. What was in view is taken to be so still."""
        self.warp = _then(self.warp, warp)
        self.carried = {}
        for track in self.tracks.values():
            if track.in_view:
                track.present = frame.time
                self.carried[track.number] = track.carry(frame.number, frame.time)

    def end_all(self) -> None:
        for key in list(self.tracks):
            self._end(key)
        self.tracker, self.ended = Tracker(self.spec.min_score), {}
        self.detected = math.inf  # nothing is carried back across a cut

    def add_view(self, track: Tracklet, view: TrackView) -> None:
        """Take the view made from a pick. A track whose appearance jumps is split."""
        if track.jumps(view, [other for other in self.tracks.values() if other is not track]):
            before, track = track, track.split(view, self.numbers.take())
            self.updates += [TrackEnded(before.number, before.last), *track.announce()]
            for tracks in (self.tracks, self.ended):
                tracks.update({key: track for key, each in tracks.items() if each is before})
            self.ending = [track if each is before else each for each in self.ending]
        if track.learn(view):
            self.updates.append(ViewGained(track.number, view))

    def release(self) -> list[Update]:
        updates = [*self.updates, *(TrackEnded(t.number, t.last) for t in self.ending)]
        self.updates, self.ending, self.picks = [], [], []
        return updates

    def _halves(
        self, past: Sequence[FrameTime], time: float
    ) -> tuple[Sequence[FrameTime], Sequence[FrameTime]]:
        """The frames just skipped: those that go with the detection before, and with this one."""
        skipped = [moment for moment in past if self.detected < moment.time < time]
        turn = max((self.detected + time) / 2, time - MAX_LEAD_SECONDS)
        count = sum(when <= turn for _, when in skipped)
        late = [moment for moment in skipped[count:] if moment.time >= self.mask.until]
        return skipped[:count], late

    def _place(
        self,
        link: TrackLink,
        box: TrackBox,
        found: Detections,
        overlap: float,
        past: Sequence[FrameTime],
        late: Sequence[FrameTime],
    ) -> Tracklet:
        """Put the box on its track, or on a new one if there is doubt."""
        class_scores, track = found.class_scores[link.detection], self.tracks.get(link.track)
        if track and not link.doubtful and not track.parts(overlap):
            last = track.last
            between = (moment for moment in past if last.frame < moment.frame < box.frame)
            gap = [last.carried_to(box, *moment) for moment in between]
            track.vote(class_scores, found.labels)
            track.extend([*gap, box])
        else:
            if track:
                self._end(link.track)
            before = self.ended.pop(link.track, None)
            follows = before.number if before else None
            head = (TrackBox(*moment, box.edges, box.score, carried=True) for moment in late)
            first, *rest = *head, box
            start = TrackStarted(self.numbers.take(), first, link.label, follows)
            space = found.space or self.spec.query_space
            track = self.tracks[link.track] = Tracklet.starting(start, space, bool(found.space))
            track.extend(rest)
        track.kind = link.label
        return track

    def _end(self, key: int) -> None:
        track = self.tracks.pop(key)
        if track.announced:
            track.extend(track.tail)
            self.updates += track.announce()
            self._pick(track)
            self.ending.append(track)
            self.ended[key] = track

    def _pick(self, track: Tracklet) -> None:
        if pick := track.pick():
            self.picks.append((track, pick))


def _then(first: Array | None, second: Array | None) -> Array | None:
    """One (2, 3) warp after another."""
    if first is None or second is None:
        return second if first is None else first
    return second @ np.vstack([first, (0, 0, 1)])
