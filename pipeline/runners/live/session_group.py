"""Videos that run at once: one gallery, one transaction."""

import math
from collections.abc import Callable, Hashable, Sequence
from datetime import datetime
from time import monotonic
from typing import Any

from sqlalchemy import Connection, update

from resight.memory.index.vector_index import VectorIndex
from resight.memory.records import Event
from resight.memory.store.schema import videos
from resight.memory.writing.writer import COMMIT_EVERY
from resight.pipeline.pipeline import Pipeline
from resight.pipeline.reid.gallery import Gallery
from resight.pipeline.runners.retention import RetentionPolicy
from resight.pipeline.session import Session
from resight.pipeline.tracklets import DetectorSpec


class SessionGroup:
    """A verdict in one video can change another's objects, so they commit together."""

    def __init__(
        self, pipeline: Pipeline, connection: Connection, on_event: Callable[[Event], object]
    ) -> None:
        self.sessions: dict[Hashable, Session] = {}
        self.sound = True  # False while a step is half done
        self._pipeline = pipeline
        self._connection = connection
        self._on_event = on_event
        self._gallery = Gallery(connection, VectorIndex(connection))
        self._keeper = RetentionPolicy(pipeline.config.retention)
        self._camera_ids: dict[Hashable, int] = {}
        self._committed = monotonic()
        # Nothing more can come of a stream whose run was killed.
        cut_off = videos.c.fingerprint.is_(None), ~videos.c.finished
        connection.execute(update(videos).where(*cut_off), {"finished": True})

    def begin(
        self,
        key: Hashable,
        specs: list[DetectorSpec],
        camera: str | None,
        start: datetime | None,
        **video: Any,
    ) -> Session:
        """Start a video. Those begun under one `key` share a camera, even if it has no name."""
        which = camera or self._camera_ids.get(key)
        session = self._pipeline.begin(
            self._connection, specs, which, start, self._gallery, **video
        )
        session.writer.hold(math.inf)
        self.sessions[key], self._camera_ids[key] = session, session.writer.camera_id
        return session

    def end(self, key: Hashable) -> int:
        """Finish a video, and return its id."""
        self.sound = False
        events = self._prepare()
        session = self.sessions.pop(key)
        self._announce(events + session.finish().events)
        return session.writer.video_id

    def commit_if_due(self) -> None:
        sessions, now = self.sessions.values(), monotonic()
        if now - self._committed >= COMMIT_EVERY or any(r.writer.has_events for r in sessions):
            self.sound = False
            events = self._prepare()
            if sessions and self._keeper.due(now):
                self._keeper.tend(now, sessions)
            self._connection.commit()
            self._committed = now
            self._announce(events)

    def _prepare(self) -> list[Event]:
        return [event for session in self.sessions.values() for event in session.prepare()]

    def _announce(self, events: Sequence[Event]) -> None:
        self.sound = True
        for event in sorted(events, key=lambda event: event.id):
            self._on_event(event)
