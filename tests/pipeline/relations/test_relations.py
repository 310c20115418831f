from collections import Counter
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pytest

from resight.configs import load_config
from resight.configs.schema import SourceConfig
from resight.memory import Memory
from resight.memory.maintenance.integrity import JPEG
from resight.memory.records import Relation, State
from resight.memory.store.database import writing
from resight.memory.writing.videos import add_video
from resight.memory.writing.writer import MemoryWriter
from resight.pipeline import Detections, Pipeline
from resight.pipeline.checkpoint.codec import Codec
from resight.pipeline.relations import RelationsState, Rules
from resight.pipeline.relations.layout import MAX_NEIGHBOURS
from resight.pipeline.runners.commits import TimedCommits
from resight.pipeline.session import Session
from resight.pipeline.sources import open_source
from resight.pipeline.updates import (
    Step,
    TrackBox,
    TrackEnded,
    TrackExtended,
    TrackStarted,
    TrackView,
    ViewGained,
)

FPS = 20
SOON = 0.35  # seconds by which an interval's ends may be out


@dataclass
class Actor:
    """A box that goes straight between (time, x, y) waypoints, with a track for each of `spans`."""

    label: str
    path: list
    size: tuple = (60, 60)
    spans: list = field(default_factory=list)  # (first, last), or with a time to take back to
    jitter: float = 0

    def box(self, frame):
        time = (frame - 1) / FPS
        times, xs, ys = zip(*self.path, strict=True)
        centre = np.array([np.interp(time, times, xs), np.interp(time, times, ys)])
        centre += np.random.default_rng(frame).normal(0, self.jitter, 2)
        half = np.divide(self.size, 2)
        edges = np.float32([*centre - half, *centre + half])
        downwards = np.float32(centre + np.linspace((0, -20), (0, 100), 7))
        return TrackBox(
            frame, time, edges, 0.95, keypoints=downwards if self.label == "hand" else None
        )


class Script:
    """Plays actors in the perceiver's place, so that a test decides where tracks are cut."""

    def __init__(self, actors, pan):
        self.actors, self.pan, self.frame, self.live = actors, pan, 0, {}

    def observe(self):
        self.frame += 1
        updates = [u for n, actor in enumerate(self.actors) for u in self.updates(n, actor)]
        warp = np.float32([[1, 0, self.pan / FPS], [0, 1, 0]]) if self.pan else None
        return Step(self.frame, (self.frame - 1) / FPS, updates, warp)

    def updates(self, number, actor):
        box = actor.box(self.frame)
        for index, span in enumerate(actor.spans or [(actor.path[0][0], actor.path[-1][0])]):
            track = 100 * number + index + 1
            first, last, *kept = (round(time * FPS) + 1 for time in span)
            if self.frame == first:
                yield TrackStarted(track, box, actor.label)
            elif first < self.frame <= last:
                yield TrackExtended(track, box, actor.label)
            elif self.frame == last + 1:
                end = self.live.pop(track)
                yield TrackEnded(track, actor.box(*kept) if kept else end)
            if first <= self.frame <= last:
                self.live[track] = box
                if (self.frame - first) % 5 == 1:
                    vector = np.eye(64, dtype=np.float32)[number]
                    yield ViewGained(
                        track, TrackView(box.frame, box.time, 1, JPEG, "space", vector)
                    )

    def finish(self):
        ends = [TrackEnded(track, box) for track, box in self.live.items()]
        return Step(self.frame, (self.frame - 1) / FPS, ends)


@pytest.fixture
def play(tmp_path):
    def run(*actors, zones=None, pan=0, during=lambda session: None):
        with writing(tmp_path / "m.db") as connection:
            video_id = add_video(connection, None, name="play", width=2000, height=2000)
            session = Session(
                MemoryWriter(connection, video_id), TimedCommits(), Rules(zones or {})
            )
            script = Script(actors, pan)
            for _ in range(round(max(actor.path[-1][0] for actor in actors) * FPS) + 1):
                session.apply(script.observe())
                during(session)
            session.finish(script.finish())
        memory = Memory(tmp_path / "m.db")
        for table in "states", "relations":
            _, strays = memory.sql(
                f"SELECT * FROM {table} t WHERE NOT EXISTS (SELECT 1 FROM sightings s "
                "WHERE s.object_id = t.object_id "
                "AND s.first_frame <= t.first_frame AND t.last_frame <= s.last_frame)"
            )
            assert list(strays) == []
        return memory

    return run


