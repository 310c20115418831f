"""Folders and patterns."""

import shutil
import sys
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from resight.app import cli
from resight.configs.schema import SourceConfig
from resight.memory import Memory
from resight.pipeline.runners.archive.discovery import find_videos

PALMS = [
    "-c",
    "hands",
    "--set",
    "detector={weights: palm_detection_lite.tflite, schedule: adaptive}",
]


def film(name, date=None):
    """Three frames, of a grey that differs with the name."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with av.open(name, "w", format="mp4") as file:
        file.metadata.update({"creation_time": date} if date else {})
        stream = file.add_stream("mpeg4", 10, width=64, height=48)
        image = np.full((48, 64, 3), sum(name.encode()) % 256, np.uint8)
        for frame in [*(av.VideoFrame.from_ndarray(image) for _ in range(3)), None]:
            file.mux(stream.encode(frame))


def picture(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(name, np.zeros((48, 64, 3), np.uint8))


def found(*given, **settings):
    return [path.as_posix() for path in find_videos(given, SourceConfig(**settings))]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_folder_gives_its_videos_at_any_depth_and_nothing_else():
    for name in "a/10.mp4", "a/2.MP4", "a/day/1.mkv", "a/._2.mp4", "a/.trash/3.mp4":
        film(name)
    picture("a/cover.jpg")
    picture("a/thumbnails/1.jpg")
    Path("a/notes.txt").touch()
    Path("a/day/loop").symlink_to("..")
    assert found("a") == found("a", "a/10.mp4") == ["a/2.MP4", "a/10.mp4", "a/day/1.mkv"]


def test_a_folder_of_frames_is_one_video():
    picture("set/walk/img1/1.jpg")
    Path("set/walk/seqinfo.ini").touch()
    picture("set/loose/1.jpg")
    assert found("set") == ["set/walk"]
    assert found("set", fps=5) == ["set/loose", "set/walk"]
    assert found("set/loose") == found("set/loose", fps=5) == ["set/loose"]


def test_patterns():
    for name in "a/1.mp4", "a/b/2.mp4", "a/b/3.clip", "a/[1].mp4":
        film(name)
    Path("a/b/notes.txt").touch()
    assert found("a/**/?.mp4") == ["a/1.mp4", "a/b/2.mp4"]
    assert found("a/b/*") == ["a/b/2.mp4"]
    assert found("a/*/*.clip") == ["a/b/3.clip"]
    assert found("a/[1].mp4") == ["a/[1].mp4"]


def test_dated_videos_come_in_recording_order():
    film("a/1.mp4", "2026-03-02T12:00:00Z")
    film("a/2.mp4")
    film("a/3.mp4", "2026-03-01T12:00:00Z")
    assert found("a") == ["a/3.mp4", "a/2.mp4", "a/1.mp4"]


def test_a_second_run_does_only_what_is_new(weights, capsys):
    film("a/1.mp4")
    Path("a/2.mp4").write_text("not a video")
    assert cli.main(["run", "a", "b/*.mp4", *PALMS]) == 2
    broken, unmatched = capsys.readouterr().err.splitlines()[-2:]
    assert "2.mp4 is not a video" in broken and "b/*.mp4" in unmatched
    shutil.copy("a/1.mp4", "a/2.mp4")
    film("a/later/3.mp4")
    assert cli.main(["run", "a", *PALMS]) == 0
    assert capsys.readouterr().out.count("already run, as video 1") == 2
    assert [video.name for video in Memory().videos()] == ["1.mp4", "3.mp4"]


def test_the_missing_extra_is_named(monkeypatch, capsys):
    film("a.mp4")
    monkeypatch.setitem(sys.modules, "ray", None)
    assert cli.main(["run", "a.mp4", "--ray", "local"]) == 2
    assert capsys.readouterr().err.endswith("pip install 'resight[ray]'\n")
