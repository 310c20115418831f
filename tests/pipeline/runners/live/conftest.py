import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
from skimage import data as photos

from resight.configs import load_config
from resight.pipeline import Live, Pipeline
from tests.support.streaming import FFMPEG, Rtsp

FPS = 10
CHEAP = ["detector={size: 160, min_score: 0.8}", "classes=[cup, cat]"]


def _needs(program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """Still scenes as H.264: a cup; the cup elsewhere; that at twice the size; a cat."""
    _needs("ffmpeg")
    folder = tmp_path_factory.mktemp("clips")
    cup, cat = photos.coffee()[:, 70:490], photos.chelsea()
    scenes = {"cup": (cup, 20, 1), "moved": (cup, 130, 1), "large": (cup, 130, 2)}
    for name, (photo, left, scale) in (scenes | {"cat": (cat, 60, 1)}).items():
        image = np.full((240 * scale, 320 * scale, 3), 200, np.uint8)
        thing = cv2.resize(photo, (170 * scale, 160 * scale), interpolation=cv2.INTER_AREA)
        image[40 * scale : 200 * scale, left * scale : (left + 170) * scale] = thing
        cv2.imwrite(str(folder / f"{name}.png"), image[..., ::-1])
        coding = f"-t 2 -g 5 -bf 0 -pix_fmt yuv420p -preset ultrafast {name}.mp4"
        command = [*FFMPEG, *f"-loop 1 -r {FPS} -i {name}.png {coding}".split()]
        subprocess.run(command, cwd=folder, check=True)
    return {path.stem: path for path in folder.glob("*.mp4")}


@pytest.fixture
def rtsp(tmp_path):
    _needs("mediamtx")
    server = Rtsp(tmp_path)
    yield server
    server.stop()


@pytest.fixture(scope="session")
def cheap():
    """Settings for the real models at little cost."""
    return CHEAP


@pytest.fixture(scope="session")
def models():
    pipeline = Pipeline(load_config("default", CHEAP))
    return pipeline.detectors, pipeline.embedders


@pytest.fixture
def pipeline(models, tmp_path):
    pipeline = Pipeline(load_config("default", CHEAP), tmp_path / "m.db")
    pipeline.detectors, pipeline.embedders = models
    return pipeline


@pytest.fixture
def watching(pipeline):
    """Runs cameras in the background. What the callbacks got is in `events` and `ended`."""

    @contextmanager
    def watch(cameras, on_frame=lambda *_: None):
        live = Live(pipeline, cameras)
        live.events, live.ended, live.done = [], [], threading.Event()
        with ThreadPoolExecutor(1) as pool:
            run = pool.submit(
                live.run, live.events.append, on_frame, lambda _, s: live.ended.append(s)
            )
            run.add_done_callback(lambda _: live.done.set())
            try:
                yield live
            finally:
                live.stop()
                run.result()

    return watch
