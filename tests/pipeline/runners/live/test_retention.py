"""An endless run stays within its retention, and goes on recognising."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from resight.configs import ResightError, load_config
from resight.memory import Memory
from resight.pipeline import Detections, Pipeline

FPS, STAY, SIDE = 1, 6, 96  # each stranger stays STAY seconds
PARKED, REGULAR = 0, 1
EVERY = 5  # strangers, after which the regular comes
START = datetime(2026, 3, 2, tzinfo=UTC)
WALL = np.full((SIDE, 4 * SIDE, 3), 128, np.uint8)


def shoot(seconds):
    """One thing that never leaves, and beside it one after another. Their looks are queries."""
    turn = int(seconds // STAY)
    things = {0: PARKED, 2 + turn % 2: turn + 2 if turn % EVERY else REGULAR}
    image, queries = WALL.copy(), []
    for slot, thing in things.items():
        chance = np.random.default_rng(thing)
        queries.append(chance.normal(size=64))
        image[:, slot * SIDE : (slot + 1) * SIDE] = chance.integers(0, 255, (SIDE, SIDE, 3))
    boxes = [(slot * SIDE + 8, 8, (slot + 1) * SIDE - 8, SIDE - 8) for slot in things]
    found = Detections.of(boxes, 0.95, labels=["card"])
    return image, replace(found, queries=np.float32(queries))


def run(db, minutes, *settings, start=START):
    config, events = load_config("default", ["embedder=query", *settings]), []
    with Pipeline(config, db).feed(start=start) as feed:
        for frame in range(minutes * 60 * FPS):
            image, found = shoot(frame / FPS)
            events += feed.step(image, frame / FPS, found).events
            if (frame + 1) % (60 * FPS) == 0:
                assert Memory(db).check() == []
    return events


@pytest.fixture(autouse=True)
def trusted_queries(monkeypatch):
    from resight.pipeline.reid import evidence

    monkeypatch.setitem(evidence.SPACE_PRIORS, "query", evidence.SPACE_PRIORS["identity"])


@pytest.mark.parametrize("start", [START, None])
def test_age(tmp_path, start):
    events = run(db := tmp_path / "m.db", 3, "retention.age=1m", start=start)
    memory = Memory(db)
    for table, column in ("boxes", "time"), ("events", "time"), ("states", "first_time"):
        _, [(oldest,)] = memory.sql(f"SELECT min({column}) FROM {table}")
        assert 110 <= oldest <= 125, table
    parked, regular = [event.object_id for event in events if event.type == "new"][:2]
    assert {memory.object(n).visits for n in (parked, regular)} in ({1, 2}, {1, 3})
    assert len({e.object_id for e in events if e.type == "seen_before"}) == 1
    with pytest.raises(ResightError, match="object 3 was forgotten"):
        memory.object(3)
    _, [(rows,)] = memory.sql("SELECT count(*) FROM main.objects")
    assert rows == len(list(memory.objects())) < 15
    assert memory.check() == []


def test_size(tmp_path):
    run(free := tmp_path / "free.db", 5)
    run(db := tmp_path / "m.db", 5, "retention.size=1MB")
    assert db.stat().st_size < 1.1e6 < 1.4e6 < free.stat().st_size
    assert Memory(db).object(1).last_seen == Memory(free).object(1).last_seen


def test_old_streams_go_and_undated_ones_stay(tmp_path):
    run(db := tmp_path / "m.db", 1)
    run(db, 1, start=None)
    run(db, 1, "retention.age=1d", start=START.replace(day=9))
    assert [video.id for video in Memory(db).videos()] == [2, 3]
    assert Memory(db).check() == []
