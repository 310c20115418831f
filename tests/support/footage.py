"""Cutting the real videos."""

from itertools import islice

from resight.configs.schema import SourceConfig
from resight.pipeline.rendering.encoding import write_video
from resight.pipeline.sources import open_source
from resight.pipeline.sources.frame import Frame


def excerpt(video, path, first=1, last=None, step=1):
    source = open_source(video, SourceConfig())
    frames, fps = islice(source.frames(), first - 1, last, step), source.fps / step
    write_video((Frame(n + 1, n / fps, f.image) for n, f in enumerate(frames)), path, fps)
    return path
