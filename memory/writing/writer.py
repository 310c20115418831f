"""Writing one video's results into the memory, as they come."""

from collections.abc import Callable
from math import inf
from time import monotonic, thread_time
from typing import Any

from sqlalchemy import Connection, Table, bindparam, delete, insert, select, update

from resight.memory.queries.events import events_by_id
from resight.memory.records import Event
from resight.memory.store.schema import (
    boxes,
    cameras,
    checkpoints,
    events,
    sightings,
    spaces,
    videos,
    views,
)
from resight.memory.store.statements import Prepared, insert_row, update_rows
from resight.memory.writing.boxes import BoxLike, insert_boxes
from resight.memory.writing.objects import refresh_since

COMMIT_EVERY = 1.0  # seconds on the wall clock; how far readers may lag behind a run
MOST_AT_STAKE = 5.0  # seconds of video between commits, for a run much faster than real time
CHECKPOINT_SHARE = 0.03  # of a run's time; commits wait rather than let checkpoints take more

_BUSY = {sightings, views, events}
_TRIM = Prepared(
    delete(boxes).where(
        boxes.c.sighting_id == bindparam("sighting"), boxes.c.frame > bindparam("frame")
    )
)


class MemoryWriter:
    """Batches the many small writes of a run. Each commit leaves a whole, readable memory.

    What is written when depends on the video alone. The wall clock only picks the commits.
    """

    def __init__(
        self, connection: Connection, camera: str | int | None, video_id: int = 0, **video: Any
    ) -> None:
        """Start a video with these columns, or go on with the one that has `video_id`.

        `camera` is a name, the id of one without a name, or None for the video's own.
        """
        self.connection = connection
        if not video_id:
            video_id = self.add(videos, camera_id=self._camera(camera), **video)
        row = connection.execute(select(videos).where(videos.c.id == video_id)).one()
        others = checkpoints.c.video_id != video_id
        connection.execute(update(checkpoints).where(others).values(overtaken=True))

        self.video_id, self.camera_id, self.start = video_id, row.camera_id, row.start
        self.checkpoint: Callable[[], bytes] | None = None  # gives a state for each commit to keep
        self.instead_of_commit: Callable[[], None] | None = None  # if set, only the end commits
        self._space_ids: dict[str, int] = {}
        self._boxes: list[tuple[int, BoxLike]] = []
        self._extents: dict[int, tuple[str, BoxLike]] = {}
        self._changed_objects: dict[int, float] = {}  # with the time from which they changed
        self._news: list[int] = []  # events since the last beat
        self._events: list[Event] = []  # earlier ones, waiting for a commit
        self._kept = row.duration  # the video's time at the last commit
        self._committed = self._held_until = monotonic()

    def add(self, table: Table, **values: Any) -> int:
        if table in _BUSY:
            return insert_row(self.connection, table, values)
        return self.connection.execute(insert(table), values).lastrowid

    def change(self, table: Table, row_id: int, **values: Any) -> None:
        update_rows(self.connection, table, [{"id": row_id, **values}])

    def add_box(self, sighting_id: int, label: str, box: BoxLike) -> None:
        """Extend a sighting to `box`. `label` is what the sighting is now taken for."""
        self._boxes.append((sighting_id, box))
        self._extents[sighting_id] = label, box

    def trim(self, sighting_id: int, frame: int, time: float) -> None:
        """End a sighting at an earlier box."""
        self._write_boxes()
        _TRIM(self.connection, sighting=sighting_id, frame=frame)
        self.change(sightings, sighting_id, last_frame=frame, last_time=time)

    def announce(
        self, kind: str, object_id: int, sighting_id: int, frame: int, time: float, **detail: Any
    ) -> None:
        ids = {"object_id": object_id, "sighting_id": sighting_id, "video_id": self.video_id}
        self._news.append(self.add(events, type=kind, frame=frame, time=time, detail=detail, **ids))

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

    def touch(self, object_id: int, since: float = -inf) -> None:
        """Note a change in an object's sightings: any, or those from `since` on in this video."""
        self._changed_objects[object_id] = min(since, self._changed_objects.get(object_id, since))

    def flush(self) -> None:
        """Bring the open transaction up to date."""
        self._write_boxes()
        for object_id, since in sorted(self._changed_objects.items()):
            refresh_since(self.connection, object_id, self.video_id, since)
        self._changed_objects.clear()

    def amend(self, change: Callable[[Connection, int], list[int]]) -> None:
        """Make a change to this video that reads the memory, and returns its events' ids."""
        self.flush()
        self._news += change(self.connection, self.video_id)

    def hold(self, seconds: float) -> None:
        """Commit nothing for this long, short of the video's end."""
        self._held_until = monotonic() + seconds

    @property
    def has_events(self) -> bool:
        return bool(self._events or self._news)

    @property
    def has_news(self) -> bool:
        return bool(self._news)

    def beat(self, frames: int, time: float) -> list[Event]:
        """Write all that is pending, and commit if that is worth while."""
        self._gather()
        now = monotonic()
        behind = now - self._committed >= COMMIT_EVERY or time - self._kept >= MOST_AT_STAKE
        wanted = (self._events or behind) and now >= self._held_until
        return self.commit(frames, time) if wanted else []

    def commit(self, frames: int, duration: float, finished: bool = False) -> list[Event]:
        """Return the events since the last commit, which nothing can take back any more."""
        announced = self.prepare(frames, duration, finished)
        began = thread_time()  # unlike the wall clock, it does not count a suspended process
        if self.instead_of_commit and not finished:
            self.instead_of_commit()
            self._events, announced = announced, []
        else:
            self._save_checkpoint(announced, finished)
            self.connection.commit()
        self._kept, self._committed = duration, monotonic()
        if self.checkpoint:
            self.hold((thread_time() - began) / CHECKPOINT_SHARE)
        return announced

    def prepare(self, frames: int, duration: float, finished: bool = False) -> list[Event]:
        """Leave this video fit to be committed, and return the events that wait for that."""
        self._gather()
        self.change(videos, self.video_id, frames=frames, duration=duration, finished=finished)
        announced, self._events = self._events, []
        return announced

    def _save_checkpoint(self, announced: list[Event], finished: bool) -> None:
        if self.checkpoint:
            self.connection.execute(
                insert(checkpoints).prefix_with("OR REPLACE"),
                {
                    "video_id": self.video_id,
                    "events": [event.id for event in announced],
                    "state": b"" if finished else self.checkpoint(),
                },
            )

    def _gather(self) -> None:
        self.flush()
        self._events += events_by_id(self.connection, self._news) if self._news else []
        self._news = []

    def _write_boxes(self) -> None:
        if self._boxes:
            insert_boxes(self.connection, self._boxes)
            ends = [
                {"id": row_id, "label": label, "last_frame": box.frame, "last_time": box.time}
                for row_id, (label, box) in self._extents.items()
            ]
            update_rows(self.connection, sightings, ends)
            self._boxes, self._extents = [], {}

    def _camera(self, camera: str | int | None) -> int:
        if camera and isinstance(camera, str):
            return self._named(cameras, camera)
        own = select(cameras.c.id).where(cameras.c.id == camera)  # it goes with its last video
        return self.connection.scalar(own) or self.add(cameras)

    def _named(self, table: Table, name: str) -> int:
        known = self.connection.scalar(select(table.c.id).where(table.c.name == name))
        return known or self.add(table, name=name)
