"""The whole product's frame rate beside its peers', with decoding and database writes included.

    python -m benchmarks.runners.speed ../shared/data
    python -m benchmarks.runners.speed ../shared/data --rows pets start

Models are loaded and warm before the clock starts, except in `start`. See speed_peers.py for what
to install.
"""

import argparse
import logging
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from resight.configs import load_config
from resight.configs.schema import SourceConfig
from resight.pipeline import Pipeline
from resight.pipeline.sources import Source, open_source
from resight.pipeline.sources.frame import Frame

PETS = "people/PETS09-S2L1/video.mp4"
WARM_UP = 2  # seconds of video, which bring the first views
STARTS = 5
FIRST_FRAME = """
import os, sys
from resight.pipeline import Pipeline
Pipeline(db=sys.argv[2]).run(sys.argv[1], on_frame=lambda _: os._exit(0))
"""


class Excerpt(Source):
    """Frames `first` to `last` of a video, as a video of their own."""

    def __init__(self, path: Path, first: int = 1, last: int | None = None) -> None:
        self._whole = open_source(path, SourceConfig())
        vars(self).update(vars(self._whole))
        self._opening = next(self._whole.frames(first))
        self.length = (last or self._whole.expected_frames or 0) - first + 1

    def frames(self, first: int = 1, time: float | None = None) -> Iterator[Frame]:
        opening = self._opening
        frames = enumerate(self._whole.frames(opening.number, opening.time), 1)
        for number, frame in islice(frames, first - 1, self.length):
            yield Frame(number, frame.time - opening.time, frame.image)

    def head(self, length: int) -> Excerpt:
        return Excerpt(self.path, self._opening.number, self._opening.number + length - 1)


def frame_rate(run: Callable[[Excerpt], object], video: Excerpt, warm_up: Excerpt) -> float:
    run(warm_up)
    start = time.perf_counter()
    run(video)
    return video.length / (time.perf_counter() - start)


def ours(video: Excerpt, preset: str, setting: str, folder: Path) -> float:
    pipeline = Pipeline(load_config(preset, [f"detector.{setting}"]))
    memories = (folder / f"{setting}-{number}.db" for number in count())

    def run(excerpt: Excerpt) -> None:
        pipeline.db = next(memories)
        pipeline.run(excerpt)

    rate = frame_rate(run, video, video.head(round(WARM_UP * video.fps)))
    print(f"  {f'resight, {setting}':44}{rate:6.1f} frames/s over {video.length}", flush=True)
    return rate


def theirs(
    name: str, run: Callable[[Iterator[Frame]], None], video: Excerpt, *rates: float
) -> None:
    peer = frame_rate(lambda excerpt: run(excerpt.frames()), video, video.head(2))
    ratios = " and ".join(f"{rate / peer:.2f}" for rate in rates)
    print(f"  {name:44}{peer:6.1f} frames/s over {video.length}: {ratios} times")


def every_frame(data: Path, folder: Path) -> None:
    video = Excerpt(data / PETS, last=150)
    rate = ours(video, "people", "schedule=every_frame", folder)
    from benchmarks.support.speed_peers import detr_osnet_boxmot

    theirs("transformers DETR, OSNet, BoT-SORT", detr_osnet_boxmot(video.fps), video.head(15), rate)


def adaptive(
    file: str, first: int, last: int | None, preset: str, openvino: bool, data: Path, folder: Path
) -> None:
    video = Excerpt(data / file, first, last)
    ours(video.head(40), preset, "schedule=every_frame", folder)
    rates = [ours(video, preset, f"interval={interval}", folder) for interval in (0, 0.19)]
    from benchmarks.support.speed_peers import yolo

    name = f"YOLO26n in {'OpenVINO' if openvino else 'PyTorch'}, detection alone"
    theirs(name, yolo(folder, video.width, video.height, openvino), video.head(100), *rates)


def warm_start(data: Path, folder: Path) -> None:
    def seconds(number: int) -> float:
        start = time.perf_counter()
        command = [sys.executable, "-c", FIRST_FRAME, data / PETS, folder / f"{number}.db"]
        subprocess.run(command, check=True)
        return time.perf_counter() - start

    _, *warm = map(seconds, range(STARTS + 1))
    print(f"  from a new process to the first frame's result: {statistics.median(warm):.2f} s")


ROWS: dict[str, Callable[[Path, Path], None]] = {
    "pets": every_frame,
    "terrace": partial(adaptive, "people/EPFL-terrace1-c0/video.mp4", 1001, 1750, "people", False),
    "bottles": partial(adaptive, "tabletop/bottles.mp4", 1, None, "default", True),
    "car-park": partial(adaptive, "vehicles/car-park.mp4", 1, None, "default", True),
    "start": warm_start,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder of test data")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    args = parser.parse_args()
    logging.disable(logging.INFO)  # BoxMOT's chatter
    if len(args.rows) > 1:  # the peers change the process's thread settings as they load
        for row in args.rows:
            subprocess.run(
                [sys.executable, "-m", __spec__.name, args.data, "--rows", row], check=True
            )
        return
    print(args.rows[0], flush=True)
    with TemporaryDirectory() as folder:
        ROWS[args.rows[0]](args.data, Path(folder))


if __name__ == "__main__":
    main()
