"""`Pipeline`: videos in, verdicts in the memory."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from resight.configs import Config, load_config
from resight.memory.maintenance.erasures import Erased
from resight.memory.queries.listings import get_video
from resight.memory.records import Video
from resight.memory.store.database import reader, stored_version, writing
from resight.memory.writing.writer import MemoryWriter
from resight.models.interface import Detections, Image
from resight.pipeline.checkpoint import resuming
from resight.pipeline.checkpoint.prior import Action, Prior, find_prior, no_prior
from resight.pipeline.detection.detection_file import DetectionFile
from resight.pipeline.detection.detectors import Detectors, own_boxes_spec
from resight.pipeline.reid.gallery import Gallery
from resight.pipeline.reid.spaces import check_spaces
from resight.pipeline.runners.feed import Feed
from resight.pipeline.runners.file import FileRun
from resight.pipeline.runners.playing import Listener, Player, pass_on, play_here
from resight.pipeline.runners.retention import RetentionPolicy
from resight.pipeline.runners.summary import Summary
from resight.pipeline.session import Session
from resight.pipeline.sources import Source, open_source
from resight.pipeline.sources.source import start_clock
from resight.pipeline.tracklets import DetectorSpec, Embedders, Perceiver
from resight.pipeline.tracklets.masking import Mask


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
        unforget: bool = False,
        on_frame: Listener = lambda _: None,
        on_resume: Listener = lambda _: None,
        player: Player | None = None,
    ) -> Summary:
        """Run a file or a folder of frames, or as much of it as the memory lacks.

        `detections` is a MOTChallenge file to use in place of the detector. `redo` replaces the
        video's earlier results, and `unforget` stores again what was forgotten of it.
        `on_frame` gets each frame's result, and one more for the end.
        `on_resume` first gets an interrupted run's last commit, whose events it may have heard.
        `player` is for an `Archive`, which has the frames perceived elsewhere.
        """
        if not isinstance(video, Source):
            video = open_source(video, self.config.source)
        settings = resuming.settings_of(self.config, self.config.camera, detections)
        with writing(self.db) as connection:
            run = FileRun(self, connection, video, settings, redo=redo, unforget=unforget)
            if run.action is Action.SKIP:
                return run.skip(on_resume)
            detector = self.detector(detections)
            session = run.begin(detector.specs(), on_resume)
            resumed, play = session.frame, player or partial(play_here, video, detector)
            pass_on(play(session), session, RetentionPolicy(self.config.retention), on_frame)
            return run.end(session, resumed)

    @contextmanager
    def feed(self, name: str = "feed", start: datetime | None = None) -> Iterator[Feed]:
        """Take one video a frame at a time. `start` is the clock time of its time 0."""
        config = self.config
        clock = start_clock(
            config.source.model_copy(update={"start": start or config.source.start})
        )
        with writing(self.db) as connection:

            def begin(image: Image, detections: Detections | None) -> Session:
                own = None if detections is None else [own_boxes_spec(config, detections.labels)]
                height, width, _ = image.shape
                video = {"name": name, "width": width, "height": height}
                specs = own or self.detectors.specs()
                return self.begin(connection, specs, config.camera, clock, **video)

            feed = Feed(begin, lambda: self.detectors, RetentionPolicy(config.retention))
            with closing(feed):
                yield feed

    def prior(self, video: Source) -> Prior:
        """How a file stands to the memory, which need not exist yet."""
        if not stored_version(self.db):
            return no_prior(video)
        with reader(self.db).connect() as connection:
            return find_prior(connection, video)

    def stored(self, video: Source) -> Video | None:
        """What the memory holds of a video."""
        if not (row := self.prior(video).row):
            return None
        with reader(self.db).connect() as connection:
            return get_video(connection, row.id)

    def detector(self, detections: str | Path | None) -> Detectors | DetectionFile:
        return DetectionFile(detections, self.config) if detections else self.detectors

    def perceiver(self, specs: list[DetectorSpec], erased: Erased | None = None) -> Perceiver:
        mask = Mask(erased.until, erased.trajectories) if erased else None
        return Perceiver(specs, self.embedders, self.config.classes, mask)

    def begin(
        self,
        connection: Connection,
        specs: list[DetectorSpec],
        camera: str | int | None,
        start: datetime | None,
        gallery: Gallery | None = None,
        erased: Erased | None = None,
        **video: Any,
    ) -> Session:
        """Start a video with these columns. `camera` is as for `MemoryWriter`."""
        name = camera if isinstance(camera, str) else None
        video = {"settings": resuming.settings_of(self.config, name), **video}
        writer = MemoryWriter(connection, camera, start=start and start.timestamp(), **video)
        check_spaces(connection, self.config, self.embedders, specs)
        perceiver = self.perceiver(specs, erased)
        return Session(perceiver, writer, self.config.zones_of(name), gallery)
