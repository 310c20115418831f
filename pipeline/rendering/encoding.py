"""Writing frames as an H.264 file that keeps their times."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile

import av
import numpy as np

from resight.common.outputs import check_output, replacing
from resight.configs import ResightError
from resight.pipeline.sources.container import read_tags
from resight.pipeline.sources.frame import Frame

FORMATS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
TAG = "comment"  # one that all of those keep
RENDER = "a render"  # the kind of a video with results drawn on
TICK = Fraction(1, 90_000)  # seconds; the usual frame rates are whole numbers of these
X264 = {"preset": "veryfast", "crf": "20"}
BT601 = 6  # FFmpeg's code for the matrix that it converts RGB by; untagged, players would guess


def check_writable(path: Path, kind: str) -> None:
    """Raise what `write_video` would for this path, without waiting for any frame."""
    with _explaining(path):
        check_output(path, kind, partial(_is_written_as, kind))
        TemporaryFile(dir=path.resolve().parent).close()


def write_video(frames: Iterable[Frame], path: Path, fps: float, kind: str = "a clip") -> None:
    """The file appears whole or not at all. An odd side grows by a pixel, as players need.

    It is tagged with its `kind`, and replaces only a file that has the same tag.
    """
    with _explaining(path), replacing(path, kind, partial(_is_written_as, kind)) as draft:
        _encode(iter(frames), draft, FORMATS[path.suffix.lower()], fps, kind)


def is_tagged_as(kind: str, tags: Mapping[str, str]) -> bool:
    """Whether `write_video` made the file that has these tags, as a video of that kind."""
    return tags.get(TAG) == _signature(kind)


def _is_written_as(kind: str, path: Path) -> bool:
    return is_tagged_as(kind, read_tags(path))


def _signature(kind: str) -> str:
    return f"{kind} made by resight"


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    if path.suffix.lower() not in FORMATS:
        raise ResightError(f"cannot write a video as {path}; end it in {' or '.join(FORMATS)}")
    try:
        yield
    except (OSError, av.FFmpegError) as error:
        raise ResightError(
            f"cannot write {path}: {error.strerror}; check its folder and the free space"
        ) from error


def _encode(frames: Iterator[Frame], path: Path, format: str, fps: float, kind: str) -> None:
    first = next(frames)
    height, width = first.image.shape[:2]
    padding = (0, height % 2), (0, width % 2), (0, 0)
    with av.open(path, "w", format) as container:
        container.metadata[TAG] = _signature(kind)
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), X264)
        stream.cctx.width, stream.cctx.height = width + width % 2, height + height % 2
        stream.time_base = stream.cctx.time_base = TICK
        stream.cctx.colorspace = BT601
        ticks = -1
        for frame in chain([first], frames):
            picture = av.VideoFrame.from_ndarray(np.pad(frame.image, padding, "edge"), "rgb24")
            ticks = max(round(frame.time / TICK), ticks + 1)
            picture.pts, picture.time_base = ticks, TICK
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
