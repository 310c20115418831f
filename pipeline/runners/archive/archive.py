"""`Archive`: many videos into one memory, in recording order."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from resight.configs import ResightError
from resight.memory.store.database import writing
from resight.memory.writing.redo import begin_batch, end_batch
from resight.models.cache import short_hash
from resight.pipeline.runners.archive.discovery import find_videos
from resight.pipeline.runners.archive.job import Job
from resight.pipeline.runners.components import Components
from resight.pipeline.runners.ray import cluster


class Archive:
    """The videos in some files, folders and patterns; by default the config's.

    If the config has a `ray.address`, going through them has the next ones perceived there.
    `detections` gives videos MOTChallenge files in place of the detector. `redo` and `unforget`
    are as for `Pipeline.run`.
    """

    def __init__(
        self,
        pipeline: Components,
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

    def __iter__(self) -> Generator[Job]:
        pipeline, given = self._pipeline, self.detections
        with self._redoing() as newest_old_video:
            jobs = (
                Job(pipeline, path, given.get(path), self._redo, self._unforget, newest_old_video)
                for path in self.paths
            )
            if address := pipeline.config.ray.address:
                with cluster.connected(address):
                    from resight.pipeline.runners.archive.prefetcher import Prefetcher

                    yield from Prefetcher(pipeline, jobs)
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
        key = short_hash(given, self._pipeline.settings(config.camera))
        with writing(db) as connection:
            newest = begin_batch(connection, key)
        yield newest
        with writing(db) as connection:
            end_batch(connection, key)
