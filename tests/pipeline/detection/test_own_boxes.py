"""Boxes that the user brings, in a file or to a feed."""

import json
from pathlib import Path

import numpy as np
import pytest
import skimage.data

from resight.configs import ResightError, load_config
from resight.memory import Memory
from resight.pipeline import Detections, Pipeline, reembed
from resight.pipeline.rendering.encoding import write_video
from resight.pipeline.sources.frame import Frame
from resight.pipeline.tracklets import Embedders, embedding
from tests.support.scenes import HEIGHT, WIDTH, Prop, arrivals, shoot

FPS, FRAMES = 5, 15
PERSON = Prop(skimage.data.astronaut(), 100, label="person")
IMAGE, _ = shoot([PERSON])
IN_A_FILE = "101,101,120,120"  # the person's box


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def people(*overrides):
    return load_config("people", ["embedder=stripes", *overrides])


def run_file(config, box=IN_A_FILE, score=0.9, **options):
    if not Path("v.mp4").exists():
        write_video((Frame(n + 1, n / FPS, IMAGE) for n in range(FRAMES)), Path("v.mp4"), FPS)
    Path("det.txt").write_text("".join(f"{n + 1},-1,{box},{score}\n" for n in range(FRAMES)))
    Pipeline(config).run("v.mp4", detections="det.txt", **options)
    return Memory()


def run_feed(config, label="person", score=0.9):
    with Pipeline(config).feed() as feed:
        for n in range(FRAMES):
            feed.step(IMAGE, n / FPS, Detections.of(PERSON.box, score, labels=[label]))
    return Memory()


@pytest.mark.parametrize("run", [run_file, run_feed])
def test_a_presets_score_is_not_asked_of_them(run):
    assert arrivals(run(people())) == [("new", 1)]


@pytest.mark.parametrize("run", [run_file, run_feed])
def test_a_low_score_of_the_users_holds(run):
    assert arrivals(run(people("detector.min_score=0.3"), score=0.6)) == [("new", 1)]


def test_a_high_score_of_the_users_holds():
    assert arrivals(run_feed(people("detector.min_score=0.95"))) == []


@pytest.mark.parametrize(
    ("box", "score", "cause"),
    [
        (IN_A_FILE, 0.6, r"score of 0\.7, and the best is 0\.6; lower detector\.min_score"),
        ("101,101,0,0", 0.9, "no boxes with a width and a height"),
        ("0.16,0.28,0.19,0.33", 0.9, "0 to 1 coordinates"),
    ],
)
def test_a_useless_file_neither_stores_nor_replaces_anything(box, score, cause):
    with pytest.raises(ResightError, match=cause):
        run_file(people(), box, score)
    assert list(Memory().videos()) == []
    before = arrivals(run_file(people()))
    with pytest.raises(ResightError, match=cause):
        run_file(people(), box, score, redo=True)
    assert arrivals(Memory()) == before


def test_a_files_pixels_count_from_1_and_the_memorys_from_0():
    memory = run_file(people())
    [box] = memory.boxes(1, 1)
    assert (box.left, box.top, box.right, box.bottom) == PERSON.box
    assert next(memory.export("mot")).startswith("1,1,101.0,101.0,120.0,120.0,")


def test_a_feed_refuses_0_to_1_coordinates_but_not_a_speck_among_pixels():
    shares = Detections.of(np.divide(PERSON.box, (WIDTH, HEIGHT) * 2))
    with Pipeline(load_config("default", ["embedder=stripes"])).feed() as feed:
        feed.step(IMAGE, 0, Detections.of([]))
        feed.step(IMAGE, 1, Detections.of([0, 0, 0, 0], 0))  # a detector's padding
        with pytest.raises(ResightError, match="0 to 1 coordinates"):
            feed.step(IMAGE, 2, shares)
        feed.step(IMAGE, 2, Detections.of(PERSON.box))
        feed.step(IMAGE, 3, Detections.of([0, 0, 1, 1]))


@pytest.mark.parametrize("label", ["Person", "PEDESTRIAN"])
def test_people_are_known_again_under_a_label_in_capitals(weights, label):
    run_feed("default", "person")
    assert arrivals(run_feed("default", label)) == [("new", 1), ("seen_before", 1)]


@pytest.mark.parametrize(("taught", "asked"), [("person", "Person"), ("Person", "person")])
def test_a_student_recognises_its_class_in_any_case(tmp_path, taught, asked):
    (tmp_path / "config.json").write_text(json.dumps({"resight": {"recognises": [taught]}}))
    embedders = Embedders(load_config("default", [f"detector.weights={tmp_path}"]))
    assert embedders.defaults_to_queries(asked)


@pytest.mark.parametrize("mend", ["reembed", "embedder.person=dinov2"])
def test_a_memory_that_has_people_in_the_space_of_things_is_told_the_mend(
    weights, monkeypatch, mend
):
    with monkeypatch.context() as as_in_release_0_1:
        as_in_release_0_1.setattr(embedding, "PEOPLE", frozenset())
        run_feed("default", "Person")
    with pytest.raises(ResightError, match=mend):
        run_feed("default", "Person")
    if mend == "reembed":
        reembed()
    config = load_config("default", [] if mend == "reembed" else [mend])
    assert arrivals(run_feed(config, "Person")) == [("new", 1), ("seen_before", 1)]
