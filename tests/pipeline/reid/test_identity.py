"""The cases that trackers get wrong, through the real embedders and a real memory."""

import numpy as np
import pytest
from skimage import data as photos

from resight.memory import Memory
from resight.pipeline import Pipeline
from resight.pipeline.sources import read_image
from tests.support.scenes import Prop, arrivals, film, shoot

CUP = photos.coffee()[10:390, 70:490]
CAT = photos.chelsea()[:, 30:400]
BIKE = photos.stereo_motorcycle()[0][50:470, 100:700]


@pytest.fixture
def db(tmp_path):
    return tmp_path / "memory.db"


def ids(memory):
    return [thing.id for thing in memory.objects()]


@pytest.mark.parametrize("minutes", [5, 15, 30])
def test_a_return_keeps_its_id(db, minutes):
    def script(camera):
        camera.act(2, [Prop(CUP, 50)])
        camera.wait(60 * minutes)
        camera.act(2, [Prop(CAT, 50, label="cat"), Prop(CUP, 400, 150, height=90)])

    memory = film(db, script)
    assert sorted(arrivals(memory)) == [("new", 1), ("new", 2), ("seen_before", 1)]
    [back] = memory.events(type="seen_before")
    assert back.detail["absent_seconds"] == pytest.approx(60 * minutes, abs=0.5)
    assert back.detail["score"] >= back.detail["threshold"]
    assert [event.object_id for event in memory.events(type="left")] == [1]


def test_the_camera_pans_away_and_back(db):
    def script(camera):
        cup = [Prop(CUP, 400)]
        camera.act(2, cup)
        camera.act(4, cup, pan=lambda t: round(200 * t))
        camera.act(3, cup, pan=lambda t: round(800 - 150 * t))
        camera.act(2, cup, pan=350)

    assert arrivals(film(db, script, fps=10)) == [("new", 1), ("seen_before", 1)]


def test_hidden_for_ten_seconds_is_new_once(db):
    def script(camera):
        camera.act(2, lambda t: [Prop(CUP, 50 + 50 * t)])
        camera.act(10)
        camera.act(2, lambda t: [Prop(CUP, 300 + 50 * t)])

    assert arrivals(film(db, script)) == [("new", 1), ("seen_before", 1)]


def test_a_thing_that_enters_half_hidden_is_settled_by_what_follows(db):
    hidden = CUP.copy()
    hidden[:, :245] = 120

    def script(camera):
        camera.act(2, [Prop(CUP, 50)])
        camera.wait(10)
        camera.act(1.6, [Prop(hidden, 300)])
        camera.act(0.8)
        camera.act(3, [Prop(CUP, 300)])
        camera.act(8)

    assert ids(film(db, script)) == [1]


def test_a_second_video_knows_the_first(db):
    film(db, lambda camera: camera.act(2, [Prop(CUP, 50), Prop(CAT, 300, label="cat")]))
    memory = film(db, lambda camera: camera.act(2, [Prop(CAT, 20, 30, 150, "cat")]))
    [(verdict, object_id)] = arrivals(memory, video=2)
    assert (verdict, memory.object(object_id).label) == ("seen_before", "cat")


@pytest.mark.parametrize("pause", [0, 1, 10])
def test_another_thing_in_the_same_spot_is_another_object(db, pause):
    def script(camera):
        camera.act(4, [Prop(CUP, 200, label="car")])
        camera.act(pause)
        camera.act(4, [Prop(BIKE[:, :465], 200, label="car")])

    memory = film(db, script)
    first, second = memory.objects()
    assert first.last_seen.time == pytest.approx(3.8)
    assert second.first_seen.time == pytest.approx(4 + pause)
    assert "seen_before" not in dict(arrivals(memory))


def test_fifty_strangers_inherit_no_id(db, data, weights):
    def script(camera):
        # Not the first fifty: three of those wear one uniform, which looks cannot get past.
        for folder in sorted((data / "instances/market1501").iterdir())[50:100]:
            crop = read_image(min(folder.iterdir()))
            camera.act(1.6, lambda t, crop=crop: [Prop(crop, 50 + 60 * t, label="person")])
            camera.wait(5)

    memory = film(db, script)
    assert len(ids(memory)) == 50
    assert "seen_before" not in dict(arrivals(memory))


