"""One video's perception on a cluster, and its way from there into a recording.

A video is cut into stretches, which are perceived side by side. A stretch is a chain of pieces,
each a Ray task that takes the perceiver on from the one before.
"""

import logging
import math
from collections import deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import ray

from resight.configs import ResightError
from resight.pipeline import checkpoint
from resight.pipeline.archive.cluster import RETRIES
from resight.pipeline.archive.packing import unpack
from resight.pipeline.archive.worker import Assignment, Baton, Piece, perceive
from resight.pipeline.perception import Embedders, Perceiver
from resight.pipeline.playing import Results, VideoError
from resight.pipeline.recording import Recording, Result
from resight.pipeline.updates import Step

PIECE = 3000  # frames; the most that the writer holds, and that a dead worker takes with it
LEAD_IN = 4.0  # seconds before a stretch in which its perceiver finds what is in view
PULSE = 0.25  # seconds between empty results while a piece is awaited

logger = logging.getLogger(__name__)

_perceive = ray.remote(num_returns=2, max_retries=RETRIES, max_calls=0)(perceive)

Task = list[Any]  # references to a piece, and to the baton after it


@dataclass(frozen=True)
class Stretch:
    baton: Baton
    last: int  # frame


class Relay:
    def __init__(self, work: Assignment, fresh: Callable[[], Perceiver], embedders: Embedders):
        self.planned: deque[Stretch] = deque()
        self.submitted: deque[deque[Task]] = deque()
        self._work = work
        self._fresh = fresh
        self._embedders = embedders
        self._warned: set[str] = set()

    def plan(self, perceiver: Perceiver, frame: int = 0, time: float = 0, cut: bool = True) -> None:
        """Plan the video from after this frame on, in stretches if allowed and possible."""
        self.cancel()
        video, seconds = self._work.video, self._work.config.ray.stretch
        length = max(1, round(seconds * video.fps)) if seconds and cut else math.inf
        expected = video.expected_frames or math.inf
        times = video.scan() if expected - frame > min(length, PIECE) else None
        last = max(len(times) if times else video.expected_frames or 0, frame + 1)
        last = last if times else max(last, frame + PIECE)
        batons, seams = [Baton(checkpoint.dump(perceiver), frame, time)], []
        if times and isinstance(length, int):
            lead_in, fresh = math.ceil(LEAD_IN * video.fps), checkpoint.dump(self._fresh())
            seams = [n for n in range(length, last - lead_in, length) if n > max(frame, lead_in)]
            batons += [Baton(fresh, n - lead_in, times[n - lead_in - 1]) for n in seams]
        self.planned.extend(map(Stretch, batons, [*seams, last]))

    def submit(self, resources: dict[str, float]) -> None:
        """Hand the next stretch to Ray."""
        stretch, tasks = self.planned.popleft(), deque[Task]()
        baton: Any = stretch.baton
        ends = [*range(baton.frame, stretch.last, PIECE), stretch.last]
        for _, until in pairwise(ends):
            tasks.append(_perceive.options(**resources).remote(self._work, baton, until))
            baton = tasks[-1][1]
        self.submitted.append(tasks)

    def cancel(self) -> None:
        for tasks in self.submitted:
            for piece, _ in reversed(tasks):
                ray.cancel(piece)
        self.planned.clear()
        self.submitted.clear()

    def play(self, top_up: Callable[[], None], recording: Recording) -> Results:
        """Commits after each piece, where the baton completes the same checkpoint as any run's."""
        if recording.frame:
            self.plan(recording.perceiver, recording.frame, recording.time)
        elif not (self.planned or self.submitted):
            self.plan(recording.perceiver)
        while True:
            top_up()
            steps, baton = yield from self._next_piece(recording)
            if not self._meets(steps, recording):
                self.plan(recording.perceiver, recording.frame, recording.time, cut=False)
                continue
            recording.recorder.hold(math.inf)
            for step in self._after_lead_in(steps[:-1] if baton.ended else steps, recording):
                recording.take(step)
            if baton.ended:
                yield recording.finish(steps[-1])
                return
            recording.perceiver = baton.perceiver(self._embedders)
            events = recording.recorder.commit(recording.frame, recording.time)
            yield Result(recording.frame, recording.time, [], events)
            if not (self.planned or self.submitted):  # it is longer than its header says
                self.plan(recording.perceiver, recording.frame, recording.time, cut=False)

    def _next_piece(
        self, recording: Recording
    ) -> Generator[Result, None, tuple[list[Step], Baton]]:
        tasks = self.submitted[0]
        while not ray.wait(tasks[0][:1], timeout=PULSE)[0]:
            yield Result(recording.frame, recording.time, [], [])
        piece, baton = self._fetch(tasks.popleft())
        if not tasks:
            self.submitted.popleft()
        for warning in piece.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                logger.warning("%s", warning)
        return unpack(piece.steps), baton

    def _fetch(self, task: Task) -> tuple[Piece, Baton]:
        try:
            piece, baton = ray.get(task)
        except ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), ResightError):
                raise cause from None
            reason = f"{type(cause or error).__name__}: {cause or error}".partition("\n")[0]
            raise VideoError(
                f"{self._work.video.name} failed on the cluster ({reason}); see Ray's logs"
            ) from error
        return piece, baton

    def _meets(self, steps: list[Step], recording: Recording) -> bool:
        """Damage can make two stretches count frames differently. The rest is then run as one."""
        if steps and steps[0].frame > recording.frame and steps[0].time > recording.time:
            return True
        here = recording.frame, recording.time
        return bool(steps) and (
            not recording.frame or any((s.frame, s.time) == here for s in steps)
        )

    def _after_lead_in(self, steps: list[Step], recording: Recording) -> Iterator[Step]:
        if lead_in := [step for step in steps if step.frame <= recording.frame]:
            recording.hand_over(lead_in)
        return iter(steps[len(lead_in) :])
