"""What every runner works from: a config, its models and a memory."""

from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from resight.configs import Config, load_config
from resight.memory.maintenance.erasures import Erased
from resight.memory.store import Connection
from resight.memory.store.database import reader, stored_version
from resight.memory.writing.videos import add_video
from resight.memory.writing.writer import MemoryWriter
from resight.pipeline.checkpoint.prior import Prior, find_prior, no_prior
from resight.pipeline.checkpoint.settings import Settings, settings_of
from resight.pipeline.detection.detection_file import DetectionFile
from resight.pipeline.detection.detectors import Detectors
from resight.pipeline.detection.spec import DetectorSpec
from resight.pipeline.reid.gallery import Gallery
from resight.pipeline.reid.spaces import check_spaces
from resight.pipeline.relations import Rules
from resight.pipeline.session import CommitPolicy, Session, SessionState
from resight.pipeline.sources import Source
from resight.pipeline.tracklets import Embedders, Perceiver, PerceiverState
from resight.pipeline.tracklets.masking import Mask


class Components:
    """Makes the perceivers and sessions of runs. Models load when first needed, and serve all."""

    def __init__(self, config: Config | str | Path = "default", db: str | Path | None = None):
        self.config = config if isinstance(config, Config) else load_config(config)
        self.db = Path(db or self.config.db).expanduser()

    @cached_property
    def detectors(self) -> Detectors:
        return Detectors(self.config)

    @cached_property
    def embedders(self) -> Embedders:
        return Embedders(self.config)

    def detector(self, detections: str | Path | None) -> Detectors | DetectionFile:
        """The detectors, or a MOTChallenge file in their place."""
        return DetectionFile(detections, self.config) if detections else self.detectors

    def perceiver(self, specs: list[DetectorSpec], erased: Erased | None = None) -> Perceiver:
        """For a video from its start, leaving out what was `erased` of it."""
        mask = Mask(erased.until, tuple(erased.trajectories)) if erased else None
        return Perceiver(self.embedders, PerceiverState.initial(specs, mask))

    def add_video(
        self,
        connection: Connection,
        camera: str | int | None,
        start: datetime | None,
        **columns: Any,
    ) -> MemoryWriter:
        """`camera` is a name, the id of a camera without one, or None to give the video its own."""
        settings = self.settings(camera if isinstance(camera, str) else None)
        columns = {"settings": settings, "start": start and start.timestamp(), **columns}
        return MemoryWriter(connection, add_video(connection, camera, **columns))

    def session(
        self,
        writer: MemoryWriter,
        specs: list[DetectorSpec],
        camera: str | None,
        policy: CommitPolicy,
        gallery: Gallery | None = None,
        state: SessionState | None = None,
    ) -> Session:
        """Refuses a memory whose vectors this run's could not be compared with."""
        check_spaces(writer.connection, self.config, self.embedders, specs)
        return Session(writer, policy, Rules(self.config.zones_of(camera)), gallery, state)

    def settings(self, camera: str | None, detections: str | Path | None = None) -> Settings:
        """What is stored with a video that these run."""
        return settings_of(self.config, camera, detections)

    def prior(self, video: Source) -> Prior:
        """What the memory holds of a file. The memory need not exist yet."""
        if not stored_version(self.db):
            return no_prior(video)
        with reader(self.db).connect() as connection:
            return find_prior(connection, video)
