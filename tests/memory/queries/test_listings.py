import json
from datetime import UTC, datetime

import pytest
from sqlalchemy import insert, update

from resight.configs import ResightError
from resight.memory import Memory, to_json
from resight.memory.queries import planning
from resight.memory.queries.events import events_by_id
from resight.memory.store import schema
from resight.memory.store.objects import merge_objects, refresh_objects
from tests.support.memories import building, crop_of


def ids(records):
    return [record.id for record in records]


@pytest.fixture(params=["few matches", "many matches"])
def either_plan(request, monkeypatch):
    if request.param == "many matches":
        monkeypatch.setattr(planning, "FEW_SIGHTINGS", 0)


def test_files_run_out_of_order_go_by_the_clock(memory):
    assert [video.name for video in memory.videos()] == ["monday.mp4", "tuesday.mp4"]
    cup = memory.object(1)
    assert (cup.visits, cup.time_in_view) == (3, 40)
    assert cup.first_seen.clock == datetime(2026, 3, 2, 9, tzinfo=UTC)
    assert (cup.last_seen.video, cup.last_seen.frame, cup.last_seen.time) == (1, 151, 15)

    visits = [entry for entry in memory.history(1).timeline if entry.kind == "visit"]
    assert [visit.evidence.verdict for visit in visits] == ["new", "seen_before", "seen_before"]
    assert [visit.absent_seconds for visit in visits] == [None, 40, 24 * 3600 - 65]


def test_an_undated_video_stands_after_those_run_before_it(tmp_path):
    with building(tmp_path / "m.db") as build:
        cup = build.object("cup")
        for name, start in [("a", None), ("b", "2026-03-02T09:00Z"), ("c", None), ("d", None)]:
            build.visit(cup, build.video(name, start), 0, 1)
        build.visit(cup, build.video("earlier", "2026-03-01T09:00Z"), 0, 1)
    memory = Memory(tmp_path / "m.db")
    assert ids(memory.videos()) == [1, 5, 2, 3, 4]
    life = memory.history(cup)
    assert [visit.start.video for visit in life.timeline] == [1, 5, 2, 3, 4]
    assert [visit.absent_seconds for visit in life.timeline] == [None, None, 86399, None, None]
    assert life.whereabouts.last_seen.video == life.object.last_seen.video == 4
    assert next(memory.at(50, "c")).last_seen.video == 3


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({}, [1, 2, 3, 4]),
        ({"label": "Cup"}, [1, 4]),
        ({"label": "wine_glass"}, [3]),
        ({"video": "tuesday.mp4"}, [1, 4]),
        ({"video": "/films/monday.mp4"}, [1, 2, 3]),
        ({"video": "Monday", "since": "0:30", "until": "50s"}, [3]),
        ({"since": "2026-03-03T09:00:30Z"}, [4]),
        ({"until": "2026-03-02T09:00:05Z"}, [1, 3]),
        ({"verdict": "unsure"}, [4]),
        ({"verdict": "new", "video": 1}, []),
        ({"verdict": "Seen before"}, [1]),
        ({"zone": "sink"}, [1]),
        ({"zone": "sink", "video": 2, "until": 14}, []),
        ({"zone": "sink", "state": "held"}, [1]),
        ({"state": "moving"}, []),
        ({"relation": "holds"}, [1, 2]),
        ({"relation": "near", "label": "cup"}, [1]),
    ],
    ids=str,
)
def test_filters_on_objects(memory, either_plan, asked, expected):
    assert ids(memory.objects(**asked)) == expected


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({"verdict": "unsure"}, [("unsure", 4, 50)]),
        ({"type": "left", "label": "hand"}, [("left", 2, 14)]),
        ({"type": ["unsure", "left"], "since": "2026-03-03T09:00:55Z"}, [("left", 4, 60)]),
        ({"state": "still"}, [("state", 1, 0), ("state", 1, 8)]),
        ({"zone": "sink"}, [("state", 1, 15), ("state", 1, 20)]),
        ({"object": 1, "relation": "near"}, [("relation", 3, 16), ("relation", 3, 20)]),
        ({"object": 3, "type": "new"}, [("new", 3, 0)]),
        ({"object": 1, "video": 2, "since": 61}, [("left", 1, 70)]),
    ],
    ids=str,
)
def test_filters_on_events(memory, either_plan, asked, expected):
    assert [(e.type, e.object_id, e.time) for e in memory.events(**asked)] == expected


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda m: m.objects(label="cpu"), "did you mean 'cup'"),
        (lambda m: m.objects(video="mondy.mp4"), "did you mean 'monday.mp4'"),
        (lambda m: m.objects(zone="sunk"), "did you mean 'Sink'"),
        (lambda m: m.objects(lable="cup"), "did you mean 'label'"),
        (lambda m: m.objects(since="1:30"), "has 2 videos; choose one with --video"),
        (lambda m: m.objects(limit=-1), "cannot be negative"),
        (lambda m: m.events(type="lfet"), "did you mean 'left'"),
        (lambda m: m.events(after=999), "no event 999"),
        (lambda m: m.history(99), "ids go up to 4"),
        (lambda m: m.history("cup"), "fits objects 1, 4"),
        (lambda m: m.history("9" * 30), "there is no object"),
        (lambda m: m.at("5:00", "monday"), "ends at 1:40.0"),
        (lambda m: m.export("csv", zone="sink"), "no filter 'zone'"),
        (lambda m: m.crop(99), "no view 99"),
    ],
)
def test_bad_input_fails_at_the_call_with_the_nearest_match(memory, ask, message):
    with pytest.raises(ResightError, match=message):
        ask(memory)


