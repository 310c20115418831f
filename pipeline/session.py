"""One video on its way into the memory: the flow from detections to committed verdicts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from resight.configs.schema import Polygon
from resight.memory.corrections.reapplying import reapply_corrections
from resight.memory.records import Event
from resight.memory.writing.writer import MemoryWriter
from resight.models.interface import Detections, Floats
from resight.pipeline.reid import Reidentifier
from resight.pipeline.reid.gallery import Gallery
from resight.pipeline.relations import Relations
from resight.pipeline.sources.frame import NO_PIXELS, Frame
from resight.pipeline.tracklets import Perceiver
from resight.pipeline.tracklets.stitching import TrackStitcher
from resight.pipeline.updates import Step

FLUSH_SECONDS = 0.5  # seconds of video between the moments at which a run may commit, events aside


@dataclass(frozen=True, slots=True)
class InView:
    """A thing in the frame. It has no id or verdict yet in its first moments."""

    object_id: int | None
    label: str
    verdict: str | None
    box: Floats  # left, top, right, bottom
    score: float
    keypoints: Floats | None
    carried: bool  # the frame was not detected in, so the box is a prediction


@dataclass(frozen=True, slots=True)
class Result:
    """What was known when a frame had been taken in."""

    frame: int
    time: float
    in_view: list[InView]
    events: list[Event]


class Session:
    """All the state of a video's run. `checkpoint.py` saves and restores it."""

    def __init__(
        self,
        perceiver: Perceiver,
        writer: MemoryWriter,
        zones: Mapping[str, Polygon],
        gallery: Gallery | None = None,
    ) -> None:
        self.perceiver = perceiver
        self.writer = writer
        self.frame, self.time = 0, 0.0  # of the last step
        self.finished = False
        self.unsaved_steps: list[Step] | None = None  # collected for a redo's journal
        self._stitcher: TrackStitcher | None = (
            None  # once another perceiver has taken over from the first
        )
        self._reidentifier = Reidentifier(writer, gallery)
        self._beaten = 0.0
        self._relations = Relations(zones)

    @property
    def gallery(self) -> Gallery:
        return self._reidentifier.gallery

    def add(self, frame: Frame, detections: Sequence[Detections | None]) -> Result:
        step = self.perceiver.observe(frame, detections)
        self._collect([step])
        events = self._take(step)
        return Result(self.frame, self.time, self._in_view(self.frame), events)

    def reopen(self, frame: int, time: float, specs: int) -> None:
        """Go on after a frame that is stored, without the state of the run that stored it."""
        self._reidentifier.reopen(time)
        self.add(Frame(frame, time, NO_PIXELS), [None] * specs)

    def absorb(self, steps: Sequence[Step], perceiver: Perceiver | None) -> Result:
        """Take steps that were made elsewhere, and commit them with their `perceiver` if given.

        Steps of frames that are already in are another perceiver's lead-in: it takes over here.
        """
        self._collect(steps)
        if lead_in := [step for step in steps if step.frame <= self.frame]:
            live = self._reidentifier.live.items()
            self._stitcher = TrackStitcher(
                {track: (s.first.box, s.last.box) for track, s in live}, lead_in
            )
        self.writer.hold(math.inf)  # until then a checkpoint would lack its perceiver
        for step in steps[len(lead_in) :]:
            self._take(step)
        self.perceiver = perceiver or self.perceiver
        events = self.writer.commit(self.frame, self.time) if perceiver else []
        return Result(self.frame, self.time, [], events)

    def prepare(self) -> list[Event]:
        """Be fit for a commit that is made for several videos, and return what it announces."""
        self._relations.write(self.time, self.writer)
        return self.writer.prepare(self.frame, self.time)

    def in_hand(self) -> set[int]:
        """The ids of the sightings that may yet be written to."""
        return {s.id for s in (*self._reidentifier.in_hand(), *self._relations.in_hand())}

    def finish(self, step: Step | None = None) -> Result:
        """End the video, with the perceiver's last `step` if that was made elsewhere."""
        step = step or self.perceiver.finish()
        if self._stitcher:
            step = self._stitcher.translate(step)
        self._reidentifier.apply(step)
        self._reidentifier.finish()
        self._relations.finish(step, self._reidentifier.scene, self.writer)
        self.writer.amend(reapply_corrections)
        events = self.writer.commit(step.frame, step.time, finished=True)
        self.finished = True
        self.gallery.close(self.writer.video_id)
        return Result(step.frame, step.time, [], events)

    def _collect(self, steps: Sequence[Step]) -> None:
        if self.unsaved_steps is not None:
            self.unsaved_steps += steps

    def _take(self, step: Step) -> list[Event]:
        """The writer's work. Returns the events of a commit, if it makes one."""
        if self._stitcher:
            step = self._stitcher.translate(step)
        self.frame, self.time = step.frame, step.time
        self._reidentifier.apply(step)
        scene, live = self._reidentifier.scene, self._reidentifier.live
        self._relations.observe(step, scene, live, self.writer)
        if not self.writer.has_news and step.time - self._beaten < FLUSH_SECONDS:
            return []
        self._beaten = step.time
        self._relations.write(step.time, self.writer)
        return self.writer.beat(step.frame, step.time)

    def _in_view(self, frame: int) -> list[InView]:
        live = self._reidentifier.live.values()
        taken = {sighting.owner for sighting in live}
        things, carried = [], self.perceiver.carried()
        if self._stitcher:
            carried = {self._stitcher.number(track): box for track, box in carried.items()}
        for track, sighting in self._reidentifier.live.items():
            box, known = carried.get(track, sighting.last.box), sighting.owner
            # Until its own verdict, a track that picks up from another shows that one's id.
            if not known and sighting.follows and sighting.follows.owner not in taken:
                known = sighting.follows.owner
                taken.add(known)
            if box.frame == frame:
                object_id, verdict = (known.id, known.verdict) if known else (None, None)
                thing = InView(
                    object_id,
                    sighting.label,
                    verdict,
                    box.edges,
                    box.score,
                    box.keypoints,
                    box.carried,
                )
                things.append(thing)
        return things
