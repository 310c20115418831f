"""`MemoryWriter`: all that a run writes of one video."""

from math import inf
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, bindparam, delete, insert, select

from resight.memory.corrections.reapplying import reapply_corrections
from resight.memory.queries.events import events_by_id
from resight.memory.records import Event
from resight.memory.store.checkpoints import mark_overtaken
from resight.memory.store.objects import refresh_since
from resight.memory.store.schema import boxes, events, objects, sightings, spaces, videos, views
from resight.memory.store.statements import Prepared, id_by_name, insert_row, update_rows
from resight.memory.writing.boxes import BoxLike, insert_boxes
from resight.memory.writing.videos import update_video

_TRIM = Prepared(
    delete(boxes).where(
        boxes.c.sighting_id == bindparam("sighting"), boxes.c.frame > bindparam("frame")
    )
)


class ViewLike(Protocol):
    @property
    def frame(self) -> int: ...
    @property
    def time(self) -> float: ...
    @property
    def quality(self) -> float: ...
    @property
    def crop(self) -> bytes: ...
    @property
    def space(self) -> str: ...
    @property
    def vector(self) -> NDArray[np.float32]: ...
    @property
    def query_space(self) -> str | None: ...
    @property
    def query(self) -> NDArray[np.float32] | None: ...


class MemoryWriter:
    """Batches a run's many small writes, in the connection's open transaction. It never commits.

    After `flush` and `set_progress`, the transaction holds a whole, readable memory.
    """

    def __init__(self, connection: Connection, video_id: int) -> None:
        row = connection.execute(select(videos).where(videos.c.id == video_id)).one()
        mark_overtaken(connection, video_id)
        self.connection = connection
        self.video_id = video_id
        self.camera_id: int = row.camera_id
        self.start: float | None = row.start  # clock time, in seconds since 1970
        self._space_ids: dict[str, int] = {}
        self._boxes: list[tuple[int, BoxLike]] = []
        self._last_boxes: dict[int, tuple[str, BoxLike]] = {}  # by sighting, with its label
        self._changed_objects: dict[int, float] = {}  # with the time from which they changed
        self._unflushed_events: list[int] = []
        self._events: list[Event] = []  # flushed, and not yet taken

    def add_object(self, label: str, provisional: bool) -> int:
        row = {"label": label, "provisional": provisional}
        return self.connection.execute(insert(objects), row).lastrowid

    def confirm_object(self, object_id: int) -> None:
        """Take a provisional object for a new one."""
        update_rows(self.connection, objects, [{"id": object_id, "provisional": False}])
        self.mark_changed(object_id)

    def mark_changed(self, object_id: int, since: float = -inf) -> None:
        """Have an object's label and verdicts recomputed, from the time `since` in this video."""
        self._changed_objects[object_id] = min(since, self._changed_objects.get(object_id, since))

    def add_sighting(
        self,
        object_id: int,
        label: str,
        first: BoxLike,
        last: BoxLike,
        verdict: str,
        **evidence: Any,
    ) -> int:
        """Store a sighting as it gets its first verdict, and return its id."""
        row = {
            "video_id": self.video_id,
            "object_id": object_id,
            "label": label,
            "first_frame": first.frame,
            "last_frame": last.frame,
            "first_time": first.time,
            "last_time": last.time,
            "verdict": verdict,
            "first_verdict": verdict,
            "first_object_id": object_id,
            "decided_time": last.time,
        }
        return insert_row(self.connection, sightings, row | evidence)

    def update_sighting(self, sighting_id: int, **columns: Any) -> None:
        update_rows(self.connection, sightings, [{"id": sighting_id, **columns}])

    def trim_sighting(self, sighting_id: int, last: BoxLike) -> None:
        """End a sighting at an earlier box."""
        self._write_boxes()
        _TRIM(self.connection, sighting=sighting_id, frame=last.frame)
        self.update_sighting(sighting_id, last_frame=last.frame, last_time=last.time)

    def add_box(self, sighting_id: int, label: str, box: BoxLike) -> None:
        """Extend a sighting to `box`. `label` is what the sighting is now taken for."""
        self._boxes.append((sighting_id, box))
        self._last_boxes[sighting_id] = label, box

    def add_view(self, sighting_id: int, view: ViewLike) -> None:
        row = {
            "sighting_id": sighting_id,
            "frame": view.frame,
            "time": view.time,
            "quality": view.quality,
            "crop": view.crop,
            "space_id": self._space_id(view.space),
            "vector": view.vector,
            "query_space_id": view.query_space and self._space_id(view.query_space),
            "query": view.query,
        }
        insert_row(self.connection, views, row)

    def add_event(
        self, kind: str, object_id: int, sighting_id: int, frame: int, time: float, **detail: Any
    ) -> None:
        ids = {"object_id": object_id, "sighting_id": sighting_id, "video_id": self.video_id}
        row = {"type": kind, "frame": frame, "time": time, "detail": detail, **ids}
        self._unflushed_events.append(insert_row(self.connection, events, row))

    def reapply_corrections(self) -> None:
        """Make the finished video agree with the corrections that an earlier run of it got."""
        self.write_pending()
        self._unflushed_events += reapply_corrections(self.connection, self.video_id)

    def seconds_since(self, video_id: int, then: float, now: float) -> float | None:
        """From a time in any video to a time in this one; None unless a clock runs between."""
        if video_id == self.video_id:
            return now - then
        theirs = self.connection.scalar(select(videos.c.start).where(videos.c.id == video_id))
        if theirs is None or self.start is None or self.start + now < theirs + then:
            return None
        return self.start + now - theirs - then

    def write_pending(self) -> None:
        """Write the batched boxes, and recompute the objects that have changed."""
        self._write_boxes()
        for object_id, since in sorted(self._changed_objects.items()):
            refresh_since(self.connection, object_id, self.video_id, since)
        self._changed_objects.clear()

    def flush(self) -> None:
        """`write_pending`, then read the new events back as listeners are to get them."""
        self.write_pending()
        if self._unflushed_events:
            self._events += events_by_id(self.connection, self._unflushed_events)
            self._unflushed_events = []

    def set_progress(self, frames: int, duration: float, finished: bool) -> None:
        progress = {"frames": frames, "duration": duration, "finished": finished}
        update_video(self.connection, self.video_id, **progress)

    @property
    def has_unflushed_events(self) -> bool:
        return bool(self._unflushed_events)

    @property
    def has_events(self) -> bool:
        return bool(self._events or self._unflushed_events)

    def take_events(self) -> list[Event]:
        """The flushed events since the last call. Pass them on only once they are committed."""
        taken, self._events = self._events, []
        return taken

    def _space_id(self, name: str) -> int:
        if name not in self._space_ids:
            self._space_ids[name] = id_by_name(self.connection, spaces, name)
        return self._space_ids[name]

    def _write_boxes(self) -> None:
        if self._boxes:
            insert_boxes(self.connection, self._boxes)
            ends = [
                {"id": row_id, "label": label, "last_frame": box.frame, "last_time": box.time}
                for row_id, (label, box) in self._last_boxes.items()
            ]
            update_rows(self.connection, sightings, ends)
            self._boxes, self._last_boxes = [], {}
