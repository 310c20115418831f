import json

import pytest
from pytest import approx
from sqlalchemy import update

from resight.evaluation import evaluate_memory, evaluate_tracks
from resight.memory.store.schema import sightings
from tests.support.memories import building
from tests.support.mot_cases import CASES, RECORDED, write_case


@pytest.fixture
def expected(data):
    return json.loads((data / "metric-checks" / "expected_trackeval.json").read_text())


def scores(truth, tracks, **options):
    return evaluate_tracks(truth, tracks, fps=10, **options).tracking["final"]


def agrees(ours, theirs):
    return {key: getattr(ours, key) for key in theirs} == approx(theirs, abs=1e-6)


@pytest.mark.parametrize("name", ["MOT17-02", "MOT17-05", "MOT17-09"])
def test_mot17_with_its_distractors_agrees_with_trackeval(data, expected, name):
    tracks = data / "metric-checks" / "MOT17-MPNTrack" / f"{name}.txt"
    found = scores(data / "boxes" / "MOT17" / name, tracks)
    assert agrees(found.overall, expected["MOT17-MPNTrack"][name])
    assert found.idf1_by_horizon["video"] == approx(found.overall.IDF1)


def test_several_videos_agree_with_trackeval(data, expected):
    names = ["TUD-Campus", "TUD-Stadtmitte"]
    folders = [data / "metric-checks" / "py-motmetrics" / name for name in names]
    found = scores(folders, [folder / "test.txt" for folder in folders])
    for ours, name in zip([*found.videos, found.overall], [*names, "COMBINED_SEQ"], strict=True):
        assert agrees(ours, expected["py-motmetrics"][name])


@pytest.mark.parametrize("case", CASES)
def test_generated_cases_agree_with_trackeval(tmp_path, case):
    recorded = json.loads(RECORDED.read_text())[case]
    found = scores(*write_case(case, tmp_path), iou=CASES[case].iou)
    for ours, theirs in zip([*found.videos, found.overall], recorded, strict=True):
        assert agrees(ours, theirs)


@pytest.mark.parametrize(
    ("file", "seqinfo", "false"),
    [
        ("MOT20-01/gt/gt.txt", "", 0),
        ("truth/mot20_01.txt", "", 0),
        ("station/gt.txt", "[Sequence]\nname=MOT20-01", 0),
        ("MOT17-05/gt.txt", "not a seqinfo.ini", 10),
        ("MOT2015/gt.txt", "", 10),
    ],
)
def test_only_mot20_excuses_a_box_on_a_non_motorised_vehicle(tmp_path, mot, file, seqinfo, false):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file.split("/")[0] / "seqinfo.ini").write_text(seqinfo)
    truth = mot(file, (1, 0, 0.9, 0, 1, 1, 1), (2, 0, 0.9, 200, 0, 6, 1))
    found = scores(truth, mot("tracks.txt", (1, 0, 0.9, 0), (2, 0, 0.9, 200))).overall
    assert false == found.CLR_FP


def test_idf1_falls_with_the_horizon(mot):
    # The id changes at 5 s and at 10 s. Of the 200 boxes, each window's best id covers all
    # in windows of 1 s, 50 and 100 in those of 10 s, and 100 in anything longer.
    truth = mot("gt.txt", (1, 0, 19.9, 0))
    tracks = mot("tracks.txt", (7, 0, 4.9, 0), (8, 5, 9.9, 0), (9, 10, 19.9, 0))
    by_horizon = scores(truth, tracks).idf1_by_horizon
    assert by_horizon == approx({"1 s": 1, "10 s": 0.75, "1 min": 0.5, "15 min": 0.5, "video": 0.5})


def test_idf1_across_videos_needs_shared_ids(mot):
    truth = [mot("gt.txt", (1, 0, 1, 0))] * 2
    tracks = [mot("a.txt", (5, 0, 1, 0)), mot("b.txt", (6, 0, 1, 0))]
    assert "all videos" not in scores(truth, tracks).idf1_by_horizon
    by_horizon = scores(truth, tracks, shared_ids=True).idf1_by_horizon
    assert (by_horizon["video"], by_horizon["all videos"]) == (1, 0.5)


def test_the_iou_decides_what_matches(mot):
    truth, tracks = mot("gt.txt", (1, 0, 1, 0)), mot("tracks.txt", (1, 0, 1, 25))  # IoU 1/3
    strict, loose = (scores(truth, tracks, iou=iou).overall for iou in (0.5, 0.3))
    assert (strict.IDF1, strict.MOTA, loose.IDF1, loose.MOTA) == (0, -1, 1, 1)
    assert strict.HOTA == loose.HOTA == approx(6 / 19)  # it passes the thresholds 0.05 to 0.3


@pytest.mark.parametrize(
    ("columns", "false"),
    [
        ((0, 7, 1), 0),  # a static person excuses the box on it
        ((0, 3, 1), 10),  # a car does not
        ((0, 7.2, 5.5, 0), 10),  # nor does a row with a place in the world there
    ],
)
def test_a_box_on_an_ignored_row(mot, columns, false):
    truth = mot("gt.txt", (1, 0, 0.9, 0, 1, 1, 1), (2, 0, 0.9, 200, *columns))
    found = scores(truth, mot("tracks.txt", (1, 0, 0.9, 0), (2, 0, 0.9, 200))).overall
    assert (10, false, 0) == (found.CLR_TP, found.CLR_FP, found.CLR_FN)


def test_a_tracker_that_found_nothing(mot):
    found = scores(mot("gt.txt", (1, 0, 0.9, 0)), mot("tracks.txt")).overall
    assert (found.HOTA, found.IDF1, found.CLR_FN) == (0, 0, 10)


def test_an_id_first_given_to_two_at_once_counts_for_the_later(tmp_path, mot):
    with building(tmp_path / "m.db") as build:
        video, one, two = build.video("v.mp4"), build.object("cup"), build.object("cup")
        build.sighting(two, video, 0, 1.9, x=0)
        build.sighting(one, video, 1, 1.9, x=200)
        build.connection.execute(update(sightings).values(first_object_id=one))
    truth = mot("gt.txt", (1, 0, 1.9, 0), (2, 1, 1.9, 200))
    tracking = evaluate_memory(truth, tmp_path / "m.db").tracking
    assert [stage.overall.IDF1 for stage in tracking.values()] == approx([20 / 30, 1])


def test_a_label_narrows_what_is_scored(tmp_path, mot, caplog):
    with building(tmp_path / "m.db") as build:
        video = build.video("v.mp4")
        build.sighting(build.object("cup"), video, 0, 0.9, x=0)
        build.sighting(build.object("chair"), video, 0, 0.9, x=200)
    truth = mot("gt.txt", (1, 0, 0.9, 0))

    def false_boxes(label):
        report = evaluate_memory(truth, tmp_path / "m.db", label=label)
        return report.tracking["final"].overall.CLR_FP

    assert (false_boxes("Cup"), caplog.text) == (0, "")
    assert false_boxes(None) == 10
    assert "chair, cup" in caplog.text
