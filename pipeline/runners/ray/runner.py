"""One video's perception on a cluster, and its way from there into a recording.

A video is cut into stretches, which are perceived side by side. A stretch is a chain of pieces,
each a Ray task that takes the perceiver on from the one before.
"""

import logging
import math
import pickle
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import ray

from resight.configs import ResightError
from resight.memory.maintenance.erasures import Erased
from resight.pipeline.checkpoint import pickling
from resight.pipeline.pipeline import Pipeline
from resight.pipeline.runners.playing import Results, VideoError
from resight.pipeline.runners.ray.cluster import RETRIES
from resight.pipeline.runners.ray.worker import Assignment, Baton, Chunk, perceive
from resight.pipeline.session import Result, Session
from resight.pipeline.sources import Source
from resight.pipeline.updates import Step

CHUNK_FRAMES = 3000  # frames; the most that the writer holds, and that a dead worker takes with it
LEAD_IN_SECONDS = (
    15.0  # seconds before a stretch, in which its perceiver falls in with the one before
)
POLL_SECONDS = 0.25  # seconds between empty results while a piece is awaited

logger = logging.getLogger(__name__)

_perceive = ray.remote(num_returns=2, max_retries=RETRIES, max_calls=0)(perceive)

Task = Any  # a list of references to a piece, and to the baton after it


@dataclass(frozen=True)
class Stretch:
    baton: Baton
    last: int  # frame


class RayRunner:
    def __init__(
        self, pipeline: Pipeline, video: Source, detections: Path | None, erased: Erased | None
    ) -> None:
        self.planned: deque[Stretch] = deque()
        self.submitted: deque[deque[Task]] = deque()
        config = pipeline.config.model_copy(update={"videos": (), "cameras": {}})
        self._work = Assignment(pickle.dumps(config), video, detections)
        self._embedders = pipeline.embedders
        self._stretch = config.ray.stretch and math.ceil(config.ray.stretch * video.fps)  # frames
        specs = pipeline.detector(detections).specs()
        self._fresh = pickling.dump(pipeline.perceiver(specs, erased))
        self._seams: list[int] = []  # the frames after which another perceiver takes over
        self._warned: set[str] = set()

    def plan(self, session: Session | None = None, cut: bool = True) -> None:
        """Plan all of the video, or what a recording lacks; in stretches if it may be `cut`."""
        self.cancel()
        video, baton = self._work.video, Baton(self._fresh, 0, 0)
        if session:
            baton = Baton(pickling.dump(session.perceiver), session.frame, session.time)
        stretch = self._stretch if cut else None
        expected = video.expected_frames or math.inf
        times = (
            video.scan()
            if expected - baton.frame > min(stretch or CHUNK_FRAMES, CHUNK_FRAMES)
            else None
        )
        last = max(len(times or ()), video.expected_frames or 0, baton.frame + CHUNK_FRAMES)

        batons, seams = [baton], []
        if times and stretch:
            lead_in = math.ceil(min(LEAD_IN_SECONDS * video.fps, stretch / 2, CHUNK_FRAMES / 2))
            every = range(stretch, len(times) - lead_in // 2, stretch)
            seams = [seam for seam in every if seam > max(baton.frame, lead_in)]
            batons += [Baton(self._fresh, n - lead_in, times[n - lead_in - 1]) for n in seams]
        self._seams = seams
        self.planned.extend(map(Stretch, batons, [*seams, last]))

    def submit(self, resources: dict[str, float]) -> None:
        """Hand the next stretch to Ray."""
        stretch, tasks = self.planned.popleft(), deque[Task]()
        baton: Any = stretch.baton
        ends = [*range(baton.frame, stretch.last, CHUNK_FRAMES), stretch.last]
        for _, until in pairwise(ends):
            tasks.append(_perceive.options(**resources).remote(self._work, baton, until))
            baton = tasks[-1][1]
        self.submitted.append(tasks)

    def cancel(self) -> None:
        if ray.is_initialized():  # or Ray would start anew
            _stop([[piece for piece, _ in tasks] for tasks in self.submitted])
        self.planned.clear()
        self.submitted.clear()

    def play(self, top_up: Callable[[], None], session: Session) -> Results:
        """Commits after each piece, where the baton completes the same checkpoint as any run's."""
        if session.frame or not (self.planned or self.submitted):
            self.plan(session)
        while True:
            top_up()
            steps, baton = yield from self._next_piece(session)
            if not _meets(steps, session):  # the rest is run as one stretch
                if not self._seams:
                    raise VideoError(f"{self._work.video.name} has changed; run it again")
                self.plan(session, cut=False)
                continue
            if baton.ended:
                session.absorb(steps[:-1], None)
                yield session.finish(steps[-1])
                return
            yield session.absorb(steps, baton.perceiver(self._embedders))
            if not (self.planned or self.submitted):  # it is longer than its header says
                self.plan(session, cut=False)

    def _next_piece(self, session: Session) -> Generator[Result, None, tuple[list[Step], Baton]]:
        tasks = self.submitted[0]
        while not ray.wait(tasks[0][:1], timeout=POLL_SECONDS)[0]:
            yield Result(session.frame, session.time, [], [])
        piece, baton = self._fetch(tasks.popleft())
        if not tasks:
            self.submitted.popleft()
        for warning in piece.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                logger.warning("%s", warning)
        return piece.steps(), baton

    def _fetch(self, task: Task) -> tuple[Chunk, Baton]:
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


def _stop(chains: list[list[Any]]) -> None:
    """Cancel the piece that each chain is at. Those after it then fail for want of a baton.

    Ray 2.61 can abort this process if a task is cancelled just as its input comes, so a piece is
    cancelled only once it has been the current one for a moment.
    """
    while chains := [left for chain in chains if (left := _unfinished(chain, 0))]:
        settled = _unfinished([chain[0] for chain in chains], POLL_SECONDS)
        for piece in settled:
            ray.cancel(piece)
        chains = [chain for chain in chains if chain[0] not in settled]


def _unfinished(pieces: list[Any], seconds: float) -> list[Any]:
    return list(ray.wait(pieces, num_returns=len(pieces), timeout=seconds, fetch_local=False)[1])


def _meets(steps: list[Step], session: Session) -> bool:
    """Do the steps go on from the recording's last? Damage can make a stretch miscount frames."""
    here = session.frame, session.time
    if steps and steps[0].frame > session.frame:
        return True
    return here in ((step.frame, step.time) for step in steps)
