"""Perceiving one video on a cluster, and writing its steps here.

A video is cut into stretches, which are perceived side by side. A stretch is a chain of chunks,
each a Ray task that takes the perceiver's state on from the one before.
"""

import logging
import math
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import ray

from resight.configs import ResightError
from resight.pipeline.checkpoint.records import PERCEIVER_STATE
from resight.pipeline.reid.results import Result
from resight.pipeline.runners.file import Results
from resight.pipeline.runners.ray.cluster import RETRIES
from resight.pipeline.runners.ray.worker import Assignment, Chunk, ChunkStart, perceive
from resight.pipeline.session import Session
from resight.pipeline.sources import VideoError
from resight.pipeline.sources.frame import START, FrameTime
from resight.pipeline.tracklets import Perceiver, PerceiverState
from resight.pipeline.updates import Step

CHUNK_FRAMES = 3000  # the most that the writer holds, and that a dead worker takes with it
LEAD_IN_SECONDS = 15.0  # before a stretch, in which its perceiver falls in with the one before
POLL_SECONDS = 0.25  # between empty results while a chunk is awaited

logger = logging.getLogger(__name__)

_perceive = ray.remote(num_returns=2, max_retries=RETRIES, max_calls=0)(perceive)

Task = Any  # references to a chunk, and to the start of the next


@dataclass(frozen=True)
class Stretch:
    start: ChunkStart
    last: int  # frame


class RayRunner:
    def __init__(self, work: Assignment, initial: PerceiverState, stretch: float | None) -> None:
        """`initial` is the state in which perception starts, and `stretch` is in seconds."""
        self.planned: deque[Stretch] = deque()
        self.submitted: deque[deque[Task]] = deque()
        self._work = work
        self._initial = PERCEIVER_STATE.dump(initial)
        self._stretch = stretch and math.ceil(stretch * work.video.fps)  # frames
        self._boundaries: list[int] = []  # the frames after which another perceiver takes over
        self._warned: set[str] = set()

    def plan(self, start: ChunkStart | None = None, cut: bool = True) -> None:
        """Plan the video from `start` or else all of it; in stretches if it may be `cut`."""
        self.cancel()
        video, start = self._work.video, start or ChunkStart(self._initial, START)
        stretch, done = self._stretch if cut else None, start.last.frame
        remaining = (video.expected_frames or math.inf) - done
        times = video.scan() if remaining > min(stretch or CHUNK_FRAMES, CHUNK_FRAMES) else None
        last = max(len(times or ()), video.expected_frames or 0, done + CHUNK_FRAMES)

        starts, self._boundaries = [start], []
        if times and stretch:
            lead_in = math.ceil(min(LEAD_IN_SECONDS * video.fps, stretch / 2, CHUNK_FRAMES / 2))
            every = range(stretch, len(times) - lead_in // 2, stretch)
            self._boundaries = [frame for frame in every if frame > max(done, lead_in)]
            before = (frame - lead_in for frame in self._boundaries)
            starts += [ChunkStart(self._initial, FrameTime(n, times[n - 1])) for n in before]
        self.planned.extend(map(Stretch, starts, [*self._boundaries, last], strict=True))

    def submit(self, resources: dict[str, float]) -> None:
        """Hand the next stretch to Ray."""
        stretch, tasks = self.planned.popleft(), deque[Task]()
        start: Any = stretch.start
        ends = [*range(start.last.frame, stretch.last, CHUNK_FRAMES), stretch.last]
        for _, until in pairwise(ends):
            tasks.append(_perceive.options(**resources).remote(self._work, start, until))
            start = tasks[-1][1]
        self.submitted.append(tasks)

    def cancel(self) -> None:
        if ray.is_initialized():  # or Ray would start anew
            _stop([[chunk for chunk, _ in tasks] for tasks in self.submitted])
        self.planned.clear()
        self.submitted.clear()

    def loop(self, top_up: Callable[[], None], perceiver: Perceiver, session: Session) -> Results:
        """The frame loop of `run_file`. `top_up` submits what has been planned.

        `perceiver` only holds the workers' latest state, so that a commit after each chunk has
        the same checkpoint as any other run's.
        """

        def plan_the_rest(cut: bool) -> None:
            last = FrameTime(session.frame, session.time)
            self.plan(ChunkStart(PERCEIVER_STATE.dump(perceiver.state), last), cut)

        if session.frame or not (self.planned or self.submitted):
            plan_the_rest(cut=True)
        while True:
            top_up()
            steps, following = yield from self._next_chunk(session)
            if not _meets(steps, session):
                if not self._boundaries:
                    raise VideoError(f"{self._work.video.name} has changed; run it again")
                plan_the_rest(cut=False)
                continue
            if following.ended:
                session.apply_all(steps[:-1])
                yield session.finish(steps[-1])
                return
            session.apply_all(steps)
            perceiver.state = following.state()
            yield Result(session.frame, session.time, [], session.commit())
            if not (self.planned or self.submitted):  # it is longer than its header says
                plan_the_rest(cut=False)

    def _next_chunk(
        self, session: Session
    ) -> Generator[Result, None, tuple[list[Step], ChunkStart]]:
        tasks = self.submitted[0]
        while not ray.wait(tasks[0][:1], timeout=POLL_SECONDS)[0]:
            yield Result(session.frame, session.time, [], [])
        chunk, following = self._fetch(tasks.popleft())
        if not tasks:
            self.submitted.popleft()
        for warning in chunk.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                logger.warning("%s", warning)
        return chunk.steps(), following

    def _fetch(self, task: Task) -> tuple[Chunk, ChunkStart]:
        try:
            chunk, following = ray.get(task)
        except ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), ResightError):
                raise cause from None
            reason = f"{type(cause or error).__name__}: {cause or error}".partition("\n")[0]
            raise VideoError(
                f"{self._work.video.name} failed on the cluster ({reason}); see Ray's logs"
            ) from error
        return chunk, following


def _stop(chains: list[list[Any]]) -> None:
    """Cancel the chunk that each chain is at. Those after it then fail for want of their input.

    Ray 2.61 can abort this process if a task is cancelled just as its input comes, so a chunk is
    cancelled only once it has been the current one for a moment.
    """
    while chains := [left for chain in chains if (left := _unfinished(chain, 0))]:
        settled = _unfinished([chain[0] for chain in chains], POLL_SECONDS)
        for chunk in settled:
            ray.cancel(chunk)
        chains = [chain for chain in chains if chain[0] not in settled]


def _unfinished(chunks: list[Any], seconds: float) -> list[Any]:
    return list(ray.wait(chunks, num_returns=len(chunks), timeout=seconds, fetch_local=False)[1])


def _meets(steps: list[Step], session: Session) -> bool:
    """Do the steps go on from the session's last? Damage can make a stretch miscount frames."""
    here = session.frame, session.time
    if steps and steps[0].frame > session.frame:
        return True
    return here in ((step.frame, step.time) for step in steps)
