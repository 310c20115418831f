"""`Memory`: everything that can be asked of a memory, or put right in it."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, Unpack

from sqlalchemy import Connection

from resight.configs import ResightError
from resight.memory.corrections import edits
from resight.memory.maintenance import forgetting
from resight.memory.maintenance.integrity import back_up, find_problems
from resight.memory.queries import evidence, listings
from resight.memory.queries.events import list_events
from resight.memory.queries.exports import Export
from resight.memory.queries.filters import Filters, Scope, resolve
from resight.memory.queries.history import list_sightings, read_history
from resight.memory.queries.instants import find_instant
from resight.memory.queries.lookup import (
    Which,
    WhichVideo,
    dormant_objects,
    find_object,
    find_video,
    find_word,
)
from resight.memory.queries.scene import list_scene
from resight.memory.queries.sql import run_sql
from resight.memory.records import (
    EVENTS,
    Box,
    Event,
    Forgotten,
    History,
    Object,
    Overview,
    Sighting,
    Unsure,
    Video,
    View,
    Whereabouts,
)
from resight.memory.store.database import reader, writing
from resight.memory.store.timeline import BATCH
from resight.memory.store.times import When, parse_duration


class Memory:
    """One memory file. It holds nothing open between calls, and any thread may use it.

    Each call sees what had been committed when it began, also while a run is writing. Listings
    are lazy. They give at most `limit` records, and go on `after` the record with that id.
    """

    def __init__(self, path: str | Path = "resight.db") -> None:
        self.path = Path(path).expanduser().absolute()
        self._engine = reader(self.path)

    def videos(self, *, limit: int | None = None, after: int | None = None) -> Iterator[Video]:
        """Earliest first."""
        return self._stream(lambda c: listings.list_videos(c, limit, after), limit)

    def video(self, which: WhichVideo | None = None) -> Video:
        return self._ask(lambda c: listings.get_video(c, find_video(c, which).id))

    def overview(self) -> Overview:
        """The words that the filters can take in this memory, with counts of its objects."""
        return self._ask(listings.overview)

    def video_names(self) -> dict[int, str]:
        """Each video's name by its id, which is what a moment holds."""
        return self._ask(listings.video_names)

    def objects(
        self, *, limit: int | None = None, after: int | None = None, **filters: Unpack[Filters]
    ) -> Iterator[Object]:
        """By id. Filters choose the objects; visits and times still cover their whole lives."""
        return self._stream(
            lambda c: listings.list_objects(c, resolve(c, filters), limit, after), limit
        )

    def object(self, which: Which) -> Object:
        (found,) = self.objects(object=which)
        return found

    def is_dormant(self, which: Which) -> bool:
        """Whether a redo left this corrected object without sightings. `forget` still takes it."""
        return self._ask(lambda c: bool(dormant_objects(c, which)))

    def unsure(
        self, *, limit: int | None = None, after: int | None = None, **scope: Unpack[Scope]
    ) -> Iterator[Unsure]:
        """The provisional objects, each with the candidates that it might be."""
        return self._stream(
            lambda c: listings.list_unsure(c, resolve(c, scope, Scope), limit, after), limit
        )

    def events(
        self,
        *,
        type: str | Collection[str] | None = None,
        limit: int | None = None,
        after: int | None = None,
        **filters: Unpack[Filters],
    ) -> Iterator[Event]:
        """Video by video, earliest first."""
        typed = [type] if isinstance(type, str) else type or ()
        types = [find_word("event type", word, EVENTS) for word in typed]
        return self._stream(
            lambda c: list_events(c, resolve(c, filters), types, limit, after), limit
        )

    def history(self, which: Which, *, limit: int | None = None, skip: int = 0) -> History:
        """An object's life, or its latest `limit` visits after leaving out the latest `skip`."""
        _check_counts(limit, skip)
        return self._ask(lambda c: read_history(c, find_object(c, which), limit, skip))

    def at(
        self,
        time: When | None = None,
        video: WhichVideo | None = None,
        *,
        label: str | None = None,
        limit: int | None = None,
        after: int | None = None,
    ) -> Iterator[Whereabouts]:
        """The scene at a clock time, at a time in a video, or now: first what is in view."""

        def scene(connection: Connection) -> Iterator[Whereabouts]:
            instant = find_instant(connection, time, video)
            selection = resolve(connection, {"label": label})
            return list_scene(connection, instant, selection, limit, after)

        return self._stream(scene, limit)

    def sightings(
        self,
        which: Which,
        *,
        ids: Collection[int] = (),
        limit: int | None = None,
        after: int | None = None,
    ) -> Iterator[Sighting]:
        """An object's sightings, or those with these `ids`, earliest first, with their evidence."""
        return self._stream(
            lambda c: list_sightings(c, find_object(c, which), ids, limit, after), limit
        )

    def views(self, which: Which, *, limit: int | None = None) -> list[View]:
        """An object's views, best first."""
        _check_counts(limit)
        return self._ask(lambda c: evidence.best_views(c, find_object(c, which), limit))

    def crop(self, view_id: int) -> bytes:
        """A view's picture, as JPEG."""
        return self._ask(lambda c: evidence.read_crop(c, view_id))

    def boxes(self, video: WhichVideo, frame: int) -> list[Box]:
        return self._ask(lambda c: evidence.boxes_in_frame(c, find_video(c, video).id, frame))

    def sql(
        self, query: str, parameters: Sequence[Any] | Mapping[str, Any] = ()
    ) -> tuple[tuple[str, ...], Iterator[tuple[Any, ...]]]:
        """The column names and rows of one SELECT over the documented views."""
        rows = self._stream(lambda c: run_sql(c, query, parameters))
        return next(rows), rows

    def export(
        self, format: str, *, every: str | float | None = None, **scope: Unpack[Scope]
    ) -> Iterator[str]:
        """Text for `writelines`, in the format mot, csv, jsonl, coco or vectors."""
        period = None if every is None else parse_duration(every)
        return self._stream(lambda c: Export(c, resolve(c, scope, Scope), period).lines(format))

    def export_crops(self, folder: str | Path, **scope: Unpack[Scope]) -> int:
        """Save views as JPEG files, in a folder for each object, and return how many."""
        return self._ask(lambda c: Export(c, resolve(c, scope, Scope)).save_crops(Path(folder)))

    def name(self, which: Which, name: str | None) -> Object:
        """Name an object, or take its name away. No two objects share a name."""
        with writing(self.path) as connection:
            object_id = find_object(connection, which)
            edits.name_object(connection, object_id, name)
        return self.object(object_id)

    def merge(self, which: Which, into: Which) -> Object:
        """Two objects are one. Refused if they are ever in view together."""
        with writing(self.path) as connection:
            target = find_object(connection, into)
            edits.merge(connection, find_object(connection, which), target)
        return self.object(target)

    def split(
        self,
        which: Which,
        sightings: Collection[int] = (),
        *,
        video: WhichVideo | None = None,
        since: When | None = None,
        until: When | None = None,
        into: Which | None = None,
    ) -> Object:
        """Move some sightings, or a stretch of time, to a new object or `into` another."""
        if bool(sightings) != (video is None and since is None and until is None):
            raise ResightError("say what to split off: either sightings, or a video and times")
        with writing(self.path) as connection:
            source = find_object(connection, which)
            target = None if into is None else find_object(connection, into)
            if not sightings:
                stretch = resolve(connection, {"video": video, "since": since, "until": until})
                sightings = edits.sightings_within(connection, source, stretch)
            owner = edits.split(connection, source, sightings, target)
        return self.object(owner)

    def settle(self, which: Which, same_as: Which | None = None) -> Object:
        """An unsure object is the `same_as` another, or else new."""
        with writing(self.path) as connection:
            target = None if same_as is None else find_object(connection, same_as)
            object_id = find_object(connection, which)
            edits.settle(connection, object_id, target)
        return self.object(object_id)

    def forget(
        self,
        which: Which | None = None,
        *,
        video: WhichVideo | None = None,
        before: When | None = None,
    ) -> Forgotten:
        """Erase an object, a video, or all before a clock time, then `wipe`.

        Running the same files again does not bring it back, unless the run is told to `unforget`.
        """
        with writing(self.path) as connection:
            if which is not None and video is before is None:
                gone = forgetting.forget_object(connection, which)
            elif video is not None and which is before is None:
                gone = forgetting.forget_video(connection, find_video(connection, video).id)
            elif before is not None and which is video is None:
                gone = forgetting.forget_before(connection, before)
            else:
                raise ResightError("say what to forget: one of an object, a video or a date")
            forgetting.wipe(connection)
        return gone

    def wipe(self) -> None:
        """Rewrite the file, so that nothing deleted lingers in it."""
        with writing(self.path) as connection:
            forgetting.wipe(connection)

    def check(self) -> list[str]:
        """What is wrong with the file or its rows, a line each. Empty for a sound memory."""
        return self._ask(lambda c: list(find_problems(c)))

    def backup(self, destination: str | Path) -> None:
        """Copy the memory to a new file, even while a run is writing."""
        self._ask(lambda c: back_up(c, Path(destination).expanduser()))

    def _ask[T](self, question: Callable[[Connection], T]) -> T:
        with self._engine.connect() as connection:
            return question(connection)

    def _stream[T](
        self, question: Callable[[Connection], Iterable[T]], limit: int | None = None
    ) -> Iterator[T]:
        def answers() -> Iterator[T]:
            with self._engine.connect() as connection:
                yield from question(connection)

        _check_counts(limit)
        rest = answers()
        # Bad input fails here, not at the first `next`, and a short answer holds nothing open.
        return chain(list(islice(rest, BATCH)), rest)


def _check_counts(*counts: int | None) -> None:
    if any(count is not None and count < 0 for count in counts):
        raise ResightError("limit and skip cannot be negative")
