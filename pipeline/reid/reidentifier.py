"""Following one video's updates: when to decide, and what to decide again."""

from collections import deque

import numpy as np

from resight.memory.index.vector_index import VectorIndex
from resight.memory.store.schema import VISIT_GAP_SECONDS
from resight.memory.writing.writer import MemoryWriter
from resight.pipeline.reid.appearance import Appearance
from resight.pipeline.reid.events import VisitEvents
from resight.pipeline.reid.evidence import strain
from resight.pipeline.reid.gallery import Gallery
from resight.pipeline.reid.identities import GallerySighting
from resight.pipeline.reid.matcher import Matcher, is_due
from resight.pipeline.reid.writer import IdentityWriter
from resight.pipeline.tracking.scene import Place, Scene
from resight.pipeline.updates import (
    Step,
    TrackBox,
    TrackEnded,
    TrackExtended,
    TrackStarted,
    TrackView,
    ViewGained,
)

SETTLING_SECONDS = 10.0  # seconds after its end by which a sighting has found its object
MAX_BRIDGE_SECONDS = (
    2.0  # seconds between two sightings of an object that its box is carried through
)
MAX_BRIDGE_STRAIN = (
    2.0  # times the expected way; further than that, the path between is anyone's guess
)


class Reidentifier:
    """Turns one video's updates into verdicts, and writes both to the memory."""

    def __init__(self, writer: MemoryWriter, gallery: Gallery | None = None) -> None:
        """Give the `gallery` of the other videos that are running into this memory, if any."""
        self.scene = Scene(writer.camera_id)
        self.live: dict[int, GallerySighting] = {}  # by track
        self._settling: dict[int, GallerySighting] = {}
        self._moments: deque[tuple[int, float]] = deque()
        self._video_id, self._epoch = writer.video_id, writer.start or 0
        self.gallery = gallery or Gallery(writer.connection, VectorIndex(writer.connection))
        self.gallery.open(self._video_id, self._epoch)
        self._events = VisitEvents(writer)
        self._identities = IdentityWriter(writer, self.gallery, self._events)
        self._matcher = Matcher(self.gallery, self._identities, self.live)

    def apply(self, step: Step) -> None:
        self.scene.advance(step)
        self._events.advance(step.frame, step.time)
        informed, ended = self._take(step)

        for sighting in ended:
            self._matcher.decide([sighting])
        waiting = [sighting for sighting in self.live.values() if not sighting.owner]
        if news := [s for s in informed if s.live] + [s for s in waiting if is_due(s)]:
            self._matcher.decide(dict.fromkeys([*news, *waiting]))
        for sighting in [*ended, *informed]:
            if sighting.owner and not sighting.alone:
                self._matcher.join(sighting.owner)
                self._matcher.look_back(sighting)

        self._settle(before=step.time - SETTLING_SECONDS)
        self._moments.append((step.frame, step.time))
        while step.time - self._moments[0][1] > 2 * MAX_BRIDGE_SECONDS:
            self._moments.popleft()

    def reopen(self, time: float) -> None:
        """Go on with a video that is stored up to `time`, without the state of that run."""
        self.gallery.reopen(self._video_id, since=time - SETTLING_SECONDS)
        for identity in self.gallery.recent_objects():
            last = identity.last_in(self._video_id)
            if last and time - last.last.time <= VISIT_GAP_SECONDS:
                self._events.expect_departure(identity)

    def in_hand(self) -> list[GallerySighting]:
        """The sightings that may yet be written to."""
        return [*self.live.values(), *self._settling.values()]

    def finish(self) -> None:
        """Look again at each object, now that all the evidence is in."""
        for identity in self.gallery.recent_objects():
            if identity.last_in(self._video_id):
                self._matcher.join(identity, growth=0)
        self._settle(before=np.inf)
        self._events.advance(*self._moments[-1], patience=0)

    def _take(self, step: Step) -> tuple[list[GallerySighting], list[GallerySighting]]:
        """Apply the updates, and return the sightings that gained a view and those that ended."""
        informed, ended = [], []
        for update in step.updates:
            match update:
                case TrackStarted(track, box, label, follows):
                    self.live[track] = self._start(box, label, follows)
                case TrackExtended(track, box, label):
                    sighting = self.live[track]
                    if label != sighting.label:
                        self._identities.touch(sighting)
                    sighting.last, sighting.label = self.scene.place(box), label
                    self._identities.write(sighting, box)
                case ViewGained(track, view):
                    informed.append(self.live[track])
                    self._add_view(self.live[track], view)
                case TrackEnded(track, last):
                    sighting = self._settling[track] = self.live.pop(track)
                    if last.frame < sighting.last.box.frame:
                        sighting.last = self.scene.place(last)
                        self._identities.trim(sighting)
                    sighting.live = False
                    self._identities.touch(sighting)
                    ended.append(sighting)
        return informed, ended

    def _start(self, box: TrackBox, label: str, follows: int | None) -> GallerySighting:
        place = self.scene.place(box)
        sighting = GallerySighting(
            self._video_id, label, place, place, live=True, epoch=self._epoch
        )
        sighting.lead_in = list(self._moments)
        if follows and (before := self.live.get(follows) or self._settling.get(follows)):
            sighting.follows, before.followed_by = before, sighting
            sighting.waited = 0 if before.owner else before.waited + box.time - before.first.time
        self._identities.write(sighting, box)
        return sighting

    def _add_view(self, sighting: GallerySighting, view: TrackView) -> None:
        appearance = Appearance(view.space, view.vector[None], np.array([view.quality], np.float32))
        if sighting.appearance and sighting.appearance.space == view.space:
            appearance = Appearance.pooled([sighting.appearance, appearance])
        sighting.appearance = appearance
        if sighting.owner:
            sighting.owner.changed()
        self._identities.write(sighting, view)

    def _settle(self, before: float) -> None:
        for track in [track for track, s in self._settling.items() if s.last.time < before]:
            sighting = self._settling.pop(track)
            self._bridge(sighting)
            self._identities.thin(sighting)
            sighting.follows, sighting.followed_by, sighting.lead_in = None, None, []

    def _bridge(self, sighting: GallerySighting) -> None:
        """Carry the object's box through a brief gap before this sighting."""
        before = sighting.owner and sighting.owner.before(sighting)
        if not before or before.video_id != self._video_id:
            return
        start, end = before.last, sighting.first
        if (
            start.shot != end.shot
            or end.time - start.time > MAX_BRIDGE_SECONDS
            or strain(start, end) > MAX_BRIDGE_STRAIN
        ):
            return
        for frame, time in sighting.lead_in:
            if start.time < time < end.time:
                before.last = Place(
                    start.box.carried_to(end.box, frame, time), start.shot, start.edges
                )
                self._identities.write(before, before.last.box)