def test_a_name_that_fits_several_videos_is_refused(memory):
    with building(memory.path) as build:
        build.video("monday.mp4", path="/other/monday.mp4", fingerprint="other")
    with pytest.raises(ResightError, match="fits videos 2, 3"):
        memory.video("monday.mp4")
    assert memory.video("/other/monday.mp4").id == 3


def test_a_clock_time_needs_a_dated_video(tmp_path):
    with building(tmp_path / "m.db") as build:
        build.video("a.mp4")
    with pytest.raises(ResightError, match="no video in this memory is dated"):
        Memory(tmp_path / "m.db").at("2026-03-02")


@pytest.mark.parametrize(
    "listing",
    [
        Memory.videos,
        Memory.objects,
        Memory.events,
        lambda memory, **page: memory.sightings(1, **page),
        lambda memory, **page: memory.at(65, "monday", **page),
        lambda memory, **page: memory.at(55, "tuesday", **page),
    ],
)
def test_pages_add_up_to_the_whole(memory, listing):
    paged, after = [], None
    while page := list(listing(memory, limit=1, after=after)):
        paged += page
        after = page[-1].id
    assert len(paged) > 1
    assert paged == list(listing(memory))


def test_a_history_joins_what_the_tracker_cut_and_ends_with_the_last_touch(memory):
    life = memory.history("#1")
    first_visit = [
        (getattr(entry, "state", None) or getattr(entry, "relation", None), entry.seconds)
        for entry in life.timeline[1:6]
    ]
    assert first_visit == [
        ("still", 8),
        ("held", 4.9),
        ("holds", 4.9),
        ("in_zone", 5),
        ("near", 4),
    ]
    assert life.timeline[0].sighting_ids == (3, 4)
    assert life.whereabouts.box.left == 115
    assert (life.whereabouts.last_touch.subject.id, life.whereabouts.last_touch.end.time) == (2, 13)


def test_a_state_that_was_seen_to_stop_is_not_joined(tmp_path):
    with building(tmp_path / "m.db") as build:
        cup, video = build.object("cup"), build.video("a.mp4")
        build.state(build.sighting(cup, video, 0, 6), "moving", 0, 5)
        build.state(build.sighting(cup, video, 6.5, 9), "moving", 6.5, 9)
    timeline = Memory(tmp_path / "m.db").history(cup).timeline
    assert [entry.seconds for entry in timeline] == [9, 5, 2.5]


def test_a_history_pages_back_from_its_latest_visit(memory):
    life = memory.history(1, limit=1, skip=1)
    assert [(entry.start.time, entry.absent_seconds) for entry in life.timeline] == [(60, 40)]
    assert life.earlier_visits == 1


def test_the_scene_knows_nothing_of_what_came_later(memory):
    assert [(it.id, it.last_touch) for it in memory.at(5, "monday")] == [(1, None), (3, None)]
    cup, hand, _ = memory.at("9s", "monday")
    assert (cup.box.left, cup.states, cup.last_touch.end.time) == (109, ("held",), 9)
    assert [(it.subject.id, it.relation, it.target.id) for it in hand.relations] == [
        (2, "holds", 1)
    ]


def test_the_scene_lists_what_is_in_view_and_then_where_the_rest_was(memory, either_plan):
    scene = list(memory.at("2026-03-02T09:00:30Z"))
    assert [(it.id, it.in_view, it.last_seen.time) for it in scene] == [
        (3, True, 30),
        (1, False, 20),
        (2, False, 14),
    ]
    assert scene[1].zones == ("Sink",)
    assert scene == list(memory.at(30, "monday"))
    assert ids(memory.at(label="cup")) == [1, 4]


def test_a_short_gap_in_a_visit_is_still_in_view(memory):
    cup = next(memory.at(10.5, "monday"))
    assert (cup.id, cup.in_view, cup.last_seen.time) == (1, True, 10)
    assert not next(memory.at(21, "monday", label="cup")).in_view


