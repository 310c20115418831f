"""Whatever the boxes do, the memory keeps its rules."""

import numpy as np
import pytest

from resight.configs import load_config
from resight.memory import Memory
from resight.memory.store.database import writing
from resight.memory.writing.videos import add_video
from resight.memory.writing.writer import MemoryWriter
from resight.pipeline import Detections, Pipeline
from resight.pipeline.reid import evidence
from resight.pipeline.runners.commits import TimedCommits
from resight.pipeline.session import Session
from resight.pipeline.updates import (
    Step,
    TrackBox,
    TrackEnded,
    TrackExtended,
    TrackStarted,
    TrackView,
    ViewGained,
)

LABELS = ("cup", "bottle")


def mill_about(feed, random):
    """Things that drift, cross, vanish, jump and flicker, some of them look-alikes."""
    count, time = 7, 0.0
    looks = random.normal(size=(4, 32))[random.integers(4, size=count)]
    places, speeds = random.uniform(0, 200, (count, 2)), random.normal(0, 25, (count, 2))
    shown = np.ones(count, bool)
    for _ in range(250):
        seconds = random.choice([0.04, 0.2, 0.2, 0.2, 4], p=[0.3, 0.23, 0.23, 0.23, 0.01])
        time += seconds
        jumps = random.normal(0, 60, (count, 2)) * (random.random((count, 1)) < 0.01)
        places = (places + speeds * seconds + jumps) % 200
        shown ^= random.random(count) < 0.04
        found = Detections.of(
            np.hstack([places, places + 40]),
            random.uniform(0.6, 1, count),
            random.random(count) < 0.2,
            LABELS,
        )
        queries = (looks + random.normal(0, 0.3, looks.shape)).astype(np.float32)
        found = Detections(found.boxes, found.class_scores, LABELS, queries)
        image = random.integers(100, 130, (240, 240, 3), np.uint8) + np.uint8(random.integers(60))
        yield feed.step(image, time, found[shown & (random.random(count) < 0.9)])


@pytest.mark.parametrize("seed", range(8))
def test_the_rules_of_the_memory_hold(tmp_path, monkeypatch, seed):
    # Full trust in these vectors, so that merges and displacements happen.
    monkeypatch.setitem(evidence.SPACE_PRIORS, "query", evidence.SpacePrior(0.5))
    monkeypatch.setattr("resight.pipeline.tracking.camera.CUT_SHARE", 0)
    random, db = np.random.default_rng(seed), tmp_path / "m.db"
    pipeline, shown = Pipeline(load_config("default", ["embedder=query", "camera=a"]), db), set()
    for _ in range(2):
        with pipeline.feed() as feed:
            for result in mill_about(feed, random):
                ids = [thing.object_id for thing in result.in_view if thing.object_id]
                assert len(ids) == len(set(ids))
                shown.update(ids)

    memory = Memory(db)
    assert memory.check() == []
    assert list(memory.events(type="revised"))
    assert {memory.object(object_id).id for object_id in shown} <= {o.id for o in memory.objects()}
    _, twice = memory.sql(
        "SELECT 1 FROM boxes GROUP BY video, frame, object_id HAVING count(*) > 1"
    )
    assert not list(twice)


def test_a_track_that_is_found_again_keeps_its_object_from_one_seen_in_its_gap(tmp_path):
    def box(frame):
        return TrackBox(frame, frame / 10, np.array([0, 0, 50, 50], np.float32), score=1)

    def view(track, frame):
        vector = np.eye(8, dtype=np.float32)[0]
        return ViewGained(track, TrackView(frame, frame / 10, 1, b"\xff\xd8\xff", "own-x", vector))

    updates = {frame: [TrackExtended(1, box(frame), "cup")] for frame in range(2, 21)}
    updates[1] = [TrackStarted(1, box(1), "cup")]
    updates[5] += [view(1, 5)]
    updates[22] = [TrackStarted(2, box(22), "cup"), view(2, 22), TrackEnded(2, box(22))]
    updates[24] = [TrackExtended(1, box(frame), "cup") for frame in range(21, 25)]
    with writing(tmp_path / "m.db") as connection:
        video = add_video(connection, None, name="v", width=100, height=100)
        session = Session(MemoryWriter(connection, video), TimedCommits())
        session.apply_all([Step(n, n / 10, updates.get(n, [])) for n in range(1, 25)])
        session.finish(Step(24, 2.4, [TrackEnded(1, box(24))]))
    assert Memory(tmp_path / "m.db").check() == []
