"""How fast does a large memory answer?

    python -m benchmarks.memory.queries FILE

FILE is generated if need be: 100,000 objects in 200 one-hour videos, with 10 million boxes.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import insert

from resight.memory import Memory, to_json
from resight.memory.store import Connection, schema
from resight.memory.store.database import writing

VIDEOS, NEW_EACH = 200, 500  # objects that each video brings
HOUR, FPS, FRAMES = 3600, 10, 33  # the last for each sighting
REGULARS = 10  # the first objects, which are in every video
START = datetime(2026, 3, 1, tzinfo=UTC).timestamp()
LABELS = {"person": 600, "car": 300, "cup": 99, "kite": 1}  # by weight
PAGE = 100  # records
REPEATS = 5

SPAN = "first_frame, last_frame, first_time, last_time"
DERIVED = f"""
    WITH RECURSIVE step(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM step WHERE n < {FRAMES - 1})
    INSERT INTO boxes SELECT id, first_frame + n, (first_frame + n - 1) * {10**6 // FPS},
        1000 + n, 2000, 1500 + n, 3000, 90, n % 2, NULL FROM sightings CROSS JOIN step;
    INSERT INTO states (sighting_id, state, {SPAN})
        SELECT id, iif(id % 500, iif(id % 2, 'still', 'moving'), 'held'), {SPAN} FROM sightings;
    INSERT INTO states (sighting_id, state, zone, {SPAN})
        SELECT id, 'in_zone', iif(id % 3000, 'door', 'safe'), {SPAN} FROM sightings
        WHERE id % 3 = 0;
    INSERT INTO relations (sighting_id, relation, other_sighting_id, {SPAN})
        SELECT id, iif(id % 400, 'near', 'holds'), id - 1, {SPAN} FROM sightings WHERE id % 4 = 0;
    INSERT INTO events (type, object_id, sighting_id, video_id, frame, time, detail)
        SELECT verdict, object_id, id, video_id, first_frame, first_time,
            json_object('score', score, 'runner_up', candidates ->> '$[0][0]') FROM sightings
        UNION ALL SELECT 'left', object_id, id, video_id, last_frame, last_time, '{{}}'
            FROM sightings
        UNION ALL SELECT 'state', object_id, s.id, video_id, t.first_frame, t.first_time,
            json_object('state', state, 'zone', zone, 'active', json('true'))
            FROM states t JOIN sightings s ON s.id = sighting_id
        UNION ALL SELECT 'relation', object_id, s.id, video_id, r.first_frame, r.first_time,
            json_object('relation', relation, 'active', json('true'), 'other_object_id',
                (SELECT object_id FROM sightings WHERE id = other_sighting_id))
            FROM relations r JOIN sightings s ON s.id = sighting_id
        ORDER BY 4, 6
"""


def generate(connection: Connection) -> None:
    chance = random.Random(0)
    connection.execute(insert(schema.cameras))
    size = {"width": 640, "height": 480, "frames": HOUR * FPS + 1, "duration": HOUR}
    for video in range(1, VIDEOS + 1):
        film = {"name": f"{video}.mp4", "start": START + (video - 1) * HOUR, "finished": True}
        connection.execute(insert(schema.videos), {"camera_id": 1, **film, **size})
        labels = chance.choices(list(LABELS), list(LABELS.values()), k=NEW_EACH)
        new = [{"label": label, "provisional": chance.random() < 0.01} for label in labels]
        connection.execute(insert(schema.objects), new)

        first_id = (video - 1) * NEW_EACH + 1
        rows = []
        for object_id, values in enumerate(new, first_id):
            verdict = "unsure" if values["provisional"] else "new"
            rows += _visit(chance, video, object_id, verdict, 2, (0, HOUR // 2))
        # Others return, from the last few videos or from this one.
        recent = range(max(REGULARS + 1, first_id - 5 * NEW_EACH), first_id + NEW_EACH)
        for object_id in [*range(1, REGULARS + 1), *chance.sample(recent, NEW_EACH - REGULARS)]:
            pieces = 3 if object_id <= REGULARS else 1
            rows += _visit(chance, video, object_id, "seen_before", pieces, (HOUR // 2 + 20, HOUR))
        connection.execute(insert(schema.sightings), sorted(rows, key=lambda r: r["first_time"]))
    for statement in DERIVED.split(";"):
        connection.exec_driver_sql(statement)


def _visit(
    chance: random.Random, video: int, object_id: int, verdict: str, pieces: int, during: tuple
) -> Iterator[dict]:
    frame = chance.randrange(during[0] * FPS, (during[1] - 15) * FPS) + 1
    for first in range(frame, frame + pieces * (FRAMES + 5), FRAMES + 5):
        last = first + FRAMES - 1
        yield {
            **{"video_id": video, "object_id": object_id, "label": "thing", "verdict": verdict},
            **{"first_frame": first, "first_time": (first - 1) / FPS},
            **{"last_frame": last, "last_time": (last - 1) / FPS},
            **{"score": 0.7, "candidates": [[chance.randint(1, object_id), 0.3]]},
            **{"first_verdict": verdict, "first_object_id": object_id, "decided_time": 0},
        }


FILTERS = [
    {},
    {"after": 99_000},
    {"label": "cup"},
    {"label": "kite"},
    {"video": 150},
    {"video": 150, "since": "10:00", "until": "20:00"},
    {"since": "2026-03-09"},
    {"since": "2026-03-07"},
    {"since": "2026-03-02"},
    {"until": "2026-03-02"},
    {"verdict": "unsure"},
    {"verdict": "seen_before"},
    {"state": "held"},
    {"state": "still"},
    {"zone": "safe"},
    {"zone": "door"},
    {"relation": "holds"},
    {"relation": "near"},
    {"label": "cup", "zone": "door", "since": "2026-03-08"},
    {"object": 1},
]
COMMANDS = [
    "videos",
    "objects",
    "objects --label cup --zone door --format json --limit 100",
    "events --video 150",
    "history 1",
    "at 2026-03-08T12:30Z",
]


def questions(memory: Memory) -> Iterator[tuple[str, Callable[[], object]]]:
    def page(method: Callable, *values: object, **options: object) -> tuple[str, Callable]:
        words = [*map(str, values), *(f"{key}={value}" for key, value in options.items())]
        ask = lambda: list(method(*values, limit=PAGE, **options))  # noqa: E731
        return " ".join([method.__name__, *words]), ask

    yield from (page(memory.videos), page(memory.unsure), page(memory.sightings, 1))
    for listing in (memory.objects, memory.events):
        yield from (page(listing, **filters) for filters in FILTERS)
    for which in (50_000, 1):
        yield f"history {which}", lambda which=which: memory.history(which, limit=PAGE)
    for when in ("now", "2026-03-01T00:05Z", "2026-03-02T00:20Z", "2026-03-08T12:30Z"):
        yield page(memory.at, when)
    yield page(memory.at, "2026-03-02T00:20Z", after=12_100)
    yield page(memory.at, "now", label="kite")


def timed(work: Callable[[], object], clock: Callable[[], float]) -> float:
    """The median of a few runs, in milliseconds."""
    laps = []
    for _ in range(REPEATS):
        start = clock()
        work()
        laps.append(clock() - start)
    return statistics.median(laps) * 1000


def command(path: Path, line: str) -> float:
    """Run a command, and return its peak memory in megabytes."""
    arguments = [Path(sys.executable).with_name("resight"), *line.split(), "--db", path]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        deque(iter(lambda: process.stdout.read(1 << 16), b""), maxlen=0)
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, line
    return usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("parts", nargs="*", default=["pages", "commands", "exports"])
    options = parser.parse_args()
    if not options.file.exists():
        with writing(options.file) as connection:
            generate(connection)

    if "pages" in options.parts:
        for name, ask in questions(Memory(options.file)):
            print(f"{timed(lambda ask=ask: to_json(ask()), time.perf_counter):7.1f} ms  {name}")
    if "commands" in options.parts:
        for line in COMMANDS:
            run = lambda line=line: command(options.file, line)  # noqa: E731
            print(f"{timed(run, time.perf_counter):7.0f} ms  resight {line}")
    if "exports" in options.parts:
        for line in ("export --format jsonl --video 1", "export --format jsonl --until 2026-03-01"):
            start, peak = time.perf_counter(), command(options.file, line)
            print(f"{time.perf_counter() - start:7.1f} s   {peak:.0f} MB  resight {line}")


if __name__ == "__main__":
    main()
