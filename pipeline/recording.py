"""One video on its way into the memory: the flow from detections to committed verdicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from resight.configs.schema import Polygon
from resight.memory.reapplying import reapply_corrections
from resight.memory.recorder import Recorder
from resight.memory.records import Event
from resight.models.interface import Detections, Floats
from resight.pipeline.circumstances import Circumstances
from resight.pipeline.frame import Frame
from resight.pipeline.identity import Recogniser
from resight.pipeline.perception import Perceiver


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


class Recording:
    """All the state of a video's run. `checkpoint.py` saves and restores it."""

    def __init__(
        self, perceiver: Perceiver, recorder: Recorder, zones: Mapping[str, Polygon]
    ) -> None:
        self.perceiver = perceiver
        self.recorder = recorder
        self._recogniser = Recogniser(recorder)
        self._circumstances = Circumstances(zones)

    def add(self, frame: Frame, detections: Sequence[Detections | None]) -> Result:
        step = self.perceiver.observe(frame, detections)
        self._recogniser.apply(step)
        scene, live = self._recogniser.scene, self._recogniser.live
        self._circumstances.observe(step, scene, live, self.recorder)
        events = []
        if self.recorder.due(step.time):
            self._circumstances.write(step.time, self.recorder)
            events = self.recorder.beat(step.frame, step.time)
        return Result(step.frame, step.time, self._in_view(step.frame), events)

    def catch_up(self) -> None:
        """Take in what other videos added to the memory while this one stood interrupted."""
        self._recogniser.catch_up()

    def finish(self) -> Result:
        """End the video, and return the events that its end brought."""
        step = self.perceiver.finish()
        self._recogniser.apply(step)
        self._recogniser.finish()
        self._circumstances.finish(step, self._recogniser.scene, self.recorder)
        self.recorder.amend(reapply_corrections)
        events = self.recorder.commit(step.frame, step.time, finished=True)
        return Result(step.frame, step.time, [], events)

    def _in_view(self, frame: int) -> list[InView]:
        live = self._recogniser.live.values()
        taken = {sighting.owner for sighting in live}
        things, carried = [], self.perceiver.carried()
        for track, sighting in self._recogniser.live.items():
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
