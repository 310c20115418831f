"""A caller's own detectors, embedders, vectors and relations."""

import sqlite3
import time
from contextlib import closing, suppress

import numpy as np
import pytest
from PIL import Image
from skimage import data as photos

from resight.configs import ResightError, load_config
from resight.evaluation import evaluate_crops
from resight.memory import Memory
from resight.pipeline import Detections, Finder, Pipeline, RelationRule, reembed
from tests.support.footage import write_still
from tests.support.plug_ins import (
    BLUE,
    FPS,
    GREEN,
    RED,
    Colours,
    Squares,
    picture,
    write_squares,
)
from tests.support.scenes import arrivals

FARM = "classes=[cow, goat]"
LEFT_OF = RelationRule("left_of", lambda subject, target: subject.box[2] < target.box[0])
RED_RETURNS = [("new", 1), ("new", 2), ("seen_before", 1)]


class Crash(Exception):
    pass


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("squares") / "farm.mp4"
    return write_squares(path, {20: RED}, {130: GREEN}, {240: RED})


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    path = tmp_path_factory.mktemp("squares") / "pairs.mp4"
    return write_squares(path, {20: RED, 240: BLUE}, {}, {20: BLUE, 240: RED})


@pytest.fixture
def db(tmp_path):
    return tmp_path / "m.db"


def farm(db, *settings, **plug_ins):
    plug_ins = {"detectors": [Squares()], "embedders": {"default": Colours()}} | plug_ins
    return Pipeline(load_config("default", [FARM, *settings]), db, **plug_ins)


def spaces(db):
    query = "SELECT DISTINCT label, space FROM views JOIN objects ON objects.id = object_id"
    return dict(Memory(db).sql(query)[1])


def rows(db):
    with closing(sqlite3.connect(db)) as connection:
        return sorted(connection.iterdump())


def feed(db, detector, *acts):
    with Pipeline(db=db).feed() as frames:
        for n, image in enumerate(picture(act) for act in acts for _ in range(4 * FPS)):
            frames.step(image, n / FPS, detector.detect_one(image))


def crash_at(frame):
    def on_frame(result):
        if result.frame == frame:
            raise Crash

    return on_frame


def test_own_models_that_cover_the_classes_need_no_weights(db, video):
    farm(db, "detector.weights=/nowhere", "embedder={weights: /nowhere}").run(video)
    assert arrivals(Memory(db)) == RED_RETURNS
    assert spaces(db) == {"Cow": "own-colours"}


def test_an_own_detector_takes_its_classes_from_the_built_in_one(db, tmp_path):
    class Cats:
        labels = ("cat",)

        def detect(self, images):
            return [Detections.of([[0, 0, 200, 150]], labels=self.labels) for _ in images]

    write_still(tmp_path / "v.mp4", np.hstack([photos.chelsea(), photos.coffee()[:300]]))
    Pipeline(db=db, detectors=[Cats()]).run(tmp_path / "v.mp4")
    memory = Memory(db)
    [cat] = [box for box in memory.boxes(1, 5) if memory.object(box.object_id).label == "cat"]
    assert (cat.right, cat.bottom) == (200, 150)
    assert list(memory.objects(label="cup"))


def test_an_own_detector_is_never_called_from_two_threads_at_once(db, video):
    class Exclusive(Squares):
        inside = most = 0

        def detect(self, images):
            self.inside += 1
            time.sleep(0.002)
            self.most, self.inside = max(self.most, self.inside), self.inside - 1
            return super().detect(images)

    farm(db, "detector.schedule=every_frame", detectors=[mine := Exclusive()]).run(video)
    assert mine.most == 1


def test_an_embedder_for_one_class_leaves_the_others_theirs(db, pairs):
    farm(db, embedders={"COW": Colours()}).run(pairs)
    assert spaces(db)["Cow"] == "own-colours"
    assert spaces(db)["goat"].startswith("dinov2-")


def test_own_vectors_know_a_return_in_another_video(db):
    feed(db, Squares("net"), {20: RED})
    feed(db, Squares("net"), {130: GREEN}, {240: RED})
    assert arrivals(Memory(db)) == RED_RETURNS
    assert spaces(db) == {"Cow": "own-net"}


@pytest.mark.parametrize("embedder", ["auto", "query"])
def test_identical_vectors_match_by_a_wide_margin(db, embedder):
    image, named = picture({20: RED}), embedder == "auto"
    found = Squares("net").detect_one(image)
    found = (
        found if named else Detections(found.boxes, found.class_scores, found.labels, found.queries)
    )
    for _ in range(2):
        with Pipeline(load_config("default", [f"embedder={embedder}"]), db).feed() as frames:
            for n in range(2 * FPS):
                frames.step(image, n / FPS, found)
    [(score,)] = Memory(db).sql("SELECT score FROM sightings WHERE verdict = 'seen_before'")[1]
    assert score > 0.8


