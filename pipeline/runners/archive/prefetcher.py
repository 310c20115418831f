"""Having a cluster perceive the next videos while one is written. Importing this imports Ray."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from resight.configs import ResightError
from resight.pipeline.checkpoint.prior import Action
from resight.pipeline.runners.archive.job import Job
from resight.pipeline.runners.components import Components
from resight.pipeline.runners.ray import cluster
from resight.pipeline.runners.ray.runner import RayRunner
from resight.pipeline.runners.ray.worker import Assignment, pack

STRETCHES_PER_WORKER = 2  # in work or waiting for the writer


class Prefetcher:
    """The next few jobs, with as many stretches on the cluster as keep its workers busy."""

    def __init__(self, pipeline: Components, jobs: Iterator[Job]) -> None:
        self._pipeline = pipeline
        self._jobs = jobs
        self._packed = pack(pipeline)
        self._open: deque[tuple[Job, RayRunner | None]] = deque()

    def __iter__(self) -> Iterator[Job]:
        try:
            while self._open or self._open_next():
                yield self._open[0][0]
                self._close_first()
        finally:
            while self._open:
                self._close_first()

    def _top_up(self) -> None:
        resources, workers = cluster.worker_shape(self._pipeline.config.runtime.device)
        room = STRETCHES_PER_WORKER * workers - sum(
            len(runner.submitted) for _, runner in self._open if runner
        )
        for position in range(STRETCHES_PER_WORKER * workers):
            if position == len(self._open) and not (room > 0 and self._open_next()):
                return
            _, runner = self._open[position]
            while runner and runner.planned and (room > 0 or not (position or runner.submitted)):
                runner.submit(resources)
                room -= 1

    def _open_next(self) -> bool:
        if job := next(self._jobs, None):
            runner = None
            with suppress(ResightError):  # it is met again in its turn
                runner = self._runner(job)
            self._open.append((job, runner))
        return job is not None

    def _close_first(self) -> None:
        job, runner = self._open.popleft()
        job.loop = None
        if runner:
            runner.cancel()

    def _runner(self, job: Job) -> RayRunner | None:
        """None for what only this process can read. A video begun before is planned in its turn."""
        pipeline, detections = self._pipeline, job.detections and job.detections.absolute()
        if not (job.path.is_file() or job.path.is_dir()) or (detections and detections.is_fifo()):
            return None
        job.path = job.path.absolute()  # a worker has another working folder
        prior = pipeline.prior(job.source)
        specs = pipeline.detector(detections).specs()
        initial = pipeline.perceiver(specs, None if job.unforget else prior.erased).state
        work = Assignment(self._packed, job.source, detections)
        runner = RayRunner(work, initial, pipeline.config.ray.stretch)
        job.loop = partial(runner.loop, self._top_up)
        if prior.action(job.redo, job.unforget) in (Action.START, Action.REPLACE):
            runner.plan()
        return runner
