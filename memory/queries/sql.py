"""A person's own SQL, over views that hide how things are stored. `docs/memory.md` lists them."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, literal_column

from resight.common.errors import ResightError, suggest
from resight.memory.store.database import driver
from resight.memory.store.schema import Fixed, boxes
from resight.memory.store.visits import ends_visit

SIGNAL_STEPS = 100_000  # of SQLite's, between checks for a Ctrl-C

_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)


def _clock(time: str) -> str:
    return f"strftime('%Y-%m-%dT%H:%M:%fZ', v.start + {time}, 'unixepoch')"


def _span(row: str) -> str:
    return f"""v.id AS video, {row}.first_frame, {row}.last_frame, {row}.first_time,
        {row}.last_time, {_clock(f"{row}.first_time")} AS first_clock,
        {_clock(f"{row}.last_time")} AS last_clock, {row}.last_time - {row}.first_time AS seconds"""


def _real(name: str) -> str:
    kind = boxes.c[name].type
    assert isinstance(kind, Fixed)
    return f'b."{name}" / {kind.scale}.0'


def _via(row: str) -> str:
    return f"""JOIN main.sightings s ON s.id = {row}.sighting_id
        JOIN main.videos v ON v.id = s.video_id"""


_OPENS_VISIT = ends_visit(literal_column("first_time - lag(last_time) OVER own")).compile(
    compile_kwargs={"literal_binds": True}
)
_EDGES = ", ".join(f'{_real(name)} AS "{name}"' for name in ("left", "top", "right", "bottom"))

# Temporary views are found before tables, so each takes the plain name of the table behind it.
VIEWS = {
    "videos": f"""SELECT v.id, v.name, path, c.name AS camera, width, height, frames, duration,
        {_clock("0")} AS start, finished
        FROM main.videos v JOIN main.cameras c ON c.id = camera_id""",
    "objects": """SELECT id, label, name, provisional FROM main.objects
        WHERE successor_id IS NULL AND NOT forgotten""",
    "sightings": f"""SELECT s.id, object_id, label, {_span("s")}, verdict, reason, score, threshold
        FROM main.sightings s JOIN main.videos v ON v.id = video_id""",
    "visits": f"""WITH marked AS (
            SELECT *, {_OPENS_VISIT} AS opens
            FROM main.sightings WINDOW own AS (PARTITION BY object_id, video_id ORDER BY first_time)
        ), numbered AS (
            SELECT *, total(opens) OVER (PARTITION BY object_id, video_id ORDER BY first_time) AS n
            FROM marked
        ), joined AS (
            SELECT object_id, video_id, min(verdict) AS verdict, count(*) AS sightings,
                min(first_frame) AS first_frame, max(last_frame) AS last_frame,
                min(first_time) AS first_time, max(last_time) AS last_time
            FROM numbered GROUP BY object_id, video_id, n
        )
        SELECT object_id, {_span("j")}, verdict, sightings
        FROM joined j JOIN main.videos v ON v.id = video_id""",
    "boxes": f"""SELECT object_id, sighting_id, v.id AS video, frame, {_real("time")} AS time,
        {_clock(_real("time"))} AS clock, {_EDGES}, {_real("score")} AS score, carried
        FROM main.boxes b {_via("b")}""",
    "views": f"""SELECT w.id, object_id, sighting_id, v.id AS video, frame, time, quality,
        p.name AS space FROM main.views w {_via("w")} JOIN main.spaces p ON p.id = space_id""",
    "states": f"""SELECT object_id, sighting_id, state, zone, {_span("t")}
        FROM main.states t {_via("t")}""",
    "relations": f"""SELECT s.object_id, relation, o.object_id AS other_object_id, {_span("r")}
        FROM main.relations r {_via("r")} JOIN main.sightings o ON o.id = other_sighting_id""",
    "events": f"""SELECT e.id, type, iif(o.forgotten, s.object_id, o.id) AS object_id,
        e.object_id AS announced_object_id, sighting_id, v.id AS video, frame, time,
        {_clock("time")} AS clock, detail
        FROM main.events e {_via("e")} JOIN main.objects a ON a.id = e.object_id
        JOIN main.objects o ON o.id = coalesce(a.successor_id, a.id)""",
}


def run_sql(
    connection: Connection, query: str, parameters: Sequence[Any] | Mapping[str, Any]
) -> Iterator[tuple[Any, ...]]:
    """Yield the column names, then each row. It uses up the connection."""
    raw = driver(connection)
    raw.execute("PRAGMA query_only = OFF")  # it forbids even temporary views
    for name, definition in VIEWS.items():
        raw.execute(f"CREATE TEMP VIEW {name} AS {definition}")
    raw.execute("PRAGMA query_only = ON")
    # `query_only` alone would allow ATTACH, VACUUM INTO, and switching itself off.
    raw.set_authorizer(
        lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
    )
    raw.set_progress_handler(lambda: 0, SIGNAL_STEPS)
    try:
        cursor = raw.execute(query, parameters)
        if cursor.description is None:
            raise ResightError("the query is empty; try SELECT * FROM objects")
        yield _distinct([column[0] for column in cursor.description])
        yield from cursor
    except (sqlite3.Error, UnicodeEncodeError) as error:
        raise _explain(error) from None


def _distinct(names: list[str]) -> tuple[str, ...]:
    """A join's second `id` becomes `id:2`, so that no column is lost from JSON."""
    return tuple(
        f"{name}:{names[:index].count(name) + 1}" if name in names[:index] else name
        for index, name in enumerate(names)
    )


def _explain(error: Exception) -> BaseException:
    message = " ".join(str(error).split())
    if message == "interrupted":
        return KeyboardInterrupt()
    if "authoriz" in message or "because it is a view" in message:
        return ResightError("sql only reads; change a memory with name, merge, split or forget")
    if message.startswith("no such table: "):
        return ResightError(f"{message}; {suggest(message.rpartition(' ')[2], VIEWS)}")
    return ResightError(f"the query failed: {message.rstrip('.')}; docs/memory.md lists the views")
