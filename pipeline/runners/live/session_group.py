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
from resight.pipeline.runners.retention import Keeper
from resight.pipeline.session import Recording
from resight.pipeline.tracklets import Lane


class Ensemble:
    """A verdict in one video can change another's objects, so they commit together."""

    def __init__(
        self, pipeline: Pipeline, connection: Connection, on_event: Callable[[Event], object]
    ) -> None:
        self.recordings: dict[Hashable, Recording] = {}
        self.sound = True  # False while a step is half done
        self._pipeline = pipeline
        self._connection = connection
        self._on_event = on_event
        self._gallery = Gallery(connection, VectorIndex(connection))
        self._keeper = Keeper(pipeline.config.retention)
        self._camera_ids: dict[Hashable, int] = {}
        self._committed = monotonic()
        # Nothing more can come of a stream whose run was killed.
        cut_off = videos.c.fingerprint.is_(None), ~videos.c.finished
        connection.execute(update(videos).where(*cut_off), {"finished": True})

    def begin(
        self,
        key: Hashable,
        lanes: list[Lane],
        camera: str | None,
        start: datetime | None,
        **video: Any,
    ) -> Recording:
        """Start a video. Those begun under one `key` share a camera, even if it has no name."""
        which = camera or self._camera_ids.get(key)
        recording = self._pipeline.begin(
            self._connection, lanes, which, start, self._gallery, **video
        )
        recording.recorder.hold(math.inf)
        self.recordings[key], self._camera_ids[key] = recording, recording.recorder.camera_id
        return recording

    def end(self, key: Hashable) -> int:
        """Finish a video, and return its id."""
        self.sound = False
        events = self._prepare()
        recording = self.recordings.pop(key)
        self._announce(events + recording.finish().events)
        return recording.recorder.video_id

    def commit_if_due(self) -> None:
        recordings, now = self.recordings.values(), monotonic()
        if now - self._committed >= COMMIT_EVERY or any(r.recorder.has_events for r in recordings):
            self.sound = False
            events = self._prepare()
            if recordings and self._keeper.due(now):
                self._keeper.tend(now, recordings)
            self._connection.commit()
            self._committed = now
            self._announce(events)

    def _prepare(self) -> list[Event]:
        return [event for recording in self.recordings.values() for event in recording.prepare()]

    def _announce(self, events: Sequence[Event]) -> None:
        self.sound = True
        for event in sorted(events, key=lambda event: event.id):
            self._on_event(event)
