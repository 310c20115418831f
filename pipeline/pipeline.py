"""`Pipeline`: videos in, verdicts in the memory."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

from sqlalchemy import Connection, func, select

from resight.configs import Config, load_config
from resight.memory.database import writing
from resight.memory.listings import get_video
from resight.memory.objects import delete_video
from resight.memory.recorder import Recorder
from resight.memory.records import Video
from resight.memory.schema import sightings, videos
from resight.models.interface import Detections, Image
from resight.pipeline.detection import DetectionFile, Detectors, own_lane
from resight.pipeline.feed import Feed
from resight.pipeline.perception import Embedders, Lane, Perceiver
from resight.pipeline.recording import Recording, Result
from resight.pipeline.sources import Source, open_source
from resight.pipeline.sources.source import start_clock
from resight.pipeline.spaces import check_spaces


@dataclass(frozen=True)
class Summary:
    """A video's objects by verdict. One that was new and came back counts under both."""

    video: Video
    new: int
    seen_before: int
    unsure: int
    skipped: bool  # the memory already held this video


class Pipeline:
    """Runs videos into one memory. Models load when first needed, and serve every video."""

    def __init__(self, config: Config | str | Path = "default", db: str | Path | None = None):
        self.config = config if isinstance(config, Config) else load_config(config)
        self.db = Path(db or self.config.db).expanduser()

    @cached_property
    def detectors(self) -> Detectors:
        return Detectors(self.config)

    @cached_property
    def embedders(self) -> Embedders:
        return Embedders(self.config)

    def run(
        self,
        video: str | Path | Source,
        *,
        detections: str | Path | None = None,
        redo: bool = False,
        on_frame: Callable[[Result], object] = lambda _: None,
    ) -> Summary:
        """Run a file or a folder of frames, unless the memory already holds it.

        `detections` is a MOTChallenge file to use in place of the detector. `redo` replaces the
        video's earlier results. `on_frame` gets each frame's result, and one more for the end.
        """
        if not isinstance(video, Source):
            video = open_source(Path(video).expanduser(), self.config.source)
        with writing(self.db) as connection:
            same = videos.c.fingerprint == video.fingerprint
            earlier = connection.execute(select(videos).where(same)).first()
            if earlier and earlier.finished and not redo:
                return _summarise(connection, earlier.id, skipped=True)

            detector = DetectionFile(detections, self.config) if detections else self.detectors
            perceiver = Perceiver(detector.lanes(), self.embedders, self.config.classes)
            if earlier:
                delete_video(connection, earlier.id)
            check_spaces(connection, self.config, self.embedders, detector.lanes())
            recorder = self._recorder(
                connection,
                video.name,
                (video.width, video.height),
                video.start,
                fingerprint=video.fingerprint,
                path=str(video.path.resolve()) if video.path.exists() else None,
            )
            recording = Recording(perceiver, recorder, self.config.zones)
            with closing(detector.over(video.frames(), perceiver.schedule)) as detected:
                for frame, found in detected:
                    on_frame(recording.add(frame, found))
            on_frame(recording.finish())
            return _summarise(connection, recorder.video_id, skipped=False)

    @contextmanager
    def feed(self, name: str = "feed", start: datetime | None = None) -> Iterator[Feed]:
        """Take one video a frame at a time. `start` is the clock time of its time 0."""
        source = self.config.source
        clock = start_clock(source.model_copy(update={"start": start or source.start}))
        with writing(self.db) as connection:

            def begin(image: Image, detections: Detections | None) -> Recording:
                lanes: list[Lane] = (
                    self.detectors.lanes()
                    if detections is None
                    else [own_lane(self.config, detections.labels)]
                )
                check_spaces(connection, self.config, self.embedders, lanes)
                perceiver = Perceiver(lanes, self.embedders, self.config.classes)
                size = image.shape[1], image.shape[0]
                recorder = self._recorder(connection, name, size, clock)
                return Recording(perceiver, recorder, self.config.zones)

            feed = Feed(begin, lambda: self.detectors)
            with closing(feed):
                yield feed

    def _recorder(
        self,
        connection: Connection,
        name: str,
        size: tuple[int, int],
        start: datetime | None,
        **file: str | None,
    ) -> Recorder:
        return Recorder(
            connection,
            self.config.camera,
            name=name,
            width=size[0],
            height=size[1],
            start=start and start.timestamp(),
            settings=self.config.model_dump(mode="json", exclude={"videos", "db"}),
            **file,
        )


def _summarise(connection: Connection, video_id: int, skipped: bool) -> Summary:
    objects = select(func.count(sightings.c.object_id.distinct()))
    counts = {
        verdict: connection.execute(
            objects.where(sightings.c.video_id == video_id, sightings.c.verdict == verdict)
        ).scalar_one()
        for verdict in ("new", "seen_before", "unsure")
    }
    return Summary(get_video(connection, video_id), **counts, skipped=skipped)
