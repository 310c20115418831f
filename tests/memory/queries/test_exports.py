import csv
import json

import numpy as np
import pytest

from resight.configs import ResightError
from tests.support.memories import crop_of, vector_of


def test_mot_is_by_frame_with_object_ids(memory):
    lines = list(memory.export("mot", video="monday"))
    assert lines[:2] == [
        f"1,{n},{x},21.0,50.0,100.5,0.9,-1,-1,-1\n" for n, x in ((1, 101.0), (3, 401.0))
    ]
    keys = [tuple(map(int, line.split(",")[:2])) for line in lines]
    assert keys == sorted(set(keys))
    assert len(keys) == 101 + 91 + 101 + 61 + 1001


def test_mot_holds_one_video(memory):
    with pytest.raises(ResightError, match="choose one with --video"):
        memory.export("mot")


def test_csv_and_json_lines_hold_the_same_rows(memory):
    memory.name("hand", '=HYPERLINK("x"), 손')
    (row, *_) = table = list(csv.DictReader(memory.export("csv", object=2)))
    (record, *_) = records = [json.loads(line) for line in memory.export("jsonl", object=2)]
    assert len(table) == len(records) == 61
    assert list(row) == list(record)
    assert json.loads(row["keypoints"]) == record["keypoints"] == [[1.5, 2], [3, 4]]
    assert row["clock"] == record["clock"] == "2026-03-02T09:00:08.000Z"
    assert (row["name"], record["name"]) == ('\'=HYPERLINK("x"), 손', '=HYPERLINK("x"), 손')


def test_one_row_for_each_object_each_second(memory):
    lines = memory.export("jsonl", video="monday", since=7, until=9.5, every="1s")
    rows = [(row["time"], row["object_id"]) for row in map(json.loads, lines)]
    assert rows == [(7, 1), (7, 3), (8, 1), (8, 2), (8, 3), (9, 1), (9, 2), (9, 3)]


def test_coco_ties_annotations_to_frames_of_several_videos(memory):
    coco = json.loads("".join(memory.export("coco")))
    images = {image["id"]: image for image in coco["images"]}
    labels = {category["id"]: category["name"] for category in coco["categories"]}
    assert len(images) == 2002
    first = {each["track_id"]: each for each in reversed(coco["annotations"])}
    assert images[first[4]["image_id"]]["file_name"] == "tuesday/000501.jpg"
    assert (labels[first[4]["category_id"]], first[4]["bbox"]) == ("cup", [350, 20, 50, 100.5])
    assert (first[2]["keypoints"], first[2]["num_keypoints"]) == ([1.5, 2, 2, 3, 4, 2], 2)


def test_vectors_name_their_space(memory):
    (record,) = map(json.loads, memory.export("vectors", object=4))
    assert record["space"] == "model-abc"
    assert np.array_equal(np.float16(record["vector"]), vector_of(record["sighting_id"]))


def test_crops_go_to_a_folder_for_each_object(memory, tmp_path):
    assert memory.export_crops(tmp_path / "crops", label="cup") == 5
    assert (tmp_path / "crops/4/1-000501-2.jpg").read_bytes() == crop_of(2)
    with pytest.raises(ResightError, match="choose another folder"):
        memory.export_crops(memory.path)
