from pathlib import Path

import av
import numpy as np
import pytest

from resight.app import cli
from resight.configs import ResightError
from resight.configs.schema import SourceConfig
from resight.memory import Memory
from resight.memory.records import Box
from resight.memory.store.database import writing
from resight.pipeline.rendering import render
from resight.pipeline.rendering.drawing import annotate, colour_of
from resight.pipeline.rendering.encoding import write_video
from resight.pipeline.sources import open_source
from resight.pipeline.sources.frame import Frame

TIMES = [0, 0.1, 0.2, 0.25, 0.3, 0.55, 0.6, 0.7, 0.9, 1.0]  # unevenly spaced
LEFT, TOP, RIGHT, BOTTOM = 100, 80, 200, 180


def frames(height=240, width=400):
    image = np.full((height, width, 3), 60, np.uint8)
    image[TOP:BOTTOM, LEFT:RIGHT] = 120
    return [Frame(number, time, image) for number, time in enumerate(TIMES, 1)]


def read(path):
    return list(open_source(Path(path), SourceConfig()).frames())


def box(object_id=1, edges=(LEFT, TOP, RIGHT, BOTTOM), carried=False, keypoints=None):
    return Box(object_id, 1, 1, 0, *edges, 0.9, carried, keypoints)


def painted(pixels, object_id=1):
    return np.abs(pixels.astype(int) - colour_of(object_id)).max(axis=-1) < 50


@pytest.fixture
def clip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(frames(), Path("clip.mp4"), 10)
    rows = (f"{n},-1,{LEFT + 1},{TOP + 1},{RIGHT - LEFT},{BOTTOM - TOP},1\n" for n in range(1, 8))
    Path("det.txt").write_text("".join(rows))
    return ["run", "clip.mp4", "--detections", "det.txt"]


def test_a_run_is_rendered_and_can_be_again_after_a_correction(clip):
    assert cli.main([*clip, "--render", "out.mp4"]) == 0
    drawn = read("out.mp4")
    edges = [painted(frame.image[TOP + 50, RIGHT]) for frame in drawn]
    assert edges == [True] * 7 + [False] * 3
    assert [frame.time for frame in drawn] == pytest.approx(TIMES)

    Memory().name(1, "a long name\nof two lines, 컵")
    assert cli.main([*clip, "--render", "out.mp4"]) == 0
    before, after = (painted(video[0].image[: TOP - 2]).sum() for video in (drawn, read("out.mp4")))
    assert after > 1.5 * before > 0


@pytest.mark.parametrize("suffix", [".mp4", ".MOV", ".mkv"])
def test_odd_sizes_and_uneven_times_are_kept(tmp_path, suffix):
    path = tmp_path / f"a: b{suffix}"
    write_video(frames(241, 333), path, 10)
    with av.open(path) as container:
        stream = container.streams.video[0]
        assert (stream.name, stream.cctx.format.name) == ("h264", "yuv420p")
        assert (stream.cctx.height, stream.cctx.width) == (242, 334)
    assert [frame.time for frame in read(path)] == pytest.approx(TIMES)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("clip.mp4 --render nowhere/out.mp4", "cannot write"),
        ("clip.mp4 --render out.txt", "end it in .mp4"),
        ("clip.mp4 --render folder.mp4", "not a file"),
        ("clip.mp4 --render ./clip.mp4", "the video itself"),
        ("clip.mp4 --render link.mp4", "the video itself"),
        ("clip.mp4 --render out.mp4 --db out.mp4", "the memory itself"),
        ("- --render out.mp4", "save it to a file"),
    ],
)
def test_a_bad_render_is_refused_before_the_run(clip, capsys, arguments, message):
    Path("folder.mp4").mkdir()
    Path("link.mp4").hardlink_to("clip.mp4")
    before = set(Path().iterdir())
    assert cli.main(["run", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert set(Path().iterdir()) == before


def test_a_video_must_have_been_run(clip):
    with writing(Path("resight.db")):
        pass
    with pytest.raises(ResightError, match="run it first"):
        render("clip.mp4", "out.mp4")


def test_a_failure_leaves_the_earlier_file_and_no_other(tmp_path):
    def interrupted():
        yield from frames()
        raise KeyboardInterrupt

    path = tmp_path / "out.mp4"
    write_video(frames(), path, 10)
    earlier = path.read_bytes()
    with pytest.raises(KeyboardInterrupt):
        write_video(interrupted(), path, 10)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [earlier]


def test_carried_boxes_are_dashed_and_keypoints_dotted():
    blank = frames()[0].image
    solid = annotate(blank, [(box(keypoints=[[150, 150]]), "a")])
    dashed = annotate(blank, [(box(carried=True), "a")])
    assert painted(solid[BOTTOM, LEFT:RIGHT]).all()
    assert 0.3 < painted(dashed[BOTTOM, LEFT:RIGHT]).mean() < 0.8
    assert painted(solid[150, 150])
    assert not painted(blank).any()


def test_captions_stay_in_the_picture_and_off_each_other():
    blank, corner = frames()[0].image, (380, -5, 420, 100)
    free = painted(annotate(blank, [(box(1, (100, 100, 100, 100)), "cup 1: new")])).sum()
    both = annotate(blank, [(box(n, corner), f"cup {n}: new") for n in (1, 2)])
    assert min(painted(both, n).sum() for n in (1, 2)) > 0.9 * free


def test_a_tiny_picture_is_enlarged():
    drawn = annotate(np.zeros((24, 32, 3), np.uint8), [(box(edges=(8, 8, 20, 20)), "a")])
    assert drawn.shape == (240, 320, 3)
    assert painted(drawn[200, 80:200]).all()
