"""One video on its way into the memory. `process_frame` is the path from a frame to a commit."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from resight.memory.records import Event
from resight.memory.writing.writer import MemoryWriter
from resight.models.interface import Detections
from resight.pipeline.reid import Reidentifier, ReidState
from resight.pipeline.reid.gallery import Gallery
from resight.pipeline.reid.results import InView, Result, things_in_view
from resight.pipeline.reid.spaces import SpaceCheck
from resight.pipeline.relations import Relations, RelationsState, Rules
from resight.pipeline.sources.frame import Frame
from resight.pipeline.tracking.scene import Scene
from resight.pipeline.tracklets import Perceiver
from resight.pipeline.tracklets.stitching import TrackStitcher
from resight.pipeline.updates import Step, TrackBox

FLUSH_SECONDS = 0.5  # of video between flushes; an event brings one on at once


def process_frame(
    perceiver: Perceiver, session: Session, frame: Frame, detections: Sequence[Detections | None]
) -> Result:
    step = perceiver.observe(frame, detections)  # tracks and their views
    events = session.apply(step)  # verdicts, relations, and perhaps a commit
    return Result(step.frame, step.time, session.in_view(perceiver.carried()), events)


class Session:
    """Writes one video's steps to the memory.

    What is written depends on the steps alone. The `policy` only decides when it is committed.
    """

    def __init__(
        self,
        writer: MemoryWriter,
        policy: CommitPolicy,
        rules: Rules | None = None,
        gallery: Gallery | None = None,
        state: SessionState | None = None,
        spaces: SpaceCheck | None = None,
    ) -> None:
        """Videos that run at once share a `gallery`. `state` is a checkpoint's, to go on from."""
        self.writer, self._policy = writer, policy
        self.gallery = gallery or Gallery(writer.connection)
        self.state = state = state or SessionState(Scene((writer.camera_id, 0)))
        self.finished = False
        spaces = spaces or SpaceCheck(writer.connection)
        self._reidentifier = Reidentifier(writer, self.gallery, spaces, state.scene, state.reid)
        self._relations = Relations(writer, rules or Rules(), state.scene, state.relations)

    def apply(self, step: Step) -> list[Event]:
        """Write a step. If that leads to a commit, return the events since the last one."""
        self._policy.note([step])
        flushed = self._write(step)
        return self.commit() if flushed and self._policy.is_due(self) else []

    def _write(self, step: Step) -> bool:
        state, step = self.state, self._stitched(step)
        state.scene.advance(step)
        self._reidentifier.apply(step)
        self._relations.apply(step, state.reid.live)
        if not self.writer.has_unflushed_events and step.time - state.flushed < FLUSH_SECONDS:
            return False
        state.flushed = step.time
        self.flush()
        return True

    def flush(self) -> None:
        """Bring the open transaction up to date with the steps so far."""
        self._relations.write()
        self.writer.flush()

    def commit(self) -> list[Event]:
        """Have the policy commit now, and return the events that may be passed on."""
        self.writer.flush()
        self.writer.set_progress(self.frame, self.time, self.finished)
        return self._policy.commit(self, self.writer.take_events())

    def finish(self, last: Step) -> Result:
        """End the video with the perceiver's last step, and commit."""
        last = self._stitched(last)
        self.state.scene.advance(last)
        self._reidentifier.apply(last)
        self._reidentifier.finish()
        self._relations.finish(last)
        self.writer.reapply_corrections()
        self.finished = True
        events = self.commit()
        self.gallery.close(self.writer.video_id)
        return Result(last.frame, last.time, [], events)

    def apply_all(self, steps: Sequence[Step]) -> None:
        """Write steps that were perceived elsewhere or earlier, without committing.

        Steps of frames that are already written are the lead-in of a perceiver that takes over.
        """
        self._policy.note(steps)
        if lead_in := [step for step in steps if step.frame <= self.frame]:
            live = self.state.reid.live
            extents = {track: (each.first.box, each.last.box) for track, each in live.items()}
            self.state.stitcher = TrackStitcher.between(extents, lead_in)
        for step in steps[len(lead_in) :]:
            self._write(step)

    def reopen(self, time: float) -> None:
        """Take up a video that is stored up to `time`, without the state of that run."""
        self._reidentifier.reopen(time)

    def in_view(self, predicted: Mapping[int, TrackBox]) -> list[InView]:
        """The things in the last frame. `predicted` has boxes for tracks that it has none for."""
        if stitcher := self.state.stitcher:
            predicted = {stitcher.number(track): box for track, box in predicted.items()}
        return things_in_view(self.state.reid.live, predicted, self.frame)

    def open_sightings(self) -> set[int]:
        """The ids of the sightings that may yet be written to."""
        return {
            s.id for part in (self._reidentifier, self._relations) for s in part.open_sightings()
        }

    @property
    def frame(self) -> int:
        """Of the last step; 0 before the first."""
        return self.state.scene.now.frame

    @property
    def time(self) -> float:
        return self.state.scene.now.time

    def _stitched(self, step: Step) -> Step:
        return self.state.stitcher.translate(step) if self.state.stitcher else step


@dataclass(eq=False)
class SessionState:
    """All that a session carries from one step to the next, besides its gallery."""

    scene: Scene
    reid: ReidState = field(default_factory=ReidState)
    relations: RelationsState = field(default_factory=RelationsState)
    stitcher: TrackStitcher | None = None  # once another perceiver has taken over from the first
    flushed: float = 0.0  # the video's time at the last flush


class CommitPolicy(ABC):
    """When a session commits, and what is saved with each commit. See `runners/commits.py`."""

    @abstractmethod
    def is_due(self, session: Session) -> bool:
        """Asked after each flush."""

    @abstractmethod
    def commit(self, session: Session, events: list[Event]) -> list[Event]:
        """Commit a flushed session with its new events, and return those to pass on."""

    def note(self, steps: Sequence[Step]) -> None:  # noqa: B027
        """Hear of the steps that the session is about to write."""