@pytest.mark.parametrize("power", [0.3, 3])
def test_the_scene_finds_its_frame_at_a_variable_frame_rate(tmp_path, power):
    times = [round(10 * (n / 100) ** power, 6) for n in range(101)]
    with building(tmp_path / "m.db") as build:
        build.sighting(build.object("cup"), build.video("a.mp4"), 0, 10)
        for frame, time in enumerate(times, 1):
            box = update(schema.boxes).where(schema.boxes.c.frame == frame)
            build.connection.execute(box, {"time": time})
    memory = Memory(tmp_path / "m.db")
    assert [next(memory.at(times[n])).box.frame for n in (20, 50, 99, 100)] == [21, 51, 100, 101]


def test_a_planner_sees_each_commit_of_a_live_run(memory):
    with building(memory.path) as build:
        live = build.video("live", duration=6, finished=False)
        build.sighting(3, live, 0, 5)
        assert not any(thing.in_view for thing in memory.at())
        build.connection.commit()
        build.connection.execute(insert(schema.cameras))
        assert [thing.id for thing in memory.at() if thing.in_view] == [3]


def test_an_empty_memory_answers_with_nothing(tmp_path):
    with building(tmp_path / "m.db"):
        memory = Memory(tmp_path / "m.db")
    assert [*memory.videos(), *memory.objects(), *memory.events(), *memory.at()] == []


def test_merged_ids_are_followed_everywhere(memory):
    with building(memory.path) as build:
        jug = build.object("cup")
        build.visit(jug, 1, 80, 90, candidates=[[4, 0.4], [1, 0.3]])
        event_id = build.event("state", 8, 85, runner_up=4)
        merge_objects(build.connection, 4, 1)
        refresh_objects(build.connection, [1])
        (announced,) = events_by_id(build.connection, [event_id])
    assert ids(memory.objects()) == [1, 2, 3, jug]
    assert memory.object(4).id == 1
    (event,) = memory.events(object=4, type="unsure")
    assert (event.object_id, event.announced_object_id) == (1, 4)
    assert announced.detail == {"runner_up": 1}
    assert to_json(announced) == to_json(next(memory.events(object=jug, type="state")))
    candidates = next(memory.sightings(jug)).evidence.candidates
    assert [(it.id, it.score) for it in candidates] == [(1, 0.4)]


def test_the_evidence_behind_a_verdict(memory):
    (doubt,) = memory.unsure()
    assert (doubt.id, doubt.provisional, ids(doubt.evidence.candidates)) == (4, True, [1, 3])
    (sighting,) = memory.sightings(4)
    assert memory.crop(sighting.views[0].id) == crop_of(sighting.id)
    assert ids(memory.views(1, limit=2)) == [1, 3]
    boxes = memory.boxes("monday", 91)
    assert [(box.object_id, box.left) for box in boxes] == [(1, 109), (2, 129), (3, 409)]
    assert boxes[1].keypoints == [[1.5, 2], [3, 4]]


def test_a_moment_in_json(memory):
    assert json.loads(to_json(memory.object("hand")))["first_seen"] == {
        "video": 2,
        "frame": 81,
        "time": 8,
        "clock": "2026-03-02T09:00:08.000Z",
    }


@pytest.mark.parametrize("word", ["00001", "2", "00003.MTS"])
def test_a_word_that_can_mean_two_videos_forgets_neither(tmp_path, monkeypatch, word):
    monkeypatch.chdir(tmp_path)
    with building(tmp_path / "m.db") as build:
        for name in "00000.MTS", "00001.MTS", "2.MTS", "00003.MTS":
            build.video(name)
        build.video("00003.MTS", path=str(tmp_path / "00003.MTS"), fingerprint="other")
    memory = Memory(tmp_path / "m.db")
    with pytest.raises(ResightError, match="fits videos"):
        memory.forget(video=word)
    plain = "00001.MTS", "#2", 2, "2.mts", "./00003.MTS", "4"
    assert [memory.video(each).id for each in plain] == [2, 2, 2, 3, 5, 4]


def test_the_name_of_a_forgotten_file_is_not_then_taken_for_an_id(tmp_path):
    with building(tmp_path / "m.db") as build:
        for name in "00000.MTS", "00001.MTS":
            build.video(name)
    memory = Memory(tmp_path / "m.db")
    memory.forget(video="00001.MTS")
    with pytest.raises(ResightError, match="no video '00001'"):
        memory.forget(video="00001")


def test_a_word_that_can_mean_two_objects_forgets_neither(memory):
    memory.name(1, "hand")
    with building(memory.path) as build:
        build.sighting(build.object("3"), 1, 0, 1)
    for word, ids in ("hand", "1, 2"), ("3", "3, 5"):
        with pytest.raises(ResightError, match=f"fits objects {ids}"):
            memory.forget(word)
    assert (memory.object("#3").id, next(memory.objects(name="hand")).id) == (3, 1)
    assert memory.name(4, "cup").id == memory.object("cup").id == 4


def test_a_label_finds_its_objects_in_any_spelling(memory):
    with building(memory.path) as build:
        build.sighting(build.object("Cup"), 1, 0, 1)
    assert [[each.id for each in memory.objects(label=word)] for word in ("cup", "CUP")] == [
        [1, 4, 5]
    ] * 2
