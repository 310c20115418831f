"""`Pipeline`: videos in, verdicts in the memory."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, select

from resight.configs import Config, load_config
from resight.memory.database import reader, writing
from resight.memory.listings import get_video
from resight.memory.objects import delete_video
from resight.memory.recorder import Recorder
from resight.memory.records import Video
from resight.memory.schema import videos
from resight.memory.timeline import AnyRow
from resight.models.interface import Detections, Image
from resight.pipeline import checkpoint, resuming
from resight.pipeline.detection import Detectors, own_lane
from resight.pipeline.detection_file import DetectionFile
from resight.pipeline.feed import Feed
from resight.pipeline.frame import NO_PIXELS, Frame
from resight.pipeline.identity.gallery import Gallery
from resight.pipeline.keeper import Keeper
from resight.pipeline.perception import Embedders, Lane, Perceiver
from resight.pipeline.playing import Listener, Player, VideoError, pass_on, play_here
from resight.pipeline.recording import Recording
from resight.pipeline.sources import Source, open_source
from resight.pipeline.sources.source import start_clock
from resight.pipeline.spaces import check_spaces
from resight.pipeline.summary import Summary, summarise

REDO_GRACE = 10.0  # seconds on the wall clock in which a redo can be stopped with nothing lost

logger = logging.getLogger(__name__)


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
        on_frame: Listener = lambda _: None,
        on_resume: Listener = lambda _: None,
        player: Player | None = None,
    ) -> Summary:
        """Run a file or a folder of frames, or what is left of it after an interruption.

        `detections` is a MOTChallenge file to use in place of the detector. `redo` replaces the
        video's earlier results. `on_frame` gets each frame's result, and one more for the end.
        `on_resume` first gets an interrupted run's last commit, whose events it may have heard.
        `player` is for an `Archive`, which has the frames perceived elsewhere.
        """
        if not isinstance(video, Source):
            video = open_source(video, self.config.source)
        settings = resuming.settings_of(self.config, self.config.camera, detections)
        with writing(self.db) as connection:
            earlier = _row_of(connection, video)
            changed = resuming.changed_settings(earlier.settings or {}, settings) if earlier else []
            if earlier and earlier.finished and not redo:
                if last := resuming.last_commit(connection, earlier):
                    on_resume(last)
                resuming.release(connection, earlier.id)
                return summarise(connection, earlier.id, earlier.frames, changed, skipped=True)
            if changed and not redo:
                raise VideoError(
                    f"{video.name} was begun with other settings ({', '.join(changed)}); "
                    "give the same to resume it, or --redo to start again"
                )

            detector, recording = self.detector(detections), None
            if earlier and not earlier.finished and not changed:
                recording = self._resume(connection, earlier, detector.lanes(), redo, on_resume)
            if not recording:
                recording = self._start(connection, video, detector.lanes(), settings, earlier)
            if video.repeatable:
                recording.recorder.checkpoint = partial(checkpoint.dump, recording)

            resumed, play = recording.frame, player or partial(play_here, video, detector)
            pass_on(play(recording), recording, Keeper(self.config.retention), on_frame)
            resuming.release(connection, recording.recorder.video_id)
            return summarise(connection, recording.recorder.video_id, resumed)

    @contextmanager
    def feed(self, name: str = "feed", start: datetime | None = None) -> Iterator[Feed]:
        """Take one video a frame at a time. `start` is the clock time of its time 0."""
        config = self.config
        clock = start_clock(
            config.source.model_copy(update={"start": start or config.source.start})
        )
        with writing(self.db) as connection:

            def begin(image: Image, detections: Detections | None) -> Recording:
                own = None if detections is None else [own_lane(config, detections.labels)]
                height, width, _ = image.shape
                video = {"name": name, "width": width, "height": height}
                lanes = own or self.detectors.lanes()
                return self.begin(connection, lanes, config.camera, clock, **video)

            feed = Feed(begin, lambda: self.detectors, Keeper(config.retention))
            with closing(feed):
                yield feed

    def stored(self, video: Source) -> Video | None:
        """What the memory holds of a video."""
        if not self.db.exists():
            return None
        with reader(self.db).connect() as connection:
            row = _row_of(connection, video)
            return get_video(connection, row.id) if row else None

    def detector(self, detections: str | Path | None) -> Detectors | DetectionFile:
        return DetectionFile(detections, self.config) if detections else self.detectors

    def perceiver(self, lanes: list[Lane]) -> Perceiver:
        return Perceiver(lanes, self.embedders, self.config.classes)

    def begin(
        self,
        connection: Connection,
        lanes: list[Lane],
        camera: str | int | None,
        start: datetime | None,
        gallery: Gallery | None = None,
        **video: Any,
    ) -> Recording:
        """Start a video with these columns. `camera` is as for `Recorder`."""
        name = camera if isinstance(camera, str) else None
        video = {"settings": resuming.settings_of(self.config, name), **video}
        recorder = Recorder(connection, camera, start=start and start.timestamp(), **video)
        check_spaces(connection, self.config, self.embedders, lanes)
        return Recording(self.perceiver(lanes), recorder, self.config.zones_of(name), gallery)

    def _start(
        self,
        connection: Connection,
        video: Source,
        lanes: list[Lane],
        settings: resuming.Settings,
        replacing: AnyRow | None,
    ) -> Recording:
        if replacing:
            delete_video(connection, replacing.id)
        recording = self.begin(
            *(connection, lanes, self.config.camera, video.start),
            name=video.name,
            path=str(video.path.resolve()) if video.path.exists() else None,
            fingerprint=video.fingerprint,
            width=video.width,
            height=video.height,
            settings=settings,
        )
        if replacing:
            recording.recorder.hold(REDO_GRACE)
        return recording

    def _resume(
        self, connection: Connection, video: AnyRow, lanes: list[Lane], redo: bool, tell: Listener
    ) -> Recording | None:
        """Go on exactly, or else with new tracks, unless a `redo` allows starting again."""
        recorder = Recorder(connection, None, video.id)
        recording = resuming.restore(recorder, self.embedders)
        if redo and not recording:
            return None
        check_spaces(connection, self.config, self.embedders, lanes)
        if not recording:
            logger.warning(
                "%s: the memory or resight has changed since the run stopped, so all tracks "
                "break after frame %d; --redo would start again",
                *(video.name, video.frames),
            )
            zones = self.config.zones_of(self.config.camera)
            recording = Recording(self.perceiver(lanes), recorder, zones)
            recording.add(Frame(video.frames, video.duration, NO_PIXELS), [None] * len(lanes))
        if last := resuming.last_commit(connection, video):
            tell(last)
        return recording


def _row_of(connection: Connection, video: Source) -> AnyRow | None:
    same = videos.c.fingerprint == video.fingerprint
    return connection.execute(select(videos).where(same)).first()
