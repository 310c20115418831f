"""A video that the caller feeds a frame at a time."""

import math
from collections.abc import Sequence
from datetime import datetime

import numpy as np
from threadpoolctl import ThreadpoolController

from resight.configs import ResightError
from resight.memory.records import Event
from resight.memory.store import Connection
from resight.models.interface import Detections, Image
from resight.models.own import DetectionsCheck
from resight.pipeline.detection.schedule import PlannedFrame
from resight.pipeline.detection.spec import own_boxes_spec
from resight.pipeline.reid.results import Result
from resight.pipeline.runners.commits import TimedCommits
from resight.pipeline.runners.components import Components
from resight.pipeline.runners.retention import RetentionPolicy
from resight.pipeline.session import Session, process_frame
from resight.pipeline.sources.frame import Frame
from resight.pipeline.sources.source import check_size
from resight.pipeline.tracklets import Perceiver


class Feed:
    """Made by `Pipeline.feed`."""

    def __init__(
        self, components: Components, connection: Connection, name: str, start: datetime | None
    ) -> None:
        self.last_events: list[Event] = []  # those that the end of the video brought
        self._components, self._connection = components, connection
        self._name, self._start = name, start
        self._retention = RetentionPolicy(components.config.retention)
        self._threads = ThreadpoolController()
        self._run: tuple[Perceiver, Session] | None = None  # from the first frame on
        self._previous: PlannedFrame | None = None
        self._check_detections: DetectionsCheck | None = None  # if the caller brings them
        self._is_open = True  # False while a step is half done, and after the end

    def step(self, image: Image, time: float, detections: Detections | None = None) -> Result:
        """Take an RGB frame at `time` seconds, with the caller's own detections if given."""
        previous = self._previous
        frame = PlannedFrame(previous.number + 1 if previous else 1, float(time), image)
        self._check(frame, detections)
        found: Sequence[Detections | None] = [detections]
        if detections is None:  # otherwise no detector is loaded
            detectors = self._components.detectors
            frame = detectors.plan(frame, previous.schedule if previous else None)
            [(_, found)] = detectors.where_due([frame])
        perceiver, session = self._run = self._run or self._begin(image, detections)
        self._is_open = False
        with self._threads.limit(limits=1):  # only here: the caller's own work may want them
            result = process_frame(perceiver, session, frame, found)
        self._retention.enforce_alone(session)
        self._is_open, self._previous = True, frame
        return result

    def close(self) -> None:
        if not (self._run and self._is_open):
            return
        (perceiver, session), last, self._is_open = self._run, self._previous, False
        if last and not last.due:  # a video's last frame is always detected in
            found = self._components.detectors.catch_up(last)
            self.last_events += process_frame(perceiver, session, last, found).events
        self.last_events += session.finish(perceiver.finish()).events

    def _begin(self, image: Image, detections: Detections | None) -> tuple[Perceiver, Session]:
        components, config = self._components, self._components.config
        own = None if detections is None else [own_boxes_spec(config, detections.labels)]
        specs = own or components.detectors.specs()
        video = {"name": self._name, "width": image.shape[1], "height": image.shape[0]}
        writer = components.add_video(self._connection, config.camera, self._start, **video)
        session = components.session(writer, specs, config.camera, TimedCommits())
        return components.perceiver(specs), session

    def _check(self, frame: Frame, detections: Detections | None) -> None:
        image, previous = frame.image, self._previous
        if not self._is_open:
            raise ResightError("this feed has ended; start another")
        if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.shape[2:] != (3,):
            raise ResightError("a frame must be a uint8 array of shape (height, width, 3), in RGB")
        check_size("a frame", image.shape[1], image.shape[0])
        if previous and image.shape != previous.image.shape:
            raise ResightError(f"a frame's shape is {image.shape}; resize it to that of the first")
        if not 0 <= frame.time < math.inf or (previous and frame.time <= previous.time):
            raise ResightError(f"a frame's time is {frame.time}; give rising seconds from 0 on")
        if previous and (detections is None) != (self._check_detections is None):
            raise ResightError("give detections with the same labels for every frame, or for none")
        if not previous:
            labels = getattr(detections, "labels", ())
            self._check_detections = None if detections is None else DetectionsCheck(labels)
        if self._check_detections:
            self._check_detections(detections)
