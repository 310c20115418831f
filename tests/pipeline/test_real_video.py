"""The whole pipeline on real video, with the real detectors."""

import subprocess
import sys
from collections import Counter
from itertools import islice

import numpy as np
import pytest

from resight.common.boxes import iou
from resight.configs import ResightError, load_config
from resight.configs.schema import SourceConfig
from resight.evaluation import evaluate_memory, evaluate_tracks
from resight.memory import Memory
from resight.pipeline import Detections, Pipeline
from resight.pipeline.detection.motchallenge import read_rows
from resight.pipeline.runners.track import track_file
from resight.pipeline.sources import open_source
from tests.support.checkpoints import save_deformable
from tests.support.footage import excerpt

LASTING_IDS = "gt_persistent_model_labelled.txt"


def idf1(report, stage="final"):
    return 100 * report.tracking[stage].overall.IDF1


@pytest.fixture(scope="module")
def pets_memory(data, weights, tmp_path_factory):
    db = tmp_path_factory.mktemp("pets") / "m.db"
    Pipeline("people", db).run(data / "people/PETS09-S2L1/video.mp4")
    return db


def test_pets_keeps_its_lasting_ids(data, pets_memory):
    report = evaluate_memory(data / "people/PETS09-S2L1" / LASTING_IDS, pets_memory)
    assert Memory(pets_memory).video().frames == 795
    assert idf1(report) >= 80
    assert idf1(report, "first") >= 68
    assert Memory(pets_memory).check() == []


def save_detections(db, first, last, path):
    """The boxes of a run without their ids, which spares detecting again."""
    columns = 'frame - ? + 1, -1, "left" + 1, top + 1, "right" - "left", bottom - top, score'
    query = f"SELECT {columns} FROM boxes WHERE frame BETWEEN ? AND ? AND NOT carried"
    np.savetxt(path, list(Memory(db).sql(query, (first, first, last))[1]), "%g", ",")
    return path


def test_a_second_process_knows_the_people_of_the_first_half(data, pets_memory, tmp_path):
    pets, db, cut = data / "people/PETS09-S2L1", tmp_path / "m.db", 397
    truth = read_rows(pets / LASTING_IDS)
    ids = []
    for video, (first, last) in enumerate([(1, cut), (cut + 1, 795)], 1):
        half = excerpt(pets / "video.mp4", tmp_path / f"{video}.mp4", first, last)
        command = "import sys; from resight.app.cli import main; sys.exit(main())"
        boxes = save_detections(pets_memory, first, last, tmp_path / f"{video}.txt")
        arguments = ["run", half, "-c", "people", "--db", db, "--detections", boxes]
        subprocess.run([sys.executable, "-c", command, *arguments], check=True)
        memory, votes = Memory(db), {}
        for frame in range(first, last, 3):
            people, boxes = truth[truth.frames == frame], memory.boxes(video, frame - first + 1)
            edges = np.reshape([(b.left, b.top, b.right, b.bottom) for b in boxes], (-1, 4))
            for row, column in zip(*np.nonzero(iou(people.boxes, edges) > 0.5), strict=True):
                votes.setdefault(people.ids[row], Counter())[boxes[column].object_id] += 1
        ids.append({person: own.most_common(1)[0][0] for person, own in votes.items()})

    before, after = ids
    returning, strangers = before.keys() & after.keys(), after.keys() - before.keys()
    recognised = [person for person in returning if before[person] == after[person]]
    assert len(recognised) >= 0.8 * len(returning) > 0
    assert {after[person] for person in recognised} <= {
        thing.id for thing in memory.objects(video=2, verdict="seen_before")
    }
    assert strangers and not {after[person] for person in strangers} & set(before.values())


def test_the_memory_does_no_harm_where_nobody_returns(data, weights, tmp_path):
    sequence, db, tracks = data / "people/MOT17-09", tmp_path / "m.db", tmp_path / "tracks.txt"
    config = load_config("default", ["classes=person"])
    Pipeline(config, db).run(sequence / "video.mp4", detections=sequence / "det_yolox.txt")
    tracks.write_text("\n".join(track_file(sequence / "det_yolox.txt", fps=30)))
    alone = idf1(evaluate_tracks(sequence / "gt.txt", tracks, fps=30))
    assert idf1(evaluate_memory(sequence / "gt.txt", db)) >= alone


def test_three_bottles_and_the_hands_that_move_them(data, weights, tmp_path):
    # Five frames a second are enough for the story, at a sixth of the cost.
    video = open_source(data / "tabletop/bottles.mp4", SourceConfig())
    with Pipeline("tabletop", tmp_path / "m.db").feed() as feed:
        for frame in islice(video.frames(), 0, None, 6):
            feed.step(frame.image, frame.time)
    memory = Memory(tmp_path / "m.db")
    assert sorted(bottle.visits for bottle in memory.objects(label="bottle")) == [2, 2, 3]
    assert list(memory.objects(label="hand"))


@pytest.mark.parametrize("name", ["coffee", "cups"])
def test_hands_are_tracked_with_their_keypoints(data, weights, tmp_path, name):
    summary = Pipeline("hands", tmp_path / "m.db").run(data / f"tabletop/{name}.mp4")
    memory = Memory(tmp_path / "m.db")
    boxes = [memory.boxes(1, frame) for frame in range(1, summary.video.frames + 1)]
    assert np.mean([len(each) in (1, 2) for each in boxes]) > 0.9
    assert all(len(box.keypoints) == 7 for each in boxes for box in each if not box.carried)
    assert {thing.label for thing in memory.objects()} == {"hand"}
    assert summary.new <= 3


@pytest.mark.parametrize("detector", ["detr", "deformable"])
def test_query_embeddings_reach_a_verdict(data, tmp_path, detector):
    settings = ["embedder=query"]
    if detector == "deformable":
        save_deformable(tmp_path / "weights")
        settings += [f"detector={{weights: {tmp_path}/weights, size: 128, min_score: 0.2}}"]
    clip = excerpt(data / "people/TUD-Stadtmitte/video.mp4", tmp_path / "clip.mp4", 1, 80, step=4)
    assert Pipeline(load_config("default", settings), tmp_path / "m.db").run(clip).new > 0
    [(space,)] = Memory(tmp_path / "m.db").sql("SELECT DISTINCT space FROM views")[1]
    assert space.startswith(detector)


@pytest.mark.parametrize(
    ("image", "time", "labels", "message"),
    [
        (np.zeros((48, 64, 3)), 1, ["cup"], "uint8"),
        (np.zeros((48, 64), np.uint8), 1, ["cup"], "height, width, 3"),
        (np.zeros((96, 64, 3), np.uint8), 1, ["cup"], "resize"),
        (np.zeros((48, 64, 3), np.uint8), 0, ["cup"], "rising"),
        (np.zeros((48, 64, 3), np.uint8), np.nan, ["cup"], "rising"),
        (np.zeros((48, 64, 3), np.uint8), 1, ["cat"], "same labels"),
    ],
)
def test_a_feed_refuses_a_bad_frame_and_goes_on(tmp_path, image, time, labels, message):
    good, nothing = np.zeros((48, 64, 3), np.uint8), Detections.of([], labels=["cup"])
    with Pipeline(db=tmp_path / "m.db").feed() as feed:
        feed.step(good, 0, nothing)
        with pytest.raises(ResightError, match=message):
            feed.step(image, time, Detections.of([], labels=labels))
        feed.step(good, 2, nothing)
    video = Memory(tmp_path / "m.db").video()
    assert (video.frames, video.finished) == (2, True)