@pytest.mark.parametrize(
    ("detector", "message"),
    [
        (Squares("net", length=32), "own-net have 64 numbers, and these have 32"),
        (Squares("other"), "has cow in the space own-net"),
        (Squares(), "has cow in the space own-net"),
    ],
)
def test_vectors_that_the_memory_cannot_compare_are_refused(db, detector, message):
    feed(db, Squares("net"), {20: RED})
    with pytest.raises(ResightError, match=f"(?i){message}"):
        feed(db, detector, {20: RED})
    assert arrivals(Memory(db)) == [("new", 1)]
    assert Memory(db).check() == []


def test_vectors_cannot_join_a_class_that_an_embedder_described(db, video):
    farm(db, embedders={}).run(video)
    with pytest.raises(ResightError, match="in the space dinov2-"):
        feed(db, Squares("net"), {20: RED})


@pytest.mark.parametrize("other", [Squares("net", length=32), Squares("other"), Squares()])
def test_a_feed_refuses_other_vectors_and_goes_on(db, other):
    image = picture({20: RED})
    with Pipeline(db=db).feed() as frames:
        for n in range(2 * FPS):
            frames.step(image, n / FPS, Squares("net").detect_one(image))
            with pytest.raises(ResightError, match="the same in all frames"):
                frames.step(image, (n + 0.5) / FPS, other.detect_one(image))
    assert Memory(db).video().finished
    assert arrivals(Memory(db)) == [("new", 1)]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"vectors": [[1, 2]]}, "space"),
        ({"space": "net"}, "without `vectors`"),
        ({"vectors": [[1, 2], [3, 4]], "space": "net"}, r"give \(1, D\)"),
        ({"vectors": [1, 2], "space": "net"}, r"give \(1, D\)"),
        ({"vectors": [[1, np.nan]], "space": "net"}, "NaN"),
        ({"vectors": [[0, 0]], "space": "net"}, "zeros"),
        ({"vectors": [["a", "b"]], "space": "net"}, "numbers"),
    ],
)
def test_bad_vectors(given, message):
    with pytest.raises(ResightError, match=message):
        Detections.of([[0, 0, 50, 50]], **given)


@pytest.mark.parametrize(
    ("plug_ins", "message"),
    [
        ({"detectors": Squares()}, "as lists"),
        ({"detectors": [print]}, "needs `labels`"),
        ({"embedders": Colours()}, "by class"),
        ({"embedders": {"cow": print}}, "needs `space`"),
        ({"embedders": {"cwo": Colours()}}, "did you mean 'Cow'"),
        ({"relations": [print]}, "RelationRule"),
        ({"relations": [RelationRule("Near", print)]}, "its own name"),
        ({"relations": [LEFT_OF, LEFT_OF]}, "its own name"),
        ({"relations": [RelationRule("by", print, release=60)]}, "release of 0 to"),
    ],
)
def test_bad_plug_ins_are_refused_and_store_nothing(db, video, plug_ins, message):
    with pytest.raises(ResightError, match=message):
        farm(db, **plug_ins).run(video)
    assert not db.exists() or list(Memory(db).videos()) == []


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (Detections.of([], labels=Squares.labels), "a list"),
        ([[[0, 0, 50, 50]]], "Detections.of"),
        ([Detections.of([[0, 0, 50, 50]])], "the same labels"),
        ([Detections.of([[0, 0, 0.5, 0.5]], labels=Squares.labels)], "0 to 1"),
    ],
)
def test_a_detector_that_answers_wrongly(db, video, answer, message):
    detector = Squares()
    detector.detect = lambda _: answer
    with pytest.raises(ResightError, match=message):
        farm(db, detectors=[detector]).run(video)


@pytest.mark.parametrize(
    ("min_score", "labels"),
    [
        ("0.3", {"Cow", "goat"}),
        ("{COW: 0.3}", {"Cow"}),
        ("{default: 0.3, cow: 0.9}", {"goat"}),
    ],
)
def test_a_score_for_each_class(db, pairs, min_score, labels):
    farm(db, f"detector.min_score={min_score}", detectors=[Squares(score=0.6)]).run(pairs)
    assert {thing.label for thing in Memory(db).objects()} == labels


def test_a_score_for_one_class_of_a_built_in_detector(tmp_path):
    write_still(tmp_path / "v.mp4", np.hstack([photos.chelsea(), photos.coffee()[:300]]))
    labels = []
    for n, settings in enumerate([[], ["detector.min_score.cup=0.99999"]]):
        Pipeline(load_config("default", settings), db := tmp_path / f"{n}.db").run(
            tmp_path / "v.mp4"
        )
        labels.append({thing.label for thing in Memory(db).objects()})
    assert labels[0] - labels[1] == {"cup"}
    assert "cat" in labels[1]


