"""Checking a memory, and copying one that may be in use."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Select, func, select

from resight.common.outputs import OWNER_ONLY, check_distinct, never, replacing
from resight.configs import ResightError
from resight.memory.queries.lookup import LIVING
from resight.memory.store.database import driver, path_of
from resight.memory.store.files import reserved_paths
from resight.memory.store.schema import boxes, objects, sightings, videos, views

EXAMPLES = 5  # ids given for each broken rule
JPEG = b"\xff\xd8"  # how one starts


def find_problems(connection: Connection) -> Iterator[str]:
    """Damage to the file, or else the rules of the memory that its rows break."""
    try:
        damage = connection.exec_driver_sql("PRAGMA integrity_check").scalars().all()
    except ResightError as error:  # too damaged for SQLite to say how
        yield str(error)
        return
    if damage != ["ok"]:
        yield from (f"the file is damaged: {' '.join(line.split())}" for line in damage[:EXAMPLES])
        return
    orphans = connection.exec_driver_sql("PRAGMA foreign_key_check")
    for table, parent in sorted({(row[0], row[2]) for row in orphans}):
        yield f"some {table} refer to {parent} that are missing"
    for problem, query in _rules().items():
        if ids := connection.scalars(query.distinct()).all():
            more = f" and {len(ids) - EXAMPLES} more" if ids[EXAMPLES:] else ""
            yield f"{problem}: {', '.join(map(str, ids[:EXAMPLES]))}{more}"


def back_up(connection: Connection, destination: Path) -> None:
    """Copy one consistent state. The destination appears whole or not at all."""
    if destination.exists():
        raise ResightError(f"{destination} already exists; name a new file")
    check_distinct(destination, reserved_paths(path_of(connection)))
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with replacing(destination, "a backup", never) as draft:
            draft.touch(OWNER_ONLY)
            with closing(sqlite3.connect(draft)) as copy:
                driver(connection).backup(copy)
    except (OSError, sqlite3.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ResightError(f"cannot back up to {destination}: {cause}; try another place") from None


def _rules() -> dict[str, Select[Any]]:
    successor = objects.alias()
    owns = select(sightings.c.id).where(sightings.c.object_id == objects.c.id).exists()
    own_boxes = boxes.c.sighting_id == sightings.c.id
    first = select(func.min(boxes.c.frame)).where(own_boxes).scalar_subquery()
    last = select(func.max(boxes.c.frame)).where(own_boxes).scalar_subquery()
    previous_end = func.lag(sightings.c.last_frame).over(
        partition_by=sightings.c["object_id", "video_id"], order_by=sightings.c.first_frame
    )
    gaps = select(sightings.c.object_id, (sightings.c.first_frame - previous_end).label("frames"))
    gap = gaps.subquery()
    return {
        "objects with no sighting": select(objects.c.id).where(LIVING, ~owns),
        "merged or forgotten objects with sightings": select(objects.c.id).where(~LIVING, owns),
        "ids that lead to another merged id": select(objects.c.id)
        .join(successor, successor.c.id == objects.c.successor_id)
        .where(successor.c.successor_id.is_not(None)),
        "objects in two places at once": select(gap.c.object_id).where(gap.c.frames <= 0),
        "sightings that do not start and end with their boxes": select(sightings.c.id).where(
            sightings.c.first_frame.is_not(first) | sightings.c.last_frame.is_not(last)
        ),
        "sightings that outlast their video": select(sightings.c.id)
        .join(videos)
        .where(sightings.c.last_frame > videos.c.frames),
        "spaces with vectors of different lengths": select(views.c.space_id)
        .group_by(views.c.space_id)
        .having(func.count(func.length(views.c.vector).distinct()) > 1),
        "views whose crop is not a JPEG": select(views.c.id).where(
            func.substr(views.c.crop, 1, len(JPEG)) != JPEG
        ),
    }
