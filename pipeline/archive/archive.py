"""`Archive`: many videos into one memory, in recording order."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from resight.configs import ResightError
from resight.pipeline.archive import cluster
from resight.pipeline.archive.finding import find_videos
from resight.pipeline.pipeline import Pipeline
from resight.pipeline.playing import Listener, Player
from resight.pipeline.sources import Source, open_source
from resight.pipeline.summary import Summary

if TYPE_CHECKING:
    from resight.pipeline.archive.relay import Relay

AHEAD = 2  # stretches in work or waiting for the writer, for each worker


class Job:
    """One video of an archive. Only until the next is asked for does it have the cluster."""

    def __init__(self, pipeline: Pipeline, path: Path, detections: Path | None, redo: bool) -> None:
        self.path = path
        self.detections = detections
        self.redo = redo
        self.player: Player | None = None
        self._pipeline = pipeline

    @cached_property
    def source(self) -> Source:
        return open_source(self.path, self._pipeline.config.source)

    def run(
        self, on_frame: Listener = lambda _: None, on_resume: Listener = lambda _: None
    ) -> Summary:
        """As `Pipeline.run`. From a cluster, `on_frame` gets only progress and events."""
        return self._pipeline.run(
            self.source,
            detections=self.detections,
            redo=self.redo,
            on_frame=on_frame,
            on_resume=on_resume,
            player=self.player,
        )


class Archive:
    """The videos in some files, folders and patterns; by default the config's.

    If the config has a `ray.address`, going through them has the next ones perceived there.
    `detections` gives videos MOTChallenge files in place of the detector.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        videos: Iterable[str | Path] | None = None,
        *,
        detections: Mapping[Path, Path] | None = None,
        redo: bool = False,
    ) -> None:
        config = pipeline.config
        given = [videos] if isinstance(videos, str | Path) else videos
        self.paths = find_videos(config.videos if given is None else given, config.source)
        self.detections = dict(detections or {})
        self._pipeline = pipeline
        self._redo = redo

    def __iter__(self) -> Generator[Job, None, None]:
        pipeline, given = self._pipeline, self.detections
        jobs = (Job(pipeline, path, given.get(path), self._redo) for path in self.paths)
        if address := pipeline.config.ray.address:
            with cluster.connected(address):
                yield from _Window(pipeline, jobs)
        else:
            yield from jobs


class _Window:
    """The next few jobs, with as many stretches on the cluster as keep its workers busy."""

    def __init__(self, pipeline: Pipeline, jobs: Iterator[Job]) -> None:
        self._pipeline = pipeline
        self._jobs = jobs
        self._open: deque[tuple[Job, Relay | None]] = deque()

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
        room = AHEAD * workers - sum(len(relay.submitted) for _, relay in self._open if relay)
        for position in range(AHEAD * workers):
            if position == len(self._open) and not (room > 0 and self._open_next()):
                return
            _, relay = self._open[position]
            while relay and relay.planned and (room > 0 or not (position or relay.submitted)):
                relay.submit(resources)
                room -= 1

    def _open_next(self) -> bool:
        if job := next(self._jobs, None):
            relay = None
            with suppress(ResightError):  # it is met again in its turn
                relay = self._relay(job)
            self._open.append((job, relay))
        return job is not None

    def _close_first(self) -> None:
        job, relay = self._open.popleft()
        job.player = None
        if relay:
            relay.cancel()

    def _relay(self, job: Job) -> "Relay | None":
        """None for what only this process can read. A video begun before is planned in its turn."""
        from resight.pipeline.archive.relay import Relay

        pipeline, detections = self._pipeline, job.detections and job.detections.absolute()
        if not (job.path.is_file() or job.path.is_dir()) or (detections and detections.is_fifo()):
            return None
        job.path = job.path.absolute()  # a worker has another working folder
        relay = Relay(pipeline, job.source, detections)
        job.player = partial(relay.play, self._top_up)
        stored = pipeline.stored(job.source)
        if not stored or (job.redo and stored.finished):
            relay.plan()
        return relay
