import subprocess
import sys

import numpy as np
import pytest

from resight.common.errors import ResightError
from resight.pipeline.detection.motchallenge import read_detections, read_rows
from resight.pipeline.runners.track import track_file

PLAIN = "1,-1,10.5,20,30,40,0.9\n2,-1,-5,20,30,40,0.8\n"


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "boxes.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace(",", ", "),
        PLAIN.replace(",", "   "),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace("10.5", '"1.05e1"').replace("2,-1", "2.0,"),
        PLAIN.replace("\n", ",person,,\n\n,,,\n# checked, twice\n"),
        "Camera 3, 2024\n\nframe,id,bb_left,bb_top,bb_width,bb_height,conf\n" + PLAIN,
        "Score,X,Y,W,H,Frame\n0.9,10.5,20,30,40,1\n0.8,-5,20,30,40,2\n",
        "x,y,frame,left,top,width,height,conf\n7,7,1,10.5,20,30,40,.9\n7,7,2,-5,20,30,40,.8",
    ],
)
def test_files_as_people_save_them(saved, text):
    rows = read_rows(saved(text))
    assert rows.frames.tolist() == [1, 2]
    assert rows.boxes.tolist() == [[9.5, 19, 39.5, 59], [-6, 19, 24, 59]]
    assert rows.scores.tolist() == [0.9, 0.8]


def test_ground_truth_columns(saved):
    rows = read_rows(saved("1,4,0,0,9,9,0,7,0.25\n1,5,0,0,9,9,1,1,1\n"))
    ignored = rows[rows.scores == 0]
    assert (ignored.ids.item(), ignored.classes.item(), ignored.visibility.item()) == (4, 7, 0.25)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("3,-1,10,20,30", "height is missing"),
        ("3,-1,nan,20,30,40", "left is 'nan'"),
        ("3,-1,10,20,1e30,40", "width is '1e30'"),
        ("3,-1,10,20,-30,40", "negative"),
        ("0.04,-1,10,20,30,40", "whole number"),
        ("end of file", "frame is 'end'"),
        ("frame,id,x1,y1,x2,y2", "corners"),
    ],
)
def test_a_bad_line_is_named(saved, line, cause):
    with pytest.raises(ResightError, match=f"boxes.txt, line 3: .*{cause}"):
        read_rows(saved(PLAIN + line))


def test_a_bad_file_is_named(saved, tmp_path):
    with pytest.raises(ResightError, match="cannot read"):
        read_rows(tmp_path / "absent.txt")
    with pytest.raises(ResightError, match="UTF-8"):
        read_rows(saved(PLAIN.encode("utf-16")))
    with pytest.raises(ResightError, match="no boxes"):
        read_rows(saved("classes: [person]\n"))


def test_detections_are_grouped_by_rising_frame(saved):
    frames = read_detections(saved("7,1,0,0,9,9\n2,1,0,0,9,9\n7,2,20,0,9,9\n"), label="hand")
    assert [(frame, len(found)) for frame, found in frames.items()] == [(2, 1), (7, 2)]
    assert (frames[2].labels, frames[2].scores.item()) == (("hand",), 1)


@pytest.mark.parametrize(
    ("written", "read"),
    [((-1, -1), (1, 1)), ((0, 0), (1, 1)), ((95, 20), (0.95, 0.2)), ((2.2, -2.2), (0.9, 0.1))],
)
def test_scores_of_other_kinds(saved, written, read):
    path = saved("".join(f"1,-1,0,0,9,9,{score}\n" for score in written))
    assert read_detections(path)[1].scores == pytest.approx(read, abs=0.001)


def test_detections_that_can_give_no_result_are_refused(saved, caplog):
    assert list(track_file(saved(""), 30)) == []
    assert "has no boxes" in caplog.text
    with pytest.raises(ResightError, match=r"the best is 0\.9; lower --min-score"):
        track_file(saved(PLAIN), 30, min_score=0.95)
    assert list(track_file(saved(PLAIN), 30, min_score=0.9))


@pytest.mark.parametrize("box", ["0.1,0.2,0.3,0.4", "0.95,0.9,0.1,0.2", "-0.02,0,1.03,1"])
def test_boxes_in_0_to_1_coordinates_are_refused(saved, box):
    with pytest.raises(ResightError, match="0 to 1 coordinates"):
        read_rows(saved(f"1,1,{box},1"))
    assert len(read_rows(saved(f"{PLAIN}3,1,{box},1"))) == 3


@pytest.mark.parametrize("fps", [0, -1, np.nan, np.inf])
def test_a_bad_frame_rate_is_refused(saved, fps):
    with pytest.raises(ResightError, match="frame rate"):
        track_file(saved(PLAIN), fps)


def test_false_boxes_use_no_id_and_absent_frames_end_tracks(saved):
    frames_and_places = [(1, 0), (2, 0), (2, 500), (3, 0), (100, 0), (101, 0)]
    path = saved("".join(f"{frame},-1,{x},0,40,90,0.9\n" for frame, x in frames_and_places))
    assert list(track_file(path, 30)) == [
        f"{frame},{track},0.00,0.00,40.00,90.00,0.900,-1,-1,-1"
        for frame, track in [(1, 1), (2, 1), (3, 1), (101, 2)]
    ]


def test_later_frames_change_no_earlier_row(data, saved):
    path = data / "boxes/MOT17/MOT17-09/det_yolox.txt"

    def early(lines):
        return [line for line in lines if int(line.split(",")[0]) <= 200]

    shortened = saved("\n".join(early(path.read_text().splitlines())))
    rows = list(track_file(shortened, 30))
    assert len(rows) > 1000
    assert rows == early(track_file(path, 30))


def test_torch_is_not_imported():
    code = "import sys, resight.pipeline.runners.track; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