@pytest.mark.parametrize(
    ("back", "expected"),
    [
        ([Prop(CUP, 250, 220)], ("unsure", 3)),
        ([Prop(CUP, 450)], ("seen_before", 2)),  # by place
    ],
)
def test_one_of_two_look_alikes_returns(db, back, expected):
    def script(camera):
        camera.act(2, [Prop(CUP, 30), Prop(CUP, 450)])
        camera.wait(20)
        camera.act(3, back)

    memory = film(db, script)
    assert arrivals(memory) == [("new", 1), ("new", 2), expected]
    if expected[0] == "unsure":
        [unsure] = memory.unsure()
        assert {candidate.id for candidate in unsure.evidence.candidates} == {1, 2}


def test_a_look_alike_is_known_by_elimination(db):
    def script(camera):
        camera.act(2, [Prop(CUP, 30), Prop(CUP, 450)])
        camera.act(6, [Prop(CUP, 30)])
        camera.act(3, [Prop(CUP, 30), Prop(CUP, 250, 220)])

    assert arrivals(film(db, script)) == [("new", 1), ("new", 2), ("seen_before", 2)]


@pytest.mark.parametrize(
    "label_at",
    [
        lambda t: "truck" if round(t * 5) % 3 == 0 else "car",
        lambda t: "truck" if t < 2 else "car",
        lambda t: "person" if t < 2 else "car",  # which changes the embedder too
    ],
    ids=["flicker", "wrong at first", "wrong embedder at first"],
)
def test_the_label_goes_by_the_evidence(db, label_at):
    def script(camera):
        camera.act(8, lambda t: [Prop(BIKE, 50 + 30 * t, label=label_at(t))])

    assert [(thing.id, thing.label) for thing in film(db, script).objects()] == [(1, "car")]


@pytest.mark.parametrize("light", [lambda t: 1 - t / 8, lambda t: 0.3], ids=["slowly", "at once"])
def test_the_light_dims(db, light):
    def script(camera):
        parked = [Prop(CUP, 30), Prop(CAT, 220, label="cat"), Prop(BIKE, 420, label="car")]
        camera.act(2, parked)
        camera.act(6, parked, light=light)

    assert arrivals(film(db, script)) == [("new", 1), ("new", 2), ("new", 3)]


def test_the_order_of_boxes_changes_no_id(tmp_path):
    def run(step):
        props = [Prop(CUP, 30), Prop(CAT, 220, label="cat"), Prop(BIKE, 420, label="car")]
        memory = film(tmp_path / f"{step}.db", lambda camera: camera.act(2, props[::step]))
        return list(memory.export("mot"))

    assert run(1) == run(-1)


def test_a_false_box_uses_up_no_id(db):
    def script(camera):
        camera.act(0.2, [Prop(CAT, 300, label="cat")])
        camera.act(1)
        camera.act(2, [Prop(CUP, 30)])

    assert arrivals(film(db, script)) == [("new", 1)]


def test_two_that_cross_keep_their_ids(db):
    def script(camera):
        camera.act(6, lambda t: [Prop(CUP, 20 + 75 * t), Prop(CAT, 470 - 75 * t)])

    memory = film(db, script, fps=10)
    first, last = ({b.object_id: b.left for b in memory.boxes(1, frame)} for frame in (1, 60))
    assert len(ids(memory)) == 2
    assert min(first, key=first.get) == max(last, key=last.get)


@pytest.mark.parametrize("fps", [25, 5, 1, 0.2])
def test_the_frame_rate_changes_no_object(db, fps):
    def script(camera):
        camera.act(20, lambda t: [Prop(CUP, 30 + 4 * t), Prop(CAT, 400, label="cat")])

    memory = film(db, script, fps)
    assert sorted(thing.label for thing in memory.objects()) == ["cat", "cup"]


@pytest.mark.parametrize("fps", [7, 25])
def test_detecting_in_every_fifth_frame_gives_the_same_objects(db, fps):
    with Pipeline(db=db).feed() as feed:
        for n in range(6 * fps):
            image, found = shoot([Prop(CUP, 30 + 20 * n / fps), Prop(CAT, 400, label="cat")])
            feed.step(image, n / fps, found[np.full(2, n % 5 == 0)])
    memory = Memory(db)
    assert arrivals(memory) == [("new", 1), ("new", 2)]
    assert all(thing.time_in_view > 3.5 for thing in memory.objects())


def test_a_verdict_comes_within_two_seconds(db):
    with Pipeline(db=db).feed() as feed:
        image, detections = shoot([Prop(CUP, 30)])
        results = [feed.step(image, time, detections) for time in np.arange(20) / 10]
    [thing] = results[-1].in_view
    assert (thing.object_id, thing.label, thing.verdict) == (1, "cup", "new")
    assert [e.type for result in results for e in result.events if e.type != "state"] == ["new"]
