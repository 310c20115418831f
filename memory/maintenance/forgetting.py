"""Forgetting for good: the bytes leave the memory's file, its log and its index."""

import json
import logging
import sqlite3
from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, delete, func, literal, select, true, update

from resight.configs import ResightError
from resight.memory.corrections.anchors import lift_anchors, lift_anchors_before
from resight.memory.corrections.cutting import cut_all
from resight.memory.index.files import discard_indexes
from resight.memory.maintenance.erasures import erase_object, erase_until
from resight.memory.queries.filters import require_clock
from resight.memory.queries.instants import FOREVER
from resight.memory.queries.lookup import Which, dormant_objects, find_object
from resight.memory.records import Forgotten
from resight.memory.store.checkpoints import discard_checkpoints
from resight.memory.store.database import driver, path_of
from resight.memory.store.objects import refresh_objects
from resight.memory.store.schema import cameras, corrections, events, objects, sightings, videos
from resight.memory.store.times import When, parse_time
from resight.memory.writing.journal import discard_journal

log = logging.getLogger(__name__)


def forget_object(connection: Connection, which: Which) -> Forgotten:
    if dormant := dormant_objects(connection, which):
        _remove_traces(connection, dormant)
        return Forgotten(len(dormant), 0, 0)
    object_id = find_object(connection, which)
    erase_object(connection, object_id)
    return forget_sightings(connection, sightings.c.object_id == object_id, [])


def forget_video(connection: Connection, video_id: int) -> Forgotten:
    erase_until(connection, literal(FOREVER), true(), videos.c.id == video_id)
    return forget_sightings(connection, sightings.c.video_id == video_id, [video_id])


def forget_before(connection: Connection, when: When) -> Forgotten:
    """A video or a sighting that runs across that time keeps its later part."""
    clock = parse_time(when)
    if not isinstance(clock, datetime):
        raise ResightError(f"{when!r} is not a date; give one such as 2026-03-01")
    require_clock(connection)
    if undated := connection.scalar(select(func.count()).where(videos.c.start.is_(None))):
        log.warning("%d undated videos are kept; forget those with --video", undated)

    time = clock.timestamp() - videos.c.start
    cut_all(connection, time)
    lift_anchors_before(connection, time)
    erase_until(connection, time, videos.c.finished & (videos.c.duration < time), time > 0)
    early = select(sightings.c.id).join(videos).where(sightings.c.last_time < time).correlate(None)
    over = connection.scalars(select(videos.c.id).where(videos.c.duration < time)).all()
    return forget_sightings(connection, sightings.c.id.in_(early), over)


def wipe(connection: Connection) -> None:
    """Commit, then rebuild the file, where deleted rows would linger, and empty the log."""
    discard_indexes(connection)
    discard_journal(path_of(connection))
    _drop_unanchored_corrections(connection)
    connection.commit()
    raw = driver(connection)  # SQLAlchemy would open a transaction
    try:
        raw.execute("VACUUM")
    except sqlite3.OperationalError as error:
        raise ResightError(
            f"forgotten, but not yet wiped from the file ({error}); "
            "free as much space as the memory takes, then run `resight forget --wipe`"
        ) from None
    blocked, *_ = raw.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if blocked:
        raise ResightError(
            "forgotten, but not yet wiped from the file, which another program is reading; "
            "close that, then run `resight forget --wipe`"
        )


def forget_sightings(
    connection: Connection, chosen: ColumnElement[bool], video_ids: Collection[int]
) -> Forgotten:
    owners = connection.scalars(select(sightings.c.object_id).where(chosen).distinct()).all()
    count = connection.execute(delete(sightings).where(chosen)).rowcount
    for video_id in video_ids:
        this = videos.c.id == video_id
        film = select(videos.c.fingerprint).where(this).scalar_subquery()
        lift_anchors(connection, corrections.c.fingerprint == film)
        connection.execute(delete(videos).where(this))
    connection.execute(delete(cameras).where(cameras.c.id.not_in(select(videos.c.camera_id))))

    dead = select(func.count()).where(objects.c.forgotten)
    already = connection.scalar(dead) or 0
    refresh_objects(connection, owners)
    _remove_traces(connection, owners)
    discard_checkpoints(connection)
    return Forgotten((connection.scalar(dead) or 0) - already, count, len(video_ids))


def _remove_traces(connection: Connection, owners: Collection[int]) -> None:
    """Of an object with no sightings left, only the bare id stays."""
    # As JSON, because there may be more ids than a statement takes parameters.
    listed = select(func.json_each(json.dumps(list(owners))).table_valued("value"))
    gone = select(objects.c.id).where(objects.c.id.in_(listed), objects.c.forgotten).correlate(None)
    aliases = objects.c.id.in_(gone) | objects.c.successor_id.in_(gone)
    connection.execute(update(objects).where(aliases).values(label=""))
    connection.execute(delete(corrections).where(corrections.c.object_id.in_(gone)))
    _drop_unanchored_corrections(connection)
    other = events.c.detail["other_object_id"].as_integer()
    about = other.in_(select(objects.c.id).where(aliases))
    connection.execute(delete(events).where(events.c.type == "relation", about))


def _drop_unanchored_corrections(connection: Connection) -> None:
    """Those of objects that a redo left without sightings, and that no anchor can bring back."""
    dormant = corrections.c.object_id.in_(select(objects.c.id).where(objects.c.forgotten))
    connection.execute(delete(corrections).where(corrections.c.fingerprint.is_(None), dormant))
