"""Following one video's updates: when to decide, and what to decide again."""

from dataclasses import dataclass, field

import numpy as np

from resight.memory.store.visits import ends_visit
from resight.memory.writing.writer import MemoryWriter
from resight.pipeline.reid.appearance import Appearance
from resight.pipeline.reid.events import VisitEvents
from resight.pipeline.reid.evidence import strain
from resight.pipeline.reid.gallery import Gallery
from resight.pipeline.reid.identities import GalleryIdentity, GallerySighting
from resight.pipeline.reid.matcher import Matcher, is_due
from resight.pipeline.reid.spaces import SpaceCheck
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

SETTLING_SECONDS = 10.0  # after its end, by which a sighting has found its object
MAX_BRIDGE_SECONDS = 2.0  # between two sightings of an object, for its box to be carried through
MAX_BRIDGE_STRAIN = 2.0  # times the expected distance; beyond that, the path between is unknown
LEAD_IN_SECONDS = 2 * MAX_BRIDGE_SECONDS  # of frames kept for a bridge; a start may be dated back


@dataclass(eq=False)
class ReidState:
    """One video's sightings that may still change, by track, and its visits under way."""

    live: dict[int, GallerySighting] = field(default_factory=dict)
    settling: dict[int, GallerySighting] = field(default_factory=dict)  # lately ended
    visiting: dict[int, GalleryIdentity] = field(default_factory=dict)  # by object id


class Reidentifier:
    """Turns one video's steps into verdicts, and writes both to the memory."""

    def __init__(
        self,
        writer: MemoryWriter,
        gallery: Gallery,
        spaces: SpaceCheck,
        scene: Scene,
        state: ReidState,
    ) -> None:
        self._gallery, self._spaces, self._scene = gallery, spaces, scene
        self._live, self._settling = state.live, state.settling
        self._video_id, self._epoch = writer.video_id, writer.start or 0
        self._events = VisitEvents(writer, state.visiting)
        self._identities = IdentityWriter(writer, gallery, self._events)
        self._matcher = Matcher(gallery, self._identities, state.live)
        gallery.open(self._video_id, self._epoch)

    def apply(self, step: Step) -> None:
        """Take the step that the scene has just advanced to."""
        self._events.advance(step.frame, step.time)
        informed, ended = self._take(step)

        for sighting in ended:
            self._matcher.decide([sighting])
        waiting = [sighting for sighting in self._live.values() if not sighting.owner]
        if news := [s for s in informed if s.live] + [s for s in waiting if is_due(s)]:
            self._matcher.decide(dict.fromkeys([*news, *waiting]))
        for sighting in [*ended, *informed]:
            if sighting.owner and not sighting.alone:
                self._matcher.join(sighting.owner)
                self._matcher.look_back(sighting)

        self._settle(before=step.time - SETTLING_SECONDS)

    def reopen(self, time: float) -> None:
        """Go on with a video that is stored up to `time`, without the state of that run."""
        self._gallery.reopen(self._video_id, since=time - SETTLING_SECONDS)
        for identity in self._gallery.recent_objects():
            last = identity.last_in(self._video_id)
            if last and not ends_visit(time - last.last.time):
                self._events.expect_departure(identity)

    def open_sightings(self) -> list[GallerySighting]:
        """The sightings that may yet be written to."""
        return [*self._live.values(), *self._settling.values()]

    def finish(self) -> None:
        """Look again at each object, now that all the evidence is in."""
        for identity in self._gallery.recent_objects():
            if identity.last_in(self._video_id):
                self._matcher.join(identity, growth=0)
        self._settle(before=np.inf)
        self._events.advance(*self._scene.now, patience=0)

    def _take(self, step: Step) -> tuple[list[GallerySighting], list[GallerySighting]]:
        """Apply the updates, and return the sightings that gained a view and those that ended."""
        informed, ended = [], []
        for update in step.updates:
            match update:
                case TrackStarted(track, box, label, follows):
                    self._live[track] = self._start(box, label, follows)
                case TrackExtended(track, box, label):
                    sighting = self._live[track]
                    if label != sighting.label:
                        self._identities.relabel(sighting)
                    sighting.last, sighting.label = self._scene.place(box), label
                    self._identities.write(sighting, box)
                case ViewGained(track, view):
                    informed.append(self._live[track])
                    self._add_view(self._live[track], view)
                case TrackEnded(track, last):
                    sighting = self._settling[track] = self._live.pop(track)
                    if last.frame < sighting.last.box.frame:
                        sighting.last = self._scene.place(last)
                        self._identities.trim(sighting)
                    sighting.live = False
                    self._identities.relabel(sighting)
                    ended.append(sighting)
        return informed, ended

    def _start(self, box: TrackBox, label: str, follows: int | None) -> GallerySighting:
        place = self._scene.place(box)
        sighting = GallerySighting(
            self._video_id, label, place, place, live=True, epoch=self._epoch
        )
        *earlier, _ = self._scene.recent
        sighting.lead_in = [f for f in earlier if earlier[-1].time - f.time <= LEAD_IN_SECONDS]
        if follows and (before := self._live.get(follows) or self._settling.get(follows)):
            sighting.follows, before.followed_by = before, sighting
            sighting.waited = 0 if before.owner else before.waited + box.time - before.first.time
        self._identities.write(sighting, box)
        return sighting

    def _add_view(self, sighting: GallerySighting, view: TrackView) -> None:
        self._spaces.check_view(sighting.label, view)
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
