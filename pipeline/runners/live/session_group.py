"""Videos that run at once: one gallery, one transaction."""

from collections.abc import Callable, Hashable, Sequence
from datetime import datetime
from time import monotonic
from typing import Any

from resight.memory.records import Event
from resight.memory.store import Connection
from resight.memory.writing.videos import finish_abandoned_streams
from resight.models.interface import Detections
from resight.pipeline.detection.spec import DetectorSpec
from resight.pipeline.reid.gallery import Gallery
from resight.pipeline.reid.results import Result
from resight.pipeline.runners.commits import MAX_LAG_SECONDS, ManualCommits
from resight.pipeline.runners.components import Components
from resight.pipeline.runners.retention import RetentionPolicy
from resight.pipeline.session import Session, process_frame
from resight.pipeline.sources.frame import Frame
from resight.pipeline.tracklets import Perceiver


class SessionGroup:
    """A verdict in one video can change another's objects, so they commit together."""

    def __init__(
        self, components: Components, connection: Connection, on_event: Callable[[Event], object]
    ) -> None:
        self.sessions: dict[Hashable, Session] = {}
        self.is_consistent = True  # False while a step or a commit is half done
        self._components = components
        self._connection = connection
        self._on_event = on_event
        self._perceivers: dict[Hashable, Perceiver] = {}
        self._gallery = Gallery(connection)
        self._retention = RetentionPolicy(components.config.retention)
        self._camera_ids: dict[Hashable, int] = {}
        self._committed = monotonic()
        finish_abandoned_streams(connection)

    def begin(
        self,
        key: Hashable,
        specs: list[DetectorSpec],
        camera: str | None,
        start: datetime | None,
        **video: Any,
    ) -> None:
        """Start a video. Those begun under one `key` share a camera, even if it has no name."""
        components, self.is_consistent = self._components, False
        which = camera or self._camera_ids.get(key)
        writer = components.add_video(self._connection, which, start, **video)
        session = components.session(writer, specs, camera, ManualCommits(), self._gallery)
        self.sessions[key], self._perceivers[key] = session, components.perceiver(specs)
        self._camera_ids[key] = writer.camera_id

    def add(self, key: Hashable, frame: Frame, detections: Sequence[Detections | None]) -> Result:
        self.is_consistent = False
        result = process_frame(self._perceivers[key], self.sessions[key], frame, detections)
        self.is_consistent = True
        return result

    def end(self, key: Hashable) -> int:
        """Finish a video, and return its id."""
        events = self._flush()
        session, perceiver = self.sessions.pop(key), self._perceivers.pop(key)
        self._commit(events + session.finish(perceiver.finish()).events)
        return session.writer.video_id

    def commit_if_due(self) -> None:
        sessions, now = self.sessions.values(), monotonic()
        if now - self._committed >= MAX_LAG_SECONDS or any(s.writer.has_events for s in sessions):
            events = self._flush()
            if sessions and self._retention.due(now):
                self._retention.enforce(now, sessions)
            self._commit(events)

    def _flush(self) -> list[Event]:
        """Write every session's pending rows before a shared commit, and return their events."""
        self.is_consistent, events = False, []
        for session in self.sessions.values():
            session.flush()
            events += session.commit()
        return events

    def _commit(self, events: Sequence[Event]) -> None:
        self._connection.commit()
        self._committed, self.is_consistent = monotonic(), True
        for event in sorted(events, key=lambda event: event.id):
            self._on_event(event)