def spans(memory, which, word):
    return [
        (entry.start.time, entry.end.time)
        for entry in memory.history(which).timeline
        if (isinstance(entry, State) and word in (entry.state, entry.zone))
        or (isinstance(entry, Relation) and entry.relation == word)
    ]


def about(*intervals):
    return [pytest.approx(interval, abs=SOON) for interval in intervals]


def news(memory, word):
    events = memory.events(type=["state", "relation"])
    return [event.detail["active"] for event in events if word in event.detail.values()]


def standing(label, x, y, until=8, **options):
    return Actor(label, [(0, x, y), (until, x, y)], **options)


def test_still_and_moving_take_turns_despite_jitter(play):
    memory = play(
        Actor("cup", [(0, 100, 100), (3, 100, 100), (5, 400, 100), (9, 400, 100)], jitter=1)
    )
    assert spans(memory, "cup", "still") == about((0, 3), (5, 9))
    assert spans(memory, "cup", "moving") == about((3, 5))
    assert news(memory, "still") == [True, False, True]
    assert all(len(next(memory.at(n / FPS, 1)).states) == 1 for n in range(50, 110))


def test_one_stray_box_is_no_movement(play):
    for_a_moment = [(2.9, 100, 100), (2.95, 150, 100), (3.1, 150, 100), (3.15, 100, 100)]
    memory = play(Actor("cup", [(0, 100, 100), *for_a_moment, (6, 100, 100)]))
    assert spans(memory, "cup", "still") == about((0, 6))


def test_the_cameras_movement_is_taken_out(play):
    memory = play(Actor("cup", [(0, 100, 100), (8, 900, 100)]), standing("dog", 50, 400), pan=100)
    assert spans(memory, "cup", "still") == spans(memory, "dog", "moving") == about((0, 8))


def test_cut_tracks_make_one_interval_and_one_event(play):
    cuts = [(0, 2), (2.05, 4, 3), (4.05, 6), (7.5, 12)]
    memory = play(standing("cup", 100, 100, 12, spans=cuts), standing("bowl", 170, 100, 12))
    assert spans(memory, "cup", "still") == spans(memory, "cup", "near") == about((0, 12))
    assert news(memory, "still") == [True, True]
    assert news(memory, "near") == [True]


def test_an_object_that_moves_on_behind_something_is_no_news(play):
    memory = play(Actor("dog", [(0, 0, 100), (8, 800, 100)], spans=[(0, 3), (4.5, 8)]))
    assert spans(memory, "dog", "moving") == about((0, 8))
    assert news(memory, "moving") == [True]


def test_zones_are_steady_at_their_edge(play):
    walk = [(0, 100, 100), (2, 300, 100), (5, 300, 100), (6, 400, 100), (8, 100, 100), (10, 0, 100)]
    zones = {"door": ((299, 0), (500, 0), (500, 200), (299, 200))}
    memory = play(Actor("dog", walk, jitter=1), zones=zones)
    assert spans(memory, "dog", "door") == about((2, 6.7))
    assert news(memory, "door") == [True, False]


def fetching(**cup):
    """A hand comes down on a cup at 2 s, carries it from 3 to 5 s, and lets go at 7 s."""
    hand = [(1, 100, 0), (2, 100, 220), (3, 100, 220), (5, 400, 220), (7, 400, 220), (8, 400, 0)]
    path = [(0, 100, 300), (3, 100, 300), (5, 400, 300), (12, 400, 300)]
    return Actor("hand", hand), Actor("cup", path, **cup)


def test_a_hand_touches_then_holds_until_it_lets_go(play):
    memory = play(*fetching(), standing("person", 250, 200, size=(400, 400)))
    assert spans(memory, "cup", "touches") == about((1.9, 7.1))
    assert spans(memory, "cup", "holds") == spans(memory, "cup", "held") == about((3, 7.1))
    assert spans(memory, "person", "touches") == []
    assert news(memory, "touches") == news(memory, "held") == [True, False]
    assert memory.history("cup").whereabouts.last_touch.subject.label == "hand"


