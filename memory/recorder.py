"""Writing one video's results into the memory, as they come."""

from collections.abc import Callable
from time import monotonic
from typing import Any

from sqlalchemy import Connection, Table, bindparam, delete, insert, select, update

from resight.memory.events import events_by_id
from resight.memory.objects import refresh_objects
from resight.memory.records import Event
from resight.memory.schema import boxes, cameras, events, sightings, spaces, videos

COMMIT_EVERY = 1.0  # seconds on the wall clock; how far readers may lag behind a run


class Recorder:
    """Batches the many small writes of a run. Each commit leaves a whole, readable memory."""

    def __init__(self, connection: Connection, camera: str | None, **video: Any) -> None:
        self.connection = connection
        self.camera_id = self._named(cameras, camera) if camera else self.add(cameras)
        self.video_id = self.add(videos, camera_id=self.camera_id, **video)
        self._space_ids: dict[str, int] = {}
        self._boxes: list[dict[str, Any]] = []
        self._extents: dict[int, dict[str, Any]] = {}
        self._changed_objects: set[int] = set()
        self._events: list[int] = []
        self._committed = monotonic()

    def add(self, table: Table, **values: Any) -> int:
        return self.connection.execute(insert(table), values).lastrowid

    def change(self, table: Table, row_id: int, **values: Any) -> None:
        self.connection.execute(_by_id(table), {"row_id": row_id, **values})

    def add_box(self, sighting_id: int, label: str, **box: Any) -> None:
        """Extend a sighting to `box`. `label` is what the sighting is now taken for."""
        self._boxes.append({"sighting_id": sighting_id, **box})
        extent = {"label": label, "last_frame": box["frame"], "last_time": box["time"]}
        self._extents[sighting_id] = {"row_id": sighting_id, **extent}

    def trim(self, sighting_id: int, frame: int, time: float) -> None:
        """End a sighting at an earlier box."""
        self._write_boxes()
        later = (boxes.c.sighting_id == sighting_id) & (boxes.c.frame > frame)
        self.connection.execute(delete(boxes).where(later))
        self.change(sightings, sighting_id, last_frame=frame, last_time=time)

    def announce(
        self, kind: str, object_id: int, sighting_id: int, frame: int, time: float, **detail: Any
    ) -> None:
        ids = {"object_id": object_id, "sighting_id": sighting_id, "video_id": self.video_id}
        self._events.append(
            self.add(events, type=kind, frame=frame, time=time, detail=detail, **ids)
        )

    def seconds_since(self, video_id: int, then: float, now: float) -> float | None:
        """From a time in any video to a time in this one; None unless a clock runs between."""
        if video_id == self.video_id:
            return now - then
        starts = select(videos.c.start).where(videos.c.id == bindparam("video"))
        theirs, ours = (
            self.connection.scalar(starts, {"video": n}) for n in (video_id, self.video_id)
        )
        if theirs is None or ours is None or ours + now < theirs + then:
            return None
        return ours + now - theirs - then

    def space_id(self, name: str) -> int:
        if name not in self._space_ids:
            self._space_ids[name] = self._named(spaces, name)
        return self._space_ids[name]

    def touch(self, object_id: int) -> None:
        """Note that an object's sightings have changed."""
        self._changed_objects.add(object_id)

    def flush(self) -> None:
        """Bring the open transaction up to date."""
        self._write_boxes()
        refresh_objects(self.connection, sorted(self._changed_objects))
        self._changed_objects.clear()

    def amend(self, change: Callable[[Connection, int], list[int]]) -> None:
        """Make a change to this video that reads the memory, and returns its events' ids."""
        self.flush()
        self._events += change(self.connection, self.video_id)

    def due(self) -> bool:
        return bool(self._events) or monotonic() - self._committed >= COMMIT_EVERY

    def commit(self, frames: int, duration: float, finished: bool = False) -> list[Event]:
        """Return the events since the last commit, which nothing can take back any more."""
        self.flush()
        self.change(videos, self.video_id, frames=frames, duration=duration, finished=finished)
        announced = events_by_id(self.connection, self._events) if self._events else []
        self.connection.commit()
        self._events, self._committed = [], monotonic()
        return announced

    def _write_boxes(self) -> None:
        if self._boxes:
            self.connection.execute(insert(boxes), self._boxes)
            self.connection.execute(_by_id(sightings), list(self._extents.values()))
            self._boxes, self._extents = [], {}

    def _named(self, table: Table, name: str) -> int:
        known = self.connection.scalar(select(table.c.id).where(table.c.name == name))
        return known or self.add(table, name=name)


def _by_id(table: Table) -> Any:
    return update(table).where(table.c.id == bindparam("row_id"))
