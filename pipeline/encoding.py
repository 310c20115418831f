"""Writing frames as an H.264 file that keeps their times."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np

from resight.configs import ResightError
from resight.pipeline.frame import Frame

SUFFIXES = (".mp4", ".mov", ".mkv")
TICK = Fraction(1, 90_000)  # seconds; the usual frame rates are whole numbers of these
X264 = {"preset": "veryfast", "crf": "20"}
BT601 = 6  # FFmpeg's code for the matrix that it converts RGB by; untagged, players would guess


def check_writable(path: Path) -> None:
    """Raise what `write_video` would for this path, without waiting for any frame."""
    with _draft_folder(path):
        pass


def write_video(frames: Iterable[Frame], path: Path, fps: float) -> None:
    """The file appears whole or not at all. An odd side grows by a pixel, as players need."""
    with _draft_folder(path) as folder:
        draft = folder / f"draft{path.suffix}"
        _encode(iter(frames), draft, fps)
        draft.replace(path.resolve())


@contextmanager
def _draft_folder(path: Path) -> Iterator[Path]:
    if path.suffix.lower() not in SUFFIXES:
        raise ResightError(f"cannot write a video as {path}; end it in {' or '.join(SUFFIXES)}")
    try:
        if path.exists() and not path.is_file():
            raise ResightError(f"{path} is there and is not a file; choose another name")
        with TemporaryDirectory(dir=path.resolve().parent, prefix=".partial-") as folder:
            yield Path(folder)
    except (OSError, av.FFmpegError) as error:
        raise ResightError(
            f"cannot write {path}: {error.strerror}; check its folder and the free space"
        ) from error


def _encode(frames: Iterator[Frame], path: Path, fps: float) -> None:
    first = next(frames)
    height, width = first.image.shape[:2]
    padding = (0, height % 2), (0, width % 2), (0, 0)
    with av.open(path, "w") as container:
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
