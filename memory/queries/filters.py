"""The filters that listings share, as conditions on objects and on their sightings."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypedDict

from sqlalchemy import ColumnElement, Connection, FromClause, func, literal, select

from resight.configs import ResightError
from resight.memory.queries.lookup import (
    Which,
    WhichVideo,
    find_labels,
    find_object,
    find_stored,
    find_video,
    find_word,
    names,
    relation_names,
)
from resight.memory.records import STATES, VERDICTS
from resight.memory.store.schema import objects, states, videos
from resight.memory.store.times import ROUNDING, When, parse_time

Condition = ColumnElement[bool]


class Scope(TypedDict, total=False):
    """Which objects, and when."""

    object: Which | None
    label: str | None
    name: str | None
    video: WhichVideo | None
    since: When | None
    until: When | None


class Filters(Scope, total=False):
    """All that are given must hold, for one and the same sighting."""

    verdict: str | None
    zone: str | None
    state: str | None
    relation: str | None


@dataclass(frozen=True)
class Selection:
    """`Filters`, checked against one memory."""

    object_id: int | None
    labels: tuple[str, ...] | None  # every stored spelling of the one asked for
    video_id: int | None
    since: ColumnElement[float] | None  # as a time in each row of `videos`
    until: ColumnElement[float] | None
    verdict: str | None
    zone: str | None
    state: str | None
    relation: str | None

    def on_objects(self) -> list[Condition]:
        labelled = [objects.c.label.in_(self.labels)] if self.labels else []
        return equal((objects.c.id, self.object_id)) + labelled

    def on_videos(self) -> list[Condition]:
        return equal((videos.c.id, self.video_id)) + self.during(literal(0), videos.c.duration)

    def during(self, first: ColumnElement[Any], last: ColumnElement[Any]) -> list[Condition]:
        """Times from `first` to `last` reach into the range asked for."""
        return [
            *([] if self.since is None else [last >= self.since - ROUNDING]),
            *([] if self.until is None else [first <= self.until + ROUNDING]),
        ]

    def overlaps(self, table: FromClause) -> list[Condition]:
        return self.during(table.c.first_time, table.c.last_time)


def resolve(
    connection: Connection, filters: Mapping[str, Any], allowed: type = Filters
) -> Selection:
    def word(key: str, known: tuple[str, ...]) -> str | None:
        typed = filters.get(key)
        return None if typed is None else find_word(key, str(typed), known)

    given = {key: value for key, value in filters.items() if value is not None}
    for key in given:
        find_word("filter", key, allowed.__annotations__)

    object_ids = {find_object(connection, given["object"])} if "object" in given else set()
    if "name" in given:
        name = find_stored(connection, objects.c.name, given["name"])
        object_ids.add(names(connection)[name])
    if len(object_ids) > 1:
        raise ResightError(f"{given['name']!r} is not object {given['object']}; give one of them")

    times = {
        key: parse_time(given[key], end_of_day=key == "until")
        for key in ("since", "until")
        if key in given
    }
    in_a_video = "video" in given or any(isinstance(time, float) for time in times.values())
    video_id = find_video(connection, given.get("video")).id if in_a_video else None
    bounds = {key: _in_each_video(connection, time) for key, time in times.items()}

    label, zone, relation = given.get("label"), given.get("zone"), given.get("relation")
    return Selection(
        object_id=min(object_ids, default=None),
        labels=None if label is None else find_labels(connection, label),
        video_id=video_id,
        since=bounds.get("since"),
        until=bounds.get("until"),
        verdict=word("verdict", VERDICTS),
        zone=None if zone is None else find_stored(connection, states.c.zone, zone),
        state=word("state", STATES),
        relation=None
        if relation is None
        else find_word("relation", str(relation), relation_names(connection)),
    )


def require_clock(connection: Connection) -> None:
    if not connection.scalar(select(func.count(videos.c.start))):
        raise ResightError(
            "no video in this memory is dated; give a time in a video, such as 1:30, "
            "or run it with --set source.start=DATE"
        )


def equal(*pairs: tuple[ColumnElement[Any], object]) -> list[Condition]:
    return [column == value for column, value in pairs if value is not None]


def _in_each_video(connection: Connection, time: float | datetime) -> ColumnElement[float]:
    if isinstance(time, float):
        return literal(time)
    require_clock(connection)
    return time.timestamp() - videos.c.start  # null, and so no match, in an undated video
