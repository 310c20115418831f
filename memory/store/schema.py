"""The memory's tables. `docs/memory.md` describes them; a change here needs a migration."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    ColumnElement,
    Computed,
    Dialect,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    text,
    type_coerce,
)


class Fixed(TypeDecorator[float]):
    """A number kept as whole `1 / scale`ths, which takes a box from 78 bytes to under 40."""

    impl = Integer
    cache_ok = True

    def __init__(self, scale: int) -> None:
        super().__init__()
        self.scale = scale

    def process_bind_param(self, value: float | None, dialect: Dialect) -> int | None:
        return None if value is None else round(float(value) * self.scale)

    def process_result_value(self, value: int | None, dialect: Dialect) -> float | None:
        return None if value is None else value / self.scale


def unscaled(column: ColumnElement[Any]) -> ColumnElement[Any]:
    """The value of a `Fixed` column, for arithmetic and comparisons inside SQL."""
    assert isinstance(column.type, Fixed)
    return type_coerce(column, Integer) / float(column.type.scale)


class Array(TypeDecorator[Any]):
    """A flat array of `dtype` as a blob, read back as float32."""

    impl = LargeBinary
    cache_ok = True

    def __init__(self, dtype: str) -> None:
        super().__init__()
        self.dtype = dtype

    def process_bind_param(self, value: ArrayLike | None, dialect: Dialect) -> bytes | None:
        return None if value is None else np.asarray(value, self.dtype).tobytes()

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> NDArray | None:
        return None if value is None else np.frombuffer(value, self.dtype).astype(np.float32)


metadata = MetaData()


def _table(name: str, *columns: Any) -> Table:
    """A table whose ids are never reused."""
    key = Column("id", Integer, primary_key=True)
    return Table(name, metadata, key, *columns, sqlite_autoincrement=True)


def _owner(name: str, table: str, **options: Any) -> Column[int]:
    return Column(name, ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False, **options)


def _interval() -> list[Column[Any]]:
    return [
        *(Column(name, Integer, nullable=False) for name in ("first_frame", "last_frame")),
        *(Column(name, Float, nullable=False) for name in ("first_time", "last_time")),
    ]


_LATEST_END = text("(SELECT coalesce(max(coalesce(start + duration, follows)), 0) FROM videos)")

cameras = _table("cameras", Column("name", Text, unique=True))  # no name: one video's own

videos = _table(
    "videos",
    Column("camera_id", ForeignKey("cameras.id"), nullable=False),
    Column("fingerprint", Text, unique=True),  # of the file as first run; null for a stream
    Column("name", Text, nullable=False),
    Column("path", Text),
    Column("width", Integer, nullable=False),
    Column("height", Integer, nullable=False),
    Column("start", Float),  # clock time of the first frame, in seconds since 1970 UTC
    Column("frames", Integer, nullable=False, default=0),  # run so far
    Column("duration", Float, nullable=False, default=0),  # the time of the last of them
    Column("finished", Boolean, nullable=False, default=False),
    Column("settings", JSON),  # the config that it was run with
    # An undated video stands after all that were run before it: at the clock time where they end.
    Column("follows", Float, nullable=False, default=_LATEST_END),
    Column("position", Float, Computed("coalesce(start, follows)", persisted=True), index=True),
)

objects = _table(
    "objects",
    Column("label", Text, nullable=False, index=True),
    Column("name", Text, index=True),
    Column("provisional", Boolean, nullable=False, default=False),
    # A row outlives its object, so that an id once shown still resolves.
    Column("successor_id", ForeignKey("objects.id"), index=True),  # always a living or forgotten id
    Column("forgotten", Boolean, nullable=False, default=False),
)

sightings = _table(
    "sightings",
    _owner("video_id", "videos"),
    Column("object_id", ForeignKey("objects.id"), nullable=False),
    Column("label", Text, nullable=False),
    *_interval(),
    # The verdict as it now stands, which is that of the sighting's visit, and its evidence.
    Column("verdict", Text, nullable=False),
    Column("reason", Text),  # looks, continuity, place or correction; null: nothing matched
    Column("score", Float),  # of the match, or of the best candidate that fell short
    Column("threshold", Float),
    Column("candidates", JSON),  # the others, as [[object id, score], ...], runner-up first
    # The verdict as first given, and when.
    Column("first_verdict", Text, nullable=False),
    Column("first_object_id", Integer, nullable=False),
    Column("decided_time", Float, nullable=False),
    Index("ix_sightings_object", "object_id", "video_id", "first_time"),
    Index("ix_sightings_video", "video_id", "first_time", "last_time", "object_id"),
    Index("ix_sightings_verdict", "verdict", "object_id"),
)

boxes = Table(
    "boxes",
    metadata,
    _owner("sighting_id", "sightings", primary_key=True),
    Column("frame", Integer, primary_key=True),
    Column("time", Fixed(1_000_000), nullable=False),
    *(Column(edge, Fixed(10), nullable=False) for edge in ("left", "top", "right", "bottom")),
    Column("score", Fixed(100), nullable=False),
    Column("carried", Boolean, nullable=False),
    Column("keypoints", Array("<f4")),  # x, y, x, y, ...
    sqlite_with_rowid=False,
)

spaces = _table("spaces", Column("name", Text, nullable=False, unique=True))

views = _table(
    "views",
    _owner("sighting_id", "sightings", index=True),
    Column("frame", Integer, nullable=False),
    Column("time", Float, nullable=False),
    Column("quality", Float, nullable=False),  # 0 to 1; its weight among the sighting's views
    Column("space_id", ForeignKey("spaces.id"), nullable=False, index=True),
    Column("vector", Array("<f2"), nullable=False),
    Column("query_space_id", ForeignKey("spaces.id")),
    Column("query", Array("<f2")),
    Column("crop", LargeBinary, nullable=False),  # JPEG; last, so that other reads skip it
)

# What the approximate index of a large space needs beyond its views. Derived, so it may be deleted.
indexes = Table(
    "indexes",
    metadata,
    _owner("space_id", "spaces", primary_key=True),
    Column("views", Integer, nullable=False),  # in the space when it was trained
    Column("digest", Text),  # SHA-256 of its file, once saved
    Column("newest_view", Integer),  # the last id in that file
    Column("codebook", Array("<f2"), nullable=False),
)

# States and relations belong to sightings, so they follow a sighting to whichever object owns it.
states = _table(
    "states",
    _owner("sighting_id", "sightings", index=True),
    Column("state", Text, nullable=False),  # still, moving, held or in_zone
    Column("zone", Text),
    *_interval(),
    Index("ix_states_state", "state", "sighting_id"),
    Index("ix_states_zone", "zone", "sighting_id"),
)

relations = _table(
    "relations",
    _owner("sighting_id", "sightings", index=True),
    Column("relation", Text, nullable=False, index=True),  # see RELATIONS; or a caller's own
    _owner("other_sighting_id", "sightings", index=True),
    *_interval(),
)

events = _table(
    "events",
    Column("type", Text, nullable=False),
    Column("object_id", Integer, nullable=False, index=True),  # as announced; it may have merged
    _owner("sighting_id", "sightings", index=True),
    _owner("video_id", "videos"),
    Column("frame", Integer, nullable=False),
    Column("time", Float, nullable=False),
    Column("detail", JSON, nullable=False),
    Index("ix_events_video", "video_id", "time"),
    Index("ix_events_type", "type", "video_id", "time"),
)

# A person's word that the thing at one spot of a video is this object. It names no sighting, so it
# outlives a redo of the video.
corrections = _table(
    "corrections",
    Column("kind", Text, nullable=False),  # name, merge, split or settle
    Column("object_id", ForeignKey("objects.id"), nullable=False, index=True),
    Column("name", Text),  # the object's, kept here for when a redo takes all its sightings
    Column("apart_from_id", ForeignKey("objects.id")),  # an object that it is not
    Column("fingerprint", Text, index=True),  # null if the video has none, or was forgotten
    Column("time", Float),
    Column("box", JSON(none_as_null=True)),  # left, top, right, bottom
)

# What a person has had forgotten of a file, so that running it again does not bring that back.
erasures = _table(
    "erasures",
    Column("fingerprint", Text, nullable=False, index=True),
    Column("video_id", Integer, nullable=False),  # that the file had then
    Column("until", Float, nullable=False),  # the time in the video at which it ends
    Column("whole", Boolean, nullable=False, default=False),  # nothing of the file was left
    Column("trajectory", Array("<f4")),  # time, left, top, right, bottom, ...; null: everywhere
)

# Each file that a recording has been, as it grew. A row outlives its video, as an erasure does.
file_versions = Table(
    "file_versions",
    metadata,
    Column("fingerprint", Text, primary_key=True),
    Column("original", Text, nullable=False, index=True),  # the fingerprint in the other tables
    Column("opening", Integer, nullable=False, index=True),  # the first of the checksums
    Column("packets", Integer, nullable=False),
    Column("checksums", LargeBinary, nullable=False),
)

# Redos of several videos that have not come to their end.
redo_batches = Table(
    "redo_batches",
    metadata,
    Column("key", Text, primary_key=True),  # a hash of the command's paths and settings
    Column("newest_video", Integer, nullable=False),  # the highest id when it first began
)

# What it takes to resume a video exactly, as of its last commit. Any row may be discarded.
checkpoints = Table(
    "checkpoints",
    metadata,
    _owner("video_id", "videos", primary_key=True),
    Column(
        "events", JSON, nullable=False
    ),  # ids of the last announced, which nobody may have heard
    Column("overtaken", Boolean, nullable=False, default=False),  # another video was run since
    Column("state", LargeBinary, nullable=False),  # the run's own; holds crops and vectors
)
