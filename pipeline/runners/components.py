"""What every runner works from: a config, its models, the caller's plug-ins and a memory."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from resight.configs import Config, load_config
from resight.configs.schema import OTHER_CLASSES
from resight.memory.maintenance.erasures import Erased
from resight.memory.store import Connection
from resight.memory.store.database import reader, stored_version
from resight.memory.writing.videos import add_video
from resight.memory.writing.writer import MemoryWriter
from resight.models.interface import BasicDetector, BasicEmbedder
from resight.pipeline.checkpoint.prior import Prior, find_prior, no_prior
from resight.pipeline.detection.classes import check_known
from resight.pipeline.detection.detection_file import DetectionFile
from resight.pipeline.detection.detectors import Detectors
from resight.pipeline.detection.spec import DetectorSpec
from resight.pipeline.reid.gallery import Gallery
from resight.pipeline.reid.spaces import check_spaces
from resight.pipeline.relations import Rules
from resight.pipeline.relations.rules import RelationRule
from resight.pipeline.runners.plug_ins import PlugIns
from resight.pipeline.session import CommitPolicy, Session, SessionState
from resight.pipeline.settings import Settings, settings_of
from resight.pipeline.sources import Source
from resight.pipeline.tracklets import Embedders, Perceiver, PerceiverState
from resight.pipeline.tracklets.masking import Mask


class Components:
    """Makes the perceivers and sessions of runs. Models load when first needed, and serve all."""

    def __init__(
        self,
        config: Config | str | Path = "default",
        db: str | Path | None = None,
        *,
        detectors: Sequence[BasicDetector] = (),
        embedders: Mapping[str, BasicEmbedder] | None = None,
        relations: Sequence[RelationRule] = (),
    ) -> None:
        """The caller's own `detectors`, `embedders` by class and `relations` join the config's."""
        self.config = config if isinstance(config, Config) else load_config(config)
        self.db = Path(db or self.config.db).expanduser()
        self.plug_ins = PlugIns(self.config, detectors, embedders, relations)

    @cached_property
    def detectors(self) -> Detectors:
        return Detectors(self.config, self.plug_ins.detectors)

    @cached_property
    def embedders(self) -> Embedders:
        return Embedders(self.config, self.plug_ins.embedders)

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
        labels = [label for spec in specs for label in spec.labels]
        check_known("embedders", self.plug_ins.embedders.keys() - {OTHER_CLASSES}, labels)
        spaces = check_spaces(writer.connection, self.settings(camera), self.embedders, specs)
        rules = Rules(self.config.zones_of(camera), self.plug_ins.relations)
        return Session(writer, policy, rules, gallery, state, spaces)

    def settings(self, camera: str | None, detections: str | Path | None = None) -> Settings:
        """What is stored with a video that these run."""
        settings = settings_of(self.config, self.plug_ins.embedders, camera, detections)
        return settings | self.plug_ins.settings()

    def prior(self, video: Source) -> Prior:
        """What the memory holds of a file. The memory need not exist yet."""
        if not stored_version(self.db):
            return no_prior(video)
        with reader(self.db).connect() as connection:
            return find_prior(connection, video)
