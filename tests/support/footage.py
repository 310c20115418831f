"""Cutting the real videos."""

from itertools import islice
from pathlib import Path

from resight.configs.schema import SourceConfig
from resight.pipeline.rendering.encoding import write_video
from resight.pipeline.sources import open_source
from resight.pipeline.sources.frame import Frame


def excerpt(video, path, first=1, last=None, step=1):
    source = open_source(video, SourceConfig())
    frames, fps = islice(source.frames(), first - 1, last, step), source.fps / step
    write_video((Frame(n + 1, n / fps, f.image) for n, f in enumerate(frames)), path, fps)
    return path


def write_still(path, picture, seconds=3, fps=5):
    height, width = (side // 2 * 2 for side in picture.shape[:2])
    frames = (Frame(n + 1, n / fps, picture[:height, :width]) for n in range(seconds * fps))
    write_video(frames, Path(path), fps)
