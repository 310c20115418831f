"""`Archive`: many videos into one memory, in recording order."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from resight.configs import ResightError
from resight.memory.store.database import writing
from resight.memory.writing.redo import begin_batch, end_batch
from resight.models.cache import short_hash
from resight.pipeline.checkpoint.prior import Action
from resight.pipeline.checkpoint.resuming import changed_settings, settings_of
from resight.pipeline.pipeline import Pipeline
from resight.pipeline.runners.archive.discovery import find_videos
from resight.pipeline.runners.playing import Listener, Player
from resight.pipeline.runners.ray import cluster
from resight.pipeline.runners.summary import Summary
from resight.pipeline.sources import Source, open_source

if TYPE_CHECKING:
    from resight.pipeline.runners.ray.runner import RayRunner

STRETCHES_PER_WORKER = 2  # stretches in work or waiting for the writer, for each worker


class Job:
    """One video of an archive. Only until the next is asked for does it have the cluster."""

    def __init__(
        self,
        pipeline: Pipeline,
        path: Path,
        detections: Path | None,
        redo: bool,
        unforget: bool,
        newest_old_video: int | None = None,
    ) -> None:
        """A video with a higher id than `newest_old_video` has been redone by this archive."""
        self.path = path
        self.detections = detections
        self.unforget = unforget
        self.player: Player | None = None
        self._pipeline = pipeline
        self._redo, self._newest_old_video = redo, newest_old_video

    @cached_property
    def source(self) -> Source:
        return open_source(self.path, self._pipeline.config.source)

    @property
    def redo(self) -> bool:
        """False for a video that an interrupted redo of the same archive has already replaced."""
        if self._newest_old_video is None:
            return self._redo
        pipeline, config = self._pipeline, self._pipeline.config
        prior = pipeline.prior(self.source)
        if not prior.row or prior.row.id <= self._newest_old_video:
            return True
        return bool(changed_settings(prior, settings_of(config, config.camera, self.detections)))

    def run(
        self, on_frame: Listener = lambda _: None, on_resume: Listener = lambda _: None
    ) -> Summary:
        """As `Pipeline.run`. From a cluster, `on_frame` gets only progress and events."""
        return self._pipeline.run(
            self.source,
            detections=self.detections,
            redo=self.redo,
            unforget=self.unforget,
            on_frame=on_frame,
            on_resume=on_resume,
            player=self.player,
        )


class Archive:
    """The videos in some files, folders and patterns; by default the config's.

    If the config has a `ray.address`, going through them has the next ones perceived there.
    `detections` gives videos MOTChallenge files in place of the detector. `redo` and `unforget`
    are as for `Pipeline.run`.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        videos: Iterable[str | Path] | None = None,
        *,
        detections: Mapping[Path, Path] | None = None,
        redo: bool = False,
        unforget: bool = False,
    ) -> None:
        config = pipeline.config
        given = [videos] if isinstance(videos, str | Path) else videos
        self._given = list(config.videos if given is None else given)
        self.paths = find_videos(self._given, config.source)
        if config.source.start and self.paths[1:]:
            raise ResightError(
                f"source.start would give {len(self.paths)} videos the same clock; "
                "run each with its own"
            )
        self.detections = dict(detections or {})
        self._pipeline = pipeline
        self._redo, self._unforget = redo, unforget

    def __iter__(self) -> Generator[Job, None, None]:
        pipeline, given = self._pipeline, self.detections
        with self._redoing() as newest_old_video:
            jobs = (
                Job(pipeline, path, given.get(path), self._redo, self._unforget, newest_old_video)
                for path in self.paths
            )
            if address := pipeline.config.ray.address:
                with cluster.connected(address):
                    yield from _Prefetcher(pipeline, jobs)
            else:
                yield from jobs

    @contextmanager
    def _redoing(self) -> Iterator[int | None]:
        """Yield `Job`'s `newest_old_video`. The memory keeps it until the jobs come to an end."""
        if not (self._redo and self.paths[1:]):
            yield None
            return
        config, db = self._pipeline.config, self._pipeline.db
        given = [Path(each).expanduser().resolve() for each in self._given]
        key = short_hash(given, settings_of(config, config.camera))
        with writing(db) as connection:
            newest = begin_batch(connection, key)
        yield newest
        with writing(db) as connection:
            end_batch(connection, key)


class _Prefetcher:
    """The next few jobs, with as many stretches on the cluster as keep its workers busy."""

    def __init__(self, pipeline: Pipeline, jobs: Iterator[Job]) -> None:
        self._pipeline = pipeline
        self._jobs = jobs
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
            len(relay.submitted) for _, relay in self._open if relay
        )
        for position in range(STRETCHES_PER_WORKER * workers):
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

    def _relay(self, job: Job) -> "RayRunner | None":
        """None for what only this process can read. A video begun before is planned in its turn."""
        from resight.pipeline.runners.ray.runner import RayRunner

        pipeline, detections = self._pipeline, job.detections and job.detections.absolute()
        if not (job.path.is_file() or job.path.is_dir()) or (detections and detections.is_fifo()):
            return None
        job.path = job.path.absolute()  # a worker has another working folder
        prior = pipeline.prior(job.source)
        relay = RayRunner(pipeline, job.source, detections, None if job.unforget else prior.erased)
        job.player = partial(relay.play, self._top_up)
        if prior.action(job.redo, job.unforget) in (Action.START, Action.REPLACE):
            relay.plan()
        return relay