def test_a_relation_is_stored_announced_and_can_be_asked_for(db, pairs):
    farm(db, relations=[LEFT_OF]).run(pairs)
    memory = Memory(db)
    cow, goat = (next(memory.objects(label=label)).id for label in ("cow", "goat"))
    query = "SELECT object_id, other_object_id, round(first_time), round(last_time) FROM relations"
    assert sorted(memory.sql(query)[1], key=lambda row: row[2]) == [
        (cow, goat, 0, 4),
        (goat, cow, 8, 12),
    ]
    assert {event.detail["relation"] for event in memory.events(type="relation")} == {"left_of"}
    assert len(list(memory.objects(relation="Left of"))) == 2
    assert "left_of" in memory.overview().relations


def test_a_relation_that_is_briefer_than_its_onset_does_not_count(db, pairs):
    farm(db, relations=[RelationRule("left_of", LEFT_OF.holds, onset=5)]).run(pairs)
    assert list(Memory(db).sql("SELECT * FROM relations")[1]) == []


@pytest.fixture
def commit_at_every_flush(monkeypatch):
    monkeypatch.setattr("resight.pipeline.runners.commits.MAX_LAG_SECONDS", 0)
    monkeypatch.setattr("resight.pipeline.runners.commits.MAX_CHECKPOINT_SHARE", np.inf)


@pytest.mark.parametrize("space", [None, "net"])
def test_a_run_with_plug_ins_resumes_exactly(tmp_path, pairs, space, commit_at_every_flush):
    plug_ins = {"detectors": [Squares(space)], "relations": [LEFT_OF]}
    plug_ins |= {"embedders": {}} if space else {}
    for name, crashes in ("broken", [25, 70, 95]), ("whole", []):
        for frame in [*crashes, None]:
            with suppress(Crash):
                pipeline = farm(tmp_path / name, "detector.min_score.cow=0.5", **plug_ins)
                pipeline.run(pairs, on_frame=crash_at(frame))
    assert rows(tmp_path / "broken") == rows(tmp_path / "whole")


@pytest.mark.parametrize(
    ("plug_ins", "key"),
    [
        ({"relations": [LEFT_OF]}, "own_relations"),
        ({"detectors": []}, "own_detectors"),
        ({"embedders": {"default": Colours("other")}}, "embedder"),
    ],
)
def test_a_run_does_not_resume_with_other_plug_ins(db, video, plug_ins, key, commit_at_every_flush):
    with pytest.raises(Crash):
        farm(db).run(video, on_frame=crash_at(50))
    with pytest.raises(ResightError, match=rf"other settings \({key}\)"):
        farm(db, **plug_ins).run(video)


def test_another_own_embedder_is_refused_until_the_memory_is_moved(db, video, pairs):
    farm(db).run(video)
    other = {"cow": Colours("other", length=128)}
    with pytest.raises(ResightError, match="in the space own-colours"):
        farm(db, embedders=other).run(pairs)
    with pytest.raises(ResightError, match="have 64 numbers"):
        farm(db, embedders={"cow": Colours(length=32)}).run(pairs)
    [moved] = reembed(db=db, embedders=other)
    assert moved.embedder == "own-other" and moved.views > 0
    assert farm(db, embedders=other).run(pairs, redo=True).seen_before >= 1


def test_a_run_that_cannot_find_the_own_class_leaves_it_alone(db, tmp_path):
    video = write_squares(tmp_path / "goat.mp4", {20: BLUE})  # COCO has cows, but no goats
    farm(db, detectors=[Squares("net")], embedders={}).run(video)
    write_still(tmp_path / "cat.mp4", photos.chelsea())
    assert Pipeline(db=db).run(tmp_path / "cat.mp4").new >= 1


@pytest.mark.parametrize(
    "plug_ins",
    [
        {"detectors": [Squares()], "embedders": {"cow": Colours()}},
        {"detectors": [Squares("net")], "embedders": {}},
    ],
)
def test_search_by_photo_takes_the_same_plug_ins(db, video, plug_ins):
    farm(db, **plug_ins).run(video)
    findings = Finder(db, **plug_ins).find(picture({20: GREEN, 200: RED}))
    assert sorted((found.box[0], found.match.id) for found in findings) == [(20, 2), (200, 1)]
    with pytest.raises(ResightError, match=r"Finder\(db, detectors"):
        Finder(db).find(picture({20: RED}), whole=True)


def test_an_own_embedder_can_be_evaluated_on_crops(tmp_path):
    for n, colour in enumerate([RED, GREEN, BLUE, (220, 220, 30)]):
        (tmp_path / str(n)).mkdir()
        for left in 20, 100, 180, 240:
            Image.fromarray(picture({left: colour})[60:120, left : left + 60]).save(
                tmp_path / f"{n}/{left}.png"
            )
    report = evaluate_crops(tmp_path, embedder=Colours(), folds=2)
    final = report.verdicts["final"]
    assert (final.returns["recognised"].rate, final.strangers["accepted"].rate) == (1, 0)