def test_a_thing_that_vanishes_under_a_hand_comes_back_held(play):
    memory = play(*fetching(spans=[(0, 2.9), (5.1, 12)]))
    assert spans(memory, "cup", "touches") == about((1.9, 7.1))
    assert spans(memory, "cup", "held")[-1][1] == pytest.approx(7.1, abs=SOON)
    assert news(memory, "touches") == [True, False]


def test_a_hand_that_sweeps_past_touches_nothing(play):
    memory = play(standing("cup", 500, 300), Actor("hand", [(2, 0, 260), (3, 1000, 260)]))
    assert spans(memory, "cup", "touches") == []


def test_a_thing_that_leaves_a_resting_hand_is_not_held(play):
    ball = Actor("ball", [(0, 100, 300), (3, 100, 300), (6, 400, 300)])
    memory = play(ball, standing("hand", 100, 240, 6))
    assert len(spans(memory, "ball", "touches")) == 1
    assert spans(memory, "ball", "held") == []


def test_on_and_inside_need_a_class_that_allows_them(play):
    memory = play(
        standing("dining table", 500, 500, size=(900, 300)),
        standing("bowl", 300, 400, size=(200, 120)),
        standing("apple", 300, 385),
        standing("person", 700, 250, size=(200, 400)),
        standing("tie", 700, 200),
    )
    links = {link for thing in memory.at() for link in thing.relations}
    assert {(link.subject.label, link.relation, link.target.label) for link in links} == {
        ("bowl", "on", "dining table"),
        ("apple", "on", "dining table"),
        ("apple", "inside", "bowl"),
    }


def test_a_crowd_is_near_only_its_neighbours(play):
    crowd = [standing("person", 100 + 7 * n, 300, 4, size=(60, 160), jitter=2) for n in range(30)]
    _, rows = play(*crowd).sql("SELECT object_id, other_object_id FROM relations")
    pairs = Counter(map(frozenset, rows))
    assert len(crowd) / 2 <= pairs.total() <= MAX_NEIGHBOURS * len(crowd)
    assert set(pairs.values()) == {1}


def test_a_planner_sees_the_present_while_a_run_writes(play, tmp_path, monkeypatch):
    monkeypatch.setattr("resight.pipeline.runners.commits.MAX_LAG_SECONDS", 0)
    seen = {}

    def look(session):
        if session.time in (4.5, 10):
            (seen[session.time],) = Memory(tmp_path / "m.db").at(label="cup")

    play(*fetching(), during=look)
    assert set(seen[4.5].states) == {"moving", "held"}
    assert {link.relation for link in seen[4.5].relations} == {"touches", "holds"}
    assert (seen[10].states, seen[10].relations) == (("still",), ())


def test_its_state_can_be_saved_in_mid_run(play):
    codec, loaded = Codec(RelationsState, version=1), []

    def save(session):
        if session.time == 4:
            loaded.append(codec.load(codec.dump(session.state.relations)))

    play(*fetching(), during=save)
    assert len(list(loaded[0].detector.intervals)) >= 4


def test_the_configs_zones_reach_a_feed(tmp_path):
    config = load_config("default", ["zones.left=[[0, 0], [99, 0], [99, 199], [0, 199]]"])
    image = np.random.default_rng(0).integers(0, 255, (200, 200, 3), np.uint8)
    with Pipeline(config, tmp_path / "m.db").feed() as feed:
        for n in range(20):
            feed.step(image, n / 10, Detections.of([[10, 50, 70, 150], [130, 50, 190, 150]]))
    found = Memory(tmp_path / "m.db").at()
    assert {(thing.box.left < 100, thing.zones) for thing in found} == {
        (True, ("left",)),
        (False, ()),
    }


def test_a_real_hand_lifts_a_real_cup(data, weights, tmp_path):
    frames = open_source(data / "tabletop/coffee.mp4", SourceConfig()).frames()
    with Pipeline("tabletop", tmp_path / "m.db").feed() as feed:
        for frame in islice(frames, 0, 45, 3):
            feed.step(frame.image, frame.time)
    memory = Memory(tmp_path / "m.db")
    assert spans(memory, "cup", "touches") == about((0, 1.4))
    assert spans(memory, "cup", "holds")
