"""`Pipeline`: videos in, verdicts in the memory."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, func, select

from resight.configs import Config, ResightError, load_config
from resight.memory.database import reader, writing
from resight.memory.listings import get_video
from resight.memory.objects import delete_video
from resight.memory.recorder import Recorder
from resight.memory.records import Video
from resight.memory.schema import sightings, videos
from resight.memory.timeline import AnyRow
from resight.models.interface import Detections, Image
from resight.pipeline import checkpoint, resuming
from resight.pipeline.detection import NO_PIXELS, Detected, DetectionFile, Detectors, own_lane
from resight.pipeline.feed import Feed
from resight.pipeline.frame import Frame
from resight.pipeline.perception import Embedders, Lane, Perceiver
from resight.pipeline.recording import Recording, Result
from resight.pipeline.sources import Source, open_source
from resight.pipeline.sources.fingerprint import fingerprint_file
from resight.pipeline.sources.source import start_clock
from resight.pipeline.spaces import check_spaces

REDO_GRACE = 10.0  # seconds on the wall clock in which a redo can be stopped with nothing lost

logger = logging.getLogger(__name__)

Listener = Callable[[Result], object]


@dataclass(frozen=True)
class Summary:
    """A video's objects by verdict. One that was new and came back counts under both."""

    video: Video
    new: int
    seen_before: int
    unsure: int
    skipped: bool  # the memory already held this video
    resumed: int  # frames that had been run before
    changed: tuple[str, ...]  # the settings in which a skipped video's run differs from this one


class VideoError(ResightError):
    """The trouble lies with one video, so others can still be run."""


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
    ) -> Summary:
        """Run a file or a folder of frames, or what is left of it after an interruption.

        `detections` is a MOTChallenge file to use in place of the detector. `redo` replaces the
        video's earlier results. `on_frame` gets each frame's result, and one more for the end.
        `on_resume` first gets an interrupted run's last commit, whose events it may have heard.
        """
        if not isinstance(video, Source):
            video = open_source(Path(video).expanduser(), self.config.source)
        settings = self._settings(detections)
        with writing(self.db) as connection:
            earlier = _row_of(connection, video)
            changed = resuming.changed_settings(earlier.settings or {}, settings) if earlier else []
            if earlier and earlier.finished and not redo:
                if last := resuming.last_commit(connection, earlier):
                    on_resume(last)
                return _conclude(connection, earlier.id, earlier.frames, changed, skipped=True)
            if changed and not redo:
                raise VideoError(
                    f"{video.name} was begun with other settings ({', '.join(changed)}); "
                    "give the same to resume it, or --redo to start again"
                )

            detector = DetectionFile(detections, self.config) if detections else self.detectors
            lanes, resumed = detector.lanes(), None
            if earlier and not earlier.finished and not changed:
                resumed = self._resume(connection, earlier, lanes, redo)
            if earlier and resumed and (last := resuming.last_commit(connection, earlier)):
                on_resume(last)
                recording, frames = resumed, _frames_after(video, last.frame, last.time)
            else:
                last, frames = None, _frames_after(video)
                recording = self._start(connection, video, lanes, settings, replacing=earlier)
            if video.repeatable:
                recording.recorder.checkpoint = partial(checkpoint.dump, recording)

            with closing(detector.over(frames, recording.perceiver.schedule)) as detected:
                _play(detected, recording, on_frame, video.repeatable)
            return _conclude(connection, recording.recorder.video_id, last.frame if last else 0)

    def stored(self, video: Source) -> Video | None:
        """What the memory holds of a video."""
        with reader(self.db).connect() as connection:
            row = _row_of(connection, video)
            return get_video(connection, row.id) if row else None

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
                size = image.shape[1], image.shape[0]
                recorder = self._recorder(connection, name, size, clock, self._settings())
                return self._recording(recorder, lanes)

            feed = Feed(begin, lambda: self.detectors)
            with closing(feed):
                yield feed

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
        path = str(video.path.resolve()) if video.path.exists() else None
        file = {"fingerprint": video.fingerprint, "path": path}
        size = video.width, video.height
        recorder = self._recorder(connection, video.name, size, video.start, settings, **file)
        recording = self._recording(recorder, lanes)
        if replacing:
            recorder.hold(REDO_GRACE)
        return recording

    def _resume(
        self, connection: Connection, video: AnyRow, lanes: list[Lane], redo: bool
    ) -> Recording | None:
        """Go on exactly, or else with new tracks, unless a `redo` allows starting again."""
        recorder = Recorder(connection, None, video.id)
        if recording := resuming.restore(recorder, self.embedders):
            check_spaces(connection, self.config, self.embedders, lanes)
        elif not redo:
            recording = self._recording(recorder, lanes)
            logger.warning(
                "%s: the memory or resight has changed since the run stopped, so all tracks "
                "break after frame %d; --redo would start again",
                *(video.name, video.frames),
            )
            recording.add(Frame(video.frames, video.duration, NO_PIXELS), [None] * len(lanes))
        return recording

    def _recording(self, recorder: Recorder, lanes: list[Lane]) -> Recording:
        check_spaces(recorder.connection, self.config, self.embedders, lanes)
        perceiver = Perceiver(lanes, self.embedders, self.config.classes)
        return Recording(perceiver, recorder, self.config.zones)

    def _recorder(
        self,
        connection: Connection,
        name: str,
        size: tuple[int, int],
        start: datetime | None,
        settings: resuming.Settings,
        **file: Any,
    ) -> Recorder:
        columns = {"name": name, "width": size[0], "height": size[1], "settings": settings, **file}
        return Recorder(
            connection, self.config.camera, start=start and start.timestamp(), **columns
        )

    def _settings(self, detections: str | Path | None = None) -> resuming.Settings:
        settings = self.config.model_dump(mode="json", exclude={"videos", "db"})
        if detections and Path(detections).is_file():
            return settings | {"detections": fingerprint_file(Path(detections))}
        return settings | {"detections": detections and "piped"}


def _play(
    detected: Iterator[Detected], recording: Recording, on_frame: Listener, repeatable: bool
) -> None:
    for frame, found in detected:
        result = recording.add(frame, found)
        try:
            on_frame(result)
        except KeyboardInterrupt:
            if not repeatable:  # a live stream has no other end
                on_frame(recording.finish())
            raise
    on_frame(recording.finish())


def _frames_after(video: Source, number: int = 0, time: float | None = None) -> Iterator[Frame]:
    try:
        yield from (frame for frame in video.frames(max(number, 1), time) if frame.number > number)
    except ResightError as error:
        raise VideoError(str(error)) from error


def _row_of(connection: Connection, video: Source) -> AnyRow | None:
    same = videos.c.fingerprint == video.fingerprint
    return connection.execute(select(videos).where(same)).first()


def _conclude(
    connection: Connection,
    video_id: int,
    resumed: int,
    changed: Sequence[str] = (),
    skipped: bool = False,
) -> Summary:
    resuming.release(connection, video_id)
    objects = select(func.count(sightings.c.object_id.distinct()))
    new, seen_before, unsure = (
        connection.execute(
            objects.where(sightings.c.video_id == video_id, sightings.c.verdict == verdict)
        ).scalar_one()
        for verdict in ("new", "seen_before", "unsure")
    )
    video = get_video(connection, video_id)
    return Summary(video, new, seen_before, unsure, skipped, resumed, tuple(changed))
