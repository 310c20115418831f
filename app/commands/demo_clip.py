"""A clip staged from two CC0 photographs, by Rachel Michetti and Stefan van der Walt."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from resight.configs import ResightError
from resight.models.interface import Image
from resight.pipeline.rendering.encoding import write_video
from resight.pipeline.sources.frame import Frame

FPS = 4
WIDTH, HEIGHT = 640, 480
BACKDROP = (205, 203, 198)
DRIFT = 8  # pixels a second, to the right
STAY = 1.5  # seconds


class Entrance(NamedTuple):
    thing: str
    time: float
    left: int  # pixels
    top: int
    width: int


# Each is away for longer than a visit's gap, and comes back on the other's side.
SCRIPT = (
    Entrance("cup", 0.0, left=20, top=200, width=260),
    Entrance("cat", 0.5, left=330, top=50, width=280),
    Entrance("cup", 4.75, left=400, top=260, width=200),
    Entrance("cat", 5.25, left=20, top=90, width=340),
)


def stage(path: Path) -> None:
    """Write the clip, in which a cup and a cat leave and return changed in place and scale."""
    write_video(_frames(_photographs()), path, FPS, "a demo clip")


def _photographs() -> dict[str, Image]:
    if not find_spec("skimage"):
        raise ResightError("the demo needs scikit-image's photographs: pip install 'resight[demo]'")
    from skimage import data

    return {"cup": data.coffee()[:, 70:490], "cat": data.chelsea()}


def _frames(photographs: dict[str, Image]) -> Iterator[Frame]:
    for index in range(round((SCRIPT[-1].time + STAY) * FPS)):
        time, image = index / FPS, np.full((HEIGHT, WIDTH, 3), BACKDROP, np.uint8)
        for thing, start, left, top, width in SCRIPT:
            if start <= time < start + STAY:
                rows, columns = photographs[thing].shape[:2]
                height, x = width * rows // columns, left + round(DRIFT * (time - start))
                scaled = cv2.resize(
                    photographs[thing], (width, height), interpolation=cv2.INTER_AREA
                )
                image[top : top + height, x : x + width] = scaled
        yield Frame(index + 1, time, image)
