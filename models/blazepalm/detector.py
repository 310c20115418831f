"""BlazePalm as a detector: scan the frame at two scales, then look closely where in doubt.

With a warm cache this needs no torch.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean
from typing import TYPE_CHECKING

import numpy as np

from resight.configs.schema import DetectorConfig, RuntimeConfig
from resight.models import weights
from resight.models.blazepalm.checkpoint import TfliteCheckpoint
from resight.models.blazepalm.palms import Palm, anchor_centres, average, blend, decode
from resight.models.blazepalm.variants import KEYPOINTS
from resight.models.blazepalm.windows import ImagePyramid, Window
from resight.models.cache import content_hash, short_hash
from resight.models.interface import USUAL_SIZE, Detections, Image
from resight.models.runtime import Blueprint, load_network
from resight.models.runtime.blueprint import PICTURE_EXAMPLE

if TYPE_CHECKING:
    from torch import nn

FILES = ("palm_detection_full.tflite", "palm_detection_lite.tflite", "palm_detection.tflite")

MIN_SCORE = 0.25  # close looks are harsh: they leave little but hands above this
SCORE_FLOOR = 0.1  # weaker detections are of no use even to extend a track
SURE_SCORE = 0.8  # a palm that a scan is this sure of needs no close look

FINE_SCAN_PIXELS = 256  # on the longer side, at the default `detector.size`
COARSE_SCAN_PIXELS = 160  # for hands that fill much of the frame
COARSE_PALM_PIXELS = 20  # the coarse scan's smaller palms are mostly false

LOOK_PIXELS = 128  # on a side
LOOKS = ((32, False), (24, True))  # the pixels that the palm spans in each, and whether mirrored
LOOK_IOU = 0.2  # with the proposal; close up, a palm's size is often judged anew
MAX_DOUBTS = 8  # palms looked at in a frame, which bounds the time for a cluttered one


class PalmDetector:
    labels: tuple[str, ...] = ("hand",)

    def __init__(self, file: Path, config: DetectorConfig, runtime: RuntimeConfig) -> None:
        self._variant = TfliteCheckpoint(file).variant
        self.network = load_network(blueprint(file), runtime)
        size = config.size or USUAL_SIZE
        self._fine_pixels = round(FINE_SCAN_PIXELS * size / USUAL_SIZE)
        self.query_space = f"blazepalm-{short_hash(content_hash(file))}-{size}"
        self.min_score = config.default_min_score or MIN_SCORE
        self.batch_size = self.network.batch_size

    def detect(self, images: Sequence[Image]) -> list[Detections]:
        with ThreadPoolExecutor(self.batch_size) as pool:
            return list(map(self._detections, images, pool.map(self._find, images), strict=True))

    def look(self, pyramid: ImagePyramid, windows: Sequence[Window]) -> list[list[Palm]]:
        """Make one pass of the network over each window. They must be of one size."""
        anchors = anchor_centres(windows[0].size, self._variant.anchors)
        outputs = self.network(np.stack([pyramid.cut(window) for window in windows]))
        return [
            blend(decode(window, anchors, *answers))
            for window, *answers in zip(windows, *outputs, strict=True)
        ]

    def _find(self, image: Image) -> list[Palm]:
        pyramid = ImagePyramid(image)
        # Mirrored, so that the two scans are less apt to make the same mistakes.
        coarse = replace(Window.letterbox(image, COARSE_SCAN_PIXELS), mirrored=True)
        [small] = self.look(pyramid, [Window.letterbox(image, self._fine_pixels)])
        [large] = self.look(pyramid, [coarse])
        large = [palm for palm in large if palm.side * coarse.scale > COARSE_PALM_PIXELS]
        proposals = blend(small + large)
        sure = [palm for palm in proposals if palm.score >= SURE_SCORE]
        doubts = proposals[len(sure) :][:MAX_DOUBTS]
        return blend(sure + [found for palm in doubts if (found := self._confirm(pyramid, palm))])

    def _confirm(self, pyramid: ImagePyramid, palm: Palm) -> Palm | None:
        """A real palm is found again in every close look, and a trick of the scan is not."""
        windows = [
            Window((LOOK_PIXELS, LOOK_PIXELS), palm.centre, pixels / palm.side, mirrored)
            for pixels, mirrored in LOOKS
        ]
        again = []
        for found in self.look(pyramid, windows):
            same = [other for other in found if palm.iou(other) > LOOK_IOU]
            if not same:
                return None
            again.append(same[0])
        return replace(average([palm, *again]), score=geometric_mean(p.score for p in again))

    def _detections(self, image: Image, palms: list[Palm]) -> Detections:
        def table(rows: list, *shape: int) -> np.ndarray:
            return np.array(rows, np.float32).reshape(len(palms), *shape)

        extent = np.array(image.shape[1::-1] * 2, np.float32)
        found = Detections(
            table([palm.box for palm in palms], 4).clip(0, extent),
            table([palm.score for palm in palms], 1),
            self.labels,
            table([palm.query for palm in palms], sum(self._variant.head_widths)),
            table([palm.keypoints for palm in palms], KEYPOINTS, 2),
        )
        in_frame = (found.boxes[:, 2:] > found.boxes[:, :2]).all(axis=1)
        return found[in_frame & (found.scores >= min(SCORE_FLOOR, self.min_score))]


def find_weights(name: str) -> Path | None:
    """Return the .tflite file that `name` is or, as a folder, holds. None: another detector's."""
    if name.endswith(".tflite"):
        return weights.find(name)
    for file in FILES:
        with suppress(weights.MissingWeights):
            folder = weights.locate(name, [file])
            if folder and folder.is_dir():
                return folder / file
    return None


def blueprint(file: Path) -> Blueprint:
    def build() -> nn.Module:
        from resight.models.blazepalm.network import load_blazepalm

        return load_blazepalm(file)

    return Blueprint(
        "BlazePalm", content_hash(file), build, any_size=True, example_shapes=PICTURE_EXAMPLE
    )
